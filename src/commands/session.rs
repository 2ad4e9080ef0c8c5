//! `up`, `down` and `status`.

use anyhow::Result;
use reach_base::Error;
use reach_broker::control::Running;
use reach_broker::session::{Client, DEFAULT_NAME, Failure, Record, chosen_name, clear_remains};
use reach_broker::{Folder, Machine, explain, hinted, outages};
use serde_json::json;

use crate::cli::Options;
use crate::comforts;
use crate::config::{Session, Settings, settings_for};
use crate::output::{self, data, note};
use crate::place::parse_target;

pub fn up(
    folder: &Folder,
    target: Option<&str>,
    name: Option<&str>,
    options: &Options,
) -> Result<u8> {
    bring_up(folder, target, name, options).inspect_err(|_| {
        let name = chosen_name(name).ok().flatten();
        let session = Session::load(folder, name.as_deref().unwrap_or(DEFAULT_NAME)).ok().flatten();
        let is_as_meant = session.is_some_and(|session| {
            parse_target(target, options)
                .is_ok_and(|meant| meant.is_none_or(|it| it == session.record.target))
        });
        if !is_as_meant {
            note_failure(folder, name.as_deref(), target);
        }
    })
}

/// After this, a command without a target does not go to a machine that was not meant.
pub fn note_failure(folder: &Folder, name: Option<&str>, target: Option<&str>) {
    let name = chosen_name(name).ok().flatten();
    if let Err(error) =
        Failure::note(folder, name.as_deref().unwrap_or(DEFAULT_NAME), target.map(Into::into))
    {
        note(format!("commands without a TARGET may act elsewhere: {error:#}"));
    }
}

fn bring_up(
    folder: &Folder,
    target: Option<&str>,
    name: Option<&str>,
    options: &Options,
) -> Result<u8> {
    let name = &chosen_name(name)?.unwrap_or_else(|| DEFAULT_NAME.to_owned());
    // A damaged record is simply replaced.
    let before = Session::load(folder, name).ok().flatten();
    let flags = Settings::from_flags(options);
    let record = match (parse_target(target, options)?, &before) {
        (None, None) => {
            return Err(Error::usage(format!(
                "there is no session named {name}, so `up` needs a TARGET"
            ))
            .into());
        }
        (None, Some(before)) => Record {
            settings: flags.clone().over(before.record.settings.clone()),
            ..before.record.clone()
        },
        (Some(target), Some(before))
            if before.record.target != target && before.keeper().is_some() =>
        {
            let problem = format!("session {name} is up on {}", before.record.target);
            return Err(hinted(
                problem,
                format!("choose another --name, or run `reach down {name}` first"),
            ));
        }
        (Some(target), _) => Record {
            guard_name: before.as_ref().map_or_else(reach_transport::random_token, |before| {
                before.record.guard_name.clone()
            }),
            hostname: before
                .as_ref()
                .filter(|before| before.keeper().is_some())
                .and_then(|before| before.record.hostname.clone()),
            target,
            settings: flags.clone(),
            ssh_config: folder.ssh_config.clone(),
            directory: std::env::current_dir()
                .ok()
                .filter(|path| path.to_str().is_some())
                .unwrap_or_default(),
        },
    };
    // A fault in the config must not cost a session that is up its login.
    let settings = record.settings.clone().over(settings_for(folder, Some(&record.target))?);
    let way_in =
        |record: &Record<Settings>| (record.settings.transport(), record.ssh_config.clone());
    let differs = |before: &&Session| {
        way_in(&before.record) != way_in(&record)
            || before.forwards_agent() != settings.forwards_agent()
    };
    if let Some(before) = before.as_ref().filter(differs) {
        before.stop()?;
    }
    let session = Session::bring_up(folder, name, record, before)?;
    Failure::clear(folder, name);
    let client = session.attach(settings.reconnect().unwrap_or_default())?;
    lend_to_launches(folder, &session, &client)?;
    client.set_variables(comforts::values(flags.variables(), &[]))?;
    comforts::remark_on(&client, &settings);
    data(format!(
        "session {name} is up on {}, through {}",
        session.record.target,
        client.info().route.backend
    ))?;
    // The session has opened these by itself, as it logged in.
    comforts::announce(&client, &client.ports());
    comforts::open_for_a_session(&client, &flags.forwards(), &settings)?;
    note(match name == DEFAULT_NAME {
        true => "commands without a TARGET now act there".to_owned(),
        false => format!("use it with `reach --session {name} kimi`"),
    });
    Ok(0)
}

