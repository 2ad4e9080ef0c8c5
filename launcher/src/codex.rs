//! Codex. Its only environment is the shim, behind which reach speaks the exec-server protocol.
//!
//! It runs in a managed `CODEX_HOME` for each workspace, which keeps the conversations apart.

mod files;
mod home;
mod mcp;
mod paths;
mod process;
mod sandbox;
mod server;

use std::ffi::OsString;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use reach_base::{Error, env};
use reach_broker::Outcome;
use reach_shim::Project;
use reach_transport::{Cancel, Streams};

use crate::briefing::briefing;
use crate::stock::{self, Hook, Program, Stock};
use crate::{Operator, Prepared, Shell, Stage};
use home::Home;
use server::ExecServer;

pub static CODEX: Stock = Stock {
    command: "codex",
    name: "Codex",
    package: "@openai/codex",
    newest_tested: "0.177.3",
    variable: env::REACH_CODEX_BINARY,
    refused_options: &[
        (
            &["--ignore-user-config", "--enable"],
            "it would undo the settings that lead to the target",
        ),
        (
            &["--cd", "-C", "--add-dir", "--worktree"],
            "it means a folder of this machine, and the workspace is part of TARGET",
        ),
        (&["--remote", "--cloud", "--env"], "that conversation would not run through reach"),
    ],
    refused_commands: &[
        "agents",
        "app-server",
        "exec-server",
        "features",
        "login",
        "logout",
        "mcp",
        "plugin",
        "remote-control",
        "sandbox",
        "update",
    ],
    policy_files: &[
        "/etc/codex/config.toml",
        "/etc/codex/managed_config.toml",
        "/etc/codex/requirements.toml",
    ],
    prepare,
};

/// The tools that act through the environment, or on no file at all.
pub const TOOLS: [&str; 13] = [
    "apply_patch",
    "create_goal",
    "exec_command",
    "get_goal",
    "list_agent_models",
    "request_user_input",
    "tool_search",
    "update_goal",
    "update_plan",
    "view_image",
    "web_search",
    "write_stdin",
    "sleep",
];
/// With `-c`, these would outrank the managed config.
const OWN_SECTIONS: [&str; 4] = ["features", "hooks", "sqlite_home", "environment"];

struct Services {
    operator: Arc<dyn Operator>,
    server: ExecServer,
}

impl Project for Services {
    fn serve(&self, key: &str, streams: Streams, _: &Cancel) -> Option<Outcome> {
        match key {
            Hook::KEY => Some(Hook::serve(streams, |hook| hook.begin_turn(&*self.operator))),
            home::SERVER_KEY => Some(self.server.serve(streams)),
            _ => None,
        }
    }
}

fn prepare(program: &Program, args: &[OsString], stage: &Stage) -> Result<Prepared> {
    check_overrides(args)?;
    let (executor, shim, mirror) = (stage.executor, Shell::find_shim()?, CODEX.mirror(stage)?);
    let stand_in = mirror.local(&executor.info().facts.workspace);
    let home = Home::build(stage, &shim)?;
    let of_tools = vec![
        stock::about_the_mirror(&mirror),
        "`apply_patch` and `view_image` act on that machine too.\n".to_owned(),
    ];
    let instructions =
        format!("{}\n\n{}", home.users_instructions, briefing(executor, of_tools, None)?);
    let services = Services {
        operator: stage.operator.clone(),
        server: ExecServer::new(stage, mirror, &home)?,
    };
    let shell = Shell::for_project(&shim, executor.clone(), &stand_in, Some(Arc::new(services)))?;
    let mut command = Command::new(&program.path);
    let instructions = toml::Value::from(instructions.trim_start());
    command.arg("-c").arg(format!("developer_instructions={instructions}")).args(args);
    command.env(env::CODEX_HOME, &home.path).env(env::REACH_SOCKET, shell.socket());
    let elsewhere = env::all().map(|(name, _)| name).filter(|name| {
        ["CODEX_EXEC_SERVER", "CODEX_SQLITE_HOME"]
            .iter()
            .any(|it| name.to_string_lossy().starts_with(it))
    });
    for name in elsewhere {
        command.env_remove(name);
    }
    command.env(env::PWD, &stand_in).current_dir(&stand_in);
    Ok(Prepared {
        command,
        remarks: home.omissions,
        resume: Some("resume --last"),
        finish: Box::new(move |_| drop(shell)),
    })
}

fn check_overrides(args: &[OsString]) -> Result<(), Error> {
    let words = crate::stock::own_words(args);
    let apart = words
        .windows(2)
        .filter(|pair| ["-c", "--config"].contains(&&*pair[0]))
        .map(|pair| &*pair[1]);
    let attached =
        words.iter().filter_map(|it| it.strip_prefix("--config").or(it.strip_prefix("-c")));
    for setting in apart.chain(attached) {
        if let Some(section) = OWN_SECTIONS
            .iter()
            .find(|it| setting.trim_start_matches(['=', ' ', '"']).starts_with(**it))
        {
            let problem = format!(
                "`codex -c {section}…` is refused: it would undo the settings that lead to the target"
            );
            return Err(Error::usage(problem).with_hint("put the setting in your config.toml"));
        }
    }
    Ok(())
}
