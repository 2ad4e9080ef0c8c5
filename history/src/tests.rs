//! The whole way from changes to a restore, on a workspace that is only a map.

mod attributing;
mod evicting;
mod planning;
mod wishing;

use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::attribution::{Author, Surroundings};
use crate::choice::{Choice, Chooser};
use crate::evict::{Usage, evict};
use crate::git::{Part, Repositories};
use crate::header::{Header, Kind};
use crate::journal::{Block, Change, Journal, Note};
use crate::observed::{Observed, Writer};
use crate::path::Path;
use crate::plan::{Missing, Plan, Planner};
use crate::request::{OnConflict, Settings};
use crate::state::{Access, File, State};
use crate::timeline::{Status, Timeline};
use crate::wishes::Wishes;

type Disk = BTreeMap<Path, State>;

#[derive(Clone, Default)]
struct Model {
    disk: Disk,
    scanned: Disk,
    blocks: Vec<Block>,
    /// Every content that there ever was.
    copies: Disk,
    open: BTreeSet<Path>,
}

#[derive(Clone, Debug)]
enum Act {
    Write(String, u8),
    Chmod(String, u32),
    Link(String, u8),
    Folder(String),
    Remove(String),
}

fn path(name: &str) -> Path {
    Path::new(format!("/w/{name}"))
}

fn folder() -> State {
    State::Folder { access: Access { mode: 0o755, ..Access::default() }, is_closed: false }
}

fn changes(from: &Disk, to: &Disk) -> Vec<Change> {
    let at = |disk: &Disk, path| disk.get(path).cloned().unwrap_or_default();
    let paths: BTreeSet<_> = from.keys().chain(to.keys()).collect();
    let all = paths.into_iter().map(|path| Change::new(path.clone(), at(from, path), at(to, path)));
    all.filter(|change| !change.before.is_same(&change.after)).collect()
}

impl Model {
    fn put(&mut self, name: &str, state: State) {
        for around in path(name).ancestors() {
            self.disk.insert(
                around.clone(),
                self.disk.get(&around).filter(|it| it.is_folder()).cloned().unwrap_or(folder()),
            );
        }
        self.disk.retain(|it, _| !it.is_within(&path(name)));
        self.disk.extend(state.exists().then(|| (path(name), state)));
    }

    fn write(&mut self, name: &str, size: u64) {
        let (sum, access) = (Some(size.to_string()), Access { mode: 0o644, ..Access::default() });
        let file = File {
            access,
            size,
            inode: 7,
            modified: 0,
            sum,
            place: Some(Path::new(format!("held/{size}"))),
        };
        self.copies.insert(Path::new(format!("/store/held/{size}")), State::File(file.clone()));
        self.put(name, State::File(file));
    }

    fn act(&mut self, act: &Act) {
        match act {
            Act::Write(name, size) => self.write(name, (*size).into()),
            Act::Link(name, to) => self.put(
                name,
                State::Link { owner: Default::default(), target: to.to_string().into() },
            ),
            Act::Folder(name) => self.put(name, folder()),
            Act::Remove(name) if self.disk.contains_key(&path(name)) => {
                self.put(name, State::Absent)
            }
            Act::Chmod(name, mode) => {
                if let Some(State::File(File { access, .. }) | State::Folder { access, .. }) =
                    self.disk.get_mut(&path(name))
                {
                    access.mode = *mode;
                }
            }
            Act::Remove(_) => {}
        }
    }

    fn scan(&mut self, kind: Kind, turn: &str) -> String {
        let id = self.blocks.len().to_string();
        let mut changes = changes(&self.scanned, &self.disk);
        changes.iter_mut().for_each(|change| change.was_open = self.open.contains(&change.path));
        let header = Header { id: id.clone(), turn: turn.into(), kind, ..Header::default() };
        self.blocks.push(Block {
            time: self.blocks.len() as i64 * 86_400,
            header,
            notes: Vec::new(),
            changes,
        });
        self.scanned = self.disk.clone();
        id
    }

    fn line(&mut self, turn: &str, run: impl FnOnce(&mut Self)) -> String {
        self.scan(Kind::Between, "");
        run(self);
        self.scan(Kind::Command, turn)
    }

