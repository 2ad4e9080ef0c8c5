//! Kimi's `config.toml`: the user's, and the managed copy that is made from it.

use std::path::Path;

use anyhow::Result;
use toml_edit::{Array, DocumentMut, Item, Table, Value};

use crate::Files;
use crate::settings_file::{error_at, read_text};

pub use reach_patcher::FILE_TOOLS;

/// A plan is a file, so these cannot work without Write.
const PLAN_TOOLS: [&str; 2] = ["EnterPlanMode", "ExitPlanMode"];

pub(crate) fn denied_tools(files: Files) -> Vec<&'static str> {
    if files == Files::Deny { [&FILE_TOOLS[..], &PLAN_TOOLS].concat() } else { Vec::new() }
}

pub fn read(path: &Path) -> Result<DocumentMut> {
    let text = read_text(path)?;
    let fault = |span: Option<std::ops::Range<usize>>, problem: &str| {
        error_at(
            path,
            &text,
            span.map(|span| span.start),
            problem,
            "correct that line; reach does not change the file",
        )
    };
    let document = toml_edit::Document::parse(text.as_str())
        .map_err(|error| fault(error.span(), error.message()))?;
    if let Some((key, tools)) = document.get_key_value("tools") {
        let table =
            tools.as_table_like().ok_or_else(|| fault(key.span(), "`tools` must be a table"))?;
        let is_list =
            |item: &Item| item.as_array().is_some_and(|names| names.iter().all(Value::is_str));
        for name in ["disabled", "enabled"] {
            if let Some((key, _)) = table.get_key_value(name).filter(|(_, item)| !is_list(item)) {
                return Err(fault(
                    key.span(),
                    &format!("`tools.{name}` must be a list of tool names"),
                ));
            }
        }
    }
    Ok(document.into_mut())
}

/// Adds what reach needs to the user's settings.
pub(crate) fn manage(config: &mut DocumentMut, files: Files) {
    if files == Files::Deny {
        deny_file_tools(config);
    }
    drop_guard_hook(config);
}

/// A `[[permission.rules]]` denial would be ignored; only this list takes the tools away.
fn deny_file_tools(config: &mut DocumentMut) {
    let tools = config.entry("tools").or_insert(Item::Table(Table::new())).as_table_like_mut();
    let disabled = tools
        .and_then(|tools| tools.entry("disabled").or_insert(Array::new().into()).as_array_mut());
    if let Some(disabled) = disabled {
        let is_missing = |tool: &&str| disabled.iter().all(|name| name.as_str() != Some(tool));
        let missing: Vec<_> = denied_tools(Files::Deny).into_iter().filter(is_missing).collect();
        disabled.extend(missing);
    }
}

/// The shim guards each command where it runs. The hook would judge it against this disk.
fn drop_guard_hook(config: &mut DocumentMut) {
    let is_ours = |command: Option<&str>| command.is_some_and(reach_guard::hook::is_ours);
    match config.get_mut("hooks") {
        Some(Item::ArrayOfTables(hooks)) => {
            hooks.retain(|hook| !is_ours(hook.get("command").and_then(Item::as_str)))
        }
        Some(Item::Value(Value::Array(hooks))) => {
            hooks.retain(|hook| {
                !is_ours(hook.as_inline_table().and_then(|hook| hook.get("command")?.as_str()))
            });
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_from(text: &str) -> Result<DocumentMut> {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(file.path(), text).unwrap();
        read(file.path())
    }

    #[test]
    fn the_denial_merges_into_any_spelling() {
        for (text, own) in [
            ("", 0),
            ("\u{feff}# mine\r\n[tools]\r\ndisabled = [\r\n'Read', # why\r\n'WebSearch',\r\n]", 1),
            ("tools = { disabled = ['FetchURL'] }", 1),
            ("tools.enabled = ['Bash']\n[models.a]\nmodel = 'x'", 0),
            ("[tools.extra]\na = 1", 0),
        ] {
            let mut config = read_from(text).unwrap();
            manage(&mut config, Files::Deny);
            let written: toml::Table = config.to_string().parse().unwrap();
            let disabled = written["tools"]["disabled"].as_array().unwrap();
            assert_eq!(disabled.len(), FILE_TOOLS.len() + PLAN_TOOLS.len() + own, "{text}");
            assert!(FILE_TOOLS.iter().all(|tool| disabled.contains(&(*tool).into())));
        }
    }

    #[test]
    fn a_fault_names_its_line_and_shows_no_key() {
        for text in
            ["a = 1\napi_key = \"sk-secret", "a = 1\ntools = 3", "[tools]\ndisabled = 'Read'"]
        {
            let message = read_from(text).unwrap_err().to_string();
            assert!(message.contains("line 2") && !message.contains("sk-secret"), "{message}");
        }
    }
}
