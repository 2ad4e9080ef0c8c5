//! `doctor`. It keeps apart what is configured, what works when tried here, and what a real Kimi
//! has been seen to obey, because Kimi accepts settings that it then ignores.

mod hook;
mod stock;
mod target;
mod verified;

use anyhow::Result;
use reach_broker::explain;
use reach_harness::kimi::sentinel::{self, Gate};
use reach_launcher::kimi::Subject;
use reach_launcher::kimi::verdicts::{self, Conditions};
use reach_launcher::kimi::{Kimi, Node, install};
use reach_launcher::{Files, Layout, Shell};
use serde::Serialize;
use serde_json::json;

use crate::cli::{Agent, DoctorRequest};
use crate::output::{self, data};
use crate::place::Place;
use hook::InstalledHook;
use reach_launcher::claude::CLAUDE;
use reach_launcher::codex::CODEX;
pub use verified::Verified;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Status {
    NotRun,
    Pass,
    Verified,
    Unverified,
    Warn,
    Fail,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    detail: String,
    fix: Option<String>,
}

impl Finding {
    fn new(check: &'static str, status: Status, detail: impl Into<String>) -> Self {
        Self { check, status, detail: detail.into(), fix: None }
    }

    fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    fn failed(check: &'static str, error: &anyhow::Error) -> Self {
        let error = explain(error);
        let fix = Some(error.hints.join("; ")).filter(|fix| !fix.is_empty());
        Self { check, status: Status::Fail, detail: error.source.to_string(), fix }
    }

    fn from(check: &'static str, result: Result<String>) -> Self {
        result.map_or_else(
            |error| Self::failed(check, &error),
            |detail| Self::new(check, Status::Pass, detail),
        )
    }
}

/// Installs nothing, and changes nothing but the record of what was verified.
pub fn run(layout: &Layout, place: Result<Place>, request: &DoctorRequest) -> Result<u8> {
    let files = place.as_ref().map_or(Files::Deny, |place| place.settings.files());
    let of_place = |place: Result<Place>| {
        place.map_or_else(
            |error| vec![Finding::failed("settings", &error)],
            |place| target::findings(&place),
        )
    };
    if let Some(agent) = request.agent.and_then(Agent::stock) {
        let configuration =
            stock::findings(layout, agent, files).into_iter().chain(of_place(place)).collect();
        let interception =
            Vec::from_iter(request.live_sentinel.then(|| stock::live(layout, agent, files)));
        return conclude(
            &[("configuration", configuration), ("host_interception", interception)],
            request.json,
        );
    }
    let (node, kimi) = (Node::find(layout), Kimi::find(layout));
    let hook = InstalledHook::find(layout);
    let mut configuration = programs(layout, &node, &kimi);
    let (node, kimi) = (node.ok().flatten(), kimi.ok().flatten());
    if let (Some(node), Some(kimi), Ok(_)) = (&node, &kimi, &hook) {
        configuration.push(verdict(
            layout,
            node,
            kimi,
            place.as_ref().map_or(Files::Deny, Place::files),
        ));
    }
    configuration.extend(hook::configuration(&hook, request.probe));
    if request.agent.is_none() {
        let installed = [&CLAUDE, &CODEX]
            .into_iter()
            .filter(|it| it.variable.is_set() || which::which(it.command).is_ok());
        configuration.extend(installed.flat_map(|agent| stock::findings(layout, agent, files)));
    }
    configuration.extend(of_place(place));

    let hook = hook.ok().flatten();
    let local_probe = if request.probe { hook::probe(hook.as_ref()) } else { Vec::new() };
    // A hook is for the user's own Kimi, unless they name another.
    let own =
        || hook.as_ref().filter(|_| layout.kimi_binary.is_none()).and_then(|_| Kimi::on_path());
    let watched = own().or_else(|| kimi.clone());
    // Before the sentinel, whose success is the new baseline.
    let drift = if request.check_drift {
        verified::drift(layout, kimi.as_ref().or(watched.as_ref()))
    } else {
        Vec::new()
    };
    let interception = match request.live_sentinel {
        true => live_sentinel(layout, node.as_ref(), watched.as_ref(), hook.as_ref()),
        false => verified::interception(layout, watched.as_ref()),
    };
    let sections = [
        ("configuration", configuration),
        ("local_probe", local_probe),
        ("host_interception", vec![interception]),
        ("drift", drift),
    ];
    conclude(&sections, request.json)
}

