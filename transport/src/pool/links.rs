//! The pool's links and idle workers, as others than a waiting job see them.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Pool, PooledLink, State};
use crate::link::Link;
use crate::worker::Worker;
use crate::{Cancel, ConnectError, RunError, lock};

const START_LIMIT: Duration = Duration::from_secs(3);

impl Pool {
    pub fn is_connected(&self) -> bool {
        self.live_link().is_some()
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }

    pub fn live_link(&self) -> Option<Arc<dyn Link>> {
        let state = lock(&self.state);
        state.links.iter().map(|pooled| &pooled.link).find(|link| link.is_alive()).cloned()
    }

    /// Logs in again if there is none.
    pub fn any_link(self: &Arc<Self>) -> Result<Arc<dyn Link>, RunError> {
        if let Some(link) = self.live_link() {
            return Ok(link);
        }
        let (worker, link) = self.take(&Cancel::default())?;
        lock(&self.state).idle.push_back((worker, link.clone()));
        Ok(link)
    }

    /// After a failure, which may be the first sign that a link has broken.
    pub fn is_still_connected(&self) -> bool {
        let links: Vec<_> = lock(&self.state).links.iter().map(|it| it.link.clone()).collect();
        links.iter().for_each(|link| link.lost_a_channel());
        self.is_connected()
    }

    /// Whether a job would find a worker without a new channel.
    pub fn has_a_worker(&self) -> bool {
        let state = lock(&self.state);
        state.idle.len() + state.starting > 0
    }

    /// A link that is not part of the pool yet.
    pub fn dial_aside(&self) -> Result<Arc<dyn Link>, ConnectError> {
        self.dialer.dial(false)
    }

    pub fn add(&self, link: Arc<dyn Link>, worker: Worker) {
        let mut state = lock(&self.state);
        if state.closed {
            drop(state);
            worker.dismiss();
            return link.close();
        }
        let pooled = PooledLink::new(link.clone());
        state.links.push(PooledLink { open: 1, granted: 1, most_granted: 1, ..pooled });
        state.idle.push_front((worker, link));
        state.refill_at = Some(Instant::now());
        self.changed.notify_all();
    }

    /// Sends a short line to each idle worker. One that cannot be told may mean a broken link.
    pub fn tell_all(&self, line: &str) {
        let mut state = lock(&self.state);
        let (idle, deaf) = state.idle.drain(..).partition(|(worker, _)| worker.tell(line));
        state.idle = idle;
        deaf.iter().for_each(|(_, link)| state.release(link));
        if !deaf.is_empty() {
            state.refill_at = Some(Instant::now());
            self.changed.notify_all();
        }
        drop(state);
        deaf.iter().for_each(|(_, link)| link.lost_a_channel());
    }

    /// The worker that is the last to get a job.
    pub fn tell_one(&self, line: &str) -> bool {
        lock(&self.state).idle.back().is_some_and(|(worker, _)| worker.tell(line))
    }

    /// Has the idle workers replaced by ones that are started as the recipe now says.
    pub fn renew_workers(&self) {
        let mut state = lock(&self.state);
        for (worker, link) in std::mem::take(&mut state.idle) {
            state.release(&link);
            std::thread::spawn(move || worker.dismiss());
        }
        state.refill_at = Some(Instant::now());
        self.changed.notify_all();
    }

    /// A worker that keeps would make the folder on the target again, so none may be starting when
    /// that is removed.
    pub fn stop_keeping(&self) {
        if std::mem::take(&mut *lock(&self.recipe.limit)).is_zero() || !self.is_connected() {
            return;
        }
        let is_starting = |state: &mut State| state.starting > 0;
        drop(self.changed.wait_timeout_while(lock(&self.state), START_LIMIT, is_starting));
    }

    /// The link of an idle worker that does not answer in time.
    pub fn find_silent_link(&self, limit: Duration) -> Option<Arc<dyn Link>> {
        let (worker, link) = lock(&self.state).idle.pop_back()?;
        let is_silent = !worker.answers_within(limit);
        lock(&self.state).idle.push_back((worker, link.clone()));
        self.changed.notify_all();
        is_silent.then_some(link)
    }
}
