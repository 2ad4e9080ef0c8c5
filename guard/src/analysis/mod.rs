//! Walks a parsed line and finds the commands and redirections that may destroy something.
//!
//! Each such place gives an [`Edit`], which routes it through the run-time script, and a [`Probe`],
//! which is the same command as far as it is known now. Edits never depend on a guess about a
//! variable. Probes let a line be judged before any of it runs.

mod aims;
mod calls;
mod confining;
mod field;
mod findings;
mod history;
mod inline;
mod nested;
mod probe;
mod proof;
mod reach;
mod redirect;
mod scope;
mod tools;
mod trace;
mod walk;
mod walker;
mod written;

use std::path::Path;

pub use findings::{Demands, Findings, Reach};
pub use probe::Probe;

use crate::report::Refused;
use crate::{Policy, reason};
use reach_syntax::{MAX_LINE_BYTES, MAX_NESTING, TooDeep};

pub fn analyse(line: &[u8], cwd: &Path, policy: &Policy) -> Result<Findings, Refused> {
    analyse_as(line, cwd, policy, None)
}

/// With `split`, which is what an earlier analysis has found, the edits split the line.
pub fn analyse_as(
    line: &[u8],
    cwd: &Path,
    policy: &Policy,
    split: Option<&Demands>,
) -> Result<Findings, Refused> {
    let too_complex = |what: String| Refused::new(&reason::BLOCK_TOO_COMPLEX, &what);
    if line.len() > MAX_LINE_BYTES {
        return Err(too_complex(format!("more than {MAX_LINE_BYTES} bytes")));
    }
    if line.contains(&0) {
        return Err(too_complex("a NUL byte".into()));
    }
    let walked = std::panic::catch_unwind(|| walk::line(line, cwd, policy, split));
    let mut findings = walked
        .map_err(|_| Refused::new(&reason::BLOCK_GUARD_FAILED, "reading the line"))?
        .map_err(|TooDeep| too_complex(format!("more than {MAX_NESTING} levels of nesting")))?;
    findings.note_words(line);
    findings.refusal.take().map_or(Ok(findings), Err)
}
