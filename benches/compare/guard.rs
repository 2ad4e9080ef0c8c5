//! The guard's cost, beside the same command with `--guard off`.

use std::fs;
use std::thread::sleep;
use std::time::{Duration, Instant};

use reach_testkit::{Relay, Run, Server};

use crate::{ROUND_TRIP, Table, in_turns, millis, ms, time, user};

pub fn measure(table: &mut Table) {
    let user = user();
    user.command("git").args(["init", "-q"]).run().ok();
    let quiet = |args: &[&str]| {
        let mut reach = user.reach(args);
        reach.stderr(std::process::Stdio::null());
        reach_testkit::Wrapped::start(reach)
    };
    let (guarded, plain) = (quiet(&[]), quiet(&["--guard", "off"]));
    let line = "echo a | { read -r x; echo \"rm $x\"; } 2>/dev/null";
    let times =
        in_turns(301, || time(&mut guarded.command(line)), || time(&mut plain.command(line)));
    table.extra("A harmless line", times, 1.0);

    for (measure, call) in [("`>`", "echo x > $f"), ("`rm`", "rm $f")] {
        for count in [1000, 4000] {
            let run = |reach: &reach_testkit::Wrapped| {
                fs::create_dir_all(user.project.join("many")).unwrap();
                (0..count).for_each(|n| {
                    fs::write(user.project.join(format!("many/{n}")), format!("{n}\n")).unwrap()
                });
                time(&mut reach.command("touch ready"));
                time(&mut reach.command(format!("for f in many/*; do {call}; done")))
                    / f64::from(count)
            };
            let measure = format!("{measure} on existing files in a loop of {count}, each call");
            table.extra(&measure, in_turns(3, || run(&guarded), || run(&plain)), 1.0);
        }
    }

    let payload = serde_json::json!({ "cwd": user.project, "tool_name": "Bash", "tool_input": { "command": "ls -la | head" } });
    let feed = |mut command: std::process::Command| {
        let started = Instant::now();
        command.feed(payload.to_string().as_bytes()).ok();
        millis(started.elapsed())
    };
    let [hook, cat] =
        in_turns(101, || feed(user.reach(&["guard", "hook"])), || feed(user.command("/bin/cat")));
    table.row(
        "The hook on a harmless line, beside `cat`",
        ms(hook),
        ms(cat),
        "–".into(),
        "≤ 5 ms",
        hook <= 5.0,
    );

    let server = Server::start();
    let relay = Relay::start(server.port, ROUND_TRIP);
    let [far, near] = [("far", relay.port), ("near", server.port)]
        .map(|(alias, port)| user.wrap(&[&user.add_host(alias, &server, port, "")]));
    let remove = |reach: &reach_testkit::Wrapped| {
        server.sh("echo data > a");
        sleep(Duration::from_millis(100));
        time(&mut reach.command("rm a"))
    };
    table.round_trips(
        "A guarded `rm` at 50 ms, above loopback",
        in_turns(15, || remove(&far), || remove(&near)),
        1.0,
    );
}
