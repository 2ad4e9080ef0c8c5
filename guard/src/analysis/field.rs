//! Arguments as far as they can be known without running anything.

use crate::quote;

/// Stands for text that only the running shell knows. No argument can hold this byte.
pub const UNKNOWN: u8 = 0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Literal,
    /// Unquoted, so it may be a wildcard.
    Pattern,
    /// Part of a pattern that a `for` loop goes through, one match at a time.
    Each,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Field {
    pub bytes: Vec<u8>,
    pub roles: Vec<Role>,
}

impl Field {
    pub fn literal(bytes: &[u8]) -> Self {
        let mut field = Self::default();
        field.push(bytes, Role::Literal);
        field
    }

    pub fn unknown() -> Self {
        Self::literal(&[UNKNOWN])
    }

    pub fn push(&mut self, bytes: &[u8], role: Role) {
        self.bytes.extend(bytes);
        self.roles.resize(self.bytes.len(), role);
    }

    pub fn append(&mut self, other: &Self) {
        self.bytes.extend(&other.bytes);
        self.roles.extend(&other.roles);
    }

    pub fn slice(&self, start: usize, end: usize) -> Self {
        Self { bytes: self.bytes[start..end].to_vec(), roles: self.roles[start..end].to_vec() }
    }

    pub fn is_known(&self) -> bool {
        !self.bytes.contains(&UNKNOWN)
    }

    pub fn has_wildcard(&self) -> bool {
        self.atoms().any(|(byte, role)| role != Role::Literal && b"*?[".contains(&byte))
    }

    pub fn atoms(&self) -> impl Iterator<Item = (u8, Role)> {
        self.bytes.iter().copied().zip(self.roles.iter().copied())
    }

    /// The field as text, for comparing with option names; empty if it is not UTF-8.
    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes).unwrap_or_default()
    }

    /// A shell word for the same field, in which wildcards still work.
    pub fn shell_word(&self) -> Vec<u8> {
        if !self.has_wildcard() {
            return quote::word(&self.bytes);
        }
        let is_wildcard = |byte, role| role != Role::Literal && b"*?[]!^".contains(&byte);
        self.atoms()
            .flat_map(
                |(byte, role)| {
                    if is_wildcard(byte, role) { vec![byte] } else { quote::word(&[byte]) }
                },
            )
            .collect()
    }
}

/// Shell text for a command's fields.
pub fn shell_words(fields: &[Field]) -> Vec<u8> {
    fields.iter().map(Field::shell_word).collect::<Vec<_>>().join(&b' ')
}

/// A command's fields, for a message.
pub fn describe(fields: &[Field]) -> String {
    let words: Vec<_> = fields.iter().map(|field| String::from_utf8_lossy(&field.bytes)).collect();
    words.join(" ").replace(char::from(UNKNOWN), "…")
}
