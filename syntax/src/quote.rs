//! Text that stands for exactly some bytes, at a given place in a line.

use reach_base::shell::quote;

use crate::Quoting;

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
