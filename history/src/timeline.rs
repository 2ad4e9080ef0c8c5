//! The journal as entries and their changes, each with its author and its weight.

use std::collections::{HashMap, HashSet};

use crate::attribution::{Author, Sighting, Surroundings, attribute};
use crate::git::{self, Part, Repositories};
use crate::header::{Header, Kind};
use crate::journal::{Block, Change, Note};
use crate::outputs;
use crate::path::Path;
use crate::state::{Move, State, Time};

#[derive(Debug, Default)]
pub struct Timeline {
    /// Oldest first.
    pub entries: Vec<Entry>,
    /// In the order in which they were found. Those of entries that ran together are mixed.
    pub rows: Vec<Row>,
    pub repositories: Repositories,
    /// The files and databases that somebody else writes.
    pub live: HashSet<Path>,
}

#[derive(Debug)]
pub struct Entry {
    pub time: i64,
    pub header: Header,
    pub notes: Vec<Note>,
    pub status: Status,
    /// Where its rows are in the timeline.
    pub rows: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Kept,
    /// What it destroyed is back, and what it made is still there.
    Undone,
    UndoneWhole,
    Rewound,
}

#[derive(Debug)]
pub struct Row {
    pub entry: usize,
    pub change: Change,
    pub author: Author,
    pub weight: Weight,
    pub git: Option<(Path, Part)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// A cache, or something that follows from another change.
    Aside,
    Made,
    Lost,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::Undone | Self::UndoneWhole => "undone",
            Self::Rewound => "rewound",
        }
    }

    /// Nothing of the entry is left.
    pub fn is_gone(self) -> bool {
        matches!(self, Self::UndoneWhole | Self::Rewound)
    }
}

impl Entry {
    pub fn has(&self, note: &Note) -> bool {
        self.notes.contains(note)
    }

    /// The entries that a restore takes back.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.notes
            .iter()
            .filter_map(|note| if let Note::Back(id) = note { Some(&**id) } else { None })
    }

    pub fn title(&self) -> &str {
        if self.header.kind == Kind::Between {
            "changes outside any command"
        } else {
            &self.header.command
        }
    }
}

impl Row {
    /// Whether a person would count it as a changed file.
    pub fn is_listed(&self) -> bool {
        let is_notable = |(_, part): &(Path, Part)| {
            matches!(part, Part::Ref | Part::Index | Part::Own) || self.weight == Weight::Lost
        };
        self.weight != Weight::Aside && self.git.as_ref().is_none_or(is_notable)
    }
}

impl Timeline {
    pub fn new(
        blocks: Vec<Block>,
        repositories: Repositories,
        surroundings: &Surroundings,
    ) -> Self {
        let mut timeline = Self { repositories, ..Self::default() };
        let ends = timeline.read(blocks);
        timeline.weigh();
        timeline.attribute(&ends, surroundings);
        timeline.mark_what_was_taken_back();
        timeline
    }

    pub fn position(&self, id: &str) -> Option<usize> {
        self.entries.iter().position(|entry| entry.header.id == id)
    }

    pub fn rows_of(&self, entry: usize) -> impl Iterator<Item = &Row> + Clone {
        self.entries[entry].rows.iter().map(|&row| &self.rows[row])
    }

    /// The heaviest of its changes that may be its own. One that was not recorded may be anything.
    pub fn weight_of(&self, entry: usize) -> Weight {
        let is_between = self.entries[entry].header.kind == Kind::Between;
        let own = self.rows_of(entry).filter(|row| is_between || row.author != Author::Other);
        let unknown = self.entries[entry].has(&Note::Blind).then_some(Weight::Lost);
        own.map(|row| row.weight).chain(unknown).max().unwrap_or(Weight::Aside)
    }

    /// Returns for each row when its line ended, if that is known.
    fn read(&mut self, blocks: Vec<Block>) -> Vec<Option<Time>> {
        let (mut positions, mut ends) = (HashMap::new(), Vec::new());
        let mut latest: HashMap<Path, usize> = HashMap::new();
        for Block { time, header, notes, changes } in blocks {
            let until = notes
                .iter()
                .find_map(|note| if let Note::Until(time) = note { Some(*time) } else { None });
            let entry = *positions.entry(header.id.clone()).or_insert_with(|| {
                self.entries.push(Entry {
                    time,
                    header,
                    notes: Vec::new(),
                    status: Status::Kept,
                    rows: Vec::new(),
                });
                self.entries.len() - 1
            });
            self.entries[entry].notes.extend(notes);
            for mut change in without_what_was_hidden(changes) {
                let last = latest.get(&change.path).map(|&row| &self.rows[row]);
                if let Some(last) = last.filter(|_| !self.entries[entry].header.kind.takes_back()) {
                    // A scan finds again what a restore, another root or a scan that was cut short has recorded.
                    let was_restored = self.entries[last.entry].header.kind.takes_back();
                    // A look reads no file, and a restore has given it a new time.
                    let is_unread =
                        change.after.file().is_some_and(|file| file.sum.is_none() && was_restored);
                    let outline = |state: &State| (state.size(), state.access());
                    let is_known = last.change.after.is_same(&change.after)
                        || is_unread
                            && outline(&last.change.after) == outline(&change.after)
                            && self.entries[entry].has(&Note::Unrecorded);
                    if is_known && (was_restored || last.change.before.is_same(&change.before)) {
                        latest.remove(&change.path);
                        continue;
                    }
                    if was_restored
                        && self.entries[entry].header.kind == Kind::Between
                        && last.change.before.is_same(&change.before)
                    {
                        change.before = last.change.after.clone();
                    }
                }
                latest.insert(change.path.clone(), self.rows.len());
                self.entries[entry].rows.push(self.rows.len());
                let git = self.repositories.part_of(&change.path);
                self.rows.push(Row {
                    entry,
                    change,
                    author: Author::Agent,
                    weight: Weight::Aside,
                    git,
                });
                ends.push(until);
            }
        }
        ends
    }

