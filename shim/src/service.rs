//! Serves the shims of one launch.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reach_base::TRANSPORT_FAILURE;
use reach_base::paths::normalize;
use reach_broker::{Command, Executor, Outcome, Server, wire};
use reach_transport::{Cancel, Finished, Job, RunError, Runner, Streams};

use crate::claude::Envelope;
use crate::protocol::{Kind, ShellReply, ShellRequest};
use crate::{Mirror, kimi};

/// What an agent has been given for a project on a target.
pub trait Project: Send + Sync {
    /// Runs the server of this key, if there is one.
    fn serve(&self, key: &str, streams: Streams, cancel: &Cancel) -> Option<Outcome>;

    /// Puts on the target whatever this line needs there. The line does not run after an error.
    fn provide_for(&self, _line: &str) -> Result<(), String> {
        Ok(())
    }

    /// The folders that the agent works in, if it has no patch.
    fn mirror(&self) -> Option<&Mirror> {
        None
    }
}

/// Dropping it cancels the commands that still run.
pub struct ShellService(Server);

impl ShellService {
    /// `stand_in` is the local directory that stands for the workspace.
    pub fn start(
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
    if request.kind == Kind::Server {
        return Server::until_hang_up(shim, |cancel| {
            let outcome = project.and_then(|project| project.serve(&text, streams, cancel));
            answer(outcome.unwrap_or_else(|| not_run("the project has no such server")))
        });
    }
    if let Some(Err(problem)) = project.map(|project| project.provide_for(&text)) {
        return answer(not_run(&problem));
    }
    let (workspace, here) = (&executor.info().facts.workspace, Path::new(&request.cwd));
    let job = |cwd| Job { cwd, env: request.env, ..Job::default() };
    if request.kind == Kind::ClaudeEnvelope {
        let envelope = Envelope::open(request.line.as_bytes());
        let Some((envelope, mirror)) = envelope.zip(project.and_then(Project::mirror)) else {
            return answer(not_run(
                "Claude Code has wrapped this command in a way that reach does not know",
            ));
        };
        let job =
            job(mirror.on_the_target(if here.starts_with(stand_in) { here } else { stand_in }));
        return Server::until_hang_up(shim, |cancel| {
            answer(envelope.run(executor, mirror, job, streams, cancel)?)
        });
    }
    let (directory, line) = kimi::split(request.line.as_bytes());
    let command = Command::Line(line);
    if executor.info().target.is_some() {
        let here = if here.starts_with(stand_in) { here } else { stand_in };
        let job = job(kimi::map(&here.join(directory.unwrap_or_default()), stand_in, workspace));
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
