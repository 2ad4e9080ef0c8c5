//! Turns bytes into shell text that stands for exactly those bytes.

use reach_base::shell::quote;
pub use reach_base::shell::word;
use reach_base::text::acts_on_a_terminal;

use crate::syntax::Quoting;

/// [`word`] for text.
pub fn text(text: &str) -> String {
    String::from_utf8_lossy(&word(text.as_bytes())).into_owned()
}

/// Text to insert at a place that is quoted in the given way.
pub fn within(quoting: Quoting, bytes: &[u8]) -> Vec<u8> {
    let special: &[u8] = match quoting {
        Quoting::Bare | Quoting::Backslash => return quote(bytes),
        Quoting::Single => {
            let quoted = quote(bytes);
            return quoted[1..quoted.len() - 1].to_vec();
        }
        Quoting::RawDocument => b"",
        Quoting::Double => b"\\$`\"",
        Quoting::Document | Quoting::Backquote => b"\\$`",
        Quoting::AnsiC => b"\\'",
    };
    let mut escaped = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        if special.contains(&byte) {
            escaped.push(b'\\');
        }
        escaped.push(byte);
    }
    escaped
}

/// The start of `text`, safe to show in a message.
pub fn printable(text: &str) -> String {
    text.chars().take(300).map(|c| if acts_on_a_terminal(c) { '?' } else { c }).collect()
}
