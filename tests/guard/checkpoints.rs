//! What checkpoints hold, and where they work. No rule sees what these scripts do.

use reach_testkit::test_tool;

use crate::world::{World, require};

/// A file for each kind of name and mode.
pub const ODD_FILES: &str = r#"
mkdir odd && cd odd && mkdir -m 750 'dir
two' empty
for name in 'a b' -rf '*' "it's" 'new
line' 'ends
' 'back\slash' '$(x)' '"q"' "$(printf 'caf\351\001')" "$(printf 'return\r')" n 'dir
two/n'; do echo "$name" > "./$name"; done
chmod 600 'a b'; chmod 755 ./-rf; chmod 444 n; ln -s 'a b' link; ln -s nowhere dangling"#;

impl World {
    /// A line that runs `text` from a file.
    pub fn script(&self, text: &str) -> String {
        self.read(&format!("cat > /tmp/task.sh <<'END OF TASK'\n{text}\nEND OF TASK"));
        "sh /tmp/task.sh".to_owned()
    }
}

fn holds_everything(world: &World) {
    world.read(ODD_FILES);
    world.read(
        "git tag -am note v1; git add docs/guide.md; git init -q lib/inner; echo inner > lib/inner/a; git -C lib/inner add a
         git -c protocol.file.allow=always submodule -q add ~/other sub; echo edit >> sub/README.md
         mkdir -m 500 locked; mkdir -m 2775 shared; printf 'a\\r\\n' > dos.txt; echo '*.txt text' > .gitattributes",
    );
    for text in [
        "rm -rf odd lib sub locked shared .env dos.txt .gitattributes",
        "chmod -R go= .; chmod 700 locked; ln -sfn docs odd/link; rm -r notes; echo > notes; rm .env; mkdir .env; touch .env/a",
        "mv odd even; mkdir -p new/deep; git init -q new/repo; git -C new/repo commit -q --allow-empty -m a; chmod 0 docs",
        "git commit -qam all; git checkout -qb topic; git tag -d v1; git branch -D experiment; git stash clear
         git reflog expire --expire=now --all; git gc -q --prune=now",
        "rm -rf .git",
    ] {
        world.is_rewound(&world.script(text));
        world.read("git fsck --no-dangling 2>&1 && git -C lib/inner diff --cached | grep inner && git -C sub diff | grep edit");
    }
}

#[test]
fn any_name_mode_link_and_repository_comes_back() {
    holds_everything(&World::new());
}

/// Puts programs in front of the system's own.
fn with_programs(links: &[(&str, &str)]) -> World {
    let mut world = World::new();
    for (name, program) in links {
        let system = require(name, name).canonicalize().unwrap();
        let program = require(program, program).canonicalize().unwrap();
        world.mounts.extend([
            "--ro-bind".into(),
            program.display().to_string(),
            system.display().to_string(),
        ]);
    }
    world
}

#[test]
fn they_work_with_busybox_utilities() {
    let applets =
        ["awk", "find", "diff", "stat", "xargs", "sed", "tr", "tar", "cp", "mv", "sha256sum"]
            .map(|name| (name, "busybox"));
    let world = with_programs(&applets);
    world.read("find --help 2>&1 | grep BusyBox");
    holds_everything(&world);
}

#[test]
fn they_work_with_any_awk() {
    for awk in ["gawk", "original-awk"] {
        holds_everything(&with_programs(&[("awk", awk)]));
    }
}

#[test]
fn they_work_with_an_old_git() {
    for version in ["2.12", "2.17"] {
        let (mut world, prefix) =
            (World::new(), test_tool(&format!("git-{version}")).display().to_string());
        let path = format!("{prefix}/bin:/usr/bin:/bin:/opt/kit/bin");
        world.mounts =
            ["--ro-bind", &prefix, &prefix, "--setenv", "PATH", &path].map(String::from).into();
        world.read(&format!("git --version | grep -F {version}"));
        world.round_trip("git reset -q --hard HEAD~1 && git clean -fdq && git stash drop");
        world.is_rewound(&world.script("echo > .env; rm -rf .git notes"));
        world.run("git -C ../other reset --hard").refuses_with("BLOCK_OUTSIDE");
    }
}

