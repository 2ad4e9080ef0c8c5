//! Everything that the guard knows about particular programs and places, each stated once.
//!
//! The static pass reads these tables, [`dispatch`] turns them into sh for the run-time script,
//! [`manual`] into a page of the docs, and the tests run their examples against the real tools.

mod dispatch;
pub(crate) mod exceptions;
mod git;
mod manual;
mod options;
mod places;
mod readers;
mod tools;
mod wrappers;

pub(crate) use dispatch::dispatch;
pub use manual::manual;
pub(crate) use options::{Arguments, Options};
pub(crate) use places::{DISKS, SYSTEM, TEMP};
pub(crate) use readers::{TRANSPARENT, only_reads, reaches_outside};
pub(crate) use wrappers::Wrapper;

pub(crate) const SHELLS: &[&str] = &["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh"];
/// Words that show destruction in code that cannot be analysed.
pub(crate) const TELLTALES: &str = "rm unlink shred truncate mv dd -delete --hard --force";

/// What a command does once its rule applies. Each has a function of the run-time script.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    Removes,
    RemovesTrees,
    Wipes,
    Truncates,
    Creates,
    CreatesTemp,
    WritesOperands,
    EditsInPlace,
    EditsFirstOperand,
    /// Writes the file that this option names.
    WritesValueOf(&'static str),
    WritesBlocks,
    Copies,
    Moves,
    Installs,
    Links,
    Syncs,
    Finds,
    Tars,
    Zips,
    Unzips,
    /// Replaces a file by one with or without this suffix.
    Compresses(&'static str),
    Decompresses(&'static str),
    ChangesModes,
    Formats,
    FormatsByName,
    DiscardsFiles,
    DiscardsNamedFiles,
    DiscardsUntracked,
    ChecksOut,
    MovesRefs,
    RemovesWorktree,
    ErasesHistory,
    Pushes,
}

impl Effect {
    /// The script's call that judges it, and words for the manual.
    fn meaning(self) -> (String, &'static str) {
        let (function, words) = match self {
            Self::Removes => ("judge_removal", "removes its operands"),
            Self::RemovesTrees => ("judge_tree_removal", "removes its operands, trees too"),
            Self::Wipes => ("each_operand wiped", "wipes its operands"),
            Self::Truncates => ("judge_truncation", "cuts its operands short"),
            Self::Creates => ("each_operand created", "creates its operands"),
            Self::CreatesTemp => ("true", "creates what it prints"),
            Self::WritesOperands => ("judge_tee", "writes its operands"),
            Self::EditsInPlace => ("judge_in_place", "rewrites its operands"),
            Self::EditsFirstOperand => ("judge_first_operand", "rewrites its first operand"),
            Self::WritesValueOf(_) => ("judge_output", "writes the file that the option names"),
            Self::WritesBlocks => ("each_operand judge_dd", "writes `of=`"),
            Self::Copies => ("judge_cp", "writes over its destination"),
            Self::Moves => ("judge_mv", "moves its sources, and replaces its destination"),
            Self::Installs => ("judge_install", "replaces its destination"),
            Self::Links => ("judge_ln", "replaces its destination by a link"),
            Self::Syncs => ("judge_rsync", "writes over its destination, and may delete"),
            Self::Finds => ("judge_find", "deletes what it finds"),
            Self::Tars => ("judge_tar", "writes an archive, or unpacks over files"),
            Self::Zips => ("judge_zip", "removes what it has packed"),
            Self::Unzips => ("judge_unzip", "unpacks over files"),
            Self::Compresses(_) => ("judge_compression", "replaces the packed file"),
            Self::Decompresses(_) => ("each_operand judge_unpacked", "replaces the unpacked file"),
            Self::ChangesModes => ("judge_modes", "changes modes or owners"),
            Self::Formats => ("each_operand overwritten", "writes a disk or its image"),
            Self::FormatsByName => {
                ("refuse BLOCK_DEVICE diskutil", "erases a disk, and is refused")
            }
            Self::DiscardsFiles => ("judge_discard tree", "discards changes in the work tree"),
            Self::DiscardsNamedFiles => ("judge_discard named", "discards changes to its operands"),
            Self::DiscardsUntracked => ("judge_discard untracked", "removes untracked files"),
            Self::ChecksOut => ("judge_checkout", "discards changes, if forced or given paths"),
            Self::MovesRefs => ("judge_discard refs", "moves or deletes refs"),
            Self::RemovesWorktree => ("judge_worktree_removal", "removes a worktree"),
            Self::ErasesHistory => ("judge_erasure", "erases history, and is refused"),
            Self::Pushes => ("judge_push", "may overwrite or delete on the remote"),
        };
        match self {
            Self::WritesValueOf(detail) | Self::Compresses(detail) | Self::Decompresses(detail) => {
                (format!("{function} {detail}"), words)
            }
            _ => (function.to_owned(), words),
        }
    }

    /// Whether all its operands are lost.
    pub fn is_removal(self) -> bool {
        matches!(self, Self::Removes | Self::RemovesTrees | Self::Wipes)
    }

    /// Whether the last operand gives the others their meaning.
    pub fn has_destination(self) -> bool {
        matches!(self, Self::Copies | Self::Moves | Self::Installs | Self::Links | Self::Syncs)
    }

    /// Whether it changes nothing but the names that it is given, which a quick look can settle.
    pub fn stays_at_operands(self) -> bool {
        matches!(self, Self::Removes | Self::RemovesTrees | Self::Creates)
    }
}

/// One destructive tool or git verb. Lists are words with spaces between them.
#[derive(Debug)]
pub(crate) struct Rule {
    /// The first is the usual one.
    pub names: &'static str,
    pub effect: Effect,
    pub options: Options,
    /// The rule applies only with one of these options or `actions`, if either list has any.
    pub with: &'static str,
    /// Operands that name a destructive action.
    pub actions: &'static str,
    /// With one of these options the command destroys nothing.
    pub unless: &'static str,
    /// Lines that destroy `{}`, a file with data, or data in its folder `{dir}`.
    pub destroys: &'static [&'static str],
    /// Lines that look alike, and leave it whole.
    pub spares: &'static [&'static str],
}

