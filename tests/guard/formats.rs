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
    world.read("test -s local.db && reach trash purge");
    assert_eq!(world.read("git for-each-ref refs/reach; ls .git/reach"), "");
}

#[test]
fn a_rewind_goes_through_it() {
    let world = with_trash_of_format_1();
    world.run("touch new").succeeds();
    world.read("reach rewind $(reach trash list | sed -n '2s/ .*//p') && test ! -e new");
    assert_eq!(world.read(RESTORED), EXPECTED);
}

/// The fixture's project and its store of format 2, after these lines: `git branch -D experiment; git
/// stash drop`, a script that has git prune its objects, `rm -r notes; ln -s docs manual`, `sed -i d
/// notes.txt; chmod 600 README.md`, a commit on a new branch, `rm local.db` which was undone, `touch
/// stray` which was rewound, and under the hook `rm .env`.
fn with_store_of_format_2() -> (World, String) {
    let world = World::new();
    let start = world.state();
    let sample = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guard/data/format-2.tar.gz");
    world.read(&format!(
        "set -e; rm -rf ~/project; cd /world; tar -xzf {}; mkdir -p ~/.local/state/reach
         mv state/reach/machine ~/.local/state/reach/machine-$(head -c 8 /etc/machine-id 2>/dev/null || :)
         printf '[defaults]\\ntrash_expiry_days = 99999' > /state/config.toml",
        world.save(&std::fs::read(sample).unwrap())
    ));
    (world, start)
}

const REWIND_ALL: &str = "reach rewind $(reach trash list | sed -n '2s/ .*//p')";

#[test]
fn a_store_of_format_2_opens_whole() {
    let (world, start) = with_store_of_format_2();
    world.read("reach exec touch new");
    world
        .reach("history")
        .says("rm local.db' (undone)")
        .says("docs/api.md' (rewound)")
        .says("deleted  .env");
    world.reach("diff -- notes").says("-keep:notes-todo");
    world.read(REWIND_ALL);
    world.assert_state(&start, "");
    world.read("git fsck --no-dangling && ! ls -d ~/.local/state/reach/*/world/home/project/.reach-store/format-2");
}

#[test]
fn a_conversion_that_is_killed_at_any_step_starts_again() {
    let (world, start) = with_store_of_format_2();
    let killed =
        (1..80).take_while(|&limit| world.killed_after(limit, "reach history").status != 0).count();
    assert!((5..79).contains(&killed), "{killed}");
    world.read(REWIND_ALL);
    world.assert_state(&start, "");
}

#[test]
fn a_newer_store_is_left_alone() {
    let world = World::new();
    world.run("rm .env").succeeds();
    world.read("for store in ~/.local/state/reach/*/world/home/project/.reach-store; do echo 4 > $store/format; done");
    world.undo().fails_with("a newer reach");
}

#[test]
fn the_manual_has_the_current_rules() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/rules.md");
    reach_testkit::assert_generated(page, &reach_guard::rules::manual());
}
