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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_become_text() {
        assert_eq!(printable("a\x1b[2J\r\n\té\u{9b}"), "a\\u{1b}[2J\\r\n\té\\u{9b}");
        assert_eq!(one_line("a\nb\u{202e}"), "a\\nb\\u{202e}");
    }
}
