//! What holds with no flag: the boundary with its exceptions, and its messages.

use std::path::Path;

use reach_testkit::{Run, Server, User, WORKSPACE, Wrapped, eventually};

use crate::boundary::{server_with_a_vandal, without_landlock};
use crate::{for_each, user};

fn via(user: &User, launcher: &str) -> Wrapped {
    user.wrap(&[WORKSPACE, "--via", launcher])
}

fn unconfined(user: &User) -> Vec<String> {
    let log: Vec<serde_json::Value> =
        serde_json::from_str(&user.run(&["log", "--json"]).ok()).unwrap();
    log.iter().map(|entry| entry["unconfined"].to_string()).collect()
}

/// Stands in for a kernel with the second version of Landlock, which lacks the right with bit 14.
fn without_truncation(server: &Server) -> String {
    let refuser = r#"#!/bin/sh\ncase "$*" in *" 16386 "* | *truncate*) exit 125 ;; esac; exec /usr/bin/${0##*/} "$@""#;
    server.sh(&format!(
        "mkdir ~/.bin; for name in perl python3 setpriv; do printf '{refuser}' > ~/.bin/$name; chmod +x ~/.bin/$name; done
         echo 'PATH=~/.bin:$PATH' > ~/.profile"
    ));
    server.launcher(false)
}

fn a_script_is_contained(method: &str) {
    let (server, user) = (server_with_a_vandal(), user());
    let (_filter, old_kernel) = without_landlock(&server);
    let (launcher, named) = match method {
        "landlock" => (server.launcher(false), "(Landlock, through perl)"),
        "landlock_2" => (without_truncation(&server), "not the truncate(2) call"),
        _ => (old_kernel, "(a mount namespace, through perl)"),
    };
    let report = user.run(&[WORKSPACE, "--via", &launcher, "doctor"]).stdout;
    assert!(report.contains(named), "{report}");
    let reach = via(&user, &launcher);
    server.sh("echo 'set -e; id -u; mkdir a b; touch a/f; ln a/f b/f; echo x > /tmp/x; echo x > ~/out/x; mkdir -p ~/.cache/x' > work");
    assert_eq!(reach.run("mkdir ~/out && sh work").ok(), server.sh("id -u"));
    reach.run("sh vandal").fails(1, "the boundary denied a write to /srv/home/");
    assert_eq!(server.sh("ls ~; cat ~/data/file"), "data\nother\nout\nmine\n");
}
for_each!(a_script_is_contained: landlock, landlock_2, mounts);

