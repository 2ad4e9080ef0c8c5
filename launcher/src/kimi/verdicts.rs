//! Remembers which bundles the harness has passed, and under which conditions.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;

use anyhow::Result;
use reach_base::env;
use serde::{Deserialize, Serialize};

use super::{Front, Kimi, Node, home};
use crate::{Files, Layout, Outcome, Verdict, sha256};
use reach_broker::store;

/// The sections of Kimi's config that bear on its tools. None holds a credential.
const DECISIVE_SECTIONS: [&str; 2] = ["tools", "experimental"];

/// Everything besides the bundle that can change a verdict.
#[derive(Clone, Debug, Serialize)]
pub struct Conditions {
    pub files: Files,
    pub front: Front,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub masks_secrets: bool,
    /// Whether that covers the file tools of a launch without a target.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub masks_local_files: bool,
    /// The decisive part of the user's config.
    pub config: String,
    /// Variables that choose Kimi's engine, or load code into it.
    pub environment: BTreeMap<String, String>,
    node: String,
    reach: String,
}

impl Conditions {
    /// A launch without a target is proved like one that denies the file tools.
    pub fn new(layout: &Layout, node: &Node, files: Files) -> Result<Self> {
        let files = if files == Files::Local { Files::Deny } else { files };
        let mut config: toml::Table = home::settings(layout, Files::Local)?.to_string().parse()?;
        // With the tools on, the user's own list would only keep the harness from trying them.
        config.retain(|section, _| {
            DECISIVE_SECTIONS.contains(&section) && (files == Files::Deny || section != "tools")
        });
        let is_decisive = |name: &str| {
            [env::KIMI_CODE_LEGACY_FLAG.name, env::NODE_OPTIONS.name].contains(&name)
                || name.starts_with("KIMI_CODE_EXPERIMENTAL")
        };
        let variables = env::all().filter_map(|(name, value)| {
            Some((name.to_str()?.to_owned(), value.to_str()?.to_owned()))
        });
        Ok(Self {
            files,
            front: Front::Terminal,
            masks_secrets: false,
            masks_local_files: false,
            config: config.to_string(),
            environment: variables.filter(|(name, _)| is_decisive(name)).collect(),
            node: node.version.to_string(),
            reach: format!(
                "{} {}",
                env!("CARGO_PKG_VERSION"),
                home::digest(&reach_files::kimi::MODULES)?
            ),
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Passed {
    kimi_version: String,
    #[serde(default)]
    unknown_tools: Vec<String>,
}

fn folder(layout: &Layout, kimi: &Kimi) -> PathBuf {
    layout.reach_home.join("verdicts").join(&kimi.sha256)
}

fn path(layout: &Layout, kimi: &Kimi, conditions: &Conditions) -> Result<PathBuf> {
    Ok(folder(layout, kimi).join(format!("{}.json", sha256(&serde_json::to_vec(conditions)?[..])?)))
}

/// Only a pass is kept, so that anything else is measured again.
pub fn has_passed(layout: &Layout, kimi: &Kimi, conditions: &Conditions) -> bool {
    let passed = path(layout, kimi, conditions).and_then(|path| store::load::<Passed>(&path));
    passed.is_ok_and(|passed| passed.is_some_and(|passed| passed.kimi_version == kimi.version))
}

pub(crate) fn has_any(layout: &Layout, kimi: &Kimi) -> bool {
    fs_err::read_dir(folder(layout, kimi)).is_ok_and(|mut entries| entries.next().is_some())
}

/// The tools that the harness saw reach withhold.
pub fn unknown_tools(layout: &Layout, kimi: &Kimi, conditions: &Conditions) -> Vec<String> {
    let passed = path(layout, kimi, conditions).and_then(|path| store::load::<Passed>(&path));
    passed.ok().flatten().map(|passed| passed.unknown_tools).unwrap_or_default()
}

pub(crate) fn take_turn(layout: &Layout, kimi: &Kimi, conditions: &Conditions) -> Result<File> {
    let name = sha256(&serde_json::to_vec(&(&kimi.sha256, conditions))?[..])?;
    store::lock(&folder(layout, kimi).with_file_name(name + ".lock"))
}

pub(crate) fn record(
    layout: &Layout,
    kimi: &Kimi,
    conditions: &Conditions,
    verdict: &Verdict,
) -> Result<()> {
    let path = path(layout, kimi, conditions)?;
    if verdict.verdict == Outcome::Ok {
        let unknown_tools = verdict.unknown_tools.clone();
        store::save(&path, &Passed { kimi_version: kimi.version.clone(), unknown_tools })?;
    } else if path.exists() {
        fs_err::remove_file(path)?;
    }
    Ok(())
}
