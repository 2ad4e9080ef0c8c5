//! What all requests share: the connection, and what is known of the target's files.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard};

use reach_broker::Executor;
use reach_transport::{Cancel, Captured, Facts, Job, RunError, lock};
use serde_json::{Value, json};

use crate::cache::{Cache, Epoch, HEAD_BYTES, survey_arguments};
use crate::error::{FileError, Result};
use crate::private::Private;
use crate::records::{SURVEY, Script};
use crate::state::{Bookmark, Prefetch, SkillCopies};

/// Node cannot make a string of more, and Kimi reads larger files in pieces.
const LARGEST_WHOLE_FILE: u64 = 512 << 20;

/// A reply's JSON, and its bytes.
pub(crate) type Reply = (Value, Vec<u8>);

pub(crate) struct Service {
    pub executor: Arc<Executor>,
    pub private: Private,
    /// The folder on the target for copies of the user's skills.
    pub skill_copies: Option<PathBuf>,
    pub skills: SkillCopies,
    cache: Mutex<Cache>,
    /// One survey at a time, since the first usually answers the questions behind it.
    surveying: Mutex<()>,
    pub turn: AtomicU64,
    /// The last turn that was a search.
    pub search_turn: AtomicU64,
    pub writes: AtomicU64,
    pub has_ripgrep: AtomicBool,
    pub prefetch: Prefetch,
    pub bookmark: Bookmark,
}

impl Service {
    pub fn new(executor: Arc<Executor>, private: Private, skill_copies: Option<PathBuf>) -> Self {
        Self {
            executor,
            private,
            skill_copies,
            skills: SkillCopies::default(),
            cache: Mutex::default(),
            surveying: Mutex::default(),
            turn: AtomicU64::new(0),
            search_turn: AtomicU64::new(u64::MAX),
            writes: AtomicU64::new(0),
            has_ripgrep: AtomicBool::new(true),
            prefetch: Prefetch::default(),
            bookmark: Bookmark::default(),
        }
    }

    pub fn facts(&self) -> &Facts {
        &self.executor.info().facts
    }

    pub fn epoch(&self) -> Epoch {
        let turn = self.turn.load(SeqCst);
        // A search changes nothing, so a background task that ends need not make it start again.
        let is_search = self.search_turn.load(SeqCst) == turn;
        let commands = if is_search { 0 } else { self.executor.activity() };
        Epoch { turn, commands, writes: self.writes.load(SeqCst) }
    }

