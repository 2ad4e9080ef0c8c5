//! The real Kimi, with its file tools denied or without a target.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use reach_harness::{Call, MockModel};
use reach_launcher::kimi::config::FILE_TOOLS;
use reach_testkit::{Run, Server, ServerOptions, Turn, User, WORKSPACE, descendants, signal};
use serde_json::{Value, json};

use crate::{for_each, user};

fn every_command_runs_on_the_target(version: &'static str) {
    let (server, user) = (Server::start(), user().with_kimi(version));
    assert!(!std::path::Path::new(WORKSPACE).exists());
    server.sh("mkdir src; echo 'remote rules' > AGENTS.md; echo data > remote-file.txt");
    user.write("project/AGENTS.md", "local rules");
    user.write("AGENTS.md", "rules of a repository in HOME");
    user.command("git").args(["init", "-q", ".."]).run().ok();
    let canary = user.write("project/local-file.txt", "local secret");
    user.write(".kimi-code/AGENTS.md", "the user's own rules");
    let config = "\u{feff}# mine\r\n[tools]\r\ndisabled = [\"WebSearch\"]\r\n";
    user.write(".kimi-code/config.toml", config);

    let turn = user.turn(
        &[&user.knows(&server)],
        vec![
            Call::bash("uname -n; pwd; env | grep -c -e mock-key -e KIMI"),
            Call::new("Bash", json!({ "command": "pwd", "cwd": "src" })),
            Call::new("Read", json!({ "path": canary })),
            Call::new("Write", json!({ "path": canary, "content": "changed" })),
            Call::bash("rm remote-file.txt"),
            Call::bash("rm ~/.gitconfig 2>/dev/null || true"),
        ],
    );
    turn.results_have(&[
        &format!("target\n{WORKSPACE}\n0"),
        &format!("{WORKSPACE}/src"),
        "Read",
        "Write",
        "executed successfully",
        "BLOCK_",
    ]);
    assert_eq!(user.read("project/local-file.txt"), "local secret");
    assert!(FILE_TOOLS.iter().all(|tool| !turn.last().tools().contains(tool)));
    let seen = turn.last().body.to_string();
    for told in [
        "Host: target",
        WORKSPACE,
        "remote-file.txt",
        "remote rules",
        "the user's own rules",
        "Shell: bash",
        "sed -n",
    ] {
        assert!(turn.last().system_prompt().contains(told), "{told}");
    }
    for hidden in ["local rules", "local secret", "repository in HOME"] {
        assert!(!seen.contains(hidden), "{hidden}");
    }
    assert!(!turn.last().system_prompt().contains("local-file.txt"));
    assert!(turn.ran.stderr.contains("`--files target`"));
    assert_eq!(user.read(".kimi-code/config.toml"), config);
}
for_each!(every_command_runs_on_the_target: v0_34 = "0.34.0", v0_37 = "0.37.0", v0_42 = "0.42.0", v2_1 = "2.1.0");

#[test]
fn a_target_with_our_hostname_is_told_apart() {
    let server = Server::with(ServerOptions { keeps_our_hostname: true, ..Default::default() });
    let user = user().with_kimi("2.1.0");
    let target = user.knows(&server);
    let verify = |binary: &std::path::Path| {
        let ran = user.run(&[
            &target,
            "harness",
            "verify",
            "kimi",
            "--json",
            "--binary",
            binary.to_str().unwrap(),
        ]);
        let report: Value = serde_json::from_str(&ran.stdout).unwrap();
        (ran.status, report["verdict"].clone(), report["hostname"].clone())
    };
    let hostname = json!(user.command("hostname").run().ok().trim());
    assert_eq!(verify(&user.patched_bundle("2.1.0")), (0, json!("OK"), hostname.clone()));
    assert_eq!(verify(&User::stock_bundle("2.1.0")), (1, json!("Bypassed"), hostname));
    let broken = user.write("broken.mjs", "throw new Error('no model here')");
    assert_eq!(verify(&broken), (1, json!("Inconclusive"), Value::Null));
}

