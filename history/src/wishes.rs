//! What a choice would have at each path, before anything is known of the present.

use std::collections::{BTreeMap, BTreeSet};

use crate::attribution::Author;
use crate::choice::{Choice, Scope};
use crate::git::Part;
use crate::journal::{Change, Note};
use crate::observed::{SIDECARS, database_of};
use crate::path::Path;
use crate::state::{Move, State};
use crate::timeline::{Entry, Row, Status, Timeline, Weight};

#[derive(Clone, Debug, Default)]
pub struct Wish {
    pub wanted: State,
    /// A second name of the wanted file.
    pub link: Option<Path>,
    /// What the entries left.
    pub left: State,
    /// What the agent or a restore has made of it since. That is nobody's newer work.
    pub accepted: Vec<State>,
    /// Somebody else changed it between two of the entries.
    pub is_broken: bool,
    pub git: Option<(Path, Part)>,
    /// It may help a ref that comes back, and nothing is missing without it.
    pub is_optional: bool,
    /// Somebody else writes it too.
    pub is_live: bool,
    /// The entry that first changed it.
    pub since: usize,
}

#[derive(Clone, Debug, Default)]
pub struct Wishes {
    pub paths: BTreeMap<Path, Wish>,
    /// The paths whose changes stay because they are not the agent's, or may not be, with the first entry.
    pub left_alone: BTreeMap<Path, (Author, usize)>,
    /// The SQLite databases among the paths.
    pub databases: BTreeSet<Path>,
}

impl Wish {
    fn start(row: &Row, timeline: &Timeline) -> Self {
        let Change { path, before, link, .. } = &row.change;
        Self {
            wanted: before.clone(),
            link: link.clone(),
            left: before.clone(),
            git: row.git.clone(),
            is_live: row.change.was_open || timeline.live.contains(&database_of(path)),
            since: row.entry,
            ..Self::default()
        }
    }

    /// The state of the history's that `now` is, if any. Output is only known as such to a scan.
    pub fn explaining(&self, now: &State) -> Option<&State> {
        let explains = |state: &&State| match (state, now) {
            (State::Output { .. }, _) => now.exists(),
            // The rules note no more than a sum, or that it is a link.
            (State::File(known), State::File(now)) if known.inode == 0 => known.has_content_of(now),
            (State::Link { target, .. }, State::Link { .. }) if target.is_empty() => true,
            _ => state.is_same(now),
        };
        [&self.left].into_iter().chain(&self.accepted).find(explains)
    }

    fn follow(&mut self, change: &Change) {
        self.is_broken |= self.explaining(&change.before).is_none() && !change.before.is_output();
        if self.link.is_none()
            && self
                .wanted
                .file()
                .zip(change.before.file())
                .is_some_and(|(one, other)| one.inode == other.inode)
        {
            self.link = change.link.clone();
        }
        self.left = change.after.clone();
    }
}

impl Wishes {
    pub fn of(choice: &Choice, timeline: &Timeline) -> Self {
        let mut wishes = Self::default();
        let chosen: BTreeSet<_> =
            choice.entries.iter().map(|&at| &*timeline.entries[at].header.id).collect();
        let restores_them = |entry: &Entry| {
            entry.header.kind.takes_back()
                && entry.status == Status::Kept
                && entry.subjects().all(|id| chosen.contains(id))
        };
        let is_about_them: Vec<_> = timeline.entries.iter().map(restores_them).collect();
        for row @ Row { entry, change, author, .. } in &timeline.rows {
            let kind = timeline.entries[*entry].header.kind;
            let (is_chosen, is_named) = match &choice.scope {
                Scope::Paths(starts) => {
                    let mut around = starts.iter().filter(|(path, start)| {
                        entry >= start
                            && (change.path.is_within(path) || database_of(&change.path) == *path)
                    });
                    let is_named = around.clone().any(|(path, start)| {
                        let is_the_path = database_of(&change.path) == *path;
                        entry == start && (is_the_path || !change.after.exists())
                            || kind.is_agents() && is_the_path
                    });
                    (around.next().is_some(), is_named)
                }
                _ => (
                    choice.entries.contains(entry),
                    !kind.is_agents() && choice.entries.contains(entry),
                ),
            };
            let is_own = *author == Author::Agent
                || *author == Author::Unsure && matches!(choice.scope, Scope::Paths(_));
            if is_chosen && (is_own || is_named) {
                wishes
                    .paths
                    .entry(change.path.clone())
                    .or_insert_with(|| Wish::start(row, timeline))
                    .follow(change);
            } else if let Some(wish) =
                wishes.paths.get_mut(&change.path).filter(|_| is_about_them[*entry])
            {
                // A restore that did not end may not have got to this path.
                wish.accepted.push(change.after.clone());
                if timeline.entries[*entry].has(&Note::Done) {
                    wish.left = change.after.clone();
                }
            } else if is_chosen && kind.is_agents() && row.is_listed() {
                wishes.left_alone.entry(change.path.clone()).or_insert((*author, *entry));
            }
        }
        wishes.left_alone.retain(|path, _| !wishes.paths.contains_key(path));
        wishes.paths.retain(|_, wish| !wish.wanted.is_same(&wish.left));
        wishes
    }

