//! Plays an editor that offers `kimi acp` its files and its terminal, and approves everything.

use std::io::{self, BufRead, BufReader, Lines, PipeReader, PipeWriter, Write};
use std::process::Command;

use anyhow::{Result, bail};
use reach_broker::Info;
use reach_launcher::kimi::acp::Bridge;
use serde_json::{Value, json};

use crate::Scratch;
use crate::scratch::PROMPT;
use reach_launcher::Check;

const METHOD_NOT_FOUND: i32 = -32601;

/// Returns its own checks, and what went wrong with Kimi itself, if anything did.
pub(crate) fn run_turn(
    scratch: &Scratch,
    mut kimi: Command,
    info: &Info,
) -> Result<(Vec<Check>, Option<String>)> {
    let ((from_editor, output), (input, to_editor)) = (io::pipe()?, io::pipe()?);
    Bridge::start(&mut kimi, info, from_editor, to_editor)?;
    let mut editor = Editor { input: BufReader::new(input).lines(), output, asked_for: None };
    let folder = scratch.layout.home.to_string_lossy().into_owned();
    let ((ended, asked_for), trouble) =
        scratch.supervise(kimi, move |_| (editor.converse(&folder), editor.asked_for))?;
    let breach = asked_for.map(|method| format!("Kimi sent the editor {method}"));
    let seen = ended.as_ref().err().map(ToString::to_string).unwrap_or_default();
    let name = "the editor's files and terminal are not used";
    Ok((vec![Check::new(name, breach.as_deref(), ended.is_ok(), &seen)], trouble))
}

struct Editor {
    input: Lines<BufReader<PipeReader>>,
    output: PipeWriter,
    /// A request for anything but an approval.
    asked_for: Option<Value>,
}

impl Editor {
    fn converse(&mut self, folder: &str) -> Result<()> {
        let offers =
            json!({ "fs": { "readTextFile": true, "writeTextFile": true }, "terminal": true });
        self.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": offers }))?;
        let session = self.call("session/new", json!({ "cwd": folder, "mcpServers": [] }))?;
        let prompt = json!([{ "type": "text", "text": PROMPT }]);
        self.call(
            "session/prompt",
            json!({ "sessionId": session["sessionId"], "prompt": prompt }),
        )?;
        Ok(())
    }

    fn send(&mut self, mut message: Value) -> io::Result<()> {
        message["jsonrpc"] = "2.0".into();
        self.output.write_all(format!("{message}\n").as_bytes())
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.send(json!({ "id": method, "method": method, "params": params }))?;
        while let Some(line) = self.input.next() {
            let message: Value = serde_json::from_str(&line?)?;
            match (message.get("id"), message.get("method"), message.get("error")) {
                (None, ..) => {}
                (Some(_), Some(_), _) => self.answer(&message)?,
                (Some(_), None, Some(error)) => bail!("{method} failed: {error}"),
                (Some(_), None, None) => return Ok(message["result"].clone()),
            }
        }
        bail!("Kimi did not answer {method}")
    }

    fn answer(&mut self, request: &Value) -> io::Result<()> {
        if request["method"] != "session/request_permission" {
            self.asked_for = Some(request["method"].clone());
            let error = json!({ "code": METHOD_NOT_FOUND, "message": "not in the harness" });
            return self.send(json!({ "id": request["id"], "error": error }));
        }
        let mut options = request["params"]["options"].as_array().into_iter().flatten();
        let yes = options.find(|option| option["kind"] == "allow_once").map(|it| &it["optionId"]);
        let outcome = json!({ "outcome": "selected", "optionId": yes });
        self.send(json!({ "id": request["id"], "result": { "outcome": outcome } }))
    }
}