    fn weigh(&mut self) {
        let is_new_pack =
            |row: &&Row| !row.change.before.exists() && row.change.path.extension() == b"pack";
        let repacked: HashSet<_> =
            self.rows.iter().filter(is_new_pack).map(|row| row.entry).collect();
        for row in &mut self.rows {
            let Change { path, before, after, .. } = &row.change;
            let plain = if before.exists() { Weight::Lost } else { Weight::Made };
            let if_gone = |otherwise| if after.exists() { otherwise } else { Weight::Lost };
            row.weight = match row.git.as_ref().map(|(_, part)| part) {
                None if outputs::is_cache(path) => Weight::Aside,
                None if before.is_output() || after.is_output() => Weight::Made,
                None | Some(Part::Own) => plain,
                Some(Part::RefStorage) if !self.repositories.has_git => plain,
                Some(Part::Ref) if git::is_stash(path) => {
                    let is_dropped = |stash: &&[u8]| !git::stashes(after).contains(stash);
                    if git::stashes(before).iter().any(is_dropped) {
                        Weight::Lost
                    } else {
                        Weight::Made
                    }
                }
                Some(Part::Ref) if matches!(after, State::Ref { how: Move::Forward, .. }) => {
                    Weight::Made
                }
                Some(Part::Ref) if path.name() != b"HEAD" => plain,
                Some(Part::Ref | Part::Index) => if_gone(Weight::Made),
                Some(Part::Object) if before.file().is_some() && !repacked.contains(&row.entry) => {
                    Weight::Lost
                }
                Some(Part::Reflog) if path.name() == b"HEAD" => if_gone(Weight::Aside),
                Some(Part::Other) if path.name() == b"config" => if_gone(Weight::Made),
                Some(Part::Other | Part::Operation) => Weight::Made,
                _ => Weight::Aside,
            };
        }
    }

    fn attribute(&mut self, ends: &[Option<Time>], surroundings: &Surroundings) {
        let mut gap = 0;
        let gaps: Vec<_> = (self.entries.iter())
            .map(|entry| {
                gap += usize::from(entry.header.kind.is_agents());
                gap
            })
            .collect();
        // Git's own files come and go like an app's, and belong to whoever ran git.
        let is_judged = |row: &Row| {
            row.git.as_ref().is_none_or(|(_, part)| matches!(part, Part::Ref | Part::Index))
        };
        let sightings: Vec<_> = (self.rows.iter().zip(ends).filter(|(row, _)| is_judged(row)))
            .map(|(Row { entry, change, git, .. }, &until)| Sighting {
                change,
                header: &self.entries[*entry].header,
                gap: gaps[*entry],
                until,
                is_gits: git.is_some(),
            })
            .collect();
        let (authors, live) = attribute(&sightings, surroundings);
        let mut authors = authors.into_iter();
        for row in &mut self.rows {
            let is_between = self.entries[row.entry].header.kind == Kind::Between;
            let judged = if is_judged(row) { authors.next() } else { None };
            row.author = judged.unwrap_or(if is_between { Author::Other } else { Author::Agent });
        }
        self.live = live;
    }

    /// A restore that has itself been taken back marks nothing.
    fn mark_what_was_taken_back(&mut self) {
        let mut marks: HashMap<String, Status> = HashMap::new();
        for entry in self.entries.iter_mut().rev() {
            let of_format_1 = if entry.has(&Note::Undone) { Status::Undone } else { Status::Kept };
            entry.status = marks.get(&entry.header.id).copied().unwrap_or(of_format_1);
            let status = match entry.header.kind {
                _ if entry.status != Status::Kept || !entry.has(&Note::Done) => continue,
                Kind::Rewind => Status::Rewound,
                _ if entry.has(&Note::Whole) => Status::UndoneWhole,
                _ => Status::Undone,
            };
            for subject in entry.subjects() {
                marks.entry(subject.to_owned()).or_insert(status);
            }
        }
    }
}

/// What comes into view as a folder stops being closed or output was there before, and what goes out
/// of view as one becomes output still is.
fn without_what_was_hidden(mut changes: Vec<Change>) -> Vec<Change> {
    let hides = |Change { before, after, .. }: &&Change| {
        (before.is_closed() || before.is_output()) && after.is_folder()
            || before.is_folder() && after.is_output()
    };
    let folders: HashSet<_> =
        changes.iter().filter(hides).map(|change| change.path.clone()).collect();
    if !folders.is_empty() {
        changes.retain(|change| !change.path.ancestors().any(|folder| folders.contains(&folder)));
    }
    changes
}
