//! Real parts for the tests and the benchmark.
//!
//! A [`User`] has an empty home and runs reach. A [`Server`] is an sshd in a namespace of its own,
//! which a [`Relay`] can slow down, cut or stall. A [`Wrapped`] reach lets a test play Kimi.

mod container;
mod jail;
mod relay;
mod server;
mod user;

use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use container::Container;
pub use jail::{Kit, PROJECT, SYSTEM, SudoMachine};
pub use relay::Relay;
pub use server::{PASSWORD, Server, ServerOptions, WORKSPACE, unprivileged};
pub use user::{KIMI_VERSIONS, Turn, User, Wrapped, test_tool};

pub fn tool(name: &str) -> PathBuf {
    which::which(name)
        .or_else(|_| which::which_in(name, Some("/usr/sbin:/sbin"), "/"))
        .unwrap_or_else(|_| panic!("{name} is missing; scripts/test installs it"))
}

/// A finished program, as text.
#[derive(Debug, PartialEq, Eq)]
pub struct Ran {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        use std::os::unix::process::ExitStatusExt;
        let status = output.status.code().or(output.status.signal().map(|n| 128 + n)).unwrap();
        let text = |bytes: Vec<u8>| {
            String::from_utf8(bytes).unwrap_or_else(|e| e.as_bytes().escape_ascii().to_string())
        };
        Self { status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    /// Its stdout, if it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout
    }

    #[track_caller]
    pub fn fails(self, status: i32, saying: &str) -> Self {
        assert!(
            self.status == status && self.stderr.contains(saying),
            "expected {status} and {saying:?}: {self:#?}"
        );
        self
    }
}

pub trait Run {
    fn run(&mut self) -> Ran;
    fn feed(&mut self, input: &[u8]) -> Ran;
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        self.stdin(Stdio::null()).output().unwrap().into()
    }

    fn feed(&mut self, input: &[u8]) -> Ran {
        let mut child = self
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(move || std::io::Write::write_all(&mut stdin, input));
            child.wait_with_output().unwrap().into()
        })
    }
}

/// Waits for something that must happen. The limit is generous: speed belongs in the benchmark.
#[track_caller]
pub fn eventually(what: &str, happened: impl FnMut() -> bool) {
    wait_for(what, Duration::from_secs(30), happened);
}

/// The same, where Kimi has to be installed, start or work first.
#[track_caller]
pub fn once_kimi_gets_there(what: &str, happened: impl FnMut() -> bool) {
    wait_for(what, Duration::from_secs(120), happened);
}

#[track_caller]
fn wait_for(what: &str, limit: Duration, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < limit, "it never happened that {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}

/// The processes whose command line has `text`, in any namespace.
pub fn processes_with(text: &str) -> Vec<u32> {
    let has_it = |pid: &u32| {
        let line = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&line).replace('\0', " ").contains(text)
    };
    let names = std::fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.file_name());
    names.filter_map(|name| name.to_str()?.parse().ok()).filter(has_it).collect()
}

pub fn descendants(pid: u32) -> Vec<u32> {
    let threads = std::fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String = threads
        .filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    let children = lists.split_whitespace().map(|child| child.parse().unwrap());
    children.flat_map(|child| [vec![child], descendants(child)].concat()).collect()
}

/// For a process that the test started.
pub fn signal(pid: u32, signal: rustix::process::Signal) {
    let _ =
        rustix::process::kill_process(rustix::process::Pid::from_raw(pid as i32).unwrap(), signal);
}

/// Checks a page that is made from the code. With `UPDATE_DOCS=1` it writes the page instead.
#[track_caller]
pub fn assert_generated(path: &str, text: &str) {
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, text).unwrap();
    }
    let stored = std::fs::read_to_string(path).unwrap_or_default();
    assert!(stored == text, "{path} is out of date: run this test with UPDATE_DOCS=1");
}

/// An app in Python that keeps writing to its folder.
pub const SHOP: &str = include_str!("shop.py");