    fn observed(&self) -> Observed {
        let writer = Writer { process: "1".into(), name: "app".into() };
        Observed {
            states: self.disk.clone().into_iter().chain(self.copies.clone()).collect(),
            writers: self.open.iter().map(|path| (path.clone(), writer.clone())).collect(),
            ..Observed::default()
        }
    }

    /// Through the journal's text, and with what has changed since the last scan.
    fn timeline(&self) -> Timeline {
        let text = Journal { blocks: self.blocks.clone(), is_damaged: false }.to_bytes("1");
        let mut blocks = Journal::parse(&text).blocks;
        assert_eq!(blocks, self.blocks);
        let header = Header { kind: Kind::Between, ..Header::default() };
        blocks.push(Block {
            header,
            changes: changes(&self.scanned, &self.disk),
            ..Block::default()
        });
        let surroundings = Surroundings {
            workspace: Path::new("/w"),
            observed: self.observed(),
            ..Surroundings::default()
        };
        Timeline::new(blocks, Repositories::default(), &surroundings)
    }

    fn plan(&self, id: Option<&str>) -> Option<(Choice, Plan)> {
        let timeline = self.timeline();
        let choice =
            Chooser { timeline: &timeline, settings: &Settings::default() }.rewind(id).ok()?;
        let mut wishes = Wishes::of(&choice, &timeline);
        wishes.complete(&timeline);
        let (now, store) = (&self.observed(), &Path::new("/store"));
        let plan = Planner {
            wishes: &wishes,
            now,
            store,
            conflicts: OnConflict::ChangeNothing,
            is_lenient: false,
        }
        .plan();
        Some((choice, plan))
    }

    /// Returns the id of its entry.
    fn rewind(&mut self, id: Option<&str>) -> Option<String> {
        let (choice, plan) = self.plan(id)?;
        assert_eq!(Plan { steps: BTreeMap::new(), ..plan.clone() }, Plan::default());
        let (timeline, id) = (self.timeline(), self.blocks.len().to_string());
        let subjects =
            choice.entries.iter().map(|&at| Note::Back(timeline.entries[at].header.id.clone()));
        let header =
            Header { id: id.clone(), turn: id.clone(), kind: Kind::Rewind, ..Header::default() };
        let mut block =
            Block { header, notes: subjects.chain([Note::Done]).collect(), ..Block::default() };
        for (path, step) in plan.steps {
            self.disk.remove(&path);
            self.disk.extend(step.wanted.exists().then(|| (path.clone(), step.wanted.clone())));
            block.changes.push(Change::new(path, step.now, step.wanted));
        }
        self.blocks.push(block);
        Some(id)
    }

    fn usage(&self) -> Usage {
        let sizes =
            self.copies.values().filter_map(|copy| Some((copy.place()?.clone(), copy.size())));
        Usage {
            sizes: sizes.collect(),
            current: self.disk.values().filter_map(State::place).cloned().collect(),
            overhead: 0,
        }
    }
}

fn acts() -> impl Strategy<Value = Vec<Act>> {
    let name = || "[ab](/[ab]){0,2}";
    let act = prop_oneof![
        3 => (name(), 0..6u8).prop_map(|(name, size)| Act::Write(name, size)),
        1 => (name(), prop_oneof![Just(0o700), Just(0o750)]).prop_map(|(name, mode)| Act::Chmod(name, mode)),
        1 => (name(), 0..2u8).prop_map(|(name, to)| Act::Link(name, to)),
        1 => name().prop_map(Act::Folder),
        2 => name().prop_map(Act::Remove),
    ];
    prop::collection::vec(act, 0..5)
}

fn turns() -> impl Strategy<Value = Vec<Vec<Vec<Act>>>> {
    prop::collection::vec(prop::collection::vec(acts(), 1..3), 1..4)
}

fn started(start: &[Act]) -> Model {
    let mut model = Model::default();
    model.put("kept", folder());
    start.iter().for_each(|act| model.act(act));
    Model { scanned: model.disk.clone(), ..model }
}

