//! The shim must be indistinguishable from a local shell, on every back end.

use std::ffi::OsString;
use std::io::Read;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use reach_testkit::{Container, Run, Server, User, WORKSPACE, Wrapped, eventually, tool};

use crate::{for_each, server_for, strs, through, user};

const LINES: &[&str] = &[
    "printf out; printf err >&2",
    "exit 255",
    "kill $$",
    "kill -9 $$",
    "echo before; kill 0",
    "echo before; kill -9 0",
    "if then",
    "no-such-program",
    "exec 2>&1; echo a; echo b >&2",
    "exec >&- 2>&-; exit 4",
    "set -x; echo a",
    "echo a\\",
    "cat <<'E'\n$x 'a' \"b\" \\\nE\necho $?",
    "cat; read -r x; echo $?",
    r"printf '\000\376\377\r\n\376'; printf '\376' >&2",
    "seq 300000; seq 200000 >&2",
    "echo $# \"$@\"; trap; umask >/dev/null",
    "yes | head -n 1",
    "exec > >(cat); echo late",
    "sh -c 'kill -INT $$'; echo $?",
    "for fd in 3 4 5 6 7 8 9; do { true >&$fd; } 2>/dev/null && echo open $fd; done; true",
    "env | grep -i -e reach_ -e kimi; true",
    "# only a comment",
    "",
];

fn conforms(backend: &str) {
    let (backend, reconnect) =
        backend.strip_suffix("_kept").map_or((backend, "off"), |it| (it, "1m"));
    let (server, mut user) = (server_for(backend), user());
    let container = (backend == "podman").then(|| Container::start(&server));
    user.path = container.as_ref().map_or(user.path.clone(), Container::path);
    let mut options = match backend {
        "podman" => vec![format!("podman://app{WORKSPACE}")],
        "busybox_launcher" => vec![WORKSPACE.into(), "--via".into(), server.launcher(true)],
        "busybox" | "dash" | "zsh" | "fish" | "tcsh" | "mksh" | "yash" => {
            vec![format!("{backend}@{}", user.knows(&server))]
        }
        _ => through(backend, &user, &server).to_vec(),
    };
    options.extend(["--reconnect", reconnect].map(str::to_owned));
    let mut reach = user.reach(&strs(&options));
    reach.env("SOME_API_KEY", "secret").env("KIMI_MODEL_API_KEY", "secret");
    let reach = Wrapped::start(reach);
    let shell = if backend.starts_with("busybox") || container.is_some() {
        server.root.join("busybox/bin/sh")
    } else {
        tool("bash")
    };
    let name = shell.file_name().unwrap();
    let longest =
        format!("echo {} | wc -c", "'a'\\\n".repeat((131_072 - reach.stand_in.len() - 30) / 5));
    for line in LINES.iter().copied().chain([longest.as_str()]) {
        let mut local = std::process::Command::new(&shell);
        local
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .arg("-c")
            .arg(line)
            .arg(name)
            .process_group(0);
        let (remote, local) = (reach.run(line), local.run());
        assert!(
            remote == local,
            "{line:.80}\n{:.400}\n{:.400}",
            format!("{remote:?}"),
            format!("{local:?}")
        );
    }
    assert_eq!(
        reach.run("uname -n; pwd; env | grep -c secret").stdout,
        format!("target\n{WORKSPACE}\n0\n")
    );
    match backend {
        "yash_as_sh" => {
            drop(reach.run("echo é").fails(125, "cannot read this command's characters"))
        }
        _ => any_bytes_arrive(&reach),
    }
    output_is_not_held_back(&reach, &server);
    background_jobs_live_on(&reach, &server);
    exec_keeps_arguments_and_streams_input(&user, &options);
}
for_each!(conforms: ssh2, openssh, launcher, dropbear, dropbear_openssh, busybox, busybox_launcher, dash, zsh, fish, tcsh,
    mksh, yash, mksh_as_sh, yash_as_sh, podman, newest, newest_openssh, ssh2_kept, openssh_kept, dropbear_kept, busybox_launcher_kept, podman_kept);

fn any_bytes_arrive(reach: &Wrapped) {
    let byte =
        prop_oneof![1..=255u8, proptest::sample::select(&b"'\"\\\n$` \x01\x7f\x81\xc3\xfe"[..])];
    let config = Config {
        cases: 25,
        rng_seed: RngSeed::Fixed(3),
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&proptest::collection::vec(byte, 0..200), |text| {
        let word = reach_base::shell::quote(&text);
        let line = [b"printf %s ", &word[..], b"; printf %s ", &word, b" >&2"].concat();
        let output = reach.command(OsString::from_vec(line)).output().unwrap();
        prop_assert_eq!((output.stdout, output.stderr), (text.clone(), text));
        Ok(())
    });
    outcome.unwrap();
}

