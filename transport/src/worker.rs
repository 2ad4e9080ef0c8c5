//! A channel on which the remote script has said that it is ready.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use crate::frame::{Piece, Scanner};
use crate::link::{Channel, NotReady, SHOW_MESSAGES_AFTER, read_some, wait_for};
use crate::scripts::{self, Bootstrap};

const MOST_NOISE_KEPT: usize = 4096;

pub(crate) struct Worker {
    pub channel: Channel,
    pub token: String,
    /// The worker's process id, which is also its group's where the target has `setsid`.
    pub pid: u32,
    /// Its channel stays open after the job until it is released; `server.sh` says why.
    pub awaits_release: bool,
    /// Its channel can take another worker after the job.
    pub is_reusable: bool,
    /// Whether the login environment was known when this worker started.
    pub has_prelude: bool,
    pub was_asked_to_keep: bool,
    /// Its job can outlive the channel.
    pub keeps: bool,
}

/// How a worker is started.
pub(crate) struct Start<'a> {
    pub bootstrap: Bootstrap<'a>,
    /// A command that the channel's shell has to start first, and that gives another shell.
    pub hop: Option<&'a [String]>,
    pub patience: Duration,
    /// If it takes long, the operator gets to see what the channel says meanwhile.
    pub shows_messages: bool,
}

/// What a channel has said while its worker starts.
#[derive(Default)]
struct Greeting {
    ready: [bool; 2],
    pid: u32,
    has_hopped: bool,
    is_dropbear: bool,
    keeps: bool,
    noise: Vec<u8>,
    unshown: Vec<u8>,
}

impl Greeting {
    fn take(&mut self, stream: usize, piece: Piece) {
        match piece {
            Piece::Notice([b'r', digits @ ..]) => {
                self.ready[stream] = true;
                self.pid = self.pid.max(parse_number(digits).unwrap_or(0));
            }
            Piece::Notice(b"h") => self.has_hopped = true,
            Piece::Notice(b"d") => self.is_dropbear = true,
            Piece::Notice(b"k") => self.keeps = true,
            Piece::Notice(_) => {}
            Piece::Output(bytes) => {
                for kept in [&mut self.noise, &mut self.unshown] {
                    kept.extend_from_slice(bytes);
                    kept.drain(..kept.len().saturating_sub(MOST_NOISE_KEPT));
                }
            }
        }
    }

    fn show_messages(&mut self) {
        let text = String::from_utf8_lossy(&std::mem::take(&mut self.unshown)).replace('\r', "");
        let _ = io::stderr().write_all(crate::text::printable(&text).as_bytes());
    }
}

impl Worker {
    /// Sends the script, and skips whatever banners and start-up files write before it answers.
    pub fn start(channel: Channel, start: &Start) -> Result<Self, NotReady> {
        let (token, began) = (crate::random_token(), Instant::now());
        let mut unsent = match start.hop {
            Some(launcher) => scripts::hop(&token, launcher),
            None => start.bootstrap.script(&token, None),
        };
        let mut scanners = [Scanner::new(&token), Scanner::new(&token)];
        let mut trailers = [Scanner::for_job(&token), Scanner::for_job(&token)];
        let (mut greeting, mut closed) = (Greeting::default(), [false; 2]);
        while greeting.ready != [true; 2] {
            let left = start.patience.saturating_sub(began.elapsed());
            if left.is_zero() || closed == [true; 2] {
                channel.handle.abort();
                return Err(NotReady { noise: greeting.noise, timed_out: left.is_zero() });
            }
            if start.shows_messages && began.elapsed() >= SHOW_MESSAGES_AFTER {
                greeting.show_messages();
            }
            if std::mem::take(&mut greeting.has_hopped) {
                let server = if greeting.is_dropbear { "dropbear" } else { "" };
                unsent = start.bootstrap.script(&token, Some(server));
            }
            let outputs = [&channel.stdout, &channel.stderr];
            let wanted =
                |index: usize| (!closed[index]).then(|| (outputs[index].as_fd(), PollFlags::IN));
            let input = (!unsent.is_empty()).then(|| (channel.stdin.as_fd(), PollFlags::OUT));
            let events =
                wait_for([wanted(0), wanted(1), input], Some(left.min(SHOW_MESSAGES_AFTER)));
            if events[2] {
                match (&channel.stdin).write(&unsent) {
                    Ok(sent) => drop(unsent.drain(..sent)),
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Err(_) => unsent.clear(),
                }
            }
            for index in (0..2).filter(|&index| events[index]) {
                let mut buffer = [0; 4096];
                let length = read_some(outputs[index], &mut buffer);
                closed[index] = length == 0;
                scanners[index].feed(&buffer[..length], |piece| match piece {
                    Piece::Output(bytes) => {
                        trailers[index].feed(bytes, |it| greeting.take(index, it))
                    }
                    notice => greeting.take(index, notice),
                });
            }
        }
        Ok(Self {
            channel,
            token,
            pid: greeting.pid,
            awaits_release: greeting.is_dropbear,
            is_reusable: start.bootstrap.reuses,
            has_prelude: !start.bootstrap.prelude.is_empty(),
            was_asked_to_keep: start.bootstrap.keeping.is_some(),
            keeps: greeting.keeps,
        })
    }

    /// Drops late noise from start-up files, and says whether the worker still waits.
    pub fn is_waiting(&self) -> bool {
        let mut scanner = Scanner::for_job(&self.token);
        let mut waiting = true;
        for output in [&self.channel.stdout, &self.channel.stderr] {
            if wait_for([Some((output.as_fd(), PollFlags::IN))], Some(Duration::ZERO))[0] {
                let mut buffer = [0; 65536];
                let length = read_some(output, &mut buffer);
                waiting &= length > 0;
                scanner
                    .feed(&buffer[..length], |piece| waiting &= matches!(piece, Piece::Output(_)));
            }
        }
        waiting
    }

    /// Sends a short line that leaves the worker waiting, and says whether it has left.
    pub fn tell(&self, line: &str) -> bool {
        (&self.channel.stdin).write(line.as_bytes()).is_ok()
    }

    pub fn answers_within(&self, limit: Duration) -> bool {
        let answer = Some((self.channel.stdout.as_fd(), PollFlags::IN));
        self.tell(scripts::PING) && wait_for([answer], Some(limit))[0] && self.is_waiting()
    }

    /// Ends an unused worker without its clean-up.
    pub fn dismiss(self) {
        self.tell("exit\n");
    }
}

pub(crate) fn parse_number<N: std::str::FromStr>(digits: &[u8]) -> Option<N> {
    str::from_utf8(digits).ok()?.parse().ok()
}
