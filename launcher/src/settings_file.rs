//! Reads the files in which people keep settings.

use std::path::Path;

use anyhow::Result;
use reach_broker::{hinted, store};

/// With or without a BOM. A missing file is an empty one.
pub fn read_text(path: &Path) -> Result<String> {
    Ok(store::read(path)?.unwrap_or_default().trim_start_matches('\u{feff}').to_owned())
}

/// Names the line and never quotes it, since it may hold a key.
pub fn error_at(
    path: &Path,
    text: &str,
    offset: Option<usize>,
    problem: &str,
    hint: &str,
) -> anyhow::Error {
    let line = 1 + text.bytes().take(offset.unwrap_or(0)).filter(|&byte| byte == b'\n').count();
    let problem = reach_base::text::one_line(&problem.trim().replace('\n', "; "));
    hinted(format!("{}, line {line}: {problem}", path.display()), hint)
}
