//! One line's way through the guard, the boundary and the mask.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::time::Instant;

use reach_guard::{Demands, Guarded, Plan, Policy, Report};
use reach_transport::{Cancel, DECLINED, Job, RunError, Runner, Streams, lock};
use tracing::debug;

use super::line::Line;
use super::protections::confined;
use super::{Executor, Outcome};
use crate::boundary::{Boundary, Confinement};
use crate::tap;

/// In the log, for a line that no boundary was around.
const WHOLE_LINE: &str = "the line";

impl Executor {
    pub(super) fn gate(
        &self,
        runner: &dyn Runner,
        line: &Line,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Outcome, RunError> {
        let mut plan = self.plan(line, job, None);
        let policy = self.confinement().map(|_| &self.setup.policy);
        let mut demands =
            policy.map(|it| reach_guard::demands(&line.text, &job.cwd, it)).unwrap_or_default();
        let needs_the_boundary = match plan {
            // A repository's settings can make git run a script even where it only reads.
            Some(Plan::Untouched) if self.setup.confinement == Some(Confinement::On) => {
                demands.runs_git && !demands.calls_for_a_split()
            }
            Some(Plan::Untouched | Plan::Guarded(_)) => self.setup.confinement.is_some(),
            _ => false,
        };
        let is_exempt = self.state().is_from_the_operator(&line.text)
            && self.setup.confinement == Some(Confinement::On);
        let is_bounded = needs_the_boundary && !is_exempt || line.sandbox.is_some();
        let boundary = is_bounded.then(|| self.boundary()).transpose()?.flatten();
        let narrowed =
            line.sandbox.as_ref().map(|it| it.within(boundary.as_deref(), &self.info().facts));
        let narrowed = narrowed.transpose().map_err(RunError::local)?;
        let boundary = narrowed.as_ref().or(boundary.as_deref());
        if boundary.is_some() {
            plan = self.plan(line, job, boundary);
        }
        let guarded = match plan {
            Some(Plan::Refuse(refusal)) => return Ok(refusal.into()),
            Some(Plan::Guarded(guarded)) => Some(guarded),
            _ => None,
        };
        let freed = match (boundary, &guarded) {
            (None, _) if needs_the_boundary => [WHOLE_LINE.to_owned()].into(),
            (Some(_), guarded) if !guarded.as_ref().is_some_and(Guarded::is_split) => [].into(),
            _ => std::mem::take(&mut demands.freed),
        };
        demands.unconfinable.retain(|name| !freed.contains(name));

        let mut job = Job { runs_programs: guarded.is_some() || !self.is_guarded(), ..job.clone() };
        job.argv.splice(..0, self.giving_functions());
        // An agent explains its own sandbox, which `reach allow` would not widen.
        let seeks_denials =
            boundary.is_some() && narrowed.is_none() && self.can_tap(&streams, &demands);
        let run = |streams| match &guarded {
            Some(guarded) => {
                self.look_for_secrets(line, &job);
                self.run_guarded(runner, guarded, &job, &streams, cancel)
            }
            None => {
                self.run_untouched(runner, line, confined(job.clone(), boundary), streams, cancel)
            }
        };
        let (outcome, denials) =
            tap::around(self.masking(), seeks_denials, streams, run).map_err(RunError::local)?;
        let mut outcome = outcome?;
        if outcome.report.as_ref().is_none_or(|report| !report.decision.is_refusal()) {
            let in_vain = outcome.unconfined.extract_if(.., |name| name.starts_with('!'));
            demands.unconfinable.extend(in_vain.map(|name| name[1..].to_owned()));
            outcome.unconfined.extend(freed);
            let remark = boundary
                .filter(|_| narrowed.is_none())
                .and_then(|it| self.explain_boundary(it, &job.cwd, &denials, &demands));
            outcome.message.extend(remark.map(|remark| format!("reach: {remark}.\n")));
        }
        outcome.unconfined.sort();
        outcome.unconfined.dedup();
        Ok(outcome)
    }

    fn plan(&self, line: &Line, job: &Job, boundary: Option<&Boundary>) -> Option<Plan> {
        let started = Instant::now();
        let policy = self.is_guarded().then(|| Policy {
            through: self.giving_functions(),
            masked_line: line.masked.clone(),
            turn: Some(line.turn.clone()),
            enclosure: boundary.map(Boundary::enclosure),
            ..self.policy()
        })?;
        let plan = reach_guard::plan(&line.text, &job.cwd, &policy);
        let name = match plan {
            Plan::Untouched => "untouched",
            Plan::Refuse(_) => "refused",
            Plan::Guarded(_) => "guarded",
        };
        debug!(bytes = line.text.len(), plan = name, took = ?started.elapsed(), "the guard read the line");
        Some(plan)
    }

    /// The words that give a command the login's functions.
    fn giving_functions(&self) -> Vec<OsString> {
        match &self.info().facts.functions[..] {
            [] => Vec::new(),
            functions => [&["env".into()], functions].concat(),
        }
    }

    /// On this machine a tap would take a command's terminal away, or end its job along with reach.
    fn can_tap(&self, streams: &Streams, demands: &Demands) -> bool {
        let is_direct =
            streams.stdout.is_terminal() || streams.stderr.is_terminal() || demands.has_jobs;
        self.info().target.is_some() || self.setup.masking.is_some() || !is_direct
    }

    fn look_for_secrets(&self, line: &Line, job: &Job) {
        let scratch = || lock(&self.guard_folder).clone();
        self.masking().inspect(|masking| masking.look_beside(&line.text, &job.cwd, scratch()));
    }

    /// Such a line is too quick to hide a look for secrets, so the target first tests whether one is needed.
    fn run_untouched(
        &self,
        runner: &dyn Runner,
        line: &Line,
        job: Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Outcome, RunError> {
        let ran = |status| {
            let report = self.is_guarded().then(Report::harmless);
            Ok(Outcome { report, ..Outcome::new(status, String::new()) })
        };
        let masking =
            self.masking().filter(|_| self.info().target.is_some() && streams.stdin.is_none());
        if let Some(unless) =
            masking.and_then(|masking| masking.test_for_news(&line.text, &job.cwd))
        {
            let streams = duplicate(&streams).map_err(RunError::local)?;
            let finished =
                runner.run_for_reading(&Job { unless, ..job.clone() }, streams, cancel)?;
            if finished.report != DECLINED {
                return ran(finished.status);
            }
        }
        self.look_for_secrets(line, &job);
        ran(runner.run_for_reading(&job, streams, cancel)?.status)
    }

    fn run_guarded(
        &self,
        runner: &dyn Runner,
        guarded: &Guarded,
        job: &Job,
        streams: &Streams,
        cancel: &Cancel,
    ) -> Result<Outcome, RunError> {
        if streams.stdin.is_some() {
            // Input cannot be sent twice, so do not count on the folder still being there.
            *lock(&self.guard_folder) = None;
        }
        let finished = self.with_guard(|armed| {
            let argv = guarded.argv_around(armed, &self.info().facts.shell, &job.argv);
            let job = Job { argv, reports: true, ..job.clone() };
            runner.run_for_reading(&job, duplicate(streams).map_err(RunError::local)?, cancel)
        })?;
        Ok(finished.map_or_else(Outcome::from, |finished| {
            let (report, unconfined) = Report::parse_with_unconfined(&finished.report);
            Outcome { status: finished.status, message: String::new(), report, unconfined }
        }))
    }
}

fn duplicate(streams: &Streams) -> std::io::Result<Streams> {
    let stdin = streams.stdin.as_ref().map(|stdin| stdin.try_clone()).transpose()?;
    Ok(Streams { stdin, stdout: streams.stdout.try_clone()?, stderr: streams.stderr.try_clone()? })
}
