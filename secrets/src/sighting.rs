//! Where a secret has stood. Written there again, it needs no quoting: the line is as it was.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::reader::Reader;

/// How far back a line is looked at.
pub(crate) const REACH_BACK: usize = 200;

/// The end of the last line of `text`.
pub(crate) fn line_before(text: &[u8]) -> &[u8] {
    let near = &text[text.len().saturating_sub(REACH_BACK)..];
    near.rsplit(|&byte| byte == b'\n').next().unwrap_or_default()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Sighting {
    /// A digest of the word and the signs before it, as in `password": "`.
    lead: u64,
    has_a_word: bool,
    /// The kind of file. `None` in a command's output.
    source: Option<Reader>,
}

impl Sighting {
    pub fn after(text: &[u8], source: Option<Reader>) -> Self {
        let is_in_a_word = |byte: &&u8| byte.is_ascii_alphanumeric() || **byte == b'_';
        let line = line_before(text);
        let signs = line.iter().rev().take_while(|byte| !is_in_a_word(byte)).count();
        let word = line.iter().rev().skip(signs).take_while(is_in_a_word).count();
        let mut hasher = DefaultHasher::new();
        line[line.len() - signs - word..].trim_ascii_start().hash(&mut hasher);
        Self { lead: hasher.finish(), has_a_word: word > 0, source }
    }

    /// Whether this shows that the same bytes are right at `place`.
    pub fn vouches_for(self, place: Self) -> bool {
        // `env` prints what looks like a shell's assignment, but without its quotes.
        let may_be_the_file = self.has_a_word && place.source != Some(Reader::Shell);
        self.lead == place.lead
            && self.source.map_or(may_be_the_file, |source| Some(source) == place.source)
    }
}
