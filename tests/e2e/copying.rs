//! `reach cp`.

use std::process::Stdio;
use std::time::Duration;

use reach_testkit::{Ran, Relay, Run, Server, User, WORKSPACE, eventually};

use crate::{for_each, strs, through, user};

const TREE: &str = r#"mkdir -p tree/empty tree/closed "tree/$(printf '%090d' 1)/$(printf '%090d' 2)"
    cd tree; echo deep > "$(echo 0*/0*)/deep"; echo 1 > ./-dash; echo 2 > "it's \\ a
name"; printf '\0\377' > .secret; echo 3 > closed/file; : > nothing; ln -s closed/file link; ln -s missing dangling
    seq 500000 > big; chmod 600 .secret; chmod 755 big; touch -d 2020-02-02 big; chmod 555 closed"#;
const DESCRIBE: &str =
    "find . -printf '%y %m %p %l\\n' -type f -exec cksum {} ';' | sort; stat -c %Y big";

fn here(user: &User, script: &str) -> String {
    user.command("sh").args(["-ec", script]).run().ok()
}

fn trees_go_both_ways_whole(backend: &str) {
    let (server, user) = (Server::start(), user());
    let options = match backend {
        "busybox" => [WORKSPACE.into(), "--via".into(), server.launcher(true)],
        _ => through(backend, &user, &server),
    };
    let cp = |paths: &[&str]| user.run(&[&strs(&options)[..], &["cp"], paths].concat());
    here(&user, TREE);
    let original = here(&user, &format!("cd tree; {DESCRIBE}"));
    cp(&["tree", ":"]).ok();
    assert_eq!(server.sh(&format!("cd tree; {DESCRIBE}")), original);
    cp(&[":tree", "back"]).ok();
    assert_eq!(here(&user, &format!("cd back; {DESCRIBE}")), original);

    here(&user, "mkdir into");
    cp(&[":tree/big", ":tree/closed/", ":tree/it's \\ a\nname", "into"]).ok();
    assert_eq!(here(&user, "cat into/closed/file into/it*; wc -l < into/big"), "3\n2\n500000\n");
    cp(&["tree/-dash", ":~/renamed"]).ok();
    cp(&["tree/closed/.", ":tree/empty"]).ok();
    assert_eq!(server.sh("cat ~/renamed tree/empty/file; ls -A"), "1\n3\ntree\n");

    cp(&[":missing", "."]).fails(1, "there is no /srv/reach-app/missing");
    cp(&["missing", ":"]).fails(1, "missing");
    cp(&["tree/big", "tree/nothing", ":new"]).fails(1, "is not a folder");
    cp(&["tree/big", ":new/"]).fails(1, "is not a folder");
    cp(&["tree/big", "other"]).fails(2, "a leading `:`");
    assert_eq!(
        (server.sh("ls -A"), here(&user, "ls -A")),
        ("tree\n".into(), "back\ninto\ntree\n".into())
    );
    server.sh("chmod -R u+w .");
    here(&user, "chmod -R u+w .");
}
for_each!(trees_go_both_ways_whole: ssh2, openssh, launcher, busybox);

#[test]
fn what_a_copy_replaces_can_be_undone_and_the_guards_border_holds() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    server.sh("mkdir site ~/data; echo old > site/index; echo stays > site/other; echo old > ~/data/index");
    here(&user, "mkdir site; echo new > site/index; echo new > site/added");
    user.run(&[&target, "cp", "site", ":"]).ok();
    assert_eq!(server.sh("cat site/*"), "new\nnew\nstays\n");
    assert!(user.run(&[&target, "history"]).ok().contains("reach cp site :"));
    user.run(&[&target, "undo"]).ok();
    assert_eq!(server.sh("cat site/index; ls -A"), "old\nsite\n");

    user.run(&[&target, "cp", "site/.", ":~/data"]).fails(2, "Nothing was copied");
    assert_eq!(server.sh("ls -A ~/data; cat ~/data/index"), "index\nold\n");
    user.run(&[&target, "--allow-path", "~/data", "cp", "site/.", ":~/data"]).ok();
    assert_eq!(server.sh("cat ~/data/index"), "new\n");
    user.run(&[&target, "undo"]).ok();
    assert_eq!(server.sh("cat ~/data/index"), "old\n");
}

#[test]
fn no_link_leads_outside_the_local_destination() {
    let (server, user) = (Server::start(), user());
    let (target, outside) = (user.knows(&server), user.write("outside/file", "mine"));
    server.sh(&format!(
        "mkdir -p tree/planted; echo theirs | tee tree/planted/file > tree/file; ln -s {} tree/out; ln -s ../../outside tree/up",
        outside.display()
    ));
    user.run(&[&target, "cp", ":tree", "first"]).fails(0, "would lead outside the destination");
    assert_eq!(here(&user, "ls first"), "file\nplanted\n");
    here(
        &user,
        "mkdir second third; ln -s ../../outside second/planted; ln -s ../../outside/file third/file",
    );
    user.run(&[&target, "cp", ":tree/.", "second"]).fails(1, "is in the way");
    user.run(&[&target, "cp", ":tree/.", "third"]).ok();
    assert_eq!(user.read("outside/file"), "mine");
}

fn a_cut_leaves_no_half_file(way: &str) {
    let (server, user) = (Server::start(), user());
    let relay = Relay::start(server.port, Duration::from_millis(200));
    let target = user.add_host("box", &server, relay.port, "");
    let make = "echo old > goal; truncate -s 2G source";
    let (paths, on_the_far_side): (_, &dyn Fn(&str) -> String) = match way {
        "up" => (["source", ":goal"], &|script| server.sh(script)),
        _ => ([":source", "goal"], &|script| here(&user, script)),
    };
    server.sh(make);
    here(&user, make);
    let mut cp = user.reach(&[&target, "cp", paths[0], paths[1]]);
    let cp = cp.stderr(Stdio::piped()).spawn().unwrap();
    eventually("part has arrived", || {
        !on_the_far_side("find . -path '*/.reach-copy-*/0' -size +100k").is_empty()
    });
    relay.cut();
    Ran::from(cp.wait_with_output().unwrap()).fails(125, "was lost");
    eventually("the part is removed", || on_the_far_side("ls -A") == "goal\nsource\n");
    assert_eq!(on_the_far_side("cat goal"), "old\n");
}
for_each!(a_cut_leaves_no_half_file: up, down);