fn output_is_not_held_back(reach: &Wrapped, server: &Server) {
    let mut shim = reach.spawn("printf a; printf b >&2; until [ -e seen ]; do sleep 0.05; done");
    shim.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    shim.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    server.sh("touch seen");
    assert!(shim.wait().unwrap().success());
}

fn background_jobs_live_on(reach: &Wrapped, server: &Server) {
    let job = "until [ -e go ]; do sleep 0.05; done; echo late; echo late >&2";
    assert_eq!(reach.run(&format!("({job}; touch one) & setsid sh -c '{job}; touch two' >/dev/null 2>&1 & echo started")).ok(), "started\n");
    assert_eq!(reach.run("touch go").ok(), "");
    eventually("both jobs finish", || {
        ["one", "two"].iter().all(|name| server.root.join("app").join(name).exists())
    });
}

fn exec_keeps_arguments_and_streams_input(user: &User, options: &[String]) {
    let exec = |argv: &[&str]| user.reach(&[&strs(options), &["exec", "--"][..], argv].concat());
    assert_eq!(
        exec(&["printf", "[%s]", "a b", "", "$HOME", "*", "it's\n"]).run().ok(),
        "[a b][][$HOME][*][it's\n]"
    );
    let said = exec(&["nosuch"]).run().fails(127, "").stderr;
    let is_bare = options
        .iter()
        .any(|it| it.contains("busybox@") || it.contains("/busybox") || it.contains("podman"));
    let (said, gap) =
        said.split_once("reach: no boundary on").map_or((&*said, false), |it| (it.0, true));
    assert_eq!((said, gap), ("reach: nosuch: command not found\n", is_bare));
    let input = "0123456789é\n".repeat(500_000);
    assert!(exec(&["cat"]).feed(input.as_bytes()).ok() == input);
}

#[test]
fn the_cd_prefix_is_mapped_and_is_a_step_of_its_own() {
    let (server, user) = (Server::start(), user());
    server.sh("mkdir \"it's here\"");
    let reach = user.wrap(&[&user.knows(&server)]);
    let raw = |line: &str| {
        let mut shim = user.command(&reach.shim);
        shim.env("REACH_SOCKET", &reach.socket)
            .env("NO_COLOR", "1")
            .env("SECRET", "x")
            .args(["-c", line])
            .run()
    };
    let inside = raw(&format!("cd '{}/it'\\''s here' && pwd", reach.stand_in));
    assert_eq!(inside.ok(), format!("{WORKSPACE}/it's here\n"));
    assert_eq!(raw("cd '/etc' && true & wait; pwd; echo $NO_COLOR$SECRET").ok(), "/etc\n1\n");
    assert_eq!(raw("pwd").ok(), format!("{WORKSPACE}\n"));
    assert_eq!(
        raw("cd '/missing' && echo a; echo b").fails(1, "cd: /missing: No such file").stdout,
        ""
    );
    user.command(&reach.shim)
        .env("REACH_SOCKET", &reach.socket)
        .args(["-l", "-c", "true"])
        .run()
        .fails(2, "only `-c");
}

fn the_login_environment_comes_without_its_noise(account: &str) {
    let (server, user) = (Server::with_config("Banner /etc/passwd"), user());
    server.sh(r#"cd; mkdir -p a b .config/fish
        for tool in a/from-profile b/from-rc; do printf '#!/bin/sh\necho found\n' > $tool; chmod +x $tool; done
        echo 'echo noise; echo once >> ~/logins; export PATH="$HOME/a:$PATH"' | tee .profile > .zprofile
        echo 'printf noise; echo noise >&2; case $- in *i*) export PATH="$HOME/b:$PATH" ;; esac' | tee .bashrc > .zshrc
        echo 'echo noise; set -x PATH ~/a ~/b $PATH; status is-login; and echo once >> ~/logins' > .config/fish/config.fish
        echo 'echo noise; set path = (~/b $path)' > .tcshrc
        echo 'echo once >> ~/logins; set path = (~/a $path)' > .login"#);
    let reach = user.wrap(&[&format!("{account}@{}", user.knows(&server))]);
    for _ in 0..8 {
        let ran = reach.run("from-profile; from-rc");
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), ("found\nfound\n", ""));
    }
    assert_eq!(server.sh("cat ~/logins"), "once\n");
}
for_each!(the_login_environment_comes_without_its_noise: bash, zsh, fish, tcsh);

