//! The commands that look at the past, and go back to it.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use reach_history::OnConflict;

#[derive(Clone, Subcommand)]
pub enum HistoryCommand {
    /// List the agent's turns, newest first, with their entries and changed files
    #[command(
        after_help = "Examples:\n  reach web:/srv/app history -n 3\n  reach web:/srv/app history src/main.py"
    )]
    History {
        /// Only the entries that touched these paths, which start at the workspace
        #[arg(value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Only the newest N turns
        #[arg(short = 'n', long, value_name = "N")]
        limit: Option<usize>,
        /// Also caches, and what apps and people have changed
        #[arg(long)]
        all: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Print what a turn or an entry changed, as a patch
    #[command(
        after_help = "Examples:\n  reach web:/srv/app diff --stat\n  reach web:/srv/app diff -- src"
    )]
    Diff {
        /// From `history` [default: the newest turn that changed something and is not rewound]
        id: Option<String>,
        /// Only these paths, which start at the workspace
        #[arg(last = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// Only count the changes in each file
        #[arg(long)]
        stat: bool,
    },
    /// Restore what one command destroyed, or take back one turn and keep the later ones
    #[command(after_help = "Example:\n  reach web:/srv/app undo")]
    Undo {
        /// An entry or a turn, from `history` or `log` [default: the newest entry that destroyed something]
        id: Option<String>,
        #[command(flatten)]
        conflicts: Conflicts,
    },
    /// Take back a turn or an entry, and every later one
    #[command(after_help = "Example:\n  reach web:/srv/app rewind --dry-run")]
    Rewind {
        /// From `history` [default: the newest turn that changed something and is not rewound]
        id: Option<String>,
        /// Only list what would change
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        conflicts: Conflicts,
    },
    /// Put some files or folders back as they were, and leave the rest
    #[command(after_help = "Example:\n  reach web:/srv/app restore config/settings.json")]
    Restore {
        /// They start at the workspace
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// A turn or an entry [default: the newest entry that changed them]
        #[arg(long, value_name = "ID")]
        before: Option<String>,
        #[command(flatten)]
        conflicts: Conflicts,
    },
    /// See or free what the store holds
    #[command(subcommand, after_help = "Example:\n  reach web:/srv/app trash list")]
    Trash(TrashCommand),
}

#[derive(Args, Clone, Copy)]
pub struct Conflicts {
    /// Leave the files that have newer work or are in use, and restore the rest
    #[arg(long, conflicts_with = "force")]
    keep_newer: bool,
    /// Restore over newer work, after saving that in the store
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Subcommand)]
pub enum TrashCommand {
    /// List the entries that destroyed something, and the space in use
    #[command(after_help = "Example:\n  reach web:/srv/app trash list")]
    List,
    /// Show what one entry destroyed
    #[command(after_help = "Example:\n  reach trash show 20260101-120000-00a1b2c3")]
    Show { id: String },
    /// Empty the store, and with it the history, for good
    #[command(after_help = "Example:\n  reach web:/srv/app trash purge")]
    Purge,
}

impl HistoryCommand {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Diff { id, .. }
            | Self::Undo { id, .. }
            | Self::Rewind { id, .. }
            | Self::Restore { before: id, .. } => id.as_deref(),
            Self::Trash(TrashCommand::Show { id }) => Some(id),
            _ => None,
        }
    }
}

impl From<Conflicts> for OnConflict {
    fn from(flags: Conflicts) -> Self {
        match flags {
            Conflicts { force: true, .. } => Self::SaveAndOverwrite,
            Conflicts { keep_newer: true, .. } => Self::RestoreTheRest,
            _ => Self::ChangeNothing,
        }
    }
}
