//! The PreToolUse contract. The hook only judges and copies: no test here runs the line it is given.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use reach_guard::Decision;
use reach_guard::Policy;
use reach_guard::hook::{self, Answer, Host, Settings};
use serde_json::{Value, json};

struct Project {
    _root: tempfile::TempDir,
    path: PathBuf,
    settings: Settings,
}

impl Project {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let home = root.path().canonicalize().unwrap();
        let path = home.join("project");
        fs::create_dir_all(path.join("notes")).unwrap();
        fs::write(path.join("notes/a.md"), "first").unwrap();
        fs::write(home.join("thesis"), "outside").unwrap();
        let status =
            Command::new("git").args(["init", "-q"]).arg(&path).env("HOME", &home).status();
        assert!(status.expect("this test needs git: install the package git").success());
        let settings = Settings {
            host: Host::Kimi,
            policy: Policy { expiry_days: 30, ..Policy::new(&path, &home) },
            dialect: None,
            debug: false,
            deadline: hook::DEADLINE,
            project: None,
        };
        Self { _root: root, path, settings }
    }

    /// The session's directory is below the git root.
    fn payload(&self, command: &str) -> Value {
        json!({"hook_event_name": "PreToolUse", "cwd": self.path.join("notes"), "tool_name": "Bash", "tool_input": {"command": command}})
    }

    fn send(&self, payload: &Value) -> Answer {
        hook::answer(payload.to_string().as_bytes(), &self.settings)
    }

    fn ask(&self, command: &str) -> Answer {
        self.send(&self.payload(command))
    }
}

#[track_caller]
fn assert_refused(answer: &Answer, code: &str) {
    assert!(
        answer.exit_code == 2 && answer.stdout.is_empty() && answer.stderr.contains(code),
        "{answer:?}"
    );
    assert_eq!(answer.report.code, code);
}

#[test]
fn a_plain_allow_is_silent() {
    let project = Project::new();
    let other_tool = json!({"cwd": "/", "tool_name": "Read", "tool_input": {}});
    let lines = [
        "ls",
        "echo 1 > new",
        "d=$(mktemp -d); rm -rf \"$d\"",
        "curl -o new \"$url\"",
        "git push origin \"$branch\"",
    ];
    for answer in lines.map(|line| project.ask(line)).into_iter().chain([project.send(&other_tool)])
    {
        assert_eq!(
            (answer.exit_code, &answer.stdout[..], &answer.stderr[..]),
            (0, "", ""),
            "{answer:?}"
        );
    }
}

#[test]
fn a_backup_is_a_copy_that_undo_restores() {
    let project = Project::new();
    let answer = project.ask("cd .. && find . -name '*.md' -delete");
    let output: Value = serde_json::from_str(&answer.stdout).unwrap();
    let output = &output["hookSpecificOutput"];
    assert_eq!((answer.exit_code, output["permissionDecision"].as_str()), (0, Some("allow")));
    assert!(
        output["permissionDecisionReason"]
            .as_str()
            .unwrap()
            .contains(&answer.report.transaction.unwrap())
    );
    assert_eq!(answer.policy.map(|policy| policy.workspace), Some(project.path.clone()));

    let reachable =
        Command::new("find").arg(&project.path).args(["-name", "*.md"]).output().unwrap().stdout;
    assert_eq!(String::from_utf8(reachable).unwrap().lines().count(), 1);
    let file = project.path.join("notes/a.md");
    fs::write(&file, "written in place").unwrap();
    fs::remove_file(&file).unwrap();
    let mut undo = Command::new(env!("CARGO_BIN_EXE_reach"));
    undo.env_clear().env("HOME", &project.settings.policy.home).env("PATH", "/usr/bin:/bin");
    assert!(undo.arg("undo").current_dir(&project.path).output().unwrap().status.success());
    assert_eq!(fs::read_to_string(file).unwrap(), "first");
}

#[test]
fn foresees_what_the_line_will_move() {
    let project = Project::new();
    for line in [
        "sort a.md > sorted && mv sorted a.md",
        "mv a.md old && rm old",
        "python3 -c \"os.replace('new', 'a.md')\"",
    ] {
        assert_eq!(project.ask(line).report.decision, Decision::Relocate, "{line}");
    }
    assert_eq!(project.ask("mv absent b.md").report.decision, Decision::Allow);
}

