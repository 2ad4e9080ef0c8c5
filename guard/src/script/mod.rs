//! The run-time script, and the ways to start it.
//!
//! The `.sh` files here hold only functions, and are joined into one script. It runs in dash, bash
//! and busybox alike.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::{Armed, Policy, quote, reason};

/// Linux refuses an argument of 128 KiB.
pub const MAX_ARGUMENT_BYTES: usize = 120 * 1024;
/// How much of a line the trash remembers.
const SUMMARY_BYTES: usize = 200;

const GUARD: [&str; 11] = [
    include_str!("paths.sh"),
    include_str!("tools.sh"),
    include_str!("find.sh"),
    include_str!("git.sh"),
    include_str!("archives.sh"),
    include_str!("keep.sh"),
    include_str!("bulk.sh"),
    include_str!("transaction.sh"),
    include_str!("calls.sh"),
    include_str!("line.sh"),
    include_str!("ahead.sh"),
];
const UNDO: &str = include_str!("undo.sh");
const START: &str = include_str!("start.sh");
pub const FOLDER: &str = include_str!("folder.sh");
/// What makes an interpreter report the files that an inline script destroys, by file name.
pub const WATCHERS: [(&str, &str); 3] = [
    ("sitecustomize.py", include_str!("watch.py")),
    ("watch.cjs", include_str!("watch.cjs")),
    ("ReachGuard.pm", include_str!("watch.pm")),
];

/// Shell text without its comments and indentation, which would be sent and parsed each time.
pub fn compact(script: &str) -> String {
    let lines = script
        .lines()
        .map(str::trim_start)
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.flat_map(|line| [line, "\n"]).collect()
}

/// The script that [`crate::arm`] installs.
pub fn guard() -> String {
    let arms = reason::ALL.iter().map(|reason| {
        format!(
            "{}) problem={} hint={} ;;\n",
            reason.code,
            quote::text(reason.problem),
            quote::text(reason.hint)
        )
    });
    format!(
        "explain() {{ case $1 in\n{}esac; }}\n{}",
        arms.collect::<String>(),
        compact(&GUARD.concat())
    )
}

/// The values that the script needs for one line.
pub struct Settings<'a> {
    pub policy: &'a Policy,
    pub line: &'a [u8],
    pub id: String,
    pub has_background: bool,
    pub has_sweep: bool,
}

impl<'a> Settings<'a> {
    pub fn new(policy: &'a Policy, line: &'a [u8]) -> Self {
        Self {
            policy,
            line,
            id: transaction_id(SystemTime::now()),
            has_background: false,
            has_sweep: false,
        }
    }

    /// Defines the function `guard_settings`. It is only called in subshells, so that the
    /// script's variables never replace exported ones of the same name.
    fn script(&self, folder: &[u8]) -> Vec<u8> {
        let Self { policy, line, id, has_background, has_sweep } = self;
        let flag = |is_set: bool| if is_set { &b"1"[..] } else { b"" };
        let allowed: Vec<_> =
            policy.allow_paths.iter().map(|path| path.as_os_str().as_bytes()).collect();
        let expiry_days = policy.expiry_days.to_string();
        let values = [
            ("folder", folder),
            ("id", id.as_bytes()),
            ("summary", &line[..line.len().min(SUMMARY_BYTES)]),
            ("workspace", policy.workspace.as_os_str().as_bytes()),
            ("home", policy.home.as_os_str().as_bytes()),
            ("tmpdir", policy.tmpdir.as_ref().map_or(&[][..], |path| path.as_os_str().as_bytes())),
            (
                "allow_paths",
                &allowed
                    .into_iter()
                    .filter(|path| !path.contains(&b'\n'))
                    .collect::<Vec<_>>()
                    .join(&b'\n'),
            ),
            ("allow_force_push", flag(policy.allow_force_push)),
            ("expiry_days", expiry_days.as_bytes()),
            ("has_background", flag(*has_background)),
            ("has_sweep", flag(*has_sweep)),
            ("newline", b"\n"),
        ];
        let assignments =
            values.map(|(name, value)| [name.as_bytes(), b"=", &quote::word(value)].concat());
        [b"guard_settings() { ", &assignments.join(&b' ')[..], b"; }\n"].concat()
    }
}