#[test]
fn a_bundle_swapped_after_its_verdict_is_refused() {
    let (server, user) = (Server::start(), user().with_unverified_kimi("2.1.0"));
    let (target, patched) = (user.knows(&server), user.patched_bundle("2.1.0"));
    let bundle =
        tempfile::Builder::new().suffix(".mjs").tempfile_in(patched.parent().unwrap()).unwrap();
    let launch = |text: &str| {
        fs::write(bundle.path(), text).unwrap();
        let mut reach = user.reach(&[&target, "kimi", "-p", "go"]);
        let turn = Turn::of(
            reach.env("REACH_KIMI_BINARY", bundle.path()),
            &MockModel::with_steps(vec![]).unwrap(),
        );
        assert!(fs::read_to_string(bundle.path()).unwrap() == text);
        (turn.ran, turn.transcript.len())
    };
    let good = fs::read_to_string(&patched).unwrap();
    assert!(launch(&good).0.stderr.contains("verifying"));
    let (again, requests) = launch(&good);
    assert!(requests == 1 && !again.stderr.contains("verifying"));

    let with_shell = |shell: &str| good.replace("spawn(env.shellPath,", &format!("spawn({shell},"));
    for (text, reason) in [
        (fs::read_to_string(User::stock_bundle("2.1.0")).unwrap(), "unpatched"),
        (with_shell("'/bin/bash'"), "does not know which machine bash is meant for"),
        (with_shell("process.env.KIMI_SHELL_PATH = '/bin/bash'"), "Bypassed"),
    ] {
        let (ran, requests) = launch(&text);
        ran.fails(1, reason);
        assert_eq!(requests, 0);
    }
}

#[test]
fn a_deleted_shim_or_a_dead_broker_runs_nothing_here() {
    let (server, mut user) = (Server::start(), user().with_kimi("2.1.0"));
    let (target, patched) = (user.knows(&server), user.patched_bundle("2.1.0"));
    let (shim, built) = (user.home.join("reach-shim"), user.reach.clone());
    fs::copy(&built, user.home.join("reach")).unwrap();
    (user.reach, user.kimi) = (user.home.join("reach"), None);
    let witness = user.home.join("ran-locally");
    let touch = Call::bash(&format!("touch {}", witness.display()));
    let kimi = || {
        let mut reach = user.reach(&[&target, "kimi", "-p", "go"]);
        reach.env("REACH_NODE", User::node()).env("REACH_KIMI_BINARY", &patched);
        reach
    };
    kimi().run().fails(1, "the shim is missing");

    fs::copy(built.with_file_name("reach-shim"), &shim).unwrap();
    let (doomed, call) = (shim.clone(), touch.clone());
    let model =
        MockModel::start(move |_| fs::remove_file(&doomed).map_or(vec![], |()| vec![call.clone()]))
            .unwrap();
    Turn::of(&mut kimi(), &model).results_have(&["ENOENT"]);

    let mut alone = user.command(User::node());
    alone.arg(&patched).args(["-p", "go"]).env("KIMI_SHELL_PATH", &shim);
    let turn = Turn::of(&mut alone, &MockModel::with_steps(vec![vec![touch.clone()]]).unwrap());
    assert!(
        turn.ran.status != 0 && turn.ran.stderr.contains("KIMI_SHELL_PATH is not a file"),
        "{:?}",
        turn.ran
    );

    fs::copy(built.with_file_name("reach-shim"), &shim).unwrap();
    let pid = std::sync::Arc::new(std::sync::OnceLock::new());
    let reach_pid = pid.clone();
    let model = MockModel::start(move |request| {
        signal(*reach_pid.wait(), rustix::process::Signal::KILL);
        if request.step() == 0 { vec![touch.clone()] } else { vec![] }
    })
    .unwrap();
    let mut reach = kimi();
    let reach = reach
        .envs(model.environment())
        .env("TMPDIR", &user.home)
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    pid.set(reach.id()).unwrap();
    reach.wait_with_output().unwrap();
    assert!(model.transcript().pop().unwrap().results()[0].contains("did not run"));
    assert!(!witness.exists());
}

