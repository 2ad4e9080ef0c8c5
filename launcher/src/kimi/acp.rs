//! Stands between an editor and `kimi acp`, which speak JSON-RPC with a message on each line.
//!
//! Kimi hears of no file system, terminal or MCP server of the editor's, so its own tools do all the
//! work. The folder that the editor has open stands for the workspace.

mod translation;

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use reach_broker::Info;
use reach_transport::lock;
use serde_json::Value;

use translation::{Delivery, Translation};

pub struct Bridge(JoinHandle<io::Result<()>>);

impl Bridge {
    /// Takes over the stdin and stdout of `kimi`.
    pub fn start(
        kimi: &mut Command,
        info: &Info,
        from_editor: impl Read + Send + 'static,
        to_editor: impl Write + Send + 'static,
    ) -> io::Result<Self> {
        let ((kimis_input, mut to_kimi), (from_kimi, kimis_output)) = (io::pipe()?, io::pipe()?);
        kimi.stdin(kimis_input).stdout(kimis_output);
        let translation = Translation::new(info.host_name(), &info.facts.workspace);
        let shared = Arc::new((Mutex::new(translation), Mutex::new(to_editor)));
        let inward = shared.clone();
        // It ends with the editor's input, and Kimi then ends with its own.
        thread::spawn(move || {
            each_message(from_editor, |message| {
                let delivery = lock(&inward.0).inward(message);
                match delivery {
                    Delivery::ToKimi(message) => send(&mut to_kimi, &message),
                    Delivery::ToEditor(answer) => send(&mut *lock(&inward.1), &answer),
                }
            })
        });
        Ok(Self(thread::spawn(move || {
            each_message(from_kimi, |mut message| {
                lock(&shared.0).outward(&mut message);
                send(&mut *lock(&shared.1), &message)
            })
        })))
    }

    /// Passes on Kimi's last words. The command still holds the pipe that they come through.
    pub fn finish(self, ended: Command) {
        drop(ended);
        let _ = self.0.join();
    }
}

/// A line that reach cannot read is not passed on, since Kimi might read it otherwise.
fn each_message(
    source: impl Read,
    mut handle: impl FnMut(Value) -> io::Result<()>,
) -> io::Result<()> {
    for line in BufReader::new(source).split(b'\n') {
        let line = line?;
        match serde_json::from_slice(&reach_base::text::mend_json(&line)) {
            Ok(message @ Value::Object(_)) => handle(message)?,
            _ if line.trim_ascii().is_empty() => {}
            _ => eprintln!("reach: a line that is not an ACP message was dropped"),
        }
    }
    Ok(())
}

fn send(sink: &mut impl Write, message: &Value) -> io::Result<()> {
    sink.write_all(format!("{message}\n").as_bytes())?;
    sink.flush()
}
