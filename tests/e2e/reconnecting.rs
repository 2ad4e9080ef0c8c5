//! `--reconnect`: commands outlive a broken link.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use reach_testkit::{
    PASSWORD, Ran, Relay, Run, Server, User, WORKSPACE, Wrapped, descendants, eventually,
    processes_with, signal,
};
use rustix::process::Signal;

use crate::{for_each, server_for, strs, user};

const UNTIL_GO: &str = "until [ -e go ]; do sleep 0.05; done";

/// A server behind a relay.
struct Far {
    server: Server,
    relay: Relay,
    user: User,
    options: Vec<String>,
}

impl Far {
    fn through(backend: &str, reconnect: &str) -> Self {
        Self::of(server_for(backend), backend, reconnect)
    }

    fn of(server: Server, backend: &str, reconnect: &str) -> Self {
        let (user, relay) = (user(), Relay::start(server.port, Duration::from_millis(4)));
        let target = user.add_host("box", &server, relay.port, "");
        let launcher = format!("ssh -F {}/ssh_config box", user.home.display());
        let options = match backend {
            "launcher" => [WORKSPACE, "--via", &launcher].map(str::to_owned).to_vec(),
            "beyond" => [&target, "--via", "env A=1"].map(str::to_owned).to_vec(),
            "ssh2" | "openssh" => [&target, "--transport", backend].map(str::to_owned).to_vec(),
            "busybox" => vec![format!("busybox@{target}")],
            _ => vec![target],
        };
        let options = [options, vec!["--reconnect".into(), reconnect.into()]].concat();
        Self { server, relay, user, options }
    }

    fn wrap(&self) -> Wrapped {
        self.user.wrap(&strs(&self.options))
    }

    #[track_caller]
    fn gets(&self, file: &str) {
        eventually(&format!("{file} appears"), || self.server.root.join("app").join(file).exists());
    }

    #[track_caller]
    fn is_left_clean(&self) {
        eventually("the temp folder is empty", || self.server.sh("ls ../tmp").is_empty());
    }
}

fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

/// A command line that no other test has.
fn own_sleep(number: u32) -> String {
    format!("sleep 7{}{number}", std::process::id())
}

fn runs(line: &str) -> bool {
    processes_with(line).iter().any(|pid| {
        std::fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|it| it.starts_with(b"sleep"))
    })
}

fn a_command_goes_on_while_the_link_is_down(backend: &str) {
    let far = Far::through(backend, "2m");
    let reach = far.wrap();
    reach.run("(while echo tick; do [ ! -e go ] || touch served; sleep 0.1; done) &").ok();
    let line = format!(
        "echo run >> runs; echo a; echo b >&2; touch started; {UNTIL_GO}; seq 200000; printf '\\376' >&2; touch done; exit 7"
    );
    let shim = reach.spawn(&line);
    far.gets("started");
    far.relay.go_down();
    let queued = reach.spawn("cat runs");
    sleep(Duration::from_secs(1));
    far.server.sh("touch go");
    far.gets("done");
    far.gets("served");
    far.relay.come_back();
    let numbers: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    let ran = finish(shim);
    assert_eq!((ran.status, ran.stderr.as_str()), (7, "b\\n\\xfe"));
    assert!(ran.stdout == format!("a\n{numbers}"));
    assert_eq!(finish(queued).ok(), "run\n");
    drop(reach);
    eventually("the server in the background ends", || descendants(far.server.pid()).len() == 2);
    assert!(!far.server.sh("ls ../tmp").contains("reach-jobs"));
}
for_each!(a_command_goes_on_while_the_link_is_down: ssh2, openssh, launcher, beyond, dropbear, busybox, mksh_as_sh, yash_as_sh);

fn two_hundred_commands_survive_random_cuts(backend: &str) {
    let (far, is_done) = (Far::through(backend, "2m"), AtomicBool::new(false));
    // A file for each run: one that another line is appending to can be listed halfway, which the guard would report.
    far.server.sh("mkdir runs");
    let (reach, runs) = (far.wrap(), || far.server.sh("ls runs | cut -d . -f 1 | sort -n"));
    let run_share = |first: usize| {
        for number in (first..200).step_by(4) {
            let line = format!(
                ": > runs/{number}.$$; seq {number}000; sleep 0.0{}; echo e{number} >&2; exit {number}",
                number % 10
            );
            let ran = reach.run(&line);
            let expected: String = (1..=number * 1000).map(|it| format!("{it}\n")).collect();
            assert_eq!((ran.status, ran.stderr), (number as i32, format!("e{number}\n")));
            assert!(ran.stdout == expected, "the output of {number} differs");
        }
    };
    let cuts = std::thread::scope(|scope| {
        let cutter = scope.spawn(|| {
            let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[12; 32]);
            let mut cuts = 0;
            while !is_done.load(SeqCst) {
                // Counted from a login, or a busy machine might never get one done.
                let before = runs();
                while !is_done.load(SeqCst) && runs() == before {
                    sleep(Duration::from_millis(20));
                }
                sleep(Duration::from_millis(u64::from(random.next_u32() % 600)));
                far.relay.cut();
                cuts += 1;
                sleep(Duration::from_millis(u64::from(random.next_u32() % 400)));
            }
            cuts
        });
        let shares = [0, 1, 2, 3].map(|first| scope.spawn(move || run_share(first)));
        let outcomes = shares.map(|share| share.join());
        is_done.store(true, SeqCst);
        outcomes.into_iter().for_each(Result::unwrap);
        cutter.join().unwrap()
    });
    assert!(cuts >= 5, "only {cuts} cuts");
    assert_eq!(runs(), (0..200).map(|it| format!("{it}\n")).collect::<String>());
}
for_each!(two_hundred_commands_survive_random_cuts: ssh2, openssh);

