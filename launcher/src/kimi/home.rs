//! The managed `KIMI_CODE_HOME`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use reach_base::paths::children;
use reach_broker::Info;
use toml_edit::DocumentMut;

use super::arguments::Conversation;
use super::config;
use super::overlay::Overlay;
use crate::home::{fence, folder, link, workspace_name};
use crate::{Files, Layout, sha256};
use reach_broker::store;

/// Shared even if the user has none yet, so that a login under reach is the user's own.
/// `oauth` holds the lock on refreshing what is in `credentials`.
const LOGIN_FOLDERS: [&str; 2] = ["credentials", "oauth"];
/// The user's additions, which Kimi reads on this machine.
pub(crate) const EXTENSION_FOLDERS: [&str; 4] = ["agents", "plugins", "skills", "themes"];
const SHARED_FILES: [&str; 5] = ["SYSTEM.md", "device_id", "mcp.json", "region", "tui.toml"];
/// Kimi would offer to move kimi-cli's data into each managed home. It belongs in the user's own.
const NO_MIGRATION: &str = ".skip-migration-from-kimi-cli";
const AS_WRITTEN: &str = "config.as-written.toml";

pub struct ManagedHome {
    layout: Layout,
    files: Files,
    /// Everything for one machine and workspace.
    folder: PathBuf,
    pub path: PathBuf,
    /// Where Kimi runs: an empty folder, or without a target the workspace itself.
    pub stand_in: PathBuf,
}

impl ManagedHome {
    /// Names the home, and creates the stand-in.
    pub fn locate(layout: &Layout, info: &Info, files: Files) -> Result<Self> {
        let (folder, workspace) = (folder(layout, info)?, &info.facts.workspace);
        let stand_in = match files {
            Files::Local => workspace.clone(),
            _ => folder.join("stand-in").join(workspace_name(info)),
        };
        if files != Files::Local {
            store::create_private_dir(&stand_in)?;
            fence(&folder.join("stand-in"))?;
        }
        // Kimi reloads its config while it runs, so launches with different configs cannot share one.
        Ok(Self {
            layout: layout.clone(),
            files,
            path: folder.join(format!("files-{files}")),
            folder,
            stand_in,
        })
    }

    /// Brings the home up to date with the user's. `briefing` goes to the model.
    pub(crate) fn build(&self, briefing: &str) -> Result<()> {
        let _turn = self.take_turn()?;
        store::create_private_dir(&self.path)?;
        fs_err::set_permissions(&self.path, std::fs::Permissions::from_mode(0o700))?;
        self.learn_changes()?;
        let config = settings(&self.layout, self.files)?.to_string();
        store::replace(&self.path.join("config.toml"), &config)?;
        store::replace(&self.path.join(AS_WRITTEN), &config)?;
        store::replace(&self.path.join(NO_MIGRATION), "")?;

        let user = &self.layout.user_kimi_home;
        let mut own = store::read(&user.join("AGENTS.md"))?.unwrap_or_default();
        if self.files == Files::Target {
            // Kimi looks for this one under `~`, which is then the target's.
            own.extend(
                store::read(&self.layout.home.join(".agents/AGENTS.md"))?
                    .map(|text| format!("\n\n{text}")),
            );
        }
        store::replace(&self.path.join("AGENTS.md"), format!("{own}\n\n{briefing}").trim_start())?;
        LOGIN_FOLDERS.iter().try_for_each(|name| store::create_private_dir(&user.join(name)))?;
        let by_mode: &[&str] = match self.files {
            Files::Local => &["bin", "workspace-trust"],
            Files::Deny => &["bin"],
            Files::Target => &[],
        };
        for name in [&LOGIN_FOLDERS[..], &EXTENSION_FOLDERS, &SHARED_FILES, by_mode].concat() {
            link(&user.join(name), &self.path.join(name))?;
        }
        if self.files == Files::Target {
            // Kimi downloads these unless it finds them. The client sends their calls to the target.
            for program in ["bin/rg", "bin/fd"].map(|name| self.path.join(name)) {
                store::replace(&program, "#!/bin/sh\n[ \"$1\" = --version ]\n")?;
                fs_err::set_permissions(program, std::fs::Permissions::from_mode(0o700))?;
            }
        }
        Ok(())
    }

