//! Stands between an agent and one of the project's MCP servers, which exchange a JSON message a line.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::os::fd::OwnedFd;
use std::path::Path;
use std::sync::{Arc, Mutex};

use reach_base::text::mend_json;
use reach_secrets::CannotRestore;
use reach_transport::{Streams, lock, write_all};
use serde_json::{Value, json};

use crate::masking::Masking;
use crate::tap::Tap;

/// JSON-RPC's code for it.
const INVALID_PARAMETERS: i32 = -32602;

impl Masking {
    /// Masks what the server writes, and turns back the placeholders in its calls.
    pub(crate) fn around_a_server<T>(
        &self,
        streams: Streams,
        run: impl FnOnce(Streams) -> T,
    ) -> io::Result<T> {
        let (stderr, _errors) = Tap::before(Some(self), false, streams.stderr)?;
        let ((answers, stdout), (stdin, to_server)) = (io::pipe()?, io::pipe()?);
        let to_agent = Arc::new(Mutex::new(File::from(streams.stdout)));
        if let Some(calls) = streams.stdin {
            let (masking, to_agent) = (self.clone(), to_agent.clone());
            let to_server = File::from(OwnedFd::from(to_server));
            // It ends when the agent closes its end, which may be after the server has.
            std::thread::Builder::new()
                .spawn(move || pass_calls(File::from(calls), &to_server, &to_agent, &masking))?;
        }
        Ok(std::thread::scope(|scope| {
            scope.spawn(|| pass_answers(answers, &to_agent, self));
            run(Streams { stdin: Some(stdin.into()), stdout: stdout.into(), stderr })
        }))
    }
}

fn pass_answers(answers: impl Read, to_agent: &Mutex<File>, masking: &Masking) -> io::Result<()> {
    for line in BufReader::new(answers).split(b'\n') {
        let (line, vault) = (line?, masking.vault());
        let masked = match serde_json::from_slice(&mend_json(&line)) {
            Ok(mut message) => match vault.mask_json(&mut message) {
                true => message.to_string().into(),
                false => line,
            },
            Err(_) => vault.mask(&line),
        };
        send(&lock(to_agent), masked)?;
    }
    Ok(())
}

fn pass_calls(
    calls: impl Read,
    to_server: &File,
    to_agent: &Mutex<File>,
    masking: &Masking,
) -> io::Result<()> {
    for line in BufReader::new(calls).split(b'\n') {
        let line = line?;
        let mut message: Value = serde_json::from_slice(&mend_json(&line)).unwrap_or_default();
        if message["method"] == "tools/call" {
            masking.look_before_reading(Path::new("."));
        }
        let id = message["id"].clone();
        match masking.vault_so_far().restore_in_json(&mut message) {
            Ok(false) => send(to_server, line)?,
            Ok(true) => send(to_server, message.to_string().into())?,
            Err(error) => send(&lock(to_agent), refusal(id, &error).to_string().into())?,
        }
    }
    Ok(())
}

fn refusal(id: Value, error: &CannotRestore) -> Value {
    let message = format!("the call was not made: {error}");
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": INVALID_PARAMETERS, "message": message } })
}

fn send(destination: &File, mut line: Vec<u8>) -> io::Result<()> {
    line.push(b'\n');
    write_all(destination, &line)
}
