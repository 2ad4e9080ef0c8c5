//! Sessions, the log and the config file.

use std::os::unix::fs::PermissionsExt;
use std::time::Duration;

use reach_harness::Call;
use reach_testkit::{Relay, Run, Server, User, descendants, eventually, processes_with, signal};
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::{for_each, user};

fn status(user: &User) -> Value {
    serde_json::from_str(&user.run(&["status", "--json"]).ok()).unwrap()
}

fn one_login_serves_every_command_and_down_leaves_nothing(transport: &str) {
    let (server, user) = (Server::start(), user());
    let relay = Relay::start(server.port, Duration::ZERO);
    let target = user.add_host("box", &server, relay.port, "");
    let tmp = user.write("tmp/.keep", "").with_file_name("");
    user.reach(&["up", &target, "--name", "web", "--transport", transport])
        .env("TMPDIR", &tmp)
        .run()
        .ok();
    let first =
        user.run(&["--session", "web", "exec", "--", "sh", "-c", "echo a > a; rm a; uname -n"]);
    assert!(first.stderr.starts_with("reach: on ssh://box/srv/reach-app (session web)\n"));
    assert_eq!(first.ok(), "target\n");
    assert_eq!(
        user.reach(&["exec", "cat"]).env("REACH_SESSION", "web").feed(b"input").ok(),
        "input"
    );
    assert_eq!(user.wrap(&[&target]).run("uname -n").ok(), "target\n");
    assert_eq!(relay.connections(), 1);
    let session = &status(&user)[0];
    assert_eq!(
        ["name", "health", "transport", "files", "guard"].map(|key| &session[key]),
        ["web", "up", transport, "deny", "on"].map(Value::from).each_ref()
    );
    let folders = || {
        std::fs::read_dir(&tmp)
            .unwrap()
            .flatten()
            .filter(|entry| entry.path().is_dir())
            .collect::<Vec<_>>()
    };
    assert!(
        !folders().is_empty()
            && folders()
                .iter()
                .all(|folder| folder.metadata().unwrap().permissions().mode() & 0o777 == 0o700)
    );
    assert_ne!(server.sh("ls ../tmp"), "");

    let pid = session["pid"].as_u64().unwrap() as u32;
    let family = [descendants(pid), vec![pid]].concat();
    user.run(&["down", "web"]).ok();
    assert_eq!((folders().len(), server.sh("ls ../tmp")), (0, String::new()));
    eventually("its processes end", || processes_with(" ").iter().all(|pid| !family.contains(pid)));
    // bubblewrap's init, and sshd itself.
    eventually("the server is idle", || descendants(server.pid()).len() == 2);
    assert_eq!(status(&user)[0]["health"], "down");
    assert_eq!(user.run(&["--session", "web", "exec", "uname", "-n"]).ok(), "target\n");
    user.run(&["down", "web", "--forget"]).ok();
    user.run(&["--session", "web", "exec", "true"]).fails(1, "no session named web");
}
for_each!(one_login_serves_every_command_and_down_leaves_nothing: ssh2, openssh);

#[test]
fn a_session_comes_back_after_idling_a_crash_or_an_upgrade() {
    let (server, user) = (Server::start(), user());
    user.write(".reach/config.toml", "[defaults]\nidle_timeout = '1s'\n");
    user.run(&["up", &user.knows(&server)]).ok();
    eventually("it goes idle", || status(&user)[0]["health"] == "down");

    let reach = user.wrap(&[]);
    let pid = || status(&user)[0]["pid"].as_u64().map(|pid| pid as u32);
    let before = pid().unwrap();
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(pid(), Some(before), "it went idle while in use");
    signal(before, Signal::KILL);
    eventually("it has died", || pid().is_none());
    assert_eq!(reach.run("echo a > a; rm a; uname -n").ok(), "target\n");

    // The same keeper, but greeting as a build with another guard would.
    let mut run: Value = serde_json::from_str(&user.read(".reach/sessions/default.run")).unwrap();
    let socket = std::path::Path::new(run["socket"].as_str().unwrap());
    let mut greeting = json!(reach_broker::session::greet(socket).unwrap());
    greeting["protocol"] =
        greeting["protocol"].as_str().unwrap().replace(reach_guard::BUILD, "other").into();
    let greeting = greeting.to_string();
    let message = [&(greeting.len() as u32).to_be_bytes(), greeting.as_bytes()].concat();
    std::fs::remove_file(socket).unwrap();
    let other = std::os::unix::net::UnixListener::bind(socket).unwrap();
    std::thread::spawn(move || {
        let answer = |mut client: std::os::unix::net::UnixStream| {
            std::io::Write::write_all(&mut client, &message).map(|()| client)
        };
        other.incoming().flatten().map(answer).collect::<Vec<_>>()
    });
    assert_eq!(user.run(&["exec", "uname", "-n"]).ok(), "target\n");
    assert_ne!(json!(pid()), run["pid"].take());
}

