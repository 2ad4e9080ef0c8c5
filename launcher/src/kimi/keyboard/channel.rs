//! A socket pair between reach and Kimi's own process.
//!
//! Without a target, the model's commands run here as the same user. They could connect to any
//! socket that has a name. This one has none, `/proc` cannot reopen it, and they do not inherit it.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use command_fds::{CommandFdExt, FdMapping};
use reach_broker::outages::WATCH_INTERVAL;
use reach_transport::lock;

use super::protocol;
use crate::Operator;

/// Node marks the descriptors below 16 close-on-exec as it starts, and not all of those above.
const DESCRIPTOR: RawFd = 9;
const DESCRIPTOR_VARIABLE: &str = reach_base::env::REACH_OPERATOR_FD.name;

pub(crate) struct Channel {
    kimis_end: UnixStream,
    server: Option<JoinHandle<io::Result<()>>>,
}

impl Channel {
    pub fn open(operator: Arc<dyn Operator>) -> io::Result<Self> {
        let (our_end, kimis_end) = UnixStream::pair()?;
        let server = std::thread::Builder::new().spawn(move || serve(&operator, &our_end))?;
        Ok(Self { kimis_end, server: Some(server) })
    }

    pub fn offer_to(&self, node: &mut Command) -> io::Result<()> {
        let mapping =
            FdMapping { parent_fd: self.kimis_end.try_clone()?.into(), child_fd: DESCRIPTOR };
        node.env(DESCRIPTOR_VARIABLE, DESCRIPTOR.to_string());
        node.fd_mappings(vec![mapping]).map(drop).map_err(io::Error::other)
    }
}

impl Drop for Channel {
    /// Waits for a call that is under way, so that quitting Kimi does not cut a rewind short.
    fn drop(&mut self) {
        let _ = self.kimis_end.shutdown(Shutdown::Both);
        if let Some(server) = self.server.take() {
            let _ = server.join();
        }
    }
}

fn serve(operator: &Arc<dyn Operator>, socket: &UnixStream) -> io::Result<()> {
    let writer = Arc::new(Mutex::new(socket.try_clone()?));
    let (source, sink) = (operator.clone(), Arc::downgrade(&writer));
    std::thread::Builder::new().spawn(move || bring_news(&*source, &sink))?;
    for line in BufReader::new(socket).split(b'\n') {
        let response = protocol::respond(&**operator, &line?);
        lock(&writer).write_all(format!("{response}\n").as_bytes())?;
    }
    Ok(())
}

fn bring_news(operator: &dyn Operator, writer: &Weak<Mutex<UnixStream>>) {
    while let Some(writer) = writer.upgrade() {
        if let Some(news) = operator.news() {
            let _ = lock(&writer).write_all(format!("{}\n", protocol::news(&news)).as_bytes());
        }
        drop(writer);
        std::thread::sleep(WATCH_INTERVAL);
    }
}
