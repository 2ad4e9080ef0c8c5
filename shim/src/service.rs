//! Serves the shims of one launch.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reach_broker::{Command, Executor, Outcome, Server, normalize, wire};
use reach_transport::{Cancel, Finished, Job, RunError, Runner, Streams};

use crate::prefix;
use crate::protocol::{ShellReply, ShellRequest};

/// Dropping it cancels the commands that still run.
pub struct ShellService(Server);

impl ShellService {
    /// `stand_in` is the local directory that stands for the workspace.
    pub fn start(executor: Arc<Executor>, stand_in: PathBuf) -> io::Result<Self> {
        // A shim that has gone needs no answer.
        Server::start(move |shim| drop(serve(&executor, &stand_in, shim))).map(Self)
    }

    pub fn socket(&self) -> &Path {
        self.0.path()
    }
}

fn serve(executor: &Executor, stand_in: &Path, shim: &UnixStream) -> io::Result<()> {
    let (request, fds): (ShellRequest, _) = wire::receive(shim)?;
    let [stdout, stderr] = fds.try_into().map_err(|_| io::Error::other("no streams came"))?;
    let streams = Streams { stdin: None, stdout, stderr };
    let (directory, line) = prefix::split(request.line.as_bytes());
    let (command, here) = (Command::Line(line), Path::new(&request.cwd));
    let job = |cwd| Job { cwd, env: request.env, ..Job::default() };
    let answer = |Outcome { status, message, .. }| {
        wire::send(shim, &ShellReply::Exit { status, message }, &[])
    };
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

/// Has the shim start the job, so that it gets Kimi's environment, process group and signals.
struct InShim<'a>(&'a UnixStream);

impl Runner for InShim<'_> {
    fn run(&self, job: &Job, _: Streams, _: &Cancel) -> Result<Finished, RunError> {
        wire::send(self.0, &ShellReply::Spawn(job.clone()), &[])
            .and_then(|()| wire::receive(self.0))
            .map_or(Err(RunError::Cancelled), |(finished, _)| Ok(finished))
    }
}
