//! What the store gives up. A file's size names its copy, and each scan is a day after the last.

use super::{Act, Model, path, started};
use crate::evict::{Eviction, Usage, evict, retention};
use crate::header::{Kind, Operator, Retention};
use crate::journal::Journal;
use crate::path::Path;
use crate::state::State;

fn with_files(files: &[(&str, u8)]) -> Model {
    started(&Vec::from_iter(files.iter().map(|&(name, size)| Act::Write(name.into(), size))))
}

/// The places that go, and the ids of the entries that go.
fn shown(Eviction { places, entries }: Eviction) -> [String; 2] {
    [
        Vec::from_iter(places.iter().map(Path::to_string)).join(" "),
        Vec::from_iter(entries).join(" "),
    ]
}

#[test]
fn the_old_goes_before_the_new_and_the_big_before_the_small() {
    let mut model = with_files(&[("big", 100), ("small", 2), ("later", 50), ("last", 60)]);
    for (turn, names) in [("a", &["big", "small"][..]), ("b", &["later"]), ("c", &["last"])] {
        model.line(turn, |model| names.iter().for_each(|name| model.put(name, State::Absent)));
    }
    let evicted =
        |room, days| shown(evict(&model.timeline(), &model.usage(), room, days, 6 * 86_400));
    assert_eq!(evicted(212, 0), ["", ""]);
    assert_eq!(evicted(112, 0), ["held/100", ""]);
    assert_eq!(evicted(110, 0), ["held/100 held/2", "0 1"]);
    assert_eq!(evicted(999, 5), ["", "0"]);
    assert_eq!(evicted(999, 4), ["held/100 held/2", "0 1"]);
    assert_eq!(evicted(110, 4), ["held/100 held/2", "0 1"]);
    assert_eq!(evicted(60, 4), ["held/100 held/2 held/50", "0 1 2 3"]);
    assert_eq!(evicted(0, 0), ["held/100 held/2 held/50", "0 1 2 3"]);
}

#[test]
fn an_apps_copies_go_first_and_the_present_files_never() {
    let mut model = with_files(&[("a", 1), ("b", 2), ("state", 50)]);
    model.line("a", |model| model.put("a", State::Absent));
    model.write("state", 51);
    model.line("b", |model| model.write("b", 3));
    let mut usage = model.usage();
    usage.sizes.insert(Path::new("held/unknown"), 7);
    let evicted = |room| shown(evict(&model.timeline(), &usage, room, 0, 0));
    assert_eq!(evicted(53), ["held/unknown", ""]);
    assert_eq!(evicted(52), ["held/50 held/unknown", ""]);
    assert_eq!(evicted(0), ["held/1 held/50 held/unknown", "0 1"]);
    let usage = Usage { overhead: 1000, ..usage };
    assert_eq!([usage.present(), usage.total()], [1054, 1114]);
}

#[test]
fn the_newest_turn_keeps_its_start_and_the_start_of_its_last_line() {
    let mut model = with_files(&[("a", 1)]);
    (2..=5).for_each(|size| drop(model.line("a", |model| model.write("a", size))));
    model.line("only reads", |_| {});
    assert_eq!(shown(evict(&model.timeline(), &model.usage(), 0, 0, 0)), ["held/2 held/3", ""]);
}

#[test]
fn a_transaction_goes_with_its_entry() {
    let mut model = with_files(&[("a", 1)]);
    let id = model.line("a", |_| {});
    model.line("b", |model| model.put("a", State::Absent));
    let mut usage = model.usage();
    usage.sizes.insert(path(&format!(".reach-trash/{id}")), 9);
    let evicted = |room| shown(evict(&model.timeline(), &usage, room, 0, 0));
    assert_eq!(evicted(10), ["", ""]);
    assert_eq!(evicted(9), ["/w/.reach-trash/1", "0 1"]);
}

#[test]
fn the_journal_forgets_what_went_and_all_but_a_sample_of_an_apps_new_files() {
    let mut model = with_files(&[("up/old", 1)]);
    let fill =
        |model: &mut Model, folder| (0..30).for_each(|n| model.write(&format!("{folder}/{n}"), 2));
    model.scan(Kind::Command, "a");
    fill(&mut model, "up");
    model.put("up/old", State::Absent);
    model.line("b", |model| fill(model, "kept"));
    let mut journal = Journal { blocks: model.blocks, is_damaged: false };
    Eviction { entries: ["0".into()].into(), places: [Path::new("held/1")].into() }
        .apply_to(&mut journal);
    assert_eq!(Vec::from_iter(journal.blocks.iter().map(|it| it.changes.len())), [21, 30]);
    let places = journal.blocks.iter().flat_map(|it| &it.changes).flat_map(|it| it.places());
    assert_eq!(Vec::from_iter(places), [&Path::new("held/2"); 50]);
}

#[test]
fn the_most_generous_operator_decides_what_is_kept() {
    let mut model = started(&[]);
    model.line("a", |model| model.write("a", 1));
    let header = &mut model.blocks[1].header;
    (header.operator.key, header.retention) =
        ("one".into(), Some(Retention { days: 30, budget_kib: Some(9) }));
    let wanted = |key: &str, days| {
        let own = Operator { key: key.into(), name: String::new() };
        retention(&model.timeline(), (&own, Retention { days, budget_kib: Some(2) }), 5)
    };
    assert_eq!(
        [wanted("other", 1), wanted("one", 1), wanted("other", 0)],
        [(30, 9), (1, 2), (0, 9)]
    );
}
