use std::path::PathBuf;

use anyhow::Result;

use crate::hinted;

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
        let raw =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let path = |name| raw(name).map(std::path::absolute).transpose();
        let home =
            std::env::home_dir().ok_or_else(|| hinted("there is no home directory", "set HOME"))?;
        Ok(Self {
            reach_home: path("REACH_HOME")?.unwrap_or_else(|| home.join(".reach")),
            user_kimi_home: path("KIMI_CODE_HOME")?.unwrap_or_else(|| home.join(".kimi-code")),
            node: raw("REACH_NODE"),
            kimi_binary: raw("REACH_KIMI_BINARY"),
            ssh_config: path("REACH_SSH_CONFIG")?,
            home,
        })
    }

    pub fn user_kimi_config(&self) -> PathBuf {
        self.user_kimi_home.join("config.toml")
    }
}