#[test]
fn without_a_target_kimi_keeps_its_tools_and_its_environment() {
    let user = user().with_kimi("2.1.0");
    user.write("project/notes.txt", "my notes");
    let calls = vec![
        Call::new("Read", json!({ "path": "notes.txt" })),
        Call::bash("echo $KIMI_MODEL_NAME; pwd; rm notes.txt"),
    ];
    let turn = user.turn(&[], calls);
    turn.results_have(&["my notes", &format!("mock\n{}", user.project.display())]);
    assert!(turn.ran.stderr.starts_with("reach: on this machine"));
    user.run(&["undo"]).ok();
    assert_eq!(user.read("project/notes.txt"), "my notes");

    let mut unswitched = user.command(User::node());
    unswitched.arg(user.patched_bundle("2.1.0")).args(["-p", "go"]);
    Turn::of(&mut unswitched, &MockModel::with_steps(vec![vec![Call::bash("echo $0")]]).unwrap())
        .results_have(&["/bin/bash"]);
}

#[test]
fn a_local_command_has_no_way_to_the_operators_channel() {
    let user = user().with_kimi("2.1.0");
    let probe = Call::bash("test -e /dev/fd/9 || echo closed; echo \"[$REACH_OPERATOR_FD]\"");
    let pid = std::sync::Arc::new(std::sync::OnceLock::new());
    let reach_pid = pid.clone();
    let model = MockModel::start(move |request| {
        if request.step() > 0 {
            return vec![];
        }
        // Any command could send this signal, with which Node usually opens its debugger.
        signal(descendants(*reach_pid.wait())[0], rustix::process::Signal::USR1);
        vec![probe.clone()]
    })
    .unwrap();
    let mut reach = user.reach(&["kimi", "-p", "go"]);
    let reach =
        reach.envs(model.environment()).stderr(std::process::Stdio::piped()).spawn().unwrap();
    pid.set(reach.id()).unwrap();
    let turn =
        Turn { ran: reach.wait_with_output().unwrap().into(), transcript: model.transcript() };
    turn.results_have(&["closed\n[]"]);
    assert!(!turn.ran.stderr.contains("inspector") && !turn.ran.stderr.contains("Debugger"));
}

#[test]
fn an_older_patch_is_updated_only_in_a_managed_kimi() {
    let user = user();
    let stock = User::stock_bundle("2.1.0");
    let (own, managed) = (user.home.join("own"), user.home.join(".reach/kimi-2.1.0"));
    user.command("cp").arg("-RP").arg(stock.ancestors().nth(5).unwrap()).arg(&own).run().ok();
    let binary = "node_modules/.bin/kimi";
    // An earlier release did not know this site, so hide it from the patcher.
    let rename = |from: &str, to: &str| {
        let text = fs::read_to_string(own.join(binary)).unwrap();
        fs::write(own.join(binary), text.replace(from, to)).unwrap();
    };
    rename("undoByCount", "hiddenSite");
    user.reach(&["patch"]).arg(own.join(binary)).run().ok();
    rename("hiddenSite", "undoByCount");
    let launch = |named: &std::path::Path| {
        let mut reach = user.reach(&["kimi", "-p", "go"]);
        reach.env("REACH_NODE", User::node()).env("REACH_KIMI_BINARY", named);
        let turn = Turn::of(&mut reach, &MockModel::with_steps(vec![]).unwrap());
        assert_eq!(turn.ran.status, 0, "{:#?}", turn.ran);
        turn.ran.stderr
    };
    let check = |bundle| user.reach(&["patch", "--check"]).arg(bundle).run().stdout;

    assert!(launch(&own.join(binary)).contains("/undo"));
    assert_eq!(check(own.join(binary)), "unpatched\n");

    fs::rename(&own, &managed).unwrap();
    let first = launch("".as_ref());
    assert!(first.contains("verifying") && !first.contains("/undo"), "{first}");
    assert_eq!(check(managed.join(binary)), "patched\n");
    assert!(!launch("".as_ref()).contains("verifying"));
}

