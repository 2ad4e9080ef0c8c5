//! Data goes to stdout, and everything else to stderr.

use std::fmt::Display;
use std::io::{self, Write};

use anyhow::Result;
use reach_base::text::printable;
use reach_broker::explain;
pub use reach_launcher::note;

/// Prints a line of data. A closed pipe is a normal end.
pub fn data(line: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{}", printable(&line.to_string())) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub fn json(value: &impl serde::Serialize) -> Result<()> {
    data(json_text(value)?)
}

pub fn json_text(value: &impl serde::Serialize) -> Result<String> {
    // JSON may hold these raw, but a terminal would act on some.
    let escape = |c: char| match printable(&c.to_string()).starts_with("\\u") {
        true => format!("\\u{:04x}", u32::from(c)),
        false => c.to_string(),
    };
    Ok(serde_json::to_string_pretty(value)?.chars().map(escape).collect())
}

/// Columns, each as wide as its longest cell.
pub fn table(rows: &[Vec<String>]) -> Result<()> {
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.chars().count())).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.first().map_or(0, Vec::len)).map(width).collect();
    for row in rows {
        let last = row.len().saturating_sub(1);
        let cell = |(column, text): (usize, &String)| {
            format!("{text:0$}", if column == last { 0 } else { widths[column] })
        };
        data(row.iter().enumerate().map(cell).collect::<Vec<_>>().join("  "))?;
    }
    Ok(())
}

/// Prints an error, and returns its exit status.
pub fn report(error: &anyhow::Error) -> u8 {
    let error = explain(error);
    note(&error);
    error.kind.exit_status()
}
