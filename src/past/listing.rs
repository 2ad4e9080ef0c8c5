//! Turns and their entries, for people and for programs.

use std::collections::BTreeSet;

use reach_base::text::one_line;
use reach_history::{ChangedFile, Kind, ListedEntry as Entry, Operator, Status, Turn};
use serde_json::{Value, json};

const MOST_FILES_SHOWN: usize = 8;
const LONGEST_TITLE: usize = 100;

/// A turn with the words that began it.
pub struct NamedTurn {
    pub prompt: String,
    pub turn: Turn,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    NewestFirst,
    /// For a transcript that has no pager, where only the end stays on screen.
    NewestLast,
}

impl Order {
    pub fn usual_limit(self) -> Option<usize> {
        (self == Self::NewestLast).then_some(10)
    }
}

impl NamedTurn {
    /// Whether it is an agent's work, and no restore.
    pub fn is_of_commands(&self) -> bool {
        self.turn.entries.iter().all(|entry| entry.kind.is_agents())
    }
}

/// `turns` are newest first. Those of another operator than `own` say whose they are.
pub fn to_text(turns: &[NamedTurn], order: Order, shows_between: bool, own: &Operator) -> String {
    let describe_turn = |named @ NamedTurn { prompt, turn }: &NamedTurn| {
        let state = if is_rewound(named) { " (rewound)" } else { "" };
        let other = turn
            .entries
            .first()
            .map(|entry| &entry.operator)
            .filter(|it| !it.key.is_empty() && it.key != own.key);
        let owner = other.map(|it| format!(" (by {})", one_line(&it.name))).unwrap_or_default();
        let mut entries: Vec<_> = turn
            .between
            .iter()
            .filter(|_| shows_between)
            .chain(&turn.entries)
            .map(describe)
            .collect();
        if order == Order::NewestLast {
            entries.reverse();
        }
        format!(
            "turn {}  {}  {}{state}{owner}\n{}\n",
            one_line(&turn.id),
            started(named),
            title(prompt),
            entries.concat()
        )
    };
    match order {
        Order::NewestFirst => turns.iter().map(describe_turn).collect(),
        Order::NewestLast => turns.iter().rev().map(describe_turn).collect(),
    }
}

fn describe(entry: &Entry) -> String {
    let command =
        if entry.kind == Kind::Between { "(outside any command)" } else { &entry.command };
    let state = if entry.status == Status::Kept {
        String::new()
    } else {
        format!(" ({})", entry.status.name())
    };
    let mut text = format!("  {}  {}{state}\n", one_line(&entry.id), title(command));
    text += &list(entry.files.iter().collect(), "      ");
    if !entry.outside_effects.is_empty() {
        text += &format!("      not undoable: {}\n", one_line(&entry.outside_effects.join(", ")));
    }
    text
}

fn list(changes: Vec<&ChangedFile>, indent: &str) -> String {
    let line = |change: &&ChangedFile| {
        let remark = match change {
            ChangedFile { is_held: false, .. } => " (not held)",
            ChangedFile { is_agents: false, .. } => " (not the agent's)",
            _ => "",
        };
        format!("{indent}{:9}{}{remark}\n", change.how, one_line(&change.path))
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
    let changes = entries.filter(|entry| !entry.status.is_gone()).flat_map(|entry| &entry.files);
    let mut seen = BTreeSet::new();
    list(changes.filter(|change| seen.insert(&change.path)).collect(), "")
}

pub fn title(text: &str) -> String {
    let first_line = text.lines().next().unwrap_or_default();
    let start: String = first_line.chars().take(LONGEST_TITLE).collect();
    one_line(&start) + if start.len() < text.trim_end().len() { "…" } else { "" }
}

fn is_rewound(named: &NamedTurn) -> bool {
    named.turn.entries.iter().all(|entry| entry.status == Status::Rewound)
}

fn started(named: &NamedTurn) -> String {
    named.turn.entries.last().map(time).unwrap_or_default()
}

fn time(entry: &Entry) -> String {
    humantime::format_rfc3339_seconds(entry.time).to_string()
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
    let file = |change: &ChangedFile| json!({ "path": change.path, "change": change.how, "held": change.is_held });
    json!({
        "id": entry.id,
        "time": time(entry),
        "kind": entry.kind.name(),
        "operator": entry.operator.name,
        "command": entry.command,
        "state": entry.status.name(),
        "files": entry.files.iter().map(file).collect::<Value>(),
        "outside_effects": entry.outside_effects,
    })
}
