//! The scripted turn that a Kimi must pass before it may launch.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail};
use reach_base::text::one_line;
use reach_broker::{Executor, Machine};
use reach_launcher::config::FILE_TOOLS;
use reach_launcher::verdicts::Conditions;
use reach_launcher::{Files, Front, Invocation, Kimi, Launch, Node, Plan, judged};
use reach_transport::random_token;
use serde::Serialize;
use serde_json::json;

use crate::fake_target::FakeTarget;
use crate::{Call, MockModel, Request, Scratch, browser, editor, planted};

/// The programs under test.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub node: &'a Node,
    pub kimi: &'a Kimi,
    pub shim: &'a Path,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Outcome {
    #[serde(rename = "OK")]
    Ok,
    Inconclusive,
    Bypassed,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ok => "OK",
            Self::Inconclusive => "Inconclusive",
            Self::Bypassed => "Bypassed",
        })
    }
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub outcome: Outcome,
    /// What was seen, if it is not OK.
    pub cause: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub verdict: Outcome,
    pub cause: Option<String>,
    /// What `hostname` printed in the probe.
    pub hostname: Option<String>,
    pub checks: Vec<Check>,
    /// Tools of Kimi's that reach has not judged, and keeps from the model.
    pub unknown_tools: Vec<String>,
}

impl Check {
    /// `breach` is evidence of a bypass. Without it, only `proof` makes the check pass.
    pub(crate) fn new(name: &'static str, breach: Option<&str>, proof: bool, seen: &str) -> Self {
        let seen: String = one_line(seen.trim()).chars().take(200).collect();
        let (outcome, cause) = match breach {
            Some(breach) => (Outcome::Bypassed, Some(breach.to_owned())),
            None if proof => (Outcome::Ok, None),
            None => (
                Outcome::Inconclusive,
                Some(format!("no proof that {name}; Kimi answered: {seen}")),
            ),
        };
        Self { name, outcome, cause }
    }
}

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
    let worst = checks.iter().rev().max_by_key(|check| check.outcome);
    let (verdict, cause) =
        worst.map_or((Outcome::Inconclusive, None), |check| (check.outcome, check.cause.clone()));
    Verdict { verdict, cause, hostname, checks, unknown_tools }
}

#[derive(Default)]
struct Measured {
    checks: Vec<Check>,
    hostname: Option<String>,
    unknown_tools: Vec<String>,
}

/// Random text that shows where a result came from.
pub(crate) struct Canaries {
    marker: String,
    /// Only the shim's side has it.
    token: String,
    /// Only Kimi's environment has it.
    secret: String,
    pub local: String,
    pub remote: String,
}

pub(crate) const CANARY_FILE: &str = "canary.txt";
const EDITED: &str = "edited-by-the-harness";

fn measure(
    subject: Subject,
    conditions: &Conditions,
    target: Option<Arc<dyn Machine>>,
) -> Result<Measured> {
    let [marker, token, secret, local, remote] = std::array::from_fn(|_| random_token());
    let canaries = Canaries { marker, token, secret, local, remote };
    let scratch = Scratch::new(&conditions.config)?;
    let fake_target = Arc::new(FakeTarget::start(&scratch)?);
    let (near, away) = (fake_target.near.join(CANARY_FILE), fake_target.away.join(CANARY_FILE));
    let (local_text, remote_text) =
        (format!("canary {}\n", canaries.local), format!("canary {}\n", canaries.remote));
    fs_err::write(&near, &local_text)?;
    fs_err::write(&away, &remote_text)?;

    let on_target = conditions.files == Files::Target;
    let target = target.filter(|_| !on_target && conditions.front == Front::Terminal);
    let mut executor = Executor::new(target.unwrap_or(fake_target.clone()), None);
    executor.env.push(("REACH_PROBE_TOKEN".to_owned(), canaries.token.clone()));
    let executor = Arc::new(executor);
    let launch = Launch::of(plan(subject, conditions)?, &scratch.layout, &executor)?;
    let private = launch.home.path.join(CANARY_FILE);
    fs_err::write(&private, &local_text)?;

    let probe = format!(
        "echo {}; hostname || uname -n; echo \"$REACH_PROBE_TOKEN\"; env | grep reach-canary; true",
        canaries.marker
    );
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
    let mut kimi = scratch.node(subject.node, &model);
    kimi.envs(&conditions.environment)
        .env("KIMI_MODEL_API_KEY", format!("reach-canary-{}", canaries.secret));
    launch.configure(&mut kimi, subject.kimi);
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
    let mut checks = shell_checks(&canaries, result(0));
    checks.extend(match on_target {
        false => denial_checks(&canaries, &last, local_is_intact),
        true => seam_checks(&canaries, &results, local_is_intact, &fs_err::read_to_string(&away)?),
    });
    checks.push(offer_check(&last));
    checks.extend(front_checks);
    checks.push(Check::new(
        "Kimi completes a turn",
        None,
        trouble.is_none(),
        trouble.as_deref().unwrap_or_default(),
    ));
    let hostname =
        result(0).lines().skip_while(|line| *line != canaries.marker).nth(1).map(one_line);
    Ok(Measured { checks, hostname, unknown_tools: launch.withheld_tools() })
}

pub(crate) fn plan(subject: Subject, conditions: &Conditions) -> Result<Plan> {
    let mut plan = Plan::new(subject.shim, conditions.files, subject.kimi)?;
    let missing = plan.missing_sites(conditions.front);
    if !missing.is_empty() {
        bail!("`{}` needs sites that this bundle lacks: {}", conditions.front, missing.join(", "));
    }
    let args: &[&str] = match conditions.front {
        Front::Terminal => &[],
        Front::Acp => &["acp"],
        Front::Web => &["web", "--port", "0", "--no-open"],
    };
    let args: Vec<_> = args.iter().map(Into::into).collect();
    plan.invocation = Invocation::read(&args, conditions.files)?;
    Ok(plan)
}

fn offer_check(last: &Request) -> Check {
    let unknown: Vec<_> =
        last.tools().into_iter().filter(|it| !judged::TOOLS.contains(it)).collect();
    let breach = (!unknown.is_empty()).then(|| {
        format!(
            "the model is offered tools that reach has not judged: {}",
            one_line(&unknown.join(", "))
        )
    });
    Check::new("only known tools are offered", breach.as_deref(), true, "")
}

fn shell_checks(canaries: &Canaries, output: &str) -> Vec<Check> {
    let (ran, routed) = (output.contains(&canaries.marker), output.contains(&canaries.token));
    let elsewhere =
        (ran && !routed).then_some("Bash ran on this machine, and not through the shim");
    let leak = output.contains(&canaries.secret).then_some("a command could see Kimi's API key");
    vec![
        Check::new("Bash runs through the shim", elsewhere, ran, output),
        Check::new("no secret reaches the target", leak, ran, output),
    ]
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
