//! A connected target.

use std::io;
use std::net::TcpStream;
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::carrier::Carrier;
use crate::link::{self, Access, Farewell, Route};
use crate::pool::Pool;
use crate::recipe::Recipe;
use crate::vigil::Vigil;
use crate::{
    Address, Cancel, ConnectError, Facts, Finished, Forward, Job, Loan, Options, Outage, RunError,
    Runner, Shortfall, Streams, Target, Terms, forward, lock, probe,
};

pub struct Remote {
    carrier: Carrier,
    access: Access,
    /// For [`Runner::run`].
    reconnect: Duration,
    can_break: bool,
    farewell: Mutex<Option<Farewell>>,
    facts: Facts,
    route: Route,
}

impl Remote {
    pub fn connect(target: &Target, options: &Options) -> Result<Self, ConnectError> {
        raise_descriptor_limit();
        let (began, can_break) = (Instant::now(), target.address != Address::Local);
        let reconnect = if can_break { options.reconnect } else { Duration::ZERO };
        let access = Access::new(&target.address, options)?;
        let (dialer, first, route) = access.log_in(options)?;
        let recipe = Recipe {
            clean_up: options.clean_up.clone(),
            launcher: access.launcher(),
            hops: matches!(target.address, Address::Beyond(..)),
            is_brief: options.is_brief,
            has_agent: options.forwards_agent,
            has_an_audience: options.may_prompt,
            jobs_name: crate::random_token(),
            limit: Mutex::new(reconnect),
            ..Recipe::default()
        };
        let pool = Pool::start(dialer, first, recipe);
        let vigil = Vigil::new(pool.clone(), began.elapsed());
        let mut remote = Self {
            carrier: Carrier { pool, vigil, name: target.address.to_string() },
            facts: access.review(),
            access,
            reconnect,
            can_break,
            farewell: Mutex::default(),
            route,
        };
        let workspace = target.path.as_deref().unwrap_or_default();
        remote.facts = probe::run(&remote.carrier, workspace, &remote.facts)?;
        remote.keep_jobs_for(reconnect);
        Ok(remote)
    }

    pub fn facts(&self) -> Facts {
        let mut facts = self.facts.clone();
        if self.carrier.pool.recipe.cannot_keep() {
            facts.shortfalls.push(Shortfall::new(
                "commands cannot outlive a broken link, since their output cannot be kept on the target",
                "that needs a writable temp folder, and cat, dd, mkfifo, tail, tee and wc",
            ));
        }
        facts
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub fn is_connected(&self) -> bool {
        self.carrier.pool.is_connected()
    }

    pub fn outage(&self) -> Option<Outage> {
        self.carrier.vigil.outage()
    }

    /// Gets ready for jobs whose [`Terms`] have this limit. From then on, a broken link is mended.
    pub fn keep_jobs_for(&self, limit: Duration) {
        let (pool, mut farewell) = (&self.carrier.pool, lock(&self.farewell));
        if limit.is_zero() || !self.can_break {
            return;
        }
        if pool.recipe.raise_limit(limit).is_zero() {
            pool.renew_workers();
        }
        if farewell.is_none() {
            *farewell = Farewell::prepare(&self.access.unattended(), &self.clean_up(), limit).ok();
        }
        self.carrier.vigil.start();
    }

    pub fn run_on(
        &self,
        mut terms: Terms,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Finished, RunError> {
        if !self.can_break {
            terms.reconnect = Duration::ZERO;
        }
        self.keep_jobs_for(terms.reconnect);
        self.carrier.run(job, streams, cancel, terms)
    }

    /// OpenSSH's control socket, if the link has one.
    pub fn control_socket(&self) -> Option<PathBuf> {
        self.carrier.pool.live_link()?.control_socket()
    }

    /// Goes on with a login to the same host that another process has made.
    pub fn adopt(&self, loan: Loan) -> Result<(), ConnectError> {
        self.carrier.vigil.adopt(self.access.borrow(loan)?)
    }

    /// Carries one connection until it ends.
    pub fn tunnel(&self, near: &TcpStream, forward: &Forward) -> io::Result<()> {
        let link = self.carrier.pool.any_link().map_err(io::Error::other)?;
        link.open_tunnel(forward)?.join(near);
        Ok(())
    }

    /// Tries a port on which nothing listens, so that no service of the user's sees a visitor.
    pub fn refuses_tunnels(&self) -> bool {
        let Some(link) = self.carrier.pool.live_link() else { return false };
        let trial = Forward { local: 1, host: forward::LOOPBACK.to_owned(), port: 1 };
        if let Ok(tunnel) = link.open_tunnel(&trial) {
            link::await_end(&tunnel.reader);
        }
        link.was_refused_a_tunnel()
    }

    fn clean_up(&self) -> String {
        let recipe = &self.carrier.pool.recipe;
        recipe.keeping().map(|keeping| keeping.end_all()).unwrap_or_default() + &recipe.clean_up
    }

    /// Tidies the target, and closes every link.
    pub fn close(&self) {
        let (pool, clean_up) = (&self.carrier.pool, self.clean_up());
        let has_left_traces =
            pool.recipe.prelude.get().is_some() || pool.recipe.keeping().is_some();
        // A reused channel tidies up by itself when it closes.
        let is_needed = has_left_traces
            && !clean_up.is_empty()
            && (pool.has_a_worker() || !pool.recipe.tidies_by_itself());
        pool.stop_keeping();
        let is_tidy = !is_needed || self.is_connected() && self.carrier.run_briefly(&clean_up);
        if let Some(farewell) = lock(&self.farewell).take().filter(|_| is_tidy) {
            farewell.call_off();
        }
        pool.close();
    }
}

impl Runner for Remote {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError> {
        self.run_on(Terms::for_data(self.reconnect), job, streams, cancel)
    }

    fn run_for_reading(
        &self,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Finished, RunError> {
        self.run_on(Terms::for_reading(self.reconnect), job, streams, cancel)
    }
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.close();
    }
}

/// A command in flight takes about ten descriptors, and macOS starts with 256.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(10_240);
    if limit.current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit });
    }
}
