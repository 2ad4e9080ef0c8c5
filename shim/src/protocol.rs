//! What the shim and its service say to each other.

use std::ffi::OsString;

use reach_transport::Job;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    /// As for `sh -c`.
    Line,
    ClaudeEnvelope,
    Server,
}

/// From the shim, with its stdout and stderr attached, and for a server its stdin too.
#[derive(Serialize, Deserialize)]
pub(crate) struct ShellRequest {
    /// A command, or a server's key.
    pub line: OsString,
    pub kind: Kind,
    pub cwd: OsString,
    pub env: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ShellReply {
    /// Only without a target: run this yourself, and answer with its `Finished`.
    Spawn(Job),
    Exit {
        status: u8,
        message: String,
    },
}
