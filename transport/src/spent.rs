//! What is left of a channel after its job. Background processes may still write to it.

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::PollFlags;

use crate::frame::{Piece, Scanner};
use crate::link::{Channel, Handle, read_some, wait_for};

const RELEASE_LIMIT: Duration = Duration::from_millis(1500);
/// After this long, a process in the background is taken to hold the channel.
const REUSE_LIMIT: Duration = Duration::from_secs(1);

pub(crate) struct Spent {
    pub stdin: Option<Arc<File>>,
    pub outputs: [File; 2],
    pub handle: Arc<dyn Handle>,
    token: String,
    /// The supervisor has said that the channel is free for another worker.
    pub has_made_way: bool,
}

impl Spent {
    pub fn new(outputs: [File; 2], handle: Arc<dyn Handle>, token: &str) -> Self {
        Self { stdin: None, outputs, handle, token: token.to_owned(), has_made_way: false }
    }

    /// Lets a channel that awaits its release close, and waits a little for that.
    pub fn release(&mut self) {
        let _ = self.stdin.take().map(|stdin| (&*stdin).write(b"\n"));
        let started = Instant::now();
        self.drain(|| started.elapsed() > RELEASE_LIMIT);
    }

    /// Discards output until the channel closes, which spares `server &` a SIGPIPE.
    pub fn drain(&mut self, evicted: impl Fn() -> bool) {
        self.stdin = None;
        self.read_until(|_| evicted());
    }

    /// The channel with a new `sh` at its far end.
    pub fn reuse(mut self) -> Result<Channel, Self> {
        let (started, mut scanner) = (Instant::now(), Scanner::new(&self.token));
        let mut has_made_way = self.has_made_way;
        self.read_until(|stdout| {
            scanner.feed(stdout, |piece| has_made_way |= piece == Piece::Notice(b"a"));
            has_made_way || started.elapsed() > REUSE_LIMIT
        });
        let stdin = self.stdin.take().filter(|_| has_made_way);
        let Some(mut stdin) = stdin.and_then(|stdin| stdin.try_clone().ok()) else {
            return Err(self);
        };
        let _ = stdin.write(format!("{}\n", self.token).as_bytes());
        let [stdout, stderr] = self.outputs;
        Ok(Channel { stdin, stdout, stderr, handle: self.handle })
    }

    /// `is_enough` sees what comes on stdout, and is asked again at least once a second.
    fn read_until(&self, mut is_enough: impl FnMut(&[u8]) -> bool) {
        let (mut open, mut buffer, mut on_stdout) = ([true; 2], [0; 16 * 1024], 0);
        while open != [false; 2] && !is_enough(&buffer[..std::mem::take(&mut on_stdout)]) {
            let wanted = [0, 1].map(|i| open[i].then(|| (self.outputs[i].as_fd(), PollFlags::IN)));
            let events = wait_for(wanted, Some(Duration::from_secs(1)));
            for index in [1, 0].into_iter().filter(|&index| events[index]) {
                let length = read_some(&self.outputs[index], &mut buffer);
                open[index] = length > 0;
                on_stdout = if index == 0 { length } else { 0 };
            }
        }
    }
}