#[test]
fn several_kimis_and_targets_work_at_once() {
    let (one, two, user) = (Server::start(), Server::start(), user().with_kimi("2.1.0"));
    for (name, server) in [("one", &one), ("two", &two)] {
        server.sh(&format!("echo this is {name} > name"));
        user.run(&["up", &user.add_host(name, server, server.port, ""), "--name", name]).ok();
    }
    let meet = |me: &str, other: &str| {
        Call::bash(&format!("touch {me}; until [ -e {other} ]; do sleep 0.1; done; cat name"))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            user.turn(&["--session", "one"], vec![meet("a", "b")]).results_have(&["this is one"])
        });
        scope.spawn(|| {
            user.turn(&["--session", "one", "--files", "target"], vec![meet("b", "a")])
                .results_have(&["this is one"])
        });
        user.turn(&["--session", "two"], vec![meet("a", "a")]).results_have(&["this is two"]);
    });
}

#[test]
fn after_a_failed_up_a_command_without_a_target_runs_nowhere() {
    let user = user();
    let touch = || user.run(&["exec", "touch", "ran"]);
    for failing in [
        &["up", "local:///missing"][..],
        &["up", "no such:target"],
        &["up", "web", "--gaurd"],
        &["up"],
    ] {
        assert_ne!(user.run(failing).status, 0);
        assert_eq!(status(&user), json!([]));
        touch().fails(1, "failed, so reach does not know").fails(1, "`reach down`");
        user.run(&["down"]).ok();
        user.run(&["exec", "true"]).ok();
    }
    user.run(&["up", "local:///etc"]).ok();
    user.run(&["down"]).ok();
    user.run(&["up", "local:///missing"]).fails(125, "workspace");
    touch().fails(1, "`reach up` goes back");
    user.run(&["up"]).ok();
    assert_eq!(user.run(&["exec", "pwd"]).ok(), "/etc\n");
    assert!(!user.project.join("ran").exists());
}

#[test]
fn nor_does_it_when_its_session_is_lost_or_its_name_is_empty() {
    let user = user();
    user.run(&["up", "local:///etc"]).ok();
    let record = user.read(".reach/sessions/default.json");
    std::fs::remove_file(user.home.join(".reach/sessions/default.json")).unwrap();
    user.run(&["exec", "true"]).fails(1, "is gone");
    user.write(".reach/sessions/default.json", &record);
    user.run(&["down", "--forget"]).ok();
    user.run(&["up", "local:///etc", "--name", "web"]).ok();
    for (name, problem) in [("", "set, but empty"), ("wbe", "no session named")] {
        user.reach(&["exec", "true"]).env("REACH_SESSION", name).run().fails(1, problem);
    }
    assert_ne!(user.run(&["", "exec", "true"]).status, 0);
    user.run(&["down", "web"]).ok();
}

