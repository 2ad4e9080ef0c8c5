use std::fmt;

use serde::Serialize;

/// How the user talks to Kimi. Each way has its own routes to this machine, and so its own verdict.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Front {
    /// The TUI, `-p`, and subcommands that only print.
    #[default]
    Terminal,
    Acp,
    Web,
}

impl fmt::Display for Front {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Terminal => "kimi",
            Self::Acp => "kimi acp",
            Self::Web => "kimi web",
        })
    }
}
