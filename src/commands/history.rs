//! `history`, `diff`, `undo`, `rewind`, `restore` and `trash`.

mod pager;

use anyhow::Result;
use reach_broker::control::Running;
use reach_broker::log::Log;

use crate::cli::{HistoryCommand, TrashCommand};
use crate::output::{data, note};
use crate::past::{Answer, Order, Past};
use crate::place::Place;

pub fn run(place: &Place, command: &HistoryCommand) -> Result<u8> {
    if matches!(command, HistoryCommand::Trash(TrashCommand::Purge)) {
        crate::place::refuse_an_agent()?;
    }
    place.announce();
    let (open, workspace) = place.open_even_if_removed()?;
    let past = Past::new(&place.layout, &open.executor)?.in_workspace(workspace);
    let answer = past.answer(command, Order::NewestFirst, &mut |news| note(news));
    if answer.as_ref().map_or(true, |answer| answer.output.is_empty()) {
        point_elsewhere(place, &open.executor.info().label(), command)?;
    }
    let Answer { output, remarks, status } = answer?;
    match command {
        HistoryCommand::Diff { .. } => pager::show_patch(&output)?,
        _ if output.is_empty() => {}
        _ => data(String::from_utf8_lossy(&output).trim_end())?,
    }
    remarks.iter().for_each(note);
    Ok(status)
}

/// The target is easily left out, also before an id that belongs to one.
fn point_elsewhere(place: &Place, here: &str, command: &HistoryCommand) -> Result<()> {
    let Some(id) = command.id() else {
        let launches = Running::all(&place.layout.reach_home);
        for launch in launches.iter().filter(|it| !place.is_explicit && it.info.label() != here) {
            let (label, command) = (launch.info.label(), &launch.operator_command);
            note(format!("a launch is running on {label}; `{command} history` shows its turns"));
        }
        return Ok(());
    };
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
