//! The thread that owns an ssh2 session, and copies between its channels and pipes.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::ioctl_fionbio;
use ssh2::{ErrorCode, Session};

use super::wire::Wire;
use super::{
    Channel, Handle, Link, MISSED_PINGS_ALLOWED, OpenError, PING_INTERVAL, REMOTE_COMMAND,
};
use crate::worker::NotReady;
use crate::{ConnectError, ConnectErrorKind};

const WOULD_BLOCK: ErrorCode = ErrorCode::Session(libssh2_sys::LIBSSH2_ERROR_EAGAIN);
const CHANNEL_REFUSED: ErrorCode = ErrorCode::Session(libssh2_sys::LIBSSH2_ERROR_CHANNEL_FAILURE);
const CHUNK: usize = 128 * 1024;
/// Input waits in its pipe while this much is still to be sent.
const MOST_UNSENT: usize = 512 * 1024;

/// Gets the new channel, or `None` when the server refuses it.
type Request = mpsc::Sender<Option<Channel>>;

struct Shared {
    alive: AtomicBool,
    bell: PipeWriter,
}

impl Shared {
    fn wake(&self) {
        let _ = (&self.bell).write(&[0]);
    }
}

pub(super) fn start(
    session: Session,
    socket: TcpStream,
    name: String,
) -> io::Result<Arc<dyn Link>> {
    let (bell_reader, bell) = io::pipe()?;
    ioctl_fionbio(&bell_reader, true)?;
    ioctl_fionbio(&bell, true)?;
    let shared = Arc::new(Shared { alive: AtomicBool::new(true), bell });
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
}

impl Link for Ssh2Link {
    fn open(&self) -> Result<Channel, OpenError> {
        let (request, answer) = mpsc::channel();
        let _ = self.requests.send(request);
        self.shared.wake();
        match answer.recv() {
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

struct Abort {
    wanted: Arc<AtomicBool>,
    shared: Arc<Shared>,
}

impl Handle for Abort {
    fn abort(&self) {
        self.wanted.store(true, Relaxed);
        self.shared.wake();
    }
}

impl Drop for Abort {
    fn drop(&mut self) {
        self.abort();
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
        let channel = match self.session.channel_session() {
            Err(error) if error.code() == WOULD_BLOCK => return Ok(false),
            Err(error) if error.code() == CHANNEL_REFUSED => None,
            // Without descriptors to spare, this is as good as a refusal.
            opened => PipedChannel::new(opened?, &self.shared).ok().map(|(piped, channel)| {
                self.channels.push(piped);
                channel
            }),
        };
        let _ = request.send(channel);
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

#[derive(PartialEq, Eq)]
enum Stage {
    Starting,
    Running,
    Closing,
    Closed,
}

struct Output {
    pipe: PipeWriter,
    /// While this holds anything, the channel is not read, and its window stops the sender.
    pending: Vec<u8>,
}

/// One ssh channel, and the near ends of its three pipes.
struct PipedChannel {
    channel: ssh2::Channel,
    stage: Stage,
    input: Option<PipeReader>,
    input_is_ready: bool,
    unsent: Vec<u8>,
    sent_eof: bool,
    outputs: Vec<Output>,
    aborted: Arc<AtomicBool>,
}

impl PipedChannel {
    fn new(channel: ssh2::Channel, shared: &Arc<Shared>) -> io::Result<(Self, Channel)> {
        let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
        ioctl_fionbio(&stdin.0, true)?;
        for writer in [&stdin.1, &stdout.1, &stderr.1] {
            ioctl_fionbio(writer, true)?;
        }
        super::widen(&stdout.0);
        let aborted = Arc::new(AtomicBool::new(false));
        let far = Channel {
            stdin: File::from(OwnedFd::from(stdin.1)),
            stdout: File::from(OwnedFd::from(stdout.0)),
            stderr: File::from(OwnedFd::from(stderr.0)),
            handle: Arc::new(Abort { wanted: aborted.clone(), shared: shared.clone() }),
        };
        let near = Self {
            channel,
            stage: Stage::Starting,
            input: Some(stdin.0),
            input_is_ready: false,
            unsent: Vec::new(),
            sent_eof: false,
            outputs: [stdout.1, stderr.1].map(|pipe| Output { pipe, pending: Vec::new() }).into(),
            aborted,
        };
        Ok((near, far))
    }

    fn wants_input(&self) -> bool {
        self.stage == Stage::Running && self.unsent.is_empty()
    }

    /// Does what can be done without waiting, and says whether that was anything.
    fn advance(&mut self, buffer: &mut [u8], may_send: bool) -> io::Result<bool> {
        let next = match self.stage {
            Stage::Starting if self.aborted.load(Relaxed) || self.channel.eof() => Stage::Closing,
            Stage::Starting => match self.channel.exec(REMOTE_COMMAND) {
                Err(error) if error.code() == WOULD_BLOCK => return Ok(false),
                Err(_) => Stage::Closing,
                Ok(()) => Stage::Running,
            },
            Stage::Running => {
                let sent = may_send && self.send(buffer);
                let received = self.receive(buffer)?;
                let is_drained = self.outputs.iter().all(|output| output.pending.is_empty());
                if !(self.aborted.load(Relaxed) || is_drained && self.channel.eof()) {
                    return Ok(sent || received);
                }
                Stage::Closing
            }
            Stage::Closing | Stage::Closed => {
                self.input = None;
                // Otherwise the pipes stay open until the server has freed the channel.
                if self.aborted.load(Relaxed) {
                    self.outputs.clear();
                }
                match self.channel.close() {
                    Err(error) if error.code() == WOULD_BLOCK => return Ok(false),
                    _ => Stage::Closed,
                }
            }
        };
        self.stage = next;
        Ok(true)
    }

    fn send(&mut self, buffer: &mut [u8]) -> bool {
        if std::mem::take(&mut self.input_is_ready)
            && let Some(input) = &mut self.input
        {
            match input.read(buffer) {
                Ok(length @ 1..) => self.unsent.extend_from_slice(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                _ => self.input = None,
            }
        }
        if self.unsent.is_empty() {
            if self.input.is_none() && !self.sent_eof {
                self.sent_eof =
                    !self.channel.send_eof().is_err_and(|error| error.code() == WOULD_BLOCK);
            }
            return false;
        }
        match self.channel.write(&self.unsent) {
            Ok(sent) => self.unsent.drain(..sent).len() > 0,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => false,
            Err(_) => {
                self.unsent.clear();
                self.input.take().is_some()
            }
        }
    }

    fn receive(&mut self, buffer: &mut [u8]) -> io::Result<bool> {
        let mut progressed = false;
        for (stream, output) in (0..).zip(&mut self.outputs) {
            // Even an empty read lets libssh2 answer the server's keepalives.
            let room = if output.pending.is_empty() { buffer.len() } else { 0 };
            let length = match self.channel.stream(stream).read(&mut buffer[..room]) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                read => read?,
            };
            let bytes = if room > 0 { &buffer[..length] } else { &output.pending[..] };
            if bytes.is_empty() {
                continue;
            }
            let written = match output.pipe.write(bytes) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
                written => written.unwrap_or(bytes.len()),
            };
            output.pending = bytes[written..].to_vec();
            progressed |= length + written > 0;
        }
        Ok(progressed)
    }
}
