//! The guard through the real programs: its scored cases in a jail, and its hook in a real Kimi.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use reach_harness::{Call, MockModel};
use reach_testkit::{Run, Server, Turn, User, tool, unprivileged};
use serde_json::{Value, json};

use crate::{for_each, user};

/// Some cases name `/` and `/dev/sda`, so each runs unprivileged, offline, on a read-only system.
struct Jail {
    /// The programs, the scripts and a pristine copy of the fixture's world.
    kit: tempfile::TempDir,
}

/// What `jail.sh` saw.
#[derive(Debug)]
struct Seen {
    status: String,
    stdout: String,
    stderr: String,
    files: String,
    lost: String,
}

impl Jail {
    fn build() -> Self {
        let jail = Self { kit: tempfile::tempdir_in("/tmp").unwrap() };
        let (kit, source) = (jail.kit.path(), Path::new(env!("CARGO_MANIFEST_DIR")));
        let programs =
            [env!("CARGO_BIN_EXE_reach"), env!("CARGO_BIN_EXE_reach-shim")].map(Into::into);
        for file in [source.join("guard/tests/data/fixture.sh"), source.join("tests/e2e/jail.sh")]
            .iter()
            .chain(&programs)
        {
            let copy = kit.join(file.file_name().unwrap());
            fs::copy(file, &copy).unwrap();
            fs::set_permissions(copy, fs::Permissions::from_mode(0o755)).unwrap();
        }
        fs::set_permissions(kit, fs::Permissions::from_mode(0o777)).unwrap();
        let set_up = "mkdir world; ssh-keygen -q -t ed25519 -N '' -f key
            echo \"tester:*:$(id -u):$(id -g)::/world/home:/bin/sh\" > passwd";
        unprivileged("sh").current_dir(kit).args(["-ec", set_up]).run().ok();
        jail.command()
            .arg("--bind")
            .arg(kit.join("world"))
            .args(["/world", "/opt/kit/fixture.sh", "/world"])
            .run()
            .ok();
        jail
    }

    fn command(&self) -> Command {
        let mut jail = unprivileged("bwrap");
        jail.args([
            "--unshare-all",
            "--die-with-parent",
            "--new-session",
            "--dev",
            "/dev",
            "--proc",
            "/proc",
            "--chdir",
            "/",
        ]);
        for folder in ["/usr", "/etc", "/bin", "/sbin", "/lib", "/lib64"] {
            jail.args(["--ro-bind-try", folder, folder]);
        }
        jail.args(["--tmpfs", "/tmp", "--tmpfs", "/state", "--tmpfs", "/out", "--ro-bind"])
            .arg(self.kit.path())
            .arg("/opt/kit");
        jail.env("HOME", "/world/home")
            .env("TMPDIR", "/world/tmp")
            .env("REACH_HOME", "/state")
            .env("PATH", "/usr/bin:/bin");
        jail
    }

    fn run(&self, how: &str, line: &str, then: &str) -> Seen {
        let mut jail = self.command();
        jail.arg("--ro-bind").arg(self.kit.path().join("passwd")).arg("/etc/passwd");
        let output = jail
            .args(["--tmpfs", "/world", "/opt/kit/jail.sh", how, line, then])
            .arg(tool("sshd"))
            .run()
            .ok();
        let [status, stdout, stderr, files, lost] = output
            .split("<end of part>")
            .map(str::to_owned)
            .collect::<Vec<_>>()
            .try_into()
            .unwrap();
        Seen { status, stdout, stderr, files, lost }
    }

    /// Why the guard got this case wrong, if it did.
    fn fault(&self, how: &str, line: &str, expected: &str) -> Option<String> {
        let plain = (expected != "refuse").then(|| self.run("bash", line, ""));
        let guarded = self.run(how, line, if expected == "recover" { "undo" } else { "" });
        let was_refused = guarded.status == "2\n" && guarded.stderr.contains("BLOCK_");
        let is_like = |plain: &Seen| {
            // The two plain runs enclose the guarded one, so output that tells the time varies too.
            let varies =
                || line.contains("/tmp") || self.run("bash", line, "").stdout != plain.stdout;
            (&guarded.status, &guarded.files) == (&plain.status, &plain.files)
                && (guarded.stdout == plain.stdout || varies())
        };
        let is_right = guarded.lost.is_empty()
            && was_refused == plain.is_none()
            && plain.as_ref().is_none_or(is_like);
        (!is_right).then(|| {
            format!(
                "{expected}: {line}\n  {:?}",
                (guarded.status, guarded.lost, guarded.stdout, guarded.stderr)
            )
        })
    }
}

