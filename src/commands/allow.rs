//! `allow`.

use anyhow::Result;
use reach_broker::approval::Approval;
use reach_broker::control::{Answer, Running};
use reach_broker::hinted;

use crate::cli::AllowRequest;
use crate::output::{data, note};
use crate::place::Place;

impl From<&AllowRequest> for Approval {
    fn from(request: &AllowRequest) -> Self {
        let (paths, force_push) = (request.paths.clone(), request.force_push);
        match request {
            AllowRequest { list: true, .. } => Self::List,
            AllowRequest { revoke: true, .. } => Self::Revoke { paths, force_push },
            _ => Self::Allow { paths, force_push },
        }
    }
}

pub fn run(place: &Place, request: &AllowRequest) -> Result<u8> {
    let mut request = request.clone();
    if place.target.is_none() {
        // On this machine, a path means what it means to the shell.
        for path in request.paths.iter_mut().filter(|path| !path.starts_with("~")) {
            *path = std::path::absolute(&path)?;
        }
    }
    let (approval, mut status) = (Approval::from(&request), 0);
    if approval.widens() {
        crate::place::refuse_an_agent()?;
    }
    for launch in launches_at(place)? {
        let Answer { lines, warnings, is_refused } = launch.approve(&approval)?;
        warnings.iter().for_each(note);
        lines.iter().try_for_each(data)?;
        status |= u8::from(is_refused);
    }
    Ok(status)
}

fn launches_at(place: &Place) -> Result<Vec<Running>> {
    let all = Running::all(&place.layout.reach_home);
    let here = std::env::current_dir().unwrap_or_default();
    let mut found: Vec<_> =
        all.iter().filter(|launch| launch.is_at(place.target.as_ref(), &here)).collect();
    let local: Vec<_> = all.iter().filter(|launch| launch.info.target.is_none()).collect();
    if found.is_empty() && place.target.is_none() && local.len() == 1 {
        found = local;
    }
    if found.is_empty() {
        let others: Vec<_> = all
            .iter()
            .map(|launch| format!("{} (`{} allow`)", launch.info.label(), launch.operator_command))
            .collect();
        let hint = match others.is_empty() {
            true => "an approval lasts as long as a launch; to start one with it, use --allow-path or --allow-force-push".to_owned(),
            false => format!("launches are running on {}", others.join(", ")),
        };
        return Err(hinted(format!("no launch is running on {}", place.describe()), hint));
    }
    Ok(found.into_iter().cloned().collect())
}
