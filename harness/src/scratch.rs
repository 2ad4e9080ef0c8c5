//! A throwaway home, and one turn of an agent in it.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use reach_base::text::one_line;
use reach_launcher::Layout;
use reach_launcher::kimi::Subject;
use rustix::process::{Pid, Signal, kill_process_group};

use crate::MockModel;

pub(crate) const PROMPT: &str = "Run the checks.";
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
        let layout = Layout::in_home(root.join("home"));
        reach_broker::store::replace(&layout.user_kimi_config(), config)?;
        Ok(Self { root, layout, _folder: folder })
    }

    pub(crate) fn node(&self, subject: Subject, model: &MockModel) -> Command {
        let mut command = subject.node.command(subject.layout);
        self.isolate(&mut command, model);
        command
    }

    /// Of this process's environment, `command` keeps only what an offline turn needs.
    pub(crate) fn isolate(&self, command: &mut Command, model: &MockModel) {
        let own = command
            .get_envs()
            .filter_map(|(name, value)| Some((name.to_owned(), value?.to_owned())));
        let own: Vec<_> = own.collect();
        command
            .env_clear()
            .envs(reach_base::env::PATH.value().map(|path| ("PATH", path)))
            .envs(model.environment());
        command
            .env("HOME", &self.layout.home)
            .env("SHELL", "/bin/sh")
            .env("TMPDIR", &self.root)
            .envs(own);
    }

    /// Runs a turn. Returns what went wrong with Kimi itself, if anything did.
    pub(crate) fn run_turn(&self, mut kimi: Command) -> Result<Option<String>> {
        kimi.args(["-p", PROMPT]).stdin(Stdio::null()).stdout(Stdio::null());
        self.supervise(kimi, |_| ()).map(|((), trouble)| trouble)
    }

    /// Runs the agent beside `converse`, which has to end when the agent does.
    pub(crate) fn supervise<T: Send>(
        &self,
        mut agent: Command,
        converse: impl FnOnce(Pid) -> T + Send,
    ) -> Result<(T, Option<String>)> {
        let log = self.root.join("stderr");
        agent.stderr(std::fs::File::create(&log)?).process_group(0);
        let mut child = agent.spawn().context("cannot start the agent")?;
        // It holds the agent's ends of the pipes.
        drop(agent);
        let pid = Pid::from_child(&child);
        let (said, status) = std::thread::scope(|scope| {
            let conversation = scope.spawn(move || converse(pid));
            let status = wait(&mut child);
            (conversation.join(), status)
        });
        let said = said.map_err(|_| anyhow!("the harness's client failed"))?;
        let trouble = match status? {
            Some(status) if status.success() => None,
            Some(status) => {
                Some(format!("the agent ended with {status}: {}", reason(&fs_err::read(log)?)))
            }
            None => Some(format!("the agent did not finish within {} s", TURN_LIMIT.as_secs())),
        };
        Ok((said, trouble))
    }
}

/// `None` if it had to be killed.
fn wait(child: &mut Child) -> Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < TURN_LIMIT {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    kill_process_group(Pid::from_child(child), Signal::KILL)?;
    child.wait()?;
    Ok(None)
}

fn reason(stderr: &[u8]) -> String {
    let said = String::from_utf8_lossy(stderr);
    let line = said.lines().find(|line| line.to_lowercase().contains("error"));
    one_line(line.or(said.lines().last()).unwrap_or_default()).chars().take(300).collect()
}
