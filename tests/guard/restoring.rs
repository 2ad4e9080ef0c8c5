//! Restoring a part, restoring under hardship, and sharing a workspace.

use crate::allowing::launch;
use crate::world::{World, require};

const STORE: &str = "~/.local/state/reach/*/world/home/project/.reach-store";

#[test]
fn a_path_or_a_turn_comes_back_alone() {
    let mut world = World::new();
    let first = world.begin_turn();
    world.run("echo one > notes.txt; rm -r notes; touch made").succeeds();
    let second = world.begin_turn();
    world.run("echo two > notes.txt; echo two > .env").succeeds();
    world.begin_turn();
    world.run("echo three > README.md").succeeds();

    let listed = world.read("reach history notes/todo.md");
    assert!(
        listed.contains(&first) && !listed.contains(&second) && !listed.contains("ideas"),
        "{listed}"
    );
    assert_eq!(world.read("reach history -n 2 | grep -c ^turn"), "2\n");
    let patch = world.read("reach diff -- notes.txt");
    assert!(patch.ends_with("-one\n+two\n") && !patch.contains(".env"), "{patch}");

    world.reach("restore notes.txt ./notes/todo.md").succeeds();
    assert_eq!(world.read("cat notes.txt .env; ls notes"), "one\ntwo\ntodo.md\n");
    world.reach(&format!("restore notes.txt --before {first}")).succeeds();
    world.reach(&format!("undo {first}")).succeeds();
    assert_eq!(
        world.read("cat notes.txt notes/ideas.md .env README.md; test ! -e made"),
        "keep:notes-txt\nkeep:notes-ideas\ntwo\nthree\n"
    );
    world.reach("restore Makefile").fails_with("has changed Makefile");

    world.read("echo person > README.md");
    world.reach("restore README.md").fails_with("newer work is in the way");
    world.reach("restore README.md --force").succeeds();
    world.read("grep '# project' README.md");
}

#[test]
fn the_rest_can_be_taken_back_around_newer_work() {
    let world = World::new();
    world.run("echo agent | tee notes.txt > .env").succeeds();
    world.read("echo person >> notes.txt");
    let hint = world.rewind().fails_with("newer work").stderr;
    world.sh(hint.split('`').nth(1).unwrap()).succeeds().says("with their newer work: notes.txt");
    assert_eq!(world.read("cat notes.txt .env"), "agent\nperson\nTOKEN=keep:dotenv\n");
}

#[test]
fn another_operators_work_needs_its_id() {
    let world = World::new();
    world.read("reach exec rm .env; USER=kim REACH_HOME=/state/kim reach exec rm notes.txt");
    world.reach("history").says("(by kim@");
    for command in ["undo", "rewind"] {
        world.reach(command).fails_with("another operator's: kim@");
    }
    world.read("test ! -e .env && test ! -e notes.txt");
    world.read(world.undo().stderr.split('`').nth(1).unwrap());
    world.undo().succeeds();
    world.read("test -s .env && test -s notes.txt");
}

#[test]
fn a_small_budget_evicts_nothing_of_another_operators() {
    let world = World::new();
    world.read(
        "set -e; head -c 3000000 /dev/urandom | tee big > /tmp/big; reach exec rm big
         export REACH_HOME=/state/other; mkdir $REACH_HOME; printf '[defaults]\\ntrash_budget = \"1 MiB\"' > $REACH_HOME/config.toml
         for n in 1 2 3; do reach exec sh -c 'head -c 300000 /dev/urandom > blob'; done",
    );
    world.read("reach restore big && cmp big /tmp/big");
}

#[test]
fn odd_things_come_back() {
    let world = World::new();
    world.read(
        "set -e; mkdir reach-jobs-1; echo a > reach-jobs-1/a; echo b > \"$(printf 'unit\\037separator')\"; mkfifo pipe
         ln -s \"$(printf '100%%\\037')\" link; git -c protocol.file.allow=always submodule -q add ~/other logs
         mkdir -p .git/lfs/objects/aa; echo large > .git/lfs/objects/aa/aabb",
    );
    world.is_rewound(&world.script("rm -r reach-jobs-1 unit* pipe link; git -C logs checkout -qb side; git -C logs commit -q --allow-empty -m a"));
    assert_eq!(world.read("git -C logs branch --list; test -p pipe"), "* main\n");
    for damage in
        ["rm -rf .git/lfs", "rm -rf .git", "rm -rf .git/objects", "echo broken > .git/HEAD"]
    {
        world.run(world.script(damage)).succeeds();
        world.undo().succeeds();
        world.read("git fsck --no-dangling && git status && grep large .git/lfs/objects/aa/aabb");
    }
}

