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

    // Times a line on files that a checkpoint has already seen.
    let on_files = |runs, (folders, each): (usize, usize), line: &str| {
        let run = |reach: &reach_testkit::Wrapped| {
            for folder in (0..folders).map(|n| user.project.join(format!("src/{n}"))) {
                fs::create_dir_all(&folder).unwrap();
                (0..each)
                    .for_each(|n| fs::write(folder.join(format!("{n}.c")), "int x;\n").unwrap());
            }
            // The second line waits for the first one's checkpoint, which runs in the background.
            (0..2).for_each(|_| _ = time(&mut reach.command("touch ready")));
            sleep(Duration::from_secs(1));
            time(&mut reach.command(line))
        };
        in_turns(runs, || run(&guarded), || run(&plain))
    };
    table.extra("`rm -r` of a 10,000-file tree", on_files(3, (100, 100), "rm -r src"), 30.0);
    table.ratio("`rm` of 1,000 operands", on_files(7, (1, 1000), "rm src/0/*.c"), 3.0);
    for (measure, call) in [("`>`", "echo x > $f"), ("`rm`", "rm $f")] {
        // The guard cannot tell from the text where the last one's names lead.
        for (count, names) in [(1000, "src/0/*"), (4000, "src/0/*"), (1000, "$(ls -d src/0/*)")] {
            let times = on_files(3, (1, count), &format!("for f in {names}; do {call}; done"));
            let measure = format!("{measure} in a loop over {count} files in `{names}`, each call");
            table.extra(&measure, times.map(|total| total / count as f64), 1.0);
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
