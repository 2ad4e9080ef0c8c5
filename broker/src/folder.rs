use std::path::PathBuf;

use anyhow::Result;
use reach_base::env::{self, Variable};

use crate::hinted;

/// reach's own folder, and the ssh config that goes with it.
#[derive(Clone, Debug)]
pub struct Folder {
    pub path: PathBuf,
    pub ssh_config: Option<PathBuf>,
}

impl Folder {
    pub fn from_environment() -> Result<Self> {
        let absolute = |variable: Variable| variable.path().map(std::path::absolute).transpose();
        Ok(Self {
            path: absolute(env::REACH_HOME)?.unwrap_or(Self::user_home()?.join(".reach")),
            ssh_config: absolute(env::REACH_SSH_CONFIG)?,
        })
    }

    pub fn user_home() -> Result<PathBuf> {
        std::env::home_dir().ok_or_else(|| hinted("there is no home directory", "set HOME"))
    }
}
