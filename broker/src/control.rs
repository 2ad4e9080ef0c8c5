//! Lets another reach talk to the launches that are running: to allow things, open ports, lend a login
//! and bring news.
//!
//! Each launch listens on a private socket, and has a record in `$REACH_HOME/launches`.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use reach_transport::{Address, Forward, Loan, Outage, Target};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use crate::answer::Answer;
use crate::approval::{self, Approval};
use crate::{Executor, Info, Server, agent_mark, ports, store, wire};

/// An approval looks at the target, which may have to be logged in to again.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
/// A launch that was suspended with Ctrl-Z does not answer at all.
const GLANCE_LIMIT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
enum Request {
    Approve(Approval),
    /// With the turns that it concerns.
    TellModel(String, BTreeSet<String>),
    Forward(Forward),
    /// Answered with the [`Outage`], if there is one.
    Health,
    /// A control socket, with its lease attached.
    Adopt(PathBuf),
}

/// Opens a port for a running launch, and tells its model.
pub fn forward(executor: &Executor, forward: &Forward) -> Answer {
    if let Err(error) = executor.ports().add(forward) {
        return Answer::refusal(error);
    }
    executor.state().tell_model(ports::news(forward));
    let warnings = ports::cautions(executor.machine());
    Answer { lines: vec![forward.to_string()], warnings, is_refused: false }
}

/// A launch, as others find it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Running {
    pub info: Info,
    pub operator_command: String,
    socket: PathBuf,
}

/// Dropping it makes the launch unknown again.
pub struct Listener {
    record: PathBuf,
    _server: Server,
}

impl Listener {
    pub fn start(reach_home: &Path, executor: Arc<Executor>) -> anyhow::Result<Self> {
        let served = executor.clone();
        let server = Server::start(move |client| drop(serve(&served, client)))?;
        let running = Running {
            info: executor.info().clone(),
            operator_command: executor.operator_command().to_owned(),
            socket: server.path().to_owned(),
        };
        let record = folder(reach_home).join(format!("{}.json", reach_transport::random_token()));
        store::save(&record, &running)?;
        Ok(Self { record, _server: server })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = fs_err::remove_file(&self.record);
    }
}

fn folder(reach_home: &Path) -> PathBuf {
    reach_home.join("launches")
}

fn serve(executor: &Executor, client: &UnixStream) -> io::Result<()> {
    let (request, mut fds) = wire::receive(client)?;
    let answer = match request {
        Request::Approve(approval) if approval.widens() && agent_mark::is_on_peer(client) => {
            Answer::refusal(agent_mark::REFUSAL)
        }
        Request::Approve(approval) => approval::carry_out(executor, &approval),
        Request::TellModel(text, turns) => {
            executor.state().tell_conversations_of(&turns, text);
            Answer::default()
        }
        Request::Forward(wanted) => forward(executor, &wanted),
        Request::Health => return wire::send(client, &executor.machine().outage(), &[]),
        Request::Adopt(socket) => {
            let lease = fds.pop().ok_or(io::ErrorKind::InvalidInput)?;
            let adopted = executor.machine().adopt(Loan { socket, lease });
            adopted.map_or_else(Answer::refusal, |()| Answer::default())
        }
    };
    wire::send(client, &answer, &[])
}

impl Running {
    /// The launches that answer. The records of those that were killed are removed.
    pub fn all(reach_home: &Path) -> Vec<Self> {
        let records = fs_err::read_dir(folder(reach_home)).into_iter().flatten().flatten();
        let read = |record: fs_err::DirEntry| {
            let running: Self = store::load(&record.path()).ok()??;
            if UnixStream::connect(&running.socket).is_err() {
                let _ = fs_err::remove_file(record.path());
                return None;
            }
            Some(running)
        };
        records.filter_map(read).collect()
    }

    pub fn approve(&self, approval: &Approval) -> io::Result<Answer> {
        self.ask(&Request::Approve(approval.clone()), &[])
    }

    pub fn tell_model(&self, text: &str, turns: &BTreeSet<String>) -> io::Result<()> {
        self.ask::<Answer>(&Request::TellModel(text.to_owned(), turns.clone()), &[]).map(drop)
    }

    pub fn forward(&self, forward: &Forward) -> io::Result<Answer> {
        self.ask(&Request::Forward(forward.clone()), &[])
    }

    pub fn outage(&self) -> Option<Outage> {
        self.ask_within(GLANCE_LIMIT, &Request::Health, &[]).ok()?
    }

    pub fn lend(&self, loan: Loan) -> io::Result<Answer> {
        self.ask(&Request::Adopt(loan.socket), &[loan.lease.as_fd()])
    }

    fn ask<T: DeserializeOwned>(&self, request: &Request, fds: &[BorrowedFd]) -> io::Result<T> {
        self.ask_within(ANSWER_LIMIT, request, fds)
    }

    fn ask_within<T: DeserializeOwned>(
        &self,
        limit: Duration,
        request: &Request,
        fds: &[BorrowedFd],
    ) -> io::Result<T> {
        let socket = UnixStream::connect(&self.socket)?;
        socket.set_read_timeout(Some(limit))?;
        wire::send(&socket, request, fds)?;
        Ok(wire::receive(&socket)?.0)
    }
}

impl Running {
    /// A target without a path stands for all of its machine. No target stands for the folder `here`.
    pub fn is_at(&self, target: Option<&Target>, here: &Path) -> bool {
        match target {
            Some(target) => self.info.is_at(target),
            None => {
                let this_machine = Target { address: Address::Local, path: None };
                self.info.is_at(&this_machine) && here.starts_with(&self.info.facts.workspace)
            }
        }
    }
}
