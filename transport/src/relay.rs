//! Carries one job over a worker's channel: its line and input out, its output and status back.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use crate::frame::{Piece, Scanner};
use crate::link::{Channel, Handle, MISSED_PINGS_ALLOWED, PING_INTERVAL, wait_for};
use crate::worker::{parse_number, read_some};
use crate::{Cancel, Finished, lock};

const CHUNK: usize = 256 * 1024;
const RELEASE_LIMIT: Duration = Duration::from_millis(1500);

pub(crate) enum Ending {
    Finished(Finished),
    /// The channel closed before it had the whole line, so nothing ran.
    Unsent,
    Cut,
    Stalled,
    Cancelled,
    /// Nobody reads the output any more.
    Unread,
    /// The output cannot be written here, as on a full disk.
    Unwritable(io::Error),
}

impl Ending {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Finished(_) => "finished",
            Self::Unsent => "unsent",
            Self::Cut => "cut",
            Self::Stalled => "stalled",
            Self::Cancelled => "cancelled",
            Self::Unread => "unread",
            Self::Unwritable(_) => "unwritable",
        }
    }
}

/// What is left of a channel after its job. Background processes may still write to it.
pub(crate) struct Spent {
    stdin: Option<Arc<File>>,
    outputs: [File; 2],
    pub handle: Arc<dyn Handle>,
}

impl Spent {
    /// Lets a channel that awaits its release close, and waits a little for that.
    pub fn release(&mut self) {
        let _ = self.stdin.take().map(|stdin| (&*stdin).write(b"\n"));
        let started = Instant::now();
        self.drain(|| started.elapsed() > RELEASE_LIMIT);
    }

    /// Discards output until the channel closes, which spares `server &` a SIGPIPE.
    pub fn drain(&mut self, evicted: impl Fn() -> bool) {
        self.stdin = None;
        let mut open = [true; 2];
        let mut buffer = [0; 16 * 1024];
        while open != [false; 2] && !evicted() {
            let wanted = [0, 1].map(|i| open[i].then(|| (self.outputs[i].as_fd(), PollFlags::IN)));
            let events = wait_for(wanted, Some(Duration::from_secs(1)));
            for index in (0..2).filter(|&index| events[index]) {
                open[index] = read_some(&self.outputs[index], &mut buffer) > 0;
            }
        }
    }
}

/// The job's side of the relay.
pub(crate) struct Ends<'a> {
    pub input: Option<&'a File>,
    pub outputs: [&'a File; 2],
    pub cancel: &'a Cancel,
    /// Watch for a stall here, because the link has no keepalive of its own.
    pub pings: bool,
}

/// What `Cancel` closes from another thread, even while the relay is blocked on a slow reader.
struct Closable {
    stdin: Option<Arc<File>>,
    _wake: PipeWriter,
    /// Only for a job with input, to which the end of stdin means nothing special.
    abort: Option<Arc<dyn Handle>>,
}

type Shared = Arc<Mutex<Option<Closable>>>;

fn stop(shared: &Shared) {
    if let Some(handle) = lock(shared).take().and_then(|closable| closable.abort) {
        handle.abort();
    }
}

pub(crate) fn relay(channel: Channel, token: &str, line: Vec<u8>, ends: &Ends) -> (Ending, Spent) {
    let Channel { stdin, stdout, stderr, handle } = channel;
    let mut spent = Spent { stdin: None, outputs: [stdout, stderr], handle: handle.clone() };
    let Ok((woken, wake)) = io::pipe() else { return (Ending::Unsent, spent) };
    let shared: Shared = Arc::new(Mutex::new(Some(Closable {
        stdin: Some(Arc::new(stdin)),
        _wake: wake,
        abort: ends.input.map(|_| handle),
    })));
    ends.cancel.on_cancel({
        let shared = shared.clone();
        move || stop(&shared)
    });
    let mut relay = Relay {
        ends,
        shared: &shared,
        input: ends.input,
        unsent: line,
        line_is_sent: false,
        scanners: [Scanner::new(token), Scanner::new(token)],
        open: [true; 2],
        status: None,
        report: Vec::new(),
        write_error: None,
    };
    let ending = relay.run(&spent.outputs, &woken);
    match ending {
        Ending::Finished(_) => spent.stdin = lock(&shared).take().and_then(|shared| shared.stdin),
        _ => stop(&shared),
    }
    (ending, spent)
}

