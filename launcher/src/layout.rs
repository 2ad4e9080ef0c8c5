use std::path::PathBuf;

use anyhow::Result;
use reach_base::env;
use reach_broker::Folder;

/// The folders and programs that the environment names, read once.
#[derive(Clone, Debug)]
pub struct Layout {
    pub home: PathBuf,
    pub reach_home: PathBuf,
    /// The user's own `KIMI_CODE_HOME`.
    pub user_kimi_home: PathBuf,
    pub user_claude_home: PathBuf,
    pub user_codex_home: PathBuf,
    pub node: Option<PathBuf>,
    pub kimi_binary: Option<PathBuf>,
    pub ssh_config: Option<PathBuf>,
}

impl Layout {
    /// With the defaults for a user whose home this is.
    pub fn in_home(home: PathBuf) -> Self {
        Self {
            reach_home: home.join(".reach"),
            user_kimi_home: home.join(".kimi-code"),
            user_claude_home: home.join(".claude"),
            user_codex_home: home.join(".codex"),
            node: None,
            kimi_binary: None,
            ssh_config: None,
            home,
        }
    }

    pub fn from_environment() -> Result<Self> {
        let (usual, folder) = (Self::in_home(Folder::user_home()?), Folder::from_environment()?);
        let or =
            |variable: env::Variable, usual| variable.path().map_or(Ok(usual), std::path::absolute);
        Ok(Self {
            reach_home: folder.path,
            user_kimi_home: or(env::KIMI_CODE_HOME, usual.user_kimi_home)?,
            user_claude_home: or(env::CLAUDE_CONFIG_DIR, usual.user_claude_home)?,
            user_codex_home: or(env::CODEX_HOME, usual.user_codex_home)?,
            node: env::REACH_NODE.path(),
            kimi_binary: env::REACH_KIMI_BINARY.path(),
            ssh_config: folder.ssh_config,
            home: usual.home,
        })
    }

    /// The part that does not concern an agent.
    pub fn folder(&self) -> Folder {
        Folder { path: self.reach_home.clone(), ssh_config: self.ssh_config.clone() }
    }

    pub fn user_kimi_config(&self) -> PathBuf {
        self.user_kimi_home.join("config.toml")
    }
}
