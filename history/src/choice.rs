//! Which entries an undo, a rewind, a restore or a diff is about.

use std::collections::BTreeSet;

use crate::attribution::Author;
use crate::header::Kind;
use crate::journal::Note;
use crate::observed::database_of;
use crate::path::Path;
use crate::request::Settings;
use crate::timeline::{Entry, Status, Timeline, Weight};
use crate::{Result, failure};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    /// `Undo`, `Rewind` or `Restore`.
    pub kind: Kind,
    pub scope: Scope,
    /// Positions in the timeline. Never empty.
    pub entries: BTreeSet<usize>,
    /// The turn or the entry that names it.
    pub id: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// What was made stays.
    Losses,
    Everything,
    /// Each path, from the entry at that position on.
    Paths(Vec<(Path, usize)>),
}

pub struct Chooser<'a> {
    pub timeline: &'a Timeline,
    pub settings: &'a Settings,
}

impl Choice {
    pub fn first(&self) -> usize {
        self.entries.first().copied().unwrap_or_default()
    }
}

impl Chooser<'_> {
    fn matching(
        &self,
        test: impl Fn(usize, &Entry) -> bool,
    ) -> impl DoubleEndedIterator<Item = usize> {
        let entries = &self.timeline.entries;
        (0..entries.len()).filter(move |&at| test(at, &entries[at]))
    }

    fn unknown(&self, id: &str) -> reach_base::Error {
        let hint = format!("`{} history` shows the ids", self.settings.operator_command);
        failure(format!("the history has no turn or entry {id}"), hint)
    }

    fn already(&self, what: &str, id: &str, status: Status) -> reach_base::Error {
        let hint =
            format!("`{} history` shows what is still in effect", self.settings.operator_command);
        failure(format!("{what} {id} is already {}", status.name()), hint)
    }

    /// The entries of a turn that are still in effect.
    fn turn(&self, id: &str) -> Result<BTreeSet<usize>> {
        let all: Vec<_> =
            self.matching(|_, entry| entry.header.turn == id && !id.is_empty()).collect();
        let last = &self.timeline.entries[*all.last().ok_or_else(|| self.unknown(id))?];
        let left: BTreeSet<_> =
            all.into_iter().filter(|&at| !self.timeline.entries[at].status.is_gone()).collect();
        if left.is_empty() { Err(self.already("turn", id, last.status)) } else { Ok(left) }
    }

    fn newest_turn(&self) -> Result<&str> {
        let has_changed = |at, entry: &Entry| {
            entry.header.kind.is_agents()
                && !entry.status.is_gone()
                && self.timeline.weight_of(at) > Weight::Aside
        };
        let newest = self.matching(has_changed).next_back().ok_or_else(|| {
            let hint = format!("`{} history` lists the turns", self.settings.operator_command);
            failure("no turn has changed anything, apart from those that are rewound already", hint)
        })?;
        Ok(&self.timeline.entries[newest].header.turn)
    }

    /// Only an id takes back what another operator's agent did.
    fn if_own(&self, choice: Choice) -> Result<Choice> {
        let (ours, theirs) =
            (&self.settings.operator, &self.timeline.entries[choice.first()].header.operator);
        if theirs.key.is_empty() || theirs.key == ours.key {
            return Ok(choice);
        }
        let (command, kind, id) = (&self.settings.operator_command, choice.kind.name(), &choice.id);
        let elsewhere = if theirs.name == ours.name { ", from another reach home" } else { "" };
        Err(failure(
            format!(
                "nothing was restored, because the newest work is another operator's: {}{elsewhere}",
                theirs.name
            ),
            format!(
                "give the ID: `{command} {kind} {id}` takes back theirs, and `{command} history` shows yours"
            ),
        ))
    }

    pub fn undo(&self, id: Option<&str>) -> Result<Choice> {
        let timeline = self.timeline;
        let of_entry = |at: usize| {
            let header = &timeline.entries[at].header;
            let scope = if header.kind.takes_back() { Scope::Everything } else { Scope::Losses };
            Choice { kind: Kind::Undo, scope, entries: [at].into(), id: header.id.clone() }
        };
        let Some(id) = id else {
            let newest = |is_wanted: fn(Kind) -> bool| {
                self.matching(move |at, entry| {
                    is_wanted(entry.header.kind)
                        && entry.status == Status::Kept
                        && timeline.weight_of(at) == Weight::Lost
                })
                .next_back()
            };
            let command = &self.settings.operator_command;
            return match (newest(Kind::is_agents), newest(|kind| kind == Kind::Between)) {
                (Some(at), _) => self.if_own(of_entry(at)),
                (None, Some(at)) => Err(failure(
                    "there is nothing to undo",
                    format!(
                        "files were changed outside any command, and `{command} undo {}` restores those",
                        of_entry(at).id
                    ),
                )),
                _ => Err(failure(
                    "there is nothing to undo",
                    format!("`{command} history` lists the turns"),
                )),
            };
        };
        match timeline.position(id) {
            Some(at) if timeline.entries[at].status != Status::Kept => {
                Err(self.already("entry", id, timeline.entries[at].status))
            }
            Some(at) => Ok(of_entry(at)),
            None => Ok(Choice {
                kind: Kind::Undo,
                scope: Scope::Everything,
                entries: self.turn(id)?,
                id: id.into(),
            }),
        }
    }

    pub fn rewind(&self, id: Option<&str>) -> Result<Choice> {
        let timeline = self.timeline;
        let choice = |id: &str, entries| Choice {
            kind: Kind::Rewind,
            scope: Scope::Everything,
            entries,
            id: id.into(),
        };
        let Some(id) = id else {
            let turn = self.newest_turn()?;
            return self.if_own(choice(turn, self.turn(turn)?));
        };
        let first = match timeline.position(id) {
            Some(at) if timeline.entries[at].status.is_gone() => {
                return Err(self.already("entry", id, timeline.entries[at].status));
            }
            Some(at) => at,
            None => self.turn(id)?.first().copied().unwrap_or_default(),
        };
        let later: BTreeSet<_> =
            timeline.entries[first..].iter().map(|entry| &*entry.header.id).collect();
        // A restore and what it took back cancel out.
        let is_included = |at, entry: &Entry| match entry.header.kind {
            _ if at <= first => at == first,
            Kind::Between => false,
            Kind::Undo | Kind::Rewind
                if !entry.has(&Note::Done) || entry.subjects().all(|it| later.contains(it)) =>
            {
                false
            }
            _ => !entry.status.is_gone(),
        };
        Ok(choice(id, self.matching(is_included).collect()))
    }

    pub fn paths(&self, paths: &[Path], before: Option<&str>) -> Result<Choice> {
        let timeline = self.timeline;
        let start_of = |id: &str| {
            timeline
                .position(id)
                .or(self.matching(|_, entry| entry.header.turn == id && !id.is_empty()).next())
                .ok_or_else(|| self.unknown(id))
        };
        let newest_for = |path: &Path| {
            let rows = timeline.rows.iter().rev().filter(|row| {
                (row.change.path.is_within(path) || database_of(&row.change.path) == *path)
                    && row.weight > Weight::Aside
            });
            let kind = |entry: usize| timeline.entries[entry].header.kind;
            let in_effect = rows.filter(|row| {
                (row.author != Author::Agent || !timeline.entries[row.entry].status.is_gone())
                    && !kind(row.entry).takes_back()
            });
            let agents = in_effect.clone().find(|row| row.author != Author::Other);
            let by_a_command = in_effect
                .clone()
                .find(|row| kind(row.entry).is_agents() && row.weight == Weight::Lost);
            agents.or(by_a_command).or(in_effect.clone().next()).map(|row| row.entry).ok_or_else(
                || {
                    let shown = path.shown_from(&Path::of(&self.settings.workspace));
                    let hint = format!(
                        "a path starts at the workspace, and `{} history --all` lists the changes",
                        self.settings.operator_command
                    );
                    failure(format!("no entry that is still in effect has changed {shown}"), hint)
                },
            )
        };
        let start =
            |path: &Path| Ok((path.clone(), before.map_or_else(|| newest_for(path), start_of)?));
        let starts = paths.iter().map(start).collect::<Result<Vec<_>>>()?;
        let entries: BTreeSet<_> = starts.iter().map(|(_, start)| *start).collect();
        let first = entries
            .first()
            .ok_or_else(|| failure("no path was given", "name a file or a folder"))?;
        let id = before.unwrap_or(&timeline.entries[*first].header.id).to_owned();
        Ok(Choice { kind: Kind::Restore, scope: Scope::Paths(starts), entries, id })
    }

    /// Without an id, the newest turn that changed one of `paths`, or anything if there are none.
    pub fn diff(&self, id: Option<&str>, paths: &[Path]) -> Result<Choice> {
        let timeline = self.timeline;
        let entries: BTreeSet<_> = match id {
            Some(id) if let Some(at) = timeline.position(id) => [at].into(),
            Some(id) => {
                self.matching(|_, entry| entry.header.turn == id && !id.is_empty()).collect()
            }
            None if paths.is_empty() => self.turn(self.newest_turn()?)?,
            None => {
                let newest = paths
                    .iter()
                    .filter_map(|path| self.paths(std::slice::from_ref(path), None).ok());
                let newest = newest.map(|choice| choice.first()).max();
                let at = newest.map_or_else(|| self.paths(paths, None).map(|it| it.first()), Ok)?;
                self.turn(&timeline.entries[at].header.turn).unwrap_or([at].into())
            }
        };
        let id = id.unwrap_or_default();
        match entries.is_empty() {
            true => Err(self.unknown(id)),
            false => {
                Ok(Choice { kind: Kind::Rewind, scope: Scope::Everything, entries, id: id.into() })
            }
        }
    }

    /// An undo or a rewind that was killed, if nothing has run since.
    pub fn interrupted(&self) -> Option<(&Entry, Choice)> {
        let timeline = self.timeline;
        let entry = &timeline.entries
            [self.matching(|_, entry| entry.header.kind != Kind::Between).next_back()?];
        let entries: BTreeSet<_> =
            entry.subjects().filter_map(|id| timeline.position(id)).collect();
        let first = &timeline.entries[*entries.first()?].header;
        let (kind, is_whole) =
            (entry.header.kind, entry.header.kind == Kind::Rewind || entry.has(&Note::Whole));
        let (scope, id) =
            if is_whole { (Scope::Everything, &first.turn) } else { (Scope::Losses, &first.id) };
        let is_open = !entry.has(&Note::Done) && !entry.has(&Note::Incomplete);
        is_open.then(|| (entry, Choice { kind, scope, entries, id: id.clone() }))
    }
}
