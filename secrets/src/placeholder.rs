//! The text that stands for a secret. It is one word, so no language needs it quoted.

use std::ops::Range;

use hmac::{Hmac, Mac};
use sha2::Sha256;

pub const PREFIX: &str = "REACH_SECRET_";
const DIGITS: usize = 12;
pub(crate) const LENGTH: usize = PREFIX.len() + DIGITS;

pub(crate) type Placeholder = [u8; LENGTH];

/// Without `key`, a placeholder would let its reader test guesses at a weak password.
pub(crate) fn of(key: &[u8], secret: &[u8]) -> Placeholder {
    let mut digest = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    digest.update(secret);
    let text = format!("{PREFIX}{:x}", digest.finalize().into_bytes());
    std::array::from_fn(|index| text.as_bytes()[index])
}

pub(crate) fn is_digit(byte: &u8) -> bool {
    matches!(byte, b'0'..=b'9' | b'a'..=b'f')
}

pub(crate) fn find_all(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let spans = memchr::memmem::find_iter(text, PREFIX).map(|start| start..start + LENGTH);
    spans.filter(|span| {
        text.get(span.clone()).is_some_and(|found| found[PREFIX.len()..].iter().all(is_digit))
    })
}