#[test]
fn they_survive_the_whole_workspace() {
    let mut world = World::new();
    let before = world.state();
    world.run(world.script("rm -rf ~/project")).succeeds();
    let workspace = std::mem::replace(&mut world.cwd, "/".into());
    world.read("reach local:///world/home/project undo");
    world.cwd = workspace;
    world.assert_state(&before, "");
    world.read("git fsck --no-dangling");
}

#[test]
fn they_leave_the_repository_alone_and_stay_out_of_sight() {
    let world = World::new();
    world.read(
        r"printf '#!/bin/sh\ntouch /tmp/ran\ncat' > /tmp/spy; chmod +x /tmp/spy; echo '* filter=spy' > .gitattributes
        git config filter.spy.clean /tmp/spy; git config filter.spy.smudge /tmp/spy; git config core.fsmonitor /tmp/spy
        for hook in reference-transaction post-index-change post-checkout; do cp /tmp/spy .git/hooks/$hook; done",
    );
    let repository = "find .git -type f -printf '%p %T@ %s\\n' | sort";
    let before = world.read(repository);
    world.run(world.script("rm notes.txt; echo > src/util.py")).succeeds();
    assert_eq!(world.sh("grep -r keep:notes-txt .").stdout, "");
    world.rewind().succeeds();
    assert_eq!(world.read(repository), before);
    world
        .run("echo $(cat .git/refs/heads/main) > /tmp/tip; dd if=/tmp/tip of=/tmp/copy")
        .succeeds();
    world.run(world.script("cp /tmp/tip .git/refs/heads/new")).succeeds();
    world.rewind().succeeds();
    world.read("test ! -e /tmp/ran && test ! -e .git/refs/heads/new");
}

