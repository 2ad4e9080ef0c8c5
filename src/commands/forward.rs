//! `forward`.

use anyhow::Result;
use reach_broker::control::{Answer, Running};
use reach_broker::hinted;
use reach_broker::ports::cautions;

use crate::cli::Port;
use crate::config::Session;
use crate::output::{data, note};
use crate::place::Place;

pub fn run(place: &Place, port: &Port) -> Result<u8> {
    let here = std::env::current_dir().unwrap_or_default();
    let mut launches = Running::all(&place.layout.reach_home);
    // Without a target or a session, one launch leaves no doubt.
    if place.target.is_some() || launches.len() > 1 {
        launches.retain(|launch| launch.is_at(place.target.as_ref(), &here));
    }
    if let Some(session) = &place.session {
        add_to_session(session, port)?;
    }
    let (Some((first, others)), None) = (launches.split_first(), &place.session) else {
        return match place.session {
            Some(_) => tell_models(&launches, port),
            None => Err(hinted(
                format!("no launch or session is running on {}", place.describe()),
                format!("start one with the port, as in `reach up TARGET --forward {port}`"),
            )),
        };
    };
    let Answer { lines, warnings, is_refused } = first.forward(&port.0)?;
    warnings.iter().for_each(note);
    lines.iter().try_for_each(data)?;
    if is_refused { Ok(1) } else { tell_models(others, port) }
}

fn add_to_session(session: &Session, port: &Port) -> Result<()> {
    let client = session.attach(std::time::Duration::ZERO)?;
    client.forward(&port.0)?;
    cautions(&client).iter().for_each(note);
    let mut session = Session::require(session.folder(), &session.name)?;
    session.record.settings.add_port(port);
    Session::create(session.folder(), &session.name, session.record.clone())?;
    data(&port.0)
}

fn tell_models(launches: &[Running], port: &Port) -> Result<u8> {
    for launch in launches {
        launch.tell_model(&reach_broker::ports::news(&port.0), &Default::default())?;
    }
    Ok(0)
}
