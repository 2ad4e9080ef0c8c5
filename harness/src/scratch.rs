//! A throwaway home, and one turn of Kimi in it.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reach_base::text::one_line;
use reach_launcher::{Layout, Node};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::MockModel;

const TURN_LIMIT: Duration = Duration::from_secs(90);

pub struct Scratch {
    pub root: PathBuf,
    /// Has nothing of the user's.
    pub layout: Layout,
    _folder: tempfile::TempDir,
}

impl Scratch {
    /// `config` becomes its Kimi's `config.toml`.
    pub fn new(config: &str) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("reach-harness-")
            .tempdir()
            .or_else(|_| reach_transport::socket_dir())?;
        let root = fs_err::canonicalize(folder.path())?;
        let home = root.join("home");
        let (reach_home, user_kimi_home) = (home.join(".reach"), home.join(".kimi-code"));
        let layout = Layout {
            home,
            reach_home,
            user_kimi_home,
            node: None,
            kimi_binary: None,
            ssh_config: None,
        };
        reach_launcher::store::replace(&layout.user_kimi_config(), config)?;
        Ok(Self { root, layout, _folder: folder })
    }

    /// Node, with only what an offline turn needs in its environment.
    pub(crate) fn node(&self, node: &Node, model: &MockModel) -> Command {
        let mut command = Command::new(&node.path);
        command
            .env_clear()
            .envs(reach_base::env::PATH.value().map(|path| ("PATH", path)))
            .envs(model.environment());
        command.env("HOME", &self.layout.home).env("SHELL", "/bin/sh").env("TMPDIR", &self.root);
        command
    }

    /// Runs a turn. Returns what went wrong with Kimi itself, if anything did.
    pub(crate) fn run_turn(&self, mut kimi: Command) -> Result<Option<String>> {
        let log = self.root.join("stderr");
        kimi.args(["-p", "Run the checks."]).stdin(Stdio::null()).stdout(Stdio::null());
        kimi.stderr(std::fs::File::create(&log)?).process_group(0);
        let mut child = kimi.spawn().context("cannot start Node")?;
        let started = Instant::now();
        let status = loop {
            match child.try_wait()? {
                Some(status) => break status,
                None if started.elapsed() > TURN_LIMIT => {
                    kill_process_group(Pid::from_child(&child), Signal::KILL)?;
                    child.wait()?;
                    return Ok(Some(format!(
                        "Kimi did not finish within {} s",
                        TURN_LIMIT.as_secs()
                    )));
                }
                None => std::thread::sleep(Duration::from_millis(10)),
            }
        };
        let said = String::from_utf8_lossy(&fs_err::read(log)?).into_owned();
        let reason =
            said.lines().find(|line| line.to_lowercase().contains("error")).or(said.lines().last());
        let reason: String = one_line(reason.unwrap_or_default()).chars().take(300).collect();
        Ok((!status.success()).then(|| format!("Kimi ended with {status}: {reason}")))
    }
}