fn shell(code: &[u8], arguments: &[&[u8]]) -> Vec<OsString> {
    let start = [&b"/bin/sh"[..], b"-c", code, b"reach-guard"];
    start.iter().chain(arguments).map(|bytes| OsString::from_vec(bytes.to_vec())).collect()
}

/// Calls a function of the installed script, with the folder, the report prefix and the settings first.
pub fn armed(
    armed: &Armed,
    settings: &Settings,
    function: &str,
    arguments: &[&[u8]],
) -> Vec<OsString> {
    armed_after(b"", armed, settings, function, arguments)
}

/// [`armed`], with shell text to run before the script is loaded.
pub fn armed_after(
    prelude: &[u8],
    armed: &Armed,
    settings: &Settings,
    function: &str,
    arguments: &[&[u8]],
) -> Vec<OsString> {
    let folder = armed.folder.as_os_str().as_bytes();
    let code = format!("{}{function} \"$@\"", compact(START));
    shell(
        &[prelude, code.as_bytes()].concat(),
        &[&[folder, &armed.report_prefix, &settings.script(folder)], arguments].concat(),
    )
}

/// A prelude that runs `line` unguarded if all the `tests` pass. It is empty if it would be too long.
pub fn shortcut(tests: impl Iterator<Item = Vec<u8>>, shell: &Path, line: &[u8]) -> Vec<u8> {
    // CDPATH could send a `cd` to a directory that was not looked at.
    let mut prelude = b"if [ -z \"${CDPATH-}\" ]".to_vec();
    prelude.extend(tests.flat_map(|test| [&b" && "[..], &test].concat()));
    prelude.extend(b"; then\nprintf '%sALLOW_NOTHING_LOST\\n' \"$2\" >&9\nexec ");
    prelude.extend(quote::word(shell.as_os_str().as_bytes()));
    prelude.extend([b" -c ", &quote::word(line)[..], b" bash 9>&-\nfi\n"].concat());
    if prelude.len() <= MAX_ARGUMENT_BYTES { prelude } else { Vec::new() }
}

/// Calls a function of the script without an armed folder.
pub fn standalone(settings: &Settings, function: &str, arguments: &[&[u8]]) -> Vec<OsString> {
    let functions = guard() + &compact(UNDO);
    shell(
        &[functions.as_bytes(), &settings.script(b""), function.as_bytes(), b" \"$@\""].concat(),
        arguments,
    )
}

/// Runs a function of `folder.sh`.
pub fn folder(function: &str, arguments: &[&[u8]]) -> Vec<OsString> {
    shell(format!("{}{function} \"$@\"", compact(FOLDER)).as_bytes(), arguments)
}

/// The UTC date and time, then the microsecond and a random number, so that ids sort by age.
fn transaction_id(now: SystemTime) -> String {
    let elapsed = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    let stamp: String = humantime::format_rfc3339_seconds(UNIX_EPOCH + elapsed).to_string();
    let digits: String = stamp.chars().filter(char::is_ascii_digit).collect();
    let (date, time) = digits.split_at(8);
    format!(
        "{date}-{time}-{:05x}{:03x}",
        elapsed.subsec_micros(),
        RandomState::new().hash_one(0) & 0xfff
    )
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn ids_sort_by_age() {
        let at = |micros| {
            transaction_id(
                UNIX_EPOCH + Duration::from_secs(1_767_225_600) + Duration::from_micros(micros),
            )
        };
        assert!(at(0).starts_with("20260101-000000-00000"));
        assert!([at(9), at(10), at(999_999), at(1_000_000)].is_sorted());
    }

    #[test]
    fn the_whole_script_fits_in_one_argument() {
        assert!(guard().len() + compact(UNDO).len() < MAX_ARGUMENT_BYTES * 2 / 3);
    }

    #[test]
    fn every_code_in_the_script_is_explained() {
        let script = GUARD.concat();
        let words = script.split(|c: char| !c.is_ascii_uppercase() && c != '_');
        for code in words.filter(|word| {
            word.len() > 6 && (word.starts_with("BLOCK_") || word.starts_with("ASK_"))
        }) {
            assert!(reason::ALL.iter().any(|reason| reason.code == code), "{code}");
        }
    }
}
