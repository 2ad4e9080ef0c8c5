//! `log`.

use std::path::Path;

use anyhow::Result;
use reach_base::paths::normalize;
use reach_base::text::one_line;
use reach_broker::log::{Entry, Log};
use reach_launcher::Layout;
use reach_transport::Target;

use crate::output::{self, note};
use crate::past::title;
use crate::place::Place;

pub fn show(
    layout: &Layout,
    place: Option<Place>,
    as_json: bool,
    only_failed: bool,
    limit: usize,
) -> Result<u8> {
    let target = place.and_then(|place| place.target);
    let is_there =
        |entry: &Entry| target.as_ref().is_none_or(|target| names(target, &entry.target));
    let mut entries = Log::new(&layout.reach_home).entries()?;
    entries.retain(|entry| is_there(entry) && (entry.status != 0 || !only_failed));
    if limit > 0 {
        entries.drain(..entries.len().saturating_sub(limit));
    }
    if as_json {
        output::json(&entries)?;
    } else if entries.is_empty() {
        note("nothing like that is in the log");
    } else {
        let heading = ["TIME", "STATUS", "TOOK", "GUARD", "UNDO", "TURN", "WHERE", "WHAT"]
            .map(str::to_owned)
            .into();
        output::table(&[heading].into_iter().chain(entries.iter().map(row)).collect::<Vec<_>>())?;
    }
    Ok(0)
}

/// Whether `label`, which has a physical path, is of `target`. One without a path stands for all of its machine.
fn names(target: &Target, label: &str) -> bool {
    let address = target.address.to_string();
    let Some(path) = &target.path else {
        return label.starts_with(&format!("{address}/")) || label.ends_with(&address);
    };
    let Ok(Target { address, path: Some(logged) }) = label.parse() else {
        return label.contains(path.trim_end_matches('/')) && label.ends_with(&address);
    };
    let typed = normalize(Path::new(path.trim_start_matches("~/").trim_start_matches("./")));
    address == target.address && (path == "~" || Path::new(&logged).ends_with(typed))
}

fn row(entry: &Entry) -> Vec<String> {
    let subject = entry.command.as_ref().or(entry.file.as_ref()).map_or("", String::as_str);
    let subject = &title(subject);
    let guard = match entry.decision {
        Some(decision) if decision.is_refusal() => entry.code.clone(),
        decision => decision.map(|decision| decision.to_string()),
    };
    let mark = match entry.unconfined.is_empty() {
        true => String::new(),
        false => format!("[unconfined: {}] ", entry.unconfined.join(", ")),
    };
    let cells = [
        entry.time.clone(),
        entry.status.to_string(),
        format!("{:.2}s", entry.duration_ms as f64 / 1000.0),
        guard.unwrap_or_else(|| "-".to_owned()),
        entry.undo_id.clone().unwrap_or_else(|| "-".to_owned()),
        entry.turn.clone().unwrap_or_else(|| "-".to_owned()),
        entry.target.clone(),
        if entry.kind == "command" {
            mark + subject
        } else {
            format!("[{}] {subject}", entry.kind)
        },
    ];
    cells.iter().map(|cell| one_line(cell)).collect()
}