#[test]
fn a_session_in_format_1_opens() {
    let user = user();
    let stored = r#"{"version":1,"target":{"address":"local","path":"/etc"},"settings":{"files":"target","guard":"off"},"ssh_config":null,"directory":"/","guard_name":"a","hostname":"HOST"}"#;
    let store = |hostname: &str| {
        user.write(".reach/sessions/default.json", &stored.replace("\"HOST\"", hostname))
    };
    store("null");
    user.run(&["exec", "pwd"]).fails(1, "has never logged in");
    store("\"another\"");
    user.run(&["exec", "pwd"]).fails(125, "was on another");
    store(&json!(user.command("hostname").run().ok().trim()).to_string());
    assert_eq!(user.run(&["exec", "pwd"]).ok(), "/etc\n");
    insta::assert_snapshot!(user.run(&["status"]).ok(), @r"
    NAME     HEALTH  TRANSPORT  FILES   GUARD  TARGET
    default  up      launcher   target  off    local:///etc
    ");
}

#[test]
fn the_log_is_private_and_shows_control_characters_as_text() {
    let user = user();
    user.run(&["exec", "echo", "\x1b]0;title\x07\n\u{9b}"]).ok();
    user.run(&["exec", "false"]);
    user.run(&["exec", "git", "push", "--force"]).fails(2, "--allow-force-push");
    for args in [&["log"][..], &["log", "--json"]] {
        assert!(!user.run(args).ok().contains(['\x1b', '\x07', '\u{9b}']));
    }
    assert_eq!(user.run(&["log"]).ok().lines().count(), 4);
    let failed: Value =
        serde_json::from_str(&user.run(&["log", "--json", "--failed", "--limit", "1"]).ok())
            .unwrap();
    assert_eq!(
        (failed.as_array().unwrap().len(), &failed[0]["decision"], &failed[0]["status"]),
        (1, &json!("BLOCK"), &json!(2))
    );
    assert_eq!(
        user.home.join(".reach/log.jsonl").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn flags_outrank_a_targets_settings_which_outrank_the_defaults() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    let config = "\u{feff}version = 1\r\n[defaults]\r\nguard = 'off'\r\nfiles = 'target'\r\n[targets.box]\r\ntransport = 'openssh'\r\n\
                  [targets.'box:/srv/reach-app']\r\nguard = 'on'\r\n[targets.other]\r\nfiles = 'deny'\r\n";
    user.write(".reach/config.toml", config);
    let modes = |args: &[&str]| {
        user.run(&[&["up"], args].concat()).ok();
        let modes = ["transport", "files", "guard"]
            .map(|key| status(&user)[0][key].as_str().unwrap().to_owned())
            .join(" ");
        user.run(&["down", "--forget"]).ok();
        modes
    };
    assert_eq!(modes(&["box"]), "openssh target off");
    assert_eq!(modes(&[&target]), "openssh target on");
    assert_eq!(
        modes(&[&target, "--transport", "ssh2", "--files", "deny", "--guard", "off"]),
        "ssh2 deny off"
    );
    for (text, named) in [
        ("[defaults]\n\ngaurd = 'on'", "gaurd"),
        ("[targets.a]\n\nfiles = 'local'", "local"),
        ("\n\nversion = 2", "version"),
    ] {
        user.write(".reach/config.toml", text);
        user.run(&["exec", "true"]).fails(1, "config.toml, line 3").fails(1, named);
    }
}

#[test]
fn a_target_is_never_ignored_and_a_bad_up_spares_a_session() {
    let user = user();
    user.run(&["docker://web/srv", "--via", "env", "exec", "true"]).fails(2, "can only be a path");
    user.run(&["up", "local://"]).ok();
    user.run(&["web", "down"]).fails(2, "takes no TARGET");
    user.write(".reach/config.toml", "typo");
    user.run(&["up"]).fails(1, "line 1");
    user.write(".reach/config.toml", "");
    assert_eq!(status(&user)[0]["health"], "up");
}

#[test]
fn a_command_waits_for_the_up_that_brings_its_session_back() {
    let (server, user) = (Server::start(), user());
    let relay = reach_testkit::Relay::start(server.port, Duration::from_millis(100));
    let target = user.add_host("far", &server, relay.port, "");
    user.run(&["up", &target]).ok();
    user.run(&["down"]).ok();
    std::thread::scope(|scope| {
        scope.spawn(|| user.run(&["up", &target]).ok());
        eventually("it logs in again", || relay.connections() > 1);
        assert_eq!(user.run(&["exec", "uname", "-n"]).ok(), "target\n");
    });
    user.run(&["down"]).ok();
}
