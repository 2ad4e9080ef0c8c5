//! The patcher, the harness, start-up and the file tools, with the real Kimi.

use std::io::BufReader;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use reach_harness::kimi::WebClient;
use reach_harness::{Call, MockModel};
use reach_testkit::{Relay, Run, Server, ServerOptions, Turn, User, WORKSPACE, signal, tool};
use serde_json::json;

use crate::{ROUND_TRIP, Table, in_turns, median, millis, ms, time, user};

const VERSION: &str = "2.1.0";
/// A real model takes longer than this, which gives reach time to refill its channels.
pub const THINKING: Duration = Duration::from_millis(300);

pub fn measure(table: &mut Table) {
    let user = user().with_unverified_kimi(VERSION);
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
    many_matches(table, &user);
    busy_target(table, &user);
}

/// A turn of `kimi`, and the milliseconds that each of these calls took in it.
fn time_calls(kimi: &mut Command, calls: Vec<Call>) -> (Turn, Vec<f64>) {
    let model = MockModel::start(move |request| {
        std::thread::sleep(THINKING);
        calls.get(request.step()).cloned().into_iter().collect()
    });
    let turn = Turn::of(kimi, &model.unwrap());
    let results = turn.last().results();
    assert!(results.iter().all(|result| !result.contains("ERROR")), "{results:?}");
    let pairs = turn.transcript.windows(2);
    let times = pairs.map(|pair| millis(pair[1].received - pair[0].received - THINKING)).collect();
    (turn, times)
}

fn with_file_tools(user: &User, target: &str) -> Command {
    user.reach(&[target, "--files", "target", "kimi", "-p", "go"])
}

fn grep(folder: &str) -> Call {
    Call::new("Grep", json!({ "pattern": "match", "path": folder }))
}

fn many_matches(table: &mut Table, user: &User) {
    let server = Server::start();
    server.sh("for d in $(seq 100); do mkdir -p all/$((d % 10))/$d; for f in $(seq 1000); do echo match > all/$((d % 10))/$d/$f; done; done");
    let target = user.add_host("many", &server, server.port, "");
    // The first checkpoint of so many files would compete for the CPU.
    let ours = user.reach(&[&target, "--guard", "off", "--files", "target", "kimi", "-p", "go"]);
    let mut plain = user.command(User::node());
    plain.arg(User::stock_bundle(VERSION)).args(["-p", "go"]).current_dir(server.root.join("app"));
    let [ours, plain] = [ours, plain].map(|kimi| {
        let mut timed = user.command(tool("time"));
        timed.args(["-f", "%M"]).arg(kimi.get_program()).args(kimi.get_args());
        timed.current_dir(kimi.get_current_dir().unwrap());
        let calls = [vec![grep("all/0"); 7], vec![grep("all")]].concat();
        let (turn, mut times) = time_calls(&mut timed, calls);
        let kilobytes: f64 = turn.ran.stderr.lines().last().unwrap().parse().unwrap();
        (times.pop().unwrap(), median(times), kilobytes / 1000.0)
    });
    table.ratio("Grep with 10,000 matching files, beside plain Kimi", [ours.1, plain.1], 2.0);
    let shown = |(time, _, megabytes): (f64, f64, f64)| format!("{}, {megabytes:.0} MB", ms(time));
    let ratio = ours.2 / plain.2;
    let measure = "The same with 100,000, and the largest process";
    table.row(
        measure,
        shown(ours),
        shown(plain),
        format!("{ratio:.2}× the memory"),
        "≤ 2×",
        ratio <= 2.0,
    );
}

fn busy_target(table: &mut Table, user: &User) {
    let server = Server::start();
    server.sh("mkdir few many; for f in $(seq 300); do echo match > few/$f; done; cd many; seq 2000 | xargs touch");
    let relay = Relay::start(server.port, ROUND_TRIP);
    let targets = [("busy-far", relay.port), ("busy-near", server.port)]
        .map(|(name, port)| user.add_host(name, &server, port, ""));

    let searches = targets.each_ref().map(|target| {
        // Each task ends during the search after it, or close to it.
        let calls = (0..9).flat_map(|run| {
            let command = format!("sleep {}", THINKING.as_secs_f64() + 0.01 * f64::from(run));
            let task =
                json!({ "command": command, "run_in_background": true, "description": "wait" });
            [Call::new("Bash", task), grep("few")]
        });
        let (_, times) = time_calls(&mut with_file_tools(user, target), calls.collect());
        median(times.into_iter().take(18).skip(1).step_by(2).collect())
    });
    table.round_trips(
        "Grep of 300 files at 50 ms while a task ends, above loopback",
        searches,
        2.0,
    );

    let listings = targets.each_ref().map(|target| time_listing(user, target));
    table.round_trips("`kimi web` lists 2,000 files at 50 ms, above loopback", listings, 2.0);
}

fn time_listing(user: &User, target: &str) -> f64 {
    let model = MockModel::with_steps(vec![]).unwrap();
    let mut reach = user.reach(&[target, "kimi", "web", "--port", "0", "--no-open"]);
    reach.envs(model.environment()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut reach = reach.spawn().unwrap();
    let mut output = BufReader::new(reach.stdout.take().unwrap());
    let client = WebClient::from_banner(&mut output).unwrap();
    let route = format!("{}/fs:list", client.new_session(WORKSPACE).unwrap());
    let list = |_| {
        std::thread::sleep(THINKING);
        let started = Instant::now();
        client.data(&route, Some(json!({ "path": "many" }))).unwrap();
        millis(started.elapsed())
    };
    let time = median((0..9).map(list).collect());
    signal(reach.id(), rustix::process::Signal::TERM);
    reach.wait().unwrap();
    time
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
    let lacks: &[_] = if has_ripgrep { &[] } else { &["rg"] };
    let server = Server::with(ServerOptions { lacks, ..Default::default() });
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
    let [far, near] = targets
        .each_ref()
        .map(|target| time_calls(&mut with_file_tools(user, target), calls.clone()).1);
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
