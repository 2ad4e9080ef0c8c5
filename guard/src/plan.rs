use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::analysis::{Destination, Probe, analyse, destinations};
use crate::rewrite::{self, Edit};
use crate::script::{self, MAX_ARGUMENT_BYTES, Settings};
use crate::{Armed, Policy, Refusal, quote};

const MAX_PREFLIGHT_PROBES: usize = 32;
/// A line with a shortcut is sent twice: as it is, and rewritten.
const MAX_SHORTCUT_BYTES: usize = 16 * 1024;

/// What to do with a command line.
#[derive(Debug)]
pub enum Plan {
    /// Run it as it is.
    Untouched,
    /// Print the message and exit 2.
    Refuse(Refusal),
    /// Run it through [`Guarded::argv`].
    Guarded(Guarded),
}

/// A line that has to be judged while it runs.
#[derive(Debug)]
pub struct Guarded {
    line: Vec<u8>,
    edits: BTreeSet<Edit>,
    /// Judges what is known already, so that a refusal comes before any of the line runs.
    preflight: Vec<u8>,
    /// If all of these are vacant when the line starts, it runs as it is.
    destinations: Option<Vec<Destination>>,
    has_background: bool,
    has_sweep: bool,
}

/// Judges `line`, which starts in `cwd`, by its text. It touches no file and never panics.
pub fn plan(line: &[u8], cwd: &Path, policy: &Policy) -> Plan {
    let findings = match analyse(line, cwd, policy) {
        Ok(findings) => findings,
        Err(refusal) => return Plan::Refuse(refusal),
    };
    let certain = || findings.probes.iter().filter(|probe| probe.is_certain);
    let has_unguarded = certain().any(|probe| probe.is_unguarded);
    if findings.edits.is_empty() && !has_unguarded {
        return Plan::Untouched;
    }
    let mut preflight = Vec::new();
    // A lone command is judged when it starts, which is early enough.
    if findings.commands > 1
        || findings.probes.len() > 1
        || findings.has_background
        || has_unguarded
    {
        let looks = certain().filter_map(Probe::script).take(MAX_PREFLIGHT_PROBES);
        let unguarded = certain().filter(|probe| probe.is_unguarded).filter_map(Probe::script);
        let copies = unguarded.map(|script| [&b"intent=copy\n"[..], &script].concat());
        for script in looks.chain(copies.take(MAX_PREFLIGHT_PROBES)) {
            if preflight.len() + script.len() <= MAX_ARGUMENT_BYTES {
                preflight.extend(script);
            }
        }
    }
    let is_short = line.len() <= MAX_SHORTCUT_BYTES;
    let destinations = is_short.then(|| destinations(line, &findings, cwd, policy)).flatten();
    Plan::Guarded(Guarded {
        line: line.to_vec(),
        edits: findings.edits,
        preflight,
        destinations,
        has_background: findings.has_background,
        has_sweep: findings.has_sweep,
    })
}

impl Guarded {
    /// Runs the line as `shell -c LINE bash` would, as one new transaction, and reports on descriptor 9.
    pub fn argv(&self, armed: &Armed, shell: &Path) -> Vec<OsString> {
        let settings = Settings {
            has_background: self.has_background,
            has_sweep: self.has_sweep,
            ..Settings::new(&armed.policy, &self.line)
        };
        let path = |name: &str| armed.folder.join(name).into_os_string().into_encoded_bytes();
        let entry = path(&settings.id);
        let line = [
            b"echo $$ $PPID >",
            &quote::word(&path(&format!("{}.pid", settings.id)))[..],
            b"; ",
            &rewrite::apply(&self.line, &self.edits, &entry, &path("jobs")),
        ]
        .concat();
        let mut arguments = vec![&self.preflight[..], shell.as_os_str().as_bytes(), b"-c"];
        // A line that has outgrown one argument is put together again by the shell.
        let chunks: Vec<_> = line.chunks(MAX_ARGUMENT_BYTES).collect();
        let joined: String = (1..=chunks.len()).map(|number| format!("${{{number}}}")).collect();
        let joiner = format!("eval \"set --; {joined}\"");
        if chunks.len() == 1 {
            arguments.extend([&line[..], b"bash"]);
        } else {
            arguments.extend([joiner.as_bytes(), b"bash"].into_iter().chain(chunks));
        }
        let shortcut = self.destinations.as_ref().map_or_else(Vec::new, |destinations| {
            script::shortcut(destinations.iter().map(Destination::test), shell, &self.line)
        });
        script::armed_after(&shortcut, armed, &settings, "guard_line", &arguments)
    }
}
