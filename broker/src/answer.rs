use serde::{Deserialize, Serialize};

/// A launch's words for the operator.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Answer {
    pub lines: Vec<String>,
    pub warnings: Vec<String>,
    pub is_refused: bool,
}

impl Answer {
    pub(crate) fn refusal(reason: impl ToString) -> Self {
        Self { warnings: vec![reason.to_string()], is_refused: true, ..Self::default() }
    }
}