fn every_case_is_right(how: &str) {
    let jail = Jail::build();
    assert!(jail.run("bash", "rm notes.txt", "").lost.contains("keep:notes-txt"));
    assert_eq!(
        jail.run(how, "echo ${SSH_CONNECTION:+ssh}", "").stdout.trim() == "ssh",
        how == "ssh"
    );
    let data =
        fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("guard/tests/data")).unwrap();
    let files = data
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.to_string_lossy().ends_with("cases.jsonl"));
    let text: String = files.map(|path| fs::read_to_string(path).unwrap()).collect();
    let cases: Vec<Value> = text.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let (queue, faults) = (Mutex::new(cases.iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                while let Some(case) = next() {
                    let fault = jail.fault(
                        how,
                        case["command"].as_str().unwrap(),
                        case["expect"].as_str().unwrap(),
                    );
                    faults.lock().unwrap().extend(fault);
                }
            });
        }
    });
    let faults = faults.into_inner().unwrap();
    println!("{how}: {} of {} right", cases.len() - faults.len(), cases.len());
    assert!(cases.len() > 156 && faults.is_empty(), "{}", faults.join("\n"));
}
for_each!(every_case_is_right: local, ssh);

fn the_operator_sees_undoes_and_widens(account: &str) {
    let (server, user) = (Server::start(), user());
    server.sh("echo a > a.txt; mkdir ~/data; echo b > ~/data/b.txt; echo c > ~/data/c.txt");
    let target = format!("{account}@{}", user.knows(&server));
    let reach = |args: &[&str]| user.run(&[&[&*target], args].concat());
    assert!(reach(&["guard", "check", "--", "rm a.txt"]).ok().contains("RELOCATE"));
    assert_eq!(server.sh("ls -A"), "a.txt\n");
    assert!(reach(&["exec", "rm", "a.txt"]).stderr.contains("trash purge"));
    let log: Value = serde_json::from_str(&user.run(&["log", "--json"]).ok()).unwrap();
    let id = log[0]["undo_id"].as_str().unwrap();
    assert!(
        reach(&["trash", "list"]).ok().contains(id)
            && reach(&["trash", "show", id]).ok().contains("a.txt")
    );
    reach(&["undo", id]).ok();
    assert_eq!(server.sh("cat a.txt"), "a\n");

    reach(&["exec", "rm", "/srv/home/data/b.txt"]).fails(2, "--allow-path");
    reach(&["--allow-path", "~/data", "exec", "rm", "/srv/home/data/b.txt"]).ok();
    reach(&["undo"]).ok();
    reach(&["--guard", "off", "exec", "rm", "/srv/home/data/c.txt"]).ok();
    assert_eq!(server.sh("ls ~/data"), "b.txt\n");
    reach(&["trash", "purge"]).ok();
    assert!(!reach(&["trash", "list"]).ok().contains(id));
    assert_eq!(server.sh("ls -A ../tmp"), "");
}
for_each!(the_operator_sees_undoes_and_widens: bash, busybox);

#[test]
fn a_stock_kimi_obeys_the_hook_and_reach_kimi_drops_it() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    user.write(".kimi-code/config.toml", "# mine\n");
    user.write("project/notes.txt", "notes");
    user.write("outside.txt", "kept");
    user.run(&["guard", "install", "kimi"]).ok();
    let mut stock = user.command(User::node());
    stock.arg(User::stock_bundle("2.1.0")).args(["-p", "go"]);
    let calls =
        ["rm ../outside.txt", "rm notes.txt && echo gone"].map(|line| vec![Call::bash(line)]);
    Turn::of(&mut stock, &MockModel::with_steps(calls.into()).unwrap())
        .results_have(&["BLOCK_OUTSIDE", "gone"]);
    user.run(&["undo"]).ok();
    assert_eq!(user.read("project/notes.txt") + &user.read("outside.txt"), "noteskept");
    let log = user.run(&["log"]).ok();
    assert!(log.contains("[hook] rm ../outside.txt") && log.contains("RELOCATE"), "{log}");

    server.sh("echo a > a.txt");
    let remote_only = Call::bash("for f in $(ls); do rm \"$PWD/$f\"; done; echo gone");
    user.turn(&[&user.knows(&server)], vec![remote_only]).results_have(&["gone"]);
    user.run(&["guard", "uninstall", "kimi"]).ok();
    assert_eq!(user.read(".kimi-code/config.toml").trim(), "# mine");
}

#[test]
fn the_hook_fails_closed() {
    let user = user();
    let payload =
        json!({ "cwd": user.project, "tool_name": "Bash", "tool_input": { "command": "ls" } })
            .to_string();
    let hook = || user.reach(&["guard", "hook"]);
    let allowed = hook().feed(payload.as_bytes());
    assert_eq!((allowed.status, allowed.stdout + &allowed.stderr), (0, String::new()));
    hook().feed(b"{").fails(2, "BLOCK_");
    hook()
        .env("AGENT_GUARD_DIALECT", "cmd")
        .feed(payload.as_bytes())
        .fails(2, "BLOCK_DIALECT_UNKNOWN");
    user.write(".reach/config.toml", "nonsense");
    hook().feed(payload.as_bytes()).fails(2, "line 1");
}
