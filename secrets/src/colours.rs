//! Finds the secrets that a colour has cut in two, as `grep --color` does.

use crate::formats::{Findings, Text};
use crate::scanner::Scanner;

const ESCAPE: u8 = 0x1b;

/// Of the colour that `text` starts with, which may be cut short.
fn length_at(text: &[u8]) -> Option<usize> {
    let rest = match text {
        [ESCAPE] => return Some(1),
        [ESCAPE, b'[', rest @ ..] => rest,
        _ => return None,
    };
    let numbers = rest.iter().take(32).take_while(|byte| b"0123456789;:".contains(byte)).count();
    match rest.get(numbers) {
        None => Some(text.len()),
        Some(last) => b"mK".contains(last).then_some(numbers + 3),
    }
}

/// The offsets of the bytes that belong to no colour.
fn plain_offsets(text: &[u8]) -> Vec<usize> {
    let (mut offsets, mut at) = (Vec::with_capacity(text.len()), 0);
    while at < text.len() {
        let length = length_at(&text[at..]);
        offsets.extend(length.is_none().then_some(at));
        at += length.unwrap_or(1);
    }
    offsets
}

/// The text by itself, and its colours.
pub(crate) fn part(text: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let offsets = plain_offsets(text);
    let colours = (0..text.len()).filter(|at| offsets.binary_search(at).is_err());
    (offsets.iter().map(|&at| text[at]).collect(), colours.map(|at| text[at]).collect())
}

pub(crate) fn are_in(text: &[u8]) -> bool {
    memchr::memmem::find(text, &[ESCAPE, b'[']).is_some() || text.ends_with(&[ESCAPE])
}

/// Adds to `findings` what `text` holds once its colours are left out.
pub(crate) fn scan(scanner: &Scanner, text: Text, from: usize, findings: &mut Findings) {
    let offsets = plain_offsets(text.bytes);
    let bytes: Vec<_> = offsets.iter().map(|&at| text.bytes[at]).collect();
    let plain = scanner.scan_without_keys(
        Text { bytes: &bytes, ..text },
        offsets.partition_point(|&at| at < from),
    );
    let original = |at: usize| offsets.get(at).copied().unwrap_or(text.bytes.len());
    findings
        .secrets
        .extend(plain.secrets.iter().map(|span| original(span.start)..original(span.end - 1) + 1));
    if let Some((anchor, secret)) = plain.unfinished.zip(plain.undecided) {
        findings.wait(original(anchor), original(secret));
    }
    findings.sort();
}
