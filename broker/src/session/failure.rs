//! Keeps a command without a target from falling back to this machine when its session has gone wrong.

use anyhow::Result;
use reach_base::env::REACH_SESSION;
use reach_base::text::one_line;
use serde::{Deserialize, Serialize};

use super::files::{DEFAULT_NAME, path};
use crate::{Folder, hinted, store};

const EXTENSION: &str = "failed";

/// An `up` that has failed. It stands until the next one works, or until `down`.
#[derive(Serialize, Deserialize)]
pub struct Failure {
    /// As it was typed, if it could be read.
    target: Option<String>,
}

impl Failure {
    pub fn note(folder: &Folder, name: &str, target: Option<String>) -> Result<()> {
        store::save(&path(folder, name, EXTENSION), &Self { target })
    }

    /// Says whether there was one.
    pub fn clear(folder: &Folder, name: &str) -> bool {
        fs_err::remove_file(path(folder, name, EXTENSION)).is_ok()
    }

    pub fn refuse(folder: &Folder, name: &str) -> Result<()> {
        let Some(Self { target }) = store::load(&path(folder, name, EXTENSION))? else {
            return Ok(());
        };
        let target = target.map(|target| format!(" {}", one_line(&target))).unwrap_or_default();
        let [option, operand] = match name {
            DEFAULT_NAME => Default::default(),
            name => [format!(" --name {name}"), format!(" {name}")],
        };
        let (otherwise, forget) = match path(folder, name, "json").exists() {
            true => (format!("`reach up{option}` goes back to the earlier target. "), " --forget"),
            false => (String::new(), ""),
        };
        Err(hinted(
            format!(
                "the last `reach up{target}{option}` failed, so reach does not know which machine you mean"
            ),
            format!(
                "name a TARGET, or run `reach up TARGET{option}` again. {otherwise}For this machine, run `reach down{operand}{forget}`"
            ),
        ))
    }
}

/// Called when no session is selected. Fails where there are signs that one was meant.
pub(super) fn refuse_a_lost_choice(folder: &Folder, has_sessions: bool) -> Result<()> {
    let is_there = |extension| path(folder, DEFAULT_NAME, extension).symlink_metadata().is_ok();
    if is_there("json") || is_there("run") {
        let hint = "run `reach up TARGET` again, or `reach down` to work on this machine";
        return Err(hinted("the record of the default session is gone", hint));
    }
    match has_sessions && REACH_SESSION.text().is_some_and(|name| name.is_empty()) {
        true => Err(hinted(
            "REACH_SESSION is set, but empty",
            "set it to a name from `reach status`, or unset it to work on this machine",
        )),
        false => Ok(()),
    }
}

/// Removes what is left of a session without a record. Says whether there was anything.
pub fn clear_remains(folder: &Folder, name: &str) -> bool {
    let removed =
        [EXTENSION, "json", "run"].map(|it| fs_err::remove_file(path(folder, name, it)).is_ok());
    removed.contains(&true)
}
