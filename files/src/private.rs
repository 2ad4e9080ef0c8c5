//! Local folders with secrets. A target that shares this disk must not show them either.

use std::path::{Path, PathBuf};

use crate::error::{FileError, Result};

pub(crate) struct Private(pub Vec<PathBuf>);

impl Private {
    pub fn check(&self, path: &Path) -> Result<()> {
        match self.0.iter().any(|folder| path.starts_with(folder)) {
            true => Err(FileError::new(
                "EACCES",
                "this path is on the operator's machine, where only your plan, task output and attachments are open to you",
            )),
            false => Ok(()),
        }
    }
}
