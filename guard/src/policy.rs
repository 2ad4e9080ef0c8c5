use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

/// What the operator allows. Paths are the target's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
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
    /// How long the trash keeps a transaction; 0 means for ever.
    pub expiry_days: u32,
}

impl Policy {
    /// For only reading a line.
    pub fn bare(workspace: &Path, home: &Path) -> Self {
        Self {
            workspace: workspace.to_owned(),
            home: home.to_owned(),
            tmpdir: None,
            allow_paths: Vec::new(),
            allow_force_push: true,
            expiry_days: 0,
        }
    }
}
