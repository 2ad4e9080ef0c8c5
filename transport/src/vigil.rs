//! Keeps jobs alive across a broken link: tells the target that reach is there, and logs in again.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Condvar, Mutex, Once, PoisonError, Weak};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::link::{Link, OpenError, PING_INTERVAL};
use crate::pool::Pool;
use crate::{Cancel, ConnectError, ConnectErrorKind, lock, scripts};

const TICK: Duration = Duration::from_secs(1);
/// A tick that takes this long means that this machine has slept.
const SLEEP_SHOWS_AFTER: Duration = Duration::from_secs(5);
/// How long a link gets to answer after a sleep, before another is tried beside it.
const WAKING_PATIENCE: Duration = Duration::from_millis(700);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
/// A beat has to fit one atomic write.
const MOST_FORGOTTEN_AT_ONCE: usize = 16;

/// The link is down, and reach is trying to bring it back.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outage {
    pub since: SystemTime,
    /// Why the last login failed.
    pub cause: Option<ConnectError>,
    /// Another attempt could lock the user out, so reach waits for a [`crate::Loan`].
    pub needs_login: bool,
}

impl Outage {
    fn now() -> Self {
        Self { since: SystemTime::now(), cause: None, needs_login: false }
    }
}

pub(crate) struct Vigil {
    pool: Arc<Pool>,
    /// How long the first login took.
    login_time: Duration,
    started: Once,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    outage: Option<Outage>,
    /// The limit has passed, so only a new job is a reason to try again.
    has_given_up: bool,
    waiters: usize,
    attempts_under_way: usize,
    last_failure: Option<Instant>,
    /// The channels of running jobs, in case no worker is idle.
    listeners: Vec<Weak<File>>,
    /// Jobs whose files the target can remove.
    settled: Vec<String>,
}

impl Vigil {
    pub fn new(pool: Arc<Pool>, login_time: Duration) -> Arc<Self> {
        let (started, state, changed) = (Once::new(), Mutex::default(), Condvar::new());
        Arc::new(Self { pool, login_time, started, state, changed })
    }

    pub fn start(self: &Arc<Self>) {
        self.started.call_once(|| {
            let vigil = self.clone();
            thread::spawn(move || vigil.keep_watch());
        });
    }

    pub fn outage(&self) -> Option<Outage> {
        let state = lock(&self.state);
        let is_about_to_begin = || {
            self.started.is_completed()
                && !state.has_given_up
                && !self.pool.is_connected()
                && !self.pool.is_closed()
        };
        state.outage.clone().or_else(|| is_about_to_begin().then(Outage::now))
    }

    pub fn beat_on(&self, stdin: &Arc<File>) {
        lock(&self.state).listeners.push(Arc::downgrade(stdin));
    }

    pub fn settle(&self, token: &str) {
        lock(&self.state).settled.push(token.to_owned());
    }

    /// Takes a link that somebody else has logged in.
    pub fn adopt(&self, link: Arc<dyn Link>) -> Result<(), ConnectError> {
        self.prove(link)?;
        self.changed.notify_all();
        Ok(())
    }

    /// Returns whether there is a link. It gives up on `cancel`, and `limit` after `since`.
    pub fn await_link(&self, since: Instant, limit: Duration, cancel: &Cancel) -> bool {
        let mut state = lock(&self.state);
        state.waiters += 1;
        let is_back = loop {
            if self.pool.is_connected() {
                break true;
            }
            if cancel.is_cancelled() || self.pool.is_closed() || since.elapsed() >= limit {
                break false;
            }
            if state.outage.is_none() {
                self.changed.notify_all();
            }
            let waited = self.changed.wait_timeout(state, Duration::from_millis(100));
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        };
        state.waiters -= 1;
        is_back
    }

    fn pause(&self, limit: Duration) {
        drop(self.changed.wait_timeout(lock(&self.state), limit));
    }

    fn keep_watch(self: Arc<Self>) {
        let mut next_beat = Instant::now();
        while !self.pool.is_closed() {
            if !self.pool.is_connected() {
                self.recover();
                next_beat = Instant::now();
            }
            if next_beat <= Instant::now() {
                self.beat();
                next_beat = Instant::now() + PING_INTERVAL - TICK;
            }
            // The monotonic clock stands still while a laptop sleeps.
            let before = SystemTime::now();
            self.pause(TICK);
            if before.elapsed().is_ok_and(|took| took > SLEEP_SHOWS_AFTER) {
                self.beat();
                self.check_after_sleep();
            }
        }
    }

