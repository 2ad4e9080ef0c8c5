use std::path::PathBuf;

use reach_history::{Operator, Retention, Settings};

use crate::Policy;

/// What a line belongs to, beside its [`crate::Policy`]. The default is a line that stands alone.
#[derive(Clone, Debug)]
pub struct Context {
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
    pub through: Vec<std::ffi::OsString>,
    /// The kernel's boundary, where there is one.
    pub enclosure: Option<crate::Enclosure>,
    /// Whether the model has been told that what a line destroys is kept.
    pub is_briefed: bool,
    /// A copy of the script that no confined command can change. Nothing outside the boundary runs another.
    pub sheltered_script: Option<PathBuf>,
    /// What the history keeps in place of a line that holds secrets.
    pub masked_line: Option<Vec<u8>>,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            launch: None,
            turn: None,
            granted: Vec::new(),
            operator_command: "reach".to_owned(),
            can_allow: false,
            operator: Operator::default(),
            leave_alone: Vec::new(),
            budget_bytes: None,
            through: Vec::new(),
            enclosure: None,
            is_briefed: false,
            sheltered_script: None,
            masked_line: None,
        }
    }
}

impl Context {
    pub(crate) fn retention(&self, policy: &Policy) -> Retention {
        let budget_kib = self.budget_bytes.map(|bytes| (bytes / 1024).max(1));
        Retention { days: policy.expiry_days, budget_kib }
    }

    pub fn history_settings(&self, policy: &Policy) -> Settings {
        Settings {
            workspace: policy.workspace.clone(),
            home: policy.home.clone(),
            allowed: [&policy.allow_paths[..], &self.granted].concat(),
            leave_alone: self.leave_alone.clone(),
            operator: self.operator.clone(),
            retention: self.retention(policy),
            operator_command: self.operator_command.clone(),
        }
    }
}
