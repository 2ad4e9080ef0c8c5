//! The command line. Its comments are the help text, the man page and `docs/cli.md`.

mod history;
mod parse;
mod values;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand, ValueEnum};
use reach_launcher::Files;
use reach_launcher::claude::CLAUDE;
use reach_launcher::codex::CODEX;
use reach_launcher::stock::Stock;
use reach_transport::Transport;
use semver::Version;
use serde::{Deserialize, Serialize};

pub use history::{HistoryCommand, TrashCommand};
pub use parse::{attempted_up, parse, try_parse};
pub use values::{Port, Reconnect, Variable};

/// Run Kimi Code, Claude Code or Codex on your machine, and its commands on another
#[derive(Parser)]
#[command(name = "reach", version, arg_required_else_help = true)]
#[command(override_usage = "reach [TARGET] [OPTIONS] COMMAND")]
#[command(after_help = "Examples:
  reach ssh://web/srv/app kimi
  reach web:app --files target kimi --continue
  reach web:app undo")]
pub struct Cli {
    /// An ssh alias, [user@]host[:path], ssh://[user@]host[:port][/path], docker://name[/path],
    /// podman://name[/path] or local://[/path]. Without one: the session, else this machine
    pub target: Option<String>,
    #[command(flatten)]
    pub options: Options,
    #[command(subcommand)]
    pub command: Command,
}

impl Cli {
    pub fn names_a_place(&self) -> bool {
        self.target.is_some() || self.options.session.is_some() || self.options.via.is_some()
    }
}

#[derive(Args)]
#[command(next_help_heading = "Target and guard options")]
pub struct Options {
    /// Use the session of this name [default: REACH_SESSION, else `default`]
    #[arg(long, global = true, value_name = "NAME")]
    pub session: Option<String>,
    /// How to speak ssh [default: auto]
    #[arg(long, global = true, value_parser = one_of::<Transport>(["auto", "ssh2", "openssh"]))]
    pub transport: Option<Transport>,
    /// Reach the target through this command, to which `sh` is appended. It runs on the ssh host
    /// that TARGET names, or here if TARGET is a path
    #[arg(long, global = true, value_name = "COMMAND")]
    pub via: Option<String>,
    /// Deny the file tools of Kimi and Claude Code, or let them act on the target [default: deny]
    #[arg(long, global = true, value_name = "MODE", value_parser = one_of::<Files>(["deny", "target"]))]
    pub files: Option<Files>,
    /// Make changes undoable, and have the kernel stop a script's writes outside the workspace. rules
    /// goes without the kernel, strict makes no exceptions, and read-only closes the workspace too [default: on]
    #[arg(long, global = true, value_name = "STATE")]
    pub guard: Option<Switch>,
    /// With mask, passwords, tokens and keys in output and files become placeholders, which turn back
    /// in commands and writes [default: mask for an agent, else show]
    #[arg(long, global = true, value_name = "MODE")]
    pub secrets: Option<Secrets>,
    /// Treat this folder like the workspace: changes there run, and can be undone
    #[arg(long, global = true, value_name = "DIR")]
    pub allow_path: Vec<PathBuf>,
    /// Let force pushes and remote branch deletions through
    #[arg(long, global = true)]
    pub allow_force_push: bool,
    /// How long a command outlives a broken link, as in 10m, or off [default: 1h for an agent, else off]
    #[arg(long, global = true, value_name = "DURATION")]
    pub reconnect: Option<Reconnect>,
    /// Bring this port of the target to this machine's loopback
    #[arg(long, global = true, value_name = "[LOCAL:]PORT")]
    pub forward: Vec<Port>,
    /// Let commands on the target use your ssh agent, the model's too
    #[arg(long, global = true)]
    pub forward_agent: bool,
    /// Pass this variable to commands. Without a value, it has the one from this machine
    #[arg(long, global = true, value_name = "NAME[=VALUE]")]
    pub env: Vec<Variable>,
}

impl Options {
    pub fn weaken_the_guard(&self) -> bool {
        matches!(self.guard, Some(Switch::Off | Switch::Rules))
            || self.allow_force_push
            || !self.allow_path.is_empty()
    }
}

