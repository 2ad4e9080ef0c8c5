//! Carries one line over a worker's channel: the line and the job's input out, its output back.

use std::fs::File;
use std::io::{self, PipeWriter, Write};
use std::ops::Range;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rustix::event::PollFlags;

use crate::delivery::{Delivery, is_transient};
use crate::frame::{Piece, Scanner};
use crate::link::{Channel, Handle, MISSED_PINGS_ALLOWED, PING_INTERVAL, read_some, wait_for};
use crate::quarantine::Quarantine;
use crate::spent::Spent;
use crate::worker::parse_number;
use crate::{Cancel, Finished, lock};

const CHUNK: usize = 256 * 1024;

#[derive(Debug)]
pub(crate) enum Ending {
    Finished(Finished),
    /// The channel closed before it had the whole line, so the line did nothing.
    Unsent,
    /// The target has made sure that the job never starts.
    NeverStarted,
    /// The target no longer has the job.
    Gone,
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
            Self::NeverStarted => "never started",
            Self::Gone => "gone",
            Self::Cut => "cut",
            Self::Stalled => "stalled",
            Self::Cancelled => "cancelled",
            Self::Unread => "unread",
            Self::Unwritable(_) => "unwritable",
        }
    }

    pub fn is_broken(&self) -> bool {
        matches!(self, Self::Cut | Self::Stalled)
    }
}

/// What a line asks of its worker.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Starts,
    /// Sends the output of a job whose own channel is lost.
    Follows,
}

/// The job's side of the relay.
pub(crate) struct Ends<'a> {
    pub role: Role,
    pub input: Option<&'a File>,
    pub cancel: &'a Cancel,
    /// Watch for a stall here, because the link has no keepalive of its own.
    pub pings: bool,
    /// A launcher shares the stderr, and the job can be resumed.
    pub doubts_stderr: bool,
    /// Gets the channel's stdin as soon as further lines may be written to it.
    pub on_sent: &'a dyn Fn(&Arc<File>),
}

/// What `Cancel` closes from another thread, even while the relay is blocked on a slow reader.
struct Closable {
    stdin: Option<Arc<File>>,
    takes_orders: bool,
    _wake: PipeWriter,
    /// Only for a job with input, to which the end of stdin means nothing special.
    abort: Option<Arc<dyn Handle>>,
}

type Shared = Arc<Mutex<Option<Closable>>>;

fn stop(shared: &Shared) {
    let Some(closable) = lock(shared).take() else { return };
    if let Some(stdin) = closable.stdin.filter(|_| closable.takes_orders) {
        let _ = (&*stdin).write(b"stop\n");
    }
    if let Some(handle) = closable.abort {
        handle.abort();
    }
}

pub(crate) struct Relayed {
    pub ending: Ending,
    pub spent: Spent,
    /// Whether the job was found on the target.
    pub has_followed: bool,
}

pub(crate) fn relay(
    channel: Channel,
    token: &str,
    line: Vec<u8>,
    ends: &Ends,
    delivery: &mut Delivery,
) -> Relayed {
    let Channel { stdin, stdout, stderr, handle } = channel;
    let mut spent = Spent::new([stdout, stderr], handle.clone(), token);
    let Ok((woken, wake)) = io::pipe() else {
        return Relayed { ending: Ending::Unsent, spent, has_followed: false };
    };
    let shared: Shared = Arc::new(Mutex::new(Some(Closable {
        stdin: Some(Arc::new(stdin)),
        takes_orders: false,
        _wake: wake,
        abort: ends.input.map(|_| handle),
    })));
    ends.cancel.on_cancel({
        let shared = shared.clone();
        move || stop(&shared)
    });
    let window = if ends.role == Role::Starts { 0..u64::MAX } else { 0..0 };
    let mut relay = Relay {
        ends,
        shared: &shared,
        delivery,
        input: ends.input,
        unsent: line,
        line_is_sent: false,
        scanners: [Scanner::new(token), Scanner::new(token)],
        windows: [window.clone(), window],
        quarantine: Quarantine::default(),
        closed: [false; 2],
        verdict: None,
        has_followed: false,
        makes_way: false,
    };
    let ending = relay.run(&spent.outputs, &woken);
    spent.has_made_way = relay.makes_way;
    match ending {
        Ending::Finished(_) => spent.stdin = lock(&shared).take().and_then(|shared| shared.stdin),
        // Whether the job goes on is not decided here.
        Ending::Cut | Ending::Stalled => drop(lock(&shared).take()),
        _ => stop(&shared),
    }
    Relayed { ending, spent, has_followed: relay.has_followed }
}

struct Relay<'a, 'b> {
    ends: &'a Ends<'a>,
    shared: &'a Shared,
    delivery: &'a mut Delivery<'b>,
    input: Option<&'a File>,
    unsent: Vec<u8>,
    line_is_sent: bool,
    scanners: [Scanner; 2],
    /// The offsets, in the job's streams, of the bytes that come next.
    windows: [Range<u64>; 2],
    quarantine: Quarantine,
    closed: [bool; 2],
    verdict: Option<Ending>,
    has_followed: bool,
    makes_way: bool,
}

