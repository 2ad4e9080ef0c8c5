//! Passes a survey on to the next `exec` of a session, which so still takes one round trip.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Boundary, Confinement};
use crate::store;

/// After this, tools and worktrees are looked for again.
const FRESH: Duration = Duration::from_secs(600);

pub(crate) struct Memory(PathBuf);

impl Memory {
    /// `session` is anything that names the connection.
    pub fn new(
        folder: &Path,
        session: &str,
        confinement: Confinement,
        allowed: &[PathBuf],
    ) -> Self {
        let mut hasher = DefaultHasher::new();
        (session, confinement.name(), allowed, reach_guard::BUILD).hash(&mut hasher);
        Self(folder.join(format!("{:x}.json", hasher.finish())))
    }

    pub fn recall(&self) -> Option<Boundary> {
        is_fresh(&self.0).then(|| store::load(&self.0).ok())??
    }

    /// A failure only costs the next command a round trip.
    pub fn keep(&self, boundary: &Boundary) {
        let others =
            self.0.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten();
        for stale in others.flatten().map(|entry| entry.path()).filter(|path| !is_fresh(path)) {
            let _ = std::fs::remove_file(stale);
        }
        let _ = store::save(&self.0, boundary);
    }

    pub fn forget(&self) {
        let _ = std::fs::remove_file(&self.0);
    }
}

fn is_fresh(path: &Path) -> bool {
    let age =
        path.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
    age.is_some_and(|age| age < FRESH)
}
