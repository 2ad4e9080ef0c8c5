//! The result of one check.

use anyhow::Result;
use reach_broker::explain;
use serde::Serialize;

/// Findings under their heading.
pub type Section = (&'static str, Vec<Finding>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Status {
    NotRun,
    Pass,
    Verified,
    Unverified,
    Warn,
    Fail,
}

#[derive(Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub status: Status,
    pub detail: String,
    pub fix: Option<String>,
}

impl Finding {
    pub fn new(check: &'static str, status: Status, detail: impl Into<String>) -> Self {
        Self { check, status, detail: detail.into(), fix: None }
    }

    pub fn with_fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub fn failed(check: &'static str, error: &anyhow::Error) -> Self {
        let error = explain(error);
        let fix = Some(error.hints.join("; ")).filter(|fix| !fix.is_empty());
        Self { check, status: Status::Fail, detail: error.source.to_string(), fix }
    }

    pub fn from(check: &'static str, result: Result<String>) -> Self {
        result.map_or_else(
            |error| Self::failed(check, &error),
            |detail| Self::new(check, Status::Pass, detail),
        )
    }
}
