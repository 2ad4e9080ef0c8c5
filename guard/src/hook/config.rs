//! Adds the hook to a host's settings, and removes it.

use std::path::Path;

use serde_json::{Map, Value, json};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::{HOST_TIMEOUT_SECONDS, Host, SHELL_TOOLS, WRITING_TOOLS};
use crate::quote;

const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Debug, thiserror::Error)]
pub enum InstallError {
    #[error("the file is not valid TOML; repair it and try again: {0}")]
    Toml(#[from] toml_edit::TomlError),
    #[error("the file is not valid JSON; repair it and try again: {0}")]
    Json(#[from] serde_json::Error),
    #[error("{0} has an unexpected type; repair it and try again")]
    Shape(&'static str),
    #[error("the path of reach must be absolute and UTF-8; move the binary and try again")]
    Path,
}

fn matcher() -> String {
    let names = SHELL_TOOLS.iter().chain(&WRITING_TOOLS).map(|name| format!("^{name}$"));
    names.collect::<Vec<_>>().join("|")
}

/// Whether a hook's command runs this guard.
pub fn is_ours(hook_command: &str) -> bool {
    hook_command.split_once(" guard hook").is_some_and(|(program, _)| program.contains("reach"))
        || hook_command.contains(" guard hook --host ") && hook_command.ends_with(" || exit 2")
}

/// The settings with exactly one hook that runs `reach`.
pub fn install(host: Host, config_text: &str, reach: &Path) -> Result<String, InstallError> {
    let reach = reach.to_str().filter(|_| reach.is_absolute()).ok_or(InstallError::Path)?;
    let name = if host == Host::Kimi { "kimi" } else { "claude" };
    // Hosts run the command on any other failure, such as 127 for a missing binary.
    edit(
        host,
        config_text,
        Some(&format!("{} guard hook --host {name} || exit 2", quote::text(reach))),
    )
}

/// The settings without the hook.
pub fn uninstall(host: Host, config_text: &str) -> Result<String, InstallError> {
    edit(host, config_text, None)
}

fn edit(host: Host, original: &str, command: Option<&str>) -> Result<String, InstallError> {
    let text = original.strip_prefix(BYTE_ORDER_MARK).unwrap_or(original);
    let mark = &original[..original.len() - text.len()];
    let has_crlf = text.contains("\r\n");
    let text = text.replace("\r\n", "\n");
    let edited = match host {
        Host::Kimi => edit_toml(&text, command)?,
        Host::Claude => edit_json(&text, command)?,
    };
    Ok(match edited {
        Some(edited) if has_crlf => format!("{mark}{}", edited.replace('\n', "\r\n")),
        Some(edited) => format!("{mark}{edited}"),
        None => original.into(),
    })
}

/// `None` means that nothing needs to change.
fn edit_toml(text: &str, command: Option<&str>) -> Result<Option<String>, InstallError> {
    let mut document: DocumentMut = text.parse()?;
    let commands = |item: &Item| -> Vec<String> {
        let hooks = (0..).map_while(|index| item.get(index));
        hooks
            .filter_map(|hook| hook.get("command")?.as_str())
            .filter(|command| is_ours(command))
            .map(String::from)
            .collect()
    };
    let is_current = command.is_none() || text.contains(&matcher());
    if is_current
        && document.get("hooks").map(commands).unwrap_or_default() == Vec::from_iter(command)
    {
        return Ok(None);
    }
    let hook = command.map(|command| {
        let mut hook = Table::new();
        hook.extend([
            ("event", value("PreToolUse")),
            ("matcher", value(matcher())),
            ("command", value(command)),
        ]);
        hook.insert("timeout", value(i64::from(HOST_TIMEOUT_SECONDS)));
        hook
    });
    let is_our_command = |command: Option<&str>| command.is_some_and(is_ours);
    let mut comments = String::new();
    match document.entry("hooks").or_insert(Item::ArrayOfTables(ArrayOfTables::new())) {
        Item::ArrayOfTables(hooks) => {
            hooks.retain(|table| {
                let is_ours = is_our_command(table.get("command").and_then(Item::as_str));
                let above = table.decor().prefix().and_then(|prefix| prefix.as_str());
                comments.extend(above.filter(|above| is_ours && above.contains('#')));
                !is_ours
            });
            hooks.extend(hook);
        }
        Item::Value(toml_edit::Value::Array(hooks)) => {
            hooks.retain(|hook| {
                !is_our_command(
                    hook.as_inline_table().and_then(|table| table.get("command")?.as_str()),
                )
            });
            hooks.extend(hook.map(Table::into_inline_table));
        }
        _ => return Err(InstallError::Shape("`hooks`")),
    }
    // Comments above a removed table belong to it in the syntax tree, but they are the user's.
    Ok(Some(document.to_string() + &comments))
}

fn edit_json(text: &str, command: Option<&str>) -> Result<Option<String>, InstallError> {
    let original: Value =
        if text.trim().is_empty() { json!({}) } else { serde_json::from_str(text)? };
    let groups = original["hooks"]["PreToolUse"].as_array().into_iter().flatten();
    let hooks = groups.flat_map(|group| group["hooks"].as_array().into_iter().flatten());
    let is_current = command.is_none() || text.contains(&matcher());
    if is_current
        && hooks
            .filter_map(|hook| hook["command"].as_str())
            .filter(|command| is_ours(command))
            .eq(command)
    {
        return Ok(None);
    }
    let mut settings = original;
    let root = settings.as_object_mut().ok_or(InstallError::Shape("the top level"))?;
    let events = root
        .entry("hooks")
        .or_insert(Map::new().into())
        .as_object_mut()
        .ok_or(InstallError::Shape("`hooks`"))?;
    let groups = events
        .entry("PreToolUse")
        .or_insert(json!([]))
        .as_array_mut()
        .ok_or(InstallError::Shape("`hooks.PreToolUse`"))?;
    groups.retain_mut(|group| {
        let Some(hooks) =
            group.get_mut("hooks").and_then(Value::as_array_mut).filter(|hooks| !hooks.is_empty())
        else {
            return true;
        };
        hooks.retain(|hook| !hook["command"].as_str().is_some_and(is_ours));
        !hooks.is_empty()
    });
    groups.extend(command.map(|command| {
        json!({"matcher": matcher(), "hooks": [{"type": "command", "command": command, "timeout": HOST_TIMEOUT_SECONDS}]})
    }));
    if groups.is_empty() {
        events.shift_remove("PreToolUse");
    }
    if events.is_empty() {
        root.shift_remove("hooks");
    }
    Ok(Some(serde_json::to_string_pretty(&settings)? + "\n"))
}
