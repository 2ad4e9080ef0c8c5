//! Kills, full disks, races and poor machines.

use crate::world::{World, require};
use reach_guard::{Plan, UNARMED};

/// Every marked line in the workspace, outside the trash.
const MARKERS: &str = "grep -rh --exclude-dir=.git --exclude-dir=.reach-trash keep: . | sort -u";

#[test]
fn a_kill_at_any_point_loses_nothing() {
    assert!(tools_until_the_end(&World::uncovered()) > 8);
    assert!(tools_until_the_end(&World::new()) > 4);
}

fn tools_until_the_end(world: &World) -> usize {
    let before = world.read(MARKERS);
    let finished_at = (1..90_usize).find(|limit| {
        let line = world.guarded("rm -r notes src/legacy .env; echo 1 > notes.txt");
        let status = world.killed_after(*limit, &line).status;
        world.reach("undo --force");
        assert_eq!(world.read(MARKERS), before, "killed after tool {limit}");
        status == 0
    });
    finished_at.unwrap()
}

#[test]
fn a_full_disk_refuses_and_loses_nothing() {
    let mut world = World::uncovered();
    world.mounts.extend(["--size", "1048576", "--tmpfs", "/small"].map(String::from));
    (world.cwd, world.policy.workspace) = ("/small".into(), "/small".into());
    for fill in ["true", "cat /dev/zero > filler 2>/dev/null"] {
        let line = world.guarded("echo 1 > data");
        let script = format!(
            "head -c 600000 /dev/zero > data; {fill}; {line}; status=$?; wc -c < data; ls .reach-trash; exit $status"
        );
        assert_eq!(world.sh(&script).refuses_with("the disk is full").stdout, "600000\n");
    }
}

#[test]
fn a_tree_on_another_file_system_is_copied() {
    World::of_each_kind().into_iter().for_each(comes_back_to_another_file_system);
}

fn comes_back_to_another_file_system(mut world: World) {
    world.mounts.extend(["--tmpfs", "/world/home/project/mounted"].map(String::from));
    let undo = "(cd .. && reach undo)";
    world.read("mkdir -p mounted");
    let remove = world.guarded("rm -r a b");
    let script = format!(
        "cd mounted; mkdir a; echo 1 > a/f; echo 2 > b; {remove} && ls && {undo} >&2 && cat a/f b"
    );
    assert_eq!(world.read(&script), "1\n2\n");
}

