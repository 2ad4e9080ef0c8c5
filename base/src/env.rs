//! The environment variables that reach reads or sets. `docs/environment.md` is generated from here.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::LazyLock;

static AT_START: LazyLock<Vec<(OsString, OsString)>> =
    LazyLock::new(|| std::env::vars_os().collect());

/// This process's whole environment, which is read once.
pub fn all() -> impl Iterator<Item = (&'static OsString, &'static OsString)> {
    AT_START.iter().map(|(name, value)| (name, value))
}

#[derive(Clone, Copy, Debug)]
pub struct Variable {
    pub name: &'static str,
}

impl Variable {
    pub fn value(self) -> Option<&'static OsStr> {
        all().find(|(name, _)| *name == self.name).map(|(_, value)| value.as_os_str())
    }

    pub fn text(self) -> Option<String> {
        self.value().map(|value| value.to_string_lossy().into_owned())
    }

    /// An empty value counts as none.
    pub fn path(self) -> Option<PathBuf> {
        self.value().filter(|value| !value.is_empty()).map(PathBuf::from)
    }

    pub fn is_set(self) -> bool {
        self.value().is_some()
    }
}

/// So that it can be given to `Command::env`.
impl AsRef<OsStr> for Variable {
    fn as_ref(&self) -> &OsStr {
        OsStr::new(self.name)
    }
}

macro_rules! declare {
    ($($heading:literal { $($name:ident: $meaning:literal,)* })*) => {
        $($(
            #[doc = $meaning]
            pub const $name: Variable = Variable { name: stringify!($name) };
        )*)*

        /// The text of `docs/environment.md`.
        pub const MANUAL: &str = concat!(
            "# Environment variables\n\nThis page is generated from `base/src/env.rs`.\n",
            $(
                "\n## ", $heading, "\n\n| Variable | Meaning |\n|---|---|\n",
                $("| `", stringify!($name), "` | ", $meaning, " |\n",)*
            )*
        );
    };
}

declare! {
    "Settings" {
        REACH_HOME: "reach's folder; default `~/.reach`",
        REACH_SESSION: "the session to use",
        REACH_SSH_CONFIG: "an ssh config, as for `ssh -F`",
        REACH_KIMI_BINARY: "the Kimi to run. Default: the newest managed one, else a patched `kimi` on PATH, else reach installs one",
        REACH_CLAUDE_BINARY: "the Claude Code to run; default `claude` on PATH",
        REACH_CODEX_BINARY: "the Codex to run; default `codex` on PATH",
        REACH_NODE: "the Node to run Kimi with. Default: 22.19 or later on PATH, else a private one from conda-forge or npm",
        REACH_MCP_URLS: "the URLs of a project's [MCP servers](skills-and-mcp.md) that Kimi may fetch from this machine, with spaces between them",
        REACH_LOG: "`debug` turns on the [debug log](troubleshooting.md#record-a-debug-log)",
        KIMI_CODE_HOME: "your own Kimi home; default `~/.kimi-code`. For the Kimi that it starts, reach sets it to the managed one",
        CODEX_HOME: "the same for Codex; default `~/.codex`",
        CLAUDE_CONFIG_DIR: "your Claude Code folder; default `~/.claude`",
        KIMI_CODE_LEGACY_FLAG: "chooses the older engine in a Kimi that has two, so reach verifies again",
        NODE_OPTIONS: "passed on to Kimi's Node; a change makes reach verify again",
        NODE_COMPILE_CACHE: "where Node keeps compiled code; default `kimi-compile-cache` in reach's folder",
    }
    "For the hook" {
        CLAUDE_PROJECT_DIR: "the workspace, under Claude Code",
        AGENT_GUARD_DIALECT: "the shell's dialect; anything but `posix` is refused",
        AGENT_GUARD_DEBUG: "`1` prints the verdict as JSON on stderr",
    }
    "Between reach and Claude Code" {
        CLAUDE_CODE_SHELL_PREFIX: "set to the shim",
        CLAUDE_CODE_SESSION_ID: "names the conversation that a command belongs to",
        AI_AGENT: "tells the shim whether it runs a hook, which stays on this machine",
    }
    "Standard" {
        PATH: "where `ssh`, `node`, `npm` and a `--via` program are looked for",
        PWD: "names the workspace if a command has removed it",
        USER: "your name in the [history](undo.md#share-a-workspace), for other operators",
        LOGNAME: "the same, where `USER` is not set",
        SHELL: "replaced by bash for a local command, where Kimi has set it to the shim",
        TMPDIR: "a temp folder for the guard, and the second choice for sockets",
        XDG_RUNTIME_DIR: "the first choice for sockets",
        PAGER: "shows `diff` on a terminal; default `less`",
        LESS: "the options for `less`; default `FRX`",
        NO_COLOR: "turns off colour in `diff`. It travels to the target with each command",
        TERM: "travels to the target with each command",
        GIT_TERMINAL_PROMPT: "travels to the target with each command",
    }
    "Set for an agent, and by `wrap`" {
        KIMI_SHELL_PATH: "the shim",
        REACH_SOCKET: "where the shim finds reach",
        REACH_EXEC_WORKSPACE: "the local folder that stands for the workspace",
        REACH_TARGET: "the target's name, for an agent with a target",
        KIMI_CODE_NO_AUTO_UPDATE: "`1`, since an update would undo the patch",
        REACH_CONVERSATION: "internal: the conversation that a command belongs to",
        REACH_SEAM: "internal: the settings of reach's file client inside Kimi",
        REACH_OPERATOR_FD: "internal: the descriptor on which Kimi tells of prompts, `/undo` and `!reach`",
    }
}
