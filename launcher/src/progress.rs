use std::io::{IsTerminal, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indicatif::ProgressBar;
use reach_base::text::printable;

/// A line for the user, on stderr.
pub fn note(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "reach: {}", printable(&text.to_string()));
}

/// Says what is happening while `work` runs, with a spinner on a terminal.
pub(crate) fn step<T>(message: &str, work: impl FnOnce() -> T) -> T {
    note(message);
    let spinner = if std::io::stderr().is_terminal() {
        ProgressBar::new_spinner()
    } else {
        ProgressBar::hidden()
    };
    spinner.enable_steady_tick(Duration::from_millis(100));
    let result = work();
    spinner.finish_and_clear();
    result
}

/// Runs a package manager, whose chatter matters only if it fails. Returns its stdout.
pub(crate) fn run_quietly(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output =
        command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {name}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!(
            "{name} failed ({}):\n{}",
            output.status,
            printable(&said.lines().take(8).collect::<Vec<_>>().join("\n"))
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