#[test]
fn refuses_or_keeps_what_depends_on_the_lines_own_work() {
    let project = Project::new();
    // Without a link, whatever an archive holds would land where the checkpoint has it.
    assert_eq!(project.ask("cat archive | tar x").exit_code, 0);
    std::os::unix::fs::symlink(&project.settings.policy.home, project.path.join("notes/out"))
        .unwrap();
    for line in [
        "ln -s ~/thesis link && cp a.md link",
        "ln -s ~ up && rm up/thesis",
        "ln -s ~ up && cd up && rm thesis",
        "git archive -o /tmp/absent.tar HEAD && tar xf /tmp/absent.tar",
        "cat archive | tar x",
        "curl -sO \"$url\" && unzip -o new.zip",
    ] {
        assert_refused(&project.ask(line), "BLOCK_UNDETERMINED");
    }
    assert_refused(&project.ask("echo 'rm ~/thesis' > s.sh; sh s.sh"), "BLOCK_OUTSIDE");
    for line in [
        "./build new && cp -r new/. .",
        "./build new && mv new/*.md .",
        "a && rm() { :; }; rm a.md",
    ] {
        assert_eq!(project.ask(line).report.decision, Decision::Relocate, "{line}");
    }
    for line in [
        "mkdir new && cat archive | tar x -C new",
        "ln -s ~/thesis link && rm link",
        "echo 'rm \"$1\"' > s.sh; sh s.sh",
    ] {
        assert_eq!(project.ask(line).report.decision, Decision::Allow, "{line}");
    }
}

#[test]
fn any_command_or_file_tool_can_be_undone() {
    let world = crate::world::World::new();
    world.read("git init -q lib/inner; echo inner > lib/inner/a");
    let before = world.state();
    for (tool, input, change) in [
        ("Bash", json!({"command": "make clean"}), "rm -rf .git notes"),
        ("Monitor", json!({"command": "rm **/*.md"}), "rm ./*.md docs/*.md"),
        ("Edit", json!({"file_path": "/world/home/project/.env"}), "echo > .env"),
    ] {
        let payload =
            json!({"cwd": "/world/home/project/lib/inner", "tool_name": tool, "tool_input": input});
        world.read(&format!(
            "echo '{payload}' | CLAUDE_PROJECT_DIR=$PWD reach guard hook --host claude; {change}"
        ));
        world.sh("reach undo").succeeds().says("did not see");
        world.assert_state(&before, tool);
    }
}

#[test]
fn it_follows_the_config() {
    let world = crate::world::World::new();
    let payload = json!({"cwd": "/world/home/project/src", "tool_name": "Bash", "tool_input": {"command": "rm ~/other/plan.md"}});
    let ask = |config: &str| {
        world.sh(&format!("printf '[defaults]\\n{config}' > /state/config.toml; cd /; echo '{payload}' | reach guard hook")).status
    };
    assert_eq!([ask(""), ask("guard = \"off\""), ask("allow_paths = [\"../other\"]")], [2, 0, 0]);
}

#[test]
fn claude_keeps_its_own_approval() {
    let mut project = Project::new();
    project.settings.host = Host::Claude;
    let answer = project.ask("for f in *.md; do rm \"$f\"; done");
    let output: Value = serde_json::from_str(&answer.stdout).unwrap();
    assert_eq!(answer.report.decision, Decision::Relocate);
    assert_eq!(output["hookSpecificOutput"].get("permissionDecision"), None);
}

#[test]
fn refuses_on_text_alone_with_boundaries_first() {
    let project = Project::new();
    for (line, code) in [
        ("rm a.md ~/thesis", "BLOCK_OUTSIDE"),
        ("python3 -c \"import os; os.remove(os.path.expanduser('~/thesis'))\"", "BLOCK_OUTSIDE"),
        ("rm \"$x\"; rm ../../thesis", "BLOCK_OUTSIDE"),
        ("rm -rf \"$x\"/*", "BLOCK_UNDETERMINED"),
        ("ls | xargs rm", "BLOCK_UNDETERMINED"),
        ("while a; do rm $x; x=b; done", "BLOCK_UNDETERMINED"),
        ("base64 -d encoded | sh", "BLOCK_UNDETERMINED"),
        ("git push --force", "BLOCK_FORCE_PUSH"),
    ] {
        assert_refused(&project.ask(line), code);
    }
    let mut payload = project.payload("rm thesis");
    payload["tool_input"]["cwd"] = json!(project.settings.policy.home);
    assert_refused(&project.send(&payload), "BLOCK_OUTSIDE");
    assert!(!project.path.join(".git/reach").exists());
}

