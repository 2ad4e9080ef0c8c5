//! What a launch may add to the guard: the kernel's boundary, and masked secrets.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use reach_transport::{Job, RunError};

use super::Executor;
use crate::boundary::{Boundary, Confinement};
use crate::masking::Masking;

impl Executor {
    /// Puts a boundary around every later command. The guard must be on.
    pub fn confine(&mut self, confinement: Confinement) -> anyhow::Result<()> {
        // The guard's folder has to be there when the temp folders are surveyed.
        let _ = self.armed_folder()?;
        let policy = self.policy.as_ref().context("a boundary needs the guard")?;
        let boundary = Boundary::set_up(self.machine(), confinement, policy)?;
        self.state().use_sheltered_script(boundary.shelter.script.clone());
        self.boundary = Some(boundary);
        Ok(())
    }

    pub fn boundary(&self) -> Option<&Boundary> {
        self.boundary.as_ref()
    }

    /// From the start of the launch, and from the operator since.
    pub fn allowed_paths(&self) -> Vec<PathBuf> {
        let at_launch = self.policy.iter().flat_map(|policy| policy.allow_paths.clone());
        at_launch.chain(self.context().granted).collect()
    }

    /// The job inside the boundary, and the words that now go before its program. `inner` come last.
    pub(super) fn confined(
        &self,
        job: &Job,
        inner: &[OsString],
    ) -> Result<(Job, Vec<OsString>), RunError> {
        let (mut job, mut words) = (job.clone(), Vec::new());
        if let Some(boundary) = &self.boundary {
            words = boundary.words(self.machine(), &self.allowed_paths())?;
            job.env.extend(boundary.variable());
        }
        words.extend_from_slice(inner);
        job.argv.splice(..0, words.clone());
        Ok((job, words))
    }

    /// Keeps secrets out of all later output. [`Self::env`] has to be set first.
    pub fn mask_secrets(&mut self, reach_home: &Path) -> anyhow::Result<()> {
        self.masking = Some(Masking::set_up(self.machine.clone(), reach_home, &self.env)?);
        Ok(())
    }

    pub fn masking(&self) -> Option<&Masking> {
        self.masking.as_ref()
    }

    /// For text of reach's own or the user's, which may quote a secret or a placeholder.
    pub fn masked(&self, text: &str) -> String {
        let Some(masking) = &self.masking else { return text.to_owned() };
        let masked = masking.vault_so_far().mask_around_placeholders(text.as_bytes());
        String::from_utf8_lossy(&masked).into_owned()
    }
}