/// Returns the disk before each turn.
fn play(model: &mut Model, turns: &[Vec<Vec<Act>>], meanwhile: impl Fn(&mut Model)) -> Vec<Disk> {
    let play_turn = |(number, lines): (usize, &Vec<Vec<Act>>)| {
        let before = model.disk.clone();
        for acts in lines {
            meanwhile(model);
            model.line(&format!("a{number}"), |model| {
                acts.iter().for_each(|act| model.act(act));
                meanwhile(model);
            });
        }
        before
    };
    turns.iter().enumerate().map(play_turn).collect()
}

fn write_as_an_app(model: &mut Model) {
    let size = model.disk.get(&path("app.log")).map_or(100, |log| log.size() + 1);
    model.open.insert(path("app.log"));
    model.write("app.log", size);
    model.write(&format!("kept/upload-{size}"), 1);
}

proptest! {
    #![proptest_config(Config { cases: 400, rng_seed: RngSeed::Fixed(20), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_rewind_gives_the_start_and_rewinding_that_gives_the_end(start in acts(), turns in turns(), pick in 0..3usize) {
        let mut model = started(&start);
        let (before, end) = (play(&mut model, &turns, |_| {}), model.disk.clone());
        let turn = pick % turns.len();
        let rewind = model.rewind(Some(&format!("a{turn}")));
        prop_assert_eq!(changes(&before[turn], &model.disk), []);
        model.rewind(rewind.as_deref());
        prop_assert_eq!(changes(&end, &model.disk), []);
        while model.rewind(None).is_some() {}
        prop_assert_eq!(changes(&before[0], &model.disk), []);
    }

    #[test]
    fn beside_an_app_looking_changes_nothing_and_its_files_stay(start in acts(), turns in turns(), looks in 0..3usize) {
        let mut model = started(&start);
        let before = play(&mut model, &turns, write_as_an_app);
        let mut watched = model.clone();
        for _ in 0..looks {
            write_as_an_app(&mut model);
            write_as_an_app(&mut watched);
            watched.plan(None);
            // Even a look that took a checkpoint would make no difference.
            watched.scan(Kind::Between, "");
        }
        prop_assert_eq!(model.plan(None).map(|it| it.1), watched.plan(None).map(|it| it.1));
        prop_assert!(watched.timeline().entries.iter().all(|entry| entry.status == Status::Kept));
        let mut expected = before[0].clone();
        expected.extend(model.disk.clone().into_iter().filter(|(it, _)| *it == path("app.log") || it.is_within(&path("kept"))));
        watched.rewind(Some("a0"));
        prop_assert_eq!(changes(&expected, &watched.disk), []);
    }

    #[test]
    fn after_an_eviction_a_turn_comes_back_whole_or_says_what_is_missing(start in acts(), turns in turns(), room in 0..12u64) {
        let mut model = started(&start);
        let before = play(&mut model, &turns, |_| {});
        let newest = model.plan(None);
        let eviction = evict(&model.timeline(), &model.usage(), room, 0, 0);
        let mut journal = Journal { blocks: model.blocks.clone(), is_damaged: false };
        eviction.apply_to(&mut journal);
        model.copies.retain(|_, copy| copy.place().is_some_and(|place| !eviction.places.contains(place)));
        model.blocks = journal.blocks;
        let wanted = |plan: Option<(Choice, Plan)>| plan.map(|(_, plan)| plan.steps.into_iter().map(|(path, step)| (path, step.wanted)).collect::<Vec<_>>());
        prop_assert_eq!(wanted(model.plan(None)), wanted(newest));
        for (turn, before) in before.iter().enumerate() {
            let Some((_, plan)) = model.plan(Some(&format!("a{turn}"))) else { continue };
            prop_assert!(plan.missing.values().all(|lack| *lack == Missing::NotHeld));
            if plan.missing.is_empty() {
                prop_assert_eq!(plan.steps.len(), changes(before, &model.disk).len());
            }
        }
    }

    #[test]
    fn any_text_is_a_journal(lines in prop::collection::vec("[ECNOLJ.]?(\x1f(f 644 0:0 1 2 3.5 - -|x 0 0:0 0 0 9{30} a b|/w/a|1|command|.{0,3})){0,5}", 0..12)) {
        let journal = Journal::parse(lines.join("\n").as_bytes());
        let ends = lines.iter().filter(|line| *line == ".").count();
        prop_assert!(Timeline::new(journal.blocks, Repositories::default(), &Surroundings::default()).entries.len() <= ends);
    }
}

