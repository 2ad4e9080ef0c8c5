//! Remembers the hosts where ssh2 failed. From 9.8 on, sshd bans an address after a few failed logins.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::ssh_config::SshConfig;

/// After this long, the keys may well have changed.
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);

pub(super) struct Memory(Option<PathBuf>);

impl Memory {
    pub fn of(folder: Option<&Path>, config: &SshConfig) -> Self {
        let mut name = DefaultHasher::new();
        ["user", "hostname", "port"].map(|setting| config.get(setting)).hash(&mut name);
        Self(folder.map(|folder| folder.join(format!("{:016x}", name.finish()))))
    }

    pub fn has_failed(&self) -> bool {
        let age = |path: &PathBuf| path.metadata().ok()?.modified().ok()?.elapsed().ok();
        self.0.as_ref().and_then(age).is_some_and(|age| age < KEPT_FOR)
    }

    /// Failing to note it costs only another attempt.
    pub fn note_failure(&self) {
        use std::os::unix::fs::DirBuilderExt;
        let Some((path, folder)) = self.0.as_ref().and_then(|path| Some((path, path.parent()?)))
        else {
            return;
        };
        let _ = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
        let _ = std::fs::write(path, "\n");
    }
}
