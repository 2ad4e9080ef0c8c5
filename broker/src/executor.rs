//! Takes a command through the guard, onto its machine and into the log.

mod arming;
mod gate;
mod line;
mod protections;
mod secrets;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::thread::JoinHandle;
use std::time::Instant;

use reach_base::env::REACH_CONVERSATION;
use reach_base::{Error, ErrorKind, shell};
use reach_guard::{Policy, Refusal, Report};
use reach_history::History;
use reach_transport::{Cancel, ConnectErrorKind, Finished, Job, RunError, Runner, Streams, lock};
use tracing::{debug, debug_span};

use crate::boundary::Confinement;
use crate::history::OnMachine;
use crate::log::{Entry, Log};
use crate::masking::Masking;
use crate::ports::Ports;
use crate::{Info, LaunchState, Machine};
pub use line::Command;
use line::Line;
use protections::{Drawn, confined};
use reach_base::{REFUSED, TRANSPORT_FAILURE};

const CANCELLED: u8 = 128 + 15;

pub struct Outcome {
    pub status: u8,
    /// reach's own words for stderr, or nothing.
    pub message: String,
    pub report: Option<Report>,
    /// What ran outside the boundary, although it is not known to only read.
    pub unconfined: Vec<String>,
}

impl Outcome {
    /// For a command that the guard has no verdict on.
    pub fn new(status: u8, message: String) -> Self {
        Self { status, message, report: None, unconfined: Vec::new() }
    }
}

impl From<Refusal> for Outcome {
    fn from(refusal: Refusal) -> Self {
        Self { report: Some(refusal.report), ..Self::new(REFUSED, refusal.message) }
    }
}

/// What a launch has settled before its first command. The default protects and records nothing.
#[derive(Default)]
pub struct Setup {
    /// The history goes by it even where the guard is off.
    pub policy: Policy,
    pub is_guarded: bool,
    /// The boundary is drawn when it is first needed.
    pub confinement: Option<Confinement>,
    pub masking: Option<Masking>,
    /// Variables for every command.
    pub env: Vec<(String, String)>,
    pub log: Option<Log>,
    /// For a session, whose commands are each a process of their own.
    pub remembers_surveys_in: Option<PathBuf>,
    /// How the operator can log in again, for when that needs a prompt.
    pub login_hint: String,
    /// Whether a model reads the commands' results, and so should find reach's news in them.
    pub tells_news: bool,
}

/// One launch's settings, bound to its machine.
pub struct Executor {
    machine: Arc<dyn Machine>,
    setup: Setup,
    guard_folder: Mutex<Option<PathBuf>>,
    state: Mutex<LaunchState>,
    gaps: OnceLock<Vec<String>>,
    activity: AtomicU64,
    ports: Ports,
    drawn: Mutex<Drawn>,
    tidying: Mutex<Option<JoinHandle<()>>>,
}

