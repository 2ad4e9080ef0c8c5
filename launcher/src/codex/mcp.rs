//! The user's MCP servers, which Codex starts through its environment, and reach on this machine.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use reach_broker::{Outcome, exit_status};
use reach_transport::{Cancel, Streams};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use serde_json::Value;

/// What Codex starts in the place of each of them, with that one's name.
pub(super) const LOCAL_SERVER: &str = "reach-local-mcp-server";

#[derive(Clone, Deserialize)]
pub(super) struct LocalServer {
    command: String,
    #[serde(default)]
    args: Vec<String>,
    cwd: Option<PathBuf>,
    /// Variables of this machine that it gets.
    #[serde(default)]
    env_vars: Vec<Value>,
}

/// What Codex passes to every server.
const USUAL: [&str; 10] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

impl LocalServer {
    pub fn run(
        &self,
        env: &BTreeMap<String, String>,
        streams: Streams,
        cancel: &Cancel,
    ) -> Outcome {
        let named = self.env_vars.iter().filter_map(|it| it.as_str().or(it["name"].as_str()));
        let names: Vec<_> = named.chain(USUAL).collect();
        let inherited =
            reach_base::env::all().filter(|(name, _)| names.iter().any(|it| name == it));
        let mut command = Command::new(&self.command);
        command
            .args(&self.args)
            .env_clear()
            .envs(inherited)
            .envs(env)
            .current_dir(self.cwd.clone().unwrap_or(".".into()));
        command
            .stdin(streams.stdin.map_or(Stdio::null(), Into::into))
            .stdout(streams.stdout)
            .stderr(Stdio::null());
        let spawned = command.process_group(0).spawn();
        drop((command, streams.stderr));
        let status = spawned.and_then(|mut child| {
            while child.try_wait()?.is_none() && !cancel.is_cancelled() {
                std::thread::sleep(Duration::from_millis(50));
            }
            _ = kill_process_group(Pid::from_child(&child), Signal::KILL);
            child.wait()
        });
        Outcome::new(status.map_or(127, exit_status), String::new())
    }
}