fn a_stall_holds_up_neither_the_command_nor_the_next(backend: &str) {
    let far = Far::through(backend, "2m");
    let reach = far.wrap();
    // More than the link's buffers take.
    let shim =
        reach.spawn(&format!("touch started; {UNTIL_GO}; head -c 20000000 /dev/zero; touch done"));
    far.gets("started");
    sleep(Duration::from_secs(1));
    far.relay.go_silent();
    let lost_on_its_way = reach.spawn("echo run >> runs; cat runs");
    far.server.sh("touch go");
    reach_testkit::once_kimi_gets_there("the command ends", || {
        far.server.sh("ls").contains("done")
    });
    far.relay.come_back();
    assert_eq!(finish(shim).ok().len(), 20_000_000);
    assert_eq!(finish(lost_on_its_way).ok(), "run\n");
}
for_each!(a_stall_holds_up_neither_the_command_nor_the_next: ssh2, openssh, launcher);

#[test]
fn output_beyond_the_bound_is_counted_and_a_connected_reader_loses_none() {
    let far = Far::through("openssh", "2m");
    let reach = far.wrap();
    let flood = "head -c 100000000 /dev/zero";
    let line = format!(
        "touch started; {UNTIL_GO}; {flood}; echo end; touch done; until [ -e again ]; do sleep 0.1; done; {flood}"
    );
    let mut shim = reach.spawn(&line);
    far.gets("started");
    far.relay.go_down();
    far.server.sh("touch go");
    far.gets("done");
    let kept: u64 = far.server.sh("du -sm ../tmp | cut -f1").trim().parse().unwrap();
    assert!(kept < 45, "{kept} MiB");
    far.relay.come_back();
    let (mut stdout, mut first, mut second) =
        (BufReader::new(shim.stdout.take().unwrap()), vec![], vec![]);
    stdout.read_until(b'\n', &mut first).unwrap();
    far.server.sh("touch again");
    sleep(Duration::from_secs(2));
    stdout.read_to_end(&mut second).unwrap();
    assert!(first.ends_with(b"end\n") && second.len() == 100_000_000);
    finish(shim)
        .fails(0, &format!("reach: {} bytes of stdout were dropped", 100_000_004 - first.len()));
}

fn a_stop_arrives_now_or_when_the_link_is_back(backend: &str) {
    let far = Far::through(backend, "2m");
    let reach = far.wrap();
    let [now, later, resumed, at_exit] = [1, 2, 3, 4].map(own_sleep);
    let mut shims = [&now, &later, &resumed, &at_exit].map(|line| Some(reach.spawn(line)));
    eventually("all run", || [&now, &later, &resumed, &at_exit].iter().all(|line| runs(line)));
    let mut stop = |number: usize| {
        let shim = shims[number].take().unwrap();
        signal(shim.id(), Signal::TERM);
        finish(shim);
    };
    stop(0);
    eventually("the first ends", || !runs(&now));
    far.relay.go_down();
    stop(1);
    sleep(Duration::from_secs(1));
    assert!(runs(&later));
    far.relay.come_back();
    eventually("the second ends", || !runs(&later));
    stop(2);
    eventually("the third ends", || !runs(&resumed));
    assert!(runs(&at_exit));
    far.relay.go_down();
    signal(reach.process.id(), Signal::KILL);
    sleep(Duration::from_secs(1));
    far.relay.come_back();
    eventually("the last ends with reach", || !runs(&at_exit));
    far.is_left_clean();
    std::fs::remove_dir_all(std::path::Path::new(&reach.socket).parent().unwrap()).unwrap();
}
for_each!(a_stop_arrives_now_or_when_the_link_is_back: ssh2, openssh, launcher, busybox);

