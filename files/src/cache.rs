//! What is known of the target's files, for the length of one tool call.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::error::{FileError, Result};
use crate::records::{Entry, Kind, Record, Stat};

/// A survey brings this much of a file along, which for source code is nearly always all of it.
pub(crate) const HEAD_BYTES: usize = 1 << 20;
/// A longer pause means that Kimi was waiting for the user, who may have changed something.
const LONGEST_PAUSE: Duration = Duration::from_millis(500);
/// What was fetched while Node was starting has to last until Kimi asks.
const LONGEST_START: Duration = Duration::from_secs(10);
/// What Kimi looks for in every folder above a file that a tool touches.
const LANDMARKS: [&str; 5] =
    [".git", "AGENTS.md", "agents.md", ".kimi-code", ".kimi-code/AGENTS.md"];

/// The moment that knowledge belongs to. A tool call, a command and a write each start a new one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Epoch {
    pub turn: u64,
    pub commands: u64,
    pub writes: u64,
}

#[derive(Clone)]
pub(crate) struct Head {
    pub bytes: Arc<[u8]>,
    pub digest: Option<String>,
}

#[derive(Default)]
pub(crate) struct Cache {
    pub epoch: Epoch,
    last_used: Option<Instant>,
    missing: HashMap<String, FileError>,
    stats: HashMap<String, Stat>,
    links: HashMap<String, Stat>,
    real_paths: HashMap<String, String>,
    heads: HashMap<String, Head>,
    listings: HashMap<String, Result<Vec<Entry>>>,
    /// The folders whose entries are all in `links`.
    described: BTreeSet<String>,
}

impl Cache {
    /// Forgets everything, unless it is still the same moment.
    pub fn enter(&mut self, epoch: Epoch) {
        let limit = if epoch == Epoch::default() { LONGEST_START } else { LONGEST_PAUSE };
        if epoch != self.epoch || self.last_used.is_some_and(|at| at.elapsed() > limit) {
            *self = Self { epoch, ..Self::default() };
        }
        self.touch();
    }

    pub fn touch(&mut self) {
        self.last_used = Some(Instant::now());
    }

    pub fn learn(&mut self, records: &[Record]) {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let mut digest = None;
        for record in records {
            let path = text(record.path);
            match record.kind {
                b'S' => self.stats.extend(record.stat().map(|stat| (path, stat))),
                b'L' => self.links.extend(record.stat().map(|stat| (path, stat))),
                b'E' => drop(self.missing.insert(path, FileError::from_text(record.value))),
                b'R' => drop(self.real_paths.insert(path, text(record.value))),
                b'H' => digest = Some(text(record.value).trim_end().to_owned()),
                b'C' => drop(
                    self.heads
                        .insert(path, Head { bytes: record.value.into(), digest: digest.take() }),
                ),
                b'F' => drop(self.heads.remove(&path)),
                b'D' => drop(self.listings.insert(path, Ok(entries(record.value)))),
                b'M' => drop(self.described.insert(path)),
                b'U' => drop(self.listings.insert(path, Err(FileError::from_text(record.value)))),
                _ => {}
            }
        }
        self.touch();
    }

    /// Nothing lies below a path that is itself missing.
    fn absence<T>(&self, path: &str) -> Option<Result<T>> {
        let mut ancestors = Path::new(path).ancestors().filter_map(Path::to_str);
        ancestors.find_map(|path| self.missing.get(path)).cloned().map(Err)
    }

    pub fn stat(&self, path: &str) -> Option<Result<Stat>> {
        self.stats.get(path).copied().map(Ok).or_else(|| self.absence(path))
    }

    pub fn lstat(&self, path: &str) -> Option<Result<Stat>> {
        let surveyed = self.real_paths.get(path).and(self.stats.get(path));
        self.links.get(path).or(surveyed).copied().map(Ok).or_else(|| self.absence(path))
    }

    pub fn real_path(&self, path: &str) -> Option<Result<String>> {
        self.real_paths.get(path).cloned().map(Ok).or_else(|| self.absence(path))
    }

    pub fn head(&self, path: &str) -> Option<Head> {
        self.heads.get(path).cloned()
    }