/// Returns the exit status.
fn conclude(sections: &[(&str, Vec<Finding>)], as_json: bool) -> Result<u8> {
    show(sections, as_json)?;
    Ok(sections.iter().any(|(_, findings)| overall(findings) == Status::Fail).into())
}

fn overall(findings: &[Finding]) -> Status {
    findings.iter().map(|finding| finding.status).max().unwrap_or(Status::NotRun)
}

fn show(sections: &[(&str, Vec<Finding>)], as_json: bool) -> Result<()> {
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

fn programs(
    layout: &Layout,
    node: &Result<Option<Node>>,
    kimi: &Result<Option<Kimi>>,
) -> Vec<Finding> {
    let missing = |check, detail| {
        Finding::new(check, Status::Warn, detail)
            .with_fix("`reach install kimi` sets it up, as does the first `reach kimi`")
    };
    let mut findings =
        vec![Finding::from("shim", Shell::find_shim().map(|shim| shim.display().to_string()))];
    findings.push(match node {
        Ok(Some(node)) => Finding::new(
            "node",
            Status::Pass,
            format!("{} at {}", node.version, node.path.display()),
        ),
        Ok(None) => missing("node", "there is no Node 22.19 or later"),
        Err(error) => Finding::failed("node", error),
    });
    match kimi {
        Ok(Some(kimi)) => {
            let managed: Vec<_> =
                install::installed(layout).iter().map(ToString::to_string).collect();
            let managed = if managed.is_empty() {
                String::new()
            } else {
                format!(" (managed: {})", managed.join(", "))
            };
            findings.push(Finding::new(
                "kimi",
                Status::Pass,
                format!("{} at {}{managed}", kimi.version, kimi.bundle.display()),
            ));
            let patch =
                kimi.require_patch().map(|report| match report.missing_for_files.is_empty() {
                    true => "patched, for both file modes".to_owned(),
                    false => "patched, but without the sites for --files target".to_owned(),
                });
            findings.push(Finding::from("patch", patch));
        }
        Ok(None) => findings.push(missing("kimi", "there is no managed or patched Kimi")),
        Err(error) => findings.push(Finding::failed("kimi", error)),
    }
    findings
}

fn verdict(layout: &Layout, node: &Node, kimi: &Kimi, files: Files) -> Finding {
    match Conditions::new(layout, node, files) {
        Ok(conditions) if verdicts::has_passed(layout, kimi, &conditions) => Finding::new(
            "verdict",
            Status::Pass,
            format!("OK for this bundle, with --files {}", conditions.files),
        ),
        Ok(conditions) => Finding::new(
            "verdict",
            Status::Warn,
            "this bundle has not passed the harness with these settings",
        )
        .with_fix(format!(
            "run `reach --files {} harness verify kimi`; the next launch does too",
            conditions.files
        )),
        Err(error) => Finding::failed("verdict", &error),
    }
}

fn live_sentinel(
    layout: &Layout,
    node: Option<&Node>,
    kimi: Option<&Kimi>,
    hook: Option<&InstalledHook>,
) -> Finding {
    let (Some(node), Some(kimi), Ok(shim)) = (node, kimi, Shell::find_shim()) else {
        return Finding::new("sentinel", Status::Fail, "it needs Node, Kimi and the shim")
            .with_fix("run `reach install kimi`");
    };
    let config = hook.map(InstalledHook::config_for_sentinel);
    let gate = config.as_deref().map_or(Gate::Shim, Gate::Hook);
    let seen = sentinel::check(Subject { layout, node, kimi, shim: &shim }, gate);
    let recorded = Verified::note_sentinel(
        layout,
        kimi,
        seen.is_ok().then_some(if hook.is_some() { "hook" } else { "shim" }),
    );
    match seen.and(recorded) {
        Ok(()) => verified::interception(layout, Some(kimi)),
        Err(error) => Finding::failed("sentinel", &error)
            .with_fix("correct the findings above; `reach guard install kimi` rewrites the hook"),
    }
}
