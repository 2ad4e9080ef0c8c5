//! The run-time script, and the ways to start it.
//!
//! The `.sh` files here hold only functions, and are joined with the history's recorder into one
//! script. It runs in dash, bash and busybox alike.

mod settings;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

pub use settings::{Settings, list};

use reach_history::recorder;

use crate::{quote, reason, rules};

/// Linux refuses an argument or a variable of 128 KiB.
pub const MAX_ARGUMENT_BYTES: usize = 120 * 1024;

const JUDGING: [&str; 19] = [
    SHELTER,
    include_str!("paths.sh"),
    include_str!("zones.sh"),
    include_str!("own.sh"),
    include_str!("roots.sh"),
    include_str!("effects.sh"),
    include_str!("options.sh"),
    include_str!("tools.sh"),
    include_str!("copies.sh"),
    include_str!("archives.sh"),
    include_str!("find.sh"),
    include_str!("git.sh"),
    include_str!("push.sh"),
    include_str!("keep.sh"),
    include_str!("transaction.sh"),
    include_str!("calls.sh"),
    include_str!("refusal.sh"),
    include_str!("line.sh"),
    include_str!("ahead.sh"),
];
const QUICK: &str = include_str!("quick.sh");
const START: &str = include_str!("start.sh");
const BOUNDARY: &str = include_str!("boundary.sh");
/// Defines `withdraw`, for the short scripts that put the installed one in place.
pub const SHELTER: &str = include_str!("shelter.sh");
pub const FOLDER: &str = concat!(include_str!("shelter.sh"), include_str!("folder.sh"));
/// What makes an interpreter report the files that an inline script destroys, by file name.
pub const WATCHERS: [(&str, &str); 3] = [
    ("sitecustomize.py", include_str!("watch.py")),
    ("watch.cjs", include_str!("watch.cjs")),
    ("ReachGuard.pm", include_str!("watch.pm")),
];

/// Compacted shell or awk text, after which more may follow.
pub fn piece(script: &str) -> String {
    reach_base::shell::compact(script) + "\n"
}

/// The script that [`crate::arm`] installs.
pub fn guard() -> String {
    functions() + &piece(BOUNDARY) + &recorder::script()
}

/// What a line's own shell loads.
pub fn quick() -> String {
    rules::dispatch().for_line + &piece(QUICK)
}

fn functions() -> String {
    let generated = [
        format!("reach_newline='\n' reach_agent_mark={}\n", crate::AGENT_MARK),
        reason::explanations(),
        rules::dispatch().for_script,
        format!(
            "mentions_destruction() {{ printf '%s\\n' \"$1\" | grep -Eq '(^|[^A-Za-z0-9_.-])({})([^A-Za-z0-9_.-]|$)'; }}\n",
            rules::TELLTALES.replace(' ', "|"),
        ),
    ];
    generated.concat() + &piece(&JUDGING.concat())
}

fn shell(code: &[u8], arguments: &[&[u8]]) -> Vec<OsString> {
    let start = [&b"/bin/sh"[..], b"-c", code, b"reach-guard"];
    start.iter().chain(arguments).map(|bytes| OsString::from_vec(bytes.to_vec())).collect()
}

/// Runs `code` in a shell that has it from variables. So it may be of any length, and is not in the
/// list of processes, where a line's own `pkill -f` would find it.
fn unlisted(code: &[u8]) -> Vec<OsString> {
    let chunks: Vec<_> = code.chunks(MAX_ARGUMENT_BYTES).collect();
    let for_each = |text: fn(usize) -> String| (1..=chunks.len()).map(text).collect::<String>();
    let exports = for_each(|number| format!(" REACH_GUARD_{number}=\"${{{number}}}\""));
    let names = for_each(|number| format!(" REACH_GUARD_{number}"));
    let values = for_each(|number| format!("$REACH_GUARD_{number}"));
    let start =
        format!("export{exports}; exec /bin/sh -c 'eval \"unset{names}; {values}\"' \"$0\"");
    shell(start.as_bytes(), &chunks)
}

fn with_arguments(code: &[u8], arguments: &[&[u8]]) -> Vec<u8> {
    let words: Vec<_> = arguments.iter().map(|argument| quote::word(argument)).collect();
    [b"set -- ", &words.join(&b' ')[..], b"\n", code].concat()
}

/// Calls a function of the installed script, with the folder and the settings first.
/// More arguments may be appended.
pub fn armed(
    armed: &Path,
    settings: &Settings,
    function: &str,
    arguments: &[&[u8]],
) -> Vec<OsString> {
    call_installed(shell, armed, settings, "", function, arguments)
}

/// [`armed`], for a look that must leave nothing behind, and so cannot ask for the sheltered script. Until
/// that has a folder, no confined command has run, which might have changed the other copy.
pub fn before_any_line(armed: &Path, settings: &Settings, function: &str) -> Vec<OsString> {
    let choice = r#"[ -e "${reach_script%/*}" ] || reach_script=$1/guard.sh"#;
    call_installed(shell, armed, settings, choice, function, &[])
}

/// [`armed`], for the shell that stays around a running line.
pub fn around_line(armed: &Path, settings: &Settings, arguments: &[&[u8]]) -> Vec<OsString> {
    let start = |code: &[u8], arguments: &[&[u8]]| unlisted(&with_arguments(code, arguments));
    call_installed(start, armed, settings, "", "guard_line", arguments)
}

fn call_installed(
    start: impl Fn(&[u8], &[&[u8]]) -> Vec<OsString>,
    armed: &Path,
    settings: &Settings,
    choice: &str,
    function: &str,
    arguments: &[&[u8]],
) -> Vec<OsString> {
    let folder = armed.as_os_str().as_bytes();
    let in_the_folder = armed.join("guard.sh");
    let script = settings.policy.sheltered_script.as_ref().unwrap_or(&in_the_folder);
    let call = format!("\n{choice}\n{}{function} \"$@\"", piece(START));
    let code = [b"reach_script=", &quote::word(script.as_os_str().as_bytes())[..], call.as_bytes()];
    start(&code.concat(), &[&[folder, &settings.script(folder)], arguments].concat())
}

/// Calls a function of the script without an armed folder.
pub fn standalone(settings: &Settings, function: &str, arguments: &[&[u8]]) -> Vec<OsString> {
    let call = format!("{function} \"$@\"");
    let code = [guard().as_bytes(), &settings.script(b""), call.as_bytes()].concat();
    unlisted(&with_arguments(&code, arguments))
}

/// Runs a function of `folder.sh`.
pub fn folder(function: &str, arguments: &[&[u8]]) -> Vec<OsString> {
    shell(format!("{}{function} \"$@\"", piece(FOLDER)).as_bytes(), arguments)
}
