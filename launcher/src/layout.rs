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
    pub node: Option<PathBuf>,
    pub kimi_binary: Option<PathBuf>,
    pub ssh_config: Option<PathBuf>,
}

impl Layout {
    pub fn from_environment() -> Result<Self> {
        let (home, folder) = (Folder::user_home()?, Folder::from_environment()?);
        let user_kimi_home = env::KIMI_CODE_HOME.path().map(std::path::absolute).transpose()?;
        Ok(Self {
            reach_home: folder.path,
            user_kimi_home: user_kimi_home.unwrap_or_else(|| home.join(".kimi-code")),
            node: env::REACH_NODE.path(),
            kimi_binary: env::REACH_KIMI_BINARY.path(),
            ssh_config: folder.ssh_config,
            home,
        })
    }

    /// The part that does not concern Kimi.
    pub fn folder(&self) -> Folder {
        Folder { path: self.reach_home.clone(), ssh_config: self.ssh_config.clone() }
    }

    pub fn user_kimi_config(&self) -> PathBuf {
        self.user_kimi_home.join("config.toml")
    }
}
