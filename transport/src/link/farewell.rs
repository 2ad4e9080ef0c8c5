//! Tidies the target when reach could not: after SIGKILL, or an exit during an outage.
//!
//! To the target, both look like a broken link, and its jobs would wait out their time.

use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use super::process;

pub(crate) struct Farewell(Child);

impl Farewell {
    /// `login` gives a `sh` on the target, and asks nothing.
    pub fn prepare(login: &Command, script: &str, limit: Duration) -> std::io::Result<Self> {
        let mut watcher = Command::new("/bin/sh");
        watcher.args(["-c", &crate::shell::compact(include_str!("farewell.sh")), "reach-farewell"]);
        watcher.arg(login.get_program()).args(login.get_args()).env_clear();
        watcher.envs(login.get_envs().filter_map(|(name, value)| Some((name, value?))));
        watcher.env("REACH_SCRIPT", script).env("REACH_LIMIT", limit.as_secs().to_string());
        watcher.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(process::detach(&mut watcher).spawn()?))
    }

    /// Dropping it instead lets the watcher do its work.
    pub fn call_off(mut self) {
        let _ = self.0.stdin.as_mut().map(|stdin| stdin.write_all(b"\n"));
        let _ = self.0.wait();
    }
}
