//! Finds a Node that can run Kimi, or installs a private one.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use semver::Version;

use crate::Layout;
use crate::progress::{run_quietly, step};
use reach_broker::{hinted, store};

const OLDEST: Version = Version::new(22, 19, 0);
const HOW_TO_GET_NODE: &str = "install Node 22.19 or later from https://nodejs.org, then put it on PATH or name it in REACH_NODE";

#[derive(Clone, Debug)]
pub struct Node {
    pub path: PathBuf,
    pub version: Version,
}

impl Node {
    fn at(path: PathBuf) -> Option<Self> {
        let printed = run_quietly(Command::new(&path).arg("--version")).ok()?;
        Some(Self { version: printed.trim_start_matches('v').parse().ok()?, path })
    }

    fn is_new_enough(&self) -> bool {
        self.version >= OLDEST
    }

    /// Installs nothing.
    pub fn find(layout: &Layout) -> Result<Option<Self>> {
        if let Some(named) = &layout.node {
            let problem = match which::which(named).ok().and_then(Self::at) {
                Some(node) if node.is_new_enough() => return Ok(Some(node)),
                Some(node) => format!("is Node {}, and Kimi needs {OLDEST} or later", node.version),
                None => "is not a working Node".to_owned(),
            };
            return Err(hinted(
                format!("REACH_NODE ({}) {problem}", named.display()),
                "correct it, or unset it",
            ));
        }
        let folder = layout.reach_home.join("node");
        let private = folder.join("complete").exists().then(|| private_programs(&folder));
        let candidates =
            which::which_all("node").into_iter().flatten().chain(private.into_iter().flatten());
        Ok(candidates.filter_map(Self::at).find(Self::is_new_enough))
    }

    pub fn find_or_install(layout: &Layout) -> Result<Self> {
        if let Some(node) = Self::find(layout)? {
            return Ok(node);
        }
        let _turn = store::lock(&layout.reach_home.join("node.lock"))?;
        if let Some(node) = Self::find(layout)? {
            return Ok(node);
        }
        // A conda prefix cannot be moved, so it is built in place and marked when it is whole.
        let folder = layout.reach_home.join("node");
        let mut problem =
            format!("Kimi needs Node {OLDEST} or later, and reach could not install one");
        for (name, mut installer) in installers(&folder) {
            let _ = fs_err::remove_dir_all(&folder);
            let message = format!(
                "no Node {OLDEST} or later is on PATH; installing a private one in {} with {name}",
                folder.display()
            );
            match step(&message, || run_quietly(&mut installer)) {
                Err(error) => problem += &format!("\n{error:#}"),
                Ok(_) => {
                    if let Some(node) = private_programs(&folder)
                        .into_iter()
                        .filter_map(Self::at)
                        .find(Self::is_new_enough)
                    {
                        fs_err::write(folder.join("complete"), "")?;
                        return Ok(node);
                    }
                }
            }
        }
        let _ = fs_err::remove_dir_all(&folder);
        Err(hinted(problem, HOW_TO_GET_NODE))
    }

    /// npm, running on this Node.
    pub(crate) fn npm(&self) -> Result<Command> {
        let folder = self.path.parent().map(Path::to_owned);
        let inherited = reach_base::env::PATH.value().unwrap_or_default();
        let path =
            std::env::join_paths(folder.into_iter().chain(std::env::split_paths(&inherited)))?;
        let npm = which::which_in("npm", Some(&path), "/")
            .map_err(|_| hinted("npm is not installed", HOW_TO_GET_NODE))?;
        let mut command = Command::new(npm);
        command.env("PATH", path).env("npm_config_update_notifier", "false");
        Ok(command)
    }
}

fn private_programs(folder: &Path) -> [PathBuf; 2] {
    ["bin/node", "node_modules/node/bin/node"].map(|program| folder.join(program))
}

fn installers(folder: &Path) -> impl Iterator<Item = (&'static str, Command)> {
    ["micromamba", "mamba", "conda", "npm"].into_iter().filter_map(move |name| {
        let mut command = Command::new(which::which(name).ok()?);
        match name {
            // This package fetches its binary in an install script.
            "npm" => command.args([
                "install",
                "--no-audit",
                "--no-fund",
                "--ignore-scripts=false",
                "node@22",
            ]),
            _ => command.args([
                "create",
                "--yes",
                "--override-channels",
                "-c",
                "conda-forge",
                "nodejs>=22.19,<23",
            ]),
        };
        command.arg("--prefix").arg(folder);
        Some((name, command))
    })
}
