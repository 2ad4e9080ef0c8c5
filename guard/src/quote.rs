//! Turns bytes into shell text that stands for exactly those bytes.

use crate::syntax::Quoting;

/// One shell word.
pub fn word(bytes: &[u8]) -> Vec<u8> {
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
    if !bytes.is_empty() && bytes.iter().all(is_plain) {
        return bytes.to_vec();
    }
    within(Quoting::Bare, bytes)
}

/// [`word`] for text.
pub fn text(text: &str) -> String {
    String::from_utf8_lossy(&word(text.as_bytes())).into_owned()
}

/// Text to insert at a place that is quoted in the given way.
pub fn within(quoting: Quoting, bytes: &[u8]) -> Vec<u8> {
    let special: &[u8] = match quoting {
        Quoting::Bare | Quoting::Backslash => {
            return [b"'", &within(Quoting::Single, bytes)[..], b"'"].concat();
        }
        Quoting::Single => {
            return bytes.split(|&byte| byte == b'\'').collect::<Vec<_>>().join(&b"'\\''"[..]);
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
    text.chars().take(300).map(|c| if c.is_control() { '?' } else { c }).collect()
}
