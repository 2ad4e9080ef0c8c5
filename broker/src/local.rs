//! Runs jobs on this machine, with the caller's whole environment.

use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use command_fds::{CommandFdExt, FdMapping};
use reach_base::env::TMPDIR;
use reach_transport::{Cancel, Facts, Finished, Job, Route, RunError, Runner, Streams, lock};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::{Info, Machine};

const REPORT_FD: i32 = 9;

/// The machine that reach runs on, for when there is no target.
pub struct ThisMachine(Info);

impl ThisMachine {
    pub fn new(workspace: &Path) -> io::Result<Self> {
        let system = rustix::system::uname();
        let text = |field: &std::ffi::CStr| field.to_string_lossy().into_owned();
        let home = std::env::home_dir().unwrap_or_else(|| "/".into());
        let facts = Facts {
            workspace: fs_err::canonicalize(workspace)?,
            hostname: text(system.nodename()),
            os: text(system.sysname()),
            arch: text(system.machine()),
            kernel: text(system.release()),
            shell: shell(),
            home: home.canonicalize().unwrap_or(home),
            tmpdir: TMPDIR.path().filter(|path| path.is_absolute()),
            ..Facts::default()
        };
        let route = Route { backend: "local".to_owned(), reason: "there is no target".to_owned() };
        Ok(Self(Info {
            target: None,
            facts,
            route,
            guard_name: reach_transport::random_token(),
            guard_folder: None,
        }))
    }
}

/// bash where there is one, as agents expect.
pub fn shell() -> PathBuf {
    let candidates = ["/bin/bash", "/usr/bin/bash", "/usr/local/bin/bash"].map(PathBuf::from);
    candidates.into_iter().find(|path| path.is_file()).unwrap_or_else(|| "/bin/sh".into())
}

impl Machine for ThisMachine {
    fn info(&self) -> &Info {
        &self.0
    }
}

impl Runner for ThisMachine {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError> {
        let mut errors = File::from(streams.stderr.try_clone().map_err(RunError::local)?);
        let mut command = command(job);
        command.stdin(streams.stdin.map_or_else(Stdio::null, Stdio::from));
        command.stdout(streams.stdout).stderr(streams.stderr);
        Ok(run(job, command, &mut errors, |child| {
            cancel.on_cancel(move || child.signal(Signal::TERM));
        }))
    }
}

/// Runs a job on this process's own streams, and passes on the signals that it gets. `adjust` may
/// change the job's environment.
pub fn run_in_place(job: &Job, adjust: impl FnOnce(&mut Command)) -> Finished {
    let signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM]);
    let mut command = command(job);
    adjust(&mut command);
    run(job, command, &mut io::stderr(), |child| {
        let Ok(mut signals) = signals else { return };
        std::thread::spawn(move || {
            for number in signals.forever() {
                child.signal(Signal::from_named_raw(number).unwrap_or(Signal::TERM));
            }
        });
    })
}

fn command(job: &Job) -> Command {
    let mut command =
        Command::new(job.argv.first().map_or("".as_ref(), |program| program.as_os_str()));
    command.args(job.argv.iter().skip(1)).envs(job.env.iter().cloned());
    command.current_dir(&job.cwd).env("PWD", &job.cwd);
    command
}

/// A child's process id, for as long as it still names that child.
#[derive(Clone)]
struct Running {
    pid: Arc<Mutex<Option<Pid>>>,
    /// The child is the guard's outer shell, which outlasts a signal and cannot pass it on.
    is_outer_shell: bool,
}

impl Running {
    fn signal(&self, signal: Signal) {
        let Some(pid) = *lock(&self.pid) else { return };
        let inner = if self.is_outer_shell { children(pid) } else { Vec::new() };
        for process in [pid].into_iter().chain(inner) {
            let _ = kill_process(process, signal);
        }
    }
}

fn children(parent: Pid) -> Vec<Pid> {
    let parent = parent.as_raw_pid().to_string();
    let listed = std::fs::read(format!("/proc/{parent}/task/{parent}/children")).or_else(|_| {
        Command::new("pgrep").args(["-P", &parent]).output().map(|found| found.stdout)
    });
    let listed = String::from_utf8(listed.unwrap_or_default()).unwrap_or_default();
    listed.split_whitespace().filter_map(|pid| Pid::from_raw(pid.parse().ok()?)).collect()
}

fn run(
    job: &Job,
    command: Command,
    errors: &mut impl Write,
    started: impl FnOnce(Running),
) -> Finished {
    let mut failed = |status, subject: String, error: io::Error| {
        let _ = writeln!(errors, "reach: {subject}: {error}");
        Finished { status, report: Vec::new() }
    };
    if let Err(error) = job.cwd.join(".").metadata() {
        return failed(1, format!("cd: {}", job.cwd.display()), error);
    }
    let program = command.get_program().display().to_string();
    let (mut child, reports) = match spawn(command, job.reports) {
        Ok(spawned) => spawned,
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            return failed(127, program, error);
        }
        Err(error) => return failed(126, program, error),
    };
    let running = Running {
        pid: Arc::new(Mutex::new(Some(Pid::from_child(&child)))),
        is_outer_shell: job.reports,
    };
    started(running.clone());
    let status = child.wait().map_or(1, exit_status);
    *lock(&running.pid) = None;
    let mut report = Vec::new();
    if let Some(reports) = reports {
        // Non-blocking, so this ends with what is there.
        let _ = reports.take(4096).read_to_end(&mut report);
    }
    report.truncate(report.find_byte(b'\n').unwrap_or(report.len()));
    Finished { status, report }
}

fn spawn(mut command: Command, reports: bool) -> io::Result<(Child, Option<PipeReader>)> {
    if !reports {
        return Ok((command.spawn()?, None));
    }
    let (reader, writer) = io::pipe()?;
    rustix::io::ioctl_fionbio(&reader, true)?;
    // Occupying the number first keeps `spawn` from using it for a pipe of its own.
    let writer = rustix::io::fcntl_dupfd_cloexec(&writer, REPORT_FD)?;
    let mapping = FdMapping { parent_fd: writer, child_fd: REPORT_FD };
    command.fd_mappings(vec![mapping]).map_err(io::Error::other)?;
    Ok((command.spawn()?, Some(reader)))
}

/// The status as a shell would give it.
pub fn exit_status(status: ExitStatus) -> u8 {
    status.code().or(status.signal().map(|signal| 128 + signal)).map_or(1, |status| status as u8)
}
