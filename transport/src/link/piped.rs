//! One ssh2 channel, and the pipes through which other threads use it.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rustix::io::ioctl_fionbio;
use ssh2::ErrorCode;

use super::{Channel, Handle, REMOTE_COMMAND};

pub(super) const WOULD_BLOCK: ErrorCode = ErrorCode::Session(libssh2_sys::LIBSSH2_ERROR_EAGAIN);

/// What the threads that use a session have in common with the one that owns it.
pub(super) struct Shared {
    pub alive: AtomicBool,
    pub was_refused_a_tunnel: AtomicBool,
    pub bell: PipeWriter,
}

impl Shared {
    pub fn wake(&self) {
        let _ = (&self.bell).write(&[0]);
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

#[derive(PartialEq, Eq)]
pub(super) enum Stage {
    Starting,
    Running,
    Closing,
    Closed,
}

pub(super) struct Output {
    pub pipe: PipeWriter,
    /// While this holds anything, the channel is not read, and its window stops the sender.
    pub pending: Vec<u8>,
}

/// One ssh channel, and the near ends of its three pipes.
pub(super) struct PipedChannel {
    channel: ssh2::Channel,
    pub stage: Stage,
    pub input: Option<PipeReader>,
    pub input_is_ready: bool,
    unsent: Vec<u8>,
    sent_eof: bool,
    pub outputs: Vec<Output>,
    aborted: Arc<AtomicBool>,
}

impl PipedChannel {
    pub fn new(
        channel: ssh2::Channel,
        stage: Stage,
        shared: &Arc<Shared>,
    ) -> io::Result<(Self, Channel)> {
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
            stage,
            input: Some(stdin.0),
            input_is_ready: false,
            unsent: Vec::new(),
            sent_eof: false,
            outputs: [stdout.1, stderr.1].map(|pipe| Output { pipe, pending: Vec::new() }).into(),
            aborted,
        };
        Ok((near, far))
    }

    pub fn wants_input(&self) -> bool {
        self.stage == Stage::Running && self.unsent.is_empty()
    }

    /// Does what can be done without waiting, and says whether that was anything.
    pub fn advance(&mut self, buffer: &mut [u8], may_send: bool) -> io::Result<bool> {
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
