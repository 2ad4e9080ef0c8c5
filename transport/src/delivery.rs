//! Hands a job's output to its reader, each byte once, whichever channels it comes over.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;

use rustix::event::PollFlags;

use crate::Finished;
use crate::frame::{Piece, Scanner};
use crate::link::wait_for;
use crate::worker::parse_number;

/// More than ssh or a launcher says when its connection breaks.
const OVERLAP: usize = 4096;

pub(crate) struct Delivery<'a> {
    outputs: [&'a File; 2],
    token: String,
    scanners: [Scanner; 2],
    positions: [Position; 2],
    /// Streams that have not shown their trailer.
    pub open: [bool; 2],
    status: Option<u8>,
    report: Vec<u8>,
    pub write_error: Option<io::Error>,
}

/// How far a stream has come.
#[derive(Default)]
struct Position {
    /// Of the next byte that is wanted.
    offset: u64,
    /// The last bytes before it. A later channel sends them again, which shows whether they were
    /// the job's, or the last words of the channel before.
    latest: Vec<u8>,
    /// The bytes that the target no longer had.
    dropped: u64,
}

impl Position {
    fn start_of_latest(&self) -> u64 {
        self.offset - self.latest.len() as u64
    }

    /// Returns the part of `bytes`, which start at `offset`, that has not come before.
    fn advance<'b>(&mut self, offset: u64, bytes: &'b [u8]) -> &'b [u8] {
        if offset > self.offset {
            self.dropped += offset - self.offset;
            (self.offset, self.latest) = (offset, Vec::new());
        }
        let start = self.start_of_latest();
        let too_old = start.saturating_sub(offset).min(bytes.len() as u64) as usize;
        let (bytes, known) = (&bytes[too_old..], offset.saturating_sub(start) as usize);
        let same = bytes.iter().zip(&self.latest[known..]).take_while(|(new, old)| new == old);
        let (same, new) = bytes.split_at(same.count());
        if !new.is_empty() {
            self.latest.truncate(known + same.len());
            self.offset = start + (self.latest.len() + new.len()) as u64;
            self.latest.extend(&new[new.len().saturating_sub(OVERLAP)..]);
            self.latest.drain(..self.latest.len().saturating_sub(OVERLAP));
        }
        new
    }
}

impl<'a> Delivery<'a> {
    pub fn new(token: &str, outputs: [&'a File; 2]) -> Self {
        Self {
            outputs,
            token: token.to_owned(),
            scanners: [Scanner::for_job(token), Scanner::for_job(token)],
            positions: Default::default(),
            open: [true; 2],
            status: None,
            report: Vec::new(),
            write_error: None,
        }
    }

    /// The offsets from which a later channel should send the streams.
    pub fn rewind(&self) -> [u64; 2] {
        self.positions.each_ref().map(Position::start_of_latest)
    }

    /// `bytes` start at `offset` in their stream.
    pub fn take(&mut self, stream: usize, offset: u64, bytes: &[u8]) {
        if offset > self.positions[stream].offset {
            self.scanners[stream] = Scanner::for_job(&self.token);
        }
        let new = self.positions[stream].advance(offset, bytes);
        self.scanners[stream].feed(new, |piece| match piece {
            _ if !self.open[stream] => {}
            Piece::Output(bytes) => {
                if let Err(error) = write_all(self.outputs[stream], bytes) {
                    self.write_error = Some(error);
                }
            }
            Piece::Notice([b'g', report @ ..]) => self.report = report.to_vec(),
            Piece::Notice([b'x', digits @ ..]) => {
                self.open[stream] = false;
                // ksh reports signal n as 256+n, and yash as 384+n.
                let fit = |status: u32| u8::try_from(status).unwrap_or(128 | status as u8);
                self.status = parse_number(digits).map(fit);
            }
            Piece::Notice(_) => {}
        });
    }

    /// Known as soon as either stream has shown its trailer.
    pub fn finished(&self) -> Option<Finished> {
        Some(Finished { status: self.status?, report: self.report.clone() })
    }

    /// What is missing, in words.
    pub fn gaps(&self) -> Option<String> {
        let gaps = self
            .positions
            .iter()
            .map(|it| it.dropped)
            .zip(["stdout", "stderr"])
            .filter(|(bytes, _)| *bytes > 0);
        let gaps: Vec<_> = gaps.map(|(bytes, name)| format!("{bytes} bytes of {name}")).collect();
        (!gaps.is_empty()).then(|| {
            format!(
                "{} were dropped while the link was down, because the target keeps only the latest output",
                gaps.join(" and ")
            )
        })
    }

    pub fn remark(&self, text: &str) {
        let _ = write_all(self.outputs[1], format!("reach: {text}\n").as_bytes());
    }
}

pub(crate) fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)
}

/// The descriptor belongs to another process, which may have made it non-blocking.
pub fn write_all(mut output: &File, mut bytes: &[u8]) -> io::Result<()> {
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
mod tests {
    use std::io::{Read, Seek};

    use super::*;

    #[test]
    fn a_repeat_is_skipped_and_a_gap_is_counted() {
        let mut file = tempfile::tempfile().unwrap();
        let mut delivery = Delivery::new("T", [&file, &file]);
        delivery.take(0, 0, b"abc");
        delivery.take(0, 1, b"b");
        delivery.take(0, 2, b"cd");
        delivery.take(0, 10, b"k\xfejT");
        delivery.take(0, 11, b"\xfejTx7\nlate");
        assert_eq!(delivery.finished().unwrap().status, 7);
        assert!(delivery.gaps().unwrap().starts_with("6 bytes of stdout were"));
        let mut output = String::new();
        file.rewind().unwrap();
        file.read_to_string(&mut output).unwrap();
        assert_eq!(output, "abcdk");
    }

    #[test]
    fn a_channels_last_words_cost_the_job_no_byte() {
        let mut position = Position::default();
        position.advance(0, b"one closed");
        assert_eq!(position.advance(position.start_of_latest(), b"one "), b"");
        assert_eq!(position.advance(4, b"two"), b"two");
        assert_eq!((position.advance(5, b"wo!"), position.offset), (&b"!"[..], 8));
    }
}
