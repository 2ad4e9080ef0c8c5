//! A channel on which the remote script has said that it is ready.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use crate::Job;
use crate::frame::{Piece, Scanner};
use crate::link::{Channel, wait_for};
use crate::shell::{compact, is_variable_name, quote};

const SUPERVISOR: &str = include_str!("remote/supervisor.sh");
const WORKER: &str = include_str!("remote/worker.sh");
const MOST_NOISE_KEPT: usize = 4096;

pub(crate) struct Worker {
    pub channel: Channel,
    pub token: String,
    /// The worker's process id, which is also its group's where the target has `setsid`.
    pub pid: u32,
    /// Its channel stays open after the job until it is released; `supervisor.sh` says why.
    pub awaits_release: bool,
    /// Whether the login environment was known when this worker started.
    has_prelude: bool,
}

/// What a channel wrote instead of becoming ready.
pub(crate) struct NotReady {
    pub noise: Vec<u8>,
    pub timed_out: bool,
}

impl Worker {
    /// Sends the script, and skips whatever banners and start-up files write before it answers.
    pub fn start(
        channel: Channel,
        prelude: &[u8],
        clean_up: &str,
        patience: Duration,
    ) -> Result<Self, NotReady> {
        let token = crate::random_token();
        let script = bootstrap(&token, prelude, clean_up);
        let mut unsent = &script[..];
        let mut scanners = [Scanner::new(&token), Scanner::new(&token)];
        let (mut ready, mut closed, mut pid) = ([false; 2], [false; 2], 0);
        let (mut noise, mut awaits_release) = (Vec::new(), false);
        let deadline = Instant::now() + patience;
        while ready != [true; 2] {
            let timed_out = Instant::now() >= deadline;
            if timed_out || closed == [true; 2] {
                channel.handle.abort();
                return Err(NotReady { noise, timed_out });
            }
            let outputs = [&channel.stdout, &channel.stderr];
            let wanted =
                |index: usize| (!closed[index]).then(|| (outputs[index].as_fd(), PollFlags::IN));
            let input = (!unsent.is_empty()).then(|| (channel.stdin.as_fd(), PollFlags::OUT));
            let left = deadline.saturating_duration_since(Instant::now());
            let events = wait_for([wanted(0), wanted(1), input], Some(left));
            if events[2] {
                match (&channel.stdin).write(unsent) {
                    Ok(sent) => unsent = &unsent[sent..],
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                    Err(_) => unsent = &[],
                }
            }
            for index in (0..2).filter(|&index| events[index]) {
                let mut buffer = [0; 4096];
                let length = read_some(outputs[index], &mut buffer);
                closed[index] = length == 0;
                scanners[index].feed(&buffer[..length], |piece| match piece {
                    Piece::Notice([b'r', digits @ ..]) => {
                        ready[index] = true;
                        pid = pid.max(parse_number(digits).unwrap_or(0));
                    }
                    Piece::Notice(b"d") => awaits_release = true,
                    Piece::Output(bytes) => noise.extend_from_slice(bytes),
                    Piece::Notice(_) => {}
                });
                noise.drain(..noise.len().saturating_sub(MOST_NOISE_KEPT));
            }
        }
        Ok(Self { channel, token, pid, awaits_release, has_prelude: !prelude.is_empty() })
    }

    /// Drops late noise from start-up files, and says whether the worker still waits.
    pub fn is_waiting(&self) -> bool {
        let mut scanner = Scanner::new(&self.token);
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

    /// Ends an unused worker without its clean-up.
    pub fn dismiss(self) {
        let _ = (&self.channel.stdin).write(b"exit\n");
    }

    /// The line that starts `job`. A worker runs nothing until it has the final newline.
    pub fn line_for(&self, job: &Job, prelude: &[u8], has_input: bool) -> Vec<u8> {
        let mut line = if self.has_prelude { Vec::new() } else { prelude.to_vec() };
        for (name, value) in job.env.iter().filter(|(name, _)| is_variable_name(name.as_bytes())) {
            let value = quote_on_one_line(value.as_bytes());
            line.extend([b"export ", name.as_bytes(), b"=", &value, b";"].concat());
        }
        let watcher = if has_input { "output" } else { "input" };
        let kind = if job.reports { "report" } else { "plain" };
        line.extend(format!("reach_run {watcher} {kind}").bytes());
        for word in [job.cwd.as_os_str()].into_iter().chain(job.argv.iter().map(AsRef::as_ref)) {
            line.push(b' ');
            line.extend(quote_on_one_line(word.as_bytes()));
        }
        line.push(b'\n');
        line
    }
}

/// Quotes a word without a line break in the result, for a worker, which sets `$reach_nl`.
pub(crate) fn quote_on_one_line(word: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = word.split(|&byte| byte == b'\n').map(quote).collect();
    lines.join(&b"\"$reach_nl\""[..])
}

/// One compound command, so that `sh` has read all of it before any of it reads stdin.
fn bootstrap(token: &str, prelude: &[u8], clean_up: &str) -> Vec<u8> {
    let worker = [
        format!("reach_token={token} reach_nl='\n' reach_clean_up=").as_bytes(),
        &quote(clean_up.as_bytes()),
        b"\n",
        prelude,
        compact(WORKER).as_bytes(),
    ]
    .concat();
    let supervisor = format!("\n{}\n}}\n", compact(SUPERVISOR));
    let opening = format!("{{ reach_token={token} reach_worker=");
    [opening.as_bytes(), &quote(&worker), supervisor.as_bytes()].concat()
}

/// Reads from a stream that is known to be readable. An error counts as its end.
pub(crate) fn read_some(mut stream: &File, buffer: &mut [u8]) -> usize {
    loop {
        match stream.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.unwrap_or(0),
        }
    }
}

pub(crate) fn parse_number(digits: &[u8]) -> Option<u32> {
    str::from_utf8(digits).ok()?.parse().ok()
}
