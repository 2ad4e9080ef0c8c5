//! What a launch adds to the guard's rules: the kernel's boundary, and masked secrets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use reach_guard::{Demands, Policy};
use reach_transport::{Job, RunError, lock};

use super::Executor;
use crate::boundary::{Boundary, Confinement, Memory, REQUIREMENT, Request, Surveyed};
use crate::hinted;
use crate::masking::Masking;

/// The latest survey.
#[derive(Default)]
pub(super) struct Drawn {
    /// The boundary, or why there can be none.
    outcome: Option<Result<Arc<Boundary>, String>>,
    /// The allowed paths that it was made for, unless it is out of date.
    allowed: Option<Vec<PathBuf>>,
    /// The missing paths that denied commands meant as files.
    files: BTreeSet<PathBuf>,
    was_told: bool,
}

impl Executor {
    /// Like [`Self::boundary`], for the operator: it says what a missing one would take.
    pub fn require_boundary(&self) -> anyhow::Result<Option<Arc<Boundary>>> {
        let Some(confinement) = self.setup.confinement else { return Ok(None) };
        let (mode, host) = (confinement.name(), &self.info().facts.hostname);
        match self.survey(confinement, !confinement.has_exceptions())? {
            Err(reason) if !confinement.has_exceptions() => Err(hinted(
                format!("--guard {mode} cannot be set up on {host}: {reason}"),
                format!("{REQUIREMENT}. `--guard on` works without"),
            )),
            surveyed => Ok(surveyed.ok()),
        }
    }

    pub fn confinement(&self) -> Option<Confinement> {
        self.setup.confinement
    }

    /// It costs a round trip the first time, and when the allowed paths have changed.
    pub fn boundary(&self) -> Result<Option<Arc<Boundary>>, RunError> {
        match self.setup.confinement.map(|it| self.survey(it, true)).transpose()? {
            Some(Err(reason)) if self.setup.confinement != Some(Confinement::On) => {
                Err(RunError::local(reason))
            }
            surveyed => Ok(surveyed.and_then(Result::ok)),
        }
    }

    /// What the operator should know of the boundary, once it has been needed.
    pub fn take_boundary_remarks(&self) -> Vec<String> {
        let mut drawn = lock(&self.drawn);
        let has_surveyed = drawn.outcome.is_some();
        let was_told = std::mem::replace(&mut drawn.was_told, has_surveyed);
        match drawn.outcome.as_ref().filter(|_| !was_told) {
            None => Vec::new(),
            Some(Ok(boundary)) if boundary.confinement.has_exceptions() => Vec::new(),
            Some(Ok(boundary)) => [boundary.narrowings(), boundary.weaknesses()].concat(),
            Some(Err(reason)) => vec![format!(
                "no boundary on {}, so a script can write outside the workspace: {reason}",
                self.info().host_name()
            )],
        }
    }

    fn survey(
        &self,
        confinement: Confinement,
        is_for_a_line: bool,
    ) -> Result<Result<Arc<Boundary>, String>, RunError> {
        let (allowed, mut drawn) = (self.allowed_paths(), lock(&self.drawn));
        match &drawn.outcome {
            Some(outcome) if outcome.is_err() || drawn.allowed.as_ref() == Some(&allowed) => {
                return Ok(outcome.clone());
            }
            _ => {}
        }
        let earlier = drawn.outcome.as_ref().and_then(|outcome| outcome.as_deref().ok());
        let memory = self.memory(confinement, &allowed);
        let outcome = match memory.as_ref().filter(|_| earlier.is_none()).and_then(Memory::recall) {
            Some(boundary) => Ok(boundary),
            None => {
                let expiry_days = self.setup.policy.expiry_days;
                let request = Request {
                    confinement,
                    expiry_days,
                    is_for_a_line,
                    allowed: &allowed,
                    files: &drawn.files,
                    earlier,
                };
                let surveyed = match self.ask(&request)? {
                    Ok(surveyed) => surveyed,
                    // No line that writes can run without the guard either, and it says why.
                    Err(reason) => return Ok(earlier.cloned().map(Arc::new).ok_or(reason)),
                };
                memory.zip(surveyed.as_ref().ok()).inspect(|(memory, it)| memory.keep(it));
                surveyed
            }
        };
        self.state()
            .use_sheltered_script(outcome.as_ref().ok().and_then(Boundary::sheltered_script));
        drawn.allowed = Some(allowed);
        Ok(drawn.outcome.insert(outcome.map(Arc::new)).clone())
    }

