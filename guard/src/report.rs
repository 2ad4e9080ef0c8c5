use std::fmt;

use serde::{Deserialize, Serialize};

use crate::reason::{self, Reason};
use crate::{Policy, quote};

/// The report line that means: the armed folder is gone, nothing ran and nothing was printed.
pub const UNARMED: &[u8] = b"UNARMED";

/// What the guard does about a line, from the mildest to the strictest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Decision {
    Allow,
    Relocate,
    Snapshot,
    Ask,
    Block,
}

impl Decision {
    const ALL: [Self; 5] = [Self::Allow, Self::Relocate, Self::Snapshot, Self::Ask, Self::Block];

    pub fn is_refusal(self) -> bool {
        self >= Self::Ask
    }

    fn name(self) -> &'static str {
        match self {
            Self::Allow => "ALLOW",
            Self::Relocate => "RELOCATE",
            Self::Snapshot => "SNAPSHOT",
            Self::Ask => "ASK",
            Self::Block => "BLOCK",
        }
    }
}

impl fmt::Display for Decision {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

/// The outcome for one line.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Report {
    pub decision: Decision,
    /// A stable reason code, which starts with the decision.
    pub code: String,
    /// The entry that undoes the line.
    pub transaction: Option<String>,
    /// The store has grown or aged, and should be held to its budget.
    #[serde(skip)]
    pub is_tidying_due: bool,
}

impl Report {
    /// The outcome for a line that needs no guard.
    pub fn harmless() -> Self {
        Self::new(Decision::Allow, "ALLOW_HARMLESS")
    }

    pub fn new(decision: Decision, code: &str) -> Self {
        Self { decision, code: code.into(), transaction: None, is_tidying_due: false }
    }

    /// After a `;`, the line may name the programs that turned out to need no boundary around them,
    /// and with a `!` those that a script has started inside it in vain.
    pub fn parse_with_unconfined(line: &[u8]) -> (Option<Self>, Vec<String>) {
        let mut parts = line.splitn(2, |&byte| byte == b';');
        let report = parts.next().and_then(Self::parse);
        let names = quote::printable(&String::from_utf8_lossy(parts.next().unwrap_or_default()));
        (report, names.split_whitespace().map(str::to_owned).collect())
    }

    /// Reads `CODE` or `CODE TRANSACTION`, and a `+` after either. The line comes from the target, so anything else is `None`.
    pub fn parse(line: &[u8]) -> Option<Self> {
        let line = str::from_utf8(line).ok().filter(|line| line.len() <= 128)?;
        let (is_tidying_due, line) = (line.ends_with('+'), line.trim_end_matches('+'));
        let (code, transaction) = match line.split_once(' ') {
            Some((code, id)) => (code, Some(id)),
            None => (line, None),
        };
        let is_code = code.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
        let is_id = |id: &str| {
            !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
        };
        if !is_code || !transaction.is_none_or(is_id) {
            return None;
        }
        let (name, _) = code.split_once('_')?;
        let decision = Decision::ALL.into_iter().find(|decision| decision.name() == name)?;
        Some(Self {
            decision,
            code: code.into(),
            transaction: transaction.map(String::from),
            is_tidying_due,
        })
    }
}

/// A line that must not run.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub report: Report,
    /// The whole text for stderr, with the code and a final newline.
    pub message: String,
}

impl Refusal {
    /// For a guard that cannot be started or read.
    pub fn guard_failed(cause: &str, policy: &Policy) -> Self {
        Refused::new(&reason::BLOCK_GUARD_FAILED, cause).explain(policy)
    }
}

/// What is refused, and why.
#[derive(Clone, Debug)]
pub(crate) struct Refused {
    reason: &'static Reason,
    subject: String,
}

impl Refused {
    pub fn new(reason: &'static Reason, subject: &str) -> Self {
        Self { reason, subject: quote::printable(subject) }
    }

    pub fn explain(&self, policy: &Policy) -> Refusal {
        let (Reason { code, problem, .. }, subject) = (self.reason, &self.subject);
        let hint = self.reason.hint_with(&policy.operator_command);
        let decision = if code.starts_with("ASK_") { Decision::Ask } else { Decision::Block };
        Refusal {
            report: Report::new(decision, code),
            message: format!(
                "reach guard: {code}: {subject}: {problem}\nhint: {hint}\nNo part of the line ran.\n"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_a_code_and_a_transaction() {
        let report = Report::parse(b"SNAPSHOT_GIT 20260101-120000-00a1b2c3").unwrap();
        assert_eq!(report.decision, Decision::Snapshot);
        assert_eq!(report.transaction.as_deref(), Some("20260101-120000-00a1b2c3"));
        assert_eq!(Report::parse(b"ALLOW_HARMLESS"), Some(Report::harmless()));
    }

    #[test]
    fn rejects_anything_else() {
        for line in
            [UNARMED, b"", b"MAYBE_SO", b"BLOCK_\x1b[2J", b"ALLOW_X ../id", b"ALLOW_X ", b"\xff"]
        {
            assert_eq!(Report::parse(line), None, "{line:?}");
        }
    }
}
