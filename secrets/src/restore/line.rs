//! A secret in a command line is quoted twice: for the program that gets it, and for the shell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use reach_base::shell::is_variable_name;
use reach_syntax::spot::{Role, Spot};

use super::spelling::has_any;
use super::{CannotRestore, Use, name};
use crate::Vault;
use crate::reader::Reader;
use crate::surroundings::is_a_word;
use crate::vault::Secret;

const TERSE_LANGUAGES: [&str; 8] = ["awk", "gawk", "mawk", "perl", "ed", "ex", "vi", "vim"];
const SEARCHERS: [&str; 3] = ["grep", "egrep", "rg"];
/// They take their plain arguments for code.
const EVALUATORS: [&str; 8] = ["eval", "ssh", "watch", "trap", "sqlite3", "jq", "yq", "tmux"];
/// With or without a version. They take their input for code.
#[rustfmt::skip]
const INTERPRETERS: [&str; 18] = [
    "sh", "bash", "dash", "zsh", "ksh", "source", ".", "xargs", "su",
    "python", "node", "ruby", "php", "psql", "mysql", "mariadb", "mongosh", "redis-cli",
];
const CODE_OPTIONS: [&str; 8] =
    ["-c", "-lc", "-ec", "-e", "-r", "--eval", "--command", "--execute"];

impl Vault {
    /// The known placeholders in a command line.
    pub fn uses_in_line(&self, line: &[u8]) -> Vec<Use> {
        self.uses_with(line, |span| {
            Spot::find(line, span).map(|it| files_at(&it)).unwrap_or_default()
        })
    }

    /// `shell` is the name of the one that will run the line.
    pub fn restore_in_line(&self, line: &[u8], shell: &str) -> Result<Vec<u8>, CannotRestore> {
        self.replace_each(line, |secret, span| {
            if is_a_word(&secret.bytes) {
                return Ok(secret.bytes.clone());
            }
            let spelled = Spot::find(line, span.clone()).and_then(|it| spell(secret, &it, shell));
            spelled.ok_or_else(|| CannotRestore::InALine(name(&line[span])))
        })
    }
}

/// The files that the text at `spot` is plainly written to.
fn files_at(spot: &Spot) -> Vec<Vec<u8>> {
    let is_an_operand = |word: &&Vec<u8>| !word.starts_with(b"-");
    let words = spot.command.iter().chain(&spot.readers);
    let teed = words.skip_while(|word| *word != b"tee").skip(1).find(is_an_operand);
    let edits = spot.command.iter().any(|word| word.starts_with(b"-i") || word.starts_with(b"-pi"));
    match spot.command.first().map(Vec::as_slice) {
        Some(b"sed" | b"perl") if edits => spot.command.last().cloned().into_iter().collect(),
        Some(b"cat" | b"echo" | b"printf" | b"tee" | b"sed") => {
            spot.files.iter().chain(teed).cloned().collect()
        }
        _ => spot.in_shell_code().map(|inner| files_at(&inner)).unwrap_or_default(),
    }
}

fn spell(secret: &Secret, spot: &Spot, shell: &str) -> Option<Vec<u8>> {
    if let Some(inner) = spot.in_shell_code() {
        return Some(spot.quote(&spell(secret, &inner, "sh")?));
    }
    let spelled = match (spot.role, spot.command.first().map(Vec::as_slice)) {
        (Role::Value, _) => secret.spelling(&[], Reader::Anyone)?,
        (Role::Input, _) => secret.spelling(&spot.before, reader_of_input(spot))?,
        (Role::Argument(index), Some(b"echo" | b"printf")) => printed(secret, spot, index, shell)?,
        (Role::Argument(index), _) => {
            secret.spelling(&spot.before, reader_of_an_argument(spot, &spot.command[..index]))?
        }
    };
    Some(spot.quote(&spelled))
}

/// For an argument of `echo` or `printf`.
fn printed(secret: &Secret, spot: &Spot, index: usize, shell: &str) -> Option<Vec<u8>> {
    let (program, earlier) = spot.command[..index].split_first()?;
    let options = earlier.iter().take_while(|word| word.starts_with(b"-")).count();
    let reads_escapes = shell != "bash" || earlier[..options].iter().any(|it| it.contains(&b'e'));
    // What is printed before this word, and the signs that would not be printed as they are.
    let (lead, special): (Vec<u8>, &[u8]) = match (&program[..], &earlier[options..]) {
        (b"echo", words) => {
            let lead = words.iter().flat_map(|word| [word, &b" "[..]].concat()).collect();
            (lead, if reads_escapes { b"\\" } else { b"" })
        }
        (_, []) => (Vec::new(), b"%\\"),
        (_, [format, others @ ..]) => {
            let lead = format.split(|&byte| byte == b'%').take(others.len() + 1);
            (lead.collect::<Vec<_>>().concat(), b"")
        }
    };
    let before = [&lead[..], &spot.before].concat();
    let reader = match reader_of_output(&spot.readers) {
        // By itself, it is the file's whole content.
        Reader::Shell | Reader::LikeJson | Reader::Yaml if before.is_empty() => Reader::Anyone,
        reader => reader,
    };
    secret.spelling(&before, reader).filter(|spelled| !has_any(spelled, special))
}

fn reader_of_input(spot: &Spot) -> Reader {
    match has(&spot.command, &TERSE_LANGUAGES) {
        true => Reader::Terse,
        false => reader_of_output(&[&spot.command[..], &spot.readers].concat()),
    }
}

/// `words` name the programs and the files that a text goes to.
fn reader_of_output(words: &[Vec<u8>]) -> Reader {
    if has(words, &INTERPRETERS) || has(words, &EVALUATORS) {
        return Reader::Code;
    }
    let mut files = words.iter().map(|word| Reader::of_file(OsStr::from_bytes(word).as_ref()));
    files.find(|reader| *reader != Reader::Anyone).unwrap_or(Reader::Anyone)
}

/// `earlier` are the words before it.
fn reader_of_an_argument(spot: &Spot, earlier: &[Vec<u8>]) -> Reader {
    let is_a_variable = spot.before.strip_suffix(b"=").is_some_and(is_variable_name);
    let is_literal_search =
        spot.command.iter().any(|it| it.starts_with(b"-") && it.contains(&b'F'));
    match earlier {
        [.., option, _] if option == b"--arg" => Reader::Anyone,
        _ if has(earlier, &["sed"]) => Reader::Sed,
        _ if has(earlier, &TERSE_LANGUAGES) => Reader::Terse,
        _ if has(earlier, &SEARCHERS) && is_literal_search => Reader::Anyone,
        _ if has(earlier, &SEARCHERS) => Reader::Regex,
        _ if has(earlier, &EVALUATORS) => Reader::Code,
        [.., last] if is_among(last, &CODE_OPTIONS) && !is_a_variable => Reader::Code,
        _ => Reader::Anyone,
    }
}

fn has(words: &[Vec<u8>], programs: &[&str]) -> bool {
    words.iter().any(|word| is_among(word, programs))
}

fn is_among(word: &[u8], programs: &[&str]) -> bool {
    let name = word.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let is_it = |program: &&str| {
        let version = name.strip_prefix(program.as_bytes());
        version.is_some_and(|it| it.iter().all(|byte| byte.is_ascii_digit() || *byte == b'.'))
    };
    programs.iter().any(is_it)
}
