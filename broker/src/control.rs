//! Lets another reach talk to the launches that are running: to allow things, and to bring news.
//!
//! Each launch listens on a private socket, and has a record in `$REACH_HOME/launches`.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::approval::{self, Approval};
use crate::{Executor, Info, Server, agent_mark, store, wire};

/// An approval looks at the target, which may have to be logged in to again.
const ANSWER_LIMIT: Duration = Duration::from_secs(60);

#[derive(Serialize, Deserialize)]
enum Request {
    Approve(Approval),
    TellModel(String),
}

/// A launch's words for the operator.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub lines: Vec<String>,
    pub warnings: Vec<String>,
    pub is_refused: bool,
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
            operator_command: executor.operator_command(),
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
    let (request, _) = wire::receive(client)?;
    let answer = match request {
        Request::Approve(approval) if approval.widens() && agent_mark::is_on_peer(client) => {
            Answer {
                warnings: vec![agent_mark::REFUSAL.to_owned()],
                is_refused: true,
                ..Answer::default()
            }
        }
        Request::Approve(approval) => approval::carry_out(executor, &approval),
        Request::TellModel(text) => {
            executor.state().tell_model(text);
            Answer::default()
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
        self.ask(&Request::Approve(approval.clone()))
    }

    pub fn tell_model(&self, text: &str) -> io::Result<()> {
        self.ask(&Request::TellModel(text.to_owned())).map(drop)
    }

    fn ask(&self, request: &Request) -> io::Result<Answer> {
        let socket = UnixStream::connect(&self.socket)?;
        socket.set_read_timeout(Some(ANSWER_LIMIT))?;
        wire::send(&socket, request, &[])?;
        Ok(wire::receive(&socket)?.0)
    }
}
