//! Keeps the guard's calls out of what `set -x` prints.

use std::collections::BTreeSet;

use super::field::Field;
use crate::rewrite::{Edit, Insertion};

/// Wrappers whose command the run-time script can find by itself.
const KNOWN_WRAPPERS: &[&str] =
    &["sudo", "doas", "env", "nice", "ionice", "nohup", "setsid", "stdbuf", "timeout", "xargs"];

/// Whether the code turns tracing on.
pub fn is_turned_on(code: &[u8]) -> bool {
    let code = String::from_utf8_lossy(code);
    let mut options =
        code.split("set -").skip(1).filter_map(|rest| rest.split([';', '\n', '&']).next());
    options.any(|options| options.contains('x'))
}

/// Replaces the calls before plain names by functions of those names, unless `code` may unset them.
pub fn hide(edits: BTreeSet<Edit>, code: &[u8]) -> BTreeSet<Edit> {
    let keeps_functions = !code.windows(5).any(|text| text == b"unset");
    let hidden = edits.into_iter().map(|edit| match edit.insertion {
        _ if !edit.quotings.is_empty() => edit,
        Insertion::DirectCall if keeps_functions => {
            Edit { at: 0, insertion: Insertion::Definition, ..edit }
        }
        Insertion::RedirectStart | Insertion::CompoundRedirectStart => {
            Edit { insertion: Insertion::TracedRedirectStart, ..edit }
        }
        _ => edit,
    });
    hidden.collect()
}

/// Whether a function can stand in for this one use of `wrapper`, which has the arguments `own`.
pub fn can_stand_in(wrapper: &str, own: &[Field], line: &[u8]) -> bool {
    // The script knows neither long options nor clusters that end in one with a value.
    let is_simple = |field: &Field| !matches!(&field.bytes[..], [b'-', b'-', _, ..] | [b'-', _, b'A'..=b'Z' | b'a'..=b'z']);
    KNOWN_WRAPPERS.contains(&wrapper)
        && own.iter().all(is_simple)
        && line.windows(wrapper.len()).filter(|text| *text == wrapper.as_bytes()).count() == 1
}