    pub fn listing(&self, path: &str) -> Option<Result<Vec<Entry>>> {
        let is_file = self.stats.get(path).is_some_and(|stat| !stat.kind.is_directory);
        let refusal = is_file.then(|| Err(FileError::new("ENOTDIR", "")));
        refusal.or_else(|| self.listings.get(path).cloned()).or_else(|| self.absence(path))
    }

    /// The name and `lstat` of each entry.
    pub fn described_listing(&self, path: &str) -> Option<Result<Vec<(String, Stat)>>> {
        let describe = |Entry { name, .. }| {
            let stat = *self.links.get(&format!("{}/{name}", path.trim_end_matches('/')))?;
            Some((name, stat))
        };
        let listing =
            self.listing(path).filter(|it| it.is_err() || self.described.contains(path))?;
        Some(listing.map(|entries| entries.into_iter().filter_map(describe).collect()))
    }
}

fn entries(listing: &[u8]) -> Vec<Entry> {
    let entries =
        listing.split(|&byte| byte == 0).filter_map(<[u8]>::split_first).map(|(kind, name)| {
            Entry {
                name: String::from_utf8_lossy(name).into_owned(),
                kind: Kind {
                    is_file: *kind == b'f',
                    is_directory: *kind == b'd',
                    is_symbolic_link: *kind == b'l',
                },
            }
        });
    let mut entries: Vec<_> = entries.collect();
    entries.sort_by(|a, b| a.name.cmp(&b.name));
    entries
}

/// The arguments of a survey: `wanted`, and whatever Kimi will ask next about those paths.
pub(crate) fn survey_arguments(wanted: &[(char, &str)], workspace: &Path) -> Vec<String> {
    let roots = wanted.iter().map(|(_, path)| Path::new(path)).chain([workspace]);
    // The browser filters each listing by this file.
    let mut nearby = BTreeSet::from([workspace.join(".gitignore")]);
    for folder in roots.flat_map(Path::ancestors) {
        nearby
            .extend(LANDMARKS.map(|name| folder.join(name)).into_iter().chain([folder.to_owned()]));
    }
    let nearby = nearby
        .iter()
        .filter_map(|path| path.to_str())
        .filter(|path| wanted.iter().all(|(_, other)| other != path));
    let wants = wanted.iter().copied().chain(nearby.map(|path| ('c', path)));
    [HEAD_BYTES.to_string()]
        .into_iter()
        .chain(wants.map(|(letter, path)| format!("{letter}{path}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn knowing(records: &[(u8, &str, &str)]) -> Cache {
        let records: Vec<_> = records
            .iter()
            .map(|(kind, path, value)| Record {
                kind: *kind,
                path: path.as_bytes(),
                value: value.as_bytes(),
            })
            .collect();
        let mut cache = Cache::default();
        cache.learn(&records);
        cache
    }

    #[test]
    fn what_is_known_answers_related_questions_and_no_others() {
        let cache = knowing(&[(b'E', "/gone", "ENOENT"), (b'S', "/file", "81a4 12 7 1700000000")]);
        assert!(cache.stat("/gone/below").unwrap().is_err());
        assert!(cache.listing("/file").unwrap().is_err());
        assert_eq!(cache.stat("/file").unwrap().ok().map(|stat| stat.size), Some(12));
        assert!(cache.stat("/gone-not").is_none());
        assert!(cache.lstat("/file").is_none(), "it may be a link");
    }

    #[test]
    fn a_command_or_a_pause_makes_it_forget() {
        let later = Epoch { commands: 1, ..Epoch::default() };
        let mut cache = knowing(&[(b'C', "/file", "text")]);
        cache.enter(Epoch::default());
        assert!(cache.head("/file").is_some());
        cache.enter(later);
        assert!(cache.head("/file").is_none());

        let mut cache = Cache { epoch: later, ..knowing(&[(b'C', "/file", "text")]) };
        cache.last_used = Instant::now().checked_sub(LONGEST_PAUSE * 2);
        cache.enter(later);
        assert!(cache.head("/file").is_none());
    }

    #[test]
    fn content_whose_reading_failed_is_dropped() {
        assert!(knowing(&[(b'C', "/file", "half"), (b'F', "/file", "")]).head("/file").is_none());
    }
}