impl Rule {
    const fn new(names: &'static str, effect: Effect, options: Options) -> Self {
        Self {
            names,
            effect,
            options,
            with: "",
            actions: "",
            unless: "",
            destroys: &[],
            spares: &[],
        }
    }

    pub fn for_tool(program: &str) -> Option<&'static Self> {
        tools::TOOLS.iter().find(|rule| is_listed(rule.names, program))
    }

    pub fn for_git_verb(verb: &str) -> Option<&'static Self> {
        git::VERBS.iter().find(|rule| is_listed(rule.names, verb))
    }

    pub fn applies_to(&self, arguments: &Arguments) -> bool {
        let is_unconditional = self.with.is_empty() && self.actions.is_empty();
        let has_action = arguments.operands.iter().any(|word| is_listed(self.actions, word));
        (is_unconditional || has_action || arguments.has(self.with)) && !arguments.has(self.unless)
    }
}

/// Git's own options, which come before the verb.
pub(crate) const GIT: Options = git::OWN_OPTIONS;

/// Whether `list` has `word`. An entry that ends in `*` stands for any word that starts so.
pub(crate) fn is_listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|entry| match entry.strip_suffix('*') {
        Some(start) => word.starts_with(start),
        None => entry == word,
    })
}

/// A line from the tables, for the tests. `{}` stands for a file, and `{dir}` for its folder.
#[derive(Clone, Copy, Debug)]
pub struct Example {
    /// The first name of its tool or wrapper, or `git`.
    pub program: &'static str,
    pub line: &'static str,
    pub destroys: bool,
}

pub fn examples() -> Vec<Example> {
    let first = |names: &'static str| names.split(' ').next().unwrap_or(names);
    let tools = tools::TOOLS.iter().map(|rule| (first(rule.names), rule.destroys, rule.spares));
    let verbs = git::VERBS.iter().map(|rule| ("git", rule.destroys, rule.spares));
    let wrappers = wrappers::WRAPPERS.iter().map(|it| (first(it.names), it.destroys, &[][..]));
    let mut examples = Vec::new();
    for (program, destroying, sparing) in tools.chain(verbs).chain(wrappers) {
        examples.extend(destroying.iter().map(|line| Example { program, line, destroys: true }));
        examples.extend(sparing.iter().map(|line| Example { program, line, destroys: false }));
    }
    examples
}
