//! Claude Code and Codex.

use reach_launcher::stock::{Program, Stock};
use reach_launcher::{Files, Layout, Outcome};

use super::finding::{Finding, Status};

pub(super) fn findings(layout: &Layout, agent: &Stock, files: Files) -> Vec<Finding> {
    let program = match Program::require(agent, layout, None) {
        Ok(program) => program,
        Err(error) => return vec![Finding::failed(agent.command, &error)],
    };
    let found = format!("{} at {}", program.version, program.path.display());
    vec![match agent.has_passed(layout, &program, files) {
        true => Finding::new(agent.command, Status::Pass, format!("{found}, whose verdict is OK")),
        false => {
            Finding::new(agent.command, Status::Warn, format!("{found} has not passed the harness"))
                .with_fix(format!(
                    "run `reach --files {files} harness verify {}`; the next launch does too",
                    agent.command
                ))
        }
    }]
}

pub(super) fn live(layout: &Layout, agent: &'static Stock, files: Files) -> Finding {
    let verdict = Program::require(agent, layout, None)
        .and_then(|program| agent.verify(layout, &program, files, reach_harness::stock::verify));
    match verdict {
        Ok(it) if it.verdict == Outcome::Ok => {
            Finding::new("harness", Status::Verified, "its commands run through reach")
        }
        Ok(it) => Finding::new("harness", Status::Fail, it.cause.unwrap_or_default())
            .with_fix(agent.how_to_install()),
        Err(error) => Finding::failed("harness", &error),
    }
}
