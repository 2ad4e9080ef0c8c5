//! What the person at the keyboard does in an agent, as calls of an [`Operator`].

/// Calls come one at a time, in order, and the agent waits for each. Control characters in what goes to
/// the terminal are spelled out, so it should have no colours.
pub trait Operator: Send + Sync {
    /// The user has sent a prompt (not a steer, not a subagent's). Returns text for the model, or
    /// nothing.
    fn begin_turn(&self, conversation: &str, prompt: &str) -> String;
    /// The conversation has lost its last `turns` prompts. Says what rewinding them would do, if
    /// they changed files. It counts calls of [`Self::begin_turn`] that no earlier offer counted.
    fn offer_rewind(&self, _conversation: &str, _turns: usize) -> Option<RewindOffer> {
        None
    }
    /// Takes the offer. Returns reach's words for the operator.
    fn rewind(&self, _turn: &str) -> Reply {
        Reply::default()
    }
    /// A line that the operator typed after `!`. `None` unless it is a `reach …` command for the
    /// running reach.
    fn answer(&self, _line: &str) -> Option<Reply> {
        None
    }
    /// Something to show the operator unasked. This is called a few times a second, from a thread
    /// of its own.
    fn news(&self) -> Option<String> {
        None
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RewindOffer {
    /// The ID for [`Operator::rewind`], and for `reach rewind`.
    pub turn: String,
    pub summary: String,
    /// What does the same in a terminal.
    pub command: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    pub status: u8,
    pub stdout: String,
    pub stderr: String,
}
