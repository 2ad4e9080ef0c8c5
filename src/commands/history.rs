//! `history`, `diff`, `undo`, `rewind` and `trash`.

mod listing;
mod pager;
mod past;

use std::io::{self, Write};

use anyhow::Result;
use reach_base::text::printable;
use reach_broker::log::Log;
use reach_guard::history::{DiffView, Extent, OnConflict, Request};

use crate::cli::{HistoryCommand, TrashCommand};
use crate::output::{self, data, note};
use crate::place::Place;
pub use listing::{summarise, to_text};
pub use past::Past;

impl From<&HistoryCommand> for Request {
    fn from(command: &HistoryCommand) -> Self {
        match command.clone() {
            HistoryCommand::History { .. } => Self::Timeline,
            HistoryCommand::Diff { id, stat } => {
                Self::Diff { id, view: if stat { DiffView::Stat } else { DiffView::Patch } }
            }
            HistoryCommand::Undo { id, force } => {
                Self::Undo { id, conflicts: OnConflict::forced_if(force) }
            }
            HistoryCommand::Rewind { id, dry_run, force } => Self::Rewind {
                id,
                conflicts: OnConflict::forced_if(force),
                extent: if dry_run { Extent::DryRun } else { Extent::ForReal },
            },
            HistoryCommand::Trash(TrashCommand::List) => Self::List,
            HistoryCommand::Trash(TrashCommand::Show { id }) => Self::Show { id },
            HistoryCommand::Trash(TrashCommand::Purge) => Self::Purge,
        }
    }
}

pub fn run(place: &Place, command: &HistoryCommand) -> Result<u8> {
    let request = Request::from(command);
    if request == Request::Purge {
        crate::place::refuse_an_agent()?;
    }
    place.announce();
    let (open, workspace) = place.open_even_if_removed()?;
    let past = Past::new(&place.layout, &open.0, place.policy(&open.0.info().facts))?
        .in_workspace(workspace);
    if let HistoryCommand::History { json } = command {
        return show_turns(&past, *json);
    }
    let (status, stdout) = past.ask(&request, &mut Printable(io::stderr()))?;
    match request {
        Request::Diff { .. } => pager::show_patch(&stdout)?,
        _ => drop(Printable(io::stdout()).write_all(&stdout)),
    }
    if let (1, Request::Undo { id: Some(id), .. } | Request::Rewind { id: Some(id), .. }) =
        (status, &request)
    {
        point_to_its_place(place, &open.0.info().label(), id)?;
    }
    Ok(status)
}

fn show_turns(past: &Past, as_json: bool) -> Result<u8> {
    let turns = past.turns()?;
    if as_json {
        output::json(&listing::to_json(&turns))?;
    } else if turns.is_empty() {
        note("nothing has been changed here yet");
    } else {
        data(to_text(&turns).trim_end())?;
    }
    Ok(0)
}

/// An id is often pasted without the target that it belongs to.
fn point_to_its_place(place: &Place, here: &str, id: &str) -> Result<()> {
    let entries = Log::new(&place.layout.reach_home).entries()?;
    let mut named = entries.iter().filter(|entry| {
        [&entry.undo_id, &entry.turn].iter().any(|known| known.as_deref() == Some(id))
    });
    if let Some(entry) = named.find(|entry| entry.target != here) {
        note(format!(
            "the log has that id on {}; name that target before the command",
            entry.target
        ));
    }
    Ok(())
}

/// Passes text from the target on with its control characters spelled out.
struct Printable<W>(W);

impl<W: Write> Write for Printable<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0
            .write_all(printable(&String::from_utf8_lossy(bytes)).as_bytes())
            .map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