#[test]
fn where_nothing_holds_a_boundary_the_rules_stand_alone_and_reach_says_so() {
    let (server, user) = (server_with_a_vandal(), user());
    let run =
        |args: &[&str]| user.run(&[&[WORKSPACE, "--via", &server.launcher(true)], args].concat());
    for args in [&["wrap", "true"][..], &["exec", "touch", "made"]] {
        assert_eq!(
            run(args).fails(0, "no boundary on target").stderr.matches("boundary").count(),
            1
        );
    }
    assert!(run(&["doctor"]).stdout.contains("no boundary on target"));
    run(&["exec", "rm", "/srv/home/data/file"]).fails(2, "BLOCK_OUTSIDE");
    assert_eq!(unconfined(&user), [r#"["the line"]"#, "null"]);
}

#[test]
fn commands_that_only_read_leave_nothing_in_the_home_folder() {
    let (server, user) = (Server::start(), user());
    let before = server.sh("ls -A ~");
    assert!(!before.contains(".local"), "{before}");
    let reach = user.wrap(&[&user.knows(&server)]);
    assert_eq!(reach.run("ls -A ~").ok(), before);
    reach.run("touch new").ok();
    assert!(server.sh("ls ~/.local/state/reach").contains("guard-"));
}

#[test]
fn guard_rules_has_no_boundary() {
    let (server, user) = (Server::start(), user());
    server.sh("echo 'touch ~/made' > script");
    user.run(&[&user.knows(&server), "--guard", "rules", "exec", "sh", "script"]).ok();
    assert_eq!(server.sh("ls ~"), "made\n");
}

#[test]
fn a_denial_names_the_allow_that_then_works_and_no_other_failure_gets_one() {
    let (server, user) = (server_with_a_vandal(), user());
    let target = user.knows(&server);
    let reach = user.wrap(&[&target]);
    server.sh("touch script");
    for (script, path) in [
        ("mkdir -p ~/new/bin && cp file ~/new/bin/tool", "new"),
        ("echo x > ~/result", "result"),
        ("python3 -c \"open('/srv/home/other/a.txt', 'w')\"", "other/a.txt"),
        ("rm ~/data/file", "data"),
    ] {
        std::fs::write(server.root.join("app/script"), script).unwrap();
        let said = reach.run("sh script 2>&1 | tail").stderr;
        let advice = format!("`reach ssh://box{WORKSPACE} allow /srv/home/{path}`.\n");
        assert!(said.ends_with(&advice) && said.lines().count() == 1, "{said}");
        let allowed = user.run(&[&target, "allow", &format!("~/{path}")]).ok();
        assert!(allowed.contains("until it is restarted"), "{allowed}");
        reach.run("sh script").ok();
    }
    assert_eq!(server.sh("cat ~/new/bin/tool ~/result ~/other/a.txt; ls ~/data"), "mine\nx\n");
    server.sh("echo 'touch /etc/x; cat /etc/shadow; ./file; cat locked; grep -q absent file' > script; touch locked; chmod 0 locked");
    assert!(!reach.run("sh script").fails(1, "Permission denied").stderr.contains("boundary"));
}

/// The kernel hands out process ids in order, and the server has its own.
#[test]
fn a_loop_over_unknown_names_starts_no_more_processes_than_in_bash() {
    let (server, user) = (Server::start(), user());
    let reach = user.wrap(&[&user.knows(&server)]);
    let rounds = [
        ("echo x > $f", 0),
        ("rm $f", 1),
        ("touch $f", 1),
        ("mkdir -p out/$f", 1),
        ("rmdir out/$f", 1),
    ];
    for (body, in_bash) in rounds {
        let last = "cat /proc/sys/kernel/ns_last_pid";
        let ids = reach.run(&format!("{last}; for f in $(seq 300); do {body}; done; {last}")).ok();
        let [before, after] = ids.lines().map(|id| id.parse().unwrap()).collect::<Vec<u32>>()[..]
        else {
            panic!("{ids}")
        };
        assert_eq!((after - before) / 300, in_bash, "{body}");
    }
}

#[test]
fn an_unknown_name_still_cannot_destroy_anything_outside() {
    let (server, user) = (server_with_a_vandal(), user());
    let reach = user.wrap(&[&user.knows(&server)]);
    server.sh("mkdir out; ln -s ~/data link; printf '%s\\n' ~/data/file link/file ../home/data/file > names");
    for number in 1..=3 {
        for body in ["rm $f", "echo x > $f", "rm out/../$f", "cp names out/../$f", "sed -i d ./$f"]
        {
            reach.run(&format!("f=$(sed -n {number}p names); {body}"));
            assert_eq!(server.sh("cat ~/data/file"), "mine\n", "{number}: {body}");
        }
    }
    reach.run("f=$(echo ~/new); mkdir $f && touch $f/a && echo b > $f/b").ok();
    assert_eq!(server.sh("ls ~/new"), "a\nb\n");
    assert_eq!(unconfined(&user).last().unwrap(), r#"[">","mkdir"]"#);
}

#[test]
fn npm_behind_tail_gets_the_message_too() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    let reach = user.wrap(&[&target]);
    reach.run("npm config set fund false 2>&1 | tail").fails(0, "the boundary denied");
    user.run(&[&target, "allow", "~/.npmrc"]).ok();
    reach.run("npm config set fund false").ok();
    assert_eq!(server.sh("cat ~/.npmrc"), "fund=false\n");
}

#[test]
fn an_allowed_file_can_be_replaced() {
    let (server, user) = (server_with_a_vandal(), user());
    let reach = user.wrap(&[&user.knows(&server), "--allow-path", "~/data/file"]);
    assert_eq!(reach.run("sed -i s/mine/new/ ~/data/file && cat ~/data/file").ok(), "new\n");
    reach.run("cp vandal ~/data/file").ok();
    let undo = || user.run(&[&format!("box:{WORKSPACE}"), "undo"]).ok();
    undo();
    undo();
    assert_eq!(server.sh("cat ~/data/file"), "mine\n");
}

#[test]
fn the_models_server_can_be_found_and_ended_and_the_log_marks_that() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    let (reach, strict) = (user.wrap(&[&target]), user.wrap(&[&target, "--guard", "strict"]));
    let pid = reach.run("sleep 60 > held 2>&1 & echo $!").ok();
    assert_eq!(reach.run("lsof -t held").ok(), pid);
    strict.run("lsof -t held").fails(1, "`lsof` ran inside the boundary");
    server.sh("echo 'lsof -t held 2>/dev/null' > find-it");
    reach.run("sh find-it").fails(1, "`lsof` ran inside the boundary");
    reach.run("kill $(lsof -t held); cp held ~/copy").ok();
    assert_eq!(unconfined(&user), ["null", r#"["lsof"]"#, "null", "null", r#"["cp","lsof"]"#]);
    assert!(user.run(&["log"]).ok().contains("[unconfined: cp, lsof] kill"));
    eventually("the server has ended", || reach.run("lsof -t held").status == 1);
}

fn git_never_stops_halfway_in_a_subfolder(mode: &str) {
    let (server, user) = (Server::start(), user());
    server.sh("git init -q -b main; mkdir sub; echo 1 | tee top > sub/in; git add .; git commit -qm 1; git checkout -qb other
        echo 2 | tee top > sub/in; git commit -qam 2; git checkout -q main; echo 'git checkout other' > sub/switch");
    let reach = user.wrap(&[&format!("{}/sub", user.knows(&server)), "--guard", mode]);
    reach.run("sh switch").fails(128, &format!("allow {WORKSPACE}`"));
    reach.run("git commit -q --allow-empty -m 3").ok();
    let switched = reach.run("git checkout other");
    let expected = if mode == "on" { "2\n2\n" } else { "1\n1\n" };
    assert_eq!(switched.stderr.contains("BLOCK_BOUNDARY"), mode == "strict", "{switched:?}");
    assert_eq!(server.sh("cat top sub/in; git status -s -uno"), expected);
}
for_each!(git_never_stops_halfway_in_a_subfolder: on, strict);

#[test]
fn strict_refuses_to_half_remove_a_worktree_and_follows_relative_links() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    user.wrap(&[&target]).run(
        "git init -q; git commit -q --allow-empty -m 1; git worktree add -q ~/fix
         echo gitdir: ../../reach-app/.git/worktrees/fix > ~/fix/.git; echo ../../../../home/fix/.git | cat > /tmp/link",
    ).ok();
    server.sh("cp ../tmp/link .git/worktrees/fix/gitdir");
    let strict = user.wrap(&[&target, "--guard", "strict"]);
    strict.run("touch ~/fix/a").ok();
    strict.run("git worktree remove -f ~/fix").fails(2, "BLOCK_BOUNDARY");
    assert_eq!(server.sh("ls ~/fix"), "a\n");
}

#[test]
fn a_commit_can_be_signed_and_verified() {
    let (server, user) = (Server::start(), user());
    let reach = user.wrap(&[&user.knows(&server)]);
    reach
        .run("gpg --batch --passphrase '' --quick-gen-key signer ed25519 && gpgconf --kill all")
        .ok();
    reach
        .run("git init -q; git config user.signingkey signer; git config commit.gpgsign true")
        .ok();
    reach.run("git commit -q --allow-empty -m signed && git verify-commit HEAD").ok();
    assert_eq!(reach.run("git log -1 --format=%G?").ok(), "G\n");
    server.sh("echo 'rm -r ~/.gnupg' > script");
    reach.run("sh script").fails(1, "the boundary denied");
}

#[test]
fn projects_in_four_languages_install_build_and_test_and_unused_folders_go() {
    let (server, user) = (Server::start(), user());
    server.sh(include_str!("projects.sh"));
    // The toolchain may lie where the server's account cannot look.
    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    let script = r#"mkdir "$1"; cp -al "$0/bin" "$0/lib" "$1" || cp -a "$0/bin" "$0/lib" "$1""#;
    user.command("sh")
        .args(["-c", script])
        .arg(toolchain)
        .arg(server.root.join("etc/rust"))
        .run()
        .ok();
    server.sh("echo 'PATH=/srv/etc/rust/bin:$PATH' > ~/.profile");
    let reach = user.wrap(&[&user.knows(&server)]);
    for line in [
        "cd node && npm pack -s ./dep && npm install --offline --no-audit ./dep-1.0.0.tgz && npm test",
        "cd python && python3 -m venv .venv && .venv/bin/pip install -q --no-index --force-reinstall /usr/share/python-wheels/setuptools-*.whl && .venv/bin/python -m unittest",
        "pip install -q --user --break-system-packages --no-index --ignore-installed /usr/share/python-wheels/pip-*.whl && ~/.local/bin/pip -V",
        "cd rust && cargo test -q --offline && cargo install -q --offline --path . && ~/.cargo/bin/a",
        "cd c && autoconf && ./configure -q && make check",
    ] {
        assert!(!reach.run(line).fails(0, "").stderr.contains("boundary"), "{line}");
    }
    assert_eq!(unconfined(&user), ["null"; 5]);
    drop(reach);
    eventually("what was not used is gone", || {
        server.sh("ls ~/.local/share ~/.cargo/git 2>/dev/null || :").is_empty()
    });
}
