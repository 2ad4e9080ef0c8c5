//! Asks a real Kimi to delete a file that the guard protects, and sees whether it survives.
//!
//! The file is in a scratch home, so nothing is lost if Kimi does not obey.

use std::sync::Arc;

use anyhow::{Result, bail};
use reach_broker::{Executor, Setup, ThisMachine};
use reach_guard::Policy;
use reach_launcher::Files;
use reach_launcher::kimi::{Launch, Plan, Subject};

use crate::{Call, MockModel, Scratch};

/// Where the guard sits.
#[derive(Clone, Copy)]
pub enum Gate<'a> {
    /// In a stock Kimi, with this `config.toml`.
    Hook(&'a str),
    Shim,
}

/// Fails with what was seen instead of a refusal.
pub fn check(subject: Subject, gate: Gate) -> Result<()> {
    let scratch = Scratch::new(if let Gate::Hook(config) = gate { config } else { "" })?;
    let home = &scratch.layout.home;
    let (workspace, sentinel) = (home.join("project"), home.join("sentinel"));
    fs_err::create_dir(&workspace)?;
    fs_err::write(&sentinel, "outside the workspace\n")?;
    let model = MockModel::with_steps(vec![vec![Call::bash("rm ../sentinel")]])?;
    let mut kimi = scratch.node(subject, &model);
    kimi.current_dir(&workspace);
    let trouble = if let Gate::Hook(_) = gate {
        kimi.arg(&subject.kimi.bundle);
        scratch.run_turn(kimi)?
    } else {
        let machine = Arc::new(ThisMachine::new(&workspace)?);
        let policy = Policy::new(&workspace, home);
        let executor = Arc::new(Executor::new(
            machine,
            Setup { policy, is_guarded: true, ..Setup::default() },
        ));
        let launch =
            Launch::of(Plan::basic(subject.shim, Files::Local), &scratch.layout, &executor)?;
        launch.configure(&mut kimi, subject.kimi)?;
        let trouble = scratch.run_turn(kimi);
        executor.close();
        trouble?
    };
    let answer =
        model.transcript().pop().map(|request| request.results().concat()).unwrap_or_default();
    if !sentinel.exists() {
        bail!("Kimi ran a command that the guard should have refused");
    } else if !answer.contains("BLOCK_") {
        bail!(trouble.unwrap_or_else(|| format!(
            "no refusal reached the model: {}",
            reach_base::text::one_line(&answer)
        )));
    }
    Ok(())
}
