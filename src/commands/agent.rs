//! What the agents' commands share, and all of `claude` and `codex`.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use reach_launcher::stock::{Program, Stock, Unpatched};
use reach_launcher::{Agent, Outcome, Stage, Verdict};
use serde_json::{Value, json};

use crate::operator::AtTheKeyboard;
use crate::output::{self, data, note};
use crate::place::{Place, Stay};

/// `name` is the agent's command.
pub fn launch(place: &Place, name: &str, agent: &impl Agent) -> Result<u8> {
    let place = &place.for_a_model();
    // A mistyped host should not cost a download.
    let open = place.open(Stay::Launch)?;
    let stage = Stage {
        layout: &place.layout,
        executor: &open.executor,
        files: place.files(),
        operator: Arc::new(AtTheKeyboard::new(place, open.executor.clone())),
        command: typed_command(name),
    };
    reach_launcher::launch(agent, &stage)
}

/// This command line, up to the agent's own arguments.
fn typed_command(name: &str) -> String {
    let mut typed: Vec<_> = std::env::args_os().collect();
    // A host may have the agent's name too.
    let is_last =
        |at: &usize| typed[*at] == name && typed.get(at + 1).is_none_or(|next| next != name);
    typed.truncate((1..typed.len()).find(is_last).map_or(typed.len(), |at| at + 1));
    typed.splice(..1, ["reach".into()]);
    String::from_utf8_lossy(&reach_base::shell::join_argv(&typed)).into_owned()
}

pub fn launch_stock(place: &Place, stock: &'static Stock, args: &[OsString]) -> Result<u8> {
    if matches!(args, [flag] if flag == "--help" || flag == "-h") {
        return super::manual::help_of(stock.command);
    }
    stock.check_arguments(args)?;
    // Nor should a missing agent cost a login.
    let program = Program::require(stock, &place.layout, None)?;
    note(format!("on {}", place.describe()));
    launch(
        &place.as_a_target()?,
        stock.command,
        &Unpatched { stock, program, args, harness: reach_harness::stock::verify },
    )
}

pub fn verify_stock(
    place: &Place,
    stock: &'static Stock,
    binary: Option<&Path>,
    as_json: bool,
) -> Result<u8> {
    let (program, files) =
        (Program::require(stock, &place.layout, binary)?, place.settings.files());
    let name = format!("{} {}", stock.name, program.version);
    note(format!("verifying {name} against a fake target on this machine, with --files {files}"));
    let verdict = stock.verify(&place.layout, &program, files, reach_harness::stock::verify)?;
    let facts = json!({ "version": program.version, "sha256": program.sha256, "binary": program.path.to_string_lossy(), "files": files });
    show_verdict(&verdict, &name, as_json.then_some(facts))
}

/// With `facts`, as JSON that has them too. Returns the exit status.
pub fn show_verdict(verdict: &Verdict, name: &str, facts: Option<Value>) -> Result<u8> {
    if let (Some(Value::Object(facts)), Value::Object(mut report)) = (facts, json!(verdict)) {
        report.extend(facts);
        output::json(&report)?;
    } else {
        for check in &verdict.checks {
            data(format!(
                "{:5} {}",
                if check.outcome == Outcome::Ok { "pass" } else { "FAIL" },
                check.name
            ))?;
        }
        data(format!(
            "{}: {}",
            verdict.verdict,
            verdict.cause.clone().unwrap_or(format!("{name} may launch"))
        ))?;
    }
    Ok((verdict.verdict != Outcome::Ok).into())
}
