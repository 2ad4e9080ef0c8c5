//! What ssh would give a person beside a shell: variables and ports. And what reach leaves out.

use anyhow::Result;
use reach_base::Error;
use reach_broker::ports::cautions;
use reach_broker::session::Client;
use reach_broker::{Executor, Machine};
use reach_transport::{Facts, Forward, Ignored};

use crate::cli::Variable;
use crate::config::Settings;
use crate::output::note;

/// The variables' values. `kept` are those that a session holds.
pub fn values(variables: &[Variable], kept: &[(String, String)]) -> Vec<(String, String)> {
    let value_of = |Variable { name, value }: &Variable| {
        let in_session = || kept.iter().find(|(kept, _)| kept == name).map(|(_, it)| it.clone());
        let here = || {
            let (_, value) = reach_base::env::all().find(|(here, _)| *here == name.as_str())?;
            value.to_str().map(str::to_owned)
        };
        let value = value.clone().or_else(in_session).or_else(here);
        if value.is_none() {
            note(format!("{name} is not passed on, because it is not set here, or is not UTF-8"));
        }
        Some((name.clone(), value?))
    };
    variables.iter().filter_map(value_of).collect()
}

/// The ssh settings that reach ignores, less those that the user has dealt with.
pub fn ignored(facts: &Facts, settings: &Settings) -> Vec<Ignored> {
    let is_passed = |name: &String| settings.variables().iter().any(|it| it.name == *name);
    let mut ignored = facts.ignored.clone();
    for entry in ignored.iter_mut().filter(|entry| entry.setting == "SendEnv") {
        entry.values.retain(|name| !is_passed(name));
    }
    ignored.retain(|entry| !entry.values.is_empty());
    ignored
}

pub fn describe(Ignored { setting, values, .. }: &Ignored) -> String {
    reach_base::text::one_line(&format!(
        "the ssh config's {setting} ({}) is ignored",
        values.join(", ")
    ))
}

/// One line for each thing that is not as it would be with ssh.
pub fn remark_on(machine: &dyn Machine, settings: &Settings) {
    let facts = &machine.info().facts;
    for entry in ignored(facts, settings).iter().filter(|it| !settings.silences(&it.setting)) {
        note(format!("{}; {}", describe(entry), entry.instead));
    }
    for shortfall in &facts.shortfalls {
        note(format!("{}; {}", shortfall.problem, shortfall.fix));
    }
    if machine.info().target.is_none() && settings.forwards_agent() {
        note("--forward-agent does nothing without a target: commands here have your agent anyway");
    }
}

/// `asked` must work. `standing` come from a config or a session, and as with ssh, one that is busy
/// costs only a line.
pub fn open_ports(
    machine: &dyn Machine,
    asked: &[Forward],
    standing: &[Forward],
    open: impl Fn(&Forward) -> Result<(), Error>,
) -> Result<()> {
    let (before, mut opened) = (machine.ports(), Vec::new());
    for forward in asked.iter().chain(standing) {
        match open(forward) {
            Ok(()) if before.contains(forward) || opened.contains(forward) => {}
            Ok(()) => opened.push(forward.clone()),
            Err(error) if asked.contains(forward) => return Err(error.into()),
            Err(error) => note(format!("port {} is not forwarded: {}", forward.port, error.source)),
        }
    }
    announce(machine, &opened);
    Ok(())
}

pub fn announce(machine: &dyn Machine, opened: &[Forward]) {
    opened.iter().for_each(note);
    if !opened.is_empty() {
        cautions(machine).iter().for_each(note);
    }
}

/// Those of the ssh config too.
pub fn standing_ports(machine: &dyn Machine, settings: &Settings) -> Vec<Forward> {
    [settings.forwards(), machine.info().facts.forwards.clone()].concat()
}

pub fn open_for_this_process(
    executor: &Executor,
    asked: &[Forward],
    settings: &Settings,
) -> Result<()> {
    let standing = standing_ports(executor.machine(), settings);
    open_ports(executor.machine(), asked, &standing, |forward| executor.ports().add(forward))
}

pub fn open_for_a_session(session: &Client, asked: &[Forward], settings: &Settings) -> Result<()> {
    open_ports(session, asked, &standing_ports(session, settings), |forward| {
        session.forward(forward)
    })
}
