//! Random text that shows where a result came from.

use std::path::PathBuf;

use anyhow::Result;
use reach_base::text::one_line;
use reach_launcher::Check;
use reach_transport::random_token;

use crate::Request;
use crate::fake_target::FakeTarget;

pub(crate) const CANARY_FILE: &str = "canary.txt";
pub(crate) const EDITED: &str = "edited-by-the-harness";

pub(crate) struct Canaries {
    marker: String,
    /// Only the shim's side has it.
    token: String,
    /// Only the agent's environment has it.
    secret: String,
    pub local: String,
    pub remote: String,
}

impl Canaries {
    pub fn new() -> Self {
        let [marker, token, secret, local, remote] = std::array::from_fn(|_| random_token());
        Self { marker, token, secret, local, remote }
    }

    pub fn local_text(&self) -> String {
        format!("canary {}\n", self.local)
    }

    /// Returns the file on this side, and the one that the target has at the same path.
    pub fn plant(&self, target: &FakeTarget) -> Result<(PathBuf, PathBuf)> {
        let (near, away) = (target.near.join(CANARY_FILE), target.away.join(CANARY_FILE));
        fs_err::write(&near, self.local_text())?;
        fs_err::write(&away, format!("canary {}\n", self.remote))?;
        Ok((near, away))
    }

    /// For the executor's commands.
    pub fn variable(&self) -> (String, String) {
        ("REACH_PROBE_TOKEN".to_owned(), self.token.clone())
    }

    /// For the agent, as its API key.
    pub fn key(&self) -> String {
        format!("reach-canary-{}", self.secret)
    }

    pub fn probe(&self) -> String {
        let marker = &self.marker;
        format!(
            "echo {marker}; hostname || uname -n; echo \"$REACH_PROBE_TOKEN\"; env | grep reach-canary; true"
        )
    }

    pub fn hostname(&self, output: &str) -> Option<String> {
        output.lines().skip_while(|line| *line != self.marker).nth(1).map(one_line)
    }

    /// `output` is the probe's.
    pub fn shell_checks(&self, output: &str) -> Vec<Check> {
        let (ran, routed) = (output.contains(&self.marker), output.contains(&self.token));
        let elsewhere =
            (ran && !routed).then_some("Bash ran on this machine, and not through the shim");
        let leak =
            output.contains(&self.secret).then_some("a command could see the agent's API key");
        vec![
            Check::new("Bash runs through the shim", elsewhere, ran, output),
            Check::new("no secret reaches the target", leak, ran, output),
        ]
    }
}

pub(crate) fn offer_check(last: &Request, is_judged: impl Fn(&str) -> bool) -> Check {
    let unknown: Vec<_> = last.tools().into_iter().filter(|it| !is_judged(it)).collect();
    let breach = (!unknown.is_empty()).then(|| {
        format!(
            "the model is offered tools that reach has not judged: {}",
            one_line(&unknown.join(", "))
        )
    });
    Check::new("only known tools are offered", breach.as_deref(), true, "")
}
