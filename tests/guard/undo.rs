//! What `undo` gives back.

use std::path::Path;

use crate::checkpoints::ODD_FILES;
use crate::world::World;
use reach_guard::Decision;

#[test]
fn restores_modes_links_and_any_name() {
    let [world, in_the_annex] = [World::new(), World::uncovered()];
    world.read(ODD_FILES);
    in_the_annex.read(ODD_FILES);
    for line in [
        "rm -rf odd",
        "cd odd && rm -rf -- *",
        "find odd -delete",
        "for f in odd/[a*e-]* odd/new* odd/c*; do [ ! -f \"$f\" ] || cp README.md \"$f\"; done",
    ] {
        assert_eq!(world.round_trip(line).decision, Decision::Relocate, "{line}");
        assert_eq!(in_the_annex.round_trip(line).decision, Decision::Relocate, "{line}");
    }
    world.round_trip("git clean -fdq odd/*");
    world.round_trip(b"rm odd/caf\xe9\x01");
    world.read("git add odd && git commit -qm odd && for f in odd/[a*e-]* odd/new* odd/c*; do [ ! -f \"$f\" ] || echo more >> \"$f\"; done");
    world.round_trip("git checkout -- odd");
}

#[test]
fn restores_the_first_version_from_a_line() {
    let worlds = World::of_each_kind();
    for line in [
        "echo 1 > notes.txt; echo 2 > notes.txt; rm notes.txt",
        "echo 1 > src/main.py; rm -r src",
        "rm -r src/legacy src notes/todo.md notes",
        "mv notes.txt local.db",
        "sed -i d src/*.py",
        "ln -sfn docs data",
    ] {
        worlds.iter().for_each(|world| drop(world.round_trip(line)));
    }
}

#[test]
fn restores_branches_stashes_commits_and_the_index() {
    let world = World::new();
    world.read("git add docs/guide.md; echo again >> docs/guide.md; git tag -am note v1");
    for line in [
        "git reset -q --hard HEAD~2",
        "git checkout -qf experiment",
        "git switch -q --discard-changes -C experiment HEAD~1",
        "git checkout HEAD~2 -- README.md docs",
        "git rm -qrf src",
        "git branch -D experiment merged-fix",
        "git tag -d v1",
        "git stash clear && git gc -q --prune=now",
    ] {
        assert_eq!(world.round_trip(line).decision, Decision::Snapshot, "{line}");
    }
}

#[test]
fn keeps_an_ignored_file_that_a_checkout_replaces() {
    let world = World::new();
    world.read("git stash -q; git checkout -q experiment; mv .env own; echo theirs > .env; git add -f .env; git commit -qm env");
    world.read("git checkout -q main; mv own .env");
    world.round_trip("git reset -q --hard experiment");
}

#[test]
fn never_overwrites_newer_work_and_force_saves_it() {
    World::of_each_kind().iter().for_each(saves_newer_work);
}

fn saves_newer_work(world: &World) {
    world.run("rm -r notes; echo 1 > notes.txt").succeeds();
    world.read("echo newer > notes.txt");
    let before = world.state();
    let refused = world.undo();
    assert_eq!(refused.status, 1);
    assert!(
        refused.stderr.contains("notes.txt") && refused.stderr.contains("--force"),
        "{refused:?}"
    );
    assert_eq!(world.state(), before);

    let forced = world.reach("undo --force").succeeds();
    assert_eq!(world.read("cat notes.txt notes/todo.md"), "keep:notes-txt\nkeep:notes-todo\n");
    let saved = forced.stdout.trim_end().trim_end_matches('.').rsplit(' ').next().unwrap();
    world.reach(&format!("undo {saved}")).succeeds();
    assert_eq!(world.read("cat notes.txt"), "newer\n");
}

#[test]
fn never_moves_a_branch_off_newer_commits() {
    let world = World::new();
    world.run("git reset -q --hard HEAD~1").succeeds();
    let newer = world.read("git commit -q --allow-empty -m newer && git rev-parse HEAD");
    assert_eq!(world.undo().status, 1);
    assert_eq!(world.read("git rev-parse HEAD"), newer);
    world.read("echo dirty >> docs/api.md");
    let forced = world.reach("undo --force").succeeds().stdout;
    assert_eq!(world.read("git log -1 --format=%s"), "unpushed\n");
    world.read(&format!(
        "reach undo {}",
        forced.trim_end().trim_end_matches('.').rsplit(' ').next().unwrap()
    ));
    assert_eq!(world.read("git rev-parse HEAD; tail -n 1 docs/api.md"), newer + "dirty\n");
}

#[test]
fn does_not_restore_through_a_new_symlink() {
    World::of_each_kind().iter().for_each(stops_at_a_new_symlink);
}

fn stops_at_a_new_symlink(world: &World) {
    world.run("rm notes/todo.md").succeeds();
    world.read("mv notes old && ln -s ../Documents notes");
    assert_eq!(world.undo().status, 1);
    world.reach("undo --force").succeeds();
    assert_eq!(
        world.read("ls notes ~/Documents"),
        "/world/home/Documents:\nthesis.txt\n\nnotes:\ntodo.md\n"
    );
}