#[test]
fn bad_input_is_a_refusal() {
    let mut project = Project::new();
    for payload in [&b""[..], b"{", b"[]", b"null", b"\xff", "[".repeat(100_000).as_bytes()] {
        assert_refused(&hook::answer(payload, &project.settings), "BLOCK_BAD_PAYLOAD");
    }
    for key in ["tool_name", "cwd", "tool_input"] {
        let mut payload = project.payload("ls");
        payload[key] = json!(7);
        assert_refused(&project.send(&payload), "BLOCK_BAD_PAYLOAD");
    }
    project.settings.dialect = Some("posix".into());
    assert_eq!(project.ask("ls").exit_code, 0);
    project.settings.dialect = Some("powershell".into());
    assert_refused(&project.ask("ls"), "BLOCK_DIALECT_UNKNOWN");
}

#[test]
fn refuses_before_the_host_would_give_up() {
    let project = Project::new();
    let payload = project.payload("rm a.md").to_string();
    assert_refused(
        &hook::answer(
            payload.as_bytes(),
            &Settings { deadline: Duration::ZERO, ..project.settings.clone() },
        ),
        "BLOCK_TIMEOUT",
    );
}

#[test]
fn debug_prints_the_verdict_as_json() {
    let mut project = Project::new();
    project.settings.debug = true;
    let verdict: Value = serde_json::from_str(&project.ask("ls").stderr).unwrap();
    assert_eq!(
        verdict,
        json!({"decision": "ALLOW", "code": "ALLOW_HARMLESS", "transaction": null})
    );
}

#[test]
fn install_and_uninstall_keep_the_rest_of_the_file() {
    let toml = "# mine\nmodel = 'k2' # why\n\n[[hooks]]\nevent = \"Stop\"\ncommand = \"say done\"\n\n[tools]\ndisabled = []\n# end\n";
    let json = "{\n  \"z\": 1,\n  \"hooks\": {\n    \"Stop\": []\n  },\n  \"a\": 2\n}\n";
    let windows = format!("\u{feff}{}", toml.replace('\n', "\r\n"));
    let inline = "hooks = [{ event = \"Stop\", command = \"x\" }]\n";
    for (host, original) in [
        (Host::Kimi, toml),
        (Host::Kimi, &windows),
        (Host::Kimi, inline),
        (Host::Kimi, ""),
        (Host::Claude, json),
    ] {
        let installed = hook::install(host, original, Path::new("/old/reach")).unwrap();
        assert!(installed.contains("^Bash$") && installed.contains("PreToolUse"), "{installed}");
        assert_eq!(hook::install(host, &installed, Path::new("/old/reach")).unwrap(), installed);
        let moved = hook::install(host, &installed, Path::new("/new/reach")).unwrap();
        assert_eq!(moved, installed.replace("/old/", "/new/"));
        assert_eq!(hook::uninstall(host, &moved).unwrap(), original);
    }
    for (host, broken) in [
        (Host::Kimi, "a = "),
        (Host::Kimi, "hooks = 1"),
        (Host::Claude, "{"),
        (Host::Claude, "{\"hooks\": []}"),
    ] {
        assert!(hook::install(host, broken, Path::new("/bin/reach")).is_err(), "{broken}");
    }
}

#[test]
fn a_missing_binary_also_exits_2() {
    let installed =
        hook::install(Host::Claude, "", Path::new("/missing/it's $(exit 0)/renamed")).unwrap();
    let settings: Value = serde_json::from_str(&installed).unwrap();
    let command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"].as_str().unwrap();
    assert!(hook::is_ours(command) && !hook::is_ours("other guard hook"));
    let output = Command::new("sh").args(["-c", command]).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("it's $(exit 0)"));
}
