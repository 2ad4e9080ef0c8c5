//! How the harness launches a Kimi.

use anyhow::{Result, bail};
use reach_launcher::kimi::verdicts::Conditions;
use reach_launcher::kimi::{Front, Invocation, Plan, Subject};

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
