//! Private keys. Each line of one is a secret by itself, so that line numbers, indentation and
//! whatever `grep` or `diff` puts in front all stay as they are.

use std::ops::Range;

use super::{Findings, LONGEST_SECRET, Text};

const END: &[u8] = b"-----END";
const SHORTEST_FULL_LINE: usize = 32;
/// Room for the headers of an encrypted key, or a long file name. After that it was only a mention.
const WIDEST_GAP: usize = 512;

/// `begin` is the start of a header, of a key or of something public.
pub(super) fn pem(text: Text, begin: Range<usize>, findings: &mut Findings) {
    let is_in_label = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
    let end = text.run_end(begin.end, is_in_label);
    if text.may_go_on_at(end) {
        findings.wait(begin.start, end);
    } else if memchr::memmem::find(&text.bytes[begin.end..end], b"PRIVATE KEY").is_some() {
        body(text, begin.start..end, findings);
    }
}

pub(super) fn body(text: Text, header: Range<usize>, findings: &mut Findings) {
    let (mut at, mut last_line_end) = (header.end, None);
    while at - last_line_end.unwrap_or(header.end) < WIDEST_GAP && at - header.end < LONGEST_SECRET
    {
        let rest = &text.bytes[at.min(text.bytes.len())..];
        if rest.starts_with(END) || rest.is_empty() && text.is_whole {
            return;
        }
        let end = base64_end(text.bytes, at);
        if text.may_go_on_at(end) || text.may_go_on_at(end + 1) && text.bytes[end] == b'\\' {
            return findings.wait(header.start, at.min(text.bytes.len()));
        }
        if end == at {
            // The letter of `\n` is no part of the next line.
            at += if rest.starts_with(b"\\") { 2 } else { 1 };
            continue;
        }
        match is_a_line(text, at..end, last_line_end.is_some()) {
            None => return findings.wait(header.start, at),
            Some(true) => {
                findings.secrets.push(at..end);
                last_line_end = Some(end);
            }
            Some(false) => {}
        }
        at = end;
    }
}

/// Some JSON has `\/` for each slash.
fn base64_end(bytes: &[u8], mut at: usize) -> usize {
    let limit = at + LONGEST_SECRET;
    while at < limit {
        match bytes.get(at..).unwrap_or_default() {
            [b'\\', b'/', ..] => at += 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"+/=".contains(byte) => at += 1,
            _ => break,
        }
    }
    at
}

/// Whether a run of base64 is a line of the key. `None` if that takes more text.
fn is_a_line(text: Text, run: Range<usize>, follows_a_line: bool) -> Option<bool> {
    let after = &text.bytes[run.end..];
    let ends_its_line = after.first().is_none_or(|byte| b"\r\n\\\"' \x1b".contains(byte));
    if !ends_its_line || run.len() >= SHORTEST_FULL_LINE {
        return Some(ends_its_line);
    } else if !follows_a_line && run.len() < SHORTEST_FULL_LINE / 2 {
        return Some(false);
    }
    // The last line is shorter, and is known by what follows: the footer, or nothing.
    let (next_line, may_have_a_prefix) = match after {
        [b'\n', rest @ ..] | [b'\r', b'\n', rest @ ..] => (rest, true),
        [b'\\', b'r', b'\\', b'n', rest @ ..] | [b'\\', b'n', rest @ ..] | [b' ', rest @ ..] => {
            (rest, false)
        }
        _ if text.may_go_on_at(run.end + 3) => return None,
        _ => return Some(after.is_empty()),
    };
    let window = if may_have_a_prefix { WIDEST_GAP } else { END.len() };
    let line = next_line[..next_line.len().min(window)].split(|&byte| byte == b'\n').next()?;
    let is_last = memchr::memmem::find(line, END).is_some() || line.starts_with(b"Private-MAC");
    let is_cut_short = line.len() == next_line.len() && line.len() < window && !text.is_whole;
    (is_last || !is_cut_short).then_some(is_last)
}
