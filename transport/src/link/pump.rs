//! The thread that owns an ssh2 session, and copies between its channels and pipes.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::net::TcpStream;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::ioctl_fionbio;
use ssh2::{ErrorCode, Session};

use super::piped::{PipedChannel, Shared, Stage, WOULD_BLOCK};
use super::wire::Wire;
use super::{
    Channel, Link, MISSED_PINGS_ALLOWED, NotReady, OpenError, PING_INTERVAL, PROHIBITED, Tunnel,
};
use crate::{ConnectError, ConnectErrorKind, Forward};

const CHANNEL_REFUSED: ErrorCode = ErrorCode::Session(libssh2_sys::LIBSSH2_ERROR_CHANNEL_FAILURE);
const CHUNK: usize = 128 * 1024;
/// Input waits in its pipe while this much is still to be sent.
const MOST_UNSENT: usize = 512 * 1024;

struct Request {
    /// Without one, the channel is for a shell.
    tunnel: Option<Forward>,
    /// Gets the new channel, or `None` when the server refuses it.
    answer: mpsc::Sender<Option<Channel>>,
}

pub(super) fn start(
    session: Session,
    socket: TcpStream,
    name: String,
) -> io::Result<Arc<dyn Link>> {
    let (bell_reader, bell) = io::pipe()?;
    ioctl_fionbio(&bell_reader, true)?;
    ioctl_fionbio(&bell, true)?;
    let shared = Arc::new(Shared { alive: true.into(), was_refused_a_tunnel: false.into(), bell });
    let (requests, inbox) = mpsc::channel();
    let link = Arc::new(Ssh2Link { name, requests, shared: shared.clone() });
    std::thread::spawn(move || {
        if let Ok(wire) = Wire::attach(&session, socket) {
            let mut pump = Pump {
                channels: Vec::new(),
                session,
                wire,
                shared: shared.clone(),
                bell: bell_reader,
                inbox,
                opening: VecDeque::new(),
            };
            let _ = pump.run();
            // Before any pipe closes, so that whoever sees one close finds the link dead.
            shared.alive.store(false, Relaxed);
            pump.wire.close();
        }
        shared.alive.store(false, Relaxed);
    });
    Ok(link)
}

struct Ssh2Link {
    name: String,
    requests: mpsc::Sender<Request>,
    shared: Arc<Shared>,
}

impl Ssh2Link {
    fn error(&self, detail: &str) -> ConnectError {
        ConnectError::new(ConnectErrorKind::Other, &self.name, detail)
    }

    fn request(&self, tunnel: Option<Forward>) -> Result<Option<Channel>, mpsc::RecvError> {
        let (answer, answered) = mpsc::channel();
        let _ = self.requests.send(Request { tunnel, answer });
        self.shared.wake();
        answered.recv()
    }
}

impl Link for Ssh2Link {
    fn open_tunnel(&self, forward: &Forward) -> io::Result<Tunnel> {
        let channel = self.request(Some(forward.clone())).ok().flatten();
        let Channel { stdin, stdout, handle, .. } =
            channel.ok_or(io::ErrorKind::ConnectionRefused)?;
        Ok(Tunnel { reader: stdout, writer: stdin, _handle: Some(handle) })
    }

    fn was_refused_a_tunnel(&self) -> bool {
        self.shared.was_refused_a_tunnel.load(Relaxed)
    }

    fn open(&self) -> Result<Channel, OpenError> {
        match self.request(None) {
            Ok(Some(channel)) => Ok(channel),
            Ok(None) => Err(OpenError::Refused(self.error("the server refuses to open a session"))),
            Err(_) => Err(OpenError::Failed(self.error("the connection closed"))),
        }
    }

    fn explain(&self, not_ready: &NotReady) -> OpenError {
        OpenError::Failed(match self.is_alive() {
            true => super::no_shell(&self.name, not_ready),
            false => self.error("the connection closed"),
        })
    }

    fn is_alive(&self) -> bool {
        self.shared.alive.load(Relaxed)
    }

    fn close(&self) {
        self.shared.alive.store(false, Relaxed);
        self.shared.wake();
    }
}

