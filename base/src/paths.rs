//! Paths. Most need not exist on this machine.

use std::path::{Path, PathBuf};

/// Where a typed path lies on a machine with this home and workspace.
pub fn absolute_path(path: &Path, home: &Path, workspace: &Path) -> PathBuf {
    normalize(&path.strip_prefix("~").map_or_else(|_| workspace.join(path), |rest| home.join(rest)))
}

/// Resolves `..` by name, as `cd` does.
pub fn normalize(path: &Path) -> PathBuf {
    path_clean::clean(path)
}

/// What is in a folder. One that cannot be read counts as empty.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
