//! Serves the shims of one launch.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reach_broker::{Command, Executor, Outcome, Server, TRANSPORT_FAILURE, normalize, wire};
use reach_transport::{Cancel, Finished, Job, RunError, Runner, Streams};

use crate::prefix;
use crate::protocol::{ShellReply, ShellRequest};

/// What Kimi has loaded for a project on a target.
pub trait Project: Send + Sync {
    /// One of the project's MCP servers.
    fn server(&self, key: &str) -> Option<Job>;
    /// Puts on the target whatever this line needs there. The line does not run after an error.
    fn provide_for(&self, line: &str) -> Result<(), String>;
}

/// Dropping it cancels the commands that still run.
pub struct ShellService(Server);

impl ShellService {
    /// `stand_in` is the local directory that stands for the workspace.
    pub fn start(executor: Arc<Executor>, stand_in: PathBuf) -> io::Result<Self> {
        Self::for_project(executor, stand_in, None)
    }

    pub fn for_project(
        executor: Arc<Executor>,
        stand_in: PathBuf,
        project: Option<Arc<dyn Project>>,
    ) -> io::Result<Self> {
        // A shim that has gone needs no answer.
        Server::start(move |shim| drop(serve(&executor, &stand_in, project.as_deref(), shim)))
            .map(Self)
    }

    pub fn socket(&self) -> &Path {
        self.0.path()
    }
}

fn serve(
    executor: &Executor,
    stand_in: &Path,
    project: Option<&dyn Project>,
    shim: &UnixStream,
) -> io::Result<()> {
    let (request, fds): (ShellRequest, _) = wire::receive(shim)?;
    let mut fds = fds.into_iter();
    let (Some(stdout), Some(stderr), stdin) = (fds.next(), fds.next(), fds.next()) else {
        return Err(io::Error::other("no streams came"));
    };
    let streams = Streams { stdin, stdout, stderr };
    let answer = |Outcome { status, message, .. }| {
        wire::send(shim, &ShellReply::Exit { status, message }, &[])
    };
    let text = request.line.to_string_lossy();
    if request.is_server {
        return match project.and_then(|project| project.server(&text)) {
            Some(job) => Server::until_hang_up(shim, |cancel| {
                answer(executor.run_server(&job, streams, cancel))
            }),
            None => answer(not_run("the project has no such server")),
        };
    }
    if let Some(Err(problem)) = project.map(|project| project.provide_for(&text)) {
        return answer(not_run(&problem));
    }
    let (directory, line) = prefix::split(request.line.as_bytes());
    let (command, here) = (Command::Line(line), Path::new(&request.cwd));
    let job = |cwd| Job { cwd, env: request.env, ..Job::default() };
    if executor.info().target.is_some() {
        let here = if here.starts_with(stand_in) { here } else { stand_in };
        let local = here.join(directory.unwrap_or_default());
        let job = job(prefix::map(&local, stand_in, &executor.info().facts.workspace));
        Server::until_hang_up(shim, |cancel| {
            answer(executor.run(executor.machine(), &command, job, streams, cancel))
        })
    } else {
        let job = job(normalize(&here.join(directory.unwrap_or_default())));
        answer(executor.run(&InShim(shim), &command, job, streams, &Cancel::default()))
    }
}

fn not_run(problem: &str) -> Outcome {
    let message = format!("reach: {problem}. The command did not run.\n");
    Outcome::new(TRANSPORT_FAILURE, message)
}

/// Has the shim start the job, so that it gets Kimi's environment, process group and signals.
struct InShim<'a>(&'a UnixStream);

impl Runner for InShim<'_> {
    fn run(&self, job: &Job, streams: Streams, _: &Cancel) -> Result<Finished, RunError> {
        let outputs = [streams.stdout.as_fd(), streams.stderr.as_fd()];
        wire::send(self.0, &ShellReply::Spawn(job.clone()), &outputs)
            .and_then(|()| wire::receive(self.0))
            .map_or(Err(RunError::Cancelled), |(finished, _)| Ok(finished))
    }
}
