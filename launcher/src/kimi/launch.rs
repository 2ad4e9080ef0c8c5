//! Puts together the command that starts Kimi, and the services that it needs while it runs.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use reach_base::env;
use reach_broker::{Executor, Info, Server};
use reach_files::kimi::FileService;
use reach_shim::COMPILE_CACHE;

use super::arguments::refusal;
use super::briefing::brief;
use super::keyboard::{self, Channel};
use super::plan::BRIEFING_SITE;
use super::{Feature, Front, Kimi, ManagedHome, Node, Plan, client, features, home, judged};
use crate::Shell;
use crate::{Files, Layout};

const NOT_IN_A_URL_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-');

/// Keep it for as long as Kimi runs.
pub struct Launch {
    pub home: ManagedHome,
    /// A line for each setting that this launch goes without.
    pub omissions: Vec<String>,
    layout: Layout,
    /// The operator's client module and its channel. Dropped first, to let a rewind finish.
    operator: Option<(PathBuf, Channel)>,
    shell: Shell,
    /// The client module and its settings.
    client: (PathBuf, String),
    /// With a target, the experiments to turn off.
    experiments: Option<Vec<String>>,
    args: Vec<OsString>,
    file_service: Option<FileService>,
    _local_masking: Option<Server>,
}

impl Launch {
    pub fn of(plan: Plan, layout: &Layout, executor: &Arc<Executor>) -> Result<Self> {
        let (info, has_target) = (executor.info(), plan.files != Files::Local);
        let (home, has_seam) = choose_home(&plan, layout, info)?;
        let stand_in = (has_target && !has_seam).then_some(&*home.stand_in);
        let mut briefing = brief(executor, plan.files, stand_in)?;
        if has_target && plan.marks.has(BRIEFING_SITE) {
            home.build("")?;
        } else {
            home.build(&std::mem::take(&mut briefing))?;
        }

        let config = home::settings(layout, plan.files)?;
        let named = client::named_paths(layout, &config, &plan);
        let start_service = || client::start_service(layout, &home, executor, &plan, &named);
        let file_service = has_seam.then(start_service).transpose()?;
        let local_masking =
            plan.can_mask_local_files().then(|| reach_files::kimi::serve_masking(executor));
        let local_masking = local_masking.flatten().transpose()?;
        let server =
            file_service.as_ref().map(|service| &service.server).or(local_masking.as_ref());
        let settings = client::settings(info, &home, &plan, server, &briefing)?;
        let client = (home.save_modules(&reach_files::kimi::MODULES)?, settings.to_string());
        let project = file_service.as_ref().map(FileService::project);
        let shell = Shell::for_project(&plan.shim, executor.clone(), &home.stand_in, project)?;
        let open_channel = |operator| -> Result<_> {
            let channel = Channel::open(operator).context("cannot open a channel to Kimi")?;
            Ok((home.save_client(keyboard::CLIENT)?, channel))
        };
        let mut launch = Self {
            operator: plan.operator.clone().map(open_channel).transpose()?,
            experiments: has_target.then(|| judged::unjudged_experiments(&config)),
            args: arguments(&plan, info),
            omissions: Vec::new(),
            layout: layout.clone(),
            home,
            shell,
            client,
            file_service,
            _local_masking: local_masking,
        };
        launch.omissions = launch.find_omissions(&plan, &info.facts.workspace, &named);
        Ok(launch)
    }

    fn find_omissions(&self, plan: &Plan, workspace: &Path, named: &[PathBuf]) -> Vec<String> {
        let Some(experiments) = &self.experiments else { return Vec::new() };
        let mut lines = match &self.file_service {
            Some(service) => {
                service.omissions(self.home.trusts(workspace), plan.marks.has("projectRoots"))
            }
            None => vec![
                "this Kimi or conversation works in an empty stand-in, without the project's skills and MCP servers"
                    .to_owned(),
            ],
        };
        lines.extend(experiments.iter().map(|name| {
            format!("Kimi's experiment `{name}` stays off, since it may act on this machine")
        }));
        let ambiguous = named.iter().filter(|path| workspace.starts_with(path));
        lines.extend(ambiguous.map(|path| {
            format!(
                "{} is not read from this machine, since the workspace is at or below that path",
                path.display()
            )
        }));
        lines
    }

    /// The tools that Kimi has wanted to offer so far, and that are not among [`judged::TOOLS`].
    pub fn withheld_tools(&self) -> Vec<String> {
        self.file_service.as_ref().map(FileService::withheld_tools).unwrap_or_default()
    }

    /// What an [`Operator`] will not hear of from this Kimi.
    pub fn missing_features(&self, kimi: &Kimi) -> Vec<Feature> {
        features::missing(&self.layout, kimi)
    }

    /// Adds to `node`, a command for [`Node`] with the environment that Kimi should start from.
    pub fn configure(&self, node: &mut Command, kimi: &Kimi) -> Result<()> {
        self.shell.offer_to(node);
        node.env(env::KIMI_CODE_HOME, &self.home.path).env(env::KIMI_CODE_NO_AUTO_UPDATE, "1");
        node.arg(import_option(&self.client.0)).env(env::REACH_SEAM, &self.client.1);
        if let Some(experiments) = &self.experiments {
            node.envs(judged::switches_off(experiments));
            node.current_dir(&self.home.stand_in).env(env::PWD, &self.home.stand_in);
        }
        if let Some((module, channel)) = &self.operator {
            channel.offer_to(node.arg(import_option(module)))?;
        }
        node.arg(&kimi.bundle).args(&self.args);
        Ok(())
    }
}

/// Also says whether Kimi works at the target's path there, and not in the stand-in.
fn choose_home(plan: &Plan, layout: &Layout, info: &Info) -> Result<(ManagedHome, bool)> {
    let of_mode = ManagedHome::locate(layout, info, plan.files)?;
    if plan.has_seam() {
        let shared = ManagedHome::locate(layout, info, Files::Target)?;
        // Kimi resumes a conversation only in the folder where it began.
        if plan.files == Files::Target || !of_mode.holds(&plan.invocation.conversation, &shared) {
            return Ok((shared, true));
        }
    }
    if plan.files == Files::Deny && plan.invocation.has_option("--add-dir") {
        let reason = "this Kimi or conversation would show the model a folder of this machine";
        let hint = "Bash reaches any folder on the target; `--allow-path` makes one undoable";
        return Err(refusal("--add-dir", reason, hint).into());
    }
    Ok((of_mode, false))
}

fn arguments(plan: &Plan, info: &Info) -> Vec<OsString> {
    let mut args = plan.invocation.args.clone();
    let serves = plan.invocation.front == Front::Web && !args.contains(&"rotate-token".into());
    if serves && !plan.invocation.has_option("--web-title") {
        args.push(format!("--web-title={}", crate::home::place(info)).into());
    }
    args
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
