//! `--via`: on an ssh host, and behind a queue.

use std::time::Duration;

use reach_testkit::{Container, Relay, Run, Server, WORKSPACE};

use crate::user;

#[test]
fn a_launcher_runs_on_the_ssh_host_over_one_login() {
    let (server, user) = (Server::start(), user());
    let relay = Relay::start(server.port, Duration::ZERO);
    let target = user.add_host("box", &server, relay.port, "");
    let launcher = "bwrap --dev-bind / / --unshare-uts --hostname inner --setenv WHO 'it'\\''s me'";
    server.sh("echo old > file");
    let reach = user.wrap(&[&target, "--via", launcher]);
    for _ in 0..8 {
        assert_eq!(
            reach.run("uname -n; echo $WHO; pwd").ok(),
            format!("inner\nit's me\n{WORKSPACE}\n")
        );
    }
    assert_eq!(relay.connections(), 1);
    let said = reach.run("rm file").stderr;
    let undo = said.split('`').nth(1).unwrap().replacen("reach", user.reach.to_str().unwrap(), 1);
    user.command("sh").args(["-c", &undo]).run().ok();
    assert_eq!(server.sh("cat file"), "old\n");
    user.run(&[&target, "--via", "no-such-launcher", "exec", "true"]).fails(125, "not found");
}

#[test]
fn a_launcher_that_queues_is_heard_gets_time_and_starts_once() {
    let (server, user) = (Server::start(), user());
    let script = format!(
        "echo start >> ~/starts; printf 'job 7 is queued\\033[2J\\n' >&2; sleep $1; shift; exec {} \"$@\"",
        server.launcher(false)
    );
    let queue = user.write_script("queue", &script);
    let via = |seconds: u32| format!("{} {seconds}", queue.display());
    let ran = user.run(&[WORKSPACE, "--via", &via(22), "exec", "touch", "made"]);
    assert_eq!(ran.fails(0, "").stderr, "job 7 is queued\\u{1b}[2J\n");
    assert_eq!(
        (user.read("starts"), server.sh("ls; ls ../tmp")),
        ("start\n".into(), "made\n".into())
    );

    let reach = user.wrap(&[WORKSPACE, "--via", &via(3)]);
    (0..5).for_each(|number| {
        assert_eq!(reach.run(&format!("echo {number} | tee made")).ok(), format!("{number}\n"))
    });
    assert_eq!(user.read("starts"), "start\nstart\n");
    // What a job leaves running must not write into the next one's result.
    reach.run("setsid sh -c 'until [ -e go ]; do sleep 0.1; done; echo late' &").ok();
    assert_eq!(reach.run("touch go; sleep 0.5").ok(), "");
}

#[test]
fn a_command_in_a_container_outlives_its_podman_exec() {
    let (server, mut user) = (Server::start(), user());
    let container = Container::start(&server);
    user.path = container.path();
    let reach = user.wrap(&[&format!("podman://app{WORKSPACE}"), "--reconnect", "1m"]);
    let shim =
        reach.spawn("echo a; touch started; until [ -e go ]; do sleep 0.1; done; echo b; exit 3");
    reach_testkit::eventually("it starts", || server.sh("ls") == "started\n");
    let clients = reach_testkit::processes_with("exec --detach-keys= -i app sh");
    let ours = reach_testkit::descendants(reach.process.id());
    let cut = clients.iter().filter(|pid| ours.contains(pid));
    assert!(cut.map(|pid| reach_testkit::signal(*pid, rustix::process::Signal::KILL)).count() > 0);
    server.sh("touch go");
    assert_eq!(
        reach_testkit::Ran::from(shim.wait_with_output().unwrap()).fails(3, "").stdout,
        "a\nb\n"
    );
}

#[test]
fn a_launcher_may_die_with_its_parent() {
    let (server, user) = (Server::start(), user());
    let launcher = format!("{} --die-with-parent", server.launcher(false));
    let ran = user.run(&[WORKSPACE, "--via", &launcher, "exec", "sh", "-c", "sleep 0.3; uname -n"]);
    assert_eq!(ran.ok(), "target\n");
}
