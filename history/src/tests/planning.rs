//! What a plan does with a path, by what is wanted there, what the agent left and what is there now.
//!
//! `f1` is a file with the content 1, `r1` a ref, `x1` output, `a` output that a restore has
//! moved aside, `d` a folder, `l` a link and `-` nothing.
//! The store has a good copy of each content but 8, which is damaged, and 9, which it never held.

use super::{folder, path};
use crate::git::{self, Repositories};
use crate::observed::{Observed, Writer};
use crate::path::Path;
use crate::plan::{Planner, Step};
use crate::request::OnConflict;
use crate::state::{Access, File, State};
use crate::wishes::{Wish, Wishes};

fn state(text: &str) -> State {
    let (text, mode) = text.split_once('@').unwrap_or((text, "644"));
    let access = Access { mode: u32::from_str_radix(mode, 8).unwrap(), ..Access::default() };
    let (kind, value) = text.split_at(1);
    let number = value.parse().unwrap_or(0);
    match kind {
        "f" => State::File(File {
            access,
            size: number,
            inode: 10 + number,
            modified: 0,
            sum: Some(value.into()),
            place: (number != 9).then(|| Path::new(format!("held/{value}"))),
        }),
        "r" => State::of_ref(value),
        "s" => git::stash_of(value.chars().map(String::from)),
        "x" => State::Output { inode: number, modified: number.into(), aside: None },
        "a" => State::Output { inode: 1, modified: 1, aside: Some(Path::new("held/1")) },
        "l" => State::Link { owner: access.owner, target: "elsewhere".into() },
        "d" if mode == "644" => folder(),
        "d" => State::Folder { access, is_closed: access.mode == 0 },
        _ => State::Absent,
    }
}

/// Each part of `scene` is `PATH WANTED LEFT NOW`, `PATH NOW`, or one of the words below.
fn outcome(scene: &str) -> String {
    let (mut wishes, mut now) = (Wishes::default(), Observed::default());
    let (mut conflicts, mut is_lenient) = (OnConflict::ChangeNothing, false);
    let repositories = Repositories { git_dirs: [path(".git")].into(), has_git: true };
    for number in 1..=8 {
        let copy = state(&format!("f{}", number % 8));
        now.states.insert(Path::new(format!("/store/held/{number}")), copy);
    }
    for part in scene.split(", ") {
        match part.split(' ').collect::<Vec<_>>()[..] {
            ["force"] => conflicts = OnConflict::SaveAndOverwrite,
            ["undo"] => is_lenient = true,
            ["git"] => drop(now.states.insert(path(".git//HEAD"), state("r0"))),
            ["open", name] => {
                now.writers.insert(path(name), Writer { process: "1".into(), name: "app".into() });
            }
            ["database", name] => drop(wishes.databases.insert(path(name))),
            [how @ ("linked" | "live"), name, present] => {
                let (wish, link) =
                    (wishes.paths.get_mut(&path(name)).unwrap(), format!("links/{name}"));
                (wish.link, wish.is_live) = (Some(Path::new(&link)), how == "live");
                now.states.insert(Path::new("/store").join(link), state(present));
            }
            [name, present] => drop(now.states.insert(path(name), state(present))),
            [name, wanted, left, present] => {
                let (wanted, left, git) =
                    (state(wanted), state(left), repositories.part_of(&path(name)));
                wishes.paths.insert(path(name), Wish { wanted, left, git, ..Wish::default() });
                now.states.insert(path(name), state(present));
            }
            _ => panic!("{part}"),
        }
    }
    now.states.retain(|_, state| state.exists());
    let (wishes, now, store) = (&wishes, &now, &Path::new("/store"));
    let plan = Planner { wishes, now, store, conflicts, is_lenient }.plan();
    let name = |it: &Path| it.shown_from(&Path::new("/w"));
    let steps = plan.steps.iter().map(|(it, step)| match &step.wanted {
        _ if step.is_relinked => format!("relink {}", name(it)),
        State::Absent => format!("remove {}", name(it)),
        stash if git::is_stash(it) => {
            format!("stash {}", bstr::BString::from(git::stashes(stash).concat()))
        }
        _ => format!("put {}", name(it)),
    });
    let said = steps
        .chain(plan.conflicts.iter().map(|it| format!("conflict {}", name(it))))
        .chain(plan.in_use.keys().map(|it| format!("in use {}", name(it))))
        .chain(plan.missing.iter().map(|(it, lack)| format!("{lack:?} {}", name(it))))
        .chain(plan.outputs.iter().map(|it| format!("output {}", name(it))))
        .chain(plan.waiting.iter().map(|it| format!("wait {}", name(it))));
    Vec::from_iter(said).join(", ")
}

