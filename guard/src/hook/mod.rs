//! The guard as a PreToolUse hook, for a stock Kimi Code or Claude Code.
//!
//! [`answer`] judges one payload, and [`install`] and [`uninstall`] edit the host's settings.

mod config;
mod verdict;

use std::path::PathBuf;
use std::time::Duration;

pub use config::{InstallError, install, is_ours, uninstall};
pub use verdict::answer;

use crate::{Policy, Report};

/// The hosts' tools that run a command, and those that write a file.
const SHELL_TOOLS: [&str; 2] = ["Bash", "Monitor"];
const WRITING_TOOLS: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

/// The time-out that [`install`] asks the host for. When it passes, the host runs the command.
const HOST_TIMEOUT_SECONDS: u32 = 60;
/// When the hook gives up and refuses. It is also short of the hosts' default time-outs.
pub const DEADLINE: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Host {
    Kimi,
    Claude,
}

#[derive(Clone, Debug)]
pub struct Settings {
    pub host: Host,
    /// Its workspace is found for each call, and a relative allowed path starts there.
    pub policy: Policy,
    /// The value of `AGENT_GUARD_DIALECT`.
    pub dialect: Option<String>,
    /// Whether `AGENT_GUARD_DEBUG` is `1`.
    pub debug: bool,
    pub deadline: Duration,
    /// The folder that the host was started in, if it says.
    pub project: Option<PathBuf>,
}

/// What the hook prints and exits with, and what it decided.
#[derive(Clone, Debug)]
pub struct Answer {
    pub exit_code: u8,
    pub stdout: String,
    pub stderr: String,
    pub report: Report,
    pub command: Option<String>,
    /// Its workspace is the one that the hook found.
    pub policy: Option<Policy>,
}
