//! The arguments for everything that is not a guarded line.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::analysis::{Findings, analyse};
use crate::script::{self, MAX_ARGUMENT_BYTES, Settings};
use crate::{Policy, quote};

/// A script that [`arm`] has installed, and how to use it.
#[derive(Clone, Debug)]
pub struct Armed {
    /// The path that [`arm`] printed.
    pub folder: PathBuf,
    pub policy: Policy,
    /// What a report line starts with: any bytes but NUL and newline.
    pub report_prefix: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TrashCommand {
    /// Without an id, the newest transaction that is not undone yet.
    Undo {
        id: Option<String>,
        force: bool,
    },
    List,
    Show {
        id: String,
    },
    Purge,
}

fn folder_name(name: &str) -> String {
    format!("reach-guard-{}", name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"))
}

/// Installs the script in a private temp folder, and prints the folder's path. Running it again does no harm.
pub fn arm(name: &str) -> Vec<OsString> {
    let (folder, guard) = (folder_name(name), script::guard());
    let watchers =
        script::WATCHERS.iter().flat_map(|(name, text)| [name.as_bytes(), text.as_bytes()]);
    // The script comes last, since its presence says that the folder is complete.
    let arguments: Vec<_> = [folder.as_bytes()]
        .into_iter()
        .chain(watchers)
        .chain([b"guard.sh", guard.as_bytes()])
        .collect();
    script::folder("arm", &arguments)
}

/// Shell text that removes the folder of [`arm`], unless a background job still needs it.
pub fn disarm(name: &str) -> String {
    format!("(\n{}disarm {}\n)", script::compact(script::FOLDER), folder_name(name))
}

/// Judges replacing the content of `path`, keeps the old content and reports on descriptor 9.
/// Exits 0 to go ahead, or 2 with a refusal on stderr.
pub fn before_write(armed: &Armed, path: &Path) -> Vec<OsString> {
    let path = path.as_os_str().as_bytes();
    let summary = [b"write ", path].concat();
    script::armed(armed, &Settings::new(&armed.policy, &summary), "guard_write", &[path])
}

/// Notes what the write after [`before_write`] left, so that undoing `transaction` needs no `--force`.
/// Prints nothing and exits 0.
pub fn after_write(armed: &Armed, transaction: &str) -> Vec<OsString> {
    script::armed(
        armed,
        &Settings::new(&armed.policy, b""),
        "guard_written",
        &[transaction.as_bytes()],
    )
}

/// Prints for the operator, and exits 0 or 1. Needs no armed folder.
pub fn trash(command: &TrashCommand, policy: &Policy) -> Vec<OsString> {
    let (function, arguments) = match command {
        TrashCommand::Undo { id, force } => (
            "trash_undo",
            vec![if *force { "force" } else { "" }].into_iter().chain(id.as_deref()).collect(),
        ),
        TrashCommand::List => ("trash_list", vec![]),
        TrashCommand::Show { id } => ("trash_show", vec![id.as_str()]),
        TrashCommand::Purge => ("trash_purge", vec![]),
    };
    let arguments: Vec<_> = arguments.into_iter().map(str::as_bytes).collect();
    script::standalone(&Settings::new(policy, b"undo"), function, &arguments)
}

/// Explains the verdict on `line` on stdout, and changes nothing. Exits 2 for a refusal, else 0.
pub fn check(line: &[u8], cwd: &Path, policy: &Policy) -> Vec<OsString> {
    match analyse(line, cwd, policy) {
        Ok(findings) => ahead("guard_check", line, &findings, policy),
        Err(refusal) => script::standalone(
            &Settings::new(policy, line),
            "guard_check_refused",
            &[refusal.message.as_bytes()],
        ),
    }
}

/// Calls a function of `ahead.sh` with the probes that are known, and a description of one that is not.
pub(crate) fn ahead(
    function: &str,
    line: &[u8],
    findings: &Findings,
    policy: &Policy,
) -> Vec<OsString> {
    let mut known = Vec::new();
    let mut unknown = String::new();
    for probe in &findings.probes {
        match probe.script().filter(|script| known.len() + script.len() <= MAX_ARGUMENT_BYTES) {
            Some(script) => known.extend(script),
            None if unknown.is_empty() => unknown = quote::printable(&probe.describe()),
            None => {}
        }
    }
    let settings = Settings { has_sweep: findings.has_sweep, ..Settings::new(policy, line) };
    script::standalone(&settings, function, &[&known, unknown.as_bytes()])
}
