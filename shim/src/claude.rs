//! Claude Code's envelope, and the folder in which its command ends.
//!
//! Claude Code keeps the working directory itself: it reads a file that the envelope names. So reach
//! makes that folder in the [`Mirror`], and writes it there.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use reach_broker::{Command, Executor, Outcome};
use reach_transport::{Cancel, Job, Streams, random_token};

use crate::Mirror;

/// No hook or server has this in its text.
pub(crate) const SIGN: &str = "pwd -P >|";

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Envelope {
    pub line: Vec<u8>,
    folder_file: PathBuf,
}

impl Envelope {
    /// What comes before the command sets up this machine's shell, and is of no use on the target.
    pub fn open(text: &[u8]) -> Option<Self> {
        let words = shlex::bytes::split(text)?;
        let words: Vec<_> = words.iter().map(Vec::as_slice).collect();
        let [rest @ .., b"&&", b"pwd", b"-P", b">|", file] = &words[..] else { return None };
        let rest = rest.strip_suffix(&[b"<".as_slice(), b"/dev/null"]).unwrap_or(rest);
        let ([.., b"&&", b"eval", line] | [b"eval", line]) = rest else { return None };
        // reach writes that file from outside the boundary.
        file.ends_with(b"-cwd")
            .then(|| Self { line: line.to_vec(), folder_file: OsStr::from_bytes(file).into() })
    }

    pub fn run(
        &self,
        executor: &Executor,
        mirror: &Mirror,
        job: Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> io::Result<Outcome> {
        let (line, here, mark) = (mirror.in_line(&self.line), job.cwd.clone(), random_token());
        let epilogue = format!(
            "\n\nreach_status=$?; printf '\\000{mark}%s\\000' \"$PWD\"; exit \"$reach_status\""
        );
        let epilogue = if may_change_folder(&line) { epilogue.as_bytes() } else { b"" };
        let (source, entrance) = io::pipe()?;
        // Claude Code reads both streams from one file.
        let both =
            Streams { stdin: None, stdout: entrance.try_clone()?.into(), stderr: entrance.into() };
        let (outcome, seen) = std::thread::scope(|scope| {
            let pump = scope.spawn(|| pass_on(source, File::from(streams.stdout), mark.as_bytes()));
            let command = Command::Followed { line: &line, epilogue };
            (executor.run(executor.machine(), &command, job, both, cancel), pump.join())
        });
        let Seen { folder, start } = seen.ok().and_then(Result::ok).unwrap_or_default();
        let workspace = &executor.info().facts.workspace;
        if outcome.status == 0 {
            let folder = folder.unwrap_or(here);
            let local = mirror.local(&folder);
            // Outside the project, Claude Code goes back to it, and says so.
            let exists = folder.starts_with(workspace) && std::fs::create_dir_all(&local).is_ok();
            let local = if exists { &local } else { &mirror.root };
            std::fs::write(&self.folder_file, [local.as_os_str().as_bytes(), b"\n"].concat())?;
        } else if start.contains_str("cd: ")
            && here != *workspace
            && here.starts_with(workspace)
            && is_gone(executor, &here)
        {
            // It does the same when its folder has been removed.
            std::fs::remove_dir_all(mirror.local(&here))?;
        }
        Ok(outcome)
    }
}

fn is_gone(executor: &Executor, folder: &Path) -> bool {
    let entered = executor.machine().capture(&Job::new(vec!["true".into()], folder), None);
    entered.is_ok_and(|entered| entered.finished.status != 0)
}

/// Also false where text after the line would become part of it, or be printed into a file.
fn may_change_folder(line: &[u8]) -> bool {
    let is_whole = |text: &[u8]| reach_syntax::parse(text, 0).is_ok_and(|it| it.unread.is_none());
    let has = |word: &[u8]| line.split(|byte| !byte.is_ascii_alphanumeric()).any(|it| it == word);
    (has(b"cd") || has(b"pushd"))
        && !has(b"exec")
        && is_whole(line)
        && !is_whole(&[line, b"\n\n)"].concat())
}

#[derive(Default)]
struct Seen {
    folder: Option<PathBuf>,
    /// The first piece of the output.
    start: Vec<u8>,
}

/// Copies everything but NUL, `mark`, a folder and NUL.
fn pass_on(mut source: impl Read, mut destination: impl Write, mark: &[u8]) -> io::Result<Seen> {
    let (mut seen, mut held, mut buffer) = (Seen::default(), Vec::new(), vec![0; 64 << 10]);
    let mark = [b"\0", mark].concat();
    loop {
        let length = source.read(&mut buffer)?;
        if seen.start.is_empty() {
            seen.start = buffer[..length].to_vec();
        }
        held.extend(&buffer[..length]);
        if let Some(at) = held.find(&mark)
            && let Some(length) = held[at + mark.len()..].find_byte(0)
        {
            let start = at + mark.len();
            seen.folder = Some(OsStr::from_bytes(&held[start..start + length]).into());
            held.drain(at..=start + length);
        }
        let begun = || held.rfind_byte(0).filter(|&at| mark.starts_with(&held[at..]));
        let free = held.find(&mark).or_else(begun).filter(|_| length > 0).unwrap_or(held.len());
        destination.write_all(held.drain(..free).as_slice())?;
        if length == 0 {
            return Ok(seen);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_envelope_is_opened() {
        let line = |text: &str| {
            Envelope::open(text.as_bytes()).map(|it| String::from_utf8(it.line).unwrap())
        };
        let tail = "&& pwd -P >| /tmp/c-cwd";
        assert_eq!(line(&format!("source s || true && eval ls < /dev/null {tail}")).unwrap(), "ls");
        assert_eq!(
            line(&format!(r#"a && eval 'b '"'"'c'"'"' {tail}' {tail}"#)).unwrap(),
            format!("b 'c' {tail}")
        );
        for text in [
            format!("a && eval b c {tail}"),
            format!("bwrap eval b {tail}"),
            format!("eval 'b {tail}"),
            "eval b && pwd -P >| .bashrc".into(),
        ] {
            assert_eq!(line(&text), None, "{text}");
        }
    }

    #[test]
    fn the_epilogue_never_becomes_part_of_a_line() {
        assert!(may_change_folder(b"cd a && make # note"));
        for line in ["ls", "cd a &&", "cd a; cat >f <<E\ntext", "cd 'a", "cd a; exec >log"] {
            assert!(!may_change_folder(line.as_bytes()), "{line}");
        }
    }

    #[test]
    fn the_mark_is_found_wherever_the_output_is_cut() {
        let output = b"a\0m\0mark/srv\0b\0";
        for at in 1..output.len() {
            let mut shown = Vec::new();
            let seen = pass_on(output[..at].chain(&output[at..]), &mut shown, b"mark").unwrap();
            assert_eq!((&shown[..], seen.folder), (&b"a\0mb\0"[..], Some("/srv".into())), "{at}");
        }
    }
}
