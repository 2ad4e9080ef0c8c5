//! Turns and their entries, for people and for programs.

use std::collections::BTreeSet;

use reach_base::text::one_line;
use reach_guard::history::{Change, Entry, Kind, State};
use serde_json::{Value, json};

use super::past::NamedTurn;

const MOST_FILES_SHOWN: usize = 8;
const LONGEST_TITLE: usize = 100;

pub fn to_text(turns: &[NamedTurn]) -> String {
    let mut text = String::new();
    for named @ NamedTurn { prompt, turn } in turns {
        let state = if is_rewound(named) { " (rewound)" } else { "" };
        text +=
            &format!("turn {}  {}  {}{state}\n", one_line(&turn.id), started(named), title(prompt));
        for entry in turn.between.iter().chain(&turn.entries) {
            text += &describe(entry);
        }
        text += "\n";
    }
    text
}

fn describe(entry: &Entry) -> String {
    let command =
        if entry.kind == Kind::Between { "(outside any command)" } else { &entry.command };
    let state = if entry.state == State::Kept {
        String::new()
    } else {
        format!(" ({})", state_name(entry))
    };
    let mut text = format!("  {}  {}{state}\n", one_line(&entry.id), title(command));
    text += &list(entry.changes.iter().collect(), "      ");
    if !entry.outside_effects.is_empty() {
        text += &format!("      not undoable: {}\n", one_line(&entry.outside_effects.join(", ")));
    }
    text
}

fn list(changes: Vec<&Change>, indent: &str) -> String {
    let line = |change: &&Change| {
        format!("{indent}{:9}{}\n", one_line(&change.how), one_line(&change.path))
    };
    let mut text: String = changes.iter().take(MOST_FILES_SHOWN).map(line).collect();
    if changes.len() > MOST_FILES_SHOWN {
        text += &format!("{indent}and {} more\n", changes.len() - MOST_FILES_SHOWN);
    }
    text
}

/// What these turns changed and is still in effect, or nothing.
pub fn summarise(turns: &[&NamedTurn]) -> String {
    let entries = turns.iter().rev().flat_map(|named| named.turn.entries.iter().rev());
    let changes =
        entries.filter(|entry| entry.state != State::Rewound).flat_map(|entry| &entry.changes);
    let mut seen = BTreeSet::new();
    list(changes.filter(|change| seen.insert(&change.path)).collect(), "")
}

fn title(text: &str) -> String {
    let first_line = text.lines().next().unwrap_or_default();
    let start: String = first_line.chars().take(LONGEST_TITLE).collect();
    one_line(&start) + if start.len() < text.trim_end().len() { "…" } else { "" }
}

fn is_rewound(named: &NamedTurn) -> bool {
    named.turn.entries.iter().all(|entry| entry.state == State::Rewound)
}

fn started(named: &NamedTurn) -> String {
    named.turn.entries.last().map(time).unwrap_or_default()
}

fn time(entry: &Entry) -> String {
    humantime::format_rfc3339_seconds(entry.time).to_string()
}

fn state_name(entry: &Entry) -> &'static str {
    match entry.state {
        State::Kept => "kept",
        State::Undone => "undone",
        State::Rewound => "rewound",
    }
}

pub fn to_json(turns: &[NamedTurn]) -> Value {
    let entries = |entries: &[Entry]| entries.iter().map(entry_to_json).collect::<Value>();
    let turn = |named: &NamedTurn| {
        json!({
            "id": named.turn.id,
            "time": started(named),
            "prompt": named.prompt,
            "rewound": is_rewound(named),
            "entries": entries(&named.turn.entries),
            "between": entries(&named.turn.between),
        })
    };
    turns.iter().map(turn).collect()
}

fn entry_to_json(entry: &Entry) -> Value {
    let kind = match entry.kind {
        Kind::Command => "command",
        Kind::Write => "write",
        Kind::Undo => "undo",
        Kind::Rewind => "rewind",
        Kind::Between => "between",
    };
    let file = |change: &Change| json!({ "path": change.path, "change": change.how });
    json!({
        "id": entry.id,
        "time": time(entry),
        "kind": kind,
        "command": entry.command,
        "state": state_name(entry),
        "files": entry.changes.iter().map(file).collect::<Value>(),
        "outside_effects": entry.outside_effects,
    })
}
