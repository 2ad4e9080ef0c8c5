//! Puts a mask between a command and the reader of its output.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::OwnedFd;
use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Receiver};

use reach_secrets::Masker;
use reach_transport::{Streams, write_all};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};

use super::Masking;

const CHUNK: usize = 64 << 10;

impl Masking {
    /// Calls `run` with streams that lead to the given ones through a mask.
    pub(crate) fn around<T>(
        &self,
        Streams { stdin, stdout, stderr }: Streams,
        run: impl FnOnce(Streams) -> T,
    ) -> io::Result<T> {
        // One pipe keeps the order of two streams that lead to one place.
        let stderr = Some(stderr).filter(|stderr| !is_same_file(stderr, &stdout));
        let (stdout, _output) = Mask::before(self, stdout)?;
        let (stderr, _errors) = match stderr {
            Some(stderr) => Mask::before(self, stderr).map(|(pipe, mask)| (pipe, Some(mask)))?,
            None => (stdout.try_clone()?, None),
        };
        Ok(run(Streams { stdin, stdout, stderr }))
    }
}

fn is_same_file(one: &OwnedFd, other: &OwnedFd) -> bool {
    let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(one).is_ok_and(|it| Ok(it) == identity(other))
}

/// Dropping it waits until all that was written so far has been passed on. What a background
/// process writes later is still masked.
pub(super) struct Mask {
    running: Option<PipeWriter>,
    caught_up: Receiver<()>,
}

impl Mask {
    /// Also gives the descriptor to write to.
    pub fn before(masking: &Masking, destination: OwnedFd) -> io::Result<(OwnedFd, Self)> {
        let ((source, entrance), (ended, running)) = (io::pipe()?, io::pipe()?);
        let (sign, caught_up) = mpsc::channel();
        let (lookout, count) = (masking.lookout.clone(), masking.count.clone());
        std::thread::Builder::new().spawn(move || {
            let masker = lookout.vault_so_far().masker();
            let mut pump =
                Pump { source, destination: destination.into(), masker, buffer: vec![0; CHUNK] };
            if pump.await_output(&ended) {
                lookout.vault();
            }
            // Without the lookout, a background process does not keep the machine from closing.
            drop(lookout);
            let has_more = pump.until(&ended).unwrap_or(false);
            count.fetch_add(pump.masker.count(), Ordering::SeqCst);
            drop::<mpsc::Sender<()>>(sign);
            while has_more && pump.pass(CHUNK).is_ok_and(|length| length > 0) {}
        })?;
        Ok((entrance.into(), Self { running: Some(running), caught_up }))
    }
}

impl Drop for Mask {
    fn drop(&mut self) {
        self.running = None;
        let _ = self.caught_up.recv();
    }
}

struct Pump {
    source: PipeReader,
    destination: File,
    masker: Masker,
    buffer: Vec<u8>,
}

impl Pump {
    /// Waits until the command writes or ends. True if it has written anything.
    fn await_output(&self, ended: &PipeReader) -> bool {
        matches!(self.wait(ended), Ok([true, _])) && ioctl_fionread(&self.source) != Ok(0)
    }

    fn wait(&self, ended: &PipeReader) -> io::Result<[bool; 2]> {
        let mut both = [&self.source, ended].map(|pipe| PollFd::new(pipe, PollFlags::IN));
        retry_on_intr(|| poll(&mut both, None))?;
        Ok(both.map(|pipe| !pipe.revents().is_empty()))
    }

    /// Returns whether the source is still open when the command has ended.
    fn until(&mut self, ended: &PipeReader) -> io::Result<bool> {
        while let [_, false] = self.wait(ended)? {
            if self.pass(CHUNK)? == 0 {
                return Ok(false);
            }
        }
        let mut waiting = ioctl_fionread(&self.source)? as usize;
        while waiting > 0 {
            waiting -= self.pass(waiting.min(CHUNK))?.clamp(1, waiting);
        }
        write_all(&self.destination, self.masker.flush()).map(|()| true)
    }

    /// Returns how much it has read, which is 0 at the end.
    fn pass(&mut self, most: usize) -> io::Result<usize> {
        let length = loop {
            match self.source.read(&mut self.buffer[..most]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => break read?,
            }
        };
        let masked = match length {
            0 => self.masker.flush(),
            _ => self.masker.push(&self.buffer[..length]),
        };
        write_all(&self.destination, masked).map(|()| length)
    }
}
