//! What a launch asks of the service, and where a project keeps its own settings.

use std::path::PathBuf;

/// Kimi reads the first in the project's root, and the second in the workspace.
pub(crate) const ROOT_MCP_FILE: &str = ".mcp.json";
pub(crate) const WORKSPACE_MCP_FILE: &str = ".kimi-code/mcp.json";
pub(crate) const LOCAL_SETTINGS: &str = ".kimi-code/local.toml";
pub(crate) const SETTINGS_FILES: [&str; 3] = [ROOT_MCP_FILE, WORKSPACE_MCP_FILE, LOCAL_SETTINGS];
pub(crate) const SKILL_FOLDERS: [&str; 2] = [".kimi-code/skills", ".agents/skills"];

#[derive(Default)]
pub struct Settings {
    pub denies_file_tools: bool,
    /// Starts the project's MCP servers. Without it, Kimi does not hear of them.
    pub shim: Option<PathBuf>,
    /// The URLs among the project's MCP servers that the operator lets this machine fetch.
    pub allowed_urls: Vec<String>,
    /// The folder on the target for copies of the user's skills.
    pub skill_copies: Option<PathBuf>,
}
