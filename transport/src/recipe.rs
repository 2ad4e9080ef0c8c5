//! How one connection's workers are started, and how many of them wait.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use crate::link::{Channel, Link, OpenError, SHOW_MESSAGES_AFTER, explain_launcher};
use crate::lock;
use crate::scripts::{Bootstrap, Keeping};
use crate::worker::{Start, Worker};

/// Starting a worker takes three round trips, and back-to-back commands use one in each.
const SPARES: usize = 5;
/// A slow `.bashrc` runs on every ssh channel.
const PATIENCE: Duration = Duration::from_secs(60);
/// A launcher may wait in a queue.
const PATIENCE_WITH_A_QUEUE: Duration = Duration::from_secs(30 * 60);

#[derive(Default)]
pub(crate) struct Recipe {
    pub clean_up: String,
    /// The launcher's words, if there is one.
    pub launcher: Option<Vec<String>>,
    /// The launcher runs on the far side of the link.
    pub hops: bool,
    /// Only a few jobs will come, one after the other.
    pub is_brief: bool,
    pub has_agent: bool,
    pub has_an_audience: bool,
    /// Names the folder in which jobs outlive their channels.
    pub jobs_name: String,
    /// Shell text that sets the login environment, once that is known.
    pub prelude: OnceLock<Vec<u8>>,
    /// The longest that any job has wanted to outlive its link.
    pub limit: Mutex<Duration>,
    pub first_start: OnceLock<Duration>,
    /// Of the last worker that was asked to keep its job's output.
    pub has_failed_to_keep: AtomicBool,
}

impl Recipe {
    pub fn keeping(&self) -> Option<Keeping<'_>> {
        let limit = *lock(&self.limit);
        (!limit.is_zero()).then_some(Keeping { name: &self.jobs_name, limit })
    }

    /// Returns the limit from before.
    pub fn raise_limit(&self, wanted: Duration) -> Duration {
        let mut limit = lock(&self.limit);
        let raised = wanted.max(*limit);
        std::mem::replace(&mut limit, raised)
    }

    pub fn cannot_keep(&self) -> bool {
        self.has_failed_to_keep.load(Relaxed)
    }

    pub fn tidies_by_itself(&self) -> bool {
        self.reuses_channels() && self.keeping().is_none()
    }

    /// A launcher counts as slow until its first start has shown otherwise.
    fn has_a_slow_launcher(&self) -> bool {
        self.launcher.is_some()
            && self.first_start.get().is_none_or(|took| *took > SHOW_MESSAGES_AFTER)
    }

    /// Each start of a launcher may cost a place in a queue, or a line in an audit log.
    fn reuses_channels(&self) -> bool {
        self.has_a_slow_launcher() || self.launcher.is_some() && self.is_brief
    }

    pub fn spares(&self) -> usize {
        // Beats need a channel, also while a server in the background holds the last one.
        let needs_one = !self.is_brief && self.keeping().is_some() && self.prelude.get().is_some();
        if self.reuses_channels() { needs_one.into() } else { SPARES }
    }

    fn patience(&self) -> Duration {
        if self.has_a_slow_launcher() { PATIENCE_WITH_A_QUEUE } else { PATIENCE }
    }

    fn plan(&self, patience: Duration) -> Start<'_> {
        let bootstrap = Bootstrap {
            prelude: self.prelude.get().map_or(&[], Vec::as_slice),
            clean_up: &self.clean_up,
            keeping: self.keeping(),
            reuses: self.reuses_channels(),
            has_agent: self.has_agent,
        };
        Start { bootstrap, hop: None, patience, shows_messages: false }
    }

    pub fn start(&self, link: &dyn Link) -> Result<Worker, OpenError> {
        self.start_within(link, self.patience())
    }

    pub fn start_within(&self, link: &dyn Link, patience: Duration) -> Result<Worker, OpenError> {
        let began = Instant::now();
        let is_first = self.first_start.get().is_none();
        let start = Start {
            hop: self.launcher.as_deref().filter(|_| self.hops),
            shows_messages: is_first && self.has_an_audience && self.launcher.is_some(),
            ..self.plan(patience)
        };
        let worker = Worker::start(link.open()?, &start).map_err(|not_ready| {
            match (link.explain(&not_ready), start.hop) {
                (OpenError::Failed(_), Some(launcher)) if link.is_alive() => {
                    OpenError::Failed(explain_launcher(launcher, &not_ready))
                }
                (error, _) => error,
            }
        })?;
        self.first_start.get_or_init(|| began.elapsed());
        self.has_failed_to_keep.store(worker.was_asked_to_keep && !worker.keeps, Relaxed);
        Ok(worker)
    }

    /// For a channel whose last worker has made way.
    pub fn start_again(&self, channel: Channel) -> Option<Worker> {
        Worker::start(channel, &self.plan(PATIENCE)).ok()
    }
}