fn a_start_up_file_that_hands_over_keeps_what_it_has_added(account: &str) {
    let (server, user) = (Server::start(), user());
    let target = format!("{account}@{}", user.knows(&server));
    let ending_in = |last: &str| {
        server.sh(&format!(
            "echo 'case $- in *i*) export ADDED=1; {last} ;; esac' | tee ~/.bashrc > ~/.zshrc"
        ));
        user.run(&[&target, "exec", "--", "printenv", "ADDED"])
    };
    for last in ["exec fish", "exec tmux -S /nowhere/socket"] {
        assert_eq!(ending_in(last).ok(), "1\n");
    }
    server.sh(
        "mkdir -p ~/.config/fish; echo 'set -x ADDED $ADDED-fish' > ~/.config/fish/config.fish",
    );
    assert_eq!(ending_in("exec fish -l").ok(), "1-fish\n");
    ending_in("exit").fails(1, "ended inside its start-up files");
    assert!(user.run(&[&target, "doctor"]).ok().contains("ended inside its start-up files"));
}
for_each!(a_start_up_file_that_hands_over_keeps_what_it_has_added: bash, zsh);

fn a_scripts_late_reader_is_heard(backend: &str) {
    let (server, user) = (server_for(backend), user());
    server.sh("echo 'exec > >(sleep 0.3; tee log); echo late' > script");
    for options in [["--guard", "on"], ["--guard", "off"], ["--reconnect", "1m"]] {
        let reach = user.wrap(&[&strs(&through(backend, &user, &server))[..], &options].concat());
        assert_eq!(reach.run("bash script").ok(), "late\n");
    }
}
for_each!(a_scripts_late_reader_is_heard: ssh2, openssh, launcher);

#[test]
fn exec_says_how_to_run_a_line_of_shell() {
    let (server, user) = (Server::start(), user());
    user.run(&[&user.knows(&server), "exec", "ls | head"])
        .fails(127, "`exec -- sh -c 'ls | head'`");
}

#[test]
fn a_function_that_the_login_exports_is_there() {
    let (server, user) = (Server::start(), user());
    server.sh("echo 'module() { echo \"loaded $1\"; }; export -f module' > ~/.profile");
    let (target, line) = (user.knows(&server), "touch a; rm a; module b; bash -c 'module c'");
    let reach = user.wrap(&[&target]);
    assert_eq!(reach.run("module a").ok(), "loaded a\n");
    assert_eq!(reach.run(line).ok(), "loaded b\nloaded c\n");
    assert_eq!(user.run(&[&target, "exec", "--", "bash", "-c", "module d"]).ok(), "loaded d\n");
}

/// FreeBSD's `sh` takes the word after `-c` as the command, even if that is `--`.
#[test]
fn the_line_comes_straight_after_the_option_and_is_never_one_itself() {
    let (server, user) = (Server::start(), user());
    let reach = user.wrap(&[&user.knows(&server), "--guard", "off"]);
    assert_eq!(
        reach.run("cut -d '' -f 2,3 /proc/$$/cmdline | tr -d '\\0' | cut -c 1-5").ok(),
        "-ccut\n"
    );
    for line in ["-x", "+x", "--version"] {
        reach.run(line).fails(127, "command not found");
    }
}

#[test]
fn a_start_up_file_that_hangs_costs_only_what_it_adds() {
    let (server, user) = (Server::start(), user());
    server.sh(
        "echo 'export A=1' > ~/.profile; echo 'case $- in *i*) sleep 1000 ;; esac' > ~/.bashrc",
    );
    assert_eq!(user.run(&[&user.knows(&server), "exec", "--", "printenv", "A"]).ok(), "1\n");
}

#[test]
fn without_a_target_the_whole_environment_stays() {
    let user = user();
    let reach = user.wrap(&[]);
    let ran = reach
        .command("echo $SECRET $SHELL; pwd; exit 7")
        .env("SECRET", "x")
        .env("SHELL", &reach.shim)
        .run();
    assert_eq!((ran.status, ran.stdout), (7, format!("x /bin/bash\n{}\n", user.project.display())));
    assert_eq!(reach.run("kill $$").status, 143);
    assert!(user.run(&["exec", "--", "true"]).stderr.starts_with("reach: on this machine"));
}
