//! The arguments for everything that is not a guarded line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use crate::analysis::{Findings, analyse};
use crate::runtime::{self, MAX_ARGUMENT_BYTES, Settings};
use crate::{Policy, quote};

fn folder_name(name: &str) -> String {
    format!("reach-guard-{}", name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"))
}

/// Installs the script in a private temp folder, and prints the folder's path, which the functions here take as `armed`. Running it again does no harm.
pub fn arm(name: &str) -> Vec<OsString> {
    let (folder, quick, guard) = (folder_name(name), runtime::quick(), runtime::guard());
    // The script comes last, since its presence says that the folder is complete.
    let files = runtime::WATCHERS.into_iter().chain([("quick.sh", &*quick), ("guard.sh", &guard)]);
    let mut words = vec![folder.as_bytes()];
    for (name, text) in files {
        let pieces = text.as_bytes().chunks(MAX_ARGUMENT_BYTES);
        pieces.for_each(|piece| words.extend([name.as_bytes(), piece]));
    }
    runtime::folder("arm", &words)
}

/// Shell text that removes the folder of [`arm`], unless a background job still needs it.
pub fn disarm(name: &str) -> String {
    format!("(\n{}disarm {}\n)", runtime::piece(runtime::FOLDER), folder_name(name))
}

/// Takes a launch's first checkpoint, so that its first line need not wait for that. Prints nothing.
pub fn first_checkpoint(armed: &Path, policy: &Policy) -> Vec<OsString> {
    runtime::armed(armed, &Settings::new(policy, "line", b""), "guard_first_checkpoint", &[])
}

/// Prints a line for each thing that checkpoints are known not to cover. It takes none.
pub fn gaps(armed: &Path, policy: &Policy) -> Vec<OsString> {
    runtime::before_any_line(armed, &Settings::new(policy, "line", b""), "guard_coverage")
}

/// The commands that go around a file tool's change to one path. Each may be given one more
/// argument: the id of the process that makes the change.
pub struct AroundWrite {
    /// Takes a checkpoint, judges the change and reports on descriptor 9. Exits 0 to go ahead, or
    /// 2 with a refusal on stderr.
    pub before: Vec<OsString>,
    /// Records what the change left. Prints nothing and exits 0.
    pub after: Vec<OsString>,
}

impl AroundWrite {
    /// `before` and `after` as command lines, for a script to `eval`.
    pub fn as_lines(&self) -> [OsString; 2] {
        [&self.before, &self.after]
            .map(|argv| OsString::from_vec(reach_base::shell::join_argv(argv)))
    }
}

/// For `reach cp`, whose arguments are `summary`. After the id of the process, `before` takes a
/// file that lists the paths to be replaced, one on each line.
pub fn around_copy(armed: &Path, policy: &Policy, summary: &[u8]) -> AroundWrite {
    let summary = [b"reach cp ", summary].concat();
    let settings = Settings::new(policy, "write", &summary);
    AroundWrite {
        before: runtime::armed(armed, &settings, "guard_copy", &[]),
        after: runtime::armed(armed, &settings, "guard_written", &[settings.id.as_bytes()]),
    }
}

/// `verb` is what the history calls the change.
pub fn around_write(armed: &Path, policy: &Policy, verb: &str, path: &Path) -> AroundWrite {
    let path = path.as_os_str().as_bytes();
    let summary = [verb.as_bytes(), b" ", path].concat();
    let settings = Settings::new(policy, "write", &summary);
    AroundWrite {
        before: runtime::armed(armed, &settings, "guard_write", &[path]),
        after: runtime::armed(armed, &settings, "guard_written", &[settings.id.as_bytes()]),
    }
}

/// Explains the verdict on `line` on stdout, and changes nothing. Exits 2 for a refusal, else 0.
pub fn check(line: &[u8], cwd: &Path, policy: &Policy) -> Vec<OsString> {
    match analyse(line, cwd, policy) {
        Ok(findings) => {
            ahead("guard_check", &Settings::for_line(policy, line, &findings), &findings)
        }
        Err(refused) => runtime::standalone(
            &Settings::new(policy, "line", line),
            "guard_check_refused",
            &[refused.explain(policy).message.as_bytes()],
        ),
    }
}

/// Calls a function of `ahead.sh` with the probes that are known, and a description of one that is not.
pub(crate) fn ahead(function: &str, settings: &Settings, findings: &Findings) -> Vec<OsString> {
    let mut known = Vec::new();
    let mut unknown = String::new();
    for probe in &findings.probes {
        match probe.script().filter(|script| known.len() + script.len() <= MAX_ARGUMENT_BYTES) {
            Some(script) => known.extend(script),
            None if unknown.is_empty() => unknown = quote::printable(&probe.describe()),
            None => {}
        }
    }
    runtime::standalone(settings, function, &[&known, unknown.as_bytes()])
}
