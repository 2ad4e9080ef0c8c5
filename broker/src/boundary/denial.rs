//! Tells from a command's output that the boundary has stopped a write, and what would permit it.
//!
//! The kernel reports a denial to nobody but the program. So its words are only a lead: a path
//! counts once the target confirms that the account itself could have written there.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use reach_base::shell::join_argv;
use reach_base::text::one_line;
use reach_transport::Job;
use regex::bytes::Regex;

use super::Boundary;
use super::survey::is_named_like_a_file;
use crate::Machine;
use reach_base::paths::absolute_path;

const MOST_LEADS: usize = 40;
const MOST_NAMED: usize = 3;
/// How much of a line is looked at on either side of the error.
const CONTEXT: usize = 1024;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a test has compiled it")
}

static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)[Pp]ermission denied|EACCES|EROFS|[Rr]ead-only file system|AccessDenied|error path /|no new privileges|[Nn]ot writable",
    )
});
static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:^|[\s(=])(?:['`‘"]((?-u:[^'`"])+?)['`’"]|([~/](?-u:[^\s:'"`),;])+))"#)
});
/// As a shell, `tee` or `cc` names a path: bare, before the error.
static BARE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?-u)(?:: (?:[Cc]annot \w+ )?([^:]+)|([^\s:]+)): (?:[Pp]ermission denied|[Rr]ead-only)",
    )
});
static REMOVAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i-u)remov|unlink|renam|rmdir|move|delet"));
static FOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i-u)mkdir|director|folder"));

/// The lines of some output that speak of a denial.
#[derive(Default)]
pub(crate) struct Leads {
    lines: Vec<Vec<u8>>,
    unfinished: Vec<u8>,
}

impl Leads {
    pub fn read(&mut self, output: &[u8]) {
        if self.lines.len() >= MOST_LEADS {
            return;
        }
        let is_break = |byte: &u8| *byte == b'\n';
        let Some(first) = output.iter().position(is_break) else { return self.hold(output) };
        let last = output.iter().rposition(is_break).unwrap_or(first);
        self.hold(&output[..first]);
        self.finish_line();
        self.search(&output[first..last]);
        self.hold(&output[last + 1..]);
    }

    fn hold(&mut self, start: &[u8]) {
        self.unfinished.extend(&start[start.len().saturating_sub(2 * CONTEXT)..]);
        self.unfinished.drain(..self.unfinished.len().saturating_sub(2 * CONTEXT));
    }

    fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.unfinished);
        self.search(&line);
    }

    fn search(&mut self, text: &[u8]) {
        for found in ERROR.find_iter(text).take(MOST_LEADS.saturating_sub(self.lines.len())) {
            let before = &text[found.start().saturating_sub(CONTEXT)..found.start()];
            let after = &text[found.start()..text.len().min(found.end() + CONTEXT)];
            let is_break = |byte: &u8| *byte == b'\n';
            let parts = [before.rsplit(is_break).next(), after.split(is_break).next()];
            self.lines.push(parts.map(Option::unwrap_or_default).concat());
        }
    }

    pub fn into_lines(mut self) -> Vec<Vec<u8>> {
        self.finish_line();
        self.lines
    }
}

fn paths_in(line: &[u8]) -> Vec<&[u8]> {
    let groups = |pattern: &Regex| -> Vec<&[u8]> {
        let found = pattern.captures_iter(line).filter_map(|it| it.get(1).or(it.get(2)));
        found
            .map(|it| {
                it.as_bytes().strip_suffix(b".").filter(|it| it.len() > 1).unwrap_or(it.as_bytes())
            })
            .collect()
    };
    // What comes before the first colon is the program that speaks.
    let speaker = line.split(|&byte| byte == b':').next().unwrap_or_default();
    let bare = groups(&BARE).into_iter().filter(|it| !it.contains(&b'\'') && !it.contains(&0xe2));
    let mut paths: Vec<_> = groups(&QUOTED).into_iter().chain(bare).collect();
    paths.retain(|path| *path != speaker && !path.contains(&0));
    paths.dedup();
    paths
}

/// What the boundary has stopped.
#[derive(Default)]
pub(crate) struct Denial {
    denied: Vec<PathBuf>,
    /// What to allow, and whether that is a file which does not exist yet.
    pub remedies: BTreeMap<PathBuf, bool>,
    /// A write was denied at a path that the output does not give in full.
    has_unplaced: bool,
    has_privileges: bool,
}

impl Boundary {
    /// Costs a round trip if `lines` name a path.
    pub(crate) fn find_denial(
        &self,
        machine: &dyn Machine,
        cwd: &Path,
        lines: &[Vec<u8>],
    ) -> Denial {
        let (home, mut denial) = (&machine.info().facts.home, Denial::default());
        let has = |line: &[u8], text: &str| String::from_utf8_lossy(line).contains(text);
        denial.has_privileges =
            lines.iter().any(|line| has(line, "sudo: ") && has(line, "no new privileges"));
        let mut leads = Vec::new();
        for line in lines.iter().filter(|line| !has(line, "no new privileges")) {
            for text in paths_in(line).into_iter().map(|text| Path::new(OsStr::from_bytes(text))) {
                // A script may have changed its directory, most often to the home folder.
                leads.extend(
                    [cwd, home]
                        .map(|start| (absolute_path(text, home, start), text.is_absolute(), line)),
                );
            }
        }
        let job = Job::script(include_str!("denial.sh"), leads.iter().map(|(path, ..)| path), "/");
        let answer = (!leads.is_empty()).then(|| machine.capture(&job, None).ok()).flatten();
        let answer = answer.map(|captured| captured.stdout).unwrap_or_default();
        let records = answer.split(|&byte| byte == 0).filter_map(<[u8]>::split_first);
        let records: Vec<_> = records.collect();
        for ((_, is_absolute, line), both) in leads.iter().step_by(2).zip(records.chunks_exact(2)) {
            let (kind, real) = both[usize::from((both[0].0, both[1].0) == (&b'n', &b'e'))];
            let real = Path::new(OsStr::from_bytes(real));
            let is_removal = *kind != b'n' && REMOVAL.is_match(line);
            let changed = real.parent().filter(|_| is_removal).unwrap_or(real);
            match kind {
                b'x' => {}
                // A script that has changed its directory names paths that are not here.
                b'n' if self.admits(real) => {
                    denial.has_unplaced |= !is_absolute && has(line, "annot ")
                }
                _ if self.admits(changed) => {}
                _ => {
                    denial.denied.push(real.to_owned());
                    let is_new_file = *kind == b'n' && !FOLDER.is_match(line);
                    denial.remedies.extend([remedy(changed, is_new_file, home)]);
                }
            }
        }
        let all: Vec<_> = denial.remedies.keys().cloned().collect();
        denial.remedies.retain(|path, _| !all.iter().any(|it| it != path && path.starts_with(it)));
        denial
    }
}

fn remedy(path: &Path, is_new_file: bool, home: &Path) -> (PathBuf, bool) {
    if let Some(git) = path.ancestors().find(|it| it.ends_with(".git")) {
        return (git.parent().unwrap_or(git).to_owned(), false);
    }
    // A file that is about to be renamed needs its folder.
    let is_final =
        is_named_like_a_file(path) && path.extension().is_none_or(|it| it != "lock" && it != "tmp");
    match path.parent().filter(|parent| !home.starts_with(parent)) {
        Some(parent) if is_new_file && !is_final => (parent.to_owned(), false),
        _ => (path.to_owned(), is_new_file),
    }
}

impl Denial {
    /// `allow` gives the words with which the operator permits the paths in its argument.
    pub fn message(
        &self,
        confinement: super::Confinement,
        allow: impl Fn(&[String]) -> String,
    ) -> Option<String> {
        let shown = |path: &PathBuf| one_line(&String::from_utf8_lossy(&join_argv(&[path])));
        if let Some(first) = self.denied.first() {
            let more = if self.denied.iter().any(|it| it != first) { " and more" } else { "" };
            let remedies: Vec<_> = self.remedies.keys().take(MOST_NAMED).map(shown).collect();
            Some(format!(
                "the boundary denied a write to {}{more}. If it is meant, {}",
                shown(first),
                allow(&remedies)
            ))
        } else if self.has_privileges {
            Some(match confinement.has_exceptions() {
                true => "sudo cannot work inside the boundary. It does work where the line itself names it".to_owned(),
                false => format!("sudo cannot work under --guard {}", confinement.name()),
            })
        } else {
            let advice = || {
                format!(
                    "if that path is outside the workspace, the boundary denied it. If it is meant, {}",
                    allow(&["PATH".to_owned()])
                )
            };
            self.has_unplaced.then(advice)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_path_in_the_words_of_common_programs() {
        for (line, path) in [
            ("rm: cannot remove '/h/a b': Permission denied", "/h/a b"),
            ("mkdir: cannot create directory ‘/h/new’: Permission denied", "/h/new"),
            ("task.sh: 3: cannot create /h/x: Permission denied", "/h/x"),
            ("./task.sh: line 3: ../x: Read-only file system", "../x"),
            ("PermissionError: [Errno 13] Permission denied: '/h/x'", "/h/x"),
            ("Error: EACCES: permission denied, open '/h/.npmrc'", "/h/.npmrc"),
            ("npm error path /h/.npmrc", "/h/.npmrc"),
            ("open /h/x: permission denied", "/h/x"),
            ("error: could not lock config file /h/.gitconfig: Permission denied", "/h/.gitconfig"),
        ] {
            assert!(paths_in(line.as_bytes()).contains(&path.as_bytes()), "{line}");
        }
        assert!(paths_in(b"git@host: Permission denied (publickey).").is_empty());
        assert_eq!(paths_in(b"/bin/tool: Permission denied for /h/x."), [b"/h/x"]);
        assert!(REMOVAL.is_match(b"cannot remove") && FOLDER.is_match(b"mkdir"));
    }

    #[test]
    fn a_line_is_found_however_the_output_is_cut() {
        let output = b"fine\nrm: /a: Permission denied\nfine\nEACCES at the end";
        for size in 1..output.len() {
            let mut leads = Leads::default();
            output.chunks(size).for_each(|chunk| leads.read(chunk));
            assert_eq!(
                leads.into_lines(),
                [&b"rm: /a: Permission denied"[..], b"EACCES at the end"]
            );
        }
    }
}
