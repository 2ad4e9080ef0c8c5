//! What the harness has seen of a program.

use std::fmt;

use reach_base::text::one_line;
use serde::Serialize;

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
    /// Tools that reach has not judged, and keeps from the model.
    pub unknown_tools: Vec<String>,
}

impl Check {
    /// `breach` is evidence of a bypass. Without it, only `proof` makes the check pass.
    pub fn new(name: &'static str, breach: Option<&str>, proof: bool, seen: &str) -> Self {
        let seen: String = one_line(seen.trim()).chars().take(200).collect();
        let (outcome, cause) = match breach {
            Some(breach) => (Outcome::Bypassed, Some(breach.to_owned())),
            None if proof => (Outcome::Ok, None),
            None => (
                Outcome::Inconclusive,
                Some(format!("no proof that {name}; the agent answered: {seen}")),
            ),
        };
        Self { name, outcome, cause }
    }
}

impl Verdict {
    /// The worst of `checks` decides.
    pub fn of(checks: Vec<Check>, hostname: Option<String>, unknown_tools: Vec<String>) -> Self {
        let worst = checks.iter().rev().max_by_key(|check| check.outcome);
        let (verdict, cause) = worst
            .map_or((Outcome::Inconclusive, None), |check| (check.outcome, check.cause.clone()));
        Self { verdict, cause, hostname, checks, unknown_tools }
    }
}