impl Relay<'_, '_> {
    fn awaits(&self, stream: usize) -> bool {
        // A follower's verdict comes on stdout, even after that stream's trailer.
        let is_wanted = self.delivery.open[stream] || stream == 0 && self.delivery.open[1];
        is_wanted && !self.closed[stream] && self.verdict.is_none()
    }

    fn run(&mut self, outputs: &[File; 2], woken: &impl AsFd) -> Ending {
        let mut buffer = vec![0; CHUNK];
        let (mut missed_pings, mut next_ping) = (0, Instant::now() + PING_INTERVAL);
        while self.awaits(0) || self.awaits(1) {
            let Some(stdin) = lock(self.shared).as_ref().map(|shared| shared.stdin.clone()) else {
                return Ending::Cancelled;
            };
            let sending = stdin.filter(|_| !self.unsent.is_empty());
            let readable = |i: usize| self.awaits(i).then(|| (outputs[i].as_fd(), PollFlags::IN));
            let input = self.input.filter(|_| self.unsent.is_empty());
            let wake_at = self
                .ends
                .pings
                .then_some(next_ping)
                .into_iter()
                .chain(self.quarantine.next_due())
                .min();
            let events = wait_for(
                [
                    readable(0),
                    readable(1),
                    sending.as_ref().map(|stdin| (stdin.as_fd(), PollFlags::OUT)),
                    input.map(|input| (input.as_fd(), PollFlags::IN)),
                    Some((woken.as_fd(), PollFlags::IN)),
                ],
                wake_at.map(|at| at.saturating_duration_since(Instant::now())),
            );
            if let Some(stdin) = sending.filter(|_| events[2]) {
                self.send(&stdin);
            }
            if let Some(input) = input.filter(|_| events[3]) {
                self.read_input(input, &mut buffer);
            }
            for index in (0..2).filter(|&index| events[index]) {
                let length = read_some(&outputs[index], &mut buffer);
                match length {
                    0 => self.closed[index] = true,
                    _ if index == 1 && self.ends.doubts_stderr => {
                        self.quarantine.admit(&buffer[..length])
                    }
                    _ => self.receive(index, &buffer[..length]),
                }
                (missed_pings, next_ping) = (0, Instant::now() + PING_INTERVAL);
            }
            while let Some(chunk) = self.quarantine.release() {
                self.receive(1, &chunk);
            }
            match self.delivery.write_error.take() {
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
        match self.delivery.finished().filter(|_| self.delivery.open == [false; 2]) {
            _ if self.ends.cancel.is_cancelled() => Ending::Cancelled,
            _ if !self.line_is_sent => Ending::Unsent,
            Some(finished) => Ending::Finished(finished),
            None => self.verdict.take().unwrap_or(Ending::Cut),
        }
    }

    fn send(&mut self, stdin: &Arc<File>) {
        match (&**stdin).write(&self.unsent) {
            Ok(sent) => drop(self.unsent.drain(..sent)),
            Err(error) if is_transient(&error) => return,
            Err(_) => {
                self.unsent.clear();
                self.input = None;
                return;
            }
        }
        if self.unsent.is_empty() && !std::mem::replace(&mut self.line_is_sent, true) {
            if self.ends.input.is_some() {
                return;
            }
            (self.ends.on_sent)(stdin);
            if let Some(shared) = lock(self.shared).as_mut() {
                shared.takes_orders = true;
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

    fn receive(&mut self, stream: usize, chunk: &[u8]) {
        let window = &mut self.windows[stream];
        self.scanners[stream].feed(chunk, |piece| match piece {
            Piece::Output(bytes) => {
                let length = (window.end - window.start).min(bytes.len() as u64);
                if length > 0 {
                    self.delivery.take(stream, window.start, &bytes[..length as usize]);
                    window.start += length;
                }
            }
            Piece::Notice([b'o', part @ ..]) => match parse_window(part) {
                Some(part) => *window = part,
                None => self.verdict = Some(Ending::Gone),
            },
            Piece::Notice(b"f") => self.has_followed = true,
            Piece::Notice(b"a") => self.makes_way = true,
            Piece::Notice(b"c") => self.verdict = Some(Ending::Cut),
            Piece::Notice(b"l") => self.verdict = Some(Ending::Gone),
            Piece::Notice(b"n") => self.verdict = Some(Ending::NeverStarted),
            Piece::Notice(_) => {}
        });
    }
}

/// `OFFSET,LENGTH`.
fn parse_window(text: &[u8]) -> Option<Range<u64>> {
    let mut numbers = text.split(|&byte| byte == b',').map(parse_number::<u64>);
    let (offset, length) = (numbers.next()??, numbers.next()??);
    Some(offset..offset.checked_add(length)?)
}

fn has_no_reader(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
}

#[cfg(test)]
mod tests;
