//! A socket pair between reach and Kimi's own process.
//!
//! Without a target, the model's commands run here as the same user. They could connect to any
//! socket that has a name. This one has none, `/proc` cannot reopen it, and they do not inherit it.

use std::io::{self, BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::{Arc, Mutex, Weak};
use std::thread::JoinHandle;

use reach_broker::outages::WATCH_INTERVAL;
use reach_transport::lock;

use super::{Operator, protocol};

/// Node marks the descriptors below 16 close-on-exec as it starts, and not all of those above.
const DESCRIPTOR: RawFd = 9;
const DESCRIPTOR_VARIABLE: &str = reach_base::env::REACH_OPERATOR_FD.name;

pub(crate) struct Channel {
    kimis_end: Arc<UnixStream>,
    server: Option<JoinHandle<io::Result<()>>>,
}

impl Channel {
    pub fn open(operator: Arc<dyn Operator>) -> io::Result<Self> {
        let (our_end, kimis_end) = UnixStream::pair()?;
        let server = std::thread::Builder::new().spawn(move || serve(&operator, &our_end))?;
        Ok(Self { kimis_end: Arc::new(kimis_end), server: Some(server) })
    }

    pub fn offer_to(&self, node: &mut Command) {
        let socket = self.kimis_end.clone();
        let inherit = move || {
            // SAFETY: both calls take only numbers. `dup2` onto itself would keep close-on-exec.
            let failed = unsafe {
                libc::dup2(socket.as_raw_fd(), DESCRIPTOR) < 0
                    || libc::fcntl(DESCRIPTOR, libc::F_SETFD, 0) < 0
            };
            if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
        };
        node.env(DESCRIPTOR_VARIABLE, DESCRIPTOR.to_string());
        // SAFETY: `inherit` neither allocates nor locks.
        unsafe { node.pre_exec(inherit) };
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
