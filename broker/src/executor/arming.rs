//! Keeps the guard's script installed, and calls it for what is not a command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Instant;

use reach_base::text::one_line;
use reach_guard::{Refusal, UNARMED};
use reach_transport::{Cancel, Finished, Job, RunError, lock};
use tracing::debug;

use super::Executor;
use crate::machine;

impl Executor {
    /// Calls `attempt` with the armed folder; again if it reports that its folder was gone, in which
    /// case nothing has run. The guard must be on.
    pub fn with_guard(
        &self,
        mut attempt: impl FnMut(&Path) -> Result<Finished, RunError>,
    ) -> Result<Result<Finished, Refusal>, RunError> {
        let cannot_arm = |cause: &str| Refusal::guard_failed(cause, &self.policy());
        for _ in 0..3 {
            let folder = match self.armed_folder()? {
                Ok(folder) => folder,
                Err(reason) => return Ok(Err(cannot_arm(&reason))),
            };
            let finished = attempt(&folder)?;
            if finished.report != UNARMED {
                return Ok(Ok(finished));
            }
            *lock(&self.guard_folder) = None;
            // The sheltered copy may be what is gone, and a survey makes a new one.
            if self.outdate_survey() {
                self.boundary()?;
            }
        }
        Ok(Err(cannot_arm("its folder keeps disappearing")))
    }

    pub(super) fn armed_folder(&self) -> Result<Result<PathBuf, String>, RunError> {
        let mut known = lock(&self.guard_folder);
        if let Some(folder) = &*known {
            return Ok(Ok(folder.clone()));
        }
        let started = Instant::now();
        let armed =
            machine::arm(self.machine(), &self.info().guard_name).map_err(|error| match error {
                RunError::Lost(cause) => RunError::local(cause),
                other => other,
            })?;
        debug!(worked = armed.is_ok(), took = ?started.elapsed(), "armed the guard");
        *known = armed.clone().ok();
        Ok(armed)
    }

    /// A line for each thing that checkpoints were known not to cover when this was first asked.
    pub fn gaps_at_launch(&self) -> &[String] {
        self.gaps.get_or_init(|| if self.is_guarded() { self.find_gaps() } else { Vec::new() })
    }

    fn find_gaps(&self) -> Vec<String> {
        let mut printed = Vec::new();
        let ran = self.with_guard(|armed| {
            let captured =
                self.machine.capture(&reporting(reach_guard::gaps(armed, &self.policy())), None)?;
            printed = captured.stdout;
            Ok(captured.finished)
        });
        match ran {
            Ok(Ok(Finished { status: 0, .. })) => {
                String::from_utf8_lossy(&printed).lines().map(one_line).collect()
            }
            _ => vec!["reach could not find out what checkpoints cover there.".to_owned()],
        }
    }

    /// A failure here comes up again for the next line, which then says why.
    pub fn take_first_checkpoint(&self, cancel: &Cancel) {
        let _ = self.with_guard(|armed| {
            let job = reporting(reach_guard::first_checkpoint(armed, &self.policy()));
            Ok(self.machine.capture_until(&job, None, cancel)?.finished)
        });
    }
}

fn reporting(argv: Vec<OsString>) -> Job {
    Job { reports: true, ..Job::new(argv, "/") }
}
