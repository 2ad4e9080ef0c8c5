//! The record of what ran and what changed: one JSON object per line, in two files that take turns.

use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use fs_err::os::unix::fs::OpenOptionsExt;
use reach_guard::{Decision, Report};
use serde::{Deserialize, Serialize};

const FORMAT_VERSION: u32 = 1;
const LARGEST_FILE: u64 = 4 << 20;
const LONGEST_TEXT: usize = 4096;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub version: u32,
    /// When it started, in RFC 3339.
    pub time: String,
    pub target: String,
    /// `command`, `write`, `hook`, `trash` or `allow`.
    pub kind: String,
    pub command: Option<String>,
    pub file: Option<String>,
    pub status: u8,
    pub duration_ms: u64,
    /// `None` when the guard was off, or its verdict did not arrive.
    pub decision: Option<Decision>,
    pub code: Option<String>,
    pub undo_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub turn: Option<String>,
    /// What ran outside the boundary of `--guard on`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unconfined: Vec<String>,
}

impl Entry {
    pub fn command(line: &[u8]) -> Self {
        Self { kind: "command".to_owned(), command: Some(shortened(line)), ..Self::default() }
    }

    pub fn write(path: &str) -> Self {
        Self { kind: "write".to_owned(), file: Some(shortened(path.as_bytes())), ..Self::default() }
    }

    pub fn with_kind(self, kind: &str) -> Self {
        Self { kind: kind.to_owned(), ..self }
    }

    pub fn in_turn(self, turn: &str) -> Self {
        Self { turn: Some(turn.to_owned()), ..self }
    }

    pub fn finish(
        self,
        target: String,
        started: Instant,
        status: u8,
        report: Option<&Report>,
    ) -> Self {
        let duration = started.elapsed();
        Self {
            version: FORMAT_VERSION,
            time: humantime::format_rfc3339_seconds(SystemTime::now() - duration).to_string(),
            target,
            status,
            duration_ms: duration.as_millis().try_into().unwrap_or(u64::MAX),
            decision: report.map(|report| report.decision),
            code: report.map(|report| report.code.clone()),
            undo_id: report.and_then(|report| report.transaction.clone()),
            ..self
        }
    }
}

fn shortened(text: &[u8]) -> String {
    let kept = String::from_utf8_lossy(&text[..text.len().min(LONGEST_TEXT)]);
    if text.len() > LONGEST_TEXT {
        format!("{kept}… ({} bytes)", text.len())
    } else {
        kept.into_owned()
    }
}

#[derive(Clone)]
pub struct Log {
    folder: PathBuf,
    /// What its files' names start with.
    name: &'static str,
}

impl Log {
    pub fn new(reach_home: &Path) -> Self {
        Self { folder: reach_home.to_owned(), name: "log" }
    }

    /// Each turn's prompt, in the place of a command.
    pub fn of_prompts(reach_home: &Path) -> Self {
        Self { name: "prompts", ..Self::new(reach_home) }
    }

    fn path(&self, extension: &str) -> PathBuf {
        self.folder.join(format!("{}.{extension}", self.name))
    }

    /// A full or read-only disk must not fail a command that has already run.
    pub fn append(&self, entry: &Entry) {
        let _ = self.try_append(entry);
    }

    fn try_append(&self, entry: &Entry) -> io::Result<()> {
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        let turn = self.open("lock")?;
        turn.file().lock()?;
        let mut file = self.open("jsonl")?;
        let size = file.metadata()?.len();
        let mut last = [b'\n'];
        if size >= LARGEST_FILE {
            fs_err::rename(self.path("jsonl"), self.path("1.jsonl"))?;
            file = self.open("jsonl")?;
        } else if size > 0 {
            file.file().read_exact_at(&mut last, size - 1)?;
        }
        // A writer that died in mid-line must not spoil this one.
        let start = if last == [b'\n'] { "" } else { "\n" };
        file.write_all(format!("{start}{}\n", serde_json::to_string(entry)?).as_bytes())
    }

    fn open(&self, extension: &str) -> io::Result<fs_err::File> {
        fs_err::OpenOptions::new()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(self.path(extension))
    }

    /// Every entry, oldest first. Damaged lines are skipped.
    pub fn entries(&self) -> io::Result<Vec<Entry>> {
        let turn = self.open("lock").ok();
        turn.as_ref().map(|turn| turn.file().lock_shared()).transpose()?;
        let mut entries = Vec::new();
        for extension in ["1.jsonl", "jsonl"] {
            match fs_err::read(self.path(extension)) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                text => entries.extend(
                    text?.split(|&byte| byte == b'\n').flat_map(serde_json::from_slice::<Entry>),
                ),
            }
        }
        Ok(entries)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stays_bounded_and_whole_under_concurrent_writers() {
        let home = tempfile::tempdir().unwrap();
        let log = Log::new(home.path());
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| (0..700).for_each(|_| log.append(&Entry::command(&[b'x'; 9000]))));
            }
        });
        let files = ["log.jsonl", "log.1.jsonl"]
            .map(|name| fs_err::read_to_string(home.path().join(name)).unwrap());
        assert!(files.iter().all(|text| text.len() < LARGEST_FILE as usize + 2 * LONGEST_TEXT));
        assert_eq!(log.entries().unwrap().len(), files.concat().lines().count());
    }

    #[test]
    fn an_entry_says_what_ran_and_when_it_started() {
        let minute = std::time::Duration::from_secs(60);
        let (line, home) = ([b'x'; LONGEST_TEXT], tempfile::tempdir().unwrap());
        let entry = Entry::command(&line).in_turn("1-a");
        let entry = entry.finish("ssh://web/srv".into(), Instant::now() - minute, 3, None);
        assert!(humantime::parse_rfc3339(&entry.time).unwrap() + minute <= SystemTime::now());
        assert!(entry.duration_ms >= 60_000);
        assert_eq!((entry.version, entry.status, &*entry.kind), (1, 3, "command"));
        assert_eq!((entry.turn.as_deref(), &*entry.target), (Some("1-a"), "ssh://web/srv"));
        assert_eq!(entry.command.as_ref().unwrap().as_bytes(), line);

        Log::of_prompts(home.path()).append(&entry.with_kind("hook"));
        assert!(Log::new(home.path()).entries().unwrap().is_empty());
        assert_eq!(Log::of_prompts(home.path()).entries().unwrap()[0].kind, "hook");
    }

    #[test]
    fn reads_format_1_after_a_torn_line() {
        let home = tempfile::tempdir().unwrap();
        let stored = r#"{"version":1,"time":"2026-01-01T00:00:00Z","target":"ssh://web/srv","kind":"command","command":"rm a","file":null,"status":0,"duration_ms":5,"decision":"RELOCATE","code":"RELOCATE_DELETE","undo_id":"1-a"}"#;
        fs_err::write(home.path().join("log.jsonl"), format!("{stored}\n{{\"vers")).unwrap();
        let log = Log::new(home.path());
        log.append(&Entry::write("/a"));
        let entries = log.entries().unwrap();
        assert_eq!(serde_json::to_string(&entries[0]).unwrap(), stored);
        assert_eq!(entries[1].file.as_deref(), Some("/a"));
    }
}