struct Pump {
    channels: Vec<PipedChannel>,
    session: Session,
    wire: Wire,
    shared: Arc<Shared>,
    bell: PipeReader,
    inbox: mpsc::Receiver<Request>,
    /// libssh2 opens one channel at a time.
    opening: VecDeque<Request>,
}

impl Pump {
    fn run(&mut self) -> io::Result<()> {
        self.session.set_keepalive(true, 2);
        let (mut missed_pings, mut next_ping) = (0, Instant::now() + PING_INTERVAL);
        let mut buffer = vec![0; CHUNK];
        while self.shared.alive.load(Relaxed) {
            // What arrived before the link closed is still delivered.
            let arrived = self.wire.fill();
            if let Ok(true) = arrived {
                (missed_pings, next_ping) = (0, Instant::now() + PING_INTERVAL);
            } else if Instant::now() >= next_ping {
                (missed_pings, next_ping) = (missed_pings + 1, Instant::now() + PING_INTERVAL);
                if missed_pings > MISSED_PINGS_ALLOWED {
                    return Err(io::ErrorKind::TimedOut.into());
                }
                let _ = self.session.keepalive_send();
            }
            // A call for one channel may take in packets for another that has had its turn.
            let unread = self.wire.unread();
            let mut progressed = self.open_next()?;
            let may_send = self.wire.unsent() < MOST_UNSENT;
            for piped in &mut self.channels {
                progressed |= piped.advance(&mut buffer, may_send)?;
            }
            self.channels.retain(|piped| piped.stage != Stage::Closed);
            self.wire.flush()?;
            arrived?;
            self.wait(if progressed || self.wire.unread() != unread {
                Instant::now()
            } else {
                next_ping
            });
        }
        let _ = self.session.disconnect(None, "", None);
        self.wire.flush()
    }

    fn open_next(&mut self) -> io::Result<bool> {
        self.opening.extend(self.inbox.try_iter());
        let Some(request) = self.opening.front() else { return Ok(false) };
        let (opened, stage) = match &request.tunnel {
            Some(to) => {
                (self.session.channel_direct_tcpip(&to.host, to.port, None), Stage::Running)
            }
            None => (self.session.channel_session(), Stage::Starting),
        };
        let channel = match opened {
            Err(error) if error.code() == WOULD_BLOCK => return Ok(false),
            Err(error) if error.code() == CHANNEL_REFUSED => {
                let is_prohibited =
                    request.tunnel.is_some() && error.message().contains(PROHIBITED);
                self.shared.was_refused_a_tunnel.fetch_or(is_prohibited, Relaxed);
                None
            }
            // Without descriptors to spare, this is as good as a refusal.
            opened => {
                PipedChannel::new(opened?, stage, &self.shared).ok().map(|(piped, channel)| {
                    self.channels.push(piped);
                    channel
                })
            }
        };
        let _ = request.answer.send(channel);
        self.opening.pop_front();
        Ok(true)
    }

    fn wait(&mut self, until: Instant) {
        let unsent = self.wire.unsent();
        let on_socket = if unsent > 0 { PollFlags::IN | PollFlags::OUT } else { PollFlags::IN };
        let mut polled =
            vec![PollFd::new(&self.bell, PollFlags::IN), PollFd::new(&self.wire.socket, on_socket)];
        let mut inputs = Vec::new();
        for (index, piped) in self.channels.iter().enumerate() {
            if let Some(input) =
                piped.input.as_ref().filter(|_| piped.wants_input() && unsent < MOST_UNSENT)
            {
                inputs.push((index, polled.len()));
                polled.push(PollFd::new(input, PollFlags::IN));
            }
            let blocked = piped.outputs.iter().filter(|output| !output.pending.is_empty());
            polled.extend(blocked.map(|output| PollFd::new(&output.pipe, PollFlags::OUT)));
        }
        let limit = Timespec::try_from(until.saturating_duration_since(Instant::now())).ok();
        let _ = rustix::event::poll(&mut polled, limit.as_ref());
        let ready: Vec<_> = polled.iter().map(|polled| !polled.revents().is_empty()).collect();
        if ready[0] {
            let _ = self.bell.read(&mut [0; 256]);
        }
        for (piped, slot) in inputs {
            self.channels[piped].input_is_ready = ready[slot];
        }
    }
}