#[test]
fn a_block_that_was_cut_short_counts_for_nothing() {
    let mut model = started(&[]);
    model.line("a", |model| model.write("a", 1));
    let text = Journal { blocks: model.blocks.clone(), is_damaged: false }.to_bytes("1");
    for length in text.len() - 60..text.len() - 1 {
        let journal = Journal::parse(&[&text[..length], &model.blocks[1].to_bytes()].concat());
        assert_eq!(
            journal,
            Journal { blocks: model.blocks.clone(), is_damaged: false },
            "{length}"
        );
    }
    assert!(
        Journal::parse(b"").is_damaged && Journal::parse(&[&text[..], b"\0\0"].concat()).is_damaged
    );
}

#[test]
fn a_persons_edit_is_a_conflict_and_an_apps_is_not() {
    let mut model = started(&[Act::Write("notes".into(), 5), Act::Write("log".into(), 1)]);
    model.line("a", |model| {
        [("notes", 3), ("log", 2)].into_iter().for_each(|(name, size)| model.write(name, size))
    });
    [("notes", 4), ("log", 3)].into_iter().for_each(|(name, size)| model.write(name, size));
    let authors: Vec<_> = model.timeline().rows_of(1).map(|row| row.author).collect();
    assert_eq!(authors, [Author::Other, Author::Agent]);
    assert_eq!(model.plan(None).unwrap().1.conflicts, [path("notes")].into());
}

#[test]
fn a_database_comes_back_with_its_log_or_not_at_all() {
    let mut model = started(&[Act::Write("a.db".into(), 1), Act::Write("a.db-wal".into(), 2)]);
    model.line("a", |model| {
        ["a.db", "a.db-wal"].into_iter().for_each(|name| model.put(name, State::Absent))
    });
    assert_eq!(model.plan(None).unwrap().1.steps.len(), 2);
    model.copies.remove(&Path::new("/store/held/2"));
    let plan = model.plan(None).unwrap().1;
    assert_eq!((plan.steps.len(), plan.missing), (0, [(path("a.db"), Missing::Damaged)].into()));
}

#[test]
fn a_submodule_may_have_any_name() {
    let repositories = Repositories { git_dirs: [path(".git/modules/logs")].into(), has_git: true };
    let part = |name| repositories.part_of(&path(name)).map(|(_, part)| part);
    assert_eq!(
        [".git/modules/logs/index", ".git/logs/HEAD", "logs/index"].map(part),
        [Some(Part::Index), Some(Part::Reflog), None]
    );
}

#[test]
fn every_note_and_second_name_survives_a_rewrite_of_the_journal() {
    use Note::*;
    let plain =
        [Beside, Unended, Blind, Converted, RulesOnly, Undone, Whole, Forced, Done, Incomplete];
    let notes =
        plain.into_iter().chain([Until(5), Pushed("a b".into()), Back("1".into())]).collect();
    let change = Change::new(path("a"), folder(), State::Absent);
    let changes = vec![Change { link: Some(Path::new("links/1")), was_open: true, ..change }];
    let journal = Journal {
        blocks: vec![Block {
            time: 0,
            header: Header { id: "1".into(), ..Header::default() },
            notes,
            changes,
        }],
        is_damaged: false,
    };
    assert_eq!(Journal::parse(&journal.to_bytes("1")), journal);
    assert_eq!(Note::parse(b"ended f 644 0:0 1 0 7 2.5 3.5 /a"), Some(Until(2_500_000_000)));
}

#[test]
fn a_change_is_held_by_a_copy_a_second_name_or_the_file_itself() {
    let file = |size| State::File(File { size, ..File::default() });
    let lost = Change::new(path("a"), file(1), file(2));
    let mut copied = lost.clone();
    copied.before.set_place(Some(Path::new("held/1")));
    let linked = Change { link: Some(Path::new("links/1")), ..lost.clone() };
    let unchanged = Change { after: file(1), ..lost.clone() };
    assert_eq!([lost, copied, linked, unchanged].map(|it| it.is_held()), [false, true, true, true]);
}
