//! What needs a terminal: `reach shell`, a copy's progress, and an outage in Kimi's TUI.

use std::time::Duration;

use reach_harness::{Call, MockModel};
use reach_testkit::{Container, Relay, Run, Server, WORKSPACE, eventually};

use crate::terminal::Terminal;
use crate::{for_each, user};

fn a_shell_opens_in_the_workspace_with_a_terminal(way: &str) {
    let (server, mut user) = (Server::start(), user());
    let relay = Relay::start(server.port, Duration::ZERO);
    let target = user.add_host("box", &server, relay.port, "RemoteCommand exit 9");
    let container = (way == "podman").then(|| Container::start(&server));
    user.path = container.as_ref().map_or(user.path.clone(), Container::path);
    let (options, logins) = match way {
        "direct" => (format!("fish@{target}"), 1),
        "beyond" => (format!("{target} --via 'env A=1'"), 1),
        "podman" => (format!("podman://app{WORKSPACE}"), 0),
        _ => {
            user.run(&["up", &target, "--transport", way]).ok();
            (String::new(), if way == "openssh" { 1 } else { 2 })
        }
    };
    let terminal = Terminal::open(&user, &MockModel::with_steps(Vec::new()).unwrap());
    terminal.enter(&format!(
        "{} {options} --env GIVEN=yes shell; echo status $?",
        user.reach.display()
    ));
    // A shell may discard what is typed while it starts.
    eventually("the shell answers", || {
        terminal.enter("test -t 0 && printf '%s:' $GIVEN $PWD && uname -n");
        terminal.screen().contains(&format!("yes:{WORKSPACE}:target"))
    });
    terminal.tmux(&["resize-window", "-x", "123", "-y", "45"]).run().ok();
    eventually("the new size arrives", || {
        terminal.enter("stty size");
        terminal.screen().contains("45 123")
    });
    terminal.enter("exit 3");
    terminal.shows("status 3");
    assert_eq!(relay.connections(), logins);
    assert!(!server.sh("ls ../tmp").contains("reach-shell"));
}
for_each!(a_shell_opens_in_the_workspace_with_a_terminal: direct, openssh, ssh2, beyond, podman);

#[test]
fn a_copy_shows_its_progress() {
    let (server, user) = (Server::start(), user());
    user.command("truncate").args(["-s", "3M", "file"]).run().ok();
    let terminal = Terminal::open(&user, &MockModel::with_steps(Vec::new()).unwrap());
    terminal.enter(&format!("{} {} cp file :", user.reach.display(), user.knows(&server)));
    terminal.shows("1 file(s), 3.00 MiB (100%)");
}

#[test]
fn kimi_shows_an_outage_and_its_command_goes_on() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    let relay = Relay::start(server.port, Duration::ZERO);
    let target = user.add_host("box", &server, relay.port, "");
    let build =
        Call::bash("touch started; until [ -e go ]; do sleep 0.1; done; echo built-$((6*7))");
    let model = MockModel::with_steps(vec![vec![build]]).unwrap();
    let terminal = Terminal::open(&user, &model);
    terminal.start_kimi(&target);
    terminal.enter("build it");
    eventually("the build starts", || server.sh("ls") == "started\n");
    relay.go_down();
    terminal.shows("is down; reconnecting");
    server.sh("touch go");
    relay.come_back();
    terminal.shows("is back");
    terminal.shows("Done.");
    assert!(model.transcript().last().unwrap().results()[0].contains("built-42"));
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    terminal.press("!");
    terminal.enter(&format!("reach forward {port}:22"));
    terminal.shows("leads to port 22 of the target");
}
