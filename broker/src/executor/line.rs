//! A command in the forms that the guard, the machine and the log each need.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use reach_base::shell;
use reach_guard::{Decision, Report};
use reach_secrets::Use;
use reach_transport::Facts;

use super::Outcome;
use crate::boundary::Sandbox;
use crate::masking::{CannotRestore, Masking};
use reach_base::REFUSED;

pub enum Command<'a> {
    /// Shell text, as from an agent.
    Line(&'a [u8]),
    /// A program and its arguments, as from `reach exec`.
    Argv(&'a [OsString]),
    /// A line with an `epilogue` of reach's own, which the log and the history leave out.
    Followed {
        line: &'a [u8],
        epilogue: &'a [u8],
    },
    Sandboxed {
        line: &'a [u8],
        sandbox: &'a Sandbox,
    },
}

pub(super) struct Line {
    /// With secrets in the place of placeholders.
    pub text: Vec<u8>,
    /// With placeholders in the place of secrets, if they are masked.
    pub masked: Option<Vec<u8>>,
    pub uses: Vec<Use>,
    pub turn: String,
    pub sandbox: Option<Sandbox>,
    pub argv: Result<Vec<OsString>, CannotRestore>,
}

impl Line {
    pub fn new(command: &Command, facts: &Facts, masking: Option<&Masking>, turn: String) -> Self {
        let (given, epilogue, sandbox) = match *command {
            Command::Argv(argv) => (shell::join_argv(argv), &b""[..], None),
            Command::Line(line) => (line.to_vec(), &b""[..], None),
            Command::Followed { line, epilogue } => (line.to_vec(), epilogue, None),
            Command::Sandboxed { line, sandbox } => {
                (line.to_vec(), &b""[..], Some(sandbox.clone()))
            }
        };
        let vault = masking.map(Masking::vault_so_far);
        let masked = vault.map(|vault| vault.mask_around_placeholders(&given));
        let masked = masked.or_else(|| (!epilogue.is_empty()).then(|| given.clone()));
        let uses = vault.map(|vault| vault.uses_in_line(&given)).unwrap_or_default();
        let text = match vault.map(|vault| vault.restore_in_line(&given, facts.shell_name())) {
            Some(Err(error)) => {
                return Self { text: given, masked, uses, turn, sandbox, argv: Err(error) };
            }
            Some(Ok(restored)) => [&restored, epilogue].concat(),
            None => [&given, epilogue].concat(),
        };
        let argv = match *command {
            Command::Argv(argv) if text == given => argv.to_vec(),
            Command::Argv(_) => match shlex::bytes::split(&text) {
                Some(words) => words.into_iter().map(OsString::from_vec).collect(),
                None => in_the_shell(facts, &text),
            },
            _ => in_the_shell(facts, &text),
        };
        Self { text, masked, uses, turn, sandbox, argv: Ok(argv) }
    }

    pub fn shown(&self) -> &[u8] {
        self.masked.as_ref().unwrap_or(&self.text)
    }
}

/// FreeBSD's `sh` would take a `--` for the command, so a space keeps a line from being an option.
fn in_the_shell(facts: &Facts, line: &[u8]) -> Vec<OsString> {
    let space = if line.starts_with(b"-") || line.starts_with(b"+") { &b" "[..] } else { b"" };
    let text = OsString::from_vec([space, line].concat());
    vec![facts.shell.clone().into(), "-c".into(), text, facts.shell_name().into()]
}

pub(super) fn refusal(error: &CannotRestore) -> Outcome {
    let code = "BLOCK_PLACEHOLDER";
    Outcome {
        report: Some(Report::new(Decision::Block, code)),
        ..Outcome::new(REFUSED, format!("reach: {code}: the command did not run: {error}.\n"))
    }
}
