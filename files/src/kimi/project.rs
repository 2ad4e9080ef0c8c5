//! The project's own additions to Kimi, as they are on the target.

use std::path::{Path, PathBuf};

use reach_base::text::one_line;
use reach_transport::{Cancel, Facts};

use super::border::Side;
use super::host::Host;
use super::mcp::Rewritten;
use super::settings::{
    LOCAL_SETTINGS, ROOT_MCP_FILE, SETTINGS_FILES, SKILL_FOLDERS, WORKSPACE_MCP_FILE,
};
use crate::cache::Cache;
use crate::error::Result;

impl Host {
    /// Fetches what Kimi will want to know when it has started.
    pub fn survey_for_start(&self) {
        let Facts { workspace, home, .. } = self.files.facts();
        let mut paths = vec![home.join(".agents/AGENTS.md"), home.join(".agents/agents.md")];
        let mut skills = Vec::new();
        for folder in workspace.ancestors() {
            paths.extend([".agents/agents", ".kimi-code/agents"].map(|name| folder.join(name)));
            paths.extend(SETTINGS_FILES.map(|name| folder.join(name)));
            skills.extend(SKILL_FOLDERS.map(|name| folder.join(name)));
        }
        let mut wanted: Vec<_> =
            paths.iter().filter_map(|path| Some(('c', path.to_str()?))).collect();
        wanted.extend(workspace.to_str().map(|path| ('t', path)));
        self.files.survey_ahead(&wanted, skills);
    }

    fn exists(&self, path: &Path) -> bool {
        self.files.look('s', &path.to_string_lossy(), Cache::stat).is_ok()
    }

    /// The repository around the workspace, or else the workspace.
    fn project_root(&self) -> &Path {
        let workspace = &self.files.facts().workspace;
        workspace.ancestors().find(|folder| self.exists(&folder.join(".git"))).unwrap_or(workspace)
    }

    fn is_on_target(&self, path: &Path) -> bool {
        self.border.side(&path.to_string_lossy(), None, false).is_ok_and(|it| it == Side::Target)
    }

    fn existing_folders<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Vec<PathBuf> {
        let root = self.project_root();
        let folders = names.into_iter().map(|name| reach_base::paths::normalize(&root.join(name)));
        folders.filter(|folder| self.exists(folder)).collect()
    }

    pub fn skill_roots(&self, named: &Option<Vec<String>>) -> Vec<String> {
        let folders = match named {
            Some(names) => self.existing_folders(names.iter().map(String::as_str)),
            None => self.existing_folders(SKILL_FOLDERS),
        };
        let on_target = folders.iter().filter(|folder| self.is_on_target(folder));
        on_target.map(|folder| folder.to_string_lossy().into_owned()).collect()
    }

    /// Each file, and the folder in which its servers start.
    fn mcp_files(&self) -> [(PathBuf, &Path); 2] {
        let (root, workspace) = (self.project_root(), &*self.files.facts().workspace);
        [(root.join(ROOT_MCP_FILE), root), (workspace.join(WORKSPACE_MCP_FILE), workspace)]
    }

    fn rewrite_mcp_file(&self, file: &Path, folder: &Path) -> Result<Rewritten> {
        let (_, text) =
            self.files.read(&file.to_string_lossy(), 0, None, false, &Cancel::default())?;
        Ok(self.servers.rewrite(&text, folder, &self.settings))
    }

    /// What Kimi gets in place of one of the project's MCP files, whose commands it would run here.
    pub fn mcp_file_for_kimi(&self, path: &Path) -> Option<String> {
        if !path.ends_with(ROOT_MCP_FILE) && !path.ends_with(WORKSPACE_MCP_FILE) {
            return None;
        }
        let (file, folder) = self.mcp_files().into_iter().find(|(file, _)| file == path)?;
        Some(self.rewrite_mcp_file(&file, folder).ok()?.text())
    }

    pub fn omissions(&self, is_trusted: bool, loads_skills: bool) -> Vec<String> {
        let (mut lines, mut servers) = (Vec::new(), Vec::new());
        let masks_secrets = self.files.executor.masking().is_some();
        let mut omit = |path: &Path, why: &str| lines.push(format!("{}: {why}", path.display()));
        for (file, folder) in self.mcp_files() {
            match self.rewrite_mcp_file(&file, folder) {
                Ok(rewritten) => {
                    rewritten.omissions.iter().for_each(|why| omit(&file, why));
                    for name in rewritten.fetched_names().filter(|_| masks_secrets) {
                        omit(
                            &file,
                            &format!("Kimi itself fetches `{name}`, so its results are not masked"),
                        );
                    }
                    servers.extend(rewritten.enabled_names());
                }
                Err(error) if ["ENOENT", "ENOTDIR"].contains(&error.code) => {}
                Err(error) => omit(&file, &format!("not loaded: {} {}", error.code, error.message)),
            }
        }
        let settings = self.project_root().join(LOCAL_SETTINGS);
        if self.exists(&settings) {
            omit(&settings, "not loaded; `--add-dir` adds a folder");
        }
        for folder in self.existing_folders(SKILL_FOLDERS) {
            if !loads_skills {
                omit(
                    &folder,
                    "not loaded by this Kimi; `reach install kimi` sets up one that does",
                );
            } else if !self.is_on_target(&folder) {
                omit(&folder, "not loaded from the target, because your own skills have that path");
            }
        }
        servers.sort();
        if !is_trusted && !servers.is_empty() {
            lines.push(format!(
                "the project's MCP servers ({}) start only once you trust this workspace, which Kimi's TUI asks",
                servers.join(", ")
            ));
        }
        lines.iter().map(|line| one_line(line)).collect()
    }
}
