//! Puts together the command that starts Kimi, and the services that it needs while it runs.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use reach_base::env;
use reach_broker::{Executor, Server};
use reach_files::Border;
use reach_shim::{COMPILE_CACHE, ShellService};
use serde_json::json;

use crate::briefing::briefing;
use crate::home::EXTENSION_FOLDERS;
use crate::operator::{self, Channel};
use crate::{Feature, Files, Kimi, Layout, ManagedHome, Node, Operator, features, hinted};

const NOT_IN_A_URL_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-');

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
        let service = ShellService::start(executor, stand_in.to_owned())
            .context("cannot start the broker")?;
        Ok(Self { shim: shim.to_owned(), service, stand_in: stand_in.to_owned() })
    }

    pub fn offer_to(&self, command: &mut Command) {
        command.env(env::KIMI_SHELL_PATH, &self.shim).env(env::REACH_SOCKET, self.service.socket());
        command.env(env::REACH_EXEC_WORKSPACE, &self.stand_in);
    }
}

/// Keep it for as long as Kimi runs.
pub struct Launch {
    pub home: ManagedHome,
    layout: Layout,
    /// The operator's client module and its channel. Dropped first, to let a rewind finish.
    operator: Option<(PathBuf, Channel)>,
    shell: Shell,
    /// The client module and its settings, with a target.
    client: Option<(PathBuf, String)>,
    _file_service: Option<Server>,
}

impl Launch {
    pub fn prepare(
        layout: &Layout,
        shim: &Path,
        executor: &Arc<Executor>,
        files: Files,
    ) -> Result<Self> {
        let home = ManagedHome::locate(layout, executor.info(), files)?;
        home.build(&briefing(executor, files, &home.stand_in)?)?;
        let file_service = match files {
            Files::Target => Some(reach_files::serve(
                executor.clone(),
                border(layout, &home, &executor.info().facts.workspace),
            )?),
            _ => None,
        };
        let mut client = None;
        if files != Files::Local {
            let module = home.save_client(reach_files::CLIENT)?;
            client = Some((module, client_settings(executor, &home, file_service.as_ref())));
        }
        let shell = Shell::start(shim, executor.clone(), &home.stand_in)?;
        let layout = layout.clone();
        Ok(Self { home, layout, operator: None, shell, client, _file_service: file_service })
    }

    /// A launch in which Kimi tells `operator` of prompts, `/undo` and `!` lines.
    pub fn prepare_with(
        layout: &Layout,
        shim: &Path,
        executor: &Arc<Executor>,
        files: Files,
        operator: Arc<dyn Operator>,
    ) -> Result<Self> {
        let mut launch = Self::prepare(layout, shim, executor, files)?;
        let module = launch.home.save_client(operator::CLIENT)?;
        let channel = Channel::open(operator).context("cannot open a channel to Kimi")?;
        launch.operator = Some((module, channel));
        Ok(launch)
    }

    /// What an [`Operator`] will not hear of from this Kimi.
    pub fn missing_features(&self, kimi: &Kimi) -> Vec<Feature> {
        features::missing(&self.layout, kimi)
    }

    /// Adds to `node`, a command for [`Node`] with the environment that Kimi should start from.
    pub fn configure(&self, node: &mut Command, kimi: &Kimi) {
        self.shell.offer_to(node);
        node.env(env::KIMI_CODE_HOME, &self.home.path).env(env::KIMI_CODE_NO_AUTO_UPDATE, "1");
        node.env_remove(env::REACH_SEAM);
        if let Some((module, settings)) = &self.client {
            node.arg(import_option(module)).env(env::REACH_SEAM, settings);
            node.current_dir(&self.home.stand_in).env(env::PWD, &self.home.stand_in);
        }
        if let Some((module, channel)) = &self.operator {
            channel.offer_to(node.arg(import_option(module)));
        }
        node.arg(&kimi.bundle);
    }
}

fn import_option(module: &Path) -> String {
    // As a URL, since Node would read `#`, `?` and `%` in a path as parts of one.
    let url = percent_encode(module.as_os_str().as_encoded_bytes(), NOT_IN_A_URL_PATH);
    format!("--import=file://{url}")
}

impl Node {
    /// This Node, with the cache that saves it compiling Kimi on every start.
    pub fn command(&self, layout: &Layout) -> Command {
        let mut command = Command::new(&self.path);
        if !env::NODE_COMPILE_CACHE.is_set() {
            command.env(env::NODE_COMPILE_CACHE, layout.reach_home.join(COMPILE_CACHE));
        }
        command
    }
}

fn border(layout: &Layout, home: &ManagedHome, workspace: &Path) -> Border {
    let with_real_paths = |paths: Vec<PathBuf>| {
        paths
            .into_iter()
            .flat_map(|path| [path.canonicalize().ok(), Some(path)])
            .flatten()
            .collect()
    };
    let extensions = EXTENSION_FOLDERS.map(|name| layout.user_kimi_home.join(name));
    let mut private = vec![layout.user_kimi_home.clone(), layout.reach_home.clone()];
    // The target may have its workspace at such a path, and that is not ours to close.
    private.retain(|folder| !workspace.starts_with(folder));
    Border {
        kimi_home: home.path.clone(),
        kimi_reads: with_real_paths(
            extensions.into_iter().chain([layout.home.join(".agents/agents")]).collect(),
        ),
        private: with_real_paths(private),
    }
}

fn client_settings(
    executor: &Executor,
    home: &ManagedHome,
    file_service: Option<&Server>,
) -> String {
    let facts = &executor.info().facts;
    let os = if facts.os == "Darwin" { "macOS" } else { &facts.os };
    let mut environment = json!({ "osKind": os, "osArch": facts.arch, "osVersion": facts.kernel, "shellName": facts.shell_name() });
    if file_service.is_some() {
        environment["homeDir"] = facts.home.to_string_lossy().into();
    }
    let settings = json!({
        "socket": file_service.map(|service| service.path().to_string_lossy()),
        "workDir": file_service.map_or(&home.stand_in, |_| &facts.workspace).to_string_lossy(),
        "launchDir": std::env::current_dir().unwrap_or_default().to_string_lossy(),
        "standIn": home.stand_in.to_string_lossy(),
        "environment": environment,
    });
    settings.to_string()
}
