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
    let mut compare = |measure: &str,
                       runs,
                       line: &str,
                       prepare: &dyn Fn(),
                       judge: fn(&mut Table, &str, [f64; 2], f64),
                       most| {
        let run = |reach: &reach_testkit::Wrapped| {
            prepare();
            time(&mut reach.command(line))
        };
        judge(table, measure, in_turns(runs, || run(&guarded), || run(&plain)), most);
    };
    let files = |folders: usize, each: usize| {
        for folder in (0..folders).map(|n| user.project.join(format!("src/{n}"))) {
            fs::create_dir_all(&folder).unwrap();
            (0..each).for_each(|n| fs::write(folder.join(format!("{n}.c")), "int x;\n").unwrap());
        }
    };
    compare(
        "A harmless line",
        301,
        "echo a | { read -r x; echo \"rm $x\"; } 2>/dev/null",
        &|| (),
        Table::extra,
        1.0,
    );
    compare(
        "`rm -r` of a 10,000-file tree",
        9,
        "rm -r src",
        &|| files(100, 100),
        Table::extra,
        30.0,
    );
    compare("`rm` of 1,000 operands", 21, "rm src/0/*.c", &|| files(1, 1000), Table::ratio, 3.0);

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