#[test]
fn refs_come_back_from_a_reftable_and_a_persons_tag_stays() {
    let mut world = World::new();
    let git = reach_testkit::test_tool("git-2.51").display().to_string();
    world.mounts = [
        "--ro-bind",
        &git,
        &git,
        "--setenv",
        "PATH",
        &format!("{git}/bin:/usr/bin:/bin:/opt/kit/bin"),
    ]
    .map(String::from)
    .into();
    world.read("git refs migrate --ref-format=reftable && test -d .git/reftable");
    world.round_trip("git branch -D experiment");
    world.round_trip("git stash drop");
    world.is_rewound("git checkout -qb topic && git commit -qam all");
    world.run("git branch -D experiment").succeeds();
    world.read("git tag mine");
    world.reach("rewind --force").succeeds();
    world.read("git rev-parse mine experiment");
}

#[test]
fn git_in_a_subfolder_is_rewound_above_it_too() {
    let mut world = World::new();
    let before = world.state();
    world.read("cd src && reach exec git stash && reach rewind");
    world.assert_state(&before, "");
    world.read("git worktree add -q ../fix -b fix");
    world.cwd = "/world/home/fix".into();
    world.read(
        "set -e; reach exec sh -c 'rm README.md; touch /tmp/started; until [ -e /tmp/go ]; do sleep 0.02; done' &
         until [ -e /tmp/started ]; do sleep 0.02; done; git -C ../project commit -qam persons; touch /tmp/go; wait
         reach rewind; test -s README.md; git -C ../project log -1 | grep persons",
    );
}

#[test]
fn a_file_never_comes_back_with_wider_access() {
    require("setfacl", "acl");
    let world = World::new();
    let access = "getfacl -n .env notes.txt";
    world.read("set -e; chmod 600 .env notes.txt; setfacl -m u:$(id -u):rw .env; reach exec touch a; setfacl -m u:$(id -u):rw notes.txt");
    let before = world.read(access);
    world.round_trip("rm .env notes.txt");
    assert_eq!(world.read(access), before);
}

#[test]
fn a_write_through_mmap_is_an_entry() {
    let world = World::new();
    let write =
        "import mmap; f = open('data', 'r+b'); m = mmap.mmap(f.fileno(), 0); m[0]; m[:3] = b'new'";
    let script = format!(
        "export HOME=/dev/shm; mkdir ~/p; cd ~/p; echo old > data; echo \"{write}\" > w.py; reach exec python3 w.py; cat data; reach undo >&2; cat data"
    );
    assert_eq!(world.read(&script), "new\nold\n");
}

#[test]
fn a_line_added_outside_is_rewound() {
    let world = World::new();
    world.read("reach exec sh -c 'echo more >> ~/.bashrc' && grep more ~/.bashrc && reach rewind && ! grep more ~/.bashrc");
}

#[test]
fn make_never_calls_a_stale_build_up_to_date() {
    let world = World::new();
    world.read("printf 'main: main.c util.c\\n\\tcat main.c util.c > main; chmod +x main\\nlist.txt: main.c\\n\\tcp main.c list.txt\\n' > Makefile; echo 1 | tee main.c > util.c; make main list.txt; sleep 0.02");
    for (by_hand, line) in [
        ("echo 2 > main.c", "echo 3 > main.c; make main list.txt"),
        ("echo 4 > util.c", "make main"),
    ] {
        world.read(by_hand);
        world.run(line).succeeds();
        world.rewind().succeeds();
        world.read("make main list.txt && cat main.c util.c | cmp - main && cmp main.c list.txt && sleep 0.02");
    }
}

#[test]
fn it_works_with_a_read_only_home_and_with_toybox() {
    let world = World::new();
    world.read("chmod 555 ~");
    world.is_rewound(&world.script("rm -r notes; touch new"));
    let mut world = World::new();
    let [find, toybox] = ["find", "toybox"]
        .map(|name| require(name, name).canonicalize().unwrap().display().to_string());
    world.mounts = vec!["--ro-bind".into(), toybox, find];
    world.is_rewound(&world.script("rm -r notes; touch new"));
}

#[test]
fn a_listing_with_a_second_end_is_replaced() {
    let world = World::new();
    world.run("touch first").succeeds();
    world.read(&format!("cd {STORE}/roots/world/home/project/.state && echo 'e end' >> listing"));
    world.is_rewound(&world.script("rm -r notes"));
}

#[test]
fn a_damaged_store_is_an_error() {
    for (damage, said) in [
        ("true > journal", "is damaged"),
        ("for file in held/*; do echo > $file; done", "cannot take the files out"),
    ] {
        let world = World::new();
        world.read("reach exec rm .env; reach exec rm notes.txt");
        world.read(&format!("cd {STORE} && chmod u+w held/* && {damage}"));
        world.undo().fails_with(said);
        world.read("test ! -e .env");
    }
}

