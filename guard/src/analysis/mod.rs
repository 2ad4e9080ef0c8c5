//! Walks a parsed line and finds the commands and redirections that may destroy something.
//!
//! Each such place gives an [`Edit`], which routes it through the run-time script, and a [`Probe`],
//! which is the same command as far as it is known now. Edits never depend on a guess about a
//! variable. Probes let a line be judged before any of it runs.

mod aims;
mod calls;
mod confining;
mod field;
mod history;
mod inline;
mod nested;
mod probe;
mod proof;
mod reach;
mod redirect;
mod scope;
mod tools;
mod trace;
mod walk;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use confining::Demands;
pub use probe::Probe;
pub use reach::Reach;

use crate::report::Refused;
use crate::rewrite::Edit;
use crate::{Policy, reason};
use reach_syntax::{MAX_LINE_BYTES, MAX_NESTING, TooDeep};

#[derive(Debug, Default)]
pub struct Findings {
    pub edits: BTreeSet<Edit>,
    pub probes: Vec<Probe>,
    pub refusal: Option<Refused>,
    /// Whether a guarded command or redirection may outlive the line.
    pub has_background: bool,
    /// Whether an operand ends in a bare `*`.
    pub has_bare_wildcard: bool,
    /// How many commands besides `cd` the line has, counting each round of a loop that was followed.
    pub commands: usize,
    pub reach: Reach,
    /// Whether git is told to discard changes or commits.
    pub discards_work: bool,
    /// Paths outside the workspace that the line may be about to create.
    pub paths_outside: Vec<PathBuf>,
    /// The files that a `>>` adds to, as far as they are known.
    pub appended_to: Vec<PathBuf>,
    /// Whether it seems to change rows in a SQLite database.
    pub changes_a_database: bool,
    /// Whether it names a program that refuses a file with a second name.
    pub has_compressor: bool,
    /// The programs that are known to act beyond the files.
    pub outside_effects: BTreeSet<String>,
    pub demands: Demands,
    /// Whether the edits confine each program, so that the line's shell need not be.
    pub is_split: bool,
}

impl Findings {
    /// Whether a rule applies to the line, so that there is more to do than taking checkpoints.
    pub fn needs_the_script(&self) -> bool {
        !self.edits.is_empty()
            || self.probes.iter().any(|probe| probe.is_certain && probe.is_unguarded)
    }
}

pub fn analyse(line: &[u8], cwd: &Path, policy: &Policy) -> Result<Findings, Refused> {
    analyse_as(line, cwd, policy, None)
}

/// With `split`, which is what an earlier analysis has found, the edits split the line.
pub fn analyse_as(
    line: &[u8],
    cwd: &Path,
    policy: &Policy,
    split: Option<&Demands>,
) -> Result<Findings, Refused> {
    let too_complex = |what: String| Refused::new(&reason::BLOCK_TOO_COMPLEX, &what);
    if line.len() > MAX_LINE_BYTES {
        return Err(too_complex(format!("more than {MAX_LINE_BYTES} bytes")));
    }
    if line.contains(&0) {
        return Err(too_complex("a NUL byte".into()));
    }
    let walked = std::panic::catch_unwind(|| walk::line(line, cwd, policy, split));
    let mut findings = walked
        .map_err(|_| Refused::new(&reason::BLOCK_GUARD_FAILED, "reading the line"))?
        .map_err(|TooDeep| too_complex(format!("more than {MAX_NESTING} levels of nesting")))?;
    findings.note_words(line);
    findings.refusal.take().map_or(Ok(findings), Err)
}