struct Relay<'a> {
    ends: &'a Ends<'a>,
    shared: &'a Shared,
    input: Option<&'a File>,
    unsent: Vec<u8>,
    line_is_sent: bool,
    scanners: [Scanner; 2],
    /// Streams that have shown neither their trailer nor their end.
    open: [bool; 2],
    status: Option<u8>,
    report: Vec<u8>,
    write_error: Option<io::Error>,
}

impl Relay<'_> {
    fn run(&mut self, outputs: &[File; 2], woken: &impl AsFd) -> Ending {
        let mut buffer = vec![0; CHUNK];
        let (mut missed_pings, mut next_ping) = (0, Instant::now() + PING_INTERVAL);
        while self.open != [false; 2] {
            let Some(stdin) = lock(self.shared).as_ref().map(|shared| shared.stdin.clone()) else {
                return Ending::Cancelled;
            };
            let sending = stdin.filter(|_| !self.unsent.is_empty());
            let readable = |i: usize| self.open[i].then(|| (outputs[i].as_fd(), PollFlags::IN));
            let input = self.input.filter(|_| self.unsent.is_empty());
            let events = wait_for(
                [
                    readable(0),
                    readable(1),
                    sending.as_ref().map(|stdin| (stdin.as_fd(), PollFlags::OUT)),
                    input.map(|input| (input.as_fd(), PollFlags::IN)),
                    Some((woken.as_fd(), PollFlags::IN)),
                ],
                self.ends.pings.then(|| next_ping.saturating_duration_since(Instant::now())),
            );
            if let Some(stdin) = sending.filter(|_| events[2]) {
                self.send(&stdin);
            }
            if let Some(input) = input.filter(|_| events[3]) {
                self.read_input(input, &mut buffer);
            }
            for index in (0..2).filter(|&index| events[index]) {
                let length = read_some(&outputs[index], &mut buffer);
                self.deliver(index, &buffer[..length]);
                (missed_pings, next_ping) = (0, Instant::now() + PING_INTERVAL);
            }
            match self.write_error.take() {
                Some(error) if has_no_reader(&error) => return Ending::Unread,
                Some(error) => return Ending::Unwritable(error),
                None => {}
            }
            if self.ends.pings && Instant::now() >= next_ping {
                (missed_pings, next_ping) = (missed_pings + 1, Instant::now() + PING_INTERVAL);
                if missed_pings > MISSED_PINGS_ALLOWED {
                    return Ending::Stalled;
                }
                if self.ends.input.is_none() && self.unsent.is_empty() {
                    self.unsent.push(b'\n');
                }
            }
        }
        match self.status {
            _ if self.ends.cancel.is_cancelled() => Ending::Cancelled,
            _ if !self.line_is_sent => Ending::Unsent,
            Some(status) => {
                Ending::Finished(Finished { status, report: std::mem::take(&mut self.report) })
            }
            None => Ending::Cut,
        }
    }

    fn send(&mut self, mut stdin: &File) {
        match stdin.write(&self.unsent) {
            Ok(sent) => {
                self.unsent.drain(..sent);
                self.line_is_sent |= self.unsent.is_empty();
            }
            Err(error) if is_transient(&error) => {}
            Err(_) => {
                self.unsent.clear();
                self.input = None;
            }
        }
    }

    fn read_input(&mut self, input: &File, buffer: &mut [u8]) {
        let length = read_some(input, &mut buffer[..64 * 1024]);
        self.unsent.extend_from_slice(&buffer[..length]);
        if length == 0 {
            self.input = None;
            if let Some(shared) = lock(self.shared).as_mut() {
                shared.stdin = None;
            }
        }
    }

    fn deliver(&mut self, index: usize, chunk: &[u8]) {
        self.open[index] = !chunk.is_empty();
        self.scanners[index].feed(chunk, |piece| match piece {
            _ if !self.open[index] => {}
            Piece::Output(bytes) => {
                if let Err(error) = write_all(self.ends.outputs[index], bytes) {
                    self.write_error = Some(error);
                }
            }
            Piece::Notice([b'g', report @ ..]) => self.report = report.to_vec(),
            Piece::Notice([b'x', digits @ ..]) => {
                self.open[index] = false;
                // ksh reports signal n as 256+n.
                let fit = |status| u8::try_from(status).unwrap_or(128 | status as u8);
                self.status = parse_number(digits).map(fit);
            }
            Piece::Notice(_) => {}
        });
    }
}

fn has_no_reader(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// The descriptor belongs to another process, which may have made it non-blocking.
fn write_all(mut output: &File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match output.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(error) if is_transient(&error) => {
                wait_for([Some((output.as_fd(), PollFlags::OUT))], None);
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