#[track_caller]
fn check(scenes: &[(&str, &str)]) {
    let all = scenes.iter().map(|(scene, expected)| (scene, *expected, outcome(scene)));
    assert_eq!(Vec::from_iter(all.filter(|(_, expected, found)| expected != found)), []);
}

#[test]
fn newer_work_is_overwritten_only_by_force() {
    check(&[
        ("a f1 f2 f2", "put a"),
        ("a - f2 f2", "remove a"),
        ("a f1 f2 f1", ""),
        ("a f1 f2 f3", "conflict a"),
        ("a f1 f2 f3, undo", "conflict a"),
        ("a f1 f2 f3, force", "put a, conflict a"),
        ("a f1 f2 f1@600", "conflict a"),
        ("a f1 f2 -", "conflict a"),
        ("a f1 f2 -, undo", "put a"),
        ("a f1 f2 f3, b f1 f2 f2", "put b, conflict a"),
    ]);
}

#[test]
fn a_folder_stays_for_the_newer_work_in_it() {
    check(&[
        ("a - d d, a/b - f1 f1", "remove a, remove a/b"),
        ("a - d d, a/b - f1 f1, a/c f2", "remove a/b"),
        ("a - d d, a/b - d d, a/b/c f2, force", ""),
        ("a - d d@700", "remove a"),
        ("a d d@700 d@750", ""),
        ("a d d@700 d@700", "put a"),
        ("a f1 f2 d", "conflict a"),
        ("a f1 d d, a/c f2", "conflict a/c"),
        ("a f1 d d, a/b - f1 f1, a/c f2, force", "put a, conflict a/c"),
        ("a d@0, a/b f1 - -", "wait a/b"),
    ]);
}

#[test]
fn nothing_is_written_through_a_link() {
    check(&[
        ("a l, a/b f1 - f2", "conflict a"),
        ("a l, a/b f1 - f2, force", "put a, put a/b, conflict a"),
        ("a l, a/b - f2 f2", ""),
        ("a d l l, a/b f1 - f2", "put a, put a/b"),
        ("a d, a/b f1 - -", "put a/b"),
    ]);
}

#[test]
fn what_the_store_lacks_is_named_and_a_hard_link_serves_only_while_it_is_whole() {
    check(&[
        ("a f9 - -", "NotHeld a"),
        ("a f8 - -", "Damaged a"),
        ("a f9 f9@600 f9@600", "put a"),
        ("a f9 - -, linked a f9", "relink a"),
        ("a f9 - -, linked a f12", "NotHeld a"),
        ("a f9 - -, live a f12", "relink a"),
        ("a f9 - -, live a f2", "NotHeld a"),
        ("a f9 - f12, live a f12", ""),
        ("a f2 f3 f3, linked a f3", "put a"),
    ]);
}

#[test]
fn an_open_file_is_never_replaced() {
    check(&[
        ("a f1 f2 f2, open a", "in use a"),
        ("a f1 f2 f3, open a, force", "in use a"),
        ("a f1 f1@600 f1@600, open a", "put a"),
        ("a - x1 x1, open a/log", "in use a"),
        ("a f1 d d, open a/log", "in use a"),
        ("a f1 f2 f2, b f1 f2 f2, open b", "put a, in use b"),
        ("a f1 f2 f2, database a, open a-shm", "in use a"),
    ]);
}

#[test]
fn output_is_named_unless_it_only_moved() {
    check(&[
        ("out x1 - -", "output out"),
        ("out x1 x2 x2", "output out"),
        ("out - x1 x1", "remove out"),
        ("out x1 - -, old - x1 x1", "remove old, put out"),
        ("out x1 - -, old - x2 x2", "remove old, output out"),
        ("out x1 - x3, old - x1 x1", "remove old, output out"),
        ("out x1 d d", ""),
        ("out a - -", "put out"),
        ("out a - x2", ""),
        ("out d x1 d", "output out"),
    ]);
}

