//! Takes a job to its end at most once, over as many channels and links as that needs.

use std::fs::File;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use tracing::debug;

use crate::delivery::Delivery;
use crate::link::Link;
use crate::pool::{Afterwards, Pool};
use crate::relay::{Ending, Ends, Relayed, Role, relay};
use crate::scripts::{self, Keeping};
use crate::vigil::Vigil;
use crate::worker::Worker;
use crate::{Cancel, ConnectError, ConnectErrorKind, Finished, Job, RunError, Streams};

const CLEAN_UP_LIMIT: Duration = Duration::from_secs(3);
const SIGPIPE_STATUS: u8 = 128 + 13;
/// Channels that close unused, one after the other, on a link that stays up.
const MOST_VAIN_CHANNELS: u32 = 3;

/// What a job puts up with.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Terms {
    /// How long it waits for a link, and outlives one. Zero turns both off.
    pub reconnect: Duration,
    /// Its output is for reading, so a gap is remarked on. Otherwise a gap makes it fail.
    pub allows_gaps: bool,
}

impl Terms {
    pub fn for_data(reconnect: Duration) -> Self {
        Self { reconnect, allows_gaps: false }
    }

    pub fn for_reading(reconnect: Duration) -> Self {
        Self { reconnect, allows_gaps: true }
    }
}

#[derive(Clone)]
pub(crate) struct Carrier {
    pub pool: Arc<Pool>,
    pub vigil: Arc<Vigil>,
    pub name: String,
}

/// One job on its way.
struct Errand<'a> {
    job: &'a Job,
    input: Option<&'a File>,
    outputs: [&'a File; 2],
    cancel: &'a Cancel,
    terms: Terms,
}

impl Errand<'_> {
    fn outlives_on(&self, worker: &Worker) -> bool {
        worker.keeps && self.input.is_none() && !self.terms.reconnect.is_zero()
    }
}

impl Carrier {
    pub fn run(
        &self,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
        terms: Terms,
    ) -> Result<Finished, RunError> {
        let input = streams.stdin.map(File::from);
        let outputs = [File::from(streams.stdout), File::from(streams.stderr)];
        let errand =
            Errand { job, input: input.as_ref(), outputs: outputs.each_ref(), cancel, terms };
        let mut vain_channels = 0;
        while vain_channels < MOST_VAIN_CHANNELS {
            let (worker, link) = self.take_worker(Instant::now(), &errand)?;
            if let Some(outcome) = self.try_on(worker, &link, &errand) {
                return outcome;
            }
            vain_channels += u32::from(link.is_alive() || terms.reconnect.is_zero());
        }
        let error =
            ConnectError::new(ConnectErrorKind::Other, &self.name, "its channels keep closing");
        Err(RunError::NotStarted(error))
    }

    /// Best effort, for clean-up: a failure leaves nothing more to try. Says whether it ran.
    pub fn run_briefly(&self, script: &str) -> bool {
        let cancel = Cancel::default();
        cancel.after(CLEAN_UP_LIMIT, || self.run_script(script, &cancel, Duration::ZERO))
    }

    fn run_script(&self, script: &str, cancel: &Cancel, reconnect: Duration) -> bool {
        let job = Job::script(script, [""; 0], "/");
        discarding().and_then(|to| self.run(&job, to, cancel, Terms::for_data(reconnect))).is_ok()
    }

    /// Waits out an outage that began at `since`, if the terms say so.
    fn take_worker(
        &self,
        since: Instant,
        errand: &Errand,
    ) -> Result<(Worker, Arc<dyn Link>), RunError> {
        let limit = errand.terms.reconnect;
        while !limit.is_zero() {
            if !self.vigil.await_link(since, limit, errand.cancel) {
                return Err(self.gave_up(errand));
            }
            match self.pool.take(errand.cancel) {
                Err(RunError::NotStarted(_)) if !self.pool.is_still_connected() => {}
                taken => return taken,
            }
        }
        self.pool.take(errand.cancel)
    }

