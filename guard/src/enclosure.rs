//! The kernel's boundary, as the guard applies it to one line.

use std::path::PathBuf;

/// In these lists, a path that is made if it is missing ends in `/` for a folder.
#[derive(Clone, Debug, Default)]
pub struct Enclosure {
    /// Shell text that becomes a confined command, given the paths it may write, `--` and its words.
    pub confiner: Vec<u8>,
    pub writable: Vec<PathBuf>,
    /// Writable too, and made if they are missing, since the kernel can only allow what exists.
    pub provided: Vec<PathBuf>,
    /// Like `provided`, for a package manager that the line names.
    pub for_installers: Vec<PathBuf>,
    /// The git directory, if part of its work tree cannot be written. Only a line that names git
    /// may write it, since a script's `git stash` would stop halfway.
    pub withheld_repository: Option<PathBuf>,
    /// Whether a line may be split, and may write what its launch has made.
    pub has_exceptions: bool,
}
