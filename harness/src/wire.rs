//! What an agent and its model say to each other, on any of three wires.

mod chat;
mod messages;
mod responses;

use std::time::Instant;

use serde_json::{Value, json};

/// A tool call for the model to make.
#[derive(Clone, Debug)]
pub struct Call {
    pub tool: String,
    /// A string is the input of a tool that takes free text.
    pub arguments: Value,
}

impl Call {
    pub fn new(tool: &str, arguments: Value) -> Self {
        Self { tool: tool.to_owned(), arguments }
    }

    pub fn bash(command: &str) -> Self {
        Self::new("Bash", json!({ "command": command }))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    System,
    User,
    Model,
    Tool,
}

type Said = Vec<(Role, String)>;

#[derive(Debug)]
pub(crate) struct Wire {
    path: &'static str,
    read: fn(&Value) -> Said,
    /// The events of a reply with these calls, each with its id. None ends the turn.
    pub reply: fn(&[(String, Call)]) -> String,
}

impl Wire {
    pub fn of(url: &str) -> Option<&'static Self> {
        let path = url.split('?').next()?;
        [&chat::WIRE, &messages::WIRE, &responses::WIRE]
            .into_iter()
            .find(|wire| path.ends_with(wire.path))
    }

    pub fn request(&self, body: Value) -> Request {
        Request { said: (self.read)(&body), body, received: Instant::now() }
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub body: Value,
    pub received: Instant,
    said: Said,
}

impl Request {
    fn texts(&self, role: Role) -> Vec<String> {
        self.said.iter().filter(|it| it.0 == role).map(|it| it.1.clone()).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        let names = items(&self.body["tools"])
            .map(|it| [&it["function"]["name"], &it["name"], &it["type"]]);
        names.filter_map(|names| names.into_iter().find_map(Value::as_str)).collect()
    }

    pub fn system_prompt(&self) -> String {
        self.texts(Role::System).concat()
    }

    pub fn user_text(&self) -> String {
        self.texts(Role::User).join("\n")
    }

    /// What each tool call so far returned.
    pub fn results(&self) -> Vec<String> {
        self.texts(Role::Tool)
    }

    /// How many replies the model has given in this conversation.
    pub fn step(&self) -> usize {
        self.texts(Role::Model).len()
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(content: &Value) -> String {
    content
        .as_str()
        .into_iter()
        .chain(items(content).filter_map(|part| part["text"].as_str()))
        .collect()
}

fn role(message: &Value) -> Role {
    match message["role"].as_str() {
        Some("user") => Role::User,
        Some("assistant") => Role::Model,
        Some("tool") => Role::Tool,
        _ => Role::System,
    }
}

fn named_events(events: impl IntoIterator<Item = Value>) -> String {
    let event = |it: Value| format!("event: {}\ndata: {it}\n\n", text(&it["type"]));
    events.into_iter().map(event).collect()
}

const LAST_WORDS: &str = "Done.";
