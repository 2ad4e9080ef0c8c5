//! Cancelled commands, broken links, and servers that allow little.

use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use reach_testkit::{
    Ran, Relay, Run, Server, WORKSPACE, Wrapped, descendants, eventually, processes_with, signal,
};
use rustix::process::Signal;

use crate::{for_each, server_for, strs, through, user};

/// A command that notes TERM, and whose child ignores it.
struct Stubborn {
    sleep: String,
    note: String,
    line: String,
}

impl Stubborn {
    fn new() -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let id = format!("{}{:03}", std::process::id(), COUNT.fetch_add(1, Ordering::SeqCst));
        let line = format!(
            "t=9{id}; trap 'touch term-{id}; exit' TERM; (trap '' TERM; exec sleep $t) & wait"
        );
        Self { sleep: format!("sleep 9{id}"), note: format!("app/term-{id}"), line }
    }

    fn starts(&self) {
        eventually("the command starts", || !processes_with(&self.sleep).is_empty());
    }

    fn ends(&self, server: &Server) {
        eventually("the command's whole group ends", || processes_with(&self.sleep).is_empty());
        assert!(server.root.join(&self.note).exists(), "TERM did not come first");
    }
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

fn every_death_ends_the_remote_group(backend: &str) {
    let (server, user) = (server_for(backend), user());
    let options = through(backend, &user, &server);
    let reach = user.wrap(&strs(&options));
    let bystander = Stubborn::new();
    let bystanders_shim = reach.spawn(&bystander.line);
    let jobs = [Signal::TERM, Signal::KILL].map(|how| {
        let job = Stubborn::new();
        let shim = reach.spawn(&job.line);
        job.starts();
        signal(shim.id(), how);
        assert_eq!(finish(shim).status, 128 + how.as_raw());
        job
    });
    let orphan = Stubborn::new();
    let mut kimi = user.command("sh");
    kimi.env("REACH_SOCKET", &reach.socket).args([
        "-c",
        r#""$0" -c "$1" & wait"#,
        &reach.shim,
        &orphan.line,
    ]);
    let mut kimi = kimi.spawn().unwrap();
    orphan.starts();
    kimi.kill().unwrap();
    kimi.wait().unwrap();
    let with_input = [Signal::TERM, Signal::KILL].map(|how| {
        let job = Stubborn::new();
        let mut exec =
            user.reach(&[&strs(&options)[..], &["exec", "--", "bash", "-c", &job.line]].concat());
        let mut exec = exec.stdin(Stdio::piped()).spawn().unwrap();
        job.starts();
        signal(exec.id(), how);
        exec.wait().unwrap();
        job
    });
    jobs.iter().chain([&orphan]).chain(&with_input).for_each(|job| job.ends(&server));

    assert!(!processes_with(&bystander.sleep).is_empty());
    signal(reach.process.id(), Signal::KILL);
    finish(bystanders_shim).fails(125, "may have run");
    bystander.ends(&server);
    reach.run("touch ran").fails(125, "did not run");
    assert!(!std::path::Path::new(&reach.stand_in).join("ran").exists());
    eventually("the guard's folder goes", || server.sh("ls ../tmp").is_empty());
    std::fs::remove_dir_all(std::path::Path::new(&reach.socket).parent().unwrap()).unwrap();
}
for_each!(every_death_ends_the_remote_group: ssh2, openssh, launcher, dropbear);

#[test]
fn cancel_needs_neither_a_group_from_the_launcher_nor_setsid() {
    let (server, user) = (Server::start(), user());
    let setsid = reach_testkit::tool("setsid").canonicalize().unwrap();
    let launcher = format!(
        "{} --tmpfs /srv/empty --ro-bind /dev/null {} env PATH=/usr/bin",
        server.launcher(false),
        setsid.display()
    );
    a_killed_shim_ends_its_job(&server, &user, &launcher);
}

