//! Makes bytes from a target or a model safe to show on a terminal.

/// Spells out control characters, but keeps line breaks and tabs.
pub fn printable(text: &str) -> String {
    escape(text, |character| matches!(character, '\n' | '\t'))
}

/// Spells out every control character.
pub fn one_line(text: &str) -> String {
    escape(text, |_| false)
}

/// Control characters, and those that reorder the text around them.
pub fn acts_on_a_terminal(character: char) -> bool {
    character.is_control() || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if acts_on_a_terminal(character) && !keep(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// The last line that says something, which is where programs put their reason for failing.
pub fn last_line(output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let line = output.lines().map(str::trim).rfind(|line| !line.is_empty());
    one_line(line.unwrap_or_default())
}

/// JavaScript writes half of a character as a `\u` escape where it has cut a string there. Rust cannot
/// read that, so it becomes U+FFFD.
pub fn mend_json(json: &[u8]) -> Vec<u8> {
    let unit_at = |at: usize| {
        let digits = str::from_utf8(json.get(at..at + 6)?.strip_prefix(b"\\u")?).ok()?;
        u16::from_str_radix(digits, 16).ok()
    };
    let (mut mended, mut at) = (json.to_vec(), 0);
    while at < json.len() {
        at += match (json[at] == b'\\').then(|| (unit_at(at), unit_at(at + 6))) {
            Some((Some(0xd800..0xdc00), Some(0xdc00..0xe000))) => 12,
            Some((Some(0xd800..0xe000), _)) => {
                mended[at + 2..at + 6].copy_from_slice(b"fffd");
                6
            }
            Some(_) => 2,
            None => 1,
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        assert_eq!(printable("a\x1b[2J\r\n\té\u{9b}"), "a\\u{1b}[2J\\r\n\té\\u{9b}");
        assert_eq!(one_line("a\nb\u{202e}"), "a\\nb\\u{202e}");
    }
}
