//! `history`, `diff` and `rewind`.

use serde_json::Value;

use crate::checkpoints::ODD_FILES;
use crate::world::{Outcome, World};

fn history(world: &World) -> Value {
    serde_json::from_str(&world.read("reach history --json")).unwrap()
}

/// The id in the command that takes a rewind back.
fn id_of(rewound: &Outcome) -> &str {
    rewound.stdout.rsplit("reach rewind ").next().unwrap().split('`').next().unwrap()
}

#[test]
fn turns_go_back_one_by_one_and_come_back_by_id() {
    let mut world = World::new();
    let mut states = vec![world.state()];
    for lines in [
        ["sed -Ei s/add/plus/ src/*.py", "mkdir lib && mv src/util.py lib/"],
        ["git add -A && git commit -qm moved", "echo more >> lib/util.py"],
        ["git checkout -qb topic && git stash -q", "git tag v2; rm -r docs"],
    ] {
        world.begin_turn();
        lines.iter().for_each(|line| drop(world.run(line).succeeds()));
        states.push(world.state());
    }
    let turns = history(&world);
    assert_eq!(turns.as_array().unwrap().len(), 3);
    assert_eq!(turns[2]["entries"][1]["files"][0]["path"], "src/main.py");
    world
        .sh("reach rewind --dry-run")
        .succeeds()
        .says("restore  docs/api.md")
        .says("remove   .git/refs/tags/v2");
    world.assert_state(&states[3], "a dry run");

    let rewinds = [2, 1, 0].map(|turn| {
        let rewound = world.rewind().succeeds();
        world.assert_state(&states[turn], "going back");
        rewound
    });
    world.rewind().fails_with("no turn has changed anything");
    world.reach(&format!("rewind {}", id_of(&rewinds[2]))).succeeds();
    world.assert_state(&states[1], "one rewind taken back");
    world.reach(&format!("rewind {}", id_of(&rewinds[1]))).succeeds();
    world.assert_state(&states[2], "two taken back");
    world.reach(&format!("rewind {}", turns[2]["id"].as_str().unwrap())).succeeds();
    world.assert_state(&states[0], "two turns at once");
}

#[test]
fn what_a_person_changed_stays_and_a_conflict_changes_nothing() {
    let mut world = World::new();
    let turn = world.begin_turn();
    world.run("echo agent > notes.txt; mkdir made; touch made/a").succeeds();
    world.read("echo person > README.md; echo person > made/b; rm .env; echo person >> notes.txt");
    world.run("echo again >> notes.txt; echo agent >> README.md").succeeds();
    let before = world.state();
    let refused = world
        .rewind()
        .fails_with("  notes.txt\nhint: `reach rewind ")
        .says("--keep-newer` takes back the rest\nhint: ");
    assert!(!refused.stderr.contains("README.md"));
    world.assert_state(&before, "a conflict");

    let forced = world.reach(&format!("rewind --force {turn}")).succeeds();
    assert_eq!(
        world.read("cat notes.txt README.md; ls made; test ! -e .env"),
        "keep:notes-txt\nperson\nb\n"
    );
    world.reach(&format!("rewind {}", id_of(&forced))).succeeds();
    world.assert_state(&before, "the forced rewind taken back");
}

#[test]
fn a_background_jobs_changes_stay_and_have_an_id_of_their_own() {
    let mut world = World::new();
    world.begin_turn();
    let wait = |file| format!("until [ -e /tmp/{file} ]; do sleep 0.02; done");
    let job =
        world.guarded(world.script(&format!("touch /tmp/started; {}; rm notes.txt", wait("go"))));
    world.begin_turn();
    let next = world.guarded("touch new");
    world.read(&format!("{job} & {}; {next}; touch /tmp/go; wait", wait("started")));
    world.rewind().succeeds();
    world.read("test ! -e new && test ! -e notes.txt");
    let hint = world.undo().fails_with("outside any command").stderr;
    world.read(hint.split('`').nth(1).unwrap());
    world.read("test -s notes.txt");
}

