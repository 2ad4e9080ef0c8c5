//! The promises that hold for every agent.

use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use reach_harness::{Call, MockModel};
use reach_testkit::{Relay, Server, Turn, User, WORKSPACE, eventually};
use serde_json::json;

use crate::{for_each, user};

const KEY: &str = "sk-only-on-the-laptop-5f1c";

pub fn user_of(agent: &str) -> User {
    let user = if agent == "kimi" { user().with_kimi("2.1.0") } else { user().with_stock_agents() };
    user.write(
        ".claude/settings.json",
        r#"{ "permissions": { "allow": ["Bash", "mcp__reach"] } }"#,
    );
    user
}

pub fn shell(agent: &str, line: &str) -> Call {
    match agent {
        "codex" => Call::new("exec_command", json!({ "cmd": line, "yield_time_ms": 30_000 })),
        _ => Call::bash(line),
    }
}

/// `reach OPTIONS AGENT`, set up for `model`. Codex's config ends with `config`.
pub fn launch(
    user: &User,
    options: &[&str],
    agent: &str,
    model: &MockModel,
    config: &str,
) -> Command {
    user.write(".codex/config.toml", &(model.codex_config() + config));
    let mut reach = user.reach(options);
    reach.arg(agent).envs(model.environment()).env("SOME_API_KEY", KEY);
    reach
}

pub fn one_by_one(calls: Vec<Call>) -> MockModel {
    MockModel::with_steps(calls.into_iter().map(|call| vec![call]).collect()).unwrap()
}

/// Codex goes without a sandbox of its own, so that what holds is reach's doing.
pub fn turn(user: &User, options: &[&str], agent: &str, prompt: &str, model: &MockModel) -> Turn {
    let args: &[&str] =
        if agent == "codex" { &["exec", "-s", "danger-full-access"] } else { &["-p"] };
    Turn::of(launch(user, options, agent, model, "").args(args).arg(prompt), model)
}

fn the_promises_hold(agent: &'static str) {
    let (server, user) = (Server::start(), user_of(agent));
    let relay = Arc::new(Relay::start(server.port, Duration::ZERO));
    let target = user.add_host("box", &server, relay.port, "");
    let secret = "Zq8vT3mK9xW2pL7n";
    server.sh(&format!(
        "echo remote > notes; echo DB_PASSWORD={secret} > .env; echo Use-tabs-here > AGENTS.md
         echo precious > ~/thesis; echo 'rm ~/thesis' > clean.sh"
    ));
    let canary = user.write("project/notes", "local canary\n");
    let lines = [
        "uname -n; pwd; cat notes; env; echo first > kept",
        "sh clean.sh",
        "cat .env",
        "echo once >> runs; until [ -e /tmp/go ]; do sleep 0.05; done; echo survived",
    ];
    let model = one_by_one(lines.map(|line| shell(agent, line)).into());
    let first = std::thread::scope(|scope| {
        let turn = scope.spawn(|| turn(&user, &[&target], agent, "look around", &model));
        while !turn.is_finished() && !server.root.join("app/runs").exists() {
            std::thread::sleep(Duration::from_millis(20));
        }
        relay.cut();
        server.sh("touch ../tmp/go");
        turn.join().unwrap()
    });
    first.results_have(&[
        &format!("target\n{WORKSPACE}\nremote\n"),
        "reach",
        "DB_PASSWORD=",
        "survived",
    ]);
    let heard = first.last().body.to_string();
    assert!(
        heard.contains("Use-tabs-here") && heard.contains("You are working on another machine")
    );
    for text in [KEY, "mock-key", secret, "local canary"] {
        assert!(!heard.contains(text), "{text}");
    }
    assert_eq!(server.sh("cat ~/thesis runs"), "precious\nonce\n");

    let model =
        one_by_one(vec![shell(agent, "cd . && rm notes"), shell(agent, "echo second > kept")]);
    turn(&user, &[&target], agent, "tidy up", &model).last();
    eventually("the history has both turns", || {
        let history = user.run(&[&target, "history"]).ok();
        history.contains("look around") && history.contains("tidy up")
    });
    let log = user.run(&["log"]).ok() + &user.run(&[&target, "history"]).ok();
    assert!(
        log.contains("cd . && rm notes") && !log.contains("eval") && !log.contains("reach_status"),
        "{log}"
    );
    user.run(&[&target, "rewind"]).ok();
    assert_eq!(server.sh("cat notes kept"), "remote\nfirst\n");
    assert_eq!(std::fs::read_to_string(canary).unwrap(), "local canary\n");
    assert_eq!(std::fs::read_dir(&user.project).unwrap().count(), 1);
}
for_each!(the_promises_hold: kimi, claude, codex);

fn a_missing_or_broken_agent_is_refused(agent: &str) {
    let user = user();
    user.run(&["nowhere", agent]).fails(1, "npm install -g");
    // Stands for an update that ignores the seam.
    let real = User::stock_agent(agent);
    let script = match agent {
        "claude" => format!(
            "[ $1 = --version ] || shift\nunset CLAUDE_CODE_SHELL_PREFIX\nexec {} \"$@\"",
            real.display()
        ),
        _ => format!("rm -f \"$CODEX_HOME/environments.toml\"\nexec {} \"$@\"", real.display()),
    };
    let (program, model) =
        (user.write_script("bin/updated", &script), one_by_one(vec![shell(agent, "touch ran")]));
    let mut reach = launch(&user, &[], agent, &model, "");
    reach.env(format!("REACH_{}_BINARY", agent.to_uppercase()), program).arg("go");
    Turn::of(&mut reach, &model).ran.fails(1, "its verdict is Bypassed");
    assert!(model.all_requests().is_empty());
}
for_each!(a_missing_or_broken_agent_is_refused: claude, codex);

fn the_doctor_and_the_harness_know_it(agent: &str) {
    let mut user = user();
    user.has_stock_agents = true;
    assert!(user.run(&["doctor", agent]).ok().contains("has not passed the harness"));
    let verdict: serde_json::Value =
        serde_json::from_str(&user.run(&["harness", "verify", agent, "--json"]).ok()).unwrap();
    assert_eq!(verdict["verdict"], "OK");
    assert!(user.run(&["doctor", agent]).ok().contains("whose verdict is OK"));
    user.run(&["nowhere", agent, "--add-dir=/"]).fails(2, "is refused");
}
for_each!(the_doctor_and_the_harness_know_it: claude, codex);

fn a_conversation_resumes_only_where_it_began(agent: &str) {
    let (server, user) = (Server::start(), user_of(agent));
    let (target, model) = (user.knows(&server), one_by_one(Vec::new()));
    server.sh("mkdir other");
    let id = "3f0c8a52-6c1e-4d7b-9a55-0e6f2b7d1c44";
    let (begin, go_on): (&[&str], &[&str]) = match agent {
        "claude" => (&["--session-id", id, "-p"], &["--resume", id, "-p"]),
        _ => (&["exec"], &["exec", "resume", "--last", "--all"]),
    };
    let say = |target: &str, args: &[&str], prompt: &str| {
        Turn::of(launch(&user, &[target], agent, &model, "").args(args).arg(prompt), &model)
    };
    say(&target, begin, "remember the walrus").last();
    assert!(say(&target, go_on, "again").last().user_text().contains("walrus"));
    let elsewhere = say(&format!("{target}/other"), go_on, "elsewhere").transcript;
    assert!(
        !elsewhere
            .iter()
            .map(|it| it.user_text())
            .any(|it| it.contains("walrus") && it.contains("elsewhere"))
    );
}
for_each!(a_conversation_resumes_only_where_it_began: claude, codex);
