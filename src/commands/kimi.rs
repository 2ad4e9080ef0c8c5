//! `kimi`, `harness verify kimi`, `patch`, `install` and `uninstall`.

use std::ffi::OsString;
use std::path::Path;

use anyhow::Result;
use reach_broker::hinted;
use reach_launcher::kimi::verdicts::Conditions;
use reach_launcher::kimi::{
    Front, Invocation, Kimi, KimiCode, Node, Subject, Toolchain, install, note_unknown_tools,
    require_sites,
};
use reach_launcher::{Files, Layout, Outcome, Verdict, supervise};
use semver::Version;
use serde_json::json;

use super::agent;
use super::doctor::kimi::Verified;
use crate::output::{data, note};
use crate::place::{Place, Stay};

fn toolchain(layout: &Layout) -> Result<Toolchain<'_>> {
    Toolchain::new(layout, |subject: Subject, conditions: &Conditions| {
        noted(subject.layout, subject.kimi, reach_harness::kimi::verify(subject, conditions, None))
    })
}

/// `doctor` measures drift from the last pass.
fn noted(layout: &Layout, kimi: &Kimi, verdict: Verdict) -> Verdict {
    if verdict.verdict == Outcome::Ok
        && let Err(error) = Verified::note_pass(layout, kimi)
    {
        note(format!("{error:#}"));
    }
    verdict
}

pub fn launch(place: &Place, args: &[OsString]) -> Result<u8> {
    if matches!(args, [flag] if flag == "--help" || flag == "-h") {
        return help(&place.layout);
    }
    let invocation = Invocation::read(args, place.files())?;
    note(format!("on {}", place.describe()));
    agent::launch(place, "kimi", &KimiCode { invocation, tools: toolchain(&place.layout)? })
}

/// reach's help for this command, then Kimi's own if it is installed.
fn help(layout: &Layout) -> Result<u8> {
    super::manual::help_of("kimi")?;
    match (Node::find(layout), Kimi::find(layout)) {
        (Ok(Some(node)), Ok(Some(kimi))) => {
            supervise(node.command(layout).arg(kimi.bundle).arg("--help"))
        }
        _ => Ok(0),
    }
}

pub fn front(acp: bool, web: bool) -> Front {
    match (acp, web) {
        (true, _) => Front::Acp,
        (_, true) => Front::Web,
        _ => Front::Terminal,
    }
}

pub fn verify(place: &Place, binary: Option<&Path>, front: Front, as_json: bool) -> Result<u8> {
    let place = &place.for_a_model();
    let tools = toolchain(&place.layout)?;
    let kimi = binary.map_or_else(|| tools.find_or_install(), Kimi::at)?;
    let mut conditions = tools.conditions(place.settings.files(), front)?;
    conditions.masks_secrets = place.settings.masks_secrets();
    let open =
        (place.target.is_some() && conditions.files == Files::Deny && front == Front::Terminal)
            .then(|| place.open(Stay::OneCommand))
            .transpose()?;
    let against = open
        .as_ref()
        .map_or_else(|| "a fake target on this machine".to_owned(), |_| place.describe());
    note(format!(
        "verifying Kimi {} against {against}, with --files {}",
        kimi.version, conditions.files
    ));
    let (mut verdict, sites) = std::thread::scope(|scope| {
        let sites = scope.spawn(|| require_sites(&kimi, conditions.files));
        let target = open.as_ref().map(|open| open.executor.shared_machine());
        (
            reach_harness::kimi::verify(tools.subject(&kimi), &conditions, target),
            sites.join().unwrap_or(Ok(())),
        )
    });
    if let Err(error) = sites {
        // Whatever a wrapper script did this time, its hash says nothing about the Kimi behind it.
        verdict.verdict = verdict.verdict.max(Outcome::Inconclusive);
        verdict.cause =
            Some(verdict.cause.map_or(format!("{error:#}"), |cause| format!("{cause}\n{error:#}")));
    }
    let verdict = noted(&place.layout, &kimi, verdict);
    tools.record(&kimi, &conditions, &verdict)?;
    note_unknown_tools(&verdict.unknown_tools);
    let facts = json!({
        "version": kimi.version,
        "sha256": kimi.sha256,
        "binary": kimi.bundle.to_string_lossy(),
        "files": conditions.files,
        "front": front,
        "secrets": place.settings.secrets(),
    });
    agent::show_verdict(&verdict, &format!("Kimi {}", kimi.version), as_json.then_some(facts))
}

pub fn patch(bundle: &Path, only_check: bool) -> Result<u8> {
    let report =
        if only_check { reach_patcher::inspect(bundle) } else { reach_patcher::patch(bundle) };
    let report = match report {
        Err(error @ reach_patcher::Error::Unsupported { .. }) => {
            if only_check {
                data("unsupported")?;
            }
            return Err(hinted(
                error,
                "name `dist/main.mjs` of the npm package, or let `reach install kimi` set one up",
            ));
        }
        report => report?,
    };
    data(match (only_check, report.unpatched) {
        (true, 0) => "patched".to_owned(),
        (true, _) => "unpatched".to_owned(),
        (false, 0) => "already patched".to_owned(),
        (false, sites) => format!("patched {sites} sites (shell probes: {})", report.shell_probes),
    })?;
    if !report.missing_for_files.is_empty() {
        note(format!(
            "--files target needs sites that this bundle lacks: {}",
            report.missing_for_files.join(", ")
        ));
    }
    Ok((only_check && report.unpatched > 0).into())
}

pub fn install(layout: &Layout, version: Option<&Version>) -> Result<u8> {
    let version = toolchain(layout)?.install(version)?;
    data(format!(
        "Kimi {version} is installed, patched and verified: {}",
        install::binary(layout, &version).display()
    ))?;
    if let Some(newest) = install::installed(layout).pop().filter(|newest| *newest > version) {
        note(format!(
            "`reach kimi` starts {newest}, the newest; `reach uninstall kimi --version {newest}` removes that"
        ));
    }
    Ok(0)
}

pub fn uninstall(layout: &Layout, version: Option<&Version>) -> Result<u8> {
    let removed = install::uninstall(layout, version)?;
    removed.iter().try_for_each(|version| data(format!("removed Kimi {version}")))?;
    match (version, removed.is_empty()) {
        (Some(version), true) => {
            return Err(hinted(
                format!("Kimi {version} is not installed"),
                "`reach doctor` lists the versions that are",
            ));
        }
        (None, true) => note("no managed Kimi is installed"),
        _ => {}
    }
    Ok(0)
}
