//! The operations that change the target.

use std::ffi::OsString;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Instant;

use reach_base::{REFUSED, TRANSPORT_FAILURE};
use reach_broker::boundary::Confinement;
use reach_broker::log::Entry;
use reach_broker::{Command, Executor};
use reach_guard::{Policy, Report};
use reach_transport::{Cancel, Captured, Finished, Job, RunError, Runner, Streams};

use crate::cache::{Cache, survey_arguments};
use crate::error::{FileError, Result};
use crate::records::{SURVEY, Script, WRITE};
use crate::service::Service;

const CHANGED_MEANWHILE: u8 = 3;

#[derive(Clone, Copy, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum WriteMode {
    Replace,
    Append,
    Create,
}

impl Service {
    pub fn write(
        &self,
        path: &str,
        mode: WriteMode,
        expect: Option<&str>,
        content: &[u8],
        conversation: Option<&str>,
    ) -> Result<()> {
        if let Some(Ok(real)) = self.cache().real_path(path) {
            self.private.check(Path::new(&real))?;
        }
        self.check_boundary(path)?;
        let (started, turn) = (Instant::now(), self.executor.state().turn(conversation));
        let mode = match mode {
            WriteMode::Replace => "replace",
            WriteMode::Append => "append",
            WriteMode::Create => "create",
        };
        let size = content.len().to_string();
        let attempt = |armed: Option<&Path>| {
            let guard = armed
                .map(|armed| self.guard_commands(armed, "write", path, &turn))
                .unwrap_or_default();
            let arguments = [mode, path, &size, expect.unwrap_or_default()].map(OsString::from);
            let script = Script::new(self.facts(), &[SURVEY, WRITE])
                .call("write_file", arguments.into_iter().chain(guard));
            self.change(script, path, Some(content))
        };
        let ran = self.under_guard(attempt);
        let finished = ran.as_ref().map(|captured| &captured.finished).ok();
        let report = finished.and_then(|finished| Report::parse(&finished.report));
        let status = finished.map_or(TRANSPORT_FAILURE, |finished| finished.status);
        let entry = Entry::write(&self.executor.masked(path)).in_turn(&turn);
        self.executor.record(entry, started, status, report.as_ref());
        let said = ran.map_err(|error| self.link_failure(&error))?.stderr;
        let text = String::from_utf8_lossy(&said).trim_end().to_owned();
        match status {
            0 => Ok(()),
            REFUSED => Err(FileError::new("EACCES", text)),
            CHANGED_MEANWHILE => Err(FileError::new(
                "ESTALE",
                "the file changed on the target after it was read, so it was left alone; read it again",
            )),
            _ => Err(FileError::from_text(&said)),
        }
    }

    /// These writes run beside the guard, and so outside the kernel's boundary. Where that has
    /// exceptions, the rules alone judge them, as they do a redirection.
    fn check_boundary(&self, path: &str) -> Result<()> {
        if self.executor.confinement().is_none_or(Confinement::has_exceptions) {
            return Ok(());
        }
        let boundary = self.executor.boundary().map_err(|error| self.link_failure(&error))?;
        let Some(boundary) = boundary else { return Ok(()) };
        let refusal = |text| Err(FileError::new("EACCES", text));
        if boundary.confinement == Confinement::ReadOnly {
            return refusal("under --guard read-only, no file may be changed".to_owned());
        }
        let is_there = |path: &&str| self.look('h', path, Cache::lstat).is_ok();
        let nearest = Path::new(path).ancestors().filter_map(Path::to_str).find(is_there);
        let real =
            nearest.filter(|_| !path.contains("/../")).and_then(|it| self.real_path(it).ok());
        if real.is_some_and(|real| boundary.admits(Path::new(&real))) {
            return Ok(());
        }
        refusal(format!(
            "under --guard {}, only {} can be written. The operator can add a path with `{} allow PATH`",
            boundary.confinement.name(),
            boundary.confinement.area(),
            self.executor.operator_command()
        ))
    }

    fn under_guard(
        &self,
        attempt: impl Fn(Option<&Path>) -> std::result::Result<Captured, RunError>,
    ) -> std::result::Result<Captured, RunError> {
        if !self.executor.is_guarded() {
            return attempt(None);
        }
        let mut stderr = Vec::new();
        let guarded = self.executor.with_guard(|armed| {
            let captured = attempt(Some(armed))?;
            stderr = captured.stderr;
            Ok(captured.finished)
        })?;
        let (finished, stderr) = match guarded {
            Ok(finished) => (finished, stderr),
            Err(refusal) => (
                Finished { status: REFUSED, report: refusal.report.code.into() },
                refusal.message.into(),
            ),
        };
        Ok(Captured { finished, stdout: Vec::new(), stderr })
    }

    pub fn make_directory(
        &self,
        path: &str,
        recursive: bool,
        conversation: Option<&str>,
    ) -> Result<()> {
        let turn = self.executor.state().turn(conversation);
        self.check_boundary(path)?;
        let attempt = |armed: Option<&Path>| {
            let guard = armed
                .map(|armed| self.guard_commands(armed, "mkdir", path, &turn))
                .unwrap_or_default();
            let arguments =
                guard.into_iter().chain(recursive.then(|| "-p".into())).chain([path.into()]);
            self.change(
                Script::new(self.facts(), &[SURVEY, WRITE]).call("make_directory", arguments),
                path,
                None,
            )
        };
        let made = self.under_guard(attempt).map_err(|error| self.link_failure(&error))?;
        if made.finished.status == 0 { Ok(()) } else { Err(FileError::from_text(&made.stderr)) }
    }

    /// Runs a script that changes `path`, and surveys the result in the same round trip.
    fn change(
        &self,
        script: Script,
        path: &str,
        input: Option<&[u8]>,
    ) -> std::result::Result<Captured, RunError> {
        let script = script
            .call("survey_quietly", survey_arguments(&[('s', path)], &self.facts().workspace));
        let mut epoch = self.epoch();
        let ran = self.executor.machine().capture(&Job { reports: true, ..script.job("/") }, input);
        self.writes.fetch_add(1, SeqCst);
        epoch.writes += 1;
        ran.inspect(|captured| {
            self.remember(epoch, |cache| cache.learn(&script.records(&captured.stdout)))
        })
    }

    /// As the command that it is, so that the guard and the log treat it like any other.
    pub fn remove(&self, path: &str) -> Result<()> {
        let job = Job::new(["rm", "-rf", "--", path].map(OsString::from).into(), "/");
        let removed = AsCommand(&self.executor)
            .capture(&job, None)
            .map_err(|error| self.link_failure(&error))?;
        match removed.finished.status {
            0 => Ok(()),
            REFUSED => Err(FileError::new("EACCES", "the guard refused to remove it")),
            _ => Err(FileError::from_text(&removed.stderr)),
        }
    }

    /// The guard's command lines for before and after a change.
    fn guard_commands(&self, armed: &Path, verb: &str, path: &str, turn: &str) -> [OsString; 2] {
        let policy = Policy { turn: Some(turn.to_owned()), ..self.executor.policy() };
        reach_guard::around_write(armed, &policy, verb, Path::new(path)).as_lines()
    }
}

struct AsCommand<'a>(&'a Executor);

impl Runner for AsCommand<'_> {
    fn run(
        &self,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> std::result::Result<Finished, RunError> {
        let outcome =
            self.0.run(self.0.machine(), &Command::Argv(&job.argv), job.clone(), streams, cancel);
        Ok(Finished { status: outcome.status, report: Vec::new() })
    }
}
