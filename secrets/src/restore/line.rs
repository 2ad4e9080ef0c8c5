//! A secret in a command line is quoted twice: for the program that gets it, and for the shell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use reach_guard::spot::{Role, Spot};

use super::{CannotRestore, Reader, name};
use crate::Vault;
use crate::vault::Secret;

const PATTERN_TOOLS: [&str; 9] = ["sed", "awk", "gawk", "mawk", "perl", "ed", "ex", "vi", "vim"];
const SEARCHERS: [&str; 3] = ["grep", "egrep", "rg"];
/// They take their plain arguments for code.
const EVALUATORS: [&str; 8] = ["eval", "ssh", "watch", "trap", "sqlite3", "jq", "yq", "tmux"];
/// With or without a version. They take their input for code.
const INTERPRETERS: [&str; 18] = [
    "sh",
    "bash",
    "dash",
    "zsh",
    "ksh",
    "source",
    ".",
    "xargs",
    "python",
    "node",
    "ruby",
    "php",
    "psql",
    "mysql",
    "mariadb",
    "mongosh",
    "redis-cli",
    "su",
];
const CODE_OPTIONS: [&str; 8] =
    ["-c", "-lc", "-ec", "-e", "-r", "--eval", "--command", "--execute"];

impl Vault {
    /// `shell` is the name of the one that will run the line.
    pub fn restore_in_line(&self, line: &[u8], shell: &str) -> Result<Vec<u8>, CannotRestore> {
        self.replace_each(line, |secret, span| {
            if secret.is_a_word() {
                return Ok(secret.bytes.clone());
            }
            let spelled = Spot::find(line, span.clone()).and_then(|it| spell(secret, &it, shell));
            spelled.ok_or_else(|| CannotRestore::InALine(name(&line[span])))
        })
    }
}

fn spell(secret: &Secret, spot: &Spot, shell: &str) -> Option<Vec<u8>> {
    // The code of `sh -c` is a line of its own.
    if let Some((code, span)) = spot.shell_code() {
        let inner = spell(secret, &Spot::find(code, span)?, "sh")?;
        return Some(spot.quote(&inner));
    }
    if is_changed_by_printing(secret, spot, shell) {
        return None;
    }
    Some(spot.quote(&secret.spelling(&spot.before, reader(spot))?))
}

fn reader(spot: &Spot) -> Reader {
    let words_before = match spot.role {
        Role::Value => return Reader::Anyone,
        Role::Argument(index) => &spot.command[..index],
        Role::Input => &spot.command[..],
    };
    let gets_input = if spot.role == Role::Input { &spot.command[..] } else { &[] };
    let takes_input_for_code =
        |word: &Vec<u8>| is_among(word, &INTERPRETERS) || is_among(word, &EVALUATORS);
    let is_a_variable = spot
        .before
        .split_last()
        .is_some_and(|(sign, name)| *sign == b'=' && reach_base::shell::is_variable_name(name));
    let names = |programs: &[&str]| words_before.iter().any(|word| is_among(word, programs));
    let is_printed = names(&["echo", "printf"]);
    let follows_a_code_option = !is_printed
        && !is_a_variable
        && !names(&SEARCHERS)
        && words_before.last().is_some_and(|word| is_among(word, &CODE_OPTIONS));
    let is_a_regex = names(&SEARCHERS)
        && spot.role != Role::Input
        && !spot.command.iter().any(|word| word.starts_with(b"-") && word.contains(&b'F'));
    if names(&PATTERN_TOOLS) && spot.role != Role::Input || names(&["ed", "ex"]) {
        Reader::Script
    } else if is_a_regex {
        Reader::Regex
    } else if follows_a_code_option
        || names(&EVALUATORS)
        || gets_input.iter().chain(&spot.readers).any(takes_input_for_code)
    {
        Reader::Code
    } else {
        let file = spot.output_file.as_deref().map(OsStr::from_bytes);
        let is_content = is_printed && !spot.before.is_empty() || spot.role == Role::Input;
        file.filter(|_| is_content).map_or(Reader::Anyone, |it| Reader::of_file(Path::new(it)))
    }
}

/// `printf` reads escapes in its format, and so do `echo -e` and the `echo` of most shells but bash.
fn is_changed_by_printing(secret: &Secret, spot: &Spot, shell: &str) -> bool {
    let Role::Argument(index) = spot.role else { return false };
    let is_an_option = |word: &Vec<u8>| word.starts_with(b"-");
    match spot.command[..index].split_first() {
        Some((program, options)) if program == b"printf" && options.iter().all(is_an_option) => {
            secret.has_any(b"%\\")
        }
        Some((program, rest)) if program == b"echo" => {
            let has_e = rest.iter().any(|word| is_an_option(word) && word.contains(&b'e'));
            (shell != "bash" || has_e) && secret.has_any(b"\\")
        }
        _ => false,
    }
}

fn is_among(word: &[u8], programs: &[&str]) -> bool {
    let name = word.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let is_it = |program: &&str| {
        let version = name.strip_prefix(program.as_bytes());
        version.is_some_and(|it| it.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'))
    };
    programs.iter().any(is_it)
}
