//! One process of the exec-server protocol: its input, and its numbered output.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read, Write};
use std::sync::{Condvar, Mutex, mpsc};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use reach_broker::Outcome;
use reach_transport::{Cancel, Streams, lock};
use serde_json::{Value, json};

use crate::rpc::Peer;

/// For a Codex that has fallen behind the notifications.
const KEPT_CHUNKS: usize = 256;
const SIGNS_OF_A_DENIAL: [&str; 4] = [
    "Read-only file system",
    "Operation not permitted",
    "Network is unreachable",
    "failure in name resolution",
];

pub(super) struct Process {
    id: String,
    stream: &'static str,
    is_sandboxed: bool,
    pub cancel: Cancel,
    input: Mutex<Option<mpsc::Sender<Vec<u8>>>>,
    output: Mutex<Output>,
    news: Condvar,
}

#[derive(Default)]
struct Output {
    sequence: u64,
    chunks: VecDeque<Value>,
    speaks_of_a_denial: bool,
    status: Option<u8>,
}

impl Process {
    pub fn new(id: String, has_terminal: bool, is_sandboxed: bool) -> Self {
        let stream = if has_terminal { "pty" } else { "stdout" };
        let (cancel, input, output, news) = Default::default();
        Self { id, stream, is_sandboxed, cancel, input, output, news }
    }

    /// Gives the end that the process reads. A process that does not read holds up nothing else.
    pub fn open_input(&self) -> io::Result<PipeReader> {
        let ((reader, mut writer), (sender, chunks)) = (io::pipe()?, mpsc::channel::<Vec<u8>>());
        std::thread::spawn(move || chunks.iter().try_for_each(|chunk| writer.write_all(&chunk)));
        *lock(&self.input) = Some(sender);
        Ok(reader)
    }

    pub fn write(&self, chunk: Vec<u8>) -> bool {
        lock(&self.input).as_ref().is_some_and(|input| input.send(chunk).is_ok())
    }

    /// Returns whether it was running.
    pub fn terminate(&self) -> bool {
        self.cancel.cancel();
        lock(&self.input).take();
        lock(&self.output).status.is_none()
    }

    /// Tells `peer` of all that `work` writes, and then of its end.
    pub fn run(
        &self,
        peer: &Peer,
        stdin: Option<PipeReader>,
        work: impl FnOnce(Streams) -> Outcome,
    ) {
        let run = || -> io::Result<Outcome> {
            let (mut source, entrance) = io::pipe()?;
            let streams = Streams {
                stdin: stdin.map(Into::into),
                stdout: entrance.try_clone()?.into(),
                stderr: entrance.into(),
            };
            Ok(std::thread::scope(|scope| {
                scope.spawn(move || {
                    let mut buffer = vec![0; 64 << 10];
                    while let Ok(length @ 1..) = source.read(&mut buffer) {
                        self.pass_on(peer, &buffer[..length]);
                    }
                });
                work(streams)
            }))
        };
        let outcome = run().unwrap_or_else(|error| {
            Outcome::new(126, format!("reach: the command did not run: {error}\n"))
        });
        if !outcome.message.is_empty() {
            self.pass_on(peer, outcome.message.as_bytes());
        }
        lock(&self.input).take();
        let mut output = lock(&self.output);
        (output.status, output.sequence) = (Some(outcome.status), output.sequence + 2);
        let (id, last, is_denied) = (&self.id, output.sequence, self.is_denied(&output));
        let exit = json!({ "processId": id, "seq": last - 1, "exitCode": outcome.status, "sandboxDenied": is_denied });
        peer.notify("process/exited", exit);
        peer.notify("process/closed", json!({ "processId": id, "seq": last }));
        self.news.notify_all();
    }

    fn is_denied(&self, output: &Output) -> bool {
        self.is_sandboxed && output.speaks_of_a_denial && output.status.is_some_and(|it| it != 0)
    }

    fn pass_on(&self, peer: &Peer, bytes: &[u8]) {
        let mut output = lock(&self.output);
        output.sequence += 1;
        output.speaks_of_a_denial |= SIGNS_OF_A_DENIAL.iter().any(|sign| bytes.contains_str(sign));
        let (seq, chunk) = (output.sequence, BASE64_STANDARD.encode(bytes));
        let chunk =
            json!({ "processId": self.id, "seq": seq, "stream": self.stream, "chunk": chunk });
        if output.chunks.len() == KEPT_CHUNKS {
            output.chunks.pop_front();
        }
        output.chunks.push_back(chunk.clone());
        peer.notify("process/output", chunk);
        self.news.notify_all();
    }

    pub fn read(&self, after: u64, patience: Duration) -> Value {
        let is_quiet = |it: &mut Output| it.sequence <= after && it.status.is_none();
        drop(self.news.wait_timeout_while(lock(&self.output), patience, is_quiet));
        let output = lock(&self.output);
        json!({
            "chunks": Vec::from_iter(output.chunks.iter().filter(|it| it["seq"].as_u64() > Some(after))),
            "nextSeq": output.sequence + 1,
            "exited": output.status.is_some(),
            "exitCode": output.status,
            "closed": output.status.is_some(),
            "failure": null,
            "sandboxDenied": self.is_denied(&output),
        })
    }
}
