//! Turns a plan into calls of `apply.sh`.

use std::collections::{BTreeMap, BTreeSet};

use bstr::ByteSlice;

use crate::git;
use crate::journal::{Block, Change};
use crate::observed::Observed;
use crate::path::Path;
use crate::plan::{Plan, Step, located};
use crate::script::Script;
use crate::state::{Access, File, Owner, SECOND, State, Time};

/// What the script prints before it changes the workspace. It does not if a path is no longer as it was observed.
pub const BEGUN: &str = "begun";

const FILES_FOR_PROGRESS: usize = 500;
/// Each wave of new times takes a step of the file system's clock.
const MOST_WAVES: usize = 12;

/// Who runs the script.
#[derive(Clone, Debug, Default)]
pub struct Account {
    pub owner: Owner,
    pub groups: Vec<u32>,
}

pub struct Writer<'a> {
    pub now: &'a Observed,
    pub store: &'a Path,
    pub account: &'a Account,
    /// The target's time.
    pub time: Time,
    /// What the names of new copies start with.
    pub name: &'a str,
}

impl Account {
    pub fn may_write(&self, state: &State) -> bool {
        state.access().is_none_or(|Access { mode, owner }| {
            let bit = if self.groups.contains(&owner.group) { 0o020 } else { 0o002 };
            self.owner.user == 0 || self.owner.user == owner.user || mode & bit != 0
        })
    }

    pub fn needs_root_for(&self, plan: &Plan, now: &Observed) -> bool {
        let is_beyond = |(path, step): (&Path, &Step)| {
            let folder = path
                .ancestors()
                .map(|it| now.at(&it).clone())
                .find(State::is_folder)
                .unwrap_or_default();
            step.wanted.access().is_some_and(|it| it.owner.user != self.owner.user)
                || !self.may_write(&folder)
        };
        self.owner.user != 0 && plan.steps.iter().any(is_beyond)
    }
}

pub fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups: BTreeMap<K, Vec<V>> = BTreeMap::new();
    pairs.into_iter().for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn is_ref(step: &Step) -> bool {
    [&step.now, &step.wanted].iter().any(|state| matches!(state, State::Ref { .. }))
}

/// It is made on a shelf.
fn is_staged(step: &Step) -> bool {
    matches!(step.wanted, State::File(_) | State::Link { .. } | State::Fifo(_))
        && !step.is_in_place()
}

/// What a build makes keeps its old time, so that it is never newer than a source that was not restored.
fn is_product(path: &Path, file: &File) -> bool {
    let is_in = |folder: Path| [&b"build"[..], b"dist", b"target", b"out"].contains(&folder.name());
    let extensions = [&b"o"[..], b"a", b"so", b"d", b"obj", b"class", b"jar", b"rlib"];
    file.access.mode & 0o100 != 0 && path.extension().is_empty()
        || extensions.contains(&path.extension())
        || path.ancestors().take(3).any(is_in) && file.access.mode & 0o100 != 0
}