/// Parses one of `names` as the config file would.
fn one_of<T>(names: impl Into<PossibleValuesParser>) -> impl TypedValueParser<Value = T>
where
    T: serde::de::DeserializeOwned + Clone + Send + Sync + 'static,
{
    names.into().try_map(|name| serde_json::from_value(name.into()))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Switch {
    On,
    Rules,
    Strict,
    ReadOnly,
    Off,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Secrets {
    #[default]
    Show,
    Mask,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Agent {
    Kimi,
    Claude,
    Codex,
}

impl Agent {
    /// `None` for Kimi, which reach patches.
    pub fn stock(self) -> Option<&'static Stock> {
        match self {
            Self::Kimi => None,
            Self::Claude => Some(&CLAUDE),
            Self::Codex => Some(&CODEX),
        }
    }
}

/// An agent that reach installs.
#[derive(Clone, Copy, ValueEnum)]
pub enum Managed {
    Kimi,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum HookHost {
    Kimi,
    Claude,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start Kimi, installing and verifying it first if need be
    #[command(
        after_help = "Examples:\n  reach web:/srv/app kimi\n  reach web:/srv/app kimi -p 'why does the build fail?'"
    )]
    Kimi {
        /// Passed to Kimi, with or without `--` before them
        args: Vec<OsString>,
    },
    /// Start your Claude Code, verifying it first if need be
    #[command(after_help = "Example:\n  reach web:/srv/app --files target claude --continue")]
    Claude {
        /// Passed to Claude Code
        args: Vec<OsString>,
    },
    /// Start your Codex, verifying it first if need be
    #[command(after_help = "Example:\n  reach web:/srv/app codex exec 'why does the build fail?'")]
    Codex {
        /// Passed to Codex
        args: Vec<OsString>,
    },
    /// Run one command on the target, with this stdin
    #[command(after_help = "Example:\n  reach web:/srv/app exec -- git status --short")]
    Exec {
        /// The program and its arguments, which no shell interprets
        #[arg(required = true, trailing_var_arg = true, value_name = "CMD")]
        argv: Vec<OsString>,
    },
    /// Run a local program with KIMI_SHELL_PATH and REACH_* set
    #[command(
        after_help = "Example:\n  reach web:/srv/app wrap -- sh -c '\"$KIMI_SHELL_PATH\" -c hostname'"
    )]
    Wrap {
        /// The program and its arguments
        #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
        argv: Vec<OsString>,
    },
    /// Open a terminal in the workspace
    #[command(after_help = "Example:\n  reach web:/srv/app shell")]
    Shell,
    /// Copy files and folders to or from the target, like `cp -Rp`
    #[command(
        override_usage = "reach [TARGET] cp SOURCE... DESTINATION",
        after_help = "Examples:\n  reach web:/srv/app cp notes.txt assets :docs/\n  reach web:/srv/app cp :/var/log/app.log ."
    )]
    Cp {
        /// A leading `:` marks the target's side, where a relative path starts at the workspace
        #[arg(required = true, num_args = 2.., value_name = "PATH")]
        paths: Vec<OsString>,
    },
    /// Bring a port of the target to this machine, in a launch or a session that is running
    #[command(after_help = "Example:\n  reach web:/srv/app forward 8080:3000")]
    Forward {
        #[arg(value_name = "[LOCAL:]PORT")]
        port: Port,
    },
    /// Log in once, and keep the connection in the background
    #[command(
        after_help = "Example:\n  reach up web:/srv/app --name web\n  reach --session web kimi"
    )]
    Up {
        /// Without one, the session's own target
        #[arg(id = "up_target", value_name = "TARGET")]
        target: Option<String>,
        /// The session's name [default: default]
        #[arg(long)]
        name: Option<String>,
    },
    /// End a session's connection. Its next use logs in again
    #[command(after_help = "Example:\n  reach down web")]
    Down {
        /// [default: REACH_SESSION, else `default`]
        name: Option<String>,
        /// Remove the session's name too
        #[arg(long)]
        forget: bool,
    },
    /// Show each session with its transport, modes and health
    #[command(after_help = "Example:\n  reach status --json")]
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the names and files whose values are masked, and why
    #[command(after_help = "Example:\n  reach web:/srv/app secrets")]
    Secrets,
    /// Show what ran and what changed, on every target or on the one given
    #[command(after_help = "Example:\n  reach log --failed --limit 10")]
    Log {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Only failures and refusals
        #[arg(long)]
        failed: bool,
        /// The newest N entries, or all with 0
        #[arg(long, value_name = "N", default_value_t = 50)]
        limit: usize,
    },
    #[command(flatten)]
    Past(HistoryCommand),
    /// Allow more in the launches that are running on the target, until they end
    #[command(
        after_help = "Examples:\n  reach web:/srv/app allow /etc/nginx '~/.cache'\n  reach web:/srv/app allow --list"
    )]
    Allow(AllowRequest),
    /// Ask the guard, or use it as a hook in a stock Kimi or Claude Code
    #[command(subcommand, after_help = "Example:\n  reach guard check -- 'rm -rf build'")]
    Guard(GuardCommand),
    /// Check the set-up, and say how to fix it
    #[command(
        after_help = "Example:\n  reach web:/srv/app doctor\n  reach doctor kimi --probe --live-sentinel"
    )]
    Doctor(DoctorRequest),
    /// Install or upgrade the managed Kimi
    #[command(after_help = "Example:\n  reach install kimi --version 2.1.0")]
    Install {
        agent: Managed,
        /// [default: the newest that verifies]
        #[arg(long)]
        version: Option<Version>,
    },
    /// Remove managed copies of Kimi. Logins and history stay
    #[command(after_help = "Example:\n  reach uninstall kimi --version 0.42.0")]
    Uninstall {
        agent: Managed,
        /// [default: all]
        #[arg(long)]
        version: Option<Version>,
    },
    /// Prove offline that an agent obeys reach
    #[command(subcommand, after_help = "Example:\n  reach harness verify kimi")]
    Harness(HarnessCommand),
    /// Patch one of Kimi's npm bundles in place
    #[command(
        after_help = "Example:\n  reach patch node_modules/@moonshot-ai/kimi-code/dist/main.mjs"
    )]
    Patch {
        /// Kimi's `dist/main.mjs`
        bundle: PathBuf,
        /// Change nothing; print patched (exit 0), unpatched or unsupported (exit 1)
        #[arg(long)]
        check: bool,
    },
    /// Print completions for a shell
    #[command(
        after_help = "Example:\n  reach completions bash > ~/.local/share/bash-completion/completions/reach"
    )]
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    #[command(after_help = "Example:\n  reach man > ~/.local/share/man/man1/reach.1")]
    Man {
        /// Print every command's help as Markdown instead
        #[arg(long)]
        markdown: bool,
    },
    /// The background process of `up`
    #[command(hide = true, name = "__keep-session")]
    KeepSession {
        name: String,
        #[arg(long)]
        may_prompt: bool,
    },
}

