use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use crate::lock;

/// Ends a job from another thread. Clones share one state.
#[derive(Clone, Default)]
pub struct Cancel(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    cancelled: bool,
    actions: Vec<Box<dyn FnOnce() + Send>>,
}

impl Cancel {
    pub fn cancel(&self) {
        let actions = {
            let mut state = lock(&self.0);
            state.cancelled = true;
            std::mem::take(&mut state.actions)
        };
        actions.into_iter().for_each(|action| action());
    }

    pub fn is_cancelled(&self) -> bool {
        lock(&self.0).cancelled
    }

    /// Runs `work`, and cancels if that takes longer than `limit`.
    pub fn after<T>(&self, limit: Duration, work: impl FnOnce() -> T) -> T {
        let (done, is_done) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                if is_done.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                    self.cancel();
                }
            });
            let result = work();
            drop(done);
            result
        })
    }

    /// Runs `action` on cancellation, or now if that has already happened.
    pub fn on_cancel(&self, action: impl FnOnce() + Send + 'static) {
        let mut state = lock(&self.0);
        if state.cancelled {
            drop(state);
            action();
        } else {
            state.actions.push(Box::new(action));
        }
    }
}