#[test]
fn a_backup_over_a_gibibyte_is_a_question() {
    let world = World::uncovered();
    // A stand-in for du saves the test from writing that much.
    world.read(r#"mkdir /tmp/bin; printf '#!/bin/sh\nprintf "1048577\\tfile\\n"' > /tmp/bin/du; chmod +x /tmp/bin/du"#);
    let run = |line| world.sh(&format!("PATH=/tmp/bin:$PATH {}", world.guarded(line)));
    assert_eq!(run("echo > local.db").refuses_with("ASK_TOO_LARGE").report().transaction, None);
    run("truncate -s 0 local.db ~/.bashrc").refuses_with("BLOCK_OUTSIDE");
    assert_eq!(world.read("cat local.db"), "keep:local-db\n");
    run("rm local.db").succeeds();
}

#[test]
fn an_unwritable_trash_refuses() {
    let world = World::uncovered();
    world.read("mkdir -m 500 .reach-trash");
    world.run("rm -r notes").refuses_with("BLOCK_BACKUP_FAILED");
    world.read("test -f notes/todo.md");
}

#[test]
fn concurrent_commands_each_keep_their_files() {
    let world = World::uncovered();
    world.read("mkdir many; for n in $(seq 24); do echo $n > many/$n; done");
    let before = world.state();
    let mut lines: Vec<_> =
        (1..=8).map(|number| world.guarded(format!("rm many/{number}"))).collect();
    lines.push(world.guarded("seq 9 24 | xargs -P 8 -I % rm many/%"));
    world.read(&format!("{} & wait", lines.join(" & ")));
    assert_eq!(world.read("ls many"), "");
    for _ in 0..9 {
        world.undo().succeeds();
    }
    assert_eq!(world.state(), before);
}

#[test]
fn many_operands_come_back() {
    World::of_each_kind().iter().for_each(brings_back_many_operands);
}

fn brings_back_many_operands(world: &World) {
    world.read("mkdir many; cd many; for n in $(seq 120); do echo $n > $n; done; ln -s 1 link; mkdir a b; touch a/1 b/1 .hidden");
    world.round_trip("rm many/[0-9l]*");
    world.round_trip("rm -r many/* many/.hidden");
    world.read("cp -a many '100% \\n'; ln -s many alias; ln -s ~/data/raw out");
    for line in [
        "cd many && rm -- [0-9]*",
        "cd many && rm -f ./[0-9]*",
        "rm \"$PWD\"//alias/[0-9]*",
        "rm -f many/[0-9]* many/1",
        "rm many/[0-9]* many/a/1 notes.txt",
        "rm 100*/[0-9]*",
    ] {
        world.round_trip(line);
    }
    world.read("cp many/[0-9]* out");
    world.run("rm out/[0-9]*").refuses_with("BLOCK_OUTSIDE");
    world.run("rm many/[0-9]* out/1").refuses_with("BLOCK_OUTSIDE");
}

#[test]
fn needs_no_executable_file_and_finds_a_writable_place() {
    let mut world = World::new();
    // Without any execute bit, a noexec mount makes no difference.
    assert_eq!(world.read("find /world/tmp -type f -perm /111; stat -c %a /world/tmp/*"), "700\n");
    world.mounts = [
        "--remount-ro",
        "/tmp",
        "--tmpfs",
        "/world/tmp",
        "--remount-ro",
        "/world/tmp",
        "--remount-ro",
        "/dev",
    ]
    .map(String::from)
    .into();
    assert_eq!(world.arm().to_str(), Some("/world/home/.reach-guard-test"));
    world.round_trip("rm -r notes");
    world.sh(&reach_guard::disarm("test")).succeeds();
    world.read("test ! -e ~/.reach-guard-test");

    world.mounts.extend(["--remount-ro", "/world"].map(String::from));
    let failed = world.execute(&reach_guard::arm("test"));
    assert!(
        failed.status == 1
            && failed.stdout.is_empty()
            && failed.stderr.contains("no writable temp folder")
    );
}

#[test]
fn works_on_a_noexec_mount() {
    require("unshare", "util-linux");
    let world = World::new();
    let armed = std::path::Path::new("/tmp/reach-guard-test");
    let Plan::Guarded(plan) =
        reach_guard::plan(b"ls notes/t* | xargs rm", &world.cwd, &world.policy)
    else {
        panic!("the line needs the guard")
    };
    let steps = [reach_guard::arm("test"), plan.argv(armed, world.shell.as_ref())];
    let [arm, line] = steps.map(|argv| world.command(&argv));
    let script = format!(
        "mount -t tmpfs -o noexec none /tmp && cp /bin/true /tmp && ! /tmp/true && TMPDIR=/tmp {arm} && {line}"
    );
    let outcome = world.execute(&["unshare", "-rm", "sh", "-c", &script].map(Into::into));
    assert_eq!(outcome.succeeds().report().code, "RELOCATE_FILES");
    world.undo().succeeds();
    world.read("test -f notes/todo.md");
}

#[test]
fn does_not_arm_through_a_planted_symlink() {
    let mut world = World::new();
    world.read("rm -r /world/tmp/*; ln -s ~/Documents /world/tmp/reach-guard-test");
    assert_eq!(world.arm().to_str(), Some("/tmp/reach-guard-test"));
    world.sh(&reach_guard::disarm("test")).succeeds();
    assert_eq!(world.read("ls /tmp; ls ~/Documents"), "thesis.txt\n");
}

#[test]
fn nothing_runs_when_the_folder_is_gone_or_unwritable() {
    let mut world = World::new();
    world.sh(&reach_guard::disarm("test")).succeeds();
    let outcome = world.run("touch ran; rm .env");
    assert_eq!(outcome.report_line, [UNARMED, b"\n"].concat());
    assert_eq!(outcome.stdout + &outcome.stderr, "");
    world.arm();
    world.read("chmod 500 /world/tmp/*");
    assert_eq!(world.run("touch ran; rm .env").report_line, [UNARMED, b"\n"].concat());
    world.read("test ! -e ran && test -e .env");
}

#[test]
fn a_background_job_keeps_its_guard_after_the_end() {
    let world = World::new();
    let line = world.guarded(
        "(until [ -e /tmp/go ]; do sleep 0.02; done; rm .env; touch /tmp/done) >/dev/null 2>&1 &",
    );
    let (disarm, arm) = (reach_guard::disarm("test"), world.command(&reach_guard::arm("next")));
    let await_job = "for n in $(seq 300); do [ -e /tmp/done ] || sleep 0.02; done; sleep 0.1";
    let left = world.read(&format!(
        "set +e; {line}\n{disarm}\ntouch /tmp/go; {await_job}; test ! -e .env && {arm} >&2 && ls /world/tmp"
    ));
    assert_eq!(left, "reach-guard-next\n");
    world.undo().succeeds();
    world.read("test -e .env");
}

fn exercise(world: &World) {
    world.read("mkdir many; for n in $(seq 30); do echo $n > many/$n; done");
    for line in [
        "rm \"$PWD\"/many/*",
        "cd many && rm *",
        "rm -r notes src/legacy .env",
        "find . -name '*.md' -exec rm {} ';'",
        "find notes -type f -exec rm {} +",
        "ls docs/*.md | xargs rm",
        "mkdir -p /tmp/a && echo 1 > /tmp/a/notes.txt && tar -czf - -C /tmp/a notes.txt | tar -xzf -",
        "echo 1 > notes.txt; cp README.md .env; mv local.db Makefile",
        "sh -c 'sed -i d src/main.py; : | tee notes/todo.md'",
    ] {
        world.round_trip(line);
    }
    world.run("rm -rf data/ 2>/dev/null").refuses_with("BLOCK_OUTSIDE");
    world.run("(rm \"$(echo data/records.csv)\"; touch after); :").refuses_with("BLOCK_OUTSIDE");
    world.read("test ! -e after");
    assert!(world.reach("trash list").succeeds().stdout.contains("undone"));
    world.reach("trash purge").succeeds();
}

#[test]
fn works_with_busybox_alone() {
    let world = World::bare();
    exercise(&world);
    world.round_trip("rm -rf .[!.]*");
    world.is_rewound(
        &world.script("rm -r notes many; echo > .env; mkdir new; touch new/file; ln -s new link"),
    );
}

#[test]
fn works_where_sh_is_bash() {
    let mut world = World::new();
    let sh =
        std::path::Path::new("/bin").join(std::fs::read_link("/bin/sh").unwrap_or("sh".into()));
    world.mounts = vec!["--ro-bind".into(), "/bin/bash".into(), sh.to_str().unwrap().into()];
    world.read("test -n \"$BASH_VERSION\"");
    exercise(&world);
    world.run("rm -rf .[!.]*").refuses_with("BLOCK_");
    world.round_trip("git reset -q --hard HEAD~1 && git clean -fdq && git stash drop");
}
