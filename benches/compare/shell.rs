//! The whole shim path, beside `ssh` over a ControlMaster.

use std::io::Read;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use reach_testkit::{Ran, Relay, Server, User, Wrapped, eventually};

use crate::{ROUND_TRIP, Table, in_turns, median, millis, ms, time, user};

pub struct Multiplexed<'a> {
    user: &'a User,
    alias: &'a str,
    master: Child,
}

impl<'a> Multiplexed<'a> {
    pub fn start(user: &'a User, alias: &'a str) -> Self {
        let master = Self::ssh(user, alias).arg("-MN").spawn().unwrap();
        eventually("ssh logs in", || user.home.join(alias).exists());
        Self { user, alias, master }
    }

    fn ssh(user: &User, alias: &str) -> Command {
        let mut ssh = user.command("ssh");
        ssh.args(["-F", "../ssh_config", "-S"]).arg(user.home.join(alias)).arg(alias);
        ssh
    }

    pub fn command(&self, line: &str) -> Command {
        let mut ssh = Self::ssh(self.user, self.alias);
        ssh.arg(line);
        ssh
    }
}

impl Drop for Multiplexed<'_> {
    fn drop(&mut self) {
        let _ = (self.master.kill(), self.master.wait());
    }
}

pub fn spaced(mut command: Command) -> f64 {
    sleep(Duration::from_millis(100));
    time(&mut command)
}

fn back_to_back(command: impl Fn() -> Command) -> f64 {
    sleep(Duration::from_secs(1));
    median((0..41).map(|_| time(&mut command())).collect())
}

/// Reads a command's output to the end, with a pause after each megabyte.
fn drain(child: &mut Child, size: u64, pause: Duration, mut before_the_end: impl FnMut(u32)) {
    let mut stdout = child.stdout.take().unwrap();
    let mut buffer = vec![0; 1_000_000];
    for left in (0..size / 1_000_000).rev() {
        stdout.read_exact(&mut buffer).unwrap();
        sleep(pause);
        if left == 10 {
            before_the_end(child.id());
        }
    }
    assert!(stdout.read(&mut buffer).unwrap() == 0 && child.wait().unwrap().success());
}

pub fn output(size: u64) -> String {
    format!("head -c {size} /dev/zero")
}

pub fn time_output(mut command: Command) -> f64 {
    let started = Instant::now();
    drain(
        &mut command.stdout(Stdio::piped()).spawn().unwrap(),
        200_000_000,
        Duration::ZERO,
        |_| (),
    );
    millis(started.elapsed())
}

pub fn peak_megabytes(pid: u32) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    peak.trim().trim_end_matches(" kB").parse::<f64>().unwrap() / 1000.0
}

pub fn memory(table: &mut Table, backend: &str, reach: &Wrapped) {
    for size in [200_000_000, 2_000_000_000] {
        let mut shim = 0.0;
        drain(&mut reach.spawn(&output(size)), size, Duration::from_millis(5), |pid| {
            shim = peak_megabytes(pid)
        });
        let broker = peak_megabytes(reach.process.id());
        let measure = format!(
            "{backend}: peak memory of shim and broker, {} MB to a slow reader",
            size / 1_000_000
        );
        table.row(
            &measure,
            format!("{shim:.1} MB, {broker:.1} MB"),
            "–".into(),
            "–".into(),
            "< 10 MB, < 50 MB",
            shim < 10.0 && broker < 50.0,
        );
    }
}

/// How many of 64 simultaneous commands are right and silent on stderr, and how long all take.
fn crowd(command: impl Fn(&str) -> Command) -> (usize, f64) {
    let started = Instant::now();
    let spawn = |n| {
        command(&format!("echo {n}"))
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap()
    };
    let children: Vec<_> = (0..64).map(spawn).collect();
    let results =
        children.into_iter().map(|child| Ran::from(child.wait_with_output().unwrap())).enumerate();
    let clean = results
        .filter(|(n, ran)| {
            *ran == Ran { status: 0, stdout: format!("{n}\n"), stderr: String::new() }
        })
        .count();
    (clean, millis(started.elapsed()))
}

pub fn latency(
    table: &mut Table,
    backend: &str,
    [far, near]: [&Wrapped; 2],
    [far_ssh, near_ssh]: [&Multiplexed; 2],
) {
    let on_loopback =
        in_turns(41, || spaced(near.command("true")), || spaced(near_ssh.command("true")));
    table.ratio(&format!("{backend}: one command on loopback, 100 ms apart"), on_loopback, 0.6);
    let at_a_distance =
        in_turns(21, || spaced(far.command("true")), || spaced(far_ssh.command("true")));
    table.ratio(&format!("{backend}: one command at 50 ms, spaced"), at_a_distance, 0.5);
    let in_a_row = [back_to_back(|| far.command("true")), back_to_back(|| far_ssh.command("true"))];
    table.ratio(&format!("{backend}: one command at 50 ms, back to back"), in_a_row, 0.5);
    table.round_trips(
        &format!("{backend}: the same, above loopback"),
        [in_a_row[0], on_loopback[0]],
        1.0,
    );
}

pub fn measure(table: &mut Table) {
    let (server, user) = (Server::with_config("MaxSessions 10"), user());
    let relay = Relay::start(server.port, ROUND_TRIP);
    let targets = [
        user.add_host("far", &server, relay.port, ""),
        user.add_host("near", &server, server.port, ""),
    ];
    let (far_ssh, near_ssh) = (Multiplexed::start(&user, "far"), Multiplexed::start(&user, "near"));
    for backend in ["ssh2", "openssh"] {
        let [far, near] =
            targets.each_ref().map(|target| user.wrap(&[target, "--transport", backend]));
        sleep(Duration::from_secs(1));
        latency(table, backend, [&far, &near], [&far_ssh, &near_ssh]);
        let line = output(200_000_000);
        let bulk = in_turns(
            5,
            || time_output(near.command(&line)),
            || time_output(near_ssh.command(&line)),
        );
        table.ratio(&format!("{backend}: 200 MB of output on loopback"), bulk, 1.1);
        memory(table, backend, &near);
        let (ours, theirs) =
            (crowd(|line| near.command(line)), crowd(|line| near_ssh.command(line)));
        let [ours_text, theirs_text] =
            [ours, theirs].map(|(clean, time)| format!("{clean} clean, {}", ms(time)));
        table.row(
            &format!("{backend}: 64 commands at once, MaxSessions 10"),
            ours_text,
            theirs_text,
            "–".into(),
            "64 clean",
            ours.0 == 64,
        );
    }
    for (name, target) in ["far", "near"].iter().zip(&targets) {
        user.run(&["up", target, "--name", name]).ok();
    }
    let exec = |name| spaced(user.reach(&["--session", name, "exec", "true"]));
    table.round_trips(
        "`reach exec` on a session at 50 ms, above loopback",
        in_turns(21, || exec("far"), || exec("near")),
        1.0,
    );
}
