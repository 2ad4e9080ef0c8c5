//! The guard through the real programs: on a server, and as a hook in a real Kimi.

use reach_harness::{Call, MockModel};
use reach_testkit::{Run, Server, Turn, User};
use serde_json::{Value, json};

use crate::{for_each, user};

fn the_operator_sees_undoes_and_widens(account: &str) {
    let (server, user) = (Server::start(), user());
    server.sh("echo a > a.txt; mkdir ~/data; echo b > ~/data/b.txt; echo c > ~/data/c.txt");
    let target = format!("{account}@{}", user.knows(&server));
    let reach = |args: &[&str]| user.run(&[&[&*target], args].concat());
    assert!(reach(&["guard", "check", "--", "rm a.txt"]).ok().contains("RELOCATE"));
    assert_eq!(server.sh("ls -A"), "a.txt\n");
    assert!(reach(&["exec", "rm", "a.txt"]).stderr.contains("kept a.txt"));
    let log: Value = serde_json::from_str(&user.run(&["log", "--json"]).ok()).unwrap();
    let id = log[0]["undo_id"].as_str().unwrap();
    assert!(
        reach(&["trash", "list"]).ok().contains(id)
            && reach(&["trash", "show", id]).ok().contains("a.txt")
    );
    reach(&["undo", id]).ok();
    assert_eq!(server.sh("cat a.txt"), "a\n");

    reach(&["exec", "rm", "/srv/home/data/b.txt"]).fails(2, "--allow-path");
    reach(&["--allow-path", "~/data", "exec", "rm", "/srv/home/data/b.txt"]).ok();
    reach(&["undo"]).ok();
    reach(&["--guard", "off", "exec", "rm", "/srv/home/data/c.txt"]).ok();
    assert_eq!(server.sh("ls ~/data"), "b.txt\n");
    reach(&["trash", "purge"]).ok();
    assert!(!reach(&["trash", "list"]).ok().contains(id));
    assert_eq!(server.sh("ls -A ../tmp"), "");
}
for_each!(the_operator_sees_undoes_and_widens: bash, busybox);

#[test]
fn a_stock_kimi_obeys_the_hook_and_reach_kimi_drops_it() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    user.write(".kimi-code/config.toml", "# mine\n");
    user.write("project/notes.txt", "notes");
    user.write("outside.txt", "kept");
    user.run(&["guard", "install", "kimi"]).ok();
    let mut stock = user.command(User::node());
    stock.arg(User::stock_bundle("2.1.0")).args(["-p", "go"]);
    let calls =
        ["rm ../outside.txt", "rm notes.txt && echo gone"].map(|line| vec![Call::bash(line)]);
    Turn::of(&mut stock, &MockModel::with_steps(calls.into()).unwrap())
        .results_have(&["BLOCK_OUTSIDE", "gone"]);
    user.run(&["undo"]).ok();
    assert_eq!(user.read("project/notes.txt") + &user.read("outside.txt"), "noteskept");
    let log = user.run(&["log"]).ok();
    assert!(log.contains("[hook] rm ../outside.txt") && log.contains("RELOCATE"), "{log}");

    server.sh("echo a > a.txt");
    let remote_only = Call::bash("for f in $(ls); do rm \"$PWD/$f\"; done; echo gone");
    user.turn(&[&user.knows(&server)], vec![remote_only]).results_have(&["gone"]);
    user.run(&["guard", "uninstall", "kimi"]).ok();
    assert_eq!(user.read(".kimi-code/config.toml").trim(), "# mine");
}

#[test]
fn the_hook_fails_closed() {
    let user = user();
    let payload =
        json!({ "cwd": user.project, "tool_name": "Bash", "tool_input": { "command": "ls" } })
            .to_string();
    let hook = || user.reach(&["guard", "hook"]);
    let allowed = hook().feed(payload.as_bytes());
    assert_eq!((allowed.status, allowed.stdout + &allowed.stderr), (0, String::new()));
    hook().feed(b"{").fails(2, "BLOCK_");
    hook()
        .env("AGENT_GUARD_DIALECT", "cmd")
        .feed(payload.as_bytes())
        .fails(2, "BLOCK_DIALECT_UNKNOWN");
    user.write(".reach/config.toml", "nonsense");
    hook().feed(payload.as_bytes()).fails(2, "line 1");
}

#[test]
fn printed_commands_work_as_printed_and_doubtful_paths_get_a_warning() {
    let (server, user) = (Server::start(), user());
    server.sh("mkdir ~/data ~/cache; echo precious > ~/data/x");
    let target = user.knows(&server);
    let launch = user.wrap(&[&target]);
    let follow = |message: &str, verb: &str| {
        let is_it = |piece: &&str| piece.starts_with("reach ") && piece.contains(verb);
        let printed = message.split('`').skip(1).step_by(2).find(is_it).expect(message);
        let script = format!("reach() {{ \"$0\" \"$@\"; }}; {printed}");
        user.command("sh").args(["-c", &script]).arg(&user.reach).run().ok();
    };
    follow(&launch.run("rm ~/data/x").fails(2, "BLOCK_OUTSIDE").stderr, " allow ");
    follow(&launch.run("rm ~/data/x").stderr, " undo ");
    assert_eq!(server.sh("cat ~/data/x"), "precious\n");

    let allow = |path: &str| user.run(&[&target, "allow", path]);
    assert!(allow("/srv/nothing").stderr.contains("/srv/nothing does not exist there"));
    let expanded = allow(user.home.join("cache").to_str().unwrap());
    assert!(expanded.stderr.contains("write '~/cache' in quotes"), "{expanded:?}");
    assert!(expanded.ok().contains("allowed /srv/home/cache"));
}