#[test]
fn nor_does_it_need_proc_where_sh_is_bash() {
    let (server, user) = (Server::start(), user());
    let [setsid, sh, bash] =
        ["setsid", "sh", "bash"].map(|name| reach_testkit::tool(name).canonicalize().unwrap());
    let launcher = format!(
        "{} --tmpfs /proc --ro-bind /dev/null {} --ro-bind {} {} sh",
        server.launcher(false),
        setsid.display(),
        bash.display(),
        sh.display()
    );
    a_killed_shim_ends_its_job(&server, &user, &launcher);
}

fn a_killed_shim_ends_its_job(server: &Server, user: &reach_testkit::User, launcher: &str) {
    let reach = user.wrap(&[WORKSPACE, "--via", launcher]);
    let job = Stubborn::new();
    let shim = reach.spawn(&job.line);
    job.starts();
    signal(shim.id(), Signal::KILL);
    finish(shim);
    job.ends(server);
}

/// A launcher here is ssh through the relay, so that it has a link to lose.
fn behind_a_relay(backend: &str, server: &Server) -> (reach_testkit::User, Relay, Wrapped) {
    let (user, relay) = (user(), Relay::start(server.port, Duration::ZERO));
    let target = user.add_host("box", server, relay.port, "");
    let launcher = format!("ssh -F {}/ssh_config box", user.home.display());
    let reach = match backend {
        "launcher" => user.wrap(&[WORKSPACE, "--via", &launcher]),
        _ => user.wrap(&[&target, "--transport", backend]),
    };
    (user, relay, reach)
}

fn a_cut_link_is_reported_and_nothing_is_repeated(backend: &str) {
    let server = Server::start();
    let (_user, relay, reach) = behind_a_relay(backend, &server);
    let job = Stubborn::new();
    let shim = reach.spawn(&format!("echo run >> runs; {}", job.line));
    job.starts();
    relay.cut();
    finish(shim).fails(125, "may have run");
    job.ends(&server);
    assert_eq!(reach.run("cat runs").ok(), "run\n");

    std::thread::sleep(Duration::from_secs(3));
    relay.cut();
    std::thread::sleep(Duration::from_secs(1));
    assert_eq!(reach.run("rm runs && echo back").ok(), "back\n");
}
for_each!(a_cut_link_is_reported_and_nothing_is_repeated: ssh2, openssh, launcher);

fn a_stall_ends_a_command_and_silence_does_not(backend: &str) {
    let server = Server::with_config("ClientAliveInterval 2");
    let (_other, _healthy, quiet) = behind_a_relay(backend, &server);
    let (_user, relay, reach) = behind_a_relay(backend, &server);
    let patient = quiet.spawn("sleep 22; echo done");
    let job = Stubborn::new();
    let shim = reach.spawn(&job.line);
    job.starts();
    std::thread::sleep(Duration::from_secs(3));
    relay.stall();
    finish(shim).fails(125, "may have run");
    assert_eq!(reach.run("echo back").ok(), "back\n");
    assert_eq!(finish(patient).ok(), "done\n");
}
for_each!(a_stall_ends_a_command_and_silence_does_not: ssh2, openssh, launcher);

fn many_commands_share_few_sessions(backend: &str) {
    for config in ["MaxSessions 10", "MaxSessions 1"] {
        let (server, user) = (Server::with_config(config), user());
        let reach = user.wrap(&strs(&through(backend, &user, &server)));
        let count = if config.ends_with("10") { 12 } else { 2 };
        let long: Vec<_> = (0..count)
            .map(|n| reach.spawn(&format!("touch long-{n}; until [ -e end ]; do sleep 0.2; done")))
            .collect();
        eventually("all the long commands run", || server.sh("ls").lines().count() == count);
        let short: Vec<_> = (0..64).map(|n| reach.spawn(&format!("echo {n}; exit {n}"))).collect();
        for (status, shim) in (0..).zip(short) {
            assert_eq!(
                finish(shim),
                Ran { status, stdout: format!("{status}\n"), stderr: String::new() }
            );
        }
        reach.run("touch end").ok();
        long.into_iter().for_each(|shim| drop(finish(shim).ok()));
    }
}
for_each!(many_commands_share_few_sessions: ssh2, openssh);

