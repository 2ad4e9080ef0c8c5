//! The sequence that starts any agent.

use std::io::IsTerminal;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use reach_base::env::REACH_TARGET;
use reach_broker::Executor;
use reach_broker::control::Listener;
use reach_transport::Cancel;

use crate::{Files, Layout, Operator, note, supervise};

/// What an agent is started into.
pub struct Stage<'a> {
    pub layout: &'a Layout,
    pub executor: &'a Arc<Executor>,
    pub files: Files,
    /// The agent reports its turns here.
    pub operator: Arc<dyn Operator>,
    /// How the user starts this agent again, such as `reach web:/srv/app kimi`.
    pub command: String,
}

pub trait Agent {
    type Program;

    /// Installs it, if reach may.
    fn find(&self, stage: &Stage) -> Result<Self::Program>;
    /// Fails unless this very program has passed the harness, now or before.
    fn verify(&self, program: &Self::Program, stage: &Stage) -> Result<()>;
    /// Builds its home, briefs its model, and starts the services that it will call.
    fn prepare(&self, program: &Self::Program, stage: &Stage) -> Result<Prepared>;
}

pub struct Prepared {
    pub command: Command,
    /// For the user, before it starts.
    pub remarks: Vec<String>,
    /// The arguments with which the user goes on later, unless the agent says that itself.
    pub resume: Option<&'static str>,
    /// Holds the services while the program runs. Then it gets the command back.
    pub finish: Box<dyn FnOnce(Command)>,
}

/// Returns the agent's exit status.
pub fn launch(agent: &impl Agent, stage: &Stage) -> Result<u8> {
    let (executor, ended) = (stage.executor, Cancel::default());
    // The first checkpoint of a large workspace takes a while, and the launch does not wait for it.
    std::thread::spawn({
        let (executor, ended) = (executor.clone(), ended.clone());
        move || {
            executor.gaps_at_launch();
            executor.take_first_checkpoint(&ended);
        }
    });
    let program = agent.find(stage)?;
    agent.verify(&program, stage)?;
    let info = executor.info();
    if info.facts.login_timed_out {
        note(
            "the target's shell start-up files did not finish in time, so tools that they add may be missing",
        );
    }
    if !executor.is_guarded() {
        note("the guard is off, so changes cannot be undone");
    }
    executor.gaps_at_launch().iter().for_each(note);
    let _listener = Listener::start(&stage.layout.reach_home, executor.clone())?;
    let Prepared { mut command, remarks, resume, finish } = agent.prepare(&program, stage)?;
    remarks.iter().for_each(note);
    command.envs(info.target.as_ref().map(|_| (REACH_TARGET, info.label())));
    let status = supervise(&mut command)?;
    ended.cancel();
    finish(command);
    if let Some(arguments) = resume.filter(|_| status == 0 && std::io::stderr().is_terminal()) {
        note(format!("resume with `{} {arguments}`", stage.command));
    }
    Ok(status)
}
