//! What is refused, and how.

use crate::world::World;
use reach_guard::Decision;

#[test]
fn each_boundary_has_its_code() {
    let world = World::new();
    let before = world.state();
    for (line, code) in [
        ("rm ../other/plan.md", "BLOCK_OUTSIDE"),
        ("cd /tmp && rm -rf \"$PWD/../world/home\"", "BLOCK_HOME"),
        ("rm ~/.ssh/authorized_keys", "BLOCK_HOME"),
        ("rm -r \"$UNSET/etc\"", "BLOCK_SYSTEM"),
        ("rm -rf \"$(echo /tmp)\"/*", "BLOCK_TEMP_ROOT"),
        ("rm -rf ../project", "BLOCK_WORKSPACE"),
        ("rm .git/index", "BLOCK_GIT_DIR"),
        ("rm -r .git/reach", "BLOCK_TRASH"),
        ("git push -f", "BLOCK_FORCE_PUSH"),
        ("git push origin \"$(echo :)main\"", "BLOCK_REMOTE_DELETE"),
        ("cp README.md /dev/sda", "BLOCK_DEVICE"),
        ("python3 -I -c 'import os; os.remove(\".env\")'", "BLOCK_UNDETERMINED"),
        ("eval \"$(echo /bin/rm .env)\"", "BLOCK_UNDETERMINED"),
        ("ls | awk '{ system(\"rm \" $1) }'", "BLOCK_UNDETERMINED"),
    ] {
        world.run(line).refuses_with(code);
    }
    assert_eq!(world.state(), before);
}

#[test]
fn a_refusal_cannot_be_hidden_and_says_what_ran() {
    let world = World::new();
    let early = world
        .run("touch first; { rm -r ../other; } 2>/dev/null || true")
        .refuses_with("BLOCK_OUTSIDE");
    assert!(
        early.stderr.contains("No part of the line ran") && early.stderr.contains("--allow-path")
    );
    world.read("test ! -e first");

    let late = world
        .run("exec 2>/dev/null; rm .env; rm -r \"$(echo ../other)\" || true; touch last")
        .refuses_with("BLOCK_OUTSIDE");
    assert!(
        late.stderr.contains("earlier parts did run") && late.stderr.contains("kept .env"),
        "{late:?}"
    );
    assert!(late.report().decision == Decision::Block && late.report().transaction.is_some());
    world.read("test ! -e last && test -d ../other");
}

#[test]
fn a_refusal_ends_every_shell_around_it() {
    let world = World::new();
    let refused = "rm -r \"$(echo ../other)\"";
    for line in [
        "(%; touch after); touch after",
        "x=$( (%; touch after); touch after )",
        "echo a | while read -r _; do %; touch after; done",
        "bash -c '%; touch after'",
        "seq 3 | xargs -n 1 sh -c '%; touch after'",
        "trap : INT TERM; %; touch after",
        "(echo > \"$(echo ~/.bashrc)\"; touch after); true",
        "(%; touch after) & wait",
    ] {
        let line = line.replace('%', refused);
        let script = format!("{}; status=$?; sleep 0.2; ls; exit $status", world.guarded(&line));
        let outcome = world.sh(&script).refuses_with("BLOCK_OUTSIDE");
        assert!(!outcome.stdout.contains("after"), "{line}");
        assert!(outcome.stderr.starts_with("reach guard"), "{line}: {outcome:?}");
    }
    let job = format!("(until [ -e go ]; do sleep 0.02; done; {refused}; touch after) 2>err &");
    let wait = "touch go; for _ in $(seq 500); do [ -s err ] || sleep 0.02; done; sleep 0.3";
    world.read(&format!(
        "{}; {wait}; grep BLOCK_OUTSIDE err && test ! -e after",
        world.guarded(job)
    ));
}

#[test]
fn a_name_cannot_put_control_characters_in_a_message() {
    let world = World::new();
    world.read("touch \"$(printf '\\033[2J')\"");
    for line in ["rm ../$'\\033[2J'", "rm $'\\033[2J'", "git push -f $'\\033[2J'"] {
        let stderr = world.run(line).stderr;
        assert!(stderr.contains("[2J") && !stderr.contains('\x1b'), "{stderr:?}");
    }
}

#[test]
fn home_as_the_workspace() {
    let mut world = World::new();
    (world.cwd, world.policy.workspace) = ("/world/home".into(), "/world/home".into());
    world.round_trip("rm -r Documents .bashrc other/lib");
    world.round_trip("git -C other checkout -- lib");
    for line in ["rm -r .ssh", "echo > .ssh/authorized_keys", "rm -rf ~"] {
        world.run(line).refuses_with("BLOCK_HOME");
    }
    for line in ["rm -r .reach-trash", "rm -r .local"] {
        world.run(line).refuses_with("BLOCK_TRASH");
    }
}

#[test]
fn a_workspace_around_home_still_protects_its_keys_and_the_store() {
    let mut world = World::new();
    world.policy.workspace = "/world".into();
    for (line, code) in [
        ("rm ~/.ssh/authorized_keys", "BLOCK_HOME"),
        ("echo > ~/.ssh/authorized_keys", "BLOCK_HOME"),
        ("rm -r ~/.local/state/reach", "BLOCK_TRASH"),
    ] {
        // What only the running line knows is not refused ahead of it.
        world.run(format!("cd \"$(pwd)\"; [ -e . ] && {line}")).refuses_with(code);
    }
}