    fn gave_up(&self, errand: &Errand) -> RunError {
        if errand.cancel.is_cancelled() || self.pool.is_closed() {
            return RunError::Cancelled;
        }
        let cause = self.vigil.outage().and_then(|outage| outage.cause);
        let mut error = cause
            .unwrap_or_else(|| ConnectError::new(ConnectErrorKind::Unreachable, &self.name, ""));
        let limit = humantime::format_duration(errand.terms.reconnect);
        error.message = format!("the link did not come back within {limit} ({})", error.message);
        RunError::NotStarted(error)
    }

    /// `None` if the job is known not to have started.
    fn try_on(
        &self,
        worker: Worker,
        link: &Arc<dyn Link>,
        errand: &Errand,
    ) -> Option<Result<Finished, RunError>> {
        let (has_input, limit) = (errand.input.is_some(), errand.terms.reconnect);
        let outlives = errand.outlives_on(&worker);
        let keeping = self.pool.recipe.keeping().filter(|_| outlives);
        let prelude = self.pool.recipe.prelude.get().filter(|_| !worker.has_prelude);
        let start = scripts::start(errand.job, has_input, outlives.then_some(limit));
        let line = [prelude.cloned().unwrap_or_default(), start].concat();
        // Container engines and Dropbear keep a command's pipes open after its channel closes.
        let is_unaware =
            has_input && (self.pool.recipe.launcher.is_some() || worker.awaits_release);
        let (token, group) = (worker.token.clone(), worker.pid);
        let mut delivery = Delivery::new(&token, errand.outputs);
        let first = self.relay(worker, link, line, Role::Starts, errand, &mut delivery).0;
        let ending = match (keeping, delivery.finished()) {
            (Some(keeping), _) if first.is_broken() => {
                self.resume(keeping, &token, errand, &mut delivery)
            }
            // One stream ended without its trailer, but the other has said how the job did.
            (None, Some(finished)) if matches!(first, Ending::Cut) => {
                Ok(Ending::Finished(finished))
            }
            _ => Ok(first),
        };
        let has_ended =
            matches!(ending, Ok(Ending::Finished(_) | Ending::Unsent | Ending::NeverStarted));
        match keeping {
            Some(keeping) if !has_ended => self.stop_later(keeping, &token),
            _ => self.settle(&token),
        }
        let was_stopped =
            matches!(ending, Ok(Ending::Cancelled | Ending::Unread | Ending::Unwritable(_)));
        if was_stopped && is_unaware && group > 1 {
            self.run_briefly(&format!(
                "kill -TERM -{group} && {{ sleep 3; kill -KILL -{group}; }} >/dev/null 2>&1 &"
            ));
        }
        ending.map_or_else(|error| Some(Err(error)), |it| self.conclude(it, &delivery, errand))
    }

    fn conclude(
        &self,
        ending: Ending,
        delivery: &Delivery,
        errand: &Errand,
    ) -> Option<Result<Finished, RunError>> {
        let why_not = match errand.input {
            _ if errand.terms.reconnect.is_zero() => "",
            Some(_) => ", and a command that reads input cannot be resumed",
            None => ", and the target had no temp folder to keep the command's output in",
        };
        let lost = |how: &str| RunError::Lost(format!("the connection to {} {how}", self.name));
        Some(match (ending, delivery.gaps()) {
            (Ending::Unsent | Ending::NeverStarted, _) => return None,
            (Ending::Finished(_), Some(gaps)) if !errand.terms.allows_gaps => {
                Err(RunError::Lost(gaps))
            }
            (Ending::Finished(finished), gaps) => {
                gaps.inspect(|gaps| delivery.remark(gaps));
                Ok(finished)
            }
            (Ending::Unread, _) => Ok(Finished { status: SIGPIPE_STATUS, report: Vec::new() }),
            (Ending::Unwritable(error), _) => Err(RunError::Lost(format!(
                "the output cannot be written on this machine: {error}"
            ))),
            (Ending::Cancelled, _) => Err(RunError::Cancelled),
            (Ending::Cut, _) => Err(lost(&format!("was lost{why_not}"))),
            (Ending::Stalled, _) => Err(lost(&format!("stopped answering{why_not}"))),
            (Ending::Gone, _) => Err(lost(
                "is back, but the command is no longer there: its time was up, the machine \
                 restarted, or its temp folder was cleared or full",
            )),
        })
    }

