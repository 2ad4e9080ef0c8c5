//! What reach's client inside Kimi is told, and the service that it talks to.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use reach_base::env;
use reach_broker::{Executor, Info, Server};
use reach_files::kimi::{Border, FileService};
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item};

use super::home::EXTENSION_FOLDERS;
use super::{ManagedHome, Plan, config, judged};
use crate::home::{place, skill_copies};
use crate::{Files, Layout};

/// The files and folders of this machine that the user has named for Kimi to read.
pub(crate) fn named_paths(layout: &Layout, config: &DocumentMut, plan: &Plan) -> Vec<PathBuf> {
    let lists = ["extra_skill_dirs", "extra_agent_dirs"].map(|key| config.get(key));
    let names = lists.into_iter().flatten().filter_map(Item::as_array).flatten();
    // A relative one is the project's.
    let local = names.filter_map(|name| name.as_str().map(Path::new)).filter_map(|path| {
        let in_home = path.strip_prefix("~").ok().map(|rest| layout.home.join(rest));
        in_home.or_else(|| path.is_absolute().then(|| path.to_owned()))
    });
    let local = local.map(|path| reach_base::paths::normalize(&path));
    local.chain(plan.invocation.local_paths.iter().cloned()).collect()
}

pub(crate) fn start_service(
    layout: &Layout,
    home: &ManagedHome,
    executor: &Arc<Executor>,
    plan: &Plan,
    named_paths: &[PathBuf],
) -> Result<FileService> {
    let urls = env::REACH_MCP_URLS.text().unwrap_or_default();
    let settings = reach_files::kimi::Settings {
        denies_file_tools: plan.files == Files::Deny,
        shim: Some(plan.shim.clone()),
        allowed_urls: urls.split_whitespace().map(str::to_owned).collect(),
        skill_copies: Some(skill_copies(executor.info(), &home.path)?),
    };
    let border = border(layout, home, &executor.info().facts.workspace, named_paths);
    Ok(FileService::start(executor.clone(), border, settings)?)
}

fn border(layout: &Layout, home: &ManagedHome, workspace: &Path, named: &[PathBuf]) -> Border {
    let with_real_paths = |paths: Vec<PathBuf>| {
        let both = paths.into_iter().flat_map(|path| [path.canonicalize().ok(), Some(path)]);
        // The target may have its workspace at such a path, and that is not this machine's.
        both.flatten().filter(|folder| !workspace.starts_with(folder)).collect()
    };
    let extensions = EXTENSION_FOLDERS.map(|name| layout.user_kimi_home.join(name));
    // Kimi follows the managed home's link to it.
    let prompt = [layout.user_kimi_home.join("SYSTEM.md")];
    let shared = [".agents/agents", ".agents/skills"].map(|name| layout.home.join(name));
    Border {
        kimi_home: home.path.clone(),
        kimi_reads: with_real_paths([&extensions[..], &prompt, &shared, named].concat()),
        private: with_real_paths(vec![layout.user_kimi_home.clone(), layout.reach_home.clone()]),
    }
}

/// The `Settings` of `files/src/kimi/client.mjs`.
pub(crate) fn settings(
    info: &Info,
    home: &ManagedHome,
    plan: &Plan,
    service: Option<&Server>,
    briefing: &str,
) -> Result<Value> {
    let socket = service.map(|server| server.path().to_string_lossy());
    if plan.files == Files::Local {
        return Ok(json!({ "command": plan.command, "socket": socket, "deniedTools": [] }));
    }
    let facts = &info.facts;
    let os = if facts.os == "Darwin" { "macOS" } else { &facts.os };
    let mut environment = json!({ "osKind": os, "osArch": facts.arch, "osVersion": facts.kernel, "shellName": facts.shell_name() });
    if service.is_some() {
        environment["homeDir"] = facts.home.to_string_lossy().into();
    }
    Ok(json!({
        "command": plan.command,
        "socket": socket,
        "workDir": service.map_or(&home.stand_in, |_| &facts.workspace).to_string_lossy(),
        "host": info.host_name(),
        "place": place(info),
        "briefing": briefing,
        "judgedTools": judged::TOOLS[..],
        "judgedExperiments": judged::EXPERIMENTS,
        "deniedTools": config::denied_tools(plan.files),
        "skillCopies": skill_copies(info, &home.path)?.to_string_lossy(),
        "marksUsersPrograms": plan.marks.has("runHook") && plan.marks.has("mergeStdioEnv"),
        "front": plan.invocation.front,
        "launchDir": std::env::current_dir().unwrap_or_default().to_string_lossy(),
        "standIn": home.stand_in.to_string_lossy(),
        "environment": environment,
    }))
}