#[test]
fn an_edit_during_a_restore_is_not_overwritten() {
    let world = World::new();
    world.run("echo agent | tee notes.txt > .env").succeeds();
    world.read(r#"mkdir /tmp/bin; printf '#!/bin/sh\n/bin/touch "$@"; echo person > ~/project/notes.txt' > /tmp/bin/touch; chmod +x /tmp/bin/touch"#);
    world.sh("PATH=/tmp/bin:$PATH reach rewind").fails_with("notes.txt");
    assert_eq!(world.read("cat notes.txt"), "person\n");
}

#[test]
fn a_restore_that_is_killed_at_any_step_loses_nothing() {
    let world = World::new();
    world.read("reach exec rm local.db");
    let before = world.state();
    let finished_at = (1..60).step_by(2).find(|&limit| {
        world.read("reach exec sh -c 'rm -r notes; echo 1 > notes.txt; mkdir new; touch new/a; git branch -D experiment'");
        let has_finished = world.killed_after(limit, "reach rewind").status == 0;
        if !has_finished {
            world.rewind().succeeds();
        }
        world.assert_state(&before, &format!("killed after tool {limit}"));
        has_finished
    });
    assert!(finished_at > Some(8));
}

#[test]
fn a_full_disk_never_makes_a_rewind_take_the_wrong_turn() {
    let mut world = World::new();
    world.mounts.extend(["--size", "2097152", "--tmpfs", "/small"].map(String::from));
    let fill = "{ cat /dev/zero > /small/filler 2>/dev/null; } || :";
    let rewinds_onto_it = format!(
        "mkdir /small/p; cd /small/p; seq 9999 | tee a > b; reach exec touch good; reach exec rm a b; {fill}
         reach rewind && exit 9; ls; rm /small/filler; reach rewind >&2; ls; seq 9999 | cmp - a"
    );
    assert_eq!(world.read(&rewinds_onto_it), "good\na\nb\ngood\n");
    let records_on_it = format!(
        "export XDG_STATE_HOME=/small; reach exec touch good; echo '{fill}; for file in .env notes.txt; do seq 9999 > $file; done' > /tmp/s
         reach --guard rules exec sh /tmp/s; rm /small/filler; reach rewind >&2; cat .env notes.txt good"
    );
    assert_eq!(world.read(&records_on_it), "TOKEN=keep:dotenv\nkeep:notes-txt\n");
    let removes_beside_it = format!(
        "export XDG_STATE_HOME=/small; reach exec touch good; seq 99999 > newer; {fill}
         reach exec rm newer && rm /small/filler && reach undo >&2 && wc -l < newer"
    );
    assert_eq!(world.read(&removes_beside_it), "99999\n");
}

#[test]
fn in_a_large_workspace_a_line_waits_for_no_scan_and_nothing_is_missed() {
    for hidden in ["", "perl"] {
        let world = World::new();
        world.read(&format!(
            r#"mkdir many /tmp/bin; cd many; seq 600 | xargs touch; ln -s /bin/false /tmp/bin/{hidden}x; [ -z '{hidden}' ] || mv /tmp/bin/{hidden}x /tmp/bin/{hidden}
               printf '#!/bin/sh\necho >> /tmp/scans; exec /usr/bin/diff "$@"' > /tmp/bin/diff; chmod +x /tmp/bin/diff"#
        ));
        let script = format!(
            "settle() {{ for n in $(seq 500); do [ ! -s {STORE}/watched ] || return 0; sleep 0.02; done; exit 9; }}
             agent 'echo 1 > many/1'; settle; : > /tmp/scans
             agent 'wc -l < /tmp/scans; echo 2 > many/2'; settle
             echo person > many/3; agent 'echo 3 > many/3'; settle; reach undo >&2; cat many/3"
        );
        assert_eq!(
            world.read(&format!(
                "export PATH=/tmp/bin:$PATH\n{}",
                launch(&script).replace("reach wrap", "reach --guard rules wrap")
            )),
            "0\nperson\n",
            "{hidden}"
        );
    }
}

#[test]
fn without_flock_a_checkpoint_in_the_background_still_has_the_store_to_itself() {
    let world = World::new();
    world.read(
        r#"mkdir many /tmp/bin; (cd many; seq 600 | xargs touch); ln -s /bin/false /tmp/bin/flock
        printf '#!/bin/sh\nmkdir /tmp/scanning || touch /tmp/overlap; sleep 0.3; rmdir /tmp/scanning; exec /usr/bin/diff "$@"' > /tmp/bin/diff
        chmod +x /tmp/bin/diff
        PATH=/tmp/bin:$PATH reach wrap -- sh -ec 'for n in 1 2 3; do "$KIMI_SHELL_PATH" -c "rm many/$n"; done; reach rewind'
        test -e many/1; test -e many/3; test ! -e /tmp/overlap"#,
    );
}
