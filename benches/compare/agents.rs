//! Claude Code and Codex under reach, beside themselves alone.

use std::process::Command;
use std::time::Duration;

use reach_harness::{Call, MockModel};
use reach_testkit::{Relay, Server, Turn, User};
use serde_json::json;

use crate::kimi::THINKING;
use crate::{ROUND_TRIP, Table, in_turns, median, millis, time, user};

const RUNS: usize = 7;

fn shell(agent: &str, line: &str) -> Call {
    if agent == "codex" {
        Call::new("exec_command", json!({ "cmd": line }))
    } else {
        Call::bash(line)
    }
}

fn calls(agent: &str, run: usize) -> [Call; 3] {
    let (old, new) = (format!("v{run}"), format!("v{}", run + 1));
    let own = |name: &str, arguments| Call::new(&format!("mcp__reach__{name}"), arguments);
    let patch =
        format!("*** Begin Patch\n*** Update File: file\n@@\n-{old}\n+{new}\n*** End Patch");
    match agent {
        "codex" => [
            shell(agent, "true"),
            Call::new("view_image", json!({ "path": "file" })),
            Call::new("apply_patch", json!(patch)),
        ],
        _ => [
            shell(agent, "true"),
            own("read", json!({ "path": "file" })),
            own("edit", json!({ "path": "file", "old_string": old, "new_string": new })),
        ],
    }
}

fn headless<'a>(
    program: &'a mut Command,
    user: &User,
    agent: &str,
    model: &MockModel,
) -> &'a mut Command {
    user.write(".codex/config.toml", &model.codex_config());
    let args: &[&str] = match agent {
        "codex" => &["exec", "--skip-git-repo-check", "-s", "workspace-write", "go"],
        _ => &["-p", "go"],
    };
    program.args(args).envs(model.environment())
}

/// Has the model make three calls in each of `runs` rounds, each after `pause`. Returns the median time of each, and the turn.
fn time_rounds(
    user: &User,
    (options, agent): (&[&str], &str),
    (runs, pause): (usize, Duration),
    round: impl Fn(usize) -> [Call; 3] + Send + Sync + 'static,
) -> ([f64; 3], Turn) {
    let model = MockModel::start(move |request| {
        std::thread::sleep(pause);
        let step = request.step();
        Vec::from_iter((step < 3 * runs).then(|| round(step / 3)[step % 3].clone()))
    })
    .unwrap();
    let turn = Turn::of(headless(user.reach(options).arg(agent), user, agent, &model), &model);
    let times =
        turn.transcript.windows(2).map(|pair| millis(pair[1].received - pair[0].received - pause));
    ([0, 1, 2].map(|kind| median(times.clone().skip(kind).step_by(3).collect())), turn)
}

fn time_calls(user: &User, server: &Server, target: &str, agent: &'static str) -> [f64; 3] {
    server.sh("echo v0 > file");
    let launch = (&[target, "--files", "target"][..], agent);
    let (times, turn) = time_rounds(user, launch, (RUNS, THINKING), move |run| calls(agent, run));
    assert_eq!(server.sh("cat file"), format!("v{RUNS}\n"), "{:?}", turn.last().results());
    times
}

/// Unlike `wrap`, a launch does not wait for the checkpoint to say what a removal has kept.
fn time_a_removal(user: &User, target: &str, guard: &str) -> f64 {
    let make = "for d in $(seq 100); do mkdir -p src/$d; for f in $(seq 100); do echo $f > src/$d/$f; done; done";
    let round = move |_| [make, "touch ready", "rm -r src"].map(Call::bash);
    let ([.., removal], _) = time_rounds(
        user,
        (&[target, "--guard", guard], "claude"),
        (3, Duration::from_secs(1)),
        round,
    );
    removal
}

pub fn measure(table: &mut Table) {
    let (server, user) = (Server::start(), user().with_stock_agents());
    user.write(
        ".claude/settings.json",
        r#"{ "permissions": { "allow": ["Bash", "mcp__reach"] } }"#,
    );
    let relays = [ROUND_TRIP, Duration::ZERO].map(|delay| Relay::start(server.port, delay));
    let targets = [("far", &relays[0]), ("near", &relays[1])]
        .map(|(name, it)| user.add_host(name, &server, it.port, ""));
    user.run(&["up", &user.knows(&server), "--name", "box"]).ok();
    for agent in ["claude", "codex"] {
        let [far, near] =
            targets.each_ref().map(|target| time_calls(&user, &server, target, agent));
        for (kind, (name, most)) in
            [("a command", 1.0), ("a file read", 2.0), ("an edit", 3.0)].into_iter().enumerate()
        {
            table.round_trips(
                &format!("{agent}: {name} at 50 ms, above loopback"),
                [far[kind], near[kind]],
                most,
            );
        }
        let model = MockModel::with_steps(vec![vec![shell(agent, "true")]]).unwrap();
        let warm =
            || time(headless(&mut user.reach(&["--session", "box", agent]), &user, agent, &model));
        let plain =
            || time(headless(&mut user.command(User::stock_agent(agent)), &user, agent, &model));
        warm();
        table.ratio(
            &format!("{agent}: a warm one-command turn on a session, beside the agent alone"),
            in_turns(9, warm, plain),
            1.2,
        );
    }
    let times = ["on", "off"].map(|guard| time_a_removal(&user, &targets[1], guard));
    table.extra("claude: `rm -r` of a 10,000-file tree, beside `--guard off`", times, 30.0);
}
