use std::io::{stdin, stdout};

use anyhow::Result;

use super::acp::Bridge;
use super::verdicts::{self, Conditions};
use super::{Front, Invocation, Kimi, Launch, Plan, Toolchain, install, note_unknown_tools};
use crate::{Agent, Files, Prepared, Shell, Stage, note};

pub struct KimiCode<'a> {
    pub invocation: Invocation,
    pub tools: Toolchain<'a>,
}

pub struct Found {
    kimi: Kimi,
    plan: Plan,
    conditions: Conditions,
}

impl Agent for KimiCode<'_> {
    type Program = Found;

    fn find(&self, stage: &Stage) -> Result<Found> {
        let (tools, files) = (&self.tools, stage.files);
        let kimi = install::bring_up_to_date(stage.layout, tools.find_or_install()?, &|kimi| {
            tools.require_pass(kimi, &tools.conditions(files, Front::Terminal)?)
        });
        let plan = Plan::new(&Shell::find_shim()?, files, &kimi)?;
        let mut conditions = tools.conditions(files, self.invocation.front)?;
        conditions.masks_secrets = stage.executor.masking().is_some();
        conditions.masks_local_files = conditions.masks_secrets && plan.can_mask_local_files();
        Ok(Found { kimi, plan, conditions })
    }

    fn verify(&self, Found { kimi, conditions, .. }: &Found, _: &Stage) -> Result<()> {
        self.tools.require_pass(kimi, conditions)
    }

    fn prepare(&self, found: &Found, stage: &Stage) -> Result<Prepared> {
        let (kimi, mut plan) = (&found.kimi, found.plan.clone());
        note_limits(found, stage);
        // Kimi's own advice, `kimi -r`, would look in the user's home and not in this one.
        let resume = (!plan.tells_how_to_resume()).then_some("--continue");
        plan.invocation = self.invocation.clone();
        plan.command = Some(stage.command.clone());
        plan.operator = Some(stage.operator.clone());
        let launch = Launch::of(plan, stage.layout, stage.executor)?;
        let mut remarks = launch.omissions.clone();
        let missing = Vec::from_iter(launch.missing_features(kimi).iter().map(ToString::to_string));
        if !missing.is_empty() {
            remarks.push(format!(
                "this Kimi goes without {}; `reach install kimi` sets up one that has it all",
                missing.join(", ")
            ));
        }
        let mut command = self.tools.node.command(stage.layout);
        launch.configure(&mut command, kimi)?;
        let connect_editor =
            || Bridge::start(&mut command, stage.executor.info(), stdin(), stdout());
        let bridge = (self.invocation.front == Front::Acp).then(connect_editor).transpose()?;
        let finish = move |command| {
            // Else the closure would hold only the home, and the services would end now.
            let launch = launch;
            if let Some(bridge) = bridge {
                bridge.finish(command);
            }
            if let Err(error) = launch.home.keep_changes() {
                note(format!(
                    "settings that Kimi saved are not yet kept for other targets: {error:#}"
                ));
            }
        };
        Ok(Prepared { command, remarks, resume, finish: Box::new(finish) })
    }
}

fn note_limits(Found { kimi, conditions, .. }: &Found, stage: &Stage) {
    if stage.files == Files::Deny {
        note(
            "Kimi's file tools and plan mode are off; `--files target` lets them act on the target",
        );
    }
    if stage.files != Files::Local {
        return note_unknown_tools(&verdicts::unknown_tools(stage.layout, kimi, conditions));
    }
    if conditions.masks_secrets && !conditions.masks_local_files {
        note(
            "with this Kimi, secrets are masked in commands' output, but not in its own file tools",
        );
    }
    if stage.executor.confinement().is_some_and(|it| !it.has_exceptions()) {
        note(
            "without a target, Kimi's own file tools are outside the boundary; `reach local://$PWD` puts them inside",
        );
    }
}
