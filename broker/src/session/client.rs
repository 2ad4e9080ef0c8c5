//! A session, as a machine for another process.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reach_base::{Error, ErrorKind};
use reach_transport::{
    Cancel, ConnectError, Finished, Forward, Job, Loan, Outage, RunError, Runner, Streams, Terms,
    lock,
};
use serde::de::DeserializeOwned;

use super::sharing::{Greeting, Refused, Request, Visit, protocol};
use crate::{Info, Machine, wire};

const GREETING_LIMIT: Duration = Duration::from_secs(5);

/// Fails if no session of this release and this user listens at `socket`.
pub fn greet(socket: &Path) -> io::Result<Greeting> {
    Ok(say_hello(socket, Visit::Looks)?.0)
}

fn say_hello(socket: &Path, visit: Visit) -> io::Result<(Greeting, UnixStream)> {
    let stream = connect(socket)?;
    stream.set_read_timeout(Some(GREETING_LIMIT))?;
    wire::send(&stream, &Request::Hello(visit), &[])?;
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
    /// As it was when this client came.
    greeting: Greeting,
    /// The socket, and a connection that keeps the session from going idle.
    current: Mutex<(PathBuf, UnixStream)>,
    revive: Revive,
    reconnect: Duration,
}

impl Client {
    pub fn attach(socket: PathBuf, revive: Revive) -> io::Result<Self> {
        Self::attach_for(Duration::ZERO, socket, revive)
    }

    /// This client's jobs outlive a broken link for `reconnect`.
    pub fn attach_for(reconnect: Duration, socket: PathBuf, revive: Revive) -> io::Result<Self> {
        let (greeting, hold) = say_hello(&socket, Visit::Stays { reconnect })?;
        Ok(Self { greeting, current: Mutex::new((socket, hold)), revive, reconnect })
    }

    /// The values that `up --env` was given, which only the session's memory holds.
    pub fn variables(&self) -> &[(String, String)] {
        &self.greeting.variables
    }

    pub fn set_variables(&self, variables: Vec<(String, String)>) -> io::Result<()> {
        self.ask(&Request::SetVariables(variables), &[])
    }

    /// The session holds this port, so it outlasts this process.
    pub fn forward(&self, forward: &Forward) -> Result<(), Error> {
        let answer: io::Result<Result<(), Refused>> =
            self.ask(&Request::Forward(forward.clone()), &[]);
        answer.map_err(|error| Error::new(ErrorKind::Other, error))?.map_err(Into::into)
    }

    /// The session's own login, if OpenSSH has made it.
    pub fn lend(&self) -> Option<Loan> {
        let lease = lock(&self.current).1.try_clone().ok()?.into();
        Some(Loan { socket: self.control_socket()?, lease })
    }

    pub(super) fn came_in_an_outage(&self) -> bool {
        self.greeting.outage.is_some()
    }

    fn look(&self) -> Option<Greeting> {
        let socket = lock(&self.current).0.clone();
        greet(&socket).ok()
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, fds: &[BorrowedFd]) -> io::Result<T> {
        let stream = self.open().map_err(io::Error::other)?;
        wire::send(&stream, request, fds)?;
        Ok(wire::receive(&stream)?.0)
    }

    fn open(&self) -> Result<UnixStream, RunError> {
        let mut current = lock(&self.current);
        if let Ok(stream) = connect(&current.0) {
            return Ok(stream);
        }
        let socket = (self.revive)().map_err(RunError::NotStarted)?;
        let visit = Visit::Stays { reconnect: self.reconnect };
        let (greeting, hold) = say_hello(&socket, visit).map_err(RunError::local)?;
        if greeting.info.target != self.info().target {
            return Err(RunError::local("the session's name now belongs to another target"));
        }
        if greeting.info.facts.has_agent && !self.info().facts.has_agent {
            return Err(RunError::local("the session now forwards your ssh agent"));
        }
        *current = (socket, hold);
        connect(&current.0).map_err(RunError::local)
    }

    fn run_on(
        &self,
        terms: Terms,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Finished, RunError> {
        let stream = Arc::new(self.open()?);
        let fds = [Some(&streams.stdout), Some(&streams.stderr), streams.stdin.as_ref()];
        let fds: Vec<_> = fds.into_iter().flatten().map(AsFd::as_fd).collect();
        wire::send(&stream, &Request::Run(job.clone(), terms), &fds).map_err(RunError::local)?;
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

impl Runner for Client {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError> {
        self.run_on(Terms::for_data(self.reconnect), job, streams, cancel)
    }

    fn run_for_reading(
        &self,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Finished, RunError> {
        self.run_on(Terms::for_reading(self.reconnect), job, streams, cancel)
    }
}

impl Machine for Client {
    fn info(&self) -> &Info {
        &self.greeting.info
    }

    fn is_connected(&self) -> bool {
        self.look().is_some_and(|greeting| greeting.is_connected)
    }

    fn outage(&self) -> Option<Outage> {
        self.look()?.outage
    }

    fn control_socket(&self) -> Option<PathBuf> {
        self.look()?.control_socket
    }

    fn adopt(&self, loan: Loan) -> Result<(), ConnectError> {
        self.ask(&Request::Adopt(loan.socket), &[loan.lease.as_fd()])
            .unwrap_or_else(|error| Err(crate::failure::as_connect_error(error.into())))
    }

    fn ports(&self) -> Vec<Forward> {
        self.look().map(|greeting| greeting.ports).unwrap_or_default()
    }

    fn tunnel(&self, near: &TcpStream, forward: &Forward) -> io::Result<()> {
        self.ask(&Request::Tunnel(forward.clone()), &[near.as_fd()])
    }

    fn refuses_tunnels(&self) -> bool {
        self.ask(&Request::TryTunnel, &[]).unwrap_or(false)
    }
}
