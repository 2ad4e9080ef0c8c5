//! What the service keeps from one request to the next, beside its cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use reach_broker::masking::Masker;
use reach_transport::lock;

use crate::cache::Epoch;
use crate::error::Result;
use crate::tree::Tree;

/// A placeholder is not as long as its secret, so a range can only be found by reading up to it.
/// This keeps the place between the ranges of one large file.
#[derive(Default)]
pub(crate) struct Bookmark(pub Mutex<Option<Reading>>);

pub(crate) struct Reading {
    pub of: (Epoch, String),
    pub masker: Masker,
    /// How much of the real file has been read.
    pub fetched: u64,
    pub is_at_the_end: bool,
    /// Masked text, and its offset.
    pub text: Vec<u8>,
    pub offset: u64,
}

impl Reading {
    pub fn skip_to(&mut self, offset: u64) {
        let skipped = (offset - self.offset).min(self.text.len() as u64);
        self.text.drain(..skipped as usize);
        self.offset += skipped;
    }
}

pub(crate) struct Skill {
    pub folder: PathBuf,
    /// When its copy was last seen.
    pub seen: Option<Instant>,
}

/// By the name of the copy.
#[derive(Default)]
pub(crate) struct SkillCopies(pub Mutex<BTreeMap<String, Skill>>);

impl SkillCopies {
    pub fn offer(&self, copy: &str, folder: &Path) {
        let skill = Skill { folder: folder.to_owned(), seen: None };
        lock(&self.0).entry(copy.to_owned()).or_insert(skill);
    }
}

pub(crate) type PendingTree = Arc<OnceLock<Result<Arc<Tree>>>>;

/// The listing for the current tool call, which is fetched while Kimi still checks its path.
#[derive(Default)]
pub(crate) struct Prefetch(pub Mutex<Option<(Epoch, PathBuf, PendingTree, Instant)>>);
