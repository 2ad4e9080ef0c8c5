//! Claude Code. Its shell prefix leads to the shim, and its file tools give way to reach's own.
//!
//! It runs with the user's own folder. Settings on its command line outrank those there, and it keeps
//! conversations by working directory, which is the mirror of one workspace.

mod permissions;
mod tools;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use anyhow::Result;
use reach_base::{env, shell};
use reach_broker::{Outcome, store};
use reach_shim::{Mirror, Project, SERVER_FLAG};
use reach_transport::{Cancel, Streams};
use serde_json::{Value, json};

use crate::briefing::{FILES_THROUGH_BASH, briefing, workspace};
use crate::stock::{self, Hook, Program, Stock};
use crate::{Files, Operator, Prepared, Shell, Stage, home, settings_file};
use permissions::Permissions;
use tools::Tools;

pub static CLAUDE: Stock = Stock {
    command: "claude",
    name: "Claude Code",
    package: "@anthropic-ai/claude-code",
    newest_tested: "2.1.358",
    variable: env::REACH_CLAUDE_BINARY,
    refused_options: &[
        (
            &["--settings", "--tools", "--bare", "--safe-mode", "--restricted"],
            "it would undo the settings that lead to the target",
        ),
        (
            &["--add-dir", "--worktree", "-w", "--tmux", "--ide", "--chrome"],
            "it would show the model this machine as if it were the target",
        ),
        (
            &[
                "--bg",
                "--background",
                "--cloud",
                "--environment",
                "--teleport",
                "--desktop",
                "--from-pr",
            ],
            "that conversation would not run through reach",
        ),
    ],
    refused_commands: &[
        "agents",
        "attach",
        "install",
        "remote-control",
        "respawn",
        "ultrareview",
        "update",
    ],
    policy_files: &[
        "/etc/claude-code/managed-settings.json",
        "/Library/Application Support/ClaudeCode/managed-settings.json",
    ],
    prepare,
};

/// The built-in tools that touch no file of this machine. A subagent inherits the list.
pub const TOOLS: [&str; 13] = [
    "Agent",
    "AskUserQuestion",
    "Bash",
    "ExitPlanMode",
    "Skill",
    "TaskCreate",
    "TaskGet",
    "TaskList",
    "TaskStop",
    "TaskUpdate",
    "TodoWrite",
    "WebFetch",
    "WebSearch",
];
/// The start of the names of reach's own tools.
pub const TOOL_PREFIX: &str = "mcp__reach__";
const INSTRUCTIONS: [&str; 2] = ["CLAUDE.md .claude/CLAUDE.md AGENTS.md", "CLAUDE.local.md"];
/// Each of these would read or write this machine's files, or leave reach behind.
const SWITCHES: [&str; 6] = [
    "CLAUDE_CODE_DISABLE_AGENT_VIEW",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS",
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY",
    "CLAUDE_CODE_DISABLE_FILE_CHECKPOINTING",
    "CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS",
    "DISABLE_AUTOUPDATER",
];

struct Services {
    operator: Arc<dyn Operator>,
    tools: Tools,
    briefing: String,
    conversations: Conversations,
}

/// Tells the files that Claude Code keeps for this workspace from any others.
#[derive(Clone)]
struct Conversations {
    /// It names their folders by the start of the working directory, with a `-` for each other sign.
    name: String,
}

impl Conversations {
    fn of(stand_in: &Path) -> Self {
        let path = stand_in.to_string_lossy();
        let dashed =
            |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).unwrap_or(b'-');
        Self { name: path.encode_utf16().take(200).map(|unit| char::from(dashed(unit))).collect() }
    }

    fn hold(&self, file: &Path) -> bool {
        file.iter().any(|name| name.as_encoded_bytes().starts_with(self.name.as_bytes()))
    }
}

impl Project for Services {
    fn serve(&self, key: &str, streams: Streams, cancel: &Cancel) -> Option<Outcome> {
        match key {
            Hook::KEY => Some(Hook::serve(streams, |hook| self.answer(hook))),
            tools::KEY => Some(self.tools.serve(streams, cancel)),
            _ => None,
        }
    }

    fn mirror(&self) -> Option<&Mirror> {
        Some(&self.tools.mirror)
    }
}

impl Services {
    fn answer(&self, hook: &Hook) -> Value {
        if hook.transcript_path.as_ref().is_some_and(|it| !self.conversations.hold(it)) {
            return Hook::stop(
                "reach: this conversation belongs to another machine or workspace, so it cannot go on here",
            );
        }
        match &*hook.hook_event_name {
            "SubagentStart" => hook.with_context(&self.briefing),
            _ => hook.begin_turn(&*self.operator),
        }
    }
}

