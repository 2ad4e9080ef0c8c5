use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use reach_base::env;
use reach_broker::{Executor, hinted};
use reach_shim::{Project, ShellService};

/// The shim, and the service that it leads to.
pub struct Shell {
    shim: PathBuf,
    service: ShellService,
    stand_in: PathBuf,
}

impl Shell {
    /// The shim beside this program.
    pub fn find_shim() -> Result<PathBuf> {
        let shim = fs_err::canonicalize(std::env::current_exe()?)?.with_file_name("reach-shim");
        which::which(&shim).map_err(|_| {
            let hint = "build both programs with `cargo build --release`, or install them with `cargo install --locked --path .`";
            hinted(format!("the shim is missing: there is no program at {}", shim.display()), hint)
        })
    }

    pub fn start(shim: &Path, executor: Arc<Executor>, stand_in: &Path) -> Result<Self> {
        Self::for_project(shim, executor, stand_in, None)
    }

    pub(crate) fn for_project(
        shim: &Path,
        executor: Arc<Executor>,
        stand_in: &Path,
        project: Option<Arc<dyn Project>>,
    ) -> Result<Self> {
        let service = ShellService::start(executor, stand_in.to_owned(), project)
            .context("cannot start the broker")?;
        Ok(Self { shim: shim.to_owned(), service, stand_in: stand_in.to_owned() })
    }

    pub(crate) fn socket(&self) -> &Path {
        self.service.socket()
    }

    pub fn offer_to(&self, command: &mut Command) {
        command.env(env::KIMI_SHELL_PATH, &self.shim).env(env::REACH_SOCKET, self.service.socket());
        command.env(env::REACH_EXEC_WORKSPACE, &self.stand_in);
    }
}
