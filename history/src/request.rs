//! What an operator asks for.

use std::path::PathBuf;

use crate::header::{Operator, Retention};

/// Paths are the target's.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Its physical path.
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// Where else a restore may write.
    pub allowed: Vec<PathBuf>,
    /// Patterns for what a rewind or an undo never touches.
    pub leave_alone: Vec<String>,
    pub operator: Operator,
    pub retention: Retention,
    /// How the operator starts reach for this place, as in `reach web:/srv/app`.
    pub operator_command: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Restore {
    pub subject: Subject,
    pub conflicts: OnConflict,
    pub extent: Extent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Subject {
    /// What an entry destroyed, or all of a turn. Without an id, the newest entry that destroyed something.
    Undo(Option<String>),
    /// A turn or an entry, and every later one. Without an id, the newest turn that changed something.
    Rewind(Option<String>),
    /// Without an id, as they were before the newest entry that changed them.
    Paths { paths: Vec<PathBuf>, before: Option<String> },
}

/// What to do if newer work is in the way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnConflict {
    ChangeNothing,
    RestoreTheRest,
    SaveAndOverwrite,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    DryRun,
    ForReal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiffView {
    Patch,
    Stat,
}

impl Subject {
    pub fn id(&self) -> Option<&str> {
        match self {
            Self::Undo(id) | Self::Rewind(id) | Self::Paths { before: id, .. } => id.as_deref(),
        }
    }
}

/// As the operator would type it.
impl std::fmt::Display for Restore {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.subject {
            Subject::Undo(_) => write!(formatter, "undo")?,
            Subject::Rewind(_) => write!(formatter, "rewind")?,
            Subject::Paths { paths, before } => {
                let paths = reach_base::shell::join_argv(paths);
                write!(
                    formatter,
                    "restore {}{}",
                    String::from_utf8_lossy(&paths),
                    if before.is_some() { " --before" } else { "" }
                )?;
            }
        }
        self.subject.id().map_or(Ok(()), |id| write!(formatter, " {id}"))?;
        formatter.write_str(match self.conflicts {
            OnConflict::ChangeNothing => "",
            OnConflict::RestoreTheRest => " --keep-newer",
            OnConflict::SaveAndOverwrite => " --force",
        })
    }
}
