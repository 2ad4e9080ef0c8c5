//! `reach cp` beside `scp -r`, each with its own login.

use std::process::Command;

use reach_testkit::{Relay, Run, Server, User, WORKSPACE};

use crate::{ROUND_TRIP, Table, in_turns, time, user};

const SMALL_FILES: usize = 5000;
/// scp takes several round trips for each file, and so would need a quarter of an hour for all.
const SMALL_FILES_FOR_SCP: usize = 50;

struct Sides<'a> {
    server: &'a Server,
    user: &'a User,
}

impl Sides<'_> {
    fn on_both(&self, script: &str) {
        self.server.sh(script);
        self.user.command("sh").args(["-ec", script]).run().ok();
    }

    fn time(&self, mut copy: Command) -> f64 {
        let taken = time(&mut copy);
        self.on_both("rm -r copy 2>/dev/null || true");
        taken
    }

    fn reach(&self, host: &str, way: &str, name: &str) -> f64 {
        let [from, to] = paths(way, ":", name);
        self.time(self.user.reach(&[&format!("{host}:{WORKSPACE}"), "cp", &from, &to]))
    }

    fn scp(&self, host: &str, way: &str, name: &str) -> f64 {
        let mut scp = self.user.command("scp");
        scp.args(["-F", "../ssh_config", "-r"]).args(paths(
            way,
            &format!("{host}:{WORKSPACE}/"),
            name,
        ));
        self.time(scp)
    }
}

fn paths(way: &str, far: &str, name: &str) -> [String; 2] {
    match way {
        "to" => [name.to_owned(), format!("{far}copy")],
        _ => [format!("{far}{name}"), "copy".to_owned()],
    }
}

pub fn measure(table: &mut Table) {
    let (server, user) = (Server::with_config("Subsystem sftp internal-sftp"), user());
    let relay = Relay::start(server.port, ROUND_TRIP);
    user.add_host("near", &server, server.port, "");
    user.add_host("far", &server, relay.port, "");
    let sides = Sides { server: &server, user: &user };
    sides.on_both(&format!(
        "mkdir large many few; head -c 200000000 /dev/urandom > large/file
         for n in $(seq {SMALL_FILES}); do echo $n > many/$n; done
         for n in $(seq {SMALL_FILES_FOR_SCP}); do echo $n > few/$n; done"
    ));
    for way in ["to", "from"] {
        let large =
            in_turns(5, || sides.reach("near", way, "large"), || sides.scp("near", way, "large"));
        table.ratio(&format!("200 MB {way} the target, on loopback"), large, 1.2);
        let small = [sides.reach("far", way, "many"), sides.scp("far", way, "few")];
        let measure = format!(
            "5,000 small files {way} the target at 50 ms, beside scp with only {SMALL_FILES_FOR_SCP}"
        );
        table.ratio(&measure, small, 1.0);
    }
}
