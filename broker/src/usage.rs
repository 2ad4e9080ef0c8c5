use std::sync::Mutex;
use std::time::{Duration, Instant};

use reach_transport::lock;

/// How many clients use a session, and when the last one left.
pub struct Usage(Mutex<(usize, Instant)>);

impl Default for Usage {
    fn default() -> Self {
        Self(Mutex::new((0, Instant::now())))
    }
}

impl Usage {
    pub fn idle_for(&self) -> Duration {
        match *lock(&self.0) {
            (0, last_left) => last_left.elapsed(),
            _ => Duration::ZERO,
        }
    }

    pub fn during(&self, work: impl FnOnce()) {
        lock(&self.0).0 += 1;
        work();
        let mut usage = lock(&self.0);
        *usage = (usage.0 - 1, Instant::now());
    }
}
