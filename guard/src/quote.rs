//! Turns bytes into shell text that stands for exactly those bytes.

pub use reach_base::shell::word;
use reach_base::text::acts_on_a_terminal;

pub use reach_syntax::within;

/// [`word`] for text.
pub fn text(text: &str) -> String {
    String::from_utf8_lossy(&word(text.as_bytes())).into_owned()
}

/// The start of `text`, safe to show in a message.
pub fn printable(text: &str) -> String {
    text.chars().take(300).map(|c| if acts_on_a_terminal(c) { '?' } else { c }).collect()
}
