//! How a place in a file is quoted, as far as that can be told without knowing its language.

/// How far back a quote or a URL is looked for.
pub(crate) const REACH_BACK: usize = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Surroundings {
    Bare,
    SingleQuotes,
    DoubleQuotes,
    UrlPassword,
}

impl Surroundings {
    /// Of what comes after `text`.
    pub fn after(text: &[u8]) -> Self {
        let near = &text[text.len().saturating_sub(REACH_BACK)..];
        let line = near.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        if let [before @ .., b':'] = line
            && let Some(slash) = before.iter().rposition(|byte| b"/: ".contains(byte))
            && before[..=slash].ends_with(b"://")
        {
            return Self::UrlPassword;
        }
        Self::quotes_after(line)
    }

    /// The nearest quote counts, if it stands where quotes open.
    pub fn quotes_after(line: &[u8]) -> Self {
        let Some(quote) = line.iter().rposition(|byte| b"'\"".contains(byte)) else {
            return Self::Bare;
        };
        let opens = line[..quote].last().is_none_or(|byte| b" \t\n=:,([{>".contains(byte));
        match line[quote] {
            b'\'' if opens => Self::SingleQuotes,
            b'"' if opens => Self::DoubleQuotes,
            _ => Self::Bare,
        }
    }
}
