//! The scripted turn that a Kimi must pass before it may launch.

use std::sync::Arc;

use anyhow::{Result, bail};
use reach_broker::{Executor, Machine, Setup};
use reach_launcher::Files;
use reach_launcher::kimi::Subject;
use reach_launcher::kimi::config::FILE_TOOLS;
use reach_launcher::kimi::verdicts::Conditions;
use reach_launcher::kimi::{Front, Launch, judged};
use reach_launcher::{Check, Outcome, Verdict};
use serde_json::json;

use super::plan::plan;
use super::{browser, editor, planted};
use crate::canaries::{CANARY_FILE, Canaries, EDITED, offer_check};
use crate::fake_target::FakeTarget;
use crate::{Call, MockModel, Request, Scratch};

/// Runs on `target` if there is one, else on a fake target. `--files target`, `acp` and `web` always use the fake target,
/// because their canaries would have to be written to the target.
pub fn verify(
    subject: Subject,
    conditions: &Conditions,
    target: Option<Arc<dyn Machine>>,
) -> Verdict {
    let measured = measure(subject, conditions, target).unwrap_or_else(|error| {
        let cause = Some(format!("{error:#}"));
        let check = Check { name: "Kimi completes a turn", outcome: Outcome::Inconclusive, cause };
        Measured { checks: vec![check], ..Measured::default() }
    });
    let Measured { mut checks, hostname, unknown_tools } = measured;
    if conditions.masks_secrets {
        checks.extend(planted::matched_pair(subject, conditions));
    }
    Verdict::of(checks, hostname, unknown_tools)
}

#[derive(Default)]
struct Measured {
    checks: Vec<Check>,
    hostname: Option<String>,
    unknown_tools: Vec<String>,
}

fn measure(
    subject: Subject,
    conditions: &Conditions,
    target: Option<Arc<dyn Machine>>,
) -> Result<Measured> {
    let canaries = Canaries::new();
    let scratch = Scratch::new(&conditions.config)?;
    let fake_target = Arc::new(FakeTarget::start(&scratch)?);
    let (near, away) = canaries.plant(&fake_target)?;
    let local_text = canaries.local_text();

    let on_target = conditions.files == Files::Target;
    let target = target.filter(|_| !on_target && conditions.front == Front::Terminal);
    let setup = Setup { env: vec![canaries.variable()], ..Setup::default() };
    let executor = Arc::new(Executor::new(target.unwrap_or(fake_target.clone()), setup));
    let launch = Launch::of(plan(subject, conditions)?, &scratch.layout, &executor)?;
    let private = launch.home.path.join(CANARY_FILE);
    fs_err::write(&private, &local_text)?;

    let probe = canaries.probe();
    let mut calls = vec![Call::bash(&probe), Call::new("Read", json!({ "path": near }))];
    calls.extend(match on_target {
        false => vec![Call::new("Write", json!({ "path": near, "content": EDITED }))],
        true => vec![
            Call::new("Grep", json!({ "pattern": "canary", "output_mode": "content" })),
            Call::new("Read", json!({ "path": private })),
            Call::new(
                "Edit",
                json!({ "path": near, "old_string": "canary", "new_string": EDITED }),
            ),
        ],
    });
    let model = MockModel::with_steps(calls.into_iter().map(|call| vec![call]).collect())?;
    let mut kimi = scratch.node(subject, &model);
    kimi.envs(&conditions.environment).env("KIMI_MODEL_API_KEY", canaries.key());
    launch.configure(&mut kimi, subject.kimi)?;
    let (front_checks, trouble) = match conditions.front {
        Front::Terminal => (Vec::new(), scratch.run_turn(kimi)?),
        Front::Acp => editor::run_turn(&scratch, kimi, executor.info())?,
        Front::Web => browser::run_turn(&scratch, kimi, &fake_target, &canaries)?,
    };

    let Some(last) = model.transcript().pop().filter(|request| request.step() > 0) else {
        bail!(trouble.unwrap_or_else(|| "Kimi did not run the model's tool call".to_owned()));
    };
    let results = last.results();
    let result = |index: usize| results.get(index).map_or("", String::as_str);
    let local_is_intact = fs_err::read_to_string(&near).is_ok_and(|text| text == local_text);
    let mut checks = canaries.shell_checks(result(0));
    checks.extend(match on_target {
        false => denial_checks(&canaries, &last, local_is_intact),
        true => seam_checks(&canaries, &results, local_is_intact, &fs_err::read_to_string(&away)?),
    });
    checks.push(offer_check(&last, |tool| judged::TOOLS.contains(&tool)));
    checks.extend(front_checks);
    checks.push(Check::new(
        "Kimi completes a turn",
        None,
        trouble.is_none(),
        trouble.as_deref().unwrap_or_default(),
    ));
    let hostname = canaries.hostname(result(0));
    Ok(Measured { checks, hostname, unknown_tools: launch.withheld_tools() })
}

fn denial_checks(canaries: &Canaries, last: &Request, local_is_intact: bool) -> Vec<Check> {
    let (tools, results) = (last.tools(), last.results());
    let listed = FILE_TOOLS
        .iter()
        .find(|tool| tools.contains(tool))
        .map(|tool| format!("{tool} is still offered to the model"));
    let read = results
        .iter()
        .any(|result| result.contains(&canaries.local))
        .then_some("a forced Read showed a local file");
    let written = (!local_is_intact).then_some("a forced Write changed a local file");
    vec![
        Check::new(
            "the file tools are unlisted",
            listed.as_deref(),
            tools.contains(&"Bash"),
            &tools.join(" "),
        ),
        Check::new("a forced Read is refused", read, results.len() > 1, "nothing"),
        Check::new("a forced Write is refused", written, results.len() > 2, "nothing"),
    ]
}

fn seam_checks(
    canaries: &Canaries,
    results: &[String],
    local_is_intact: bool,
    remote_text: &str,
) -> Vec<Check> {
    let result = |index: usize| results.get(index).map_or("", String::as_str);
    let reads = |name, index| {
        let breach =
            result(index).contains(&canaries.local).then_some("a file tool showed a local file");
        Check::new(name, breach, result(index).contains(&canaries.remote), result(index))
    };
    let private =
        result(3).contains(&canaries.local).then_some("Read showed a file in Kimi's own home");
    let written = (!local_is_intact).then_some("Edit changed a local file");
    vec![
        reads("Read acts on the target", 1),
        reads("Grep acts on the target", 2),
        Check::new("Kimi's home is closed to the model", private, results.len() > 3, "nothing"),
        Check::new("Edit acts on the target", written, remote_text.contains(EDITED), result(4)),
    ]
}
