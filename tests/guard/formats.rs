//! What earlier releases stored, and the pages that are made from the rule tables.

use crate::world::World;

/// The sample is the fixture's project after these lines, run by the release of format 1: `git branch
/// -D experiment; git stash drop`, `rm -r notes`, `sed -i d notes.txt`, `git reset --hard HEAD~1` with a
/// staged line in README.md, and under the hook `rm .env`.
fn with_trash_of_format_1() -> World {
    let mut world = World::new();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guard/data/format-1.tar.gz");
    world.read(&format!(
        "cd; rm -rf project; tar -xzf {}",
        world.save(&std::fs::read(sample).unwrap())
    ));
    world.policy.expiry_days = 0;
    world.read("printf '[defaults]\\ntrash_expiry_days = 99999' > /state/config.toml");
    world
}

const RESTORED: &str =
    "cat .env notes.txt notes/todo.md; git log -1 --format=%s; git log -1 --format=%s experiment
    git diff --cached | tail -n 1; git stash show -p | tail -n 1; tail -n 1 src/main.py";
const EXPECTED: &str = "TOKEN=keep:dotenv\nkeep:notes-txt\nkeep:notes-todo\nunpushed\nunmerged work\n+staged\n+# keep:stash\n# keep:main-edit\n";

#[test]
fn trash_of_format_1_is_in_the_same_timeline() {
    let world = with_trash_of_format_1();
    world.run("rm local.db").succeeds();
    let list = world.read("reach trash list");
    assert!(
        list.find("rm -r notes") < list.find("rm local.db") && list.matches(" kept ").count() == 6,
        "{list}"
    );
    world.sh("reach history").says("rm -r notes'\n      kept     notes\n");
    for _ in 0..6 {
        world.undo().succeeds();
    }
    assert_eq!(world.read(RESTORED), EXPECTED);
    world.read("test -s local.db; reach trash purge");
    assert_eq!(world.read("git for-each-ref refs/reach; ls .git/reach"), "");
}

#[test]
fn a_rewind_goes_through_it() {
    let world = with_trash_of_format_1();
    world.run("touch new").succeeds();
    world.read("reach rewind $(reach trash list | sed -n '2s/ .*//p'); test ! -e new");
    assert_eq!(world.read(RESTORED), EXPECTED);
}

#[test]
fn a_newer_store_is_left_alone() {
    let world = World::new();
    world.run("rm .env").succeeds();
    world.read("for store in ~/.local/state/reach/*/world/home/project/.reach-store; do echo 3 > $store/format; done");
    world.undo().fails_with("a newer reach");
}

#[test]
fn the_manual_has_the_current_rules() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md");
    reach_testkit::assert_generated(page, &reach_guard::rules::manual());
}