    /// The outer reason says why the guard cannot be armed.
    fn ask(&self, request: &Request) -> Result<Result<Surveyed, String>, RunError> {
        for _ in 0..3 {
            let folder = match self.armed_folder()? {
                Ok(folder) => folder,
                Err(reason) => return Ok(Err(reason)),
            };
            match request.survey(self.machine(), &folder)? {
                Some(surveyed) => return Ok(Ok(surveyed)),
                None => *lock(&self.guard_folder) = None,
            }
        }
        Err(RunError::local("the guard's folder keeps disappearing"))
    }

    fn memory(&self, confinement: Confinement, allowed: &[PathBuf]) -> Option<Memory> {
        let folder = self.setup.remembers_surveys_in.as_ref()?;
        Some(Memory::new(folder, &self.info().guard_name, confinement, allowed))
    }

    /// The next command that needs the boundary surveys the machine again. Returns whether one has.
    pub(super) fn outdate_survey(&self) -> bool {
        let mut drawn = lock(&self.drawn);
        if let Some((confinement, allowed)) = self.setup.confinement.zip(drawn.allowed.take()) {
            self.memory(confinement, &allowed).inspect(Memory::forget);
        }
        drawn.outcome.is_some()
    }

    /// From the start of the launch, and from the operator since.
    fn allowed_paths(&self) -> Vec<PathBuf> {
        let Policy { allow_paths, granted, .. } = self.policy();
        [allow_paths, granted].concat()
    }

    /// One line on what the boundary did to a command, whose output had `leads`. Mostly there is none.
    pub(super) fn explain_boundary(
        &self,
        boundary: &Boundary,
        cwd: &Path,
        leads: &[Vec<u8>],
        confined: &Demands,
    ) -> Option<String> {
        let denial = boundary.find_denial(self.machine(), cwd, leads);
        if !denial.remedies.is_empty() {
            let files = denial.remedies.iter().filter(|(_, is_file)| **is_file);
            lock(&self.drawn).files.extend(files.map(|(path, _)| path.clone()));
            // A tool or a worktree may have come since the survey.
            self.outdate_survey();
        }
        let policy = &self.setup.policy;
        let allow = |paths: &[String]| match policy.can_allow {
            true => format!(
                "ask the operator to run `{} allow {}`",
                policy.operator_command,
                paths.join(" ")
            ),
            false => format!("add --allow-path {}", paths.join(" --allow-path ")),
        };
        denial.message(boundary.confinement, allow).or_else(|| {
            let names = Vec::from_iter(confined.unconfinable.iter().map(|name| format!("`{name}`")));
            let remedy = match boundary.confinement {
                Confinement::On => "It works where a plain line names it".to_owned(),
                other => format!("--guard {} makes no exception", other.name()),
            };
            (!names.is_empty()).then(|| {
                format!(
                    "{} ran inside the boundary, where it gains no privilege and sees no other process. {remedy}",
                    names.join(" and ")
                )
            })
        })
    }

    pub fn masking(&self) -> Option<&Masking> {
        self.setup.masking.as_ref()
    }

    /// For text of reach's own or the user's, which may quote a secret or a placeholder.
    pub fn masked(&self, text: &str) -> String {
        let Some(masking) = &self.setup.masking else { return text.to_owned() };
        let masked = masking.vault_so_far().mask_around_placeholders(text.as_bytes());
        String::from_utf8_lossy(&masked).into_owned()
    }
}

/// `job` inside `boundary`, for a job that the guard's script does not start.
pub(super) fn confined(mut job: Job, boundary: Option<&Boundary>) -> Job {
    if let Some(boundary) = boundary {
        job.env.extend(boundary.variable());
        job.argv.splice(..0, boundary.words());
    }
    job
}