    fn beat(&self) {
        self.pool.tell_all(&scripts::beat(&[]));
        let mut state = lock(&self.state);
        state.has_given_up &= !self.pool.is_connected();
        state.listeners.retain(|stdin| {
            let beat = |stdin: Arc<File>| (&*stdin).write(scripts::beat(&[]).as_bytes());
            stdin.upgrade().map(beat).is_some()
        });
        while !state.settled.is_empty() {
            let count = state.settled.len().min(MOST_FORGOTTEN_AT_ONCE);
            if !self.pool.tell_one(&scripts::beat(&state.settled[..count])) {
                break;
            }
            state.settled.drain(..count);
        }
    }

    /// The network may be another one by now, and keepalives take 16 s to show that. The old link
    /// stays unless a new one works, since it may have needed a prompt.
    fn check_after_sleep(&self) {
        let Some(silent) = self.pool.find_silent_link(WAKING_PATIENCE) else { return };
        debug!("a link does not answer after a sleep");
        if self.pool.dial_aside().and_then(|link| self.prove(link)).is_ok() {
            silent.close();
        }
    }

    fn recover(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        if state.has_given_up && state.waiters == 0 {
            return;
        }
        state.outage = Some(Outage::now());
        let (began, mut last_attempt) = (Instant::now(), None::<Instant>);
        debug!("the link is down");
        while !self.pool.is_connected() && !self.pool.is_closed() {
            state.has_given_up = state.waiters == 0 && began.elapsed() > self.limit();
            if state.has_given_up {
                break;
            }
            if self.is_time_for_an_attempt(&state, last_attempt) {
                (state.attempts_under_way, last_attempt) =
                    (state.attempts_under_way + 1, Some(Instant::now()));
                let vigil = self.clone();
                thread::spawn(move || vigil.attempt());
            }
            let waited = self.changed.wait_timeout(state, Duration::from_millis(100));
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        debug!(took = ?began.elapsed(), gave_up = state.has_given_up, "the outage is over");
        state.outage = None;
        self.changed.notify_all();
    }

    fn limit(&self) -> Duration {
        *lock(&self.pool.recipe.limit)
    }

    /// What a login that works should take.
    fn usual_time(&self) -> Duration {
        self.login_time + self.pool.recipe.first_start.get().copied().unwrap_or_default()
    }

    /// An attempt that began while the network was down may hang for long, so they overlap.
    fn is_time_for_an_attempt(&self, state: &State, last: Option<Instant>) -> bool {
        let Some(last) = last else { return true };
        if state.outage.as_ref().is_some_and(|outage| outage.needs_login) {
            false
        } else if state.attempts_under_way == 0 {
            state.last_failure.is_none_or(|at| at.elapsed() >= RETRY_PAUSE)
        } else {
            last.elapsed() >= TICK.max(self.usual_time() * 2)
        }
    }

    fn attempt(&self) {
        use ConnectErrorKind::{HostKeyChanged, HostKeyRevoked, HostKeyUnknown, Login};
        let outcome = self.pool.dial_aside().and_then(|link| {
            if !self.pool.is_connected() {
                return self.prove(link);
            }
            link.close();
            Ok(())
        });
        let mut state = lock(&self.state);
        state.attempts_under_way -= 1;
        if let Err(error) = outcome {
            state.last_failure = Some(Instant::now());
            if let Some(outage) = state.outage.as_mut().filter(|outage| !outage.needs_login) {
                outage.needs_login =
                    matches!(error.kind, Login | HostKeyUnknown | HostKeyChanged | HostKeyRevoked);
                outage.cause = Some(error);
            }
        }
        self.changed.notify_all();
    }

    /// A link counts once a worker has started on it.
    fn prove(&self, link: Arc<dyn Link>) -> Result<(), ConnectError> {
        let patience = Duration::from_secs(15).max(self.usual_time() * 10);
        match self.pool.recipe.start_within(&*link, patience) {
            Ok(worker) => {
                self.pool.add(link, worker);
                Ok(())
            }
            Err(OpenError::Failed(error) | OpenError::Refused(error)) => {
                link.close();
                Err(error)
            }
        }
    }
}
