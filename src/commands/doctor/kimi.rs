//! Checks of Kimi. They keep apart what is configured, what works when tried here, and what a real
//! Kimi has been seen to obey, because Kimi accepts settings that it then ignores.

mod hook;
mod verified;

use anyhow::Result;
use reach_harness::kimi::sentinel::{self, Gate};
use reach_launcher::kimi::verdicts::{self, Conditions};
use reach_launcher::kimi::{Kimi, Node, Subject, install};
use reach_launcher::{Files, Layout, Shell};

use super::finding::{Finding, Section, Status};
use crate::cli::DoctorRequest;
use hook::InstalledHook;
pub use verified::Verified;

/// The findings on its configuration, and the sections that follow those.
pub fn findings(
    layout: &Layout,
    files: Files,
    request: &DoctorRequest,
) -> (Vec<Finding>, Vec<Section>) {
    let (node, kimi) = (Node::find(layout), Kimi::find(layout));
    let hook = InstalledHook::find(layout);
    let mut configuration = programs(layout, &node, &kimi);
    let (node, kimi) = (node.ok().flatten(), kimi.ok().flatten());
    if let (Some(node), Some(kimi), Ok(_)) = (&node, &kimi, &hook) {
        configuration.push(verdict(layout, node, kimi, files));
    }
    configuration.extend(hook::configuration(&hook, request.probe));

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
    let sections = vec![
        ("local_probe", local_probe),
        ("host_interception", vec![interception]),
        ("drift", drift),
    ];
    (configuration, sections)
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
