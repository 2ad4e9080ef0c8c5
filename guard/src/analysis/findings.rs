//! What reading a line has found.

use std::collections::BTreeSet;
use std::path::PathBuf;

use super::probe::Probe;
use crate::report::Refused;
use crate::rewrite::Edit;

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

/// What a line may do to files, from the least to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    Reads,
    /// Its only changes are removals that a rule judges.
    Removes,
    Writes,
}

/// The name for a look at another process's files.
const PROC: &str = "/proc";

/// What a line asks of the boundary.
#[derive(Clone, Debug, Default)]
pub struct Demands {
    /// The programs that cannot work confined, wherever the line names them.
    pub unconfinable: BTreeSet<String>,
    /// What runs outside the boundary if the line is split: programs, and `>` for a redirection.
    pub freed: BTreeSet<String>,
    pub runs_git: bool,
    /// Whether git is told to record files or a message.
    pub commits: bool,
    pub changes_directory: bool,
    /// Whether it puts anything in the background.
    pub has_jobs: bool,
    pub(crate) switches_the_work_tree: bool,
    pub(crate) moves_a_worktree_outside: bool,
    /// How many reasons to split the line were met.
    pub(super) reasons: usize,
    /// Its shell runs code that no call can be put in front of.
    pub(super) has_hidden_code: bool,
    /// A name may be a function that the line does not show.
    pub(crate) may_have_functions: bool,
}

impl Demands {
    pub(super) fn of_the_text(line: &[u8]) -> Self {
        let names_a_process = |text: &[u8]| {
            text.starts_with(b"/proc/")
                && (text[6].is_ascii_digit() || b"*[$\"`".contains(&text[6]))
        };
        let names = BTreeSet::from_iter(line.windows(7).any(names_a_process).then(|| PROC.into()));
        Self { reasons: names.len(), freed: names.clone(), unconfinable: names, ..Self::default() }
    }

    pub fn calls_for_a_split(&self) -> bool {
        self.reasons > 0 && !self.has_hidden_code
    }
}
