//! `doctor`: the checks of the agents and the target, and their report.

mod finding;
pub mod kimi;
mod stock;
mod target;

use anyhow::Result;
use reach_launcher::claude::CLAUDE;
use reach_launcher::codex::CODEX;
use reach_launcher::{Files, Layout};
use serde_json::json;

use crate::cli::{Agent, DoctorRequest};
use crate::output::{self, data};
use crate::place::Place;
use finding::{Finding, Section, Status};

/// Installs nothing, and changes nothing but the record of what was verified.
pub fn run(layout: &Layout, place: Result<Place>, request: &DoctorRequest) -> Result<u8> {
    let files = place.as_ref().map_or(Files::Deny, |place| place.settings.files());
    let (mut configuration, mut sections) = match request.agent.and_then(Agent::stock) {
        Some(agent) => {
            let configuration = stock::findings(layout, agent, files);
            let interception = request.live_sentinel.then(|| stock::live(layout, agent, files));
            (configuration, vec![("host_interception", Vec::from_iter(interception))])
        }
        None => kimi::findings(layout, place.as_ref().map_or(Files::Deny, Place::files), request),
    };
    if request.agent.is_none() {
        let installed = [&CLAUDE, &CODEX]
            .into_iter()
            .filter(|it| it.variable.is_set() || which::which(it.command).is_ok());
        configuration.extend(installed.flat_map(|agent| stock::findings(layout, agent, files)));
    }
    match place {
        Ok(place) => configuration.extend(target::findings(&place)),
        Err(error) => configuration.push(Finding::failed("settings", &error)),
    }
    sections.insert(0, ("configuration", configuration));
    show(&sections, request.json)?;
    Ok(sections.iter().any(|(_, findings)| overall(findings) == Status::Fail).into())
}

fn overall(findings: &[Finding]) -> Status {
    findings.iter().map(|finding| finding.status).max().unwrap_or(Status::NotRun)
}

fn show(sections: &[Section], as_json: bool) -> Result<()> {
    if as_json {
        let sections = sections.iter().map(|(name, findings)| {
            (name.to_string(), json!({ "status": overall(findings), "findings": findings }))
        });
        return output::json(&sections.collect::<serde_json::Map<_, _>>());
    }
    for (name, findings) in sections.iter().filter(|(_, findings)| !findings.is_empty()) {
        data(name)?;
        for Finding { check, status, detail, fix } in findings {
            data(format!(
                "  {:10}  {check}: {detail}",
                json!(status).as_str().unwrap_or_default()
            ))?;
            fix.iter().try_for_each(|fix| data(format!("  {:10}  fix: {fix}", "")))?;
        }
    }
    Ok(())
}