    /// Follows the job over new channels until one of them sees its end.
    fn resume(
        &self,
        keeping: Keeping,
        token: &str,
        errand: &Errand,
        delivery: &mut Delivery,
    ) -> Result<Ending, RunError> {
        let mut since = Instant::now();
        loop {
            let (worker, link) = match self.take_worker(since, errand) {
                Err(RunError::NotStarted(error)) => return Err(RunError::Lost(error.message)),
                taken => taken?,
            };
            let (line, follower) = (keeping.follow(token, delivery.rewind()), worker.token.clone());
            let (ending, has_followed) =
                self.relay(worker, &link, line, Role::Follows, errand, delivery);
            self.settle(&follower);
            if has_followed {
                since = Instant::now();
            } else if since.elapsed() > errand.terms.reconnect && ending.is_broken() {
                return Ok(Ending::Gone);
            }
            if !ending.is_broken() && !matches!(ending, Ending::Unsent) {
                return Ok(ending);
            }
        }
    }

    /// Also says whether a follower found its job.
    fn relay(
        &self,
        worker: Worker,
        link: &Arc<dyn Link>,
        line: Vec<u8>,
        role: Role,
        errand: &Errand,
        delivery: &mut Delivery,
    ) -> (Ending, bool) {
        let on_sent = |stdin: &Arc<File>| {
            if worker.keeps {
                self.vigil.beat_on(stdin);
            }
        };
        let (input, cancel, pings) = (errand.input, errand.cancel, link.is_via());
        let may_resume = role == Role::Follows || errand.outlives_on(&worker);
        let doubts_stderr = may_resume && self.pool.recipe.launcher.is_some();
        let ends = Ends { role, input, cancel, pings, doubts_stderr, on_sent: &on_sent };
        let (sent_bytes, started) = (line.len(), Instant::now());
        let Relayed { ending, spent, has_followed } =
            relay(worker.channel, &worker.token, line, &ends, delivery);
        debug!(sent_bytes, ending = ending.name(), took = ?started.elapsed(), "relayed a job over the link");
        if ending.is_broken() {
            spent.handle.abort();
            link.lost_a_channel();
        }
        let is_clean = matches!(ending, Ending::Finished(_)) && input.is_none();
        let afterwards = match role {
            Role::Starts if worker.is_reusable && is_clean => Afterwards::Reuse,
            Role::Starts if worker.awaits_release => Afterwards::Release,
            _ => Afterwards::Close,
        };
        self.pool.retire(spent, link.clone(), afterwards);
        (ending, has_followed)
    }

    fn settle(&self, token: &str) {
        if self.pool.recipe.keeping().is_some() {
            self.vigil.settle(token);
        }
    }

    /// The order on the job's own channel may never arrive, so another waits for a link.
    fn stop_later(&self, keeping: Keeping, token: &str) {
        let (carrier, script, token) = (self.clone(), keeping.stop(token), token.to_owned());
        let limit = keeping.limit;
        thread::spawn(move || {
            if carrier.run_script(&script, &Cancel::default(), limit) {
                carrier.settle(&token);
            }
        });
    }
}

pub(crate) fn discarding() -> Result<Streams, RunError> {
    let null = || File::create("/dev/null").map_err(RunError::local);
    Ok(Streams { stdin: None, stdout: null()?.into(), stderr: null()?.into() })
}
