//! A connected target.

use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use std::{io, thread};

use tracing::debug;

use crate::link::{self, Route, Transport};
use crate::pool::Pool;
use crate::relay::{Ending, Ends, relay};
use crate::{
    Cancel, ConnectError, ConnectErrorKind, Facts, Finished, Job, RunError, Runner, Streams,
    Target, facts,
};

/// The time that the user's start-up files get to show their environment.
const LOGIN_LIMIT: Duration = Duration::from_secs(5);
const CLEAN_UP_LIMIT: Duration = Duration::from_secs(3);
const MOVED: &str = "echo 'the launcher now leads to another machine; restart reach' >&4; exit 125";
const SIGPIPE_STATUS: u8 = 128 + 13;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub transport: Transport,
    /// As `ssh -F`.
    pub ssh_config: Option<PathBuf>,
    /// Whether the first login may ask on the terminal. Later ones never do.
    pub may_prompt: bool,
    /// Shell text that tidies the target when the connection ends, however it does.
    pub farewell: String,
}

pub struct Remote {
    pool: Arc<Pool>,
    name: String,
    clean_up: String,
    facts: Facts,
    route: Route,
}

impl Remote {
    pub fn connect(target: &Target, options: &Options) -> Result<Self, ConnectError> {
        raise_descriptor_limit();
        let (dialer, first, route) = link::connect(&target.address, options)?;
        let mut remote = Self {
            pool: Pool::start(dialer, first, options.farewell.clone()),
            name: target.address.to_string(),
            clean_up: String::new(),
            facts: Facts::default(),
            route,
        };
        remote.facts = remote.probe(target.path.as_deref().unwrap_or_default())?;
        remote.clean_up.clone_from(&options.farewell);
        Ok(remote)
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    pub fn route(&self) -> &Route {
        &self.route
    }

    pub fn is_connected(&self) -> bool {
        self.pool.is_connected()
    }

    /// Runs the clean_up and closes every link.
    pub fn close(&self) {
        if !self.clean_up.is_empty() && self.is_connected() {
            self.run_briefly(&self.clean_up);
        }
        self.pool.close();
    }

    fn probe(&self, workspace: &str) -> Result<Facts, ConnectError> {
        let failed = |cause: &str| ConnectError::new(ConnectErrorKind::Other, &self.name, cause);
        let token = crate::random_token();
        let job = Job::script(facts::PROBE, [workspace, &token], ".");
        let (reader, writer) = io::pipe().map_err(|error| failed(&error.to_string()))?;
        let cancel = Cancel::default();
        let (output, ran) = thread::scope(|scope| {
            let output = scope.spawn(|| {
                // The limit starts with the first output, so that a slow connection does not count.
                let mut reader = io::BufReader::new(reader);
                let _ = io::BufRead::fill_buf(&mut reader);
                with_limit(LOGIN_LIMIT, &cancel, || crate::job::collect(reader))
            });
            let ran = discarding().and_then(|streams| {
                self.run(&job, Streams { stdout: writer.into(), ..streams }, &cancel)
            });
            (output.join().unwrap_or_default(), ran)
        });
        let (mut facts, mut prelude) = match (facts::parse(&output, &token), ran) {
            (_, Err(RunError::NotStarted(error))) => return Err(error),
            (_, Err(RunError::Lost(cause))) => return Err(failed(&cause)),
            (None, _) => return Err(ConnectError::new(ConnectErrorKind::NoShell, &self.name, "")),
            (Some(parsed), _) => parsed,
        };
        if facts.workspace.as_os_str().is_empty() {
            let path = crate::text::one_line(if workspace.is_empty() { "~" } else { workspace });
            return Err(ConnectError::new(ConnectErrorKind::NoWorkspace, &path, ""));
        }
        facts.login_timed_out = cancel.is_cancelled();
        if self.route.backend == link::VIA {
            // It has no host key, and a change of kubectl's context would move it silently.
            let hostname = crate::shell::quote(facts.hostname.as_bytes());
            prelude.extend(
                [b"[ \"$(uname -n)\" = ", &hostname[..], b" ] || { ", MOVED.as_bytes(), b"; };"]
                    .concat(),
            );
        }
        self.pool.prelude.get_or_init(|| prelude);
        Ok(facts)
    }

    /// Best effort, for clean-up: a failure leaves nothing more to try.
    fn run_briefly(&self, script: &str) {
        let (job, cancel) = (Job::script(script, [""; 0], "/"), Cancel::default());
        with_limit(CLEAN_UP_LIMIT, &cancel, || {
            let _ = discarding().and_then(|streams| self.run(&job, streams, &cancel));
        });
    }
}

impl Runner for Remote {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError> {
        let input = streams.stdin.map(File::from);
        let outputs = [File::from(streams.stdout), File::from(streams.stderr)];
        for _ in 0..3 {
            let (worker, link) = self.pool.take(cancel)?;
            let prelude = self.pool.prelude.get().map_or(&[][..], Vec::as_slice);
            let line = worker.line_for(job, prelude, input.is_some());
            let pings = link.is_via();
            let ends = Ends { input: input.as_ref(), outputs: outputs.each_ref(), cancel, pings };
            let (sent_bytes, started) = (line.len(), Instant::now());
            let (ending, spent) = relay(worker.channel, &worker.token, line, &ends);
            debug!(sent_bytes, ending = ending.name(), took = ?started.elapsed(), "relayed a job over the link");
            if matches!(ending, Ending::Cut | Ending::Stalled) {
                spent.handle.abort();
                link.lost_a_channel();
            }
            self.pool.retire(spent, link.clone(), worker.awaits_release);
            let was_stopped =
                matches!(ending, Ending::Cancelled | Ending::Unread | Ending::Unwritable(_));
            // Container engines and Dropbear keep a command's pipes open after its channel closes.
            let is_unaware = input.is_some() && (link.is_via() || worker.awaits_release);
            if was_stopped && is_unaware && worker.pid > 1 {
                let group = worker.pid;
                self.run_briefly(&format!(
                    "kill -TERM -{group} && {{ sleep 3; kill -KILL -{group}; }} >/dev/null 2>&1 &"
                ));
            }
            let lost = |how| RunError::Lost(format!("the connection to {} {how}", self.name));
            return match ending {
                Ending::Unsent => continue,
                Ending::Finished(finished) => Ok(finished),
                Ending::Unread => Ok(Finished { status: SIGPIPE_STATUS, report: Vec::new() }),
                Ending::Unwritable(error) => Err(RunError::Lost(format!(
                    "the output cannot be written on this machine: {error}"
                ))),
                Ending::Cancelled => Err(RunError::Cancelled),
                Ending::Cut => Err(lost("was lost")),
                Ending::Stalled => Err(lost("stopped answering")),
            };
        }
        let error =
            ConnectError::new(ConnectErrorKind::Other, &self.name, "its channels keep closing");
        Err(RunError::NotStarted(error))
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

fn discarding() -> Result<Streams, RunError> {
    let null = || File::create("/dev/null").map_err(RunError::local);
    Ok(Streams { stdin: None, stdout: null()?.into(), stderr: null()?.into() })
}

pub(crate) fn with_limit<T>(limit: Duration, cancel: &Cancel, work: impl FnOnce() -> T) -> T {
    let (done, is_done) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            if is_done.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                cancel.cancel();
            }
        });
        let result = work();
        drop(done);
        result
    })
}