#[test]
fn a_trash_from_elsewhere_cannot_write_outside() {
    let world = World::new();
    for path in [
        "/world/home/planted",
        "/world/home/project/../planted",
        "/world/home/project/.git/planted",
    ] {
        world.read(&format!(
            "mkdir -p .git/reach/1-1/1/files/world/home/project/.git && cd .git/reach/1-1 && echo 1 > format &&
             echo {path} > 1/items && touch 1/complete 1/files{path}"
        ));
        assert_eq!(world.reach("undo --force").status, 1, "{path}");
        world.read(&format!("test ! -e {path}"));
    }
}

#[test]
fn undo_walks_back_and_takes_an_id() {
    let world = World::new();
    let before = world.state();
    let first = format!("undo {}", world.run("rm .env").report().transaction.unwrap());
    world.run("echo 1 > notes.txt").succeeds();
    world.run("echo 2 > notes.txt").succeeds();
    world.reach(&first).succeeds();
    assert_eq!(world.read("cat .env notes.txt"), "TOKEN=keep:dotenv\n2\n");
    world.undo().succeeds();
    world.undo().succeeds();
    assert_eq!(world.state(), before);
    assert!(world.undo().stderr.contains("nothing to undo"));
    world.reach(&first).fails_with("already undone");
    world.reach("trash show ../objects").fails_with("has no entry");
}

#[test]
fn lists_shows_and_purges() {
    lists_shows_and_purges_in(&World::new(), "~/.local/state/reach");
    lists_shows_and_purges_in(&World::uncovered(), ".reach-trash");
}

fn lists_shows_and_purges_in(world: &World, place: &str) {
    assert_eq!(
        world.reach("trash list").succeeds().stdout,
        "The store has nothing that a command destroyed.\n"
    );
    world.run("touch first").succeeds();
    world.read("head -c 3000000 /dev/urandom > big");
    let outcome = world.run("rm big").succeeds();
    let id = outcome.report().transaction.unwrap();
    assert!(
        outcome.stderr.lines().count() == 1
            && outcome.stderr.contains(&format!("kept big (`reach undo {id}`)")),
        "{outcome:?}"
    );
    let list = world.reach("trash list").succeeds().stdout;
    assert!(list.contains(&id) && list.contains("M  kept") && list.contains("rm big"), "{list}");
    assert!(
        world
            .reach(&format!("trash show {id}"))
            .succeeds()
            .stdout
            .contains("  /world/home/project/big")
    );
    assert_eq!(world.read(&format!("stat -c %a {place}")), "700\n");
    world.read("mkdir -p locked/in && touch locked/in/f && chmod 555 locked/in");
    world.run("chmod u+w locked/in && rm -rf locked").succeeds();
    assert!(world.reach("trash purge").succeeds().stdout.starts_with("Purged 2 "));
    assert_eq!(world.read(&format!("find {place} -type f -size +9k")), "");
    assert_eq!(
        world.reach("trash list").succeeds().stdout,
        "The store has nothing that a command destroyed.\n"
    );
}

#[test]
fn a_line_that_changes_nothing_leaves_no_entry() {
    let world = World::new();
    for line in [
        "sed -i s/absent/x/ notes.txt",
        "git checkout -- README.md",
        "rm -rf src/__pycache__ .pytest_cache",
        "rm -f absent",
    ] {
        let outcome = world.run(line).succeeds();
        assert_eq!(
            (outcome.report().code, outcome.stderr),
            ("ALLOW_NOTHING_LOST".into(), String::new()),
            "{line}"
        );
    }
    assert_eq!(world.read("reach history --json"), "[]\n");
}

#[test]
fn a_folders_name_does_not_make_it_regenerable() {
    let world = World::new();
    world.read("git add -f build/main.o; mkdir venv; echo mine > venv/a; echo log > server.log");
    world.read("echo secret > venv/.env");
    for line in ["rm -r build", "rm -r venv", "rm venv/.env", "rm server.log"] {
        world.round_trip(line);
    }
    world.read("test -s build/main.o && test -s build/out.log");
}

#[test]
fn refuses_an_unknown_trash_format() {
    let world = World::uncovered();
    world.run("rm .env").succeeds();
    world.read("for format in .reach-trash/*/format; do echo 2 > $format; done");
    assert!(world.undo().stderr.contains("trash format 2"));
}

#[test]
fn a_file_tool_gets_the_same_protection() {
    let world = World::new();
    let around = |path: &str| {
        reach_guard::around_write(&world.armed(), &world.policy, "write", Path::new(path))
    };
    let write = |path: &str| world.execute(&around(path).before);
    write("/world/home/project/data/records.csv").refuses_with("BLOCK_OUTSIDE");
    write("/world/home/project/.git/config").refuses_with("BLOCK_GIT_DIR");
    assert_eq!(write("/world/home/new").succeeds().report().decision, Decision::Allow);
    let edit = around("/world/home/project/.env");
    assert!(world.execute(&edit.before).succeeds().report().transaction.is_some());
    world.read("echo edited > .env");
    world.execute(&edit.after).succeeds();
    world.undo().succeeds();
    assert_eq!(world.read("cat .env"), "TOKEN=keep:dotenv\n");
}
