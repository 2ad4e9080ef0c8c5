//! Keeps workers ready, on as many links as the demand needs and the server allows.

mod links;

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use tracing::debug;

use crate::link::{Dialer, Handle, Link, OpenError};
use crate::recipe::Recipe;
use crate::spent::Spent;
use crate::worker::Worker;
use crate::{Cancel, ConnectError, ConnectErrorKind, RunError, lock};

/// A refill waits this long, so that it does not compete for the CPU with a quick command.
const REFILL_DELAY: Duration = Duration::from_millis(10);
const CLOSE_DELAY: Duration = Duration::from_millis(1);
/// How long a command waits for a busy channel before another link is opened for it.
const STARVED_AFTER: Duration = Duration::from_millis(100);
/// How often a full server is asked again, for a channel or a connection.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// A server frees a channel slightly after we do, so a refusal soon stops being true.
const REFUSAL_PAUSE: Duration = Duration::from_millis(20);
/// This many refusals on a link with no channel open mean that the account gets none.
const MOST_EMPTY_REFUSALS: u32 = 50;

pub(crate) struct Pool {
    dialer: Arc<dyn Dialer>,
    pub recipe: Recipe,
    state: Mutex<State>,
    changed: Condvar,
    /// Held for reading while a worker starts, and for writing while a channel is released.
    opening: RwLock<()>,
}

struct State {
    links: Vec<PooledLink>,
    idle: VecDeque<(Worker, Arc<dyn Link>)>,
    lingering: Vec<Lingering>,
    /// Tickets of the commands that wait, oldest first.
    queue: VecDeque<u64>,
    next_ticket: u64,
    /// The last failure, and the ticket before which every waiter gets it.
    failure: Option<(u64, ConnectError)>,
    starting: usize,
    dialing: bool,
    /// Another login would need a prompt, and trying again could get the user locked out.
    one_link_only: bool,
    refill_at: Option<Instant>,
    relieve_at: Instant,
    closed: bool,
}

/// A link, and what we have learnt of the server's `MaxSessions`.
struct PooledLink {
    link: Arc<dyn Link>,
    /// Channels in any state, and those of them that the server granted.
    open: usize,
    granted: usize,
    most_granted: usize,
    refused_at: Option<Instant>,
    empty_refusals: u32,
}

/// What becomes of a channel after its job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Afterwards {
    Close,
    /// It closes only when told to, and while no other opens.
    Release,
    /// It takes another worker, unless a process in the background holds it.
    Reuse,
}

/// A finished channel that a background process keeps open.
struct Lingering {
    handle: Arc<dyn Handle>,
    evicted: Arc<AtomicBool>,
}

impl PooledLink {
    fn new(link: Arc<dyn Link>) -> Self {
        Self { link, open: 0, granted: 0, most_granted: 0, refused_at: None, empty_refusals: 0 }
    }

    fn has_room(&self) -> bool {
        self.refused_at
            .is_none_or(|at| self.open < self.most_granted.max(1) && at.elapsed() >= REFUSAL_PAUSE)
    }
}

impl State {
    fn pooled(&mut self, link: &Arc<dyn Link>) -> Option<&mut PooledLink> {
        self.links.iter_mut().find(|pooled| Arc::ptr_eq(&pooled.link, link))
    }

    fn release(&mut self, link: &Arc<dyn Link>) {
        if let Some(pooled) = self.pooled(link) {
            pooled.open -= 1;
            pooled.granted -= 1;
        }
    }

    fn fail_waiters(&mut self, error: ConnectError) {
        self.failure = Some((self.next_ticket, error));
        self.queue.clear();
        self.refill_at = None;
    }
}

impl Pool {
    pub fn start(dialer: Arc<dyn Dialer>, first: Arc<dyn Link>, recipe: Recipe) -> Arc<Self> {
        let state = State {
            links: vec![PooledLink::new(first)],
            idle: VecDeque::new(),
            lingering: Vec::new(),
            queue: VecDeque::new(),
            next_ticket: 0,
            failure: None,
            starting: 0,
            dialing: false,
            one_link_only: false,
            refill_at: None,
            relieve_at: Instant::now(),
            closed: false,
        };
        let (state, changed) = (Mutex::new(state), Condvar::new());
        let pool = Arc::new(Self { dialer, recipe, state, changed, opening: RwLock::default() });
        let manager = pool.clone();
        thread::spawn(move || manager.manage());
        pool
    }

