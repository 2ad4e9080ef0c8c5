//! The debug log, and the table of variables that names it.

use reach_testkit::{Run, Server, assert_generated};

use crate::user;

#[test]
fn the_debug_log_shows_a_commands_way_and_no_secret() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    let exec = || user.reach(&[&target, "exec", "sh", "-c", "echo $0 | tee file", "hunter2"]);
    let ran = exec().env("REACH_LOG", "debug").env("API_KEY", "hunter2").run();
    assert_eq!(ran.stdout, "hunter2\n");
    for step in ["logged in", "the guard read", "waited for a channel", "relayed a job", "ended"] {
        let has_it = |line: &str| line.contains(step) && line.contains("took=");
        assert!(ran.stderr.lines().any(has_it), "{step}: {}", ran.stderr);
    }
    assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    assert!(!exec().run().stderr.contains("DEBUG"));
    assert!(exec().env("REACH_LOG", "loud").run().stderr.contains("REACH_LOG=loud is ignored"));

    user.reach(&["up", &target]).env("REACH_LOG", "debug").run().ok();
    user.run(&["down"]).ok();
    assert!(user.read(".reach/debug.log").contains("logged in"));
}

#[test]
fn the_manual_has_the_current_variables() {
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/environment.md");
    assert_generated(page, reach_base::env::MANUAL);
}