fn nothing_leaks_in_2000_commands(backend: &str) {
    let (server, user) = (server_for(backend), user());
    let reach = user.wrap(&strs(&through(backend, &user, &server)));
    let pid = reach.process.id();
    let entries =
        |folder: &str| std::fs::read_dir(format!("/proc/{pid}/{folder}")).unwrap().count();
    let census = || {
        [entries("fd"), entries("task"), descendants(pid).len(), descendants(server.pid()).len()]
    };
    reach.run("true").ok();
    std::thread::sleep(Duration::from_secs(3));
    let before = census();
    for n in 0..2000 {
        assert_eq!(reach.run(&format!("echo {n}")).ok(), format!("{n}\n"));
    }
    eventually("everything is as before", || {
        census().iter().zip(before).all(|(now, before)| *now <= before)
    });
}
for_each!(nothing_leaks_in_2000_commands: ssh2, openssh, launcher, dropbear);

fn large_transfers_survive_new_keys_and_a_closed_pipe(backend: &str) {
    let (server, user) = (Server::with_config("RekeyLimit 1M"), user());
    let options = through(backend, &user, &server);
    let input = "0123456789abcde\n".repeat(1 << 20);
    assert!(
        user.reach(&[&strs(&options)[..], &["exec", "cat"]].concat()).feed(input.as_bytes()).ok()
            == input
    );
    let reach = user.wrap(&strs(&options));
    let mut shim = reach.spawn("yes");
    drop(shim.stdout.take());
    assert_eq!(finish(shim).status, 141);
    assert_eq!(reach.run("echo next").ok(), "next\n");
}
for_each!(large_transfers_survive_new_keys_and_a_closed_pipe: ssh2, openssh);

#[test]
fn a_launcher_that_comes_to_lead_elsewhere_runs_nothing() {
    let (server, user) = (Server::start(), user());
    let enter = |hostname: &str| {
        user.write("enter", &format!("exec {} --hostname {hostname} sh", server.launcher(false)))
    };
    let launcher = format!("env -- sh {} then", enter("staging").display());
    let reach = user.wrap(&[WORKSPACE, "--via", &launcher]);
    enter("production");
    eventually("the channels to staging are used up", || {
        let ran = reach.run("uname -n");
        assert_ne!(ran.stdout, "production\n");
        ran.status == 125 && ran.stderr.contains("another machine")
    });
}

#[test]
fn exec_ends_on_a_signal_even_if_nobody_reads() {
    let (server, user) = (Server::start(), user());
    let mut exec =
        user.reach(&[&user.knows(&server), "exec", "--", "sh", "-c", "touch started; yes"]);
    let mut exec = exec.stdout(Stdio::piped()).spawn().unwrap();
    eventually("it starts", || server.sh("ls") == "started\n");
    std::thread::sleep(Duration::from_millis(500));
    signal(exec.id(), Signal::TERM);
    assert_eq!(exec.wait().unwrap().code(), Some(143));
}

#[test]
fn a_full_local_disk_is_named() {
    let (server, user) = (Server::start(), user());
    let into_full = format!("exec \"$0\" {} exec echo text > /dev/full", user.knows(&server));
    let mut shell = user.command("sh");
    shell.args(["-c", &into_full]).arg(&user.reach).run().fails(125, "No space left");
}

#[test]
fn an_old_links_clean_up_spares_the_guard_of_a_running_line() {
    let (server, user) = (Server::start(), user());
    server.sh("touch doomed");
    let reach = user.wrap(&[&user.knows(&server)]);
    let line =
        "touch started; until [ -e go ]; do sleep 0.05; done; sed -i s/a/b/ doomed && rm doomed";
    let mut running = reach.spawn(line);
    eventually("the line starts", || server.sh("ls").contains("started"));
    let folder = server.sh("cd ../tmp; echo reach-guard-*");
    let clean_up = reach_guard::disarm(folder.trim_end().strip_prefix("reach-guard-").unwrap());
    user.run(&[&user.knows(&server), "--guard", "off", "exec", "sh", "-c", &clean_up]).ok();
    server.sh("touch go");
    assert!(running.wait().unwrap().success());
    assert_eq!(server.sh("ls"), "go\nstarted\n");
}
