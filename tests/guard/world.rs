//! The world of the fixture in a jail, where it lasts from one command to the next.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use reach_guard::{Plan, Policy, Report};
use reach_testkit::{Kit, PROJECT, SYSTEM};
use tempfile::TempDir;

/// Lists every file but regenerable output with its type, mode, link target and checksum, then git's view.
const STATE: &str = r#"
set -- \( -name .git -o -name .reach-trash -o -name .local
for name in node_modules __pycache__ .pytest_cache build dist target; do set -- "$@" -o -name $name; done
find . "$@" \) -prune -o -type f -exec md5sum {} + | sort
find . "$@" \) -prune -o -exec stat -c '%a %F %N' {} + | sort
if [ -e .git ]; then
  git status --porcelain --branch; git for-each-ref refs/heads refs/tags; git stash list --format='%H %gs'; git diff --cached
fi 2>/dev/null; true"#;

pub struct World {
    root: TempDir,
    kit: Kit,
    pub policy: Policy,
    pub cwd: PathBuf,
    pub shell: &'static str,
    /// More arguments for bubblewrap.
    pub mounts: Vec<String>,
    is_bare: bool,
    folder: PathBuf,
    scripts: AtomicUsize,
}

pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
    pub report_line: Vec<u8>,
}

impl std::fmt::Debug for Outcome {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { status, stdout, stderr, report_line } = self;
        write!(formatter, "exit {status}, {stdout:?}, {stderr:?}, {}", report_line.escape_ascii())
    }
}

impl Outcome {
    pub fn report(&self) -> Report {
        let line = self.report_line.strip_suffix(b"\n");
        line.and_then(Report::parse).unwrap_or_else(|| panic!("no report in {self:?}"))
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        assert_eq!(self.status, 0, "{self:?}");
        self
    }

    #[track_caller]
    pub fn fails_with(self, text: &str) -> Self {
        assert!(self.status == 1 && self.stderr.contains(text), "{text} in {self:?}");
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stdout.contains(text) || self.stderr.contains(text), "{text} in {self:?}");
        self
    }

    #[track_caller]
    pub fn refuses_with(self, code: &str) -> Self {
        assert_eq!((self.status, self.stderr.matches(code).count()), (2, 1), "{code} in {self:?}");
        self
    }
}

pub fn require(program: &str, package: &str) -> PathBuf {
    which::which(program)
        .unwrap_or_else(|_| panic!("this test needs {program}: install the package {package}"))
}

pub fn policy() -> Policy {
    Policy {
        tmpdir: Some("/world/tmp".into()),
        expiry_days: 30,
        ..Policy::new(PROJECT.as_ref(), "/world/home".as_ref())
    }
}

impl World {
    /// The world of the kit's `fixture.sh`.
    pub fn new() -> Self {
        require("git", "git");
        let mut world = Self::empty();
        world.cwd = "/".into();
        world.sh("cp -a /opt/kit/world/. /world || test -d /world/home/project").succeeds();
        world.cwd = PROJECT.into();
        world.arm();
        world
    }

    /// The same without a repository, and too large for its budget, so that only the rules keep things.
    pub fn uncovered() -> Self {
        let mut world = Self::new();
        world.read("rm -rf .git; for n in $(seq 12); do head -c 99999 /dev/zero > build/$n; done");
        world.policy.budget_bytes = Some(1024);
        world
    }

    pub fn of_each_kind() -> [Self; 3] {
        [Self::new(), Self::without_git(), Self::uncovered()]
    }

    /// The same, on a machine without git.
    pub fn without_git() -> Self {
        let mut world = Self::new();
        world.read("rm -rf .git");
        for git in which::which_in_all("git", Some("/usr/bin:/bin:/usr/local/bin"), "/").unwrap() {
            world.mounts.extend([
                "--ro-bind".into(),
                "/dev/null".into(),
                git.display().to_string(),
            ]);
        }
        world
    }