/// Ends the outage of each launch on this host that has a login of its own.
fn lend_to_launches(folder: &Folder, session: &Session, client: &Client) -> Result<()> {
    let is_on_the_host = |launch: &Running| {
        let address = launch.info.target.as_ref().map(|target| &target.address);
        address == Some(&session.record.target.address)
            && address.is_some_and(|address| address.ssh().is_some())
            && launch.info.facts.hostname == client.info().facts.hostname
    };
    let launches = Running::all(&folder.path).into_iter().filter(is_on_the_host);
    for launch in launches.filter(|launch| launch.outage().is_some()) {
        let loan = client.lend().map_or_else(|| session.log_in_aside(), Ok)?;
        match launch.lend(loan)?.warnings.pop() {
            None => note(format!("the launch on {} is connected again", launch.info.label())),
            Some(failure) => note(failure),
        }
    }
    Ok(())
}

pub fn down(folder: &Folder, name: Option<&str>, forget: bool) -> Result<u8> {
    let name = &chosen_name(name)?.unwrap_or_else(|| DEFAULT_NAME.to_owned());
    if Session::load(folder, name)?.is_none() && clear_remains(folder, name) {
        return data(format!("session {name} is down, and forgotten")).map(|()| 0);
    }
    let session = Session::require(folder, name)?;
    session.stop()?;
    data(format!("session {name} is down"))?;
    if forget {
        Session::forget(folder, name)?;
        Failure::clear(folder, name);
        note(match name == DEFAULT_NAME {
            true => "it is forgotten too, so commands without a TARGET act on this machine",
            false => "it is forgotten too",
        });
    } else {
        note(format!(
            "its next use logs in to {} again; `reach down {name} --forget` removes it",
            session.record.target
        ));
    }
    Ok(0)
}

pub fn status(folder: &Folder, as_json: bool) -> Result<u8> {
    let describe_session = |name: &String| -> Result<_> {
        let session = Session::require(folder, name)?;
        let from_config = settings_for(folder, Some(&session.record.target))?;
        let (settings, keeper) =
            (session.record.settings.clone().over(from_config), session.keeper());
        let greeting = session.greet().map(|(greeting, _)| greeting);
        let health = match (&keeper, &greeting) {
            (None, _) => "down",
            (_, None) => "unresponsive",
            (_, Some(greeting)) if greeting.is_connected => "up",
            (_, Some(greeting)) if greeting.outage.is_some() => "reconnecting",
            _ => "disconnected",
        };
        let outage = greeting.as_ref().and_then(|greeting| greeting.outage.as_ref());
        let ports = greeting.as_ref().map(|greeting| greeting.ports.clone()).unwrap_or_default();
        let since =
            outage.map(|outage| humantime::format_rfc3339_seconds(outage.since).to_string());
        let remarks =
            outage.map(outages::describe).into_iter().chain(ports.iter().map(ToString::to_string));
        let remarks: Vec<_> = remarks.map(|remark| format!("{name}: {remark}")).collect();
        let info = greeting.map(|greeting| greeting.info);
        Ok((
            json!({
                "name": name,
                "target": session.record.target.to_string(),
                "health": health,
                "transport": info.as_ref().map_or(json!(settings.transport()), |info| json!(info.route.backend)),
                "files": settings.files(),
                "guard": settings.guard(),
                "secrets": if settings.masks_secrets_from_a_model() { "mask" } else { "show" },
                "hostname": info.as_ref().map(|info| &info.facts.hostname),
                "workspace": info.as_ref().map(|info| &info.facts.workspace),
                "pid": keeper.map(|keeper| keeper.pid),
                "reconnecting_since": since,
                "ports": ports,
            }),
            remarks,
        ))
    };
    let sessions = Session::names(folder)
        .into_iter()
        .filter_map(|name| describe_session(&name).inspect_err(|error| note(explain(error))).ok());
    let (sessions, remarks): (Vec<_>, Vec<_>) = sessions.unzip();
    if let Err(failure) = Failure::refuse(folder, DEFAULT_NAME) {
        note(explain(&failure));
    }
    let launches = Running::all(&folder.path).into_iter();
    let launches: Vec<_> = launches.map(|launch| (launch.info.label(), launch.outage())).collect();
    let of_launches = launches.iter().filter_map(|(place, outage)| {
        Some(format!("the launch on {place}: {}", outages::describe(outage.as_ref()?)))
    });
    if as_json {
        of_launches.for_each(note);
        return output::json(&sessions).map(|()| 0);
    } else if sessions.is_empty() && launches.is_empty() {
        note("there are no sessions; `reach up TARGET` starts one");
    } else if sessions.is_empty() {
        note("there are no sessions");
    } else {
        let columns = ["name", "health", "transport", "files", "guard", "target"];
        let cell = |value: &serde_json::Value| {
            reach_base::text::one_line(value.as_str().unwrap_or_default())
        };
        let rows =
            sessions.iter().map(|session| columns.map(|column| cell(&session[column])).into());
        output::table(
            &[columns.map(str::to_uppercase).into()].into_iter().chain(rows).collect::<Vec<_>>(),
        )?;
    }
    remarks.into_iter().flatten().chain(of_launches).try_for_each(data)?;
    for (place, _) in launches.iter().filter(|(_, outage)| outage.is_none()) {
        note(format!("a launch is running on {place}"));
    }
    Ok(0)
}
