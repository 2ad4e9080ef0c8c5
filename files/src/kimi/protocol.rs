//! What `client.mjs` and the service say to each other: a line of JSON, then `length` bytes.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;

use reach_broker::Server;
use reach_transport::Cancel;
use serde::Deserialize;
use serde_json::json;

use crate::error::Result;
use crate::service::Reply;
use crate::write::WriteMode;

/// Reads one request with its body, and sends what `answer` makes of it.
pub(crate) fn converse(
    mut client: &UnixStream,
    answer: impl FnOnce(&Request, &[u8], &Cancel) -> Result<Reply>,
) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let (mut header, mut body) = (String::new(), Vec::new());
    reader.read_line(&mut header)?;
    let request: Request = serde_json::from_slice(&reach_base::text::mend_json(header.as_bytes()))?;
    if reader.take(request.length).read_to_end(&mut body)? as u64 != request.length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let answer = Server::until_hang_up(client, |cancel| answer(&request, &body, cancel));
    let (mut header, body) = answer.unwrap_or_else(|error| (json!({ "error": error }), Vec::new()));
    header["length"] = body.len().into();
    client.write_all(format!("{header}\n").as_bytes())?;
    client.write_all(&body)
}

#[derive(Deserialize)]
pub(crate) struct Request {
    #[serde(flatten)]
    pub operation: Operation,
    /// For `spawn`, the working directory.
    pub path: String,
    /// Set while one of the model's file tools runs. Other requests are Kimi's own.
    pub tool: Option<Tool>,
    /// How many file tool calls there have been. Each starts with a fresh view of the target.
    pub turn: u64,
    pub conversation: Option<String>,
    pub length: u64,
}

#[derive(Deserialize)]
pub(crate) struct Tool {
    pub name: String,
    /// The path that the model gave.
    pub subject: String,
}

impl Tool {
    pub fn is_search(&self) -> bool {
        matches!(&*self.name, "Grep" | "Glob")
    }
}

#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "lowercase")]
pub(crate) enum Operation {
    Stat,
    Lstat,
    Realpath,
    Readdir,
    /// A listing with each entry's `lstat`.
    Describe,
    /// Which of these exist below the project's root. By default, Kimi's usual folders.
    SkillRoots {
        folders: Option<Vec<String>>,
    },
    /// The path is a skill's folder on this machine, which the model knows as `copy`.
    OwnSkill {
        copy: String,
    },
    /// Kimi has a tool that the client keeps from the model.
    Withheld {
        name: String,
    },
    Read {
        offset: u64,
        count: Option<u64>,
        /// The user looks at the file in the browser, or downloads it.
        #[serde(default)]
        viewed: bool,
    },
    /// `expect` is the digest from the read that this write is based on.
    Write {
        mode: WriteMode,
        expect: Option<String>,
    },
    Mkdir {
        recursive: bool,
    },
    Remove,
    Spawn {
        program: String,
        args: Vec<String>,
        #[serde(default)]
        viewed: bool,
    },
}

impl Operation {
    pub fn changes_files(&self) -> bool {
        matches!(self, Self::Write { .. } | Self::Mkdir { .. } | Self::Remove)
    }
}
