//! `secrets`.

use anyhow::Result;
use reach_base::text::one_line;
use reach_broker::masking::{Extent, Source};

use crate::output::{self, note};
use crate::place::{Place, Stay};

pub fn list(place: &Place) -> Result<u8> {
    place.announce();
    let open = place.masking().open(Stay::Exec)?;
    let workspace = &open.executor.info().facts.workspace;
    let mut sources =
        open.executor.masking().map(|masking| masking.vault().sources()).unwrap_or_default();
    // Of the ways to read one variable, the widest counts.
    sources.dedup_by(|later, first| (&later.file, &later.name) == (&first.file, &first.name));
    let row = |Source { file, name, extent }: &Source| {
        let file =
            file.as_ref().map(|it| it.strip_prefix(workspace).unwrap_or(it).to_string_lossy());
        let why = match extent {
            Extent::Everywhere => "everywhere: a secret's name and value",
            Extent::BesideItsName => {
                "beside its name: the value is short, a word or a name in the project"
            }
            Extent::Exempt => "not at all: it is in show_secrets",
        };
        [file.as_deref().unwrap_or("the environment"), name, why].map(one_line).to_vec()
    };
    if !sources.is_empty() {
        let heading = ["WHERE", "NAME", "MASKED"].map(str::to_owned).to_vec();
        output::table(&[heading].into_iter().chain(sources.iter().map(row)).collect::<Vec<_>>())?;
    }
    note(match (place.settings.masks_secrets_from_a_model(), sources.is_empty()) {
        (false, _) => "masking is off here; this is what it would cover",
        (true, true) => {
            "no file or variable here has a secret; keys, tokens and passwords are still masked by their form"
        }
        (true, false) => "keys, tokens and passwords in other text are masked by their form",
    });
    Ok(0)
}
