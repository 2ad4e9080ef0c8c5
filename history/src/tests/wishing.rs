//! Which changes an undo or a restore of paths is about.

use std::collections::BTreeSet;

use super::{Act, Model, path, started};
use crate::choice::{Choice, Chooser};
use crate::header::Kind;
use crate::journal::{Change, Note};
use crate::path::Path;
use crate::request::Settings;
use crate::state::{Move, State};
use crate::wishes::Wishes;

fn wishes(model: &Model, choose: impl Fn(Chooser) -> crate::Result<Choice>) -> Wishes {
    let timeline = &model.timeline();
    let choice = choose(Chooser { timeline, settings: &Settings::default() }).unwrap();
    let mut wishes = Wishes::of(&choice, timeline);
    wishes.complete(timeline);
    wishes
}

/// Each path with the size that it should have, or `-` if it should go. `?` marks an optional one.
fn shown(wishes: &Wishes) -> String {
    let show = |(at, wish): (&Path, &crate::wishes::Wish)| {
        let size = if wish.wanted.exists() { wish.wanted.size().to_string() } else { "-".into() };
        format!(
            "{}:{size}{}",
            at.shown_from(&Path::new("/w")),
            if wish.is_optional { "?" } else { "" }
        )
    };
    Vec::from_iter(wishes.paths.iter().map(show)).join(" ")
}

fn with_files(names: &[&str]) -> Model {
    started(&Vec::from_iter(names.iter().map(|&name| Act::Write(name.into(), 1))))
}

fn add_to_the_last_line(model: &mut Model, change: Change) {
    model.blocks.last_mut().unwrap().changes.push(change);
}

#[test]
fn an_undo_leaves_what_was_made_unless_it_is_in_the_way_or_gits() {
    let mut model = with_files(&["lost", "file", "folder/old", ".git/config"]);
    model.line("a", |model| {
        model.put("lost", State::Absent);
        let names = ["new", "file/inside", "folder/new", "committed", ".git/MERGE_HEAD"];
        names.into_iter().for_each(|name| model.write(name, 2));
        model.act(&Act::Chmod("folder".into(), 0o700));
    });
    let mut wishes = wishes(&model, |it| it.undo(None));
    wishes.keep_only_losses(&[path("committed")].into());
    assert_eq!(
        shown(&wishes),
        ".git/MERGE_HEAD:- committed:- file:1 file/inside:- folder:0 lost:1"
    );
}

#[test]
fn only_a_branch_that_did_not_just_move_forward_takes_its_files_along() {
    let checkouts = |name: &str, before: State, how| {
        let mut model = with_files(&["a"]);
        model.line("a", |model| model.write("a", 2));
        let after = State::Ref { value: "b".into(), how };
        add_to_the_last_line(
            &mut model,
            Change::new(Path::of_ref(&path(".git"), name), before, after),
        );
        wishes(&model, |it| it.rewind(None)).checkouts()
    };
    for name in ["HEAD", "refs/heads/main"] {
        assert_eq!(checkouts(name, State::of_ref("a"), Move::Any), [path(".git")].into());
        assert_eq!(checkouts(name, State::of_ref("a"), Move::Forward), BTreeSet::new());
        assert_eq!(checkouts(name, State::Absent, Move::Any), BTreeSet::new());
    }
    assert_eq!(checkouts("refs/tags/a", State::of_ref("a"), Move::Any), BTreeSet::new());
}

#[test]
fn a_restore_takes_the_agents_work_in_a_folder_and_an_apps_file_only_by_its_name() {
    let mut model = with_files(&["d/a", "d/log", "d/gone", "other"]);
    let first = model.line("a", |model| model.write("d/a", 2));
    model.open.insert(path("d/log"));
    model
        .line("b", |model| ["d/a", "d/log", "other"].into_iter().for_each(|it| model.write(it, 3)));
    model.put("d/gone", State::Absent);
    model.scan(Kind::Between, "");
    let restore = |name, before| wishes(&model, |it| it.paths(&[path(name)], before));
    assert_eq!(shown(&restore("d", None)), "d/a:2");
    assert_eq!(Vec::from_iter(restore("d", None).left_alone.into_keys()), [path("d/log")]);
    assert_eq!(shown(&restore("d", Some(&first))), "d/a:1");
    assert_eq!(shown(&restore("d/log", None)), "d/log:1");
    assert_eq!(shown(&restore("d/log", Some(&first))), "d/log:1");
    assert_eq!(shown(&restore("d/gone", None)), "d/gone:1");
    assert_eq!(shown(&restore("d/gone", Some(&first))), "");
    assert!(restore("d/log", None).paths[&path("d/log")].is_live);
    assert!(!restore("d/a", None).paths[&path("d/a")].is_live);
}

#[test]
fn an_edit_between_two_lines_of_a_turn_is_newer_work() {
    let is_broken = |size| {
        let mut model = with_files(&["a"]);
        model.line("a", |model| model.write("a", 5));
        model.write("a", size);
        model.line("a", |model| model.write("a", 2));
        wishes(&model, |it| it.rewind(None)).paths[&path("a")].is_broken
    };
    assert_eq!([is_broken(5), is_broken(4)], [false, true]);
}

#[test]
fn what_an_interrupted_rewind_has_written_is_no_newer_work() {
    let mut model = with_files(&["a"]);
    model.line("a", |model| model.write("a", 2));
    model.rewind(None);
    model.blocks.last_mut().unwrap().notes.retain(|note| *note != Note::Done);
    let wish = &wishes(&model, |it| it.rewind(Some("a"))).paths[&path("a")];
    assert_eq!(
        (wish.left.size(), wish.explaining(&model.disk[&path("a")]).map(State::size)),
        (2, Some(1))
    );
}

#[test]
fn a_database_goes_back_to_one_moment_whoever_wrote_its_log() {
    let mut model = with_files(&["data", "data-wal", "plain.db", "log"]);
    model.write("data-wal", 2);
    model.open.extend([path("data-wal"), path("log")]);
    model.line("a", |model| {
        ["data", "plain.db"].into_iter().for_each(|name| model.put(name, State::Absent));
        model.write("log", 3);
    });
    model.write("data-wal", 4);
    let wishes = wishes(&model, |it| it.rewind(None));
    assert_eq!(shown(&wishes), "data:1 data-wal:2 plain.db:1");
    assert_eq!(wishes.databases, [path("data"), path("plain.db")].into());
    assert_eq!(Vec::from_iter(wishes.left_alone.into_keys()), [path("log")]);
}

#[test]
fn a_branch_that_comes_back_brings_the_objects_that_were_pruned_since() {
    let mut model = with_files(&[".git/objects/ab/c", "sub/.git/objects/ab/c"]);
    let removal = model.line("a", |_| {});
    let branch = Path::of_ref(&path(".git"), "refs/heads/a");
    add_to_the_last_line(&mut model, Change::new(branch, State::of_ref("abc"), State::Absent));
    model.line("b", |model| {
        model.put(".git/objects/ab/c", State::Absent);
        model.put("sub/.git/objects/ab/c", State::Absent);
    });
    assert_eq!(
        shown(&wishes(&model, |it| it.undo(Some(&removal)))),
        ".git/refs/heads/a:0 .git/objects/ab/c:1?"
    );
}
