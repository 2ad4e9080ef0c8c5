//! The patcher, the harness, start-up and the file tools, with the real Kimi.

use std::time::{Duration, Instant};

use reach_harness::{Call, MockModel};
use reach_testkit::{Relay, Run, Server, ServerOptions, Turn, User, tool};
use serde_json::json;

use crate::{ROUND_TRIP, Table, in_turns, median, millis, ms, time, user};

const VERSION: &str = "2.1.0";
/// A real model takes longer than this, which gives reach time to refill its channels.
const THINKING: Duration = Duration::from_millis(300);

pub fn measure(table: &mut Table) {
    let user = user().with_kimi(VERSION);
    patcher(table, &user);

    let server = Server::start();
    let model = MockModel::with_steps(vec![vec![Call::bash("true")]]).unwrap();
    let plain = || {
        time(
            user.command(User::node())
                .arg(User::stock_bundle(VERSION))
                .args(["-p", "go"])
                .envs(model.environment()),
        )
    };
    let verify = || time(&mut user.reach(&["harness", "verify", "kimi"]));
    table.ratio("`harness verify`, beside one plain turn", in_turns(5, verify, plain), 2.0);
    user.run(&["up", &user.knows(&server), "--name", "box"]).ok();
    let warm =
        || time(user.reach(&["--session", "box", "kimi", "-p", "go"]).envs(model.environment()));
    warm();
    table.ratio(
        "A warm `reach kimi -p` on a session, beside `kimi -p`",
        in_turns(9, warm, plain),
        1.0,
    );

    file_tools(table, &user, true);
    file_tools(table, &user, false);
}

fn patcher(table: &mut Table, user: &User) {
    let copy = user.home.join("main.mjs");
    let mut megabytes = 0.0_f64;
    let patch = || {
        std::fs::copy(User::stock_bundle(VERSION), &copy).unwrap();
        let started = Instant::now();
        let ran = user
            .command(tool("time"))
            .args(["-f", "%M"])
            .arg(&user.reach)
            .arg("patch")
            .arg(&copy)
            .run();
        megabytes = megabytes.max(ran.stderr.trim().parse::<f64>().unwrap() / 1000.0);
        millis(started.elapsed())
    };
    let [ours, node] =
        in_turns(5, patch, || time(user.command(User::node()).arg("--check").arg(&copy)));
    let is_met = ours <= 2000.0 && megabytes <= 100.0;
    table.row(
        "`reach patch`, beside `node --check`",
        format!("{}, {megabytes:.0} MB", ms(ours)),
        ms(node),
        "–".into(),
        "≤ 2 s, ≤ 100 MB",
        is_met,
    );
}

fn file_tools(table: &mut Table, user: &User, has_ripgrep: bool) {
    let server = Server::with(ServerOptions { lacks_ripgrep: !has_ripgrep, ..Default::default() });
    server.sh("git init -q; echo rules > AGENTS.md; for d in a b c; do mkdir -p src/$d; for f in $(seq 20); do seq 300 > src/$d/$f.txt; done; done");
    let relay = Relay::start(server.port, ROUND_TRIP);
    let targets = [("far", relay.port), ("near", server.port)]
        .map(|(name, port)| user.add_host(&format!("{name}-{has_ripgrep}"), &server, port, ""));
    let mut tools =
        vec![("Grep", json!({ "pattern": "^299$" })), ("Glob", json!({ "pattern": "**/*.txt" }))];
    if has_ripgrep {
        tools.push(("Read", json!({ "path": "src/a/1.txt" })));
        tools.push(("Write", json!({ "path": "src/a/2.txt", "content": "old" })));
        tools.push((
            "Edit",
            json!({ "path": "src/a/2.txt", "old_string": "old", "new_string": "new" }),
        ));
    }
    let calls: Vec<_> = tools
        .iter()
        .cycle()
        .take(tools.len() * 9)
        .map(|(name, arguments)| Call::new(name, arguments.clone()))
        .collect();
    let [far, near] = targets.each_ref().map(|target| {
        let calls = calls.clone();
        let model = MockModel::start(move |request| {
            std::thread::sleep(THINKING);
            calls.get(request.step()).cloned().into_iter().collect()
        });
        let turn = Turn::of(
            &mut user.reach(&[target, "--files", "target", "kimi", "-p", "go"]),
            &model.unwrap(),
        );
        assert!(
            turn.last().results().iter().all(|result| !result.contains("ERROR")),
            "{:?}",
            turn.last().results()
        );
        turn.transcript
            .windows(2)
            .map(|pair| millis(pair[1].received - pair[0].received - THINKING))
            .collect::<Vec<_>>()
    });
    for (index, (name, _)) in tools.iter().enumerate() {
        let times = [&far, &near]
            .map(|times| median(times.iter().copied().skip(index).step_by(tools.len()).collect()));
        let measure = format!(
            "{name} at 50 ms, above loopback{}",
            if has_ripgrep { "" } else { ", without ripgrep" }
        );
        table.round_trips(
            &measure,
            times,
            if matches!(*name, "Write" | "Edit") { 3.0 } else { 2.0 },
        );
    }
    if has_ripgrep {
        let start_up = |mode: &str| {
            let (model, started) = (MockModel::with_steps(vec![]).unwrap(), Instant::now());
            let turn = Turn::of(
                &mut user.reach(&[&targets[0], "--files", mode, "kimi", "-p", "go"]),
                &model,
            );
            millis(turn.last().received - started)
        };
        table.round_trips(
            "Start-up at 50 ms, above that with the tools denied",
            in_turns(9, || start_up("target"), || start_up("deny")),
            4.0,
        );
    }
}