impl Executor {
    pub fn new(machine: Arc<dyn Machine>, setup: Setup) -> Self {
        Self {
            guard_folder: Mutex::new(machine.info().guard_folder.clone()),
            state: Mutex::new(LaunchState::new(setup.policy.clone())),
            gaps: OnceLock::new(),
            activity: AtomicU64::new(0),
            ports: Ports::new(machine.clone(), Arc::default()),
            drawn: Mutex::default(),
            tidying: Mutex::default(),
            machine,
            setup,
        }
    }

    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    pub fn state(&self) -> MutexGuard<'_, LaunchState> {
        lock(&self.state)
    }

    pub fn ports(&self) -> &Ports {
        &self.ports
    }

    pub fn operator_command(&self) -> &str {
        &self.setup.policy.operator_command
    }

    /// For a line that starts now.
    pub fn policy(&self) -> Policy {
        self.state().policy()
    }

    pub fn machine(&self) -> &dyn Machine {
        &*self.machine
    }

    pub fn shared_machine(&self) -> Arc<dyn Machine> {
        self.machine.clone()
    }

    pub fn info(&self) -> &Info {
        self.machine.info()
    }

    pub fn is_guarded(&self) -> bool {
        self.setup.is_guarded
    }

    /// Changes whenever a command starts or ends, which outdates whatever is known about files.
    pub fn activity(&self) -> u64 {
        self.activity.load(Ordering::SeqCst)
    }

    /// `job` gives the directory and the variables, one of which may name the conversation.
    /// `runner` is the machine, or a process of the agent's that starts the job itself.
    pub fn run(
        &self,
        runner: &dyn Runner,
        command: &Command,
        mut job: Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Outcome {
        let started = Instant::now();
        let named = job.env.extract_if(.., |(name, _)| name == REACH_CONVERSATION.name).last();
        let conversation = named.as_ref().map(|(_, conversation)| conversation.as_str());
        let turn = self.state().turn(conversation);
        let line = Line::new(command, &self.info().facts, self.masking(), turn.clone());
        let number = self.activity.fetch_add(1, Ordering::SeqCst);
        let _span = debug_span!("command", number).entered();
        let mut outcome = match &line.argv {
            Ok(argv) => {
                let env = [job.env, self.setup.env.clone()].concat();
                let job = Job { argv: argv.clone(), env, ..job };
                self.without_spreading(&line, &job.cwd, || {
                    self.gate(runner, &line, &job, streams, cancel)
                })
                .unwrap_or_else(|error| self.explain(&error))
            }
            Err(error) => line::refusal(error),
        };
        self.activity.fetch_add(1, Ordering::SeqCst);
        let code = outcome.report.as_ref().map(|report| report.code.as_str());
        debug!(status = outcome.status, code, took = ?started.elapsed(), "ended");
        self.record(
            Entry { unconfined: outcome.unconfined.clone(), ..Entry::command(line.shown()) }
                .in_turn(&turn),
            started,
            outcome.status,
            outcome.report.as_ref(),
        );
        if self.setup.tells_news {
            outcome.message += &self.state().take_news(conversation);
        }
        let gaps = self.masking().map(Masking::take_gaps).unwrap_or_default();
        // A command that did not run has shown nothing.
        for gap in gaps.iter().filter(|_| outcome.status != TRANSPORT_FAILURE) {
            outcome.message += &format!("reach: {gap}.\n");
        }
        Outcome { message: self.masked(&outcome.message), ..outcome }
    }

    /// Runs one of the project's MCP servers. It is no guarded line, whose entry would span the launch.
    pub fn run_server(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Outcome {
        let started = Instant::now();
        let run = |streams| {
            self.machine.run(&confined(job.clone(), self.boundary()?.as_deref()), streams, cancel)
        };
        let ran = match self.masking() {
            Some(masking) => {
                masking.around_a_server(streams, run).map_err(RunError::local).flatten()
            }
            None => run(streams),
        };
        let outcome = match ran {
            Ok(Finished { status, .. }) => Outcome::new(status, String::new()),
            Err(RunError::Lost(_)) => {
                let message = "reach: this MCP server has ended with the connection, and starts again \
                    with its next call. Commands are not affected by that.\n";
                Outcome::new(TRANSPORT_FAILURE, message.to_owned())
            }
            Err(error) => self.explain(&error),
        };
        let line = self.masked(&String::from_utf8_lossy(&shell::join_argv(&job.argv)));
        self.record(Entry::command(line.as_bytes()), started, outcome.status, None);
        outcome
    }

    /// A transport failure, in words for the model.
    pub fn explain(&self, error: &RunError) -> Outcome {
        use ConnectErrorKind::{HostKeyUnknown, Login};
        let hint = match error {
            RunError::Cancelled => return Outcome::new(CANCELLED, String::new()),
            RunError::Lost(_) => {
                "check what it did before you run it again; the next command reconnects"
            }
            RunError::NotStarted(cause) if matches!(cause.kind, Login | HostKeyUnknown) => {
                &self.setup.login_hint
            }
            RunError::NotStarted(cause) => &cause.hint,
        };
        let error = Error::new(ErrorKind::Connection, format!("{error}.")).with_hint(hint);
        Outcome::new(error.kind.exit_status(), format!("reach: {error}\n"))
    }

    pub fn record(&self, entry: Entry, started: Instant, status: u8, report: Option<&Report>) {
        if let Some(log) = &self.setup.log {
            log.append(&entry.finish(self.info().label(), started, status, report));
        }
        if report.is_some_and(|report| report.is_tidying_due) {
            self.start_tidying();
        }
    }

    /// No command waits for it. If it fails, the next line asks for it again.
    fn start_tidying(&self) {
        let mut tidying = lock(&self.tidying);
        if tidying.as_ref().is_some_and(|it| !it.is_finished()) {
            return;
        }
        let (machine, settings) = (self.machine.clone(), self.policy().history_settings());
        *tidying = Some(std::thread::spawn(move || {
            let tidied = History { target: &OnMachine(&*machine), settings: &settings }.tidy();
            debug!(worked = tidied.is_ok(), "tidied the store");
        }));
    }

    /// Removes the guard's folder, and closes the machine.
    pub fn close(&self) {
        lock(&self.tidying)
            .take()
            .filter(|_| self.machine.outage().is_none())
            .map(JoinHandle::join);
        if self.info().target.is_none() && lock(&self.guard_folder).take().is_some() {
            let disarm = reach_guard::disarm(&self.info().guard_name);
            let _ = self.machine.capture(&Job::script(&disarm, [""; 0], Path::new("/")), None);
        }
        self.machine.close();
    }
}

#[cfg(test)]
mod tests;