    /// Saves a module for Node, named for its content since another release may be running.
    pub(crate) fn save_client(&self, source: &str) -> Result<PathBuf> {
        let path = self.folder.join(format!("client-{}.mjs", &sha256(source.as_bytes())?[..8]));
        store::replace(&path, source)?;
        Ok(path)
    }

    /// The same for modules that import each other. Returns the path of the first.
    pub(crate) fn save_modules(&self, modules: &[(&str, &str)]) -> Result<PathBuf> {
        let folder = self.folder.join(format!("client-{}", &digest(modules)?[..8]));
        modules.iter().try_for_each(|(name, text)| store::replace(&folder.join(name), text))?;
        Ok(folder.join(modules.first().map_or("", |(name, _)| name)))
    }

    /// Whether the user has told Kimi to trust this folder.
    pub(crate) fn trusts(&self, workspace: &Path) -> bool {
        let root = |record: PathBuf| {
            let record: serde_json::Value =
                serde_json::from_slice(&fs_err::read(record).ok()?).ok()?;
            record["root"].as_str().map(PathBuf::from)
        };
        children(&self.path.join("workspace-trust")).filter_map(root).any(|root| root == workspace)
    }

    /// Each conversation's folder.
    fn conversations(&self) -> impl Iterator<Item = PathBuf> {
        children(&self.path.join("sessions")).flat_map(|workspace| children(&workspace))
    }

    fn last_used(&self) -> Option<SystemTime> {
        let modified = |folder: PathBuf| folder.join("state.json").metadata().ok()?.modified().ok();
        self.conversations().filter_map(modified).max()
    }

    /// Whether that conversation is here, and not in `other`.
    pub(crate) fn holds(&self, conversation: &Conversation, other: &Self) -> bool {
        match conversation {
            Conversation::New => false,
            Conversation::Newest => self.last_used() > other.last_used(),
            Conversation::Named(id) => self.conversations().any(|it| it.file_name() == Some(id)),
        }
    }

    /// Keeps the settings that Kimi has saved here, for every later launch.
    pub fn keep_changes(&self) -> Result<()> {
        let _turn = self.take_turn()?;
        self.learn_changes()
    }

    fn take_turn(&self) -> Result<std::fs::File> {
        store::lock(&self.layout.reach_home.join("homes.lock"))
    }

    fn learn_changes(&self) -> Result<()> {
        let texts = (
            store::read(&self.path.join(AS_WRITTEN))?,
            store::read(&self.path.join("config.toml"))?,
        );
        let (Some(before), Some(after)) = texts else { return Ok(()) };
        if let (true, Ok(old), Ok(new)) = (before != after, before.parse(), after.parse()) {
            let mut overlay = load_overlay(&self.layout)?;
            overlay.learn(
                &config::read(&self.layout.user_kimi_config())?.to_string().parse()?,
                &old,
                &new,
            );
            store::save(&overlay_path(&self.layout), &overlay)?;
            store::replace(&self.path.join(AS_WRITTEN), &after)?;
        }
        Ok(())
    }
}

pub(crate) fn digest(modules: &[(&str, &str)]) -> std::io::Result<String> {
    sha256(modules.iter().map(|(_, text)| *text).collect::<String>().as_bytes())
}

fn overlay_path(layout: &Layout) -> PathBuf {
    layout.reach_home.join("saved-by-kimi.json")
}

fn load_overlay(layout: &Layout) -> Result<Overlay> {
    Ok(store::load(&overlay_path(layout))?.unwrap_or_default())
}

/// The config that a launch in this mode gets.
pub(crate) fn settings(layout: &Layout, files: Files) -> Result<DocumentMut> {
    let mut settings = config::read(&layout.user_kimi_config())?;
    load_overlay(layout)?.apply(&settings.to_string().parse()?, &mut settings);
    config::manage(&mut settings, files);
    Ok(settings)
}
