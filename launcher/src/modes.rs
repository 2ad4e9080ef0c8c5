//! What happens to an agent's file tools.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Files {
    #[default]
    Deny,
    Target,
    /// Without a target, the tools are left alone.
    #[serde(skip_deserializing)]
    Local,
}

impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Deny => "deny",
            Self::Target => "target",
            Self::Local => "local",
        })
    }
}
