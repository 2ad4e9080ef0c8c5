//! The state of a walk through a line. The files beside this one each add a kind of step.

use std::collections::BTreeSet;

use reach_syntax::{Command, TooDeep, Word};

use super::findings::Findings;
use super::history::History;
use super::scope::Scope;
use crate::Policy;
use crate::rewrite::Edit;

pub type Walked = Result<(), TooDeep>;

/// What holds for a stretch of code, and is put back after it.
#[derive(Clone, Copy, Default)]
pub struct Context {
    pub depth: usize,
    /// The line may well skip this code.
    pub is_conditional: bool,
    pub is_background: bool,
    /// This walk only collects edits; another one has the values for probes.
    pub skips_probes: bool,
    /// The code is in a file, and runs without the guard's calls.
    pub is_unguarded: bool,
    /// The shell may print each command that it runs.
    pub is_traced: bool,
    /// The code runs in the shell of the code around it.
    pub shares_shell: bool,
    /// The functions of `quick.sh` cannot be used here.
    pub lacks_helpers: bool,
    /// If the line is split, the shell of this code is outside the boundary.
    pub is_exposed: bool,
    /// If the line is split, the code runs behind a program such as `sudo`.
    pub is_freed: bool,
}

/// What all the code of a line shares, nested or not.
pub struct Shared<'a> {
    pub line: &'a [u8],
    pub policy: &'a Policy,
    pub findings: Findings,
    pub budget: usize,
    /// How many edits were made, counting repeats.
    pub edits_made: usize,
    /// An earlier command may have changed what a path leads to.
    pub paths_may_have_moved: bool,
    pub history: History,
    /// Every name that looks like it is given to a function, anywhere on the line.
    pub function_names: BTreeSet<&'a [u8]>,
    pub exports_functions: bool,
    pub sets_separators: bool,
    pub spare_descriptor: Option<u8>,
    /// Directories that the line makes, so that entering them will succeed.
    pub made: BTreeSet<Vec<u8>>,
    pub is_split: bool,
    /// Whether the nested code that was walked last confines its own programs.
    pub has_split_code: bool,
}

/// Walks one piece of source: the line, or code nested in one of its words.
pub struct Walker<'a, 'shared> {
    pub shared: &'a mut Shared<'shared>,
    pub source: &'a [u8],
    pub documents: &'a [Word],
    pub functions: Vec<(&'a [u8], &'a Command)>,
    pub scope: Scope,
    pub context: Context,
    pub edits: BTreeSet<Edit>,
}

/// Where a command's standard input comes from.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Other,
    Text(&'a Word),
    /// The commands before it in a pipeline.
    Pipe(&'a [Command]),
}

/// The shell that runs a piece of nested code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    Same,
    /// A new one that can load the guard's functions.
    Guardable,
    Other,
}
