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

/// How long the placeholder at the start of `text` is. One that was copied badly counts too, since
/// writing it to a file would destroy the secret.
pub(crate) fn length_at(text: &[u8]) -> Option<usize> {
    let digits = text.strip_prefix(PREFIX.as_bytes())?.iter().take(DIGITS);
    let count = digits.take_while(|byte| byte.is_ascii_hexdigit()).count();
    (count >= DIGITS / 2).then_some(PREFIX.len() + count)
}

pub(crate) fn find_all(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let starts = memchr::memmem::find_iter(text, PREFIX);
    starts.filter_map(|start| Some(start..start + length_at(&text[start..])?))
}
