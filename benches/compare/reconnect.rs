//! What a command costs with an agent's defaults, and how soon work is back.

use std::io::Read;
use std::thread::sleep;
use std::time::{Duration, Instant};

use reach_testkit::{Relay, Server, Wrapped};

use crate::shell::{Multiplexed, latency, memory, output, time_output};
use crate::{ROUND_TRIP, Table, in_turns, median, millis, ms, user};

/// From the moment that the link works again to the end of a command that has finished meanwhile.
fn time_to_be_back(reach: &Wrapped, relay: &Relay, fail: fn(&Relay), outage: Duration) -> f64 {
    let mut shim = reach.spawn("echo started; sleep 0.5");
    shim.stdout.as_mut().unwrap().read_exact(&mut [0; 8]).unwrap();
    fail(relay);
    sleep(outage);
    relay.come_back();
    let since = Instant::now();
    assert!(shim.wait().unwrap().success());
    millis(since.elapsed())
}

pub fn measure(table: &mut Table) {
    let (server, user) = (Server::start(), user());
    server.sh(&format!("cat > .env <<'END'\n{}END", crate::secrets::env_file()));
    let [steady, shaky] = [(); 2].map(|()| Relay::start(server.port, ROUND_TRIP));
    let targets = [("far", steady.port), ("near", server.port), ("shaky", shaky.port)]
        .map(|(alias, port)| user.add_host(alias, &server, port, ""));
    let (far_ssh, near_ssh) = (Multiplexed::start(&user, "far"), Multiplexed::start(&user, "near"));
    for backend in ["ssh2", "openssh"] {
        let wrap = |target| {
            user.wrap(&[target, "--transport", backend, "--reconnect", "1h", "--secrets", "mask"])
        };
        let [far, near] = [wrap(&targets[0]), wrap(&targets[1])];
        sleep(Duration::from_secs(1));
        latency(table, backend, [&far, &near], [&far_ssh, &near_ssh]);
        let line = output(200_000_000);
        let [ours, theirs] = in_turns(
            3,
            || time_output(near.command(&line)),
            || time_output(near_ssh.command(&line)),
        );
        let measure = format!("{backend}: 200 MB of output on loopback");
        table.row(&measure, ms(ours), ms(theirs), format!("{:.2}×", ours / theirs), "–", true);
        memory(table, backend, &near);

        let reach = wrap(&targets[2]);
        let login = crate::time(user.command("ssh").args(["-F", "../ssh_config", "far", "true"]));
        let after_a_cut = [2000, 2200, 2400].map(|outage| {
            time_to_be_back(&reach, &shaky, Relay::go_down, Duration::from_millis(outage))
        });
        let after_a_stall =
            time_to_be_back(&reach, &shaky, Relay::go_silent, Duration::from_secs(20));
        for (what, taken) in
            [("a cut", median(after_a_cut.into())), ("a 20 s stall", after_a_stall)]
        {
            let measure =
                format!("{backend}: work is back after {what} at 50 ms, beside a new `ssh true`");
            table.row(&measure, ms(taken), ms(login), "–".into(), "≤ 2 s", taken <= 2000.0);
        }
    }
}
