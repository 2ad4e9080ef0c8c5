//! What a connection has found out beside the machine's [`crate::Facts`].

use std::ffi::OsString;

use serde::{Deserialize, Serialize};

use crate::Forward;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Details {
    /// The ssh settings that change where or how commands run, and that reach does not follow.
    pub ignored: Vec<Ignored>,
    /// What else is not as the user would expect.
    pub shortfalls: Vec<Shortfall>,
    /// The ssh config's `LocalForward` lines.
    pub forwards: Vec<Forward>,
    /// The functions that the login exports, as bash's `BASH_FUNC_name%%=…`. `sh` would drop them.
    pub functions: Vec<OsString>,
    pub has_agent: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ignored {
    /// As ssh's manual spells it.
    pub setting: String,
    pub values: Vec<String>,
    pub instead: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Shortfall {
    pub problem: String,
    pub fix: String,
}

impl Shortfall {
    pub(crate) fn new(problem: &str, fix: &str) -> Self {
        Self { problem: problem.to_owned(), fix: fix.to_owned() }
    }
}
