//! JSON-RPC with one message on each line, as MCP and Codex speak it.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::sync::Mutex;

use reach_base::text::mend_json;
use reach_transport::{Streams, lock};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const LONGEST_MESSAGE: u64 = 256 << 20;

#[derive(Deserialize)]
pub(crate) struct Message {
    /// A notification has none.
    pub id: Option<Value>,
    pub method: String,
    #[serde(default)]
    pub params: Value,
}

#[derive(Debug)]
pub(crate) struct Fault {
    pub code: i32,
    pub message: String,
}

impl Fault {
    pub fn refused(reason: impl Display) -> Self {
        Self { code: -32600, message: format!("reach: {reason}") }
    }

    pub fn unknown(method: &str) -> Self {
        Self {
            code: -32601,
            message: format!("reach does not know `{method}`, so nothing was done"),
        }
    }

    pub fn failed(reason: impl Display) -> Self {
        Self { code: -32603, message: reason.to_string() }
    }
}

pub(crate) fn parse<T: DeserializeOwned>(params: &Value) -> Result<T, Fault> {
    let message = |error| format!("reach cannot read this request, so nothing was done: {error}");
    T::deserialize(params).map_err(|error| Fault { code: -32602, message: message(error) })
}

pub(crate) struct Peer {
    input: Mutex<Option<BufReader<File>>>,
    output: Mutex<File>,
}

impl Peer {
    pub fn new(streams: Streams) -> Self {
        let input = streams.stdin.map(|stdin| BufReader::new(stdin.into()));
        Self { input: Mutex::new(input), output: Mutex::new(streams.stdout.into()) }
    }

    /// `None` at the end. A line that is no message gets its error here.
    pub fn receive(&self) -> Option<Message> {
        let mut input = lock(&self.input);
        loop {
            let (input, mut line) = (input.as_mut()?, Vec::new());
            let length = input
                .take(LONGEST_MESSAGE)
                .read_until(b'\n', &mut line)
                .ok()
                .filter(|it| *it > 0)?;
            let problem = match serde_json::from_slice(&mend_json(&line)) {
                Ok(message) => return Some(message),
                Err(_) if line.trim_ascii().is_empty() => continue,
                Err(_) if length as u64 == LONGEST_MESSAGE => {
                    input.skip_until(b'\n').ok()?;
                    format!("it is over {} MB", LONGEST_MESSAGE >> 20)
                }
                Err(error) => error.to_string(),
            };
            let message = format!("reach cannot read this message, so nothing was done: {problem}");
            self.reply(Some(json!(-1)), Err(Fault { code: -32700, message }));
        }
    }

    pub fn reply(&self, id: Option<Value>, result: Result<Value, Fault>) {
        let Some(id) = id else { return };
        self.send(match result {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(Fault { code, message }) => {
                json!({ "id": id, "error": { "code": code, "message": message } })
            }
        });
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        // A peer that has gone ends the input too.
        let _ = lock(&self.output).write_all(format!("{message}\n").as_bytes());
    }
}
