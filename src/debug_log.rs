//! `REACH_LOG`. Events hold sizes, codes and times, and never a command's text, output or variables.

use std::io::{self, IsTerminal};
use std::sync::Arc;

use anyhow::Result;
use fs_err::os::unix::fs::OpenOptionsExt;
use reach_base::env::REACH_LOG;
use reach_broker::{Folder, store};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::fmt::writer::BoxMakeWriter;

use crate::cli::Command;
use crate::output::note;

/// A debug log that cannot be written must not stop the command.
pub fn start(folder: &Folder, command: &Command) {
    let Some(setting) = REACH_LOG.text().filter(|setting| !setting.is_empty()) else { return };
    let Ok(level) = setting.parse::<LevelFilter>() else {
        return note(format!("REACH_LOG={setting} is ignored; use `debug` or `off`"));
    };
    if level == LevelFilter::OFF {
        return;
    }
    match destination(folder, command) {
        Ok(writer) => tracing_subscriber::fmt().with_max_level(level).with_writer(writer).init(),
        Err(error) => note(format!("there is no debug log: {error:#}")),
    }
    let version = env!("CARGO_PKG_VERSION");
    tracing::debug!(version, guard = reach_guard::BUILD, pid = std::process::id(), "started");
}

fn destination(folder: &Folder, command: &Command) -> Result<BoxMakeWriter> {
    let stderr_is_taken = match command {
        Command::Kimi { .. } => io::stderr().is_terminal(),
        Command::KeepSession { .. } => true,
        _ => false,
    };
    if !stderr_is_taken {
        return Ok(BoxMakeWriter::new(io::stderr));
    }
    store::create_private_dir(&folder.path)?;
    let path = folder.path.join("debug.log");
    let file = fs_err::OpenOptions::new().append(true).create(true).mode(0o600).open(&path)?;
    note(format!("the debug log is {}", path.display()));
    Ok(BoxMakeWriter::new(Arc::new(file.into_file())))
}