#[derive(Args, Clone)]
pub struct AllowRequest {
    /// Files or folders on the target. Changes there run, and can be undone
    #[arg(value_name = "PATH", required_unless_present_any = ["force_push", "list", "revoke"])]
    pub paths: Vec<PathBuf>,
    /// Force pushes and remote branch deletions
    #[arg(long)]
    pub force_push: bool,
    /// Show what is allowed
    #[arg(long, conflicts_with_all = ["paths", "force_push", "revoke"])]
    pub list: bool,
    /// End the approvals that are named, or else all of them
    #[arg(long)]
    pub revoke: bool,
}

#[derive(Subcommand)]
pub enum HarnessCommand {
    /// Run one scripted turn against a mock model, and print the verdict
    #[command(after_help = "Example:\n  reach --files target harness verify kimi --json")]
    Verify {
        agent: Agent,
        /// Verify this program, and not the one that a launch would start
        #[arg(long, value_name = "PATH")]
        binary: Option<PathBuf>,
        /// Verify `kimi acp`, with the harness as the editor
        #[arg(long)]
        acp: bool,
        /// Verify `kimi web`, with the harness as the browser
        #[arg(long, conflicts_with = "acp")]
        web: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(Subcommand)]
pub enum GuardCommand {
    /// Explain the verdict on a command line, and change nothing
    #[command(after_help = "Example:\n  reach web:/srv/app guard check -- 'git clean -fdx'")]
    Check {
        #[arg(required = true)]
        line: Vec<OsString>,
    },
    /// Answer a PreToolUse event from stdin
    #[command(after_help = "Example:\n  reach guard hook --host claude < event.json")]
    Hook {
        /// The agent that calls
        #[arg(long, default_value = "kimi")]
        host: HookHost,
    },
    /// Add the hook to the agent's own settings
    #[command(after_help = "Example:\n  reach guard install kimi")]
    Install { host: HookHost },
    /// Remove the hook from the agent's own settings
    #[command(after_help = "Example:\n  reach guard uninstall claude")]
    Uninstall { host: HookHost },
}

#[derive(Args)]
pub struct DoctorRequest {
    pub agent: Option<Agent>,
    /// Try the installed hook with harmless payloads
    #[arg(long)]
    pub probe: bool,
    /// Compare Kimi and its config with what was last verified
    #[arg(long)]
    pub check_drift: bool,
    /// See whether a real Kimi obeys a refusal, with the mock model
    #[arg(long)]
    pub live_sentinel: bool,
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}
