//! The operator's view of the past, and the ways back into it.
//!
//! An entry is what one line or file tool changed, and a turn is the entries between two prompts.
//! Every [`Request`] reads one timeline: the checkpoints' journal, and the transactions in the trash.

mod timeline;

use std::ffi::OsString;

pub use timeline::{Change, Entry, Kind, State, Turn, read_turns};

use crate::runtime::{self, Program, Settings};
use crate::{Context, Policy};

pub(crate) const FUNCTIONS: &[&str] = &[include_str!("commands.sh"), include_str!("trash.sh")];

pub(crate) const PROGRAMS: &[Program] = &[
    ("list", &[include_str!("list.awk")]),
    ("choose", &[include_str!("choose.awk")]),
    ("patch", &[include_str!("patch.awk")]),
    ("restore", &[include_str!("compare.awk"), include_str!("restore.awk")]),
];

/// Without an id, an undo means the newest entry that destroyed something. A diff and a rewind
/// mean the newest turn that changed something and is not rewound.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Request {
    /// Prints what [`read_turns`] reads.
    Timeline,
    Diff {
        id: Option<String>,
        view: DiffView,
    },
    Undo {
        id: Option<String>,
        conflicts: OnConflict,
    },
    Rewind {
        id: Option<String>,
        conflicts: OnConflict,
        extent: Extent,
    },
    List,
    Show {
        id: String,
    },
    Purge,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffView {
    Patch,
    Stat,
}

/// What to do if newer work is in the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    ChangeNothing,
    SaveAndOverwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    DryRun,
    ForReal,
}

impl OnConflict {
    /// From a `--force` flag.
    pub fn forced_if(force: bool) -> Self {
        if force { Self::SaveAndOverwrite } else { Self::ChangeNothing }
    }

    fn word(self) -> &'static str {
        if self == Self::SaveAndOverwrite { "force" } else { "" }
    }
}

impl Request {
    /// Prints for the operator, and exits 0 or 1. Needs no armed folder.
    pub fn argv(&self, policy: &Policy, context: &Context) -> Vec<OsString> {
        fn or_newest(id: &Option<String>) -> &str {
            id.as_deref().unwrap_or_default()
        }
        let (kind, words) = match self {
            Self::Timeline => ("between", vec!["show_timeline", "records"]),
            Self::List => ("between", vec!["show_timeline", "list"]),
            Self::Show { id } => ("between", vec!["show_timeline", "entry", id]),
            Self::Purge => ("between", vec!["purge"]),
            Self::Diff { id, view } => {
                let option = if *view == DiffView::Stat { "--stat" } else { "-p" };
                ("between", vec!["show_diff", or_newest(id), option])
            }
            Self::Undo { id, conflicts } => {
                ("undo", vec!["take_back", "undo", or_newest(id), conflicts.word(), ""])
            }
            Self::Rewind { id, conflicts, extent } => {
                let dry = if *extent == Extent::DryRun { "dry" } else { "" };
                ("rewind", vec!["take_back", "rewind", or_newest(id), conflicts.word(), dry])
            }
        };
        // An undo is a turn of its own, whatever launch answers it.
        let context = Context { launch: None, turn: None, ..context.clone() };
        let words: Vec<_> = words.into_iter().map(str::as_bytes).collect();
        runtime::for_operator(&Settings::new(policy, &context, kind, kind.as_bytes()), &words)
    }
}