impl Writer<'_> {
    /// `entry` is appended to the journal with the plan's changes, before the first of them is made.
    pub fn script(&self, plan: &Plan, mut entry: Block) -> Script {
        let (mut steps, mut script) = (plan.steps.clone(), Script::default());
        let saved = self.choose_places(&mut steps);
        let shelves = self.choose_shelves(&steps);
        entry.changes = steps
            .iter()
            .map(|(path, step)| Change::new(path.clone(), step.now.clone(), step.wanted.clone()))
            .collect();

        script.code("close_folders() { :\n");
        let opened = self.folders_to_open(&steps);
        self.set_access(
            &mut script,
            opened.iter().rev().map(|(path, access)| (path.clone(), *access, Some(*access))),
        );
        script.code("} 2>/dev/null\ngive_up() { clear_shelves; close_folders; exit \"$1\"; }\n");
        script.batch("chmod u+rwx", opened.keys(), "2>/dev/null");
        let bases: BTreeSet<_> = shelves.values().filter_map(Path::parent).collect();
        script.code("begin_restore").words(bases.iter().map(Path::bytes)).code(" || give_up 1\n");
        script.batch("mkdir", shelves.values(), "|| give_up 1");
        self.stage(&mut script, &steps, &shelves);
        self.check(&mut script, &steps);
        for path in saved.iter().filter(|path| steps[*path].now.file().is_some()) {
            script
                .code("link_or_copy")
                .word(path)
                .words(steps[path].now.place())
                .code(" || give_up 1\n");
        }
        script
            .code("append_to_journal")
            .word(entry.to_bytes())
            .code(format!(" || give_up 1\necho {BEGUN}\n"));

        self.clear_away(&mut script, &steps);
        self.put_back(&mut script, &steps, &shelves);
        script.code("clear_shelves\n");
        steps
            .iter()
            .filter(|(_, step)| is_ref(step))
            .for_each(|(path, step)| move_ref(&mut script, path, step));
        script.code("close_folders\n");
        let in_place =
            steps.iter().rev().filter(|(_, step)| step.wanted.is_folder() || step.is_in_place());
        self.set_access(
            &mut script,
            in_place.filter_map(|(path, step)| Some((path.clone(), step.wanted.access()?, None))),
        );
        script
    }

    /// Gives a place to whatever is displaced and not held yet, and returns its paths.
    fn choose_places(&self, steps: &mut BTreeMap<Path, Step>) -> Vec<Path> {
        let is_unheld = |step: &Step| {
            (step.now.file().is_some() || step.now.is_output())
                && step.now.place().is_none()
                && !step.is_in_place()
        };
        let saved: Vec<_> = steps
            .iter()
            .filter(|(_, step)| is_unheld(step))
            .map(|(path, _)| path.clone())
            .collect();
        let places: BTreeMap<_, _> = saved
            .iter()
            .enumerate()
            .map(|(at, path)| (path, Path::new(format!("held/{}-{at}", self.name))))
            .collect();
        for (path, step) in steps {
            places.get(path).inspect(|place| step.now.set_place(Some((**place).clone())));
            let moved = step
                .wanted
                .place()
                .and_then(|source| places.get(source))
                .filter(|_| step.wanted.is_output());
            moved.inspect(|place| step.wanted.set_place(Some((**place).clone())));
        }
        saved
    }

    fn nearest_folder(&self, path: &Path) -> Path {
        let mut real = Path::default();
        for folder in path
            .ancestors()
            .collect::<Vec<_>>()
            .into_iter()
            .rev()
            .take_while(|it| self.now.at(it).is_folder())
        {
            real = folder;
        }
        real
    }

    /// A shelf for each folder that gets files, on that folder's file system if the account may write there.
    fn choose_shelves(&self, steps: &BTreeMap<Path, Step>) -> BTreeMap<Path, Path> {
        let mut shelves = BTreeMap::new();
        for (path, _) in steps.iter().filter(|(_, step)| is_staged(step)) {
            let number = shelves.len();
            shelves.entry(path.parent().unwrap_or_default()).or_insert_with(|| {
                let nearest = self.nearest_folder(path);
                let base = if self.account.may_write(self.now.at(&nearest)) {
                    &nearest
                } else {
                    self.store
                };
                base.join(format!(".reach-restore-{}/{number}", self.name))
            });
        }
        shelves
    }

    fn folders_to_open(&self, steps: &BTreeMap<Path, Step>) -> BTreeMap<Path, Access> {
        let folders = steps.iter().flat_map(|(path, step)| {
            [self.nearest_folder(path)]
                .into_iter()
                .chain(step.now.is_folder().then(|| path.clone()))
        });
        let with_access = folders
            .filter_map(|folder| self.now.at(&folder).access().map(|access| (folder, access)));
        with_access.filter(|(_, access)| access.mode & 0o700 != 0o700).collect()
    }

    /// Each path comes with what it should have, and what it is known to have. Inner ones come first.
    fn set_access(
        &self,
        script: &mut Script,
        paths: impl Iterator<Item = (Path, Access, Option<Access>)>,
    ) {
        let paths: Vec<_> = paths.collect();
        let to_give = paths
            .iter()
            .filter(|(_, wanted, known)| known.is_none_or(|it| it.owner != wanted.owner));
        for (owner, paths) in grouped(to_give.map(|(path, access, _)| (access.owner, path))) {
            script.batch(format!("give {owner}"), paths, "");
        }
        for run in paths.chunk_by(|one, other| one.1.mode == other.1.mode) {
            // GNU's chmod leaves a folder's setgid bit alone unless the mode has five digits.
            script.batch(
                format!("chmod {:05o}", run[0].1.mode),
                run.iter().map(|(path, ..)| path),
                "",
            );
        }
    }

    fn stage(
        &self,
        script: &mut Script,
        steps: &BTreeMap<Path, Step>,
        shelves: &BTreeMap<Path, Path>,
    ) {
        let shelf_of = |path: &Path| &shelves[&path.parent().unwrap_or_default()];
        let on_shelf = |path: &Path| shelf_of(path).join(path.name());
        let staged = || steps.iter().filter(|(_, step)| is_staged(step));
        let files = || staged().filter_map(|(path, step)| Some((path, step.wanted.file()?, step)));
        if files().count() >= FILES_FOR_PROGRESS {
            script.code(format!("progress 'taking {} files out of the store'\n", files().count()));
        }
        for (pack, members) in grouped(
            files()
                .filter(|(_, file, _)| file.is_packed())
                .map(|(path, file, _)| (file.place.clone(), path)),
        ) {
            let unpacked = shelf_of(members[0]).with_suffix(".unpacked");
            script.code("mkdir -p").word(&unpacked).code("\n");
            let names = members.iter().map(|path| Path::new(&path.bytes()[1..]));
            script.batch(Script::of("unpack").words(&pack).word(&unpacked), names, "|| give_up 1");
            for (shelf, paths) in grouped(
                members.iter().map(|path| (shelf_of(path), unpacked.with_suffix(path.bytes()))),
            ) {
                script.batch("mv", paths, Script::default().word(shelf).code("/ || give_up 1"));
            }
        }
        for (path, step) in staged() {
            match &step.wanted {
                State::File(file) if file.is_packed() => continue,
                State::File(File { place: Some(place), .. }) => script
                    .code(if step.takes_a_link() { "link_or_copy" } else { "cp -a" })
                    .word(located(place, self.store)),
                State::Link { target, .. } => script.code("ln -s --").word(Path::new(target)),
                _ => script.code("mkfifo"),
            };
            script.word(on_shelf(path)).code(" || give_up 1\n");
        }
        let (links, others): (Vec<_>, Vec<_>) = staged()
            .filter(|(_, step)| !step.is_relinked)
            .filter_map(|(path, step)| Some((path, step, step.wanted.access()?)))
            .partition(|(_, step, _)| matches!(step.wanted, State::Link { .. }));
        for (owner, paths) in
            grouped(links.iter().map(|(path, _, access)| (access.owner, on_shelf(path))))
        {
            script.batch(format!("give {owner}"), paths, "");
        }
        let by_mode = grouped(others.iter().map(|(path, _, access)| (*access, on_shelf(path))));
        self.set_access(
            script,
            by_mode.into_iter().flat_map(|(access, paths)| {
                paths.into_iter().map(move |path| (path, access, None))
            }),
        );

        // Sources become newer than any build, and keep their order among each other.
        let mut sources: Vec<_> = files()
            .filter(|(path, file, step)| {
                file.sum.is_some() && !step.is_gits && !step.is_relinked && !is_product(path, file)
            })
            .collect();
        sources.sort_by_key(|(_, file, _)| file.modified);
        let times: Vec<_> =
            sources.chunk_by(|one, other| one.1.modified == other.1.modified).collect();
        for (number, wave) in times.chunks(times.len().div_ceil(MOST_WAVES).max(1)).enumerate() {
            script.code(if number > 0 { "sleep 0.011 2>/dev/null\n" } else { "" });
            script.batch(
                "touch",
                wave.iter().copied().flatten().map(|(path, ..)| on_shelf(path)),
                "",
            );
        }
    }

    fn check(&self, script: &mut Script, steps: &BTreeMap<Path, Step>) {
        let paths = || {
            steps
                .iter()
                .filter(|(_, step)| !is_ref(step) && !step.now.is_output())
                .map(|(path, _)| path)
        };
        let rows =
            paths().filter_map(|path| self.now.rows.get(path)).filter(|row| !row.starts_with(b"d"));
        // Staging a link changes the count of links and the time of change.
        let rows = rows.map(|row| {
            bstr::join(
                " ",
                row.split_str(" ")
                    .enumerate()
                    .filter(|(at, _)| ![3, 7].contains(at))
                    .map(|(_, word)| word),
            )
        });
        script.code("echo >checked\n[ \"$({ :\n").batch("list_paths", paths(), "");
        script
            .code("} | grep -av '^[de]' | cut -d ' ' -f 1-3,5-7,9-)\" =")
            .word(bstr::join("\n", rows));
        script.code(" ] || give_up 0\n");
    }

    fn clear_away(&self, script: &mut Script, steps: &BTreeMap<Path, Step>) {
        let (mut files, mut from_the_future, mut folders) = (Vec::new(), Vec::new(), Vec::new());
        for (path, step) in steps
            .iter()
            .rev()
            .filter(|(_, step)| step.now.exists() && !is_ref(step) && !step.is_in_place())
        {
            match &step.now {
                State::Output { aside, .. } => {
                    script.code("mv").word(path).words(aside).code("\n");
                }
                State::Folder { .. } => folders.push(path),
                // Its time would pass for an edit during the restore.
                State::File(file) if file.modified > self.time + SECOND => {
                    from_the_future.push(path)
                }
                _ if !is_staged(step) => files.push(path),
                _ => {}
            }
        }
        script.batch("rm -f", from_the_future, "");
        script.batch("remove_files", files, "");
        script.batch("rmdir", folders, "2>/dev/null");
    }

    fn put_back(
        &self,
        script: &mut Script,
        steps: &BTreeMap<Path, Step>,
        shelves: &BTreeMap<Path, Path>,
    ) {
        let coming = || {
            steps
                .iter()
                .filter(|(_, step)| step.wanted.exists() && !is_ref(step) && !step.is_in_place())
        };
        let parents: BTreeSet<_> = coming().flat_map(|(path, _)| path.ancestors()).collect();
        let new_folders: BTreeSet<_> =
            coming().filter(|(_, step)| step.wanted.is_folder()).map(|(path, _)| path).collect();
        let unknown: BTreeSet<_> = parents
            .iter()
            .filter(|it| !self.now.at(it).is_folder() && !new_folders.contains(it))
            .collect();
        let mode = |folder: &Path| {
            steps
                .get(folder)
                .and_then(|step| step.wanted.access())
                .map_or(0o755, |access| access.mode | 0o700)
        };
        for run in
            Vec::from_iter(&new_folders | &unknown).chunk_by(|one, other| mode(one) == mode(other))
        {
            script.batch(format!("mkdir -p -m {:o}", mode(run[0])), run, "");
        }
        for (path, step) in coming().filter(|(_, step)| step.wanted.is_output()) {
            script
                .code("[ -e")
                .word(path)
                .code(" ] || mv")
                .words(step.wanted.place())
                .word(path)
                .code("\n");
        }
        let staged = grouped(
            coming()
                .filter(|(_, step)| is_staged(step))
                .map(|(path, _)| (path.parent().unwrap_or_default(), path)),
        );
        let (total, mut done) = (staged.values().map(Vec::len).sum::<usize>(), 0);
        for (folder, paths) in &staged {
            for paths in paths.chunks(200) {
                let files = paths.iter().map(|path| shelves[folder].join(path.name()));
                script.batch(Script::of("place_files").word(folder), files, "");
                let fifth = |count: usize| count * 5 / total;
                if total >= FILES_FOR_PROGRESS && fifth(done) < fifth(done + paths.len()) {
                    script.code(format!(
                        "progress 'restored {} of {total} files'\n",
                        done + paths.len()
                    ));
                }
                done += paths.len();
            }
        }
    }
}

