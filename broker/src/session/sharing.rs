//! What the process that keeps a login and its clients say to each other.
//!
//! A session only carries jobs. The guard and the log stay with each launch and its own settings.

use std::io;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reach_transport::{Cancel, ConnectError, Finished, Job, RunError, Runner, Streams, lock};
use serde::{Deserialize, Serialize};

use crate::{Connection, Info, Machine, Server, wire};

/// Processes with different guards do not talk: the session, which has armed its own, is replaced.
fn protocol() -> String {
    format!("1/{}/{}", env!("CARGO_PKG_VERSION"), reach_guard::BUILD)
}

const GREETING_LIMIT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
enum Request {
    /// Answered with a [`Greeting`]. A client that `stays` uses the session until it hangs up.
    Hello { stays: bool },
    /// With stdout, stderr and perhaps stdin attached.
    Run(Job),
}

#[derive(Serialize, Deserialize)]
pub struct Greeting {
    protocol: String,
    pub info: Info,
    /// `false` after the link has dropped, until the next command brings it back.
    pub is_connected: bool,
}

/// How many clients use a session, and when the last one left.
pub struct Usage(Mutex<(usize, Instant)>);

impl Usage {
    pub fn idle_for(&self) -> Duration {
        match *lock(&self.0) {
            (0, last_left) => last_left.elapsed(),
            _ => Duration::ZERO,
        }
    }

    fn during(&self, work: impl FnOnce()) {
        lock(&self.0).0 += 1;
        work();
        let mut usage = lock(&self.0);
        *usage = (usage.0 - 1, Instant::now());
    }
}

pub fn serve(connection: Arc<Connection>) -> io::Result<(Server, Arc<Usage>)> {
    let usage = Arc::new(Usage(Mutex::new((0, Instant::now()))));
    let shared = usage.clone();
    Ok((Server::start(move |client| drop(answer(&connection, &shared, client)))?, usage))
}

fn answer(connection: &Connection, usage: &Usage, mut client: &UnixStream) -> io::Result<()> {
    match wire::receive(client)? {
        (Request::Hello { stays }, _) => {
            let (info, is_connected) = (connection.info().clone(), connection.is_connected());
            wire::send(client, &Greeting { protocol: protocol(), info, is_connected }, &[])?;
            if stays {
                usage.during(|| drop(io::copy(&mut client, &mut io::sink())));
            }
            Ok(())
        }
        (Request::Run(job), fds) => {
            let mut fds = fds.into_iter();
            let (stdout, stderr) = fds.next().zip(fds.next()).ok_or(io::ErrorKind::InvalidInput)?;
            let streams = Streams { stdin: fds.next(), stdout, stderr };
            Server::until_hang_up(client, |cancel| {
                wire::send(client, &connection.run(&job, streams, cancel), &[])
            })
        }
    }
}

/// Fails if no session of this release and this user listens at `socket`.
pub fn greet(socket: &Path) -> io::Result<Greeting> {
    Ok(say_hello(socket, Visit::Looks)?.0)
}

#[derive(PartialEq, Eq)]
enum Visit {
    Looks,
    /// Keeps the session from going idle.
    Stays,
}

fn say_hello(socket: &Path, visit: Visit) -> io::Result<(Greeting, UnixStream)> {
    let stream = connect(socket)?;
    stream.set_read_timeout(Some(GREETING_LIMIT))?;
    wire::send(&stream, &Request::Hello { stays: visit == Visit::Stays }, &[])?;
    match wire::receive::<Greeting>(&stream)?.0 {
        greeting if greeting.protocol == protocol() => Ok((greeting, stream)),
        _ => Err(io::Error::other("another release of reach started it")),
    }
}

fn connect(socket: &Path) -> io::Result<UnixStream> {
    // After a crash and a reboot, someone else may have made a folder of the same name.
    if socket.symlink_metadata()?.uid() != rustix::process::geteuid().as_raw() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    UnixStream::connect(socket)
}

/// Finds the session's socket again, and starts the session if it has to.
pub type Revive = Box<dyn Fn() -> Result<PathBuf, ConnectError> + Send + Sync>;

pub struct Client {
    info: Info,
    /// The socket, and a connection that keeps the session from going idle.
    current: Mutex<(PathBuf, UnixStream)>,
    revive: Revive,
}

impl Client {
    pub fn attach(socket: PathBuf, revive: Revive) -> io::Result<Self> {
        let (greeting, hold) = say_hello(&socket, Visit::Stays)?;
        Ok(Self { info: greeting.info, current: Mutex::new((socket, hold)), revive })
    }

    fn open(&self) -> Result<UnixStream, RunError> {
        let mut current = lock(&self.current);
        if let Ok(stream) = connect(&current.0) {
            return Ok(stream);
        }
        let socket = (self.revive)().map_err(RunError::NotStarted)?;
        let (greeting, hold) = say_hello(&socket, Visit::Stays).map_err(RunError::local)?;
        if greeting.info.target != self.info.target {
            return Err(RunError::local("the session's name now belongs to another target"));
        }
        *current = (socket, hold);
        connect(&current.0).map_err(RunError::local)
    }
}

impl Runner for Client {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError> {
        let stream = Arc::new(self.open()?);
        let fds = [Some(&streams.stdout), Some(&streams.stderr), streams.stdin.as_ref()];
        let fds: Vec<_> = fds.into_iter().flatten().map(AsFd::as_fd).collect();
        wire::send(&stream, &Request::Run(job.clone()), &fds).map_err(RunError::local)?;
        drop(streams);
        tracing::debug!("handed a job to the session");
        let hang_up = Arc::downgrade(&stream);
        cancel.on_cancel(move || {
            drop(hang_up.upgrade().map(|stream| stream.shutdown(Shutdown::Both)))
        });
        match wire::receive(&stream) {
            Ok((ran, _)) => ran,
            Err(_) if cancel.is_cancelled() => Err(RunError::Cancelled),
            Err(_) => Err(RunError::Lost("the session ended".to_owned())),
        }
    }
}

impl Machine for Client {
    fn info(&self) -> &Info {
        &self.info
    }
}
