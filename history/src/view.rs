//! The timeline as an operator reads it.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::attribution::Author;
use crate::header::{Kind, Operator};
use crate::journal::Note;
use crate::path::Path;
use crate::state::{Move, State};
use crate::timeline::{Row, Status, Timeline, Weight};

/// The last second of the year 9999.
const LATEST_TIME: i64 = 253_402_300_799;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// Without caches, and without what others changed during a command.
    AgentsWork,
    All,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangedFile {
    /// From the workspace, if it lies there.
    pub path: String,
    /// `added`, `modified`, `deleted`, or `kept` for what only the rules know of.
    pub how: &'static str,
    /// Whether what was there before can come back.
    pub is_held: bool,
    pub is_agents: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedEntry {
    pub id: String,
    pub time: SystemTime,
    pub kind: Kind,
    pub status: Status,
    pub command: String,
    pub operator: Operator,
    pub files: Vec<ChangedFile>,
    /// What it did beyond the files, as far as that is known.
    pub outside_effects: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Turn {
    pub id: String,
    /// Newest first, and never empty.
    pub entries: Vec<ListedEntry>,
    /// What changed outside any command, during or after it.
    pub between: Vec<ListedEntry>,
}

/// The branches that the entry at `at` has pushed to.
pub fn pushes(timeline: &Timeline, at: usize) -> Vec<String> {
    let noted = timeline.entries[at].notes.iter().filter_map(|note| {
        if let Note::Pushed(branch) = note { Some(branch.clone()) } else { None }
    });
    let pushed = timeline
        .rows_of(at)
        .filter(|row| matches!(row.change.after, State::Ref { how: Move::Pushed, .. }));
    let names = pushed.filter_map(|row| {
        Some(
            Path::new(row.change.path.as_ref_name()?.1.strip_prefix(b"refs/remotes/")?).to_string(),
        )
    });
    noted.chain(names).filter(|_| timeline.entries[at].header.kind.is_agents()).collect()
}

/// Newest first. With `paths`, only what touched those.
pub fn turns(timeline: &Timeline, workspace: &Path, paths: &[Path], detail: Detail) -> Vec<Turn> {
    let mut turns: Vec<Turn> = Vec::new();
    let mut places = HashMap::new();
    for (at, entry) in timeline.entries.iter().enumerate() {
        let listed = list(timeline, at, workspace, paths, detail);
        if listed.files.is_empty()
            && (listed.outside_effects.is_empty() && !entry.has(&Note::Blind) || !paths.is_empty())
        {
            continue;
        }
        if listed.kind == Kind::Between {
            if let Some(last) = turns.last_mut() {
                last.between.insert(0, listed);
            }
            continue;
        }
        let place = *places.entry(&entry.header.turn).or_insert_with(|| {
            turns.push(Turn {
                id: entry.header.turn.clone(),
                entries: Vec::new(),
                between: Vec::new(),
            });
            turns.len() - 1
        });
        turns[place].entries.push(listed);
    }
    turns.iter_mut().for_each(|turn| turn.entries.reverse());
    turns.reverse();
    turns
}

fn list(
    timeline: &Timeline,
    at: usize,
    workspace: &Path,
    paths: &[Path],
    detail: Detail,
) -> ListedEntry {
    let entry = &timeline.entries[at];
    let is_shown = |row: &&Row| {
        let is_own = row.author != Author::Other
            || entry.header.kind == Kind::Between
            || paths.contains(&row.change.path);
        let is_notable = if detail == Detail::All {
            row.is_listed() || row.git.is_none()
        } else {
            row.is_listed() && is_own
        };
        is_notable && (paths.is_empty() || paths.iter().any(|path| row.change.path.is_within(path)))
    };
    let mut spans: BTreeMap<&Path, (&Row, &Row)> = BTreeMap::new();
    for row in timeline.rows_of(at).filter(is_shown) {
        spans.entry(&row.change.path).or_insert((row, row)).1 = row;
    }
    let file = |(path, (first, last)): (&Path, (&Row, &Row))| ChangedFile {
        path: path.shown_from(workspace),
        how: match (first.change.before.exists(), last.change.after.exists()) {
            _ if entry.has(&Note::RulesOnly) => "kept",
            (false, _) => "added",
            (_, false) => "deleted",
            _ => "modified",
        },
        is_held: first.change.is_held() || first.weight != Weight::Lost,
        is_agents: first.author != Author::Other,
    };
    let pushes = pushes(timeline, at).into_iter().map(|branch| format!("pushed {branch}"));
    ListedEntry {
        id: entry.header.id.clone(),
        time: UNIX_EPOCH + Duration::from_secs(entry.time.clamp(0, LATEST_TIME).unsigned_abs()),
        kind: entry.header.kind,
        status: entry.status,
        command: entry.header.command.clone(),
        operator: entry.header.operator.clone(),
        files: spans.into_iter().map(file).collect(),
        outside_effects: entry.header.effects.iter().cloned().chain(pushes).collect(),
    }
}

/// As in `22B` and `2.0G`.
pub fn in_units(bytes: u64) -> String {
    let power = bytes.checked_ilog(1024).unwrap_or(0).min(4);
    let (size, unit) = (bytes as f64 / 1024f64.powi(power as i32), &"BKMGT"[power as usize..][..1]);
    if power > 0 && size < 10.0 {
        format!("{size:.1}{unit}")
    } else {
        format!("{}{unit}", size as u64)
    }
}

fn lost(timeline: &Timeline, at: usize) -> impl Iterator<Item = &Row> + Clone {
    timeline.rows_of(at).filter(move |row| {
        row.weight == Weight::Lost
            && (row.author != Author::Other || timeline.entries[at].header.kind == Kind::Between)
    })
}

/// The positions of the entries that destroyed something.
pub fn destroying(timeline: &Timeline) -> impl Iterator<Item = usize> {
    (0..timeline.entries.len()).filter(|&at| {
        timeline.entries[at].header.kind != Kind::Between && lost(timeline, at).next().is_some()
    })
}

pub fn table(timeline: &Timeline, entries: impl Iterator<Item = usize>) -> String {
    let line = |[id, size, state, command]: [&str; 4]| {
        format!("{id:24}  {size:>6}  {state:7}  {command}\n")
    };
    let row = |at| {
        let (entry, lost) = (&timeline.entries[at], lost(timeline, at));
        let is_partial =
            entry.status == Status::Kept && lost.clone().any(|row| !row.change.is_held());
        let size = in_units(lost.map(|row| row.change.before.size()).sum());
        line([
            &entry.header.id,
            &size,
            if is_partial { "partial" } else { entry.status.name() },
            entry.title(),
        ])
    };
    [line(["ID", "SIZE", "STATE", "COMMAND"])].into_iter().chain(entries.map(row)).collect()
}

pub fn losses(timeline: &Timeline, at: usize) -> String {
    let line = |row: &Row| match &row.change.before {
        State::Ref { value, .. } => {
            format!("{:>6}  {} {}\n", "git", row.change.path, Path::new(value))
        }
        _ if !row.change.is_held() => format!("{:>6}  {}\n", "absent", row.change.path),
        before => format!("{:>6}  {}\n", in_units(before.size()), row.change.path),
    };
    lost(timeline, at).map(line).collect()
}
