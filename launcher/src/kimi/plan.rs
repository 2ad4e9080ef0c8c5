//! What a launch is to be, and what its bundle allows.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use reach_patcher::Marks;

use super::{Front, Invocation, Kimi, features};
use crate::{Files, Operator};

/// With these, the client denies the tools and briefs the model, so both modes can share one home.
const SITES_FOR_DENIAL: [&str; 2] = ["isToolActiveComposed", BRIEFING_SITE];
pub(crate) const BRIEFING_SITE: &str = "IAgentProfileService";
const SITES_FOR_WEB: [&str; 7] = [
    "IHostFolderBrowser",
    "IWorkspaceService",
    "createReadStream",
    "mkdir",
    "projectRoots",
    "registerApiV1Routes",
    "statAttachmentFile",
];

#[derive(Clone, Default)]
pub struct Plan {
    pub invocation: Invocation,
    /// How the user starts this Kimi again, such as `reach web:/srv/app kimi`.
    pub command: Option<String>,
    /// Hears of prompts, `/undo` and `!` lines.
    pub operator: Option<Arc<dyn Operator>>,
    pub(crate) shim: PathBuf,
    pub(crate) files: Files,
    pub(crate) marks: Marks,
}

impl Plan {
    /// Counts on no optional site.
    pub fn basic(shim: &Path, files: Files) -> Self {
        Self { shim: shim.to_owned(), files, ..Self::default() }
    }

    pub fn new(shim: &Path, files: Files, kimi: &Kimi) -> Result<Self> {
        let mut plan = Self::basic(shim, files);
        // Nearly all sites are in the newer engine.
        if !features::uses_legacy_engine(kimi) {
            plan.marks = Marks::read(&kimi.bundle)?;
        }
        Ok(plan)
    }

    /// Whether Kimi's own look at the project can go to the target. If not, it gets the stand-in.
    pub(crate) fn has_seam(&self) -> bool {
        match self.files {
            Files::Target => true,
            Files::Deny => {
                self.marks.has_file_seam() && SITES_FOR_DENIAL.iter().all(|it| self.marks.has(it))
            }
            Files::Local => false,
        }
    }

    /// Whether this is a launch without a target whose file tools reach can look over.
    pub fn can_mask_local_files(&self) -> bool {
        self.files == Files::Local && self.marks.has_file_seam()
    }

    /// Whether Kimi's own hint on exit has [`Self::command`].
    pub fn tells_how_to_resume(&self) -> bool {
        self.marks.has("command")
    }

    /// What this bundle lacks for that way of talking to Kimi.
    pub fn missing_sites(&self, front: Front) -> Vec<&'static str> {
        let needed = match front {
            Front::Terminal => return Vec::new(),
            Front::Acp => SITES_FOR_DENIAL.to_vec(),
            Front::Web => [&SITES_FOR_DENIAL[..], &SITES_FOR_WEB].concat(),
        };
        let missing = needed.into_iter().filter(|site| !self.marks.has(site));
        missing.chain((!self.marks.has_file_seam()).then_some("the file tools")).collect()
    }
}
