//! What reach knows of a machine, and of the login to it.

use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Forward;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Facts {
    /// The physical path.
    pub workspace: PathBuf,
    pub hostname: String,
    /// `uname -s`, `-m` and `-r`.
    pub os: String,
    pub arch: String,
    pub kernel: String,
    /// `PRETTY_NAME` from `/etc/os-release`, or empty.
    pub distribution: String,
    /// bash where the target has it, else `sh`.
    pub shell: PathBuf,
    pub home: PathBuf,
    pub tmpdir: Option<PathBuf>,
    /// The user's start-up files ran past the time limit, so tools may be missing from PATH.
    pub login_timed_out: bool,
    /// The functions that the login exports, as bash's `BASH_FUNC_name%%=…`. `sh` would drop them.
    pub functions: Vec<OsString>,
    /// Whether the user's ssh agent is forwarded.
    pub has_agent: bool,
    /// The ssh config's `LocalForward` lines.
    pub forwards: Vec<Forward>,
    /// The ssh settings that change where or how commands run, and that reach does not follow.
    pub ignored: Vec<Ignored>,
    /// What else is not as the user would expect.
    pub shortfalls: Vec<Shortfall>,
}

impl Facts {
    pub fn shell_name(&self) -> &'static str {
        if self.shell.ends_with("bash") { "bash" } else { "sh" }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ignored {
    /// As ssh's manual spells it.
    pub setting: String,
    pub values: Vec<String>,
    pub instead: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shortfall {
    pub problem: String,
    pub fix: String,
}

impl Shortfall {
    pub(crate) fn new(problem: &str, fix: &str) -> Self {
        Self { problem: problem.to_owned(), fix: fix.to_owned() }
    }
}