#[test]
fn each_target_has_its_own_history_and_all_share_the_login() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    let targets = [user.knows(&server), user.add_host("other", &server, server.port, "")];
    let hook = "[[hooks]]\nevent = 'UserPromptSubmit'\ncommand = 'echo token > \"$KIMI_CODE_HOME/credentials/new\"'\n";
    user.write(".kimi-code/config.toml", hook);
    user.write(".kimi-code/region", "global");
    user.write(
        ".kimi-code/skills/tidy/SKILL.md",
        "---\nname: tidy\ndescription: a skill of the user's\n---\nTidy.",
    );
    let say = |target: &str, args: &[&str]| {
        let turn = Turn::of(
            user.reach(&[target, "kimi"]).args(args),
            &MockModel::with_steps(vec![]).unwrap(),
        );
        turn.last().body.to_string()
    };
    say(&targets[0], &["-p", "first-on-box"]);
    say(&targets[1], &["-p", "first-on-other"]);
    let resumed = say(&targets[0], &["--continue", "-p", "again"]);
    assert!(resumed.contains("first-on-box") && !resumed.contains("first-on-other"));
    assert!(resumed.contains("a skill of the user's"));
    assert_eq!(user.read(".kimi-code/credentials/new"), "token\n");

    let homes: Vec<_> = fs::read_dir(user.home.join(".reach/homes"))
        .unwrap()
        .map(|home| home.unwrap().path().join("files-target"))
        .collect();
    assert_eq!(homes[0].metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(fs::read_to_string(homes[0].join("region")).unwrap(), "global");
    let configs = homes.iter().map(|home| home.join("config.toml")).collect::<Vec<_>>();
    fs::write(
        &configs[0],
        fs::read_to_string(&configs[0]).unwrap()
            + "\n[providers.mine]\ntype = 'openai'\napi_key = 'saved'\n",
    )
    .unwrap();
    (targets.iter().chain(&targets)).for_each(|target| drop(say(target, &["-p", "go"])));
    assert!(configs.iter().all(|config| fs::read_to_string(config).unwrap().contains("saved")));
    assert_eq!(user.read(".kimi-code/config.toml"), hook);
}

#[test]
fn launches_that_would_go_wrong_are_refused() {
    let user = user().with_kimi("2.1.0");
    user.run(&["local://", "kimi", "rc"]).fails(2, "only on loopback");
    user.run(&["local://", "kimi", "web", "--host"]).fails(2, "stays on loopback");
    for server in ["acp", "web"] {
        user.run(&["local://", "kimi", "-ym", "k2", server])
            .fails(1, "has not prepared this server");
    }
    user.write(".kimi-code/config.toml", "a = 1\n\nb = \n");
    user.run(&["local://", "kimi"]).fails(1, "config.toml, line 3");
}

#[test]
fn the_legacy_engine_is_measured_separately() {
    let (server, user) = (Server::start(), user().with_kimi("0.37.0"));
    user.run(&["harness", "verify", "kimi"]).ok();
    let mut reach = user.reach(&[&user.knows(&server), "--files", "target", "kimi", "-p", "go"]);
    reach.env("KIMI_CODE_LEGACY_FLAG", "1").run().fails(1, "is refused");
}

#[test]
fn signals_and_the_exit_status_pass_through() {
    use rustix::process::Signal;
    let user = user();
    assert_eq!(user.run(&["wrap", "--", "sh", "-c", "exit 42"]).status, 42);
    for (how, status) in [(Signal::TERM, 7), (Signal::INT, 7), (Signal::HUP, 129)] {
        let script = "trap 'exit 7' TERM INT; : > trapped; while :; do sleep 0.05; done";
        let mut reach = user.reach(&["wrap", "--", "sh", "-c", script]).spawn().unwrap();
        reach_testkit::once_kimi_gets_there("the trap is set", || {
            std::fs::remove_file(user.project.join("trapped")).is_ok()
        });
        signal(reach.id(), how);
        assert_eq!(reach.wait().unwrap().code(), Some(status));
    }
}
