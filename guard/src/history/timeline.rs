//! Reads the records that `list.awk` prints. They come from the target, so odd ones are passed over.

use std::collections::HashMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// The last second of the year 9999.
const LATEST_TIME: u64 = 253_402_300_799;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Command,
    /// A file tool.
    Write,
    Undo,
    Rewind,
    /// What a person or a background job changed.
    Between,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Kept,
    Undone,
    Rewound,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    /// `added`, `modified`, `deleted`, or `kept` for what only the trash knows of.
    pub how: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub id: String,
    pub time: SystemTime,
    pub kind: Kind,
    pub state: State,
    pub command: String,
    pub changes: Vec<Change>,
    /// What it did beyond the files, as far as that is known.
    pub outside_effects: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub id: String,
    /// Newest first, and never empty.
    pub entries: Vec<Entry>,
    /// What changed outside any command, during or after it.
    pub between: Vec<Entry>,
}

/// The turns, newest first.
pub fn read_turns(records: &[u8]) -> Vec<Turn> {
    let records = String::from_utf8_lossy(records);
    let mut entries = Vec::new();
    let mut changes: HashMap<&str, Vec<Change>> = HashMap::new();
    for record in records.split('\n') {
        match record.split('\x1f').collect::<Vec<_>>()[..] {
            ["C", id, how, path] => {
                let change = Change { path: path.replace('\x1e', "\n"), how: how.to_owned() };
                changes.entry(id).or_default().push(change);
            }
            ["E", id, time, turn, kind, state, subject, command, ref notes @ ..] => {
                entries.push((turn, read_entry([id, time, kind, state, subject, command], notes)));
            }
            _ => {}
        }
    }
    for (_, entry) in &mut entries {
        entry.changes = changes.remove(&*entry.id).unwrap_or_default();
        entry.changes.sort_by(|one, other| one.path.cmp(&other.path));
        entry.changes.dedup_by(|one, other| one.path == other.path);
    }
    entries.retain(|(_, entry)| !entry.changes.is_empty() || !entry.outside_effects.is_empty());
    group(entries)
}

fn read_entry([id, time, kind, state, subject, command]: [&str; 6], notes: &[&str]) -> Entry {
    let kind = match kind {
        "write" => Kind::Write,
        "undo" => Kind::Undo,
        "rewind" => Kind::Rewind,
        "between" => Kind::Between,
        _ => Kind::Command,
    };
    let state = match state {
        "undone" => State::Undone,
        "rewound" => State::Rewound,
        _ => State::Kept,
    };
    let programs = subject.split(", ").filter(|name| kind == Kind::Command && !name.is_empty());
    let pushes = notes.iter().copied().filter(|note| note.starts_with("pushed "));
    Entry {
        id: id.to_owned(),
        time: UNIX_EPOCH + Duration::from_secs(time.parse().unwrap_or(0).min(LATEST_TIME)),
        kind,
        state,
        command: command.to_owned(),
        changes: Vec::new(),
        outside_effects: programs.chain(pushes).map(str::to_owned).collect(),
    }
}

fn group(entries: Vec<(&str, Entry)>) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    let mut places = HashMap::new();
    for (turn, entry) in entries {
        if entry.kind == Kind::Between {
            turns.last_mut().into_iter().for_each(|last| last.between.push(entry.clone()));
            continue;
        }
        let place = *places.entry(turn).or_insert_with(|| {
            turns.push(Turn { id: turn.to_owned(), entries: Vec::new(), between: Vec::new() });
            turns.len() - 1
        });
        turns[place].entries.push(entry);
    }
    for turn in &mut turns {
        turn.entries.reverse();
        turn.between.reverse();
    }
    turns.reverse();
    turns
}