fn move_ref(script: &mut Script, path: &Path, Step { now, wanted, .. }: &Step) {
    let Some((git_dir, name)) = path.as_ref_name() else { return };
    let mut git = |words: &[&[u8]]| {
        script.code("change_refs").word(&git_dir).words(words).code("\n");
    };
    if git::is_stash(path) {
        let [present, wanted] = [now, wanted].map(git::stashes);
        let staying = if wanted.ends_with(&present) { present.len() } else { 0 };
        if staying < present.len() {
            git(&[b"update-ref", b"-d", name]);
        }
        for stash in wanted.iter().rev().skip(staying) {
            let (commit, message) = stash.split_once_str(" ").unwrap_or((stash, b"stash"));
            git(&[b"update-ref", b"--create-reflog", b"-m", message, b"--", name, commit]);
        }
        return;
    }
    // Git itself checks that the ref still has the value that was observed.
    let expected: &[&[u8]] = match now {
        State::Ref { value, .. } if value.starts_with(b"ref: ") => &[],
        State::Ref { value, .. } => &[value],
        _ => &[b""],
    };
    match wanted {
        State::Ref { value, .. } => match value.strip_prefix(b"ref: ") {
            Some(target) => git(&[b"symbolic-ref", b"--", name, target]),
            None => git(&[
                &[&b"update-ref"[..], b"--no-deref", b"-m", b"reach: restored", b"--", name, value],
                expected,
            ]
            .concat()),
        },
        _ => git(&[&[&b"update-ref"[..], b"--no-deref", b"-d", b"--", name], expected].concat()),
    }
}