#[test]
fn when_nobody_comes_back_the_job_ends_and_leaves_nothing() {
    let (far, line) = (Far::through("ssh2", "3s"), own_sleep(5));
    let reach = far.wrap();
    let shim = reach.spawn(&format!("touch a; {line}"));
    eventually("it runs", || runs(&line));
    far.relay.go_silent();
    eventually("it ends", || !runs(&line));
    far.is_left_clean();
    finish(shim).fails(125, "did not come back within 3s").fails(125, "may have run");
    reach.run("touch b").fails(125, "did not run");
    far.relay.come_back();
    assert_eq!(reach.run("rm a; ls").ok(), "");
}

fn a_laptop_that_slept_finds_its_work_done(link: &str) {
    let far = Far::through("ssh2", "5m");
    let reach = far.wrap();
    let shim = reach.spawn(&format!(
        "touch started; {UNTIL_GO}; head -c 20000000 /dev/zero; touch done; exit 3"
    ));
    far.gets("started");
    signal(reach.process.id(), Signal::STOP);
    far.server.sh("touch go");
    reach_testkit::once_kimi_gets_there("the command ends", || {
        far.server.sh("ls").contains("done")
    });
    if link == "on_another_network" {
        far.relay.stall();
    }
    signal(reach.process.id(), Signal::CONT);
    assert_eq!(finish(shim).fails(3, "").stdout.len(), 20_000_000);
}
for_each!(a_laptop_that_slept_finds_its_work_done: on_the_same_network, on_another_network);

fn a_login_that_needs_a_prompt_waits_for_up(holder: &str) {
    let server = Server::with_config("PasswordAuthentication yes\nPubkeyAuthentication no");
    let far = Far::of(server, "auto", "5m");
    let askpass =
        far.user.write_script("askpass", &format!("echo asked >> ~/asked; echo '{PASSWORD}'"));
    let with_prompts = |args: &[&str]| {
        let mut reach = far.user.reach(args);
        reach.env("SSH_ASKPASS", &askpass).env("SSH_ASKPASS_REQUIRE", "force");
        reach
    };
    let up = || with_prompts(&["up", &far.options[0]]).run().ok();
    if holder == "session" {
        up();
    }
    let mut wrap = with_prompts(&strs(&far.options));
    wrap.stderr(std::fs::File::create(far.user.home.join("said")).unwrap());
    let reach = Wrapped::start(wrap);
    let shim = reach.spawn(&format!("touch started; {UNTIL_GO}; echo done"));
    far.gets("started");
    far.relay.cut();
    eventually("the operator is told", || far.user.read("said").contains("up"));
    eventually("status says so", || {
        far.user.run(&["status"]).ok().contains("waits for `reach up`")
    });
    assert!(far.user.run(&["status"]).ok().contains("reconnecting since 2"));
    let attempts = far.relay.connections();
    far.server.sh("touch go");
    sleep(Duration::from_secs(2));
    assert_eq!(far.relay.connections(), attempts);
    up();
    assert_eq!(finish(shim).ok(), "done\n");
    assert_eq!(far.user.read("asked"), "asked\nasked\n");
    eventually("the operator hears of it", || far.user.read("said").contains("is back"));
}
for_each!(a_login_that_needs_a_prompt_waits_for_up: session, launch);

#[test]
fn on_one_session_each_command_has_its_own_setting() {
    let far = Far::through("auto", "1m");
    far.user.run(&["up", &far.options[0]]).ok();
    let exec = |options: &[&str], name: &str, stdin: Stdio| {
        let line = format!("touch {name}; {UNTIL_GO}; echo done");
        let mut exec = far.user.reach(&[options, &["exec", "--", "sh", "-c", &line]].concat());
        let exec = exec.stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        far.gets(name);
        exec
    };
    let patient = exec(&["--reconnect", "1m"], "one", Stdio::null());
    let plain = exec(&[], "two", Stdio::null());
    let mut reading = exec(&["--reconnect", "1m"], "three", Stdio::piped());
    let _input = reading.stdin.take();
    far.relay.go_down();
    finish(plain).fails(125, "may have run");
    finish(reading).fails(125, "reads input");
    assert!(far.user.run(&["status", "--json"]).ok().contains("\"reconnecting_since\": \"2"));
    far.relay.come_back();
    far.server.sh("touch go");
    assert_eq!(finish(patient).ok(), "done\n");
}

#[test]
fn a_target_without_a_temp_folder_says_so_and_still_runs_commands() {
    let (server, user) = (Server::start(), user());
    let launcher =
        format!("{} --ro-bind /usr /tmp --ro-bind /usr /dev/shm", server.launcher(false));
    let ran = user.run(&[WORKSPACE, "--via", &launcher, "--reconnect", "1m", "exec", "pwd"]);
    assert_eq!(ran.fails(0, "cannot outlive a broken link").stdout, format!("{WORKSPACE}\n"));
}
