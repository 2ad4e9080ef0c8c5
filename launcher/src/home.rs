//! The managed `KIMI_CODE_HOME`.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reach_broker::Info;
use toml_edit::DocumentMut;

use crate::overlay::Overlay;
use crate::{Files, Layout, config, sha256, store};

/// Shared even if the user has none yet, so that a login under reach is the user's own.
/// `oauth` holds the lock on refreshing what is in `credentials`.
const LOGIN_FOLDERS: [&str; 2] = ["credentials", "oauth"];
/// The user's additions, which Kimi reads on this machine.
pub(crate) const EXTENSION_FOLDERS: [&str; 4] = ["agents", "plugins", "skills", "themes"];
const SHARED_FILES: [&str; 4] = ["SYSTEM.md", "device_id", "mcp.json", "tui.toml"];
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
        let workspace = &info.facts.workspace;
        let name = workspace.file_name().unwrap_or("root".as_ref()).to_string_lossy();
        let name: String = name.trim_start_matches('.').chars().take(40).collect();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
        let name = if name.is_empty() { "workspace" } else { &name };
        let identity = serde_json::to_vec(&(
            info.target.as_ref().map(|target| &target.address),
            workspace.to_string_lossy(),
        ))?;
        let folder = layout
            .reach_home
            .join("homes")
            .join(format!("{name}-{}", &sha256(&identity[..])?[..12]));
        store::create_private_dir(&folder)?;
        let folder = fs_err::canonicalize(folder)?;
        let stand_in = match files {
            Files::Local => workspace.clone(),
            _ => folder.join("stand-in").join(name),
        };
        if files != Files::Local {
            store::create_private_dir(&stand_in)?;
            // Ends Kimi's and git's search for a project above it, which could be a repository in HOME.
            store::replace(&stand_in.with_file_name(".git"), "gitdir: none\n")?;
        }
        // Kimi reloads its config while it runs, so launches in different modes cannot share one.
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

/// Kimi saves a file by rename, which replaces the link. That copy stays until the user's is newer.
fn link(original: &Path, place: &Path) -> Result<()> {
    let Ok(wanted) = original.metadata() else { return Ok(()) };
    if let Ok(present) = place.symlink_metadata() {
        let is_current = match present.is_symlink() {
            true => fs_err::read_link(place)? == original,
            false => present.is_dir() || present.modified()? >= wanted.modified()?,
        };
        if is_current {
            return Ok(());
        }
        fs_err::remove_file(place)?;
    }
    Ok(fs_err::os::unix::fs::symlink(original, place)?)
}