#[test]
fn a_databases_files_move_together() {
    check(&[
        ("a f1 f2 f2, a-wal f3 f4 f4, a-shm f5, database a", "put a, remove a-shm, put a-wal"),
        ("a f1 - -, a-wal f4, database a", "put a, remove a-wal"),
        ("a f1 f2 f2, a-wal f4, database a", "put a"),
        ("a f1 f2 f2, a-wal f3 f4 f5, database a", "conflict a-wal"),
        ("a f1 f2 f2, a-wal f9 f4 f4, database a", "NotHeld a"),
        ("a f1 f2 f1, a-shm f3 f4 f4, database a", ""),
        ("a f1 - -, a-wal f3 - -, database a, live a f2, live a-wal f4", "relink a, relink a-wal"),
        ("a f1 - -, a-wal f3 f4 f4, database a, live a f2", "relink a"),
        ("a f1 - -, a-wal f3 - -, database a, live a f2", "put a, put a-wal"),
        ("a f1 - -, a-wal f3 - -, database a, live a-wal f4", "put a, put a-wal"),
    ]);
}

#[test]
fn git_keeps_what_does_no_harm() {
    check(&[
        ("git, .git//refs/heads/a r1 r2 r2", "put .git/refs/heads/a"),
        ("git, .git//refs/heads/a r1 r2 r3", "conflict .git/refs/heads/a"),
        (".git//refs/heads/a r1 - -, .git//refs/remotes/a r1 - -", "wait .git/refs/heads/a"),
        (".git/HEAD f1 - -", "put .git/HEAD"),
        ("git, .git/packed-refs f1 f2 f2", ""),
        ("git, .git/refs/tags d - -", "put .git/refs/tags"),
        (".git/index.lock f1 - -", ""),
        (".git/objects/a - f1 f1", ""),
        (".git/objects/a f1 f2 -", "put .git/objects/a"),
        (".git/objects/a f1 f2 f2", "put .git/objects/a"),
        (".git/objects/a f1 f2 f3", ""),
        (".git/index f1 f2 f3", "conflict .git/index"),
        (".git/index f1 f2 f3, undo", ""),
        (".git/index f1 f2 f2, undo", "put .git/index"),
        (".git/index f1 f2 f3, undo, force", "put .git/index, conflict .git/index"),
        ("git, .git//refs/stash s21 s1 s1", "stash 21"),
        ("git, .git//refs/stash s21 s1 s31", "stash 231"),
        ("git, .git//refs/stash s21 s1 s23", ""),
        ("git, .git//refs/stash s1 s21 s321", "stash 31"),
        ("git, .git//refs/stash s1 s21 s321, undo", ""),
    ]);
}

#[test]
fn a_new_repository_goes_unless_somebody_has_committed_to_it() {
    let made = "git, .git - d d, .git/index - f1 f2, .git//refs/remotes/a - r1 r2";
    check(&[
        (&format!("{made}, .git//refs/heads/a - r1 r1"), "remove .git, remove .git/index"),
        (&format!("{made}, .git//refs/heads/a - r1 r2"), "conflict .git/refs/heads/a"),
        (&format!("{made}, .git/objects d"), "remove .git"),
    ]);
}

#[test]
fn a_step_copies_unless_the_very_file_or_a_huge_one_comes_back() {
    let step =
        |now, wanted| Step { now, wanted, is_relinked: false, is_listed: true, is_gits: false };
    let takes_a_link = |size, place| {
        let file = File { size, place: Some(Path::new(place)), ..File::default() };
        step(State::Absent, State::File(file)).takes_a_link()
    };
    assert!(takes_a_link(257 << 20, "/annex/a"));
    assert!(!takes_a_link(256 << 20, "/annex/a") && !takes_a_link(257 << 20, "held/a"));
    assert!(Step { is_relinked: true, ..step(State::Absent, state("f1")) }.takes_a_link());
    let is_only_its_owner = |now| step(state(now), state("f1")).is_only_its_owner();
    assert_eq!(["f1", "f1@600", "f2"].map(is_only_its_owner), [true, false, false]);
}