    /// The same files, on a machine with nothing but busybox.
    pub fn bare() -> Self {
        let mut world = Self::new();
        world.sh("rm -rf .git").succeeds();
        let bin = world.root.path().join("bin");
        fs::create_dir(&bin).unwrap();
        fs::copy(require("busybox", "busybox-static"), bin.join("busybox")).unwrap();
        let applets = Command::new(bin.join("busybox")).arg("--list").output().unwrap().stdout;
        for applet in
            String::from_utf8(applets).unwrap().lines().filter(|&applet| applet != "busybox")
        {
            symlink("busybox", bin.join(applet)).unwrap();
        }
        (world.is_bare, world.shell) = (true, "/bin/sh");
        world.arm();
        world
    }

    fn empty() -> Self {
        require("bwrap", "bubblewrap");
        let root = tempfile::Builder::new().prefix("reach-guard-test").tempdir_in("/tmp").unwrap();
        for name in ["", "world", "tmp", "scripts", "out", "state"] {
            fs::create_dir_all(root.path().join(name)).unwrap();
            fs::set_permissions(root.path().join(name), fs::Permissions::from_mode(0o777)).unwrap();
        }
        let (policy, cwd, folder) = (policy(), PROJECT.into(), PathBuf::new());
        Self {
            root,
            kit: Kit::of(env!("CARGO_BIN_EXE_reach")),
            policy,
            cwd,
            shell: "/bin/bash",
            mounts: Vec::new(),
            is_bare: false,
            folder,
            scripts: 0.into(),
        }
    }

    pub fn arm(&mut self) -> PathBuf {
        self.folder = self.execute(&reach_guard::arm("test")).succeeds().stdout.trim_end().into();
        self.folder.clone()
    }

    pub fn armed(&self) -> PathBuf {
        self.folder.clone()
    }