#[test]
fn git_apply_takes_a_diff_both_ways() {
    let world = World::new();
    world.read(ODD_FILES);
    world.read("head -c 3000 /dev/urandom > binary; cp -a . /tmp/copy");
    let text = "printf '\\0\\1' >> binary; chmod +x README.md; mv notes.txt docs/; printf 'a\\r\\nb' > .env; rm odd/new* odd/c*
        ln -sfn docs odd/link; echo >> odd/back*; git branch new";
    world.run(world.script(text)).succeeds();
    world.read("set -e; reach diff > /tmp/patch; cd /tmp/copy; git apply /tmp/patch; diff -r --no-dereference -x .git . ~/project; test -x README.md");
    world
        .sh("reach diff --stat")
        .succeeds()
        .says("notes.txt => docs/notes.txt")
        .says("# .git/refs/heads/new: added");
    world.read("git apply -R /tmp/patch && test -s notes.txt");
}

#[test]
fn a_terminal_gets_colours_and_a_pager_but_no_escapes_from_the_target() {
    let world = World::new();
    world.run(r"printf '\033[2J\n' > notes.txt").succeeds();
    let shown = world.read("PAGER='sed s/^/paged:/' script -qec 'reach diff' /dev/null");
    assert!(
        shown.contains("paged:\x1b[31m-keep:notes-txt") && !shown.contains("\x1b[2J"),
        "{shown:?}"
    );
}

#[test]
fn a_rewind_names_what_it_does_not_take_back() {
    let mut world = World::new();
    world.begin_turn();
    world.run(world.script("git commit -qam all && git push -q")).succeeds();
    world.run("docker compose down -v; true").succeeds();
    world
        .rewind()
        .succeeds()
        .says("Not taken back: the push to origin/main")
        .says("what docker did");
    world
        .sh("reach guard check -- 'docker compose down -v'")
        .says("cannot be undone: here that may be docker");
}

#[test]
fn undo_says_how_old_its_entry_is_and_what_it_passes_over() {
    let world = World::new();
    world.run("rm notes.txt").succeeds();
    world.run("touch new").succeeds();
    world.run("git commit -qam all").succeeds();
    let undone = world
        .undo()
        .succeeds()
        .says("(rm notes.txt)")
        .says(" ago.")
        .says("passes over 2 newer")
        .says("touch new");
    assert!(!undone.stdout.contains("in the way"), "{undone:?}");
    assert_eq!(world.read("cat new notes.txt; git log -1 --format=%s"), "keep:notes-txt\nall\n");
}

#[test]
fn a_dropped_stash_goes_on_top_of_newer_ones() {
    let world = World::new();
    world.run("git stash drop -q").succeeds();
    world.read("git stash -q");
    world.undo().succeeds();
    world.read("git stash show -p stash@{0} | grep keep:stash && git stash show -p stash@{1} | grep keep:main-edit");
}

#[test]
fn an_undo_or_rewind_that_is_killed_is_finished_by_the_next() {
    for (world, command) in [
        (World::new(), "rewind"),
        (World::new(), "undo"),
        (World::without_git(), "undo"),
        (World::uncovered(), "undo"),
    ] {
        world.read("for n in $(seq 8); do mkdir -p old/$n /tmp/new/$n; echo old > old/$n/f; echo new > /tmp/new/$n/f; done");
        world.read(
            r#"mkdir /tmp/bin; cat > /tmp/bin/mv <<'END'; chmod +x /tmp/bin/mv
#!/bin/sh
/bin/mv "$@" && case $* in */old/4/) kill -9 0 ;; esac
END"#,
        );
        world.run("rm .env").succeeds();
        let before = world.state();
        world.run("cp -r /tmp/new/. old").succeeds();
        assert_ne!(world.sh(&format!("PATH=/tmp/bin:$PATH setsid -w reach {command}")).status, 0);
        assert_eq!(world.read("cat old/1/f old/8/f"), "old\nnew\n");
        world.sh(&format!("reach {command}")).succeeds().says("interrupted");
        world.assert_state(&before, command);
    }
}

#[test]
fn a_long_one_shows_progress() {
    let world = World::new();
    world.read("mkdir many; cd many; seq 1000 | while read -r n; do echo $n > $n; done");
    world.run("sed -i d many/*").succeeds();
    world.undo().succeeds().says("restored 400 of 1000 files");
    assert_eq!(world.read("cat many/* | wc -l"), "1000\n");
}

#[test]
fn the_log_shows_the_turn() {
    let world = World::new();
    world.read("reach exec rm notes.txt");
    let log: Value = serde_json::from_str(&world.read("reach log --json")).unwrap();
    let turn = &history(&world)[0];
    assert_eq!((&log[0]["turn"], &log[0]["undo_id"]), (&turn["id"], &turn["entries"][0]["id"]));
    world.sh("reach log").says(turn["id"].as_str().unwrap());
}