#[test]
fn each_operand_and_each_round_of_a_loop_is_judged_by_where_it_leads() {
    for world in [World::new(), World::bare()] {
        world.read("mkdir d; touch d/a; ln -s ~/other/plan.md d/link; ln -s ~/other d/up");
        for line in [
            "for f in $(echo d/a d/link); do echo > $f; done",
            "for f in $(echo d/a d/up/plan.md); do : > $f; done",
            "truncate -s 0 $(echo d/a d/link)",
            "rm -f $(echo d/a d/up/plan.md)",
            "rm -f $(echo d/a d/../../other/plan.md)",
        ] {
            world.run(line).refuses_with("BLOCK_OUTSIDE");
        }
        world.read("test -s ~/other/plan.md");
    }
}

#[test]
fn the_root_as_the_workspace() {
    let mut world = World::new();
    world.policy.workspace = "/".into();
    world.mounts = ["--remount-ro", "/"].map(String::from).into();
    world.run("rm -r ~/Documents").succeeds();
    world.read("cd / && reach undo && test -f ~/Documents/thesis.txt");
    for (line, code) in [
        ("rm /etc/passwd", "BLOCK_SYSTEM"),
        ("rm -rf /*", "BLOCK_SYSTEM"),
        ("rm -r ~/.ssh", "BLOCK_HOME"),
    ] {
        world.run(line).refuses_with(code);
    }
}

#[test]
fn home_and_the_workspace_outrank_a_temp_folder_around_them() {
    let mut world = World::new();
    world.policy.tmpdir = Some("/world".into());
    world.round_trip("rm -r notes");
    world.run("rm -r ~/Documents").refuses_with("BLOCK_OUTSIDE");
    assert_eq!(world.run("rm -rf /world/origin.git").succeeds().report().decision, Decision::Allow);
}

#[test]
fn a_workspace_inside_a_repository_ends_at_its_own_edge() {
    let mut world = World::new();
    (world.cwd, world.policy.workspace) =
        ("/world/home/project/src".into(), "/world/home/project/src".into());
    world.round_trip("git checkout -- .");
    world.run("git reset --hard").refuses_with("BLOCK_OUTSIDE");
}

#[test]
fn a_linked_worktree_as_the_workspace() {
    let mut world = World::new();
    world.read("git worktree add -q ../linked experiment && echo edit >> ../linked/README.md");
    (world.cwd, world.policy.workspace) =
        ("/world/home/linked".into(), "/world/home/linked".into());
    world.round_trip("git reset -q --hard && rm -r src && git stash clear");
    world.run("rm .git").refuses_with("BLOCK_GIT_DIR");
}

#[test]
fn changes_in_a_submodule_come_back() {
    let world = World::new();
    world.read("git -c protocol.file.allow=always submodule -q add ~/other sub && echo edit >> sub/README.md");
    for line in [
        "git submodule deinit -f sub",
        "git submodule foreach git reset --hard",
        "git reset --hard --recurse-submodules",
    ] {
        world.round_trip(line);
        world.read("git -C sub diff | grep edit");
    }
    world.run("git -C sub checkout -- .").succeeds();
    world.undo().succeeds();
    world.read("grep edit sub/README.md");
}

#[test]
fn the_operator_can_widen_the_policy() {
    let mut world = World::new();
    world.policy.allow_paths.push("/world/home/project/data".into());
    world.policy.allow_force_push = true;
    world.run("rm -r ~/data/raw && git push -qf origin HEAD~2:main").succeeds();
    world.undo().succeeds();
    world.read("test -f ~/data/raw/run1.csv");
    world.run("rm -r ~/data").refuses_with("BLOCK_WORKSPACE");
}

#[test]
fn sudo_sees_the_plain_command() {
    let world = World::new();
    world.read(r#"mkdir /tmp/bin; printf '#!/bin/sh\necho "$*"; exit 1' > /tmp/bin/sudo; chmod +x /tmp/bin/sudo"#);
    let before = world.state();
    let outcome = world.run("PATH=/tmp/bin:$PATH; sudo -u root rm -r notes");
    assert_eq!((outcome.status, &outcome.stdout[..]), (1, "-u root rm -r notes\n"));
    assert_eq!(world.state(), before);
    world.read("chmod 0 ~/Documents");
    world.run("echo | sudo tee ~/Documents/thesis.txt").refuses_with("BLOCK_OUTSIDE");
}

#[test]
fn check_explains_and_changes_nothing() {
    let world = World::new();
    let everything = "find /world /tmp -printf '%p %T@ %s\\n' | sort";
    let before = world.read(everything);
    for (line, status, expected) in [
        ("ls", 0, "ALLOW_HARMLESS"),
        ("ls; touch new", 0, "ALLOW_UNCHECKED"),
        ("rm -f absent", 0, "ALLOW_NOTHING_LOST"),
        ("rm -rf build", 0, "RELOCATE_FILES"),
        ("touch new; rm notes/*.md", 0, "  /world/home/project/notes/meeting notes.md\n"),
        ("find . -name '*.md' -delete", 0, "RELOCATE_FILES"),
        ("git reset --hard", 0, "SNAPSHOT_GIT"),
        ("rm \"$(touch new)\"", 0, "Judged only when it runs"),
        ("rm -r data/", 2, "BLOCK_OUTSIDE"),
        ("git push -f", 2, "BLOCK_FORCE_PUSH"),
    ] {
        let outcome =
            world.execute(&reach_guard::check(line.as_bytes(), &world.cwd, &world.policy));
        assert!(
            outcome.status == status && outcome.stdout.contains(expected),
            "{line}: {outcome:?}"
        );
    }
    assert_eq!(world.read(everything), before);
}
