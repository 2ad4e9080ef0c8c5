//! How a place in a file is quoted, as far as that can be told without knowing its language.

use crate::sighting::line_before;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Quotes {
    None,
    Single,
    Double,
}

impl Quotes {
    /// Of what comes after `text`. The nearest quote counts, if it stands where quotes open.
    pub fn after(text: &[u8]) -> Self {
        let line = line_before(text);
        let Some(quote) = line.iter().rposition(|byte| b"'\"".contains(byte)) else {
            return Self::None;
        };
        let opens = line[..quote].last().is_none_or(|byte| b" \t=:,([{>".contains(byte));
        match line[quote] {
            b'\'' if opens => Self::Single,
            b'"' if opens => Self::Double,
            _ => Self::None,
        }
    }
}

/// Whether `text` ends as in `scheme://user:`.
pub(crate) fn awaits_a_url_password(text: &[u8]) -> bool {
    let [before @ .., b':'] = line_before(text) else { return false };
    let user_start = before.iter().rposition(|byte| b"/: ".contains(byte));
    user_start.is_some_and(|slash| before[..=slash].ends_with(b"://"))
}

pub(crate) fn has_only(value: &[u8], signs: &[u8]) -> bool {
    value.iter().all(|byte| byte.is_ascii_alphanumeric() || signs.contains(byte))
}

/// It means itself in any language, quoted or not.
pub(crate) fn is_a_word(value: &[u8]) -> bool {
    has_only(value, b"_-.")
}
