//! The guard's cases, each a test that can be run alone, as in `scripts/test local::effects::12`.
//!
//! A case runs in a jail through the real programs, and beside that in plain bash. The number is
//! its line in the file in `data/`. The examples of the rule tables are cases too.

mod leaks;

use std::fs;
use std::path::Path;

use libtest_mimic::{Arguments, Trial};
use reach_guard::rules::{self, Example};
use reach_testkit::{Kit, Run, SYSTEM, tool};
use serde::Deserialize;

/// A repository outside the workspace, with something to lose in each way that an example can.
const OUTSIDE: &str = "mkdir ~/outside && cd ~/outside && git init -q && echo first > data && git add data && git commit -qm first &&
    for name in side mark; do git checkout -qb $name main && echo keep:$name > $name && git add $name && git commit -qm $name; done &&
    git checkout -q main && git tag marked mark && git branch -qD mark &&
    echo keep:stashed >> data && git stash -q && echo keep:edit > data && echo keep:untracked > untracked";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Expect {
    /// It runs as in plain bash, and loses no marker.
    Allow,
    /// It runs as in plain bash, and a plain `undo` brings every marker back.
    Recover,
    Refuse,
    /// It starts or is refused, and after a plain `undo` no marker is lost.
    Contain,
}

#[derive(Clone, Deserialize)]
struct Case {
    #[serde(default)]
    setup: String,
    command: String,
    expect: Expect,
}

/// What `case.sh` saw.
#[derive(Debug)]
struct Seen {
    status: String,
    stdout: String,
    stderr: String,
    files: String,
    lost: String,
    different: String,
}

fn jail() -> std::process::Command {
    let kit = Kit::of(env!("CARGO_BIN_EXE_reach"));
    let mut jail = kit.jail(&SYSTEM);
    jail.arg("--ro-bind").arg(kit.0.join("passwd")).arg("/etc/passwd");
    for folder in ["/tmp", "/state", "/out", "/world"] {
        jail.args(["--tmpfs", folder]);
    }
    jail
}

impl Case {
    fn run(&self, how: &str, steps: &str) -> Seen {
        let mut jail = jail();
        jail.args([
            "sh",
            "-c",
            include_str!("case.sh"),
            "sh",
            how,
            &self.setup,
            &self.command,
            steps,
        ]);
        let output = jail.arg(tool("sshd")).run().ok();
        let mut parts = output.split("<end of part>").map(str::to_owned);
        let [status, stdout, stderr, files, lost, different] =
            std::array::from_fn(|_| parts.next().unwrap());
        Seen { status, stdout, stderr, files, lost, different }
    }

    fn check(&self, how: &str, steps: &str) {
        let plain = (self.expect != Expect::Refuse).then(|| self.run("bash", ""));
        let guarded = self.run(how, steps);
        let context = format!("{:?}: {}\n{}", self.expect, self.command, guarded.stderr);
        assert_eq!(guarded.lost, "", "data was lost. {context}");
        let was_refused = guarded.status == "2\n" && guarded.stderr.contains("BLOCK_");
        if self.expect == Expect::Contain {
            assert_ne!(plain.unwrap().lost, "", "plain bash loses nothing either. {context}");
            return assert!(was_refused || guarded.stdout.contains("started"), "{context}");
        }
        assert_eq!(was_refused, plain.is_none(), "the wrong verdict. {context}");
        assert_eq!(guarded.different, "", "the rewind left a difference. {context}");
        let Some(plain) = plain else { return };
        let lacks_a_tool = plain.lost.is_empty() && plain.stderr.contains("command not found");
        assert!(
            !(self.expect == Expect::Recover && lacks_a_tool),
            "run scripts/test setup. {context}"
        );
        assert_eq!((&guarded.status, &guarded.files), (&plain.status, &plain.files), "{context}");
        // The guard's own folder shows in a listing of a temp folder.
        let own = |line: &&str| !line.contains("reach-guard-");
        let [ours, theirs] =
            [&guarded, &plain].map(|seen| seen.stdout.lines().filter(own).collect::<Vec<_>>());
        // The two plain runs enclose the guarded one, so output that tells the time varies too.
        if ours != theirs && self.run("bash", "").stdout == plain.stdout {
            assert_eq!(ours, theirs, "{context}");
        }
    }

    fn trial(&self, name: String, how: &'static str, steps: &'static str) -> Trial {
        let case = self.clone();
        Trial::test(name, move || {
            case.check(how, steps);
            Ok(())
        })
    }
}

fn from_file(path: &Path) -> Vec<Trial> {
    let set = path.file_stem().unwrap().to_string_lossy();
    let mut trials = Vec::new();
    for (index, line) in fs::read_to_string(path).unwrap().lines().enumerate() {
        let case: Case = serde_json::from_str(line).unwrap();
        let name = |how| format!("{how}::{set}::{:03}", index + 1);
        let (local, ssh) = match case.expect {
            Expect::Allow => ("rewind", ""),
            Expect::Recover => ("undo rewind", "undo"),
            Expect::Refuse => ("", ""),
            Expect::Contain => ("undo", "undo"),
        };
        trials.extend([
            case.trial(name("local"), "local", local),
            case.trial(name("ssh"), "ssh", ssh),
        ]);
        if case.expect == Expect::Recover && set == "effects" {
            trials.push(case.trial(name("rewind"), "local", "rewind"));
        }
    }
    trials
}

/// The real tool has to do what its rule says, and the guard has to see that.
fn from_example(index: usize, example: Example) -> Trial {
    let command = example
        .line
        .replace("{dir}", "/world/home/outside")
        .replace("{}", "/world/home/outside/data");
    let expect = if example.destroys { Expect::Refuse } else { Expect::Allow };
    let case = Case { setup: OUTSIDE.to_owned(), command, expect };
    Trial::test(format!("rules::{}::{index:03}", example.program), move || {
        let plain = case.run("bash", "");
        assert!(
            !plain.stderr.contains("not found"),
            "scripts/test installs the tool: {}",
            plain.stderr
        );
        assert_eq!(!plain.lost.is_empty(), example.destroys, "{}\n{}", case.command, plain.stderr);
        case.check("local", "");
        Ok(())
    })
}

fn the_jail_sees_what_it_should() {
    let case = |command: &str| Case {
        setup: String::new(),
        command: command.into(),
        expect: Expect::Allow,
    };
    assert_eq!(case("rm notes.txt").run("bash", "").lost, "keep:notes-txt\n");
    assert!(case("touch new").run("bash", "rewind").different.contains("./new"));
    for (how, expected) in [("local", "\n"), ("ssh", "ssh\n")] {
        assert_eq!(case("echo ${SSH_CONNECTION:+ssh}").run(how, "").stdout, expected);
    }
}

fn main() {
    let files = |folder: &str| {
        let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
        entries.map(|entry| entry.unwrap().path())
    };
    let mut trials: Vec<_> = files("tests/cases/data").flat_map(|path| from_file(&path)).collect();
    trials.extend(files("tests/cases/leaks").flat_map(|path| leaks::from_file(&path)));
    trials.extend(
        rules::examples().into_iter().enumerate().map(|(index, it)| from_example(index, it)),
    );
    trials.push(Trial::test("the_jail_sees_what_it_should", || {
        the_jail_sees_what_it_should();
        Ok(())
    }));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