#[test]
fn only_proven_output_stays_out() {
    let world = World::new();
    world.read("set -e; git init -q build/_deps/lib; echo mine > build/_deps/lib/patch; mkdir venv; echo mine > venv/a
        touch node_modules/.package-lock.json target/debug/.cargo-lock; mkdir target/debug/deps; touch target/debug/deps/a.o
        head -c 300000 /dev/zero | tee target/debug/tool > target/debug/results; chmod +x target/debug/tool");
    world.run(world.script("rm -rf node_modules build venv target web")).succeeds();
    world
        .undo()
        .succeeds()
        .says("makes it again: node_modules, target/debug/deps, target/debug/tool.");
    assert_eq!(
        world.read(
            "cat build/_deps/lib/patch venv/a build/out.log; ls target/debug web/node_modules"
        ),
        "mine\nmine\nlog\ntarget/debug:\napp\nresults\n\nweb/node_modules:\ndep\n"
    );
    world.read("test ! -e node_modules && git -C build/_deps/lib status");
}

#[test]
fn unusual_repositories_come_back() {
    for set_up in [
        "git stash -q; git sparse-checkout set --sparse-index src; echo edit >> src/main.py",
        "git update-index --split-index",
        "git gc -q",
        "rm -rf .git; git init -q --object-format=sha256; git add -A; git commit -qm a; git commit -q --allow-empty -m b; echo edit >> .env.example",
    ] {
        let world = World::new();
        world.read(set_up);
        world.round_trip("git reset -q --hard HEAD~1");
    }
}

#[test]
fn a_persons_git_status_and_gc_are_no_conflict() {
    let world = World::new();
    let before = world.state();
    world.run("git commit -qam all && git branch new && git branch -D experiment").succeeds();
    world.read("touch README.md; git status; git reflog expire --expire=now HEAD refs/heads/main; git gc -q --prune=now; git status");
    world.rewind().succeeds();
    world.assert_state(&before, "");
    world.read("git fsck --no-dangling");
}

#[test]
fn a_file_too_large_to_copy_survives_all_but_a_write_in_place() {
    let world = World::new();
    world.read("truncate -s 300M huge");
    world.run("touch new").succeeds().says("too large or cannot be read: /world/home/project/huge");
    assert_eq!(world.run("touch newer").stderr, "");
    for text in ["rm huge", "echo small > part; mv part huge"] {
        world.run(world.script(text)).succeeds().says("kept huge");
        world.undo().succeeds();
        assert_eq!(world.read("stat -c '%s %h' huge"), "314572800 1\n");
    }
    for line in ["rm huge", "git clean -fq huge", "mv huge moved && rm moved"] {
        world.run(line).succeeds().says("kept");
        world.undo().succeeds();
        world.read("test -s huge");
    }
    world.run(world.script("mv huge docs/")).succeeds();
    world.rewind().succeeds();
    world.run("rm notes.txt").succeeds();
    world.run(world.script("echo > huge")).succeeds().says("no checkpoint held huge");
    world.reach("history").says("huge (not held)");
    for _ in 0..2 {
        world.rewind().fails_with("huge is not back");
    }
    world.read("test ! -e notes.txt");
}

#[test]
fn a_rewind_sets_aside_what_it_could_not_bring_back() {
    let world = World::new();
    world
        .run(
            world.script(
                "truncate -s 300M huge; mkdir .ruff_cache; echo a > .ruff_cache/a; touch new",
            ),
        )
        .succeeds();
    let rewound = world.rewind().succeeds().stdout;
    world.read("test ! -e huge && test ! -e .ruff_cache");
    let id = rewound.rsplit("reach rewind ").next().unwrap().split('`').next();
    world.reach(&format!("rewind {}", id.unwrap())).succeeds();
    world.read("test -s huge && test -s .ruff_cache/a");
}

#[test]
fn without_checkpoints_everyone_is_told_and_known_tools_are_kept() {
    let world = World::uncovered();
    world
        .run("rm -r notes; touch new")
        .succeeds()
        .says("has no checkpoints, since it is too large");
    world.sh("reach wrap -- true").succeeds().says("has no checkpoints");
    world.sh("reach guard check -- make").says("has no checkpoints");
    world.run("sed -Ei d notes.txt").succeeds();
    let first = world.reach("trash list").stdout.lines().nth(1).unwrap()[..24].to_owned();
    world.reach(&format!("rewind {first}")).succeeds().says("what they created stays");
    assert_eq!(world.read("cat notes.txt notes/todo.md new"), "keep:notes-txt\nkeep:notes-todo\n");
}

#[test]
fn a_slow_checkpoint_is_taken_once_a_turn() {
    let mut world = World::new();
    world.run("touch first").succeeds();
    let before = world.state();
    world.read(r#"mkdir /tmp/bin; printf '#!/bin/sh\necho >> /tmp/listings; sleep 2.1; exec /usr/bin/diff "$@"' > /tmp/bin/diff; chmod +x /tmp/bin/diff"#);
    world.begin_turn();
    let slowly =
        |line| world.sh(&format!("PATH=/tmp/bin:$PATH {}", world.guarded(line))).succeeds();
    slowly(world.script("rm notes.txt")).says("one for each turn");
    slowly(world.script("rm .env; touch new"));
    assert_eq!(world.read("cat /tmp/listings"), "\n");
    world.rewind().succeeds();
    world.assert_state(&before, "");
}

#[test]
fn two_launches_at_once_lose_nothing() {
    let mut world = World::new();
    world.read("mkdir many; for n in $(seq 12); do echo $n > many/$n; done");
    let (before, first) = (world.state(), world.begin_turn());
    world.run("touch start").succeeds();
    let mut lines = Vec::new();
    for number in 1..=12 {
        if number == 7 {
            world.policy.launch = None;
            world.begin_turn();
        }
        lines.push(world.guarded(format!(
            "uniq README.md many/{number}; sleep 0.0{number}; mv many/{number} {number}"
        )));
    }
    world.read(&format!("{} & wait", lines.join(" & ")));
    assert_eq!(world.read("ls many"), "");
    world.reach(&format!("rewind {first}")).succeeds();
    world.assert_state(&before, "");
}

#[test]
fn a_line_that_is_killed_is_still_an_entry() {
    let world = World::new();
    for signal in ["TERM", "KILL"] {
        let line = world.guarded(world.script(&format!("rm notes.txt; kill -{signal} 0")));
        world.sh(&format!("setsid -w {line}"));
        world.undo().succeeds();
        world.read("test -s notes.txt");
    }
}

#[test]
fn a_first_listing_in_several_parts_holds_every_file() {
    let world = World::new();
    world.read("mkdir many && cd many && seq 26000 | awk '{ print > $0; close($0) }'");
    // The last part has 1,000 rows or so, in no known order.
    world.run(world.script("cd many && rm *00")).succeeds();
    world.undo().succeeds();
    assert_eq!(world.read("cd many && cat $(seq 100 100 26000)"), world.read("seq 100 100 26000"));
}
