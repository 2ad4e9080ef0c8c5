//! Compares wishes with the present, and says what to do or what is in the way. It touches nothing.

use std::collections::{BTreeMap, BTreeSet};

use crate::git::{self, Part};
use crate::observed::{Observed, SIDECARS, Writer, database_of};
use crate::outputs;
use crate::path::Path;
use crate::request::OnConflict;
use crate::state::{Access, File, State};
use crate::wishes::{Wish, Wishes};

const LARGEST_COPY: u64 = 256 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    pub steps: BTreeMap<Path, Step>,
    /// Newer work. It has steps only if it is to be overwritten.
    pub conflicts: BTreeSet<Path>,
    /// Files that must not be replaced, with their process if the target shows it.
    pub in_use: BTreeMap<Path, Option<Writer>>,
    pub missing: BTreeMap<Path, Missing>,
    /// Output that has changed, and stays as it is.
    pub outputs: BTreeSet<Path>,
    /// What cannot be judged until the steps have opened a folder, or mended a repository.
    pub waiting: BTreeSet<Path>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// It has a place if the store holds it already. A tree that moves away whole counts as output.
    pub now: State,
    pub wanted: State,
    /// The very file comes back, so that a process which has it open goes on writing to it.
    pub is_relinked: bool,
    /// Whether a person would count it as a file.
    pub is_listed: bool,
    pub is_gits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Missing {
    NotHeld,
    Damaged,
}

pub struct Planner<'a> {
    pub wishes: &'a Wishes,
    pub now: &'a Observed,
    /// Where relative places start.
    pub store: &'a Path,
    pub conflicts: OnConflict,
    /// Whether it is no conflict if a file has gone since, and newer staged work simply stays.
    pub is_lenient: bool,
}

impl Plan {
    fn forget(&mut self, path: &Path) {
        self.steps.remove(path);
        self.conflicts.remove(path);
        self.missing.remove(path);
    }
}

impl Step {
    /// Whether the file gets its name back, and is not copied.
    pub fn takes_a_link(&self) -> bool {
        let is_in_the_annex =
            self.wanted.place().is_some_and(|place| place.bytes().starts_with(b"/"));
        self.is_relinked || is_in_the_annex && self.wanted.size() > LARGEST_COPY
    }

    pub fn is_only_its_owner(&self) -> bool {
        let mode = |state: &State| state.access().map(|access| access.mode);
        self.now.has_content_of(&self.wanted) && mode(&self.now) == mode(&self.wanted)
    }

    /// Only the mode or the owner has to change.
    pub fn is_in_place(&self) -> bool {
        self.now.has_content_of(&self.wanted)
            && !self.is_relinked
            && !matches!(self.now, State::Link { .. })
    }
}

pub fn located(place: &Path, store: &Path) -> Path {
    if place.bytes().starts_with(b"/") { place.clone() } else { store.join(place.bytes()) }
}