    /// The git directories in which an undo leaves the present commit, whose files then go with it.
    pub fn checkouts(&self) -> BTreeSet<Path> {
        let leaves = |(path, wish): &(&Path, &Wish)| {
            let is_head = path
                .as_ref_name()
                .is_some_and(|(_, name)| name == b"HEAD" || name.starts_with(b"refs/heads/"));
            is_head
                && wish.wanted.exists()
                && matches!(wish.left, State::Ref { how: Move::Any, .. })
        };
        self.paths.iter().filter(leaves).filter_map(|(path, _)| path.parent()).collect()
    }

    /// What was made stays, unless it is git's own, is `committed`, or is in a lost file's way.
    pub fn keep_only_losses(&mut self, committed: &BTreeSet<Path>) {
        let is_in_the_way = |wish: &Wish| {
            wish.wanted.exists() && !wish.wanted.is_folder() && !wish.wanted.is_output()
        };
        let is_needed = |(path, wish): &(&Path, &Wish)| {
            wish.wanted.exists()
                || committed.contains(*path)
                || matches!(wish.git, Some((_, Part::Operation)))
                || path.ancestors().any(|folder| self.paths.get(&folder).is_some_and(is_in_the_way))
        };
        self.paths = self
            .paths
            .iter()
            .filter(is_needed)
            .map(|(path, wish)| (path.clone(), wish.clone()))
            .collect();
    }

    /// Adds what the paths cannot do without: a database's other files, and the objects behind a ref.
    pub fn complete(&mut self, timeline: &Timeline) {
        self.add_databases(timeline);
        let needs_objects = |wish: &&Wish| {
            wish.wanted.exists() && matches!(wish.git, Some((_, Part::Ref | Part::Index)))
        };
        let git_dirs: BTreeSet<_> = self
            .paths
            .values()
            .filter(needs_objects)
            .filter_map(|wish| Some(wish.git.clone()?.0))
            .collect();
        for row in timeline.rows.iter().rev().filter(|row| row.change.before.file().is_some()) {
            let Some((git_dir, Part::Object)) = &row.git else { continue };
            if git_dirs.iter().any(|it| it.is_within(git_dir)) {
                let wish =
                    Wish { left: State::Absent, is_optional: true, ..Wish::start(row, timeline) };
                self.paths.entry(row.change.path.clone()).or_insert(wish);
            }
            // What a repack has replaced is not lost.
            if let Some(wish) =
                self.paths.get_mut(&row.change.path).filter(|wish| wish.since == row.entry)
            {
                wish.is_optional |= row.weight != Weight::Lost;
            }
        }
    }

    /// A database's files go back to one moment, whoever changed them since.
    fn add_databases(&mut self, timeline: &Timeline) {
        let sidecars = timeline
            .rows
            .iter()
            .map(|row| &row.change.path)
            .filter(|path| database_of(path) != **path);
        let known: BTreeSet<_> = sidecars.map(database_of).collect();
        let mut moments = BTreeMap::new();
        for (path, wish) in &self.paths {
            let database = database_of(path);
            if known.contains(&database)
                || [&b"db"[..], b"sqlite", b"sqlite3"].contains(&path.extension())
                    && wish.wanted.file().is_some()
            {
                let moment = moments.entry(database).or_insert(wish.since);
                *moment = wish.since.min(*moment);
            }
        }
        for (database, moment) in moments {
            let start = timeline.entries[moment].rows.first().copied().unwrap_or_default();
            for member in ["", SIDECARS[0]].map(|suffix| database.with_suffix(suffix)) {
                let Some(first) =
                    timeline.rows[start..].iter().find(|row| row.change.path == member)
                else {
                    continue;
                };
                let then = Wish::start(first, timeline);
                let wish = self.paths.entry(member).or_insert(then.clone());
                (wish.wanted, wish.link) = (then.wanted, then.link.or(wish.link.take()));
            }
            self.left_alone.retain(|path, _| database_of(path) != database);
            self.databases.insert(database);
        }
    }
}
