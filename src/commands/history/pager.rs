//! Shows a patch: byte for byte to a program, and coloured and paged to a person.

use std::io::{self, IsTerminal, Write};
use std::process::{Command, Stdio};

use anyhow::Result;
use reach_base::env;
use reach_base::text::printable;

pub fn show_patch(patch: &[u8]) -> Result<()> {
    let written = if io::stdout().is_terminal() {
        page(&coloured(patch))
    } else {
        io::stdout().write_all(patch)
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// The colours are added here, since the target's own escape sequences must stay text.
fn coloured(patch: &[u8]) -> String {
    let text = printable(&String::from_utf8_lossy(patch));
    if env::NO_COLOR.value().is_some_and(|value| !value.is_empty()) {
        return text;
    }
    let mut is_in_header = false;
    let paint = |line: &str| {
        is_in_header = line.starts_with("diff ") || (is_in_header && !line.starts_with("@@"));
        let style = match line.bytes().next() {
            _ if is_in_header => "1",
            Some(b'+') => "32",
            Some(b'-') => "31",
            Some(b'@') => "36",
            Some(b'#') => "2",
            _ => return format!("{line}\n"),
        };
        format!("\x1b[{style}m{line}\x1b[m\n")
    };
    text.lines().map(paint).collect()
}

fn page(text: &str) -> io::Result<()> {
    let pager = env::PAGER
        .text()
        .unwrap_or_else(|| "command -v less >/dev/null || exec cat; exec less".to_owned());
    let mut command = Command::new("sh");
    command.args(["-c", if pager.is_empty() { "cat" } else { &pager }]).stdin(Stdio::piped());
    if !env::LESS.is_set() {
        // As for git: quit if it fits on the screen, and pass colours on.
        command.env(env::LESS, "FRX");
    }
    let mut pager = command.spawn()?;
    let written = pager.stdin.take().map_or(Ok(()), |mut input| input.write_all(text.as_bytes()));
    pager.wait()?;
    written
}
