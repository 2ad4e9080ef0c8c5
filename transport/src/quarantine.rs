//! Holds a launcher's stderr back for a moment. What a launcher says as it dies is no part of the
//! job's stream, and what belongs there comes again over the next channel.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::frame::LEAD;

const HELD_FOR: Duration = Duration::from_millis(250);
const MOST_CHUNKS: usize = 16;

#[derive(Default)]
pub(crate) struct Quarantine(VecDeque<(Instant, Vec<u8>)>);

impl Quarantine {
    pub fn admit(&mut self, chunk: &[u8]) {
        let now = Instant::now();
        self.0.push_back((now + HELD_FOR, chunk.to_vec()));
        // The job's result must not wait, and a launcher writes no notice.
        if chunk.contains(&LEAD) {
            self.0.iter_mut().for_each(|(due, _)| *due = now);
        }
    }

    pub fn next_due(&self) -> Option<Instant> {
        Some(self.0.front()?.0)
    }

    pub fn release(&mut self) -> Option<Vec<u8>> {
        let is_due = self.next_due()? <= Instant::now() || self.0.len() > MOST_CHUNKS;
        is_due.then(|| self.0.pop_front()).flatten().map(|(_, chunk)| chunk)
    }
}
