//! A line on the terminal that counts what has been copied.

use std::io::{self, IsTerminal, Read, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, mpsc};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use reach_transport::lock;

use crate::output::note;

const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Progress {
    bytes: AtomicU64,
    files: AtomicU64,
    /// Zero while it is not known.
    pub total_bytes: AtomicU64,
    /// Shown at the end, so that they do not break the line.
    notes: Mutex<Vec<String>>,
}

impl Progress {
    pub fn show<T>(work: impl FnOnce(&Self) -> T) -> T {
        let (progress, started) = (&Self::default(), Instant::now());
        let (done, is_done) = mpsc::channel::<()>();
        let result = std::thread::scope(|scope| {
            if io::stderr().is_terminal() {
                scope.spawn(move || {
                    while is_done.recv_timeout(INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                        progress.draw(started, "");
                    }
                    progress.draw(started, "\n");
                });
            }
            let result = work(progress);
            drop(done);
            result
        });
        lock(&progress.notes).iter().for_each(note);
        result
    }

    fn draw(&self, started: Instant, ending: &str) {
        let (bytes, files) = (self.bytes.load(Relaxed), self.files.load(Relaxed));
        let share = (bytes * 100).checked_div(self.total_bytes.load(Relaxed));
        let share = share.map(|percent| format!(" ({}%)", percent.min(100))).unwrap_or_default();
        let rate = ByteSize((bytes as f64 / started.elapsed().as_secs_f64()) as u64);
        let line = format!("\r\x1b[K{files} file(s), {}{share}, {rate}/s{ending}", ByteSize(bytes));
        let _ = io::stderr().write_all(line.as_bytes());
    }

    pub fn note(&self, text: String) {
        lock(&self.notes).push(text);
    }

    /// Counts one file, and its bytes as they are read.
    pub fn counting<R: Read>(&self, content: R) -> impl Read {
        self.files.fetch_add(1, Relaxed);
        Counted(content, &self.bytes)
    }
}

struct Counted<'a, R>(R, &'a AtomicU64);

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.0.read(buffer)?;
        self.1.fetch_add(length as u64, Relaxed);
        Ok(length)
    }
}