    /// Saves shell text, and returns its path in the jail.
    pub fn save(&self, text: &[u8]) -> String {
        let number = self.scripts.fetch_add(1, Ordering::Relaxed);
        let path = self.root.path().join(format!("scripts/{number}"));
        fs::write(&path, text).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o644)).unwrap();
        format!("/scripts/{number}")
    }

    /// A shell command for use in [`Self::sh`] that runs `argv`.
    pub fn command(&self, argv: &[OsString]) -> String {
        let quote = |word: &OsString| {
            let pieces: Vec<_> = word.as_bytes().split(|&byte| byte == b'\'').collect();
            [&b" '"[..], &pieces.join(&b"'\\''"[..]), b"'"].concat()
        };
        format!(
            "/bin/sh {}",
            self.save(&[b"exec".to_vec(), argv.iter().flat_map(quote).collect()].concat())
        )
    }

    /// A shell command that runs `line` the way the shim does.
    pub fn guarded(&self, line: impl AsRef<[u8]>) -> String {
        let line = line.as_ref();
        self.command(&match reach_guard::plan(line, &self.cwd, &self.policy) {
            Plan::Untouched => {
                [self.shell.as_ref(), "-c".as_ref(), std::ffi::OsStr::from_bytes(line)]
                    .map(Into::into)
                    .into()
            }
            Plan::Refuse(refusal) => ["sh", "-c", "printf %s \"$0\" >&2; exit 2", &refusal.message]
                .map(Into::into)
                .into(),
            Plan::Guarded(guarded) => guarded.argv(&self.armed(), Path::new(self.shell)),
        })
    }

    pub fn run(&self, line: impl AsRef<[u8]>) -> Outcome {
        self.sh(&self.guarded(line))
    }

    pub fn execute(&self, argv: &[OsString]) -> Outcome {
        self.sh(&self.command(argv))
    }

    pub fn reach(&self, arguments: &str) -> Outcome {
        self.sh(&format!("reach {arguments}"))
    }

    pub fn undo(&self) -> Outcome {
        self.reach("undo")
    }

    pub fn rewind(&self) -> Outcome {
        self.reach("rewind")
    }

    /// Runs `command`, and kills its process group just after the `limit`-th tool that changes a file.
    pub fn killed_after(&self, limit: usize, command: &str) -> Outcome {
        self.sh(&format!(
            r#"[ -d /tmp/bin ] || {{ mkdir /tmp/bin && for tool in mkdir cp mv ln rm diff awk gzip chmod; do
              printf '#!/bin/sh\n/bin/%s "$@"; s=$?; echo >>/tmp/count; [ $(wc -l </tmp/count) -lt $LIMIT ] || kill -9 0; exit $s' $tool >/tmp/bin/$tool
            done; chmod +x /tmp/bin/*; }}
            rm -f /tmp/count; LIMIT={limit} PATH=/tmp/bin:$PATH setsid -w {command}"#
        ))
    }

    /// Lines from here on belong to a new turn of one launch. Returns its id.
    pub fn begin_turn(&mut self) -> String {
        self.policy.launch.get_or_insert_with(reach_history::new_id);
        self.policy.turn.insert(reach_history::new_id()).clone()
    }

    /// Asserts that `line` changes the workspace, and that a rewind puts it back exactly.
    #[track_caller]
    pub fn is_rewound(&self, line: &str) {
        let before = self.state();
        let ran = self.run(line).succeeds();
        assert!(self.state() != before, "{line} changed nothing");
        let rewound = self.rewind().succeeds();
        self.assert_state(&before, &format!("{line}\n{ran:?}\n{rewound:?}"));
    }

    #[track_caller]
    pub fn assert_state(&self, expected: &str, context: &str) {
        let state = self.state();
        let only_in = |one: &str, other: &str| {
            one.lines().filter(|line| !other.contains(line)).collect::<Vec<_>>().join("\n")
        };
        let (lost, gained) = (only_in(expected, &state), only_in(&state, expected));
        assert!(state == expected, "{context}\nlost: {lost}\ngained: {gained}");
    }

    pub fn state(&self) -> String {
        self.read(STATE)
    }

    /// The output of an unguarded script that has to succeed.
    #[track_caller]
    pub fn read(&self, script: &str) -> String {
        self.sh(&format!("set -e; {script}")).succeeds().stdout
    }

    /// Asserts that `line` changes the workspace, and that a plain undo brings all of it back.
    #[track_caller]
    pub fn round_trip(&self, line: impl AsRef<[u8]>) -> Report {
        let name = String::from_utf8_lossy(line.as_ref()).into_owned();
        let before = self.state();
        let report = self.run(line).succeeds().report();
        assert!(self.state() != before, "{name} changed nothing");
        let undone = self.undo().succeeds();
        self.assert_state(&before, &format!("{name}: {undone:?}"));
        report
    }

    /// Runs an unguarded script in the jail, with descriptor 9 open.
    pub fn sh(&self, script: &str) -> Outcome {
        let script = self.save(script.as_bytes());
        let report = script.replace("/scripts", "/out");
        let at = |name: &str| self.root.path().join(name.trim_start_matches('/'));
        let mut jail =
            self.kit.jail(if self.is_bare { &["/lib", "/lib64", "/usr/lib"] } else { &SYSTEM });
        if self.is_bare {
            jail.arg("--ro-bind").arg(at("bin")).arg("/bin");
        }
        for name in ["/world", "/tmp", "/scripts", "/out", "/state"] {
            jail.arg("--bind").arg(at(name)).arg(name);
        }
        jail.args(&self.mounts).arg("--chdir").arg(&self.cwd);
        jail.args(["/bin/sh", "-c", "exec /bin/sh \"$0\" 9>\"$1\"", &script, &report]);
        let output = jail.stdin(Stdio::null()).output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let report_line = fs::read(at(&report))
            .unwrap_or_else(|_| panic!("the jail did not start: {}", text(&output.stderr)));
        Outcome {
            status: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
            report_line,
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        // Some tests leave read-only directories, which their owner could not remove.
        let _ = Command::new("chmod").args(["-R", "u+rwX"]).arg(self.root.path()).output();
    }
}