fn prepare(program: &Program, args: &[OsString], stage: &Stage) -> Result<Prepared> {
    let (executor, shim, mirror) = (stage.executor, Shell::find_shim()?, CLAUDE.mirror(stage)?);
    let (info, users_settings) =
        (executor.info(), read_settings(&stage.layout.user_claude_home.join("settings.json"))?);
    let stand_in = mirror.local(&info.facts.workspace);
    let of_tools = vec![stock::about_the_mirror(&mirror), about_the_tools(stage.files)];
    let briefing = briefing(executor, of_tools, Some(workspace(executor, &INSTRUCTIONS)?))?;
    let (conversations, permissions) =
        (Conversations::of(&stand_in), Permissions::of(&users_settings, &info.facts));
    let allowed = permissions.tools_that_need_no_approval();
    let files = (stage.files == Files::Target).then(|| stock::file_system(stage, None));
    let tools = Tools {
        files,
        permissions,
        mirror,
        conversations: conversations.clone(),
        workspace: info.facts.workspace.clone(),
    };
    let services = Services {
        operator: stage.operator.clone(),
        tools,
        briefing: briefing.clone(),
        conversations,
    };
    let shell = Shell::for_project(&shim, executor.clone(), &stand_in, Some(Arc::new(services)))?;

    let mut variables =
        serde_json::Map::from_iter(SWITCHES.map(|name| (name.to_owned(), json!("1"))));
    variables.insert(env::CLAUDE_CODE_SHELL_PREFIX.name.into(), json!(shim.to_string_lossy()));
    variables.insert(env::REACH_SOCKET.name.into(), json!(shell.socket().to_string_lossy()));
    let hook = json!([{ "hooks": [{ "type": "command", "command": Hook::command(&shim) }] }]);
    let settings = json!({
        "env": variables,
        "hooks": { "UserPromptSubmit": hook, "SubagentStart": hook },
        "permissions": { "allow": allowed },
        "sandbox": { "enabled": false },
        "statusLine": { "type": "command", "command": status_line(&home::place(info), &users_settings) },
    });
    let server = json!({ "command": shim.to_string_lossy(), "args": [SERVER_FLAG, tools::KEY] });
    let (args, users_text) = without_an_appendix(args)?;
    let folder = reach_transport::socket_dir()?;
    let mut command = Command::new(&program.path);
    for (option, name, text) in [
        ("--settings", "settings.json", settings.to_string()),
        ("--mcp-config", "mcp.json", json!({ "mcpServers": { "reach": server } }).to_string()),
        ("--append-system-prompt-file", "briefing.md", users_text + &briefing),
    ] {
        store::replace(&folder.path().join(name), &text)?;
        command.arg(format!("{option}={}", folder.path().join(name).display()));
    }
    command
        .arg(format!("--tools={}", TOOLS.join(",")))
        .arg("--system-prompt-snapshot=off")
        .args(args);
    command.envs(variables.iter().filter_map(|(name, value)| Some((name, value.as_str()?))));
    command
        .env_remove(env::CLAUDE_PROJECT_DIR)
        .env_remove(env::AI_AGENT)
        .env(env::PWD, &stand_in)
        .current_dir(&stand_in);
    let remark =
        "Claude Code's file tools are off; `--files target` gives it tools that act on the target";
    let remarks = Vec::from_iter((stage.files == Files::Deny).then(|| remark.to_owned()));
    Ok(Prepared {
        command,
        remarks,
        resume: Some("--continue"),
        finish: Box::new(move |_| drop((shell, folder))),
    })
}

fn read_settings(path: &Path) -> Result<Value> {
    let text = settings_file::read_text(path)?;
    serde_json::from_str(if text.trim().is_empty() { "{}" } else { &text }).map_err(|error| {
        reach_broker::hinted(
            format!("{}: {error}", path.display()),
            "correct that line; reach does not change the file",
        )
    })
}

fn about_the_tools(files: Files) -> String {
    let instead = match files {
        Files::Target => format!(
            "The `{TOOL_PREFIX}` tools read, edit, write, search and list files on the target.\n"
        ),
        _ => FILES_THROUGH_BASH.to_owned(),
    };
    format!(
        "Read, Write, Edit, Glob and Grep are off, whatever other text says, and an `@path` attaches nothing. {instead}\n\
         The files with long output, and with a background command's, are not on the target. Read them with `{TOOL_PREFIX}output`.\n"
    )
}

/// The target, then whatever the user's own status line says.
fn status_line(place: &str, users_settings: &Value) -> String {
    let own = users_settings["statusLine"]["command"].as_str().unwrap_or_default();
    format!(
        "printf '%s ' {}\n{own}",
        String::from_utf8_lossy(&shell::quote(format!("reach: {place}").as_bytes()))
    )
}

/// Claude Code takes only one addition to its system prompt, so the user's joins reach's.
fn without_an_appendix(args: &[OsString]) -> Result<(Vec<OsString>, String)> {
    let (mut rest, mut text, mut args) = (Vec::new(), String::new(), args.iter());
    while let Some(arg) = args.next() {
        let word = arg.to_string_lossy();
        let (option, attached) =
            word.split_once('=').map_or((&*word, None), |(it, value)| (it, Some(value)));
        let mut value =
            || attached.map(Into::into).or_else(|| args.next().cloned()).unwrap_or_default();
        match option {
            "--append-system-prompt" => text += &format!("{}\n\n", value().display()),
            "--append-system-prompt-file" => {
                text += &format!("{}\n\n", fs_err::read_to_string(value())?)
            }
            "--" => rest.extend([arg].into_iter().chain(args.by_ref()).cloned()),
            _ => rest.push(arg.clone()),
        }
    }
    Ok((rest, text))
}