impl Planner<'_> {
    pub fn plan(&self) -> Plan {
        let mut plan = Plan::default();
        for (path, wish) in &self.wishes.paths {
            self.consider(path, wish, &mut plan);
        }
        self.follow_moved_output(&mut plan);
        self.keep_databases_whole(&mut plan);
        self.clear_the_way(&mut plan);
        self.spare_files_in_use(&mut plan);
        self.drop_what_conflicts(&mut plan);
        self.spare_folders_in_use(&mut plan);
        plan
    }

    /// What is seen through a link is somewhere else.
    fn at(&self, path: &Path) -> &State {
        let is_elsewhere = path
            .ancestors()
            .any(|folder| self.now.at(&folder).exists() && !self.now.at(&folder).is_folder());
        if is_elsewhere { &State::Absent } else { self.now.at(path) }
    }

    fn is_to_go(&self, path: &Path) -> bool {
        self.wishes.paths.get(path).is_some_and(|wish| !wish.wanted.exists())
    }

    fn consider(&self, path: &Path, wish: &Wish, plan: &mut Plan) {
        let now = self.at(path);
        let known = wish.explaining(now).filter(|_| !wish.is_broken);
        if path.ancestors().any(|folder| self.now.at(&folder).is_closed()) {
            plan.waiting.insert(path.clone());
            return;
        }
        let mut wanted = wish.wanted.clone();
        let mut is_conflict = known.is_none() && (now.exists() || !self.is_lenient);
        // Only root can give a file its owner, so that may be all that a restore has left undone.
        is_conflict &= !now.has_content_of(&wanted)
            || now.access().map(|it| it.mode) != wanted.access().map(|it| it.mode);
        if let Some((git_dir, part)) = &wish.git {
            let is_readable = self.now.can_read_refs(git_dir);
            match part {
                Part::Ref if self.is_to_go(git_dir) => {
                    plan.conflicts.extend((is_conflict && now.exists()).then(|| path.clone()));
                    return;
                }
                Part::RemoteRef if self.is_to_go(git_dir) => return,
                _ if self.is_to_go(git_dir) => is_conflict = false,
                Part::Ref | Part::RemoteRef if !is_readable => {
                    plan.waiting
                        .extend((wanted.exists() && *part == Part::Ref).then(|| path.clone()));
                    return;
                }
                Part::Ref if git::is_stash(path) => {
                    (wanted, is_conflict) = (self.merged_stashes(wish, now), false)
                }
                Part::Passing => return,
                Part::RefStorage if is_readable && (now.exists() || !wanted.is_folder()) => return,
                Part::Object if wanted.exists() && known.is_some() => {}
                Part::Object | Part::Reflog | Part::RemoteRef if now.exists() => return,
                Part::Object | Part::Reflog | Part::RemoteRef => is_conflict = false,
                Part::Index
                    if is_conflict
                        && self.is_lenient
                        && self.conflicts != OnConflict::SaveAndOverwrite =>
                {
                    return;
                }
                _ => {}
            }
        }
        if wanted.is_output() || wish.left.is_output() && wanted.is_folder() && now.is_folder() {
            match wanted.place().filter(|place| self.held_at(place).exists()) {
                Some(_) if !now.exists() => {}
                Some(_) => return,
                None if wanted.place().is_some() && now.exists() || wish.left.is_folder() => return,
                None => {
                    plan.outputs.extend((!outputs::is_cache(path)).then(|| path.clone()));
                    return;
                }
            }
        }
        let (wanted, is_relinked, lack) = self.find_content(wanted, wish, now);
        if now.is_same(&wanted)
            || is_relinked
                && now
                    .file()
                    .zip(wanted.file())
                    .is_some_and(|(one, other)| one.inode == other.inode)
        {
            return;
        }
        // A folder's own mode is no newer work that could be lost.
        if now.is_folder() && known.is_none() && (wanted.is_folder() || wish.left.is_folder()) {
            if wanted.is_folder() {
                return;
            }
            is_conflict = false;
        }
        if let Some(lack) = lack.filter(|_| !now.has_content_of(&wanted)) {
            plan.missing.extend((!wish.is_optional).then(|| (path.clone(), lack)));
            return;
        }
        let mut now = now.clone();
        match wish.explaining(&now) {
            Some(&State::Output { inode, modified, .. }) => {
                now = State::Output { inode, modified, aside: None }
            }
            held => now.set_place(held.and_then(State::place).cloned()),
        }
        let is_listed = !now.is_output()
            && wish
                .git
                .as_ref()
                .is_none_or(|(_, part)| matches!(part, Part::Ref | Part::Index | Part::Own));
        plan.conflicts.extend(is_conflict.then(|| path.clone()));
        plan.steps.insert(
            path.clone(),
            Step { now, wanted, is_relinked, is_listed, is_gits: wish.git.is_some() },
        );
    }

    fn held_at(&self, place: &Path) -> &State {
        self.now.at(&located(place, self.store))
    }

    /// The wanted state with the place to take it from, whether that is the very file, and what is amiss.
    fn find_content(
        &self,
        wanted: State,
        wish: &Wish,
        now: &State,
    ) -> (State, bool, Option<Missing>) {
        let State::File(file) = &wanted else { return (wanted, false, None) };
        if let Some(link) = wish.link.as_ref().filter(|_| !now.has_content_of(&wanted))
            && let Some(linked) = self.held_at(link).file()
            && linked.size >= file.size
            && (wish.is_live || linked.has_content_of(file))
        {
            return (State::File(File { place: Some(link.clone()), ..linked.clone() }), true, None);
        }
        let Some(place) = &file.place else { return (wanted, false, Some(Missing::NotHeld)) };
        let sum = match (self.held_at(place).file(), &file.sum) {
            (Some(_), sum)
                if file.is_packed() || sum.as_ref().is_some_and(|it| it.starts_with('i')) =>
            {
                sum.clone()
            }
            (Some(copy), None) if copy.size >= file.size => copy.sum.clone(),
            (Some(copy), Some(sum)) if copy.sum.as_ref().is_none_or(|it| it == sum) => {
                Some(sum.clone())
            }
            _ => return (wanted, false, Some(Missing::Damaged)),
        };
        (State::File(File { sum, ..file.clone() }), false, None)
    }

    /// Newer stashes stay, and those that were dropped go on top of them.
    fn merged_stashes(&self, wish: &Wish, now: &State) -> State {
        let [wanted, left, present] = [&wish.wanted, &wish.left, now].map(git::stashes);
        if present == left {
            return wish.wanted.clone();
        }
        let dropped = wanted.iter().filter(|it| !left.contains(it) && !present.contains(it));
        let staying = present
            .iter()
            .filter(|it| self.is_lenient || wanted.contains(it) || !left.contains(it));
        git::stash_of(dropped.chain(staying))
    }

    /// Output that only changed its name comes back by the same way. Its place is then its present path.
    fn follow_moved_output(&self, plan: &mut Plan) {
        for path in plan.outputs.clone() {
            let State::Output { inode, modified, .. } = self.wishes.paths[&path].wanted else {
                continue;
            };
            let is_it = |step: &Step| {
                !step.wanted.exists()
                    && matches!(step.now, State::Output { inode: other, .. } if other == inode)
            };
            let Some((source, _)) =
                plan.steps.iter().find(|(_, step)| is_it(step) && !self.at(&path).exists())
            else {
                continue;
            };
            let wanted = State::Output { inode, modified, aside: Some(source.clone()) };
            plan.outputs.remove(&path);
            plan.steps.insert(
                path,
                Step {
                    now: State::Absent,
                    wanted,
                    is_relinked: false,
                    is_listed: false,
                    is_gits: false,
                },
            );
        }
    }

    fn keep_databases_whole(&self, plan: &mut Plan) {
        for database in &self.wishes.databases {
            let [data, log, memory, journal] =
                ["", SIDECARS[0], SIDECARS[1], SIDECARS[2]].map(|it| database.with_suffix(it));
            let members = [&data, &log, &memory, &journal];
            let absent_now = |path: &Path| !self.at(path).exists();
            let comes_by_link = |path: &Path| {
                absent_now(path) && plan.steps.get(path).is_some_and(|step| step.is_relinked)
            };
            let inode = |state: &State| state.file().map(|file| file.inode);
            let linked = self
                .wishes
                .paths
                .get(&data)
                .and_then(|wish| inode(self.held_at(wish.link.as_ref()?)));
            let is_the_very_file =
                comes_by_link(&data) || linked.is_some() && linked == inode(self.at(&data));
            // The files that stayed in place have gone on together with those that were linked.
            if is_the_very_file
                && (comes_by_link(&log) || !absent_now(&log) || !plan.steps.contains_key(&log))
            {
                members
                    .into_iter()
                    .filter(|path| !comes_by_link(path))
                    .collect::<Vec<_>>()
                    .into_iter()
                    .for_each(|path| plan.forget(path));
                continue;
            }
            for path in [&data, &log] {
                if plan.steps.get(path).is_some_and(|step| step.is_relinked) {
                    plan.steps.remove(path);
                    self.consider(
                        path,
                        &Wish { link: None, ..self.wishes.paths[path].clone() },
                        plan,
                    );
                }
            }
            let lack = plan.missing.get(&data).or(plan.missing.get(&log)).copied();
            let has_steps =
                lack.is_none() && (plan.steps.contains_key(&data) || plan.steps.contains_key(&log));
            for path in if has_steps { &members[2..] } else { &members[..] } {
                plan.forget(path);
            }
            plan.missing.extend(lack.map(|lack| (data.clone(), lack)));
            for path in members[1..].iter().filter(|path| {
                has_steps
                    && !absent_now(path)
                    && (***path != log
                        || !self.wishes.paths.contains_key(**path) && absent_now(&data))
            }) {
                let now = self.at(path).clone();
                plan.steps.insert(
                    (*path).clone(),
                    Step {
                        now,
                        wanted: State::Absent,
                        is_relinked: false,
                        is_listed: false,
                        is_gits: false,
                    },
                );
            }
        }
    }

    /// A file or a link may now stand where a folder is needed.
    fn clear_the_way(&self, plan: &mut Plan) {
        let coming = plan.steps.iter().filter(|(_, step)| step.wanted.exists());
        for folder in coming.flat_map(|(path, _)| path.ancestors()).collect::<BTreeSet<_>>() {
            let now = self.at(&folder).clone();
            if let Some(access) =
                now.access().filter(|_| !now.is_folder() && !plan.steps.contains_key(&folder))
            {
                let wanted =
                    State::Folder { access: Access { mode: 0o755, ..access }, is_closed: false };
                plan.conflicts.insert(folder.clone());
                plan.steps.insert(
                    folder,
                    Step { now, wanted, is_relinked: false, is_listed: true, is_gits: false },
                );
            }
        }
    }

    fn spare_files_in_use(&self, plan: &mut Plan) {
        for (path, step) in plan.steps.iter().filter(|(_, step)| !step.is_in_place()) {
            let database = database_of(path);
            let is_unit = self.wishes.databases.contains(&database) && !step.is_relinked;
            let members = match is_unit {
                true => SIDECARS
                    .iter()
                    .chain(&[""])
                    .map(|suffix| database.with_suffix(suffix))
                    .collect(),
                false => vec![path.clone()],
            };
            let is_tree = step.now.is_output() || step.now.is_folder() && step.wanted.exists();
            let inside = || {
                self.now
                    .writers
                    .iter()
                    .find(|(open, _)| open.is_within(path))
                    .map(|(_, writer)| writer)
            };
            let writer = members
                .iter()
                .find_map(|it| self.now.writers.get(it))
                .or(is_tree.then(inside).flatten());
            if writer.is_some() || members.iter().any(|it| self.now.is_changing(self.at(it))) {
                plan.in_use.insert(if is_unit { database } else { path.clone() }, writer.cloned());
            }
        }
        let Plan { steps, conflicts, in_use, .. } = plan;
        let is_free =
            |path: &Path| !in_use.contains_key(path) && !in_use.contains_key(&database_of(path));
        steps.retain(|path, _| is_free(path));
        conflicts.retain(is_free);
    }

    fn drop_what_conflicts(&self, plan: &mut Plan) {
        if self.conflicts == OnConflict::SaveAndOverwrite {
            return;
        }
        let Plan { steps, conflicts, .. } = plan;
        let databases: BTreeSet<_> = conflicts.iter().map(database_of).collect();
        let repositories: BTreeSet<_> = conflicts
            .iter()
            .filter_map(|path| Some(path.as_ref_name()?.0))
            .filter(|it| self.is_to_go(it))
            .collect();
        let is_kept = |path: Path| conflicts.contains(&path) || repositories.contains(&path);
        steps.retain(|path, _| {
            !databases.contains(&database_of(path))
                && !path.ancestors().chain([path.clone()]).any(is_kept)
        });
    }

    /// A folder that has to go may hold newer work. A plain one then stays, for that work's sake.
    fn spare_folders_in_use(&self, plan: &mut Plan) {
        let going = plan
            .steps
            .iter()
            .rev()
            .filter(|(_, step)| step.now.is_folder() && !step.wanted.is_folder());
        for folder in going.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
            let is_staying = |path: &&Path| {
                path.parent().as_ref() == Some(&folder)
                    && path.as_ref_name().is_none()
                    && plan.steps.get(*path).is_none_or(|step| step.wanted.exists())
            };
            let staying: Vec<_> =
                self.now.under(&folder).map(|(path, _)| path).filter(is_staying).cloned().collect();
            let Some(step) = plan.steps.get_mut(&folder).filter(|_| !staying.is_empty()) else {
                continue;
            };
            let is_shared = !step.wanted.exists() && !step.is_gits;
            if is_shared || !step.is_gits && self.conflicts != OnConflict::SaveAndOverwrite {
                plan.steps.remove(&folder);
            } else {
                step.now = State::Output { inode: 0, modified: 0, aside: None };
                plan.steps.retain(|path, _| path.inside(&folder).is_none());
            }
            if !is_shared && self.wishes.paths.get(&folder).is_none_or(|wish| wish.git.is_none()) {
                plan.conflicts.extend(staying);
            }
        }
    }
}
