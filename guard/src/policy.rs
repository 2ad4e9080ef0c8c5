use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reach_history::{Operator, Retention, Settings};

use crate::Enclosure;

/// What the operator allows, and what a line belongs to. Paths are the target's.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    /// The physical path of the area whose contents are undoable.
    pub workspace: PathBuf,
    pub home: PathBuf,
    /// A temp folder besides `/tmp`, `/var/tmp` and `/dev/shm`.
    pub tmpdir: Option<PathBuf>,
    /// More areas that are treated like the workspace.
    pub allow_paths: Vec<PathBuf>,
    /// Permits force pushes and the deletion of remote branches.
    pub allow_force_push: bool,
    /// How long the store keeps an entry; 0 means for ever.
    pub expiry_days: u32,
    /// An id from [`reach_history::new_id`]. The lines of one launch share what they have made outside the workspace.
    pub launch: Option<String>,
    /// An id from [`reach_history::new_id`]. Without one, the line is a turn by itself.
    pub turn: Option<String>,
    /// Paths that the operator has allowed while the launch runs. These may themselves be removed.
    pub granted: Vec<PathBuf>,
    /// How the operator starts reach for this place, as in `reach web:/srv/app`.
    pub operator_command: String,
    /// Whether the launch lasts, so that `reach allow` can still help a refused line.
    pub can_allow: bool,
    /// Whose entries the lines are.
    pub operator: Operator,
    /// Patterns for what a rewind never touches.
    pub leave_alone: Vec<String>,
    /// For the store. The default depends on the file system.
    pub budget_bytes: Option<u64>,
    /// The words that start a rewritten line's shell, such as `env` and variables.
    pub through: Vec<OsString>,
    /// The kernel's boundary, where there is one.
    pub enclosure: Option<Enclosure>,
    /// Whether the model has been told that what a line destroys is kept.
    pub is_briefed: bool,
    /// A copy of the script that no confined command can change. Nothing outside the boundary runs another.
    pub sheltered_script: Option<PathBuf>,
    /// What the history keeps in place of a line that holds secrets.
    pub masked_line: Option<Vec<u8>>,
}

impl Policy {
    /// For a line that stands alone, and is allowed nothing special.
    pub fn new(workspace: &Path, home: &Path) -> Self {
        let (workspace, home) = (workspace.to_owned(), home.to_owned());
        Self { workspace, home, operator_command: "reach".to_owned(), ..Self::default() }
    }

    pub(crate) fn retention(&self) -> Retention {
        let budget_kib = self.budget_bytes.map(|bytes| (bytes / 1024).max(1));
        Retention { days: self.expiry_days, budget_kib }
    }

    pub fn history_settings(&self) -> Settings {
        Settings {
            workspace: self.workspace.clone(),
            home: self.home.clone(),
            allowed: [&self.allow_paths[..], &self.granted].concat(),
            leave_alone: self.leave_alone.clone(),
            operator: self.operator.clone(),
            retention: self.retention(),
            operator_command: self.operator_command.clone(),
        }
    }
}
