//! Stands between a command and the reader of its output, to mask secrets and to notice denials.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, Receiver};

use reach_secrets::Masker;
use reach_transport::{Streams, write_all};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::{ioctl_fionread, retry_on_intr};

use crate::boundary::denial::Leads;
use crate::masking::Masking;

const CHUNK: usize = 64 << 10;

/// The lines of some output that speak of a denied write.
pub(crate) type Denials = Vec<Vec<u8>>;

/// Calls `run` with streams that lead to the given ones through a tap.
pub(crate) fn around<T>(
    masking: Option<&Masking>,
    seeks_denials: bool,
    Streams { stdin, stdout, stderr }: Streams,
    run: impl FnOnce(Streams) -> T,
) -> io::Result<(T, Denials)> {
    if masking.is_none() && !seeks_denials {
        return Ok((run(Streams { stdin, stdout, stderr }), Vec::new()));
    }
    let tap = |destination| Tap::before(masking, seeks_denials, destination);
    // One pipe keeps the order of two streams that lead to one place.
    let stderr = Some(stderr).filter(|stderr| !is_same_file(stderr, &stdout));
    let (stdout, output) = tap(stdout)?;
    let (stderr, errors) = match stderr {
        Some(stderr) => tap(stderr).map(|(pipe, tap)| (pipe, Some(tap)))?,
        None => (stdout.try_clone()?, None),
    };
    let result = run(Streams { stdin, stdout, stderr });
    Ok((result, errors.into_iter().chain([output]).flat_map(|mut tap| tap.catch_up()).collect()))
}

fn is_same_file(one: &OwnedFd, other: &OwnedFd) -> bool {
    let identity = |fd| rustix::fs::fstat(fd).map(|stat| (stat.st_dev, stat.st_ino));
    identity(one).is_ok_and(|it| Ok(it) == identity(other))
}

/// Dropping it waits until all that was written so far has been passed on. What a background
/// process writes later is still masked.
pub(crate) struct Tap {
    running: Option<PipeWriter>,
    caught_up: Receiver<Denials>,
}

impl Tap {
    /// Also gives the descriptor to write to.
    pub fn before(
        masking: Option<&Masking>,
        seeks_denials: bool,
        destination: OwnedFd,
    ) -> io::Result<(OwnedFd, Self)> {
        let ((source, entrance), (ended, running)) = (io::pipe()?, io::pipe()?);
        let (sign, caught_up) = mpsc::channel();
        let masking = masking.cloned();
        std::thread::Builder::new().spawn(move || {
            let mut pump = Pump {
                source,
                destination: destination.into(),
                masker: masking.as_ref().map(|it| it.vault_so_far().masker()),
                leads: seeks_denials.then(Leads::default),
                buffer: vec![0; CHUNK],
            };
            if let Some(masking) = masking.as_ref().filter(|_| pump.await_output(&ended)) {
                masking.vault();
            }
            let has_more = pump.until(&ended).unwrap_or(false);
            // This drops the masking, so that a background process does not keep the machine open.
            masking
                .zip(pump.masker.as_ref())
                .inspect(|(it, masker)| it.add_to_count(masker.count()));
            let _ = sign.send(pump.leads.take().map(Leads::into_lines).unwrap_or_default());
            drop(sign);
            while has_more && pump.pass(CHUNK).is_ok_and(|length| length > 0) {}
        })?;
        Ok((entrance.into(), Self { running: Some(running), caught_up }))
    }

    fn catch_up(&mut self) -> Denials {
        self.running = None;
        self.caught_up.recv().unwrap_or_default()
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        self.catch_up();
    }
}

struct Pump {
    source: PipeReader,
    destination: File,
    masker: Option<Masker>,
    leads: Option<Leads>,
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
        write_all(&self.destination, self.masker.as_mut().map_or(&[], Masker::flush)).map(|()| true)
    }

    /// Returns how much it has read, which is 0 at the end.
    fn pass(&mut self, most: usize) -> io::Result<usize> {
        let length = loop {
            match self.source.read(&mut self.buffer[..most]) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => break read?,
            }
        };
        let read = &self.buffer[..length];
        if let Some(leads) = &mut self.leads {
            leads.read(read);
        }
        let masked = match &mut self.masker {
            None => read,
            Some(masker) if length == 0 => masker.flush(),
            Some(masker) => masker.push(read),
        };
        write_all(&self.destination, masked).map(|()| length)
    }
}
