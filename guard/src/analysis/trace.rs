//! Keeps the guard's calls out of what `set -x` prints.

use std::collections::BTreeSet;

use bstr::ByteSlice;

use crate::rewrite::{Edit, Insertion};

/// Whether the code turns tracing on.
pub fn is_turned_on(code: &[u8]) -> bool {
    let code = String::from_utf8_lossy(code);
    let is_tracing = |word: &str| word == "xtrace" || word.starts_with('-') && word.contains('x');
    let mut calls =
        code.split("set ").skip(1).filter_map(|rest| rest.split([';', '\n', '&']).next());
    calls.any(|arguments| arguments.split([' ', '\'', '"']).any(is_tracing))
}

/// Replaces the calls before plain names by functions of those names, unless `code` may unset them.
pub fn hide(edits: BTreeSet<Edit>, code: &[u8]) -> BTreeSet<Edit> {
    let keeps_functions = !code.contains_str("unset");
    let hidden = edits.into_iter().map(|edit| match edit.insertion {
        _ if !edit.quotings.is_empty() => edit,
        Insertion::DirectCall if keeps_functions => {
            Edit { at: 0, insertion: Insertion::Definition, ..edit }
        }
        _ => edit,
    });
    hidden.collect()
}

/// Whether a function can stand for this one use of `wrapper`.
pub fn can_be_hidden(wrapper: &str, line: &[u8]) -> bool {
    let is_a_program = !["command", "builtin", "exec", "time"].contains(&wrapper);
    is_a_program && line.find_iter(wrapper).count() == 1
}