    /// Waits for a worker, in order of arrival.
    pub fn take(self: &Arc<Self>, cancel: &Cancel) -> Result<(Worker, Arc<dyn Link>), RunError> {
        let asked = Instant::now();
        let mut state = lock(&self.state);
        let ticket = state.next_ticket;
        state.next_ticket += 1;
        if state.queue.is_empty() {
            state.relieve_at = Instant::now() + STARVED_AFTER;
        }
        state.queue.push_back(ticket);
        let mut announced = false;
        let taken = loop {
            if cancel.is_cancelled() || state.closed {
                break Err(RunError::Cancelled);
            }
            if let Some((_, error)) = state.failure.as_ref().filter(|(before, _)| ticket < *before)
            {
                break Err(RunError::NotStarted(error.clone()));
            }
            if state.queue.front() == Some(&ticket)
                && let Some((worker, link)) = state.idle.pop_front()
            {
                let is_outdated = !worker.was_asked_to_keep && self.recipe.keeping().is_some();
                if link.is_alive() && !is_outdated && worker.is_waiting() {
                    state.refill_at.get_or_insert(Instant::now() + REFILL_DELAY);
                    break Ok((worker, link));
                }
                state.release(&link);
                thread::spawn(move || worker.dismiss());
                announced = false;
                continue;
            }
            if !std::mem::replace(&mut announced, true) {
                self.changed.notify_all();
            }
            state = self.wait(state, Some(STARVED_AFTER));
        };
        state.queue.retain(|&other| other != ticket);
        self.changed.notify_all();
        let (spare, links) = (state.idle.len(), state.links.len());
        debug!(got_one = taken.is_ok(), spare, links, took = ?asked.elapsed(), "waited for a channel");
        taken
    }

    /// Takes a used channel back. Its place is free once the far side has closed it.
    pub fn retire(self: &Arc<Self>, mut spent: Spent, link: Arc<dyn Link>, then: Afterwards) {
        let pool = self.clone();
        lock(&self.state).starting += usize::from(then == Afterwards::Reuse);
        thread::spawn(move || {
            // Closing a channel makes work on both sides, which can wait until the shim has exited.
            thread::sleep(CLOSE_DELAY);
            match then {
                Afterwards::Close => {}
                Afterwards::Release => {
                    let _alone = pool.opening.write();
                    spent.release();
                }
                Afterwards::Reuse => match pool.reuse(spent, &link) {
                    Some(held) => spent = held,
                    None => return,
                },
            }
            let evicted = Arc::new(AtomicBool::new(false));
            let lingering = Lingering { handle: spent.handle.clone(), evicted: evicted.clone() };
            lock(&pool.state).lingering.push(lingering);
            spent.drain(|| evicted.load(Ordering::Relaxed));
            lock(&pool.state).lingering.retain(|other| !Arc::ptr_eq(&other.evicted, &evicted));
            drop(spent);
            let mut state = lock(&pool.state);
            state.release(&link);
            state.refill_at.get_or_insert_with(Instant::now);
            pool.changed.notify_all();
        });
    }

    /// Gives the channel back if a process in the background holds it.
    fn reuse(&self, spent: Spent, link: &Arc<dyn Link>) -> Option<Spent> {
        let started = spent.reuse().map(|channel| self.recipe.start_again(channel));
        let mut state = lock(&self.state);
        state.starting -= 1;
        self.changed.notify_all();
        match started {
            Ok(Some(worker)) if !state.closed => state.idle.push_back((worker, link.clone())),
            Ok(_) => state.release(link),
            Err(held) => return Some(held),
        }
        None
    }

