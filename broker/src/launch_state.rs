//! What changes while a launch runs: its conversations and their turns, what the operator has allowed, and news for the model.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use reach_guard::Policy;
use reach_history::new_id;

#[derive(Clone, Debug)]
pub struct LaunchState {
    /// Without what the operator has allowed since the launch.
    policy: Policy,
    allowed_paths: BTreeSet<PathBuf>,
    allows_force_push: bool,
    /// For whichever conversation comes next.
    news: Vec<String>,
    conversations: BTreeMap<String, Conversation>,
    /// What the operator has just typed for the agent's shell.
    operators_line: Option<String>,
}

#[derive(Clone, Debug, Default)]
struct Conversation {
    /// Oldest first.
    turns: Vec<String>,
    news: Vec<String>,
}

impl LaunchState {
    pub fn new(mut policy: Policy) -> Self {
        policy.launch = Some(new_id());
        policy.turn = Some(new_id());
        Self {
            policy,
            allowed_paths: BTreeSet::new(),
            allows_force_push: false,
            news: Vec::new(),
            conversations: BTreeMap::new(),
            operators_line: None,
        }
    }

    /// For a line that starts now.
    pub fn policy(&self) -> Policy {
        Policy {
            granted: self.allowed_paths.iter().cloned().collect(),
            allow_force_push: self.policy.allow_force_push || self.allows_force_push,
            ..self.policy.clone()
        }
    }

    pub(crate) fn use_sheltered_script(&mut self, script: Option<PathBuf>) {
        self.policy.sheltered_script = script;
    }

    /// The newest turn of `conversation`, or of the launch if that is not known.
    pub fn turn(&self, conversation: Option<&str>) -> String {
        let own = conversation.and_then(|name| self.conversations.get(name)?.turns.last());
        own.or(self.policy.turn.as_ref()).cloned().unwrap_or_default()
    }

    pub fn expect_from_the_operator(&mut self, line: &str) {
        self.operators_line = Some(line.to_owned());
    }

    /// True once, for that line.
    pub(crate) fn is_from_the_operator(&mut self, line: &[u8]) -> bool {
        self.operators_line
            .take_if(|typed| typed.trim_ascii().as_bytes() == line.trim_ascii())
            .is_some()
    }

    pub fn begin_turn(&mut self, conversation: &str) -> String {
        self.operators_line = None;
        let turn = self.policy.turn.insert(new_id()).clone();
        self.conversations.entry(conversation.to_owned()).or_default().turns.push(turn.clone());
        turn
    }

    pub fn allow_path(&mut self, path: PathBuf) {
        self.allowed_paths.insert(path);
    }

    pub fn allow_force_push(&mut self) {
        self.allows_force_push = true;
    }

    /// Returns whether the path was allowed.
    pub fn revoke_path(&mut self, path: &Path) -> bool {
        self.allowed_paths.remove(path)
    }

    pub fn revoke_force_push(&mut self) -> bool {
        std::mem::take(&mut self.allows_force_push)
    }

    pub fn allowed_paths(&self) -> &BTreeSet<PathBuf> {
        &self.allowed_paths
    }

    pub fn allows_force_push(&self) -> bool {
        self.allows_force_push
    }

    /// The model hears this with its next prompt, or with the result of its next command.
    pub fn tell_model(&mut self, text: String) {
        self.news.push(text);
    }

    /// For the conversations that had one of `turns`. Other news concerns them all.
    pub fn tell_conversations_of(&mut self, turns: &BTreeSet<String>, text: String) {
        let had_one = |it: &Conversation| it.turns.iter().any(|turn| turns.contains(turn));
        let is_for_all = !self.conversations.values().any(had_one);
        for conversation in self.conversations.values_mut().filter(|it| is_for_all || had_one(it)) {
            conversation.news.push(text.clone());
        }
        self.news.extend(self.conversations.is_empty().then_some(text));
    }

    /// Without a `conversation`, that of the newest turn is meant.
    pub fn take_news(&mut self, conversation: Option<&str>) -> String {
        let turn = self.turn(conversation);
        let own = self.conversations.values_mut().filter(|it| it.turns.contains(&turn));
        let news = self.news.drain(..).chain(own.flat_map(|it| it.news.drain(..)));
        news.map(|text| format!("reach: {text}\n")).collect()
    }
}
