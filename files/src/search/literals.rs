//! Turns a ripgrep pattern into plain text that any `grep` can look for. A file without that text
//! cannot match, and need not be fetched.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

use regex_syntax::hir::literal::Extractor;
use regex_syntax::hir::{Hir, HirKind};

use crate::query::Query;

const MOST_LITERALS: usize = 64;
/// ripgrep decodes a file that starts with one of these as UTF-16, where grep would see no text.
const BYTE_ORDER_MARKS: [&[u8]; 2] = [b"^\xff\xfe", b"^\xfe\xff"];

/// Basic regular expressions, one on each line.
pub(super) fn grep_patterns(query: &Query) -> OsString {
    let mut parser = regex_syntax::ParserBuilder::new();
    parser.case_insensitive(query.ignores_case).multi_line(true).utf8(false);
    let Some(literals) = parser.build().parse(&query.pattern).ok().and_then(|hir| required(&hir))
    else {
        return "^".into();
    };
    let escape = |literal: Vec<u8>| -> Vec<u8> {
        let escaped =
            |byte: u8| b"\\.[*^$".contains(&byte).then_some(b'\\').into_iter().chain([byte]);
        literal.into_iter().flat_map(escaped).collect()
    };
    let patterns: Vec<_> =
        literals.into_iter().map(escape).chain(BYTE_ORDER_MARKS.map(Vec::from)).collect();
    OsString::from_vec(patterns.join(&b'\n'))
}

/// Literals of which every match contains one.
fn required(hir: &Hir) -> Option<Vec<Vec<u8>>> {
    let mut choices = vec![prefixes(hir)];
    match hir.kind() {
        HirKind::Concat(parts) => {
            for start in 0..parts.len().min(32) {
                choices.extend([
                    required(&parts[start]),
                    prefixes(&Hir::concat(parts[start..].to_vec())),
                ]);
            }
        }
        HirKind::Alternation(branches) => {
            choices.push(
                branches.iter().map(required).collect::<Option<Vec<_>>>().map(|sets| sets.concat()),
            );
        }
        HirKind::Capture(group) => choices.push(required(&group.sub)),
        HirKind::Repetition(repeated) if repeated.min > 0 => choices.push(required(&repeated.sub)),
        _ => {}
    }
    choices.into_iter().flatten().max_by_key(|literals| literals.iter().map(Vec::len).min())
}

fn prefixes(hir: &Hir) -> Option<Vec<Vec<u8>>> {
    let extracted = Extractor::new().limit_total(MOST_LITERALS).extract(hir);
    let first_line = |literal: &regex_syntax::hir::literal::Literal| {
        let line = literal.as_bytes().split(|byte| matches!(byte, b'\n' | 0)).next()?;
        (!line.is_empty()).then(|| line.to_vec())
    };
    extracted
        .literals()?
        .iter()
        .map(first_line)
        .collect::<Option<Vec<_>>>()
        .filter(|all| !all.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_text_that_every_match_has() {
        for (pattern, expected) in [
            (r"\w+Error\(", "Error("),
            (r"a\.b|\d+\w*cd", "a\\.b\ncd"),
            (r"one\ntwo", "one"),
            (r"(needle)?\w+", "^"),
        ] {
            let patterns = grep_patterns(&Query { pattern: pattern.into(), ..Query::default() });
            let patterns = patterns.to_string_lossy();
            assert_eq!(patterns.split("\n^").next().unwrap(), expected, "{pattern}");
        }
    }
}