    pub fn close(&self) {
        let mut state = lock(&self.state);
        state.closed = true;
        let (idle, links) = (std::mem::take(&mut state.idle), std::mem::take(&mut state.links));
        self.changed.notify_all();
        drop(state);
        links.iter().for_each(|pooled| pooled.link.close());
        thread::scope(|scope| {
            for (worker, _) in idle {
                scope.spawn(|| worker.dismiss());
            }
        });
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, State>,
        limit: Option<Duration>,
    ) -> MutexGuard<'a, State> {
        match limit {
            None => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
            Some(limit) => {
                self.changed.wait_timeout(state, limit).unwrap_or_else(PoisonError::into_inner).0
            }
        }
    }

    fn manage(self: Arc<Self>) {
        let mut state = lock(&self.state);
        while !state.closed {
            self.drop_useless_links(&mut state);
            let refill_is_due = state.refill_at.is_some_and(|at| at <= Instant::now());
            let waiting = state.queue.len();
            if refill_is_due || waiting > state.idle.len() {
                while state.idle.len() + state.starting < waiting + self.recipe.spares()
                    && let Some(index) = state.links.iter().position(PooledLink::has_room)
                {
                    self.start_worker(&mut state, index);
                }
                let is_pausing =
                    |pooled: &PooledLink| pooled.open < pooled.most_granted && !pooled.has_room();
                state.refill_at =
                    state.links.iter().any(is_pausing).then(|| Instant::now() + REFUSAL_PAUSE);
            }
            if waiting > state.idle.len() && state.starting == 0 && !state.dialing {
                self.relieve(&mut state);
            }
            let limit = match state.refill_at {
                _ if waiting > 0 => Some(REFUSAL_PAUSE),
                at => at.map(|at| at.saturating_duration_since(Instant::now())),
            };
            state = self.wait(state, limit);
        }
    }

    /// Dead links, and further ones that a burst of commands no longer needs.
    fn drop_useless_links(&self, state: &mut State) {
        let (mut has_one, is_quiet) = (false, state.queue.is_empty());
        let useless = state.links.extract_if(.., |pooled| {
            !pooled.link.is_alive()
                || (std::mem::replace(&mut has_one, true) && is_quiet && pooled.open == 0)
        });
        for pooled in useless {
            thread::spawn(move || pooled.link.close());
        }
        let (idle, stale) = state.idle.drain(..).partition(|(_, link)| link.is_alive());
        state.idle = idle;
        for (worker, _) in stale {
            thread::spawn(move || worker.dismiss());
        }
    }

    /// Finds a way for commands that wait while no worker is on its way.
    fn relieve(self: &Arc<Self>, state: &mut State) {
        if state.links.is_empty() {
            return self.dial(state);
        }
        if Instant::now() < state.relieve_at {
            return;
        }
        state.relieve_at = Instant::now() + RETRY_INTERVAL;
        if state.one_link_only {
            self.make_room(state);
        } else {
            self.dial(state);
        }
    }

    /// The last resort: gives up a background process's output, and asks the server again.
    fn make_room(self: &Arc<Self>, state: &mut State) {
        if !state.lingering.is_empty() {
            let oldest = state.lingering.remove(0);
            oldest.evicted.store(true, Ordering::Relaxed);
            oldest.handle.abort();
        } else if !state.links.is_empty() {
            self.start_worker(state, 0);
        }
    }

    fn dial(self: &Arc<Self>, state: &mut State) {
        state.dialing = true;
        let pool = self.clone();
        thread::spawn(move || {
            let dialled = pool.dialer.dial(false);
            debug!(failure = ?dialled.as_ref().err().map(|error| error.kind), "dialled another link");
            let mut state = lock(&pool.state);
            state.dialing = false;
            match dialled {
                Ok(link) if state.closed => link.close(),
                Ok(link) => state.links.push(PooledLink::new(link)),
                Err(error) if state.links.is_empty() => state.fail_waiters(error),
                Err(error) => {
                    state.one_link_only = error.kind == ConnectErrorKind::Login;
                    pool.make_room(&mut state);
                }
            }
            pool.changed.notify_all();
        });
    }

    fn start_worker(self: &Arc<Self>, state: &mut State, pooled: usize) {
        state.starting += 1;
        state.links[pooled].open += 1;
        let (pool, link) = (self.clone(), state.links[pooled].link.clone());
        thread::spawn(move || {
            let opening = pool.opening.read();
            let started = pool.recipe.start(&*link);
            drop(opening);
            pool.record_start(link, started);
            pool.changed.notify_all();
        });
    }

    fn record_start(&self, link: Arc<dyn Link>, started: Result<Worker, OpenError>) {
        let mut state = lock(&self.state);
        state.starting -= 1;
        let Some(pooled) = state.pooled(&link) else {
            drop(state);
            return started.map_or((), Worker::dismiss);
        };
        let error = match started {
            Ok(worker) => {
                pooled.granted += 1;
                pooled.most_granted = pooled.most_granted.max(pooled.granted);
                pooled.empty_refusals = 0;
                state.relieve_at = Instant::now() + STARVED_AFTER;
                return state.idle.push_back((worker, link));
            }
            Err(error) => error,
        };
        pooled.open -= 1;
        let error = match error {
            // `sh` has started here before, so the server has merely dropped this channel.
            OpenError::Failed(error)
                if error.kind == ConnectErrorKind::NoShell && pooled.most_granted > 0 =>
            {
                OpenError::Refused(error)
            }
            other => other,
        };
        match error {
            OpenError::Refused(error) => {
                debug!(open = pooled.open, "the server refused a channel");
                pooled.refused_at = Some(Instant::now());
                pooled.empty_refusals += u32::from(pooled.open == 0);
                if pooled.empty_refusals >= MOST_EMPTY_REFUSALS {
                    pooled.empty_refusals = 0;
                    state.fail_waiters(error);
                }
            }
            // A link that worked before is replaced; one that never did would be dialled forever.
            OpenError::Failed(_) if !link.is_alive() && pooled.most_granted > 0 => {}
            OpenError::Failed(error) => state.fail_waiters(error),
        }
    }
}

#[cfg(test)]
mod tests;
