//! What the process that keeps a login is asked by its clients, and how it answers.
//!
//! A session only carries jobs. The guard and the log stay with each launch and its own settings.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reach_base::{Error, ErrorKind};
use reach_transport::{Forward, Job, Loan, Outage, Streams, Terms, lock};
use serde::{Deserialize, Serialize};

use crate::ports::Ports;
use crate::usage::Usage;
use crate::{Connection, Info, Machine, Server, wire};

/// Processes with different guards do not talk: the session, which has armed its own, is replaced.
pub(super) fn protocol() -> String {
    format!("2/{}/{}", env!("CARGO_PKG_VERSION"), reach_guard::BUILD)
}

#[derive(Serialize, Deserialize)]
pub(super) enum Request {
    /// Answered with a [`Greeting`].
    Hello(Visit),
    /// With stdout, stderr and perhaps stdin attached.
    Run(Job, Terms),
    /// With the connection attached. Answered when that has ended.
    Tunnel(Forward),
    TryTunnel,
    Forward(Forward),
    SetVariables(Vec<(String, String)>),
    /// A control socket, with its lease attached.
    Adopt(PathBuf),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Visit {
    Looks,
    /// Keeps the session from going idle, until the client hangs up.
    Stays {
        reconnect: Duration,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Greeting {
    pub(super) protocol: String,
    pub info: Info,
    /// `false` after the link has dropped, until it is brought back.
    pub is_connected: bool,
    pub outage: Option<Outage>,
    pub ports: Vec<Forward>,
    pub(super) variables: Vec<(String, String)>,
    pub(super) control_socket: Option<PathBuf>,
}

/// An [`Error`] on its way to a client: its words and its hints.
#[derive(Serialize, Deserialize)]
pub(super) struct Refused(String, Vec<String>);

impl From<Refused> for Error {
    fn from(Refused(problem, hints): Refused) -> Self {
        Self { hints, ..Self::new(ErrorKind::Other, problem) }
    }
}

struct Kept {
    connection: Arc<Connection>,
    usage: Arc<Usage>,
    ports: Ports,
    variables: Mutex<Vec<(String, String)>>,
}

pub fn serve(connection: Arc<Connection>) -> io::Result<(Server, Arc<Usage>)> {
    serve_with(connection, &[])
}

/// A port that cannot be opened is left out. Each client asks for it again, and hears why.
pub(super) fn serve_with(
    connection: Arc<Connection>,
    forwards: &[Forward],
) -> io::Result<(Server, Arc<Usage>)> {
    let usage = Arc::new(Usage::default());
    let ports = Ports::new(connection.clone(), usage.clone());
    for forward in forwards.iter().chain(&connection.info().facts.forwards) {
        let _ = ports.add(forward);
    }
    let kept = Kept { connection, usage: usage.clone(), ports, variables: Mutex::default() };
    Ok((Server::start(move |client| drop(kept.answer(client)))?, usage))
}

impl Kept {
    fn answer(&self, client: &UnixStream) -> io::Result<()> {
        let (request, fds) = wire::receive(client)?;
        let mut fds = fds.into_iter();
        let mut attached =
            || -> io::Result<OwnedFd> { Ok(fds.next().ok_or(io::ErrorKind::InvalidInput)?) };
        match request {
            Request::Hello(visit) => self.greet(client, visit),
            Request::Run(job, terms) => {
                let (stdout, stderr) = (attached()?, attached()?);
                let streams = Streams { stdin: attached().ok(), stdout, stderr };
                Server::until_hang_up(client, |cancel| {
                    let ran = self.connection.remote().run_on(terms, &job, streams, cancel);
                    wire::send(client, &ran, &[])
                })
            }
            Request::Tunnel(forward) => {
                self.connection.tunnel(&attached()?.into(), &forward)?;
                wire::send(client, &(), &[])
            }
            Request::TryTunnel => wire::send(client, &self.connection.refuses_tunnels(), &[]),
            Request::Forward(forward) => {
                let refused = |error: Error| Refused(error.source.to_string(), error.hints);
                wire::send(client, &self.ports.add(&forward).map_err(refused), &[])
            }
            Request::SetVariables(variables) => {
                let mut kept = lock(&self.variables);
                kept.retain(|(name, _)| variables.iter().all(|(new, _)| new != name));
                kept.extend(variables);
                wire::send(client, &(), &[])
            }
            Request::Adopt(socket) => {
                wire::send(client, &self.connection.adopt(Loan { socket, lease: attached()? }), &[])
            }
        }
    }

    fn greet(&self, mut client: &UnixStream, visit: Visit) -> io::Result<()> {
        let connection = &self.connection;
        let greeting = Greeting {
            protocol: protocol(),
            // Whether jobs can be kept shows only once a client has asked for that.
            info: Info { facts: connection.remote().facts(), ..connection.info().clone() },
            is_connected: connection.is_connected(),
            outage: connection.outage(),
            ports: self.ports.list(),
            variables: lock(&self.variables).clone(),
            control_socket: connection.control_socket(),
        };
        if let Visit::Stays { reconnect } = visit {
            connection.remote().keep_jobs_for(reconnect);
        }
        wire::send(client, &greeting, &[])?;
        if let Visit::Stays { .. } = visit {
            self.usage.during(|| drop(io::copy(&mut client, &mut io::sink())));
        }
        Ok(())
    }
}
