//! Limits that an agent sets for one command, on top of reach's own.

use std::path::{Path, PathBuf};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sandbox {
    pub writable: Vec<PathBuf>,
    /// Inside what is writable.
    pub read_only: Vec<PathBuf>,
    pub has_network: bool,
}

impl Sandbox {
    pub fn admits(&self, real: &Path) -> bool {
        let is_in = |places: &[PathBuf]| places.iter().any(|place| real.starts_with(place));
        is_in(&self.writable) && !is_in(&self.read_only)
    }
}
