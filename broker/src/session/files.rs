//! Where the sessions keep their files.

use std::path::PathBuf;

use crate::Folder;

pub const DEFAULT_NAME: &str = "default";

pub(super) fn all_sessions(folder: &Folder) -> PathBuf {
    folder.path.join("sessions")
}

pub(super) fn path(folder: &Folder, name: &str, extension: &str) -> PathBuf {
    all_sessions(folder).join(format!("{name}.{extension}"))
}
