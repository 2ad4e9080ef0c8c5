use super::field::{Field, describe, shell_words};
use super::scope::Move;
use crate::quote;

/// A command that may destroy something, as far as it is known before the line runs.
#[derive(Debug, PartialEq, Eq)]
pub struct Probe {
    pub(super) route: Option<Vec<Move>>,
    /// The name `>` stands for a redirection.
    pub(super) command: Vec<Field>,
    /// Whether it may follow a symlink that the line has yet to make.
    pub(super) is_through_link: bool,
    /// Whether it runs without a call to the guard, so that its data has to be kept ahead.
    pub is_unguarded: bool,
    /// Whether the line is sure to reach it, with its paths meaning what they mean now.
    pub is_certain: bool,
}

impl Probe {
    /// Shell text that has the script judge it, or `None` if it is not known well enough.
    pub fn script(&self) -> Option<Vec<u8>> {
        let is_placed = |field: &Field| matches!(field.bytes.first(), Some(b'/' | b'-'));
        let route = match &self.route {
            Some(route) => &route[..],
            None if self.command.iter().skip(1).all(is_placed)
                && self.command[0].text() != "git" =>
            {
                &[]
            }
            None => return None,
        };
        if self.is_through_link || !self.command.iter().all(Field::is_known) {
            return None;
        }
        let mut script = b"(".to_vec();
        for step in route {
            script.extend(if step.may_fail { &b"try_move "[..] } else { b"move " });
            script.extend(quote::word(&step.to));
            script.extend(b"; ");
        }
        script.extend([b"probe ", &shell_words(&self.command)[..], b") || exit\n"].concat());
        Some(script)
    }

    pub fn describe(&self) -> String {
        describe(&self.command)
    }
}