    pub fn cache(&self) -> MutexGuard<'_, Cache> {
        let mut cache = lock(&self.cache);
        cache.enter(self.epoch());
        cache
    }

    /// Keeps what a job found out, unless things have moved on since it started at `epoch`.
    pub fn remember(&self, epoch: Epoch, learn: impl FnOnce(&mut Cache)) {
        let mut cache = lock(&self.cache);
        // Waiting for the target is no pause.
        cache.touch();
        cache.enter(self.epoch());
        if cache.epoch == epoch {
            learn(&mut cache);
        }
    }

    pub fn capture(&self, job: &Job, input: Option<&[u8]>, cancel: &Cancel) -> Result<Captured> {
        self.executor
            .machine()
            .capture_until(job, input, cancel)
            .map_err(|error| self.link_failure(&error))
    }

    pub fn link_failure(&self, error: &RunError) -> FileError {
        FileError::new("EIO", self.executor.explain(error).message.trim_end())
    }

    /// Answers from the cache, after a survey of `path` if need be.
    pub fn look<T>(
        &self,
        want: char,
        path: &str,
        question: fn(&Cache, &str) -> Option<Result<T>>,
    ) -> Result<T> {
        if let Some(answer) = question(&self.cache(), path) {
            return answer;
        }
        let _turn = lock(&self.surveying);
        if let Some(answer) = question(&self.cache(), path) {
            return answer;
        }
        let (fresh, complaint) = self.survey(&[(want, path)])?;
        question(&fresh, path).unwrap_or(Err(complaint))
    }

    /// Also returns what it learnt, which answers its own question however the epoch has moved.
    fn survey(&self, wanted: &[(char, &str)]) -> Result<(Cache, FileError)> {
        self.run_survey(&self.survey_script(wanted))
    }

    fn survey_script(&self, wanted: &[(char, &str)]) -> Script {
        Script::new(self.facts(), &[SURVEY])
            .call("survey", survey_arguments(wanted, &self.facts().workspace))
    }

    fn run_survey(&self, script: &Script) -> Result<(Cache, FileError)> {
        let epoch = self.epoch();
        let captured = self.capture(&script.job("/"), None, &Cancel::default())?;
        let records = script.records(&captured.stdout);
        self.has_ripgrep.store(records.iter().any(|record| record.kind == b'G'), SeqCst);
        self.remember(epoch, |cache| cache.learn(&records));
        let mut fresh = Cache::default();
        fresh.learn(&records);
        Ok((fresh, FileError::from_text(&captured.stderr)))
    }

    pub fn prefetch_files(&self, paths: &[PathBuf]) {
        let _turn = lock(&self.surveying);
        let unknown = paths
            .iter()
            .filter_map(|path| path.to_str())
            .filter(|path| self.cache().stat(path).is_none());
        let wanted: Vec<_> = unknown.map(|path| ('c', path)).collect();
        if !wanted.is_empty() {
            let _ = self.survey(&wanted);
        }
    }

    /// Also lists the skills in `skill_folders`. A later question meets the same failure, and reports it.
    pub fn survey_ahead(&self, wanted: &[(char, &str)], skill_folders: Vec<PathBuf>) {
        let _turn = lock(&self.surveying);
        let arguments = [vec![HEAD_BYTES.to_string().into()], skill_folders].concat();
        let _ = self.run_survey(&self.survey_script(wanted).call("survey_skills", arguments));
    }

    pub fn real_path(&self, path: &str) -> Result<String> {
        let real = self.look('h', path, Cache::real_path)?;
        self.private.check(Path::new(&real)).map(|()| real)
    }

    pub fn read(
        &self,
        path: &str,
        offset: u64,
        count: Option<u64>,
        needs_digest: bool,
        cancel: &Cancel,
    ) -> Result<Reply> {
        self.real_path(path)?;
        let stat = self.look('h', path, Cache::stat)?;
        if stat.kind.is_directory {
            return Err(FileError::new("EISDIR", ""));
        } else if !stat.kind.is_file {
            return Err(FileError::new("EINVAL", "only regular files can be read"));
        } else if count.unwrap_or(stat.size.saturating_sub(offset)) > LARGEST_WHOLE_FILE {
            return Err(FileError::new("EFBIG", "the file is too large to be read at once"));
        }
        let head = self.cache().head(path);
        let end = count.map_or(u64::MAX, |count| offset.saturating_add(count));
        if let Some(head) =
            head.filter(|head| head.bytes.len() < HEAD_BYTES || end <= HEAD_BYTES as u64)
        {
            let clamp = |at: u64| head.bytes.len().min(at.try_into().unwrap_or(usize::MAX));
            // Files that came along with another have no digest.
            if head.digest.is_some() || !needs_digest {
                return Ok((
                    json!({ "value": head.digest }),
                    head.bytes[clamp(offset)..clamp(end)].to_vec(),
                ));
            }
        }
        let count = count.map(|count| count.to_string()).unwrap_or_default();
        let script = Script::new(self.facts(), &[SURVEY])
            .call("read_file", [path, &offset.to_string(), &count]);
        let captured = self.capture(&script.job("/"), None, cancel)?;
        lock(&self.cache).touch();
        let records = script.records(&captured.stdout);
        let value =
            |kind| records.iter().find(|record| record.kind == kind).map(|record| record.value);
        let content = value(b'C').filter(|_| captured.finished.status == 0);
        let digest = value(b'H').map(|digest| String::from_utf8_lossy(digest.trim_ascii_end()));
        Ok((
            json!({ "value": digest }),
            content.ok_or_else(|| FileError::from_text(&captured.stderr))?.to_vec(),
        ))
    }
}
