//! Lines such as `make > log` and `cp a b`, which destroy nothing if their destinations are new.
//!
//! One look at those paths before the line starts then replaces the whole run-time script. That is
//! sound only if nothing can put data there in between, so this pass knows few commands and
//! guesses no variable.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::Findings;
use crate::rewrite::Insertion;
use crate::syntax::{self, Command, Kind, Operator, Piece, Quoting, Word};
use crate::{Policy, quote};

/// Commands that give existing data no new name.
const INERT: &[&str] =
    &["[", "cat", "chmod", "echo", "ls", "mkdir", "printf", "pwd", "set", "test", "touch", "true"];
const MAX_DIRECTORIES: usize = 8;
const MAX_DESTINATIONS: usize = 32;
const TEMP: &str = "/tmp";

/// A path that a line writes to.
#[derive(Debug)]
pub struct Destination {
    /// Absolute, or relative to where the line starts.
    path: PathBuf,
    /// It lies directly in `/tmp`, where an existing file is not kept either.
    is_temp: bool,
}

impl Destination {
    /// Whether writing there loses nothing, on this machine.
    pub fn is_vacant(&self, cwd: &Path) -> bool {
        match cwd.join(&self.path).symlink_metadata() {
            Ok(found) => self.is_temp && found.is_file() && !Path::new(TEMP).is_symlink(),
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        }
    }

    /// [`Self::is_vacant`] as a shell command, for the machine that runs the line.
    pub fn test(&self) -> Vec<u8> {
        let path = quote::word(Path::new(".").join(&self.path).as_os_str().as_bytes());
        let mut test = [b"[ ! -L ", &path[..], b" ] && { [ ! -e ", &path, b" ]"].concat();
        if self.is_temp {
            test.extend(
                [b" || { [ -f ", &path[..], b" ] && [ ! -L ", TEMP.as_bytes(), b" ]; }"].concat(),
            );
        }
        [&test[..], b"; }"].concat()
    }
}

/// The destinations of `line`, if they account for all of its `findings`.
pub fn destinations(
    line: &[u8],
    findings: &Findings,
    cwd: &Path,
    policy: &Policy,
) -> Option<Vec<Destination>> {
    let script = syntax::parse(line, 0).ok().filter(|script| script.unread.is_none())?;
    let mut unexplained: Vec<_> =
        findings.edits.iter().filter(|edit| edit.insertion != Insertion::Job).collect();
    let mut probes = findings.probes.len();
    // A `cd` may fail or be skipped, so the line may be in any of these.
    let mut directories = vec![PathBuf::new()];
    let mut is_disturbed = false;
    let mut destinations = Vec::new();
    for pipeline in script.jobs.iter().flat_map(|job| &job.pipelines) {
        let mut is_inert = true;
        for command in &pipeline.commands {
            let Kind::Simple { assignments, words } = &command.kind else { return None };
            let inputs = command.redirects.iter().map(|redirect| match redirect.operator {
                Operator::Document(index) => {
                    script.documents.get(index).unwrap_or(&redirect.target)
                }
                _ => &redirect.target,
            });
            is_disturbed |= !assignments.iter().chain(words).chain(inputs).all(runs_nothing);
            for (offsets, target) in writes(command, words) {
                let before = unexplained.len();
                unexplained.retain(|edit| !offsets.contains(&edit.at));
                if unexplained.len() == before {
                    continue;
                }
                probes = probes.checked_sub(1)?;
                let target = plain_path(target)?;
                for directory in &directories {
                    let path = directory.join(&target);
                    let is_temp = is_temp(&path, policy);
                    if (is_disturbed && !is_temp)
                        || cwd.join(&path).starts_with("/dev")
                        || destinations.len() == MAX_DESTINATIONS
                    {
                        return None;
                    }
                    destinations.push(Destination { path, is_temp });
                }
            }
            let texts: Vec<_> = words.iter().map(|word| word.literal()).collect();
            if unexplained.is_empty() {
                return (probes == 0).then_some(destinations);
            }
            // These can leave a symlink, even in the temp folder.
            if texts.iter().flatten().any(|text| text == b"ln" || text == b"cp") {
                return None;
            }
            let name = texts.first().and_then(Option::as_deref).unwrap_or_default();
            match &words[..] {
                [_, to] if name == b"cd" && assignments.is_empty() => {
                    let to = plain_path(to).filter(|_| directories.len() < MAX_DIRECTORIES)?;
                    let entered: Vec<_> = directories.iter().map(|from| from.join(&to)).collect();
                    directories.extend(entered);
                }
                _ => is_inert &= INERT.iter().any(|inert| inert.as_bytes() == name),
            }
        }
        is_disturbed |= !is_inert;
    }
    None
}

/// The words that name a file to be written, each with the offsets at which it would be guarded.
fn writes<'a>(command: &'a Command, words: &'a [Word]) -> Vec<([usize; 2], &'a Word)> {
    let mut writes: Vec<_> = command
        .redirects
        .iter()
        .filter(|redirect| redirect.operator == Operator::Overwrite)
        .map(|redirect| ([redirect.target.span.start, redirect.target.span.end], &redirect.target))
        .collect();
    let is = |word: &Word, text: &[u8]| word.literal().is_some_and(|literal| literal == text);
    let is_copy_option = |word: &Word| {
        word.literal().is_some_and(|text| {
            text.strip_prefix(b"-").is_some_and(|all| all.iter().all(|one| b"aRrpfv".contains(one)))
        })
    };
    match words {
        [name, target] if is(name, b"tee") => writes.push(([name.span.start; 2], target)),
        [name, options @ .., source, target]
            if is(name, b"cp")
                && options.iter().all(is_copy_option)
                && plain_text(source).is_some() =>
        {
            writes.push(([name.span.start; 2], target))
        }
        _ => {}
    }
    writes
}

fn runs_nothing(word: &Word) -> bool {
    word.parts.iter().all(|part| matches!(part.piece, Piece::Text(_) | Piece::Variable(_)))
}

/// The text of a word that expands to itself and is no option.
fn plain_text(word: &Word) -> Option<Vec<u8>> {
    let expands = word.parts.iter().any(|part| match &part.piece {
        Piece::Text(text) if part.quoting == Quoting::Bare => {
            text.iter().any(|byte| b"~*?[{(".contains(byte))
        }
        _ => false,
    });
    word.literal().filter(|text| !expands && text.first().is_some_and(|first| *first != b'-'))
}

/// With `..`, a path that leads nowhere now may lead to data after a `mkdir`.
fn plain_path(word: &Word) -> Option<PathBuf> {
    let path = PathBuf::from(OsStr::from_bytes(&plain_text(word)?));
    path.components().all(|component| component != Component::ParentDir).then_some(path)
}

fn is_temp(path: &Path, policy: &Policy) -> bool {
    let mut areas = [&policy.workspace, &policy.home].into_iter().chain(&policy.allow_paths);
    path.parent() == Some(Path::new(TEMP)) && areas.all(|area| !path.starts_with(area))
}
