//! Private keys. Each line of one is a secret by itself, so that line numbers, indentation and
//! whatever `grep` or `diff` puts in front all stay as they are.

use std::ops::Range;

use memchr::memmem::find;

use super::{Findings, LONGEST_SECRET, Text};

pub(super) const HEADER: &str = "-----BEGIN ";
pub(super) const PUTTY_HEADER: &str = "Private-Lines: ";
const FOOTERS: [&[u8]; 2] = [b"-----END", b"Private-MAC"];
const SHORTEST_FULL_LINE: usize = 32;
/// Room for the headers of an encrypted key, or a long file name. After that it was only a mention.
const WIDEST_GAP: usize = 512;

/// `begin` is the start of a header, of a key or of something public.
pub(super) fn pem(text: Text, begin: Range<usize>, findings: &mut Findings) {
    let is_in_label = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b' ';
    let end = text.run_end(begin.end, is_in_label);
    if text.may_go_on_at(end) {
        findings.wait(begin.start, end);
    } else if find(&text.bytes[begin.end..end], b"PRIVATE KEY").is_some() {
        body(text, begin.start..end, findings);
    }
}

/// Goes back from a footer over whole lines of base64, as `tail` shows them. A stream may have
/// passed those on already, so the keys in known files are also masked by their lines.
pub(super) fn before_its_end(text: Text, footer: Range<usize>, findings: &mut Findings) {
    let label =
        &text.bytes[footer.end..text.run_end(footer.end, |byte| byte != b'-' && byte != b'\n')];
    let Some(mut end) = footer.start.checked_sub(1).filter(|&at| text.bytes[at] == b'\n') else {
        return;
    };
    let mut is_last = true;
    while find(label, b"PRIVATE KEY").is_some() && footer.start - end < LONGEST_SECRET {
        let start = memchr::memrchr(b'\n', &text.bytes[..end]).map_or(0, |at| at + 1);
        let line = start..start + text.bytes[start..end].trim_ascii_end().len();
        let is_long_enough = line.len() >= SHORTEST_FULL_LINE / 2 || is_last || start == 0;
        if line.is_empty() || base64_end(text.bytes, start) != line.end || !is_long_enough {
            return;
        }
        findings.secrets.push(line);
        let Some(earlier) = start.checked_sub(1) else { return };
        (end, is_last) = (earlier, false);
    }
}

/// The lines of each key in a whole file.
pub(crate) fn lines_in(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (text, mut findings) = (Text { bytes, is_whole: true }, Findings::default());
    for (header, read) in [(HEADER, pem as fn(Text, _, &mut _)), (PUTTY_HEADER, body)] {
        for start in memchr::memmem::find_iter(bytes, header) {
            read(text, start..start + header.len(), &mut findings);
        }
    }
    findings.secrets.into_iter().map(move |line| &bytes[line])
}

pub(super) fn body(text: Text, header: Range<usize>, findings: &mut Findings) {
    let bytes = text.bytes;
    let is_in_a_diff = matches!(&bytes[..header.start], [b'+'] | [.., b'\n', b'+' | b'-' | b' ']);
    let (mut at, mut last_line_end) = (header.end, None);
    while at - last_line_end.unwrap_or(header.end) < WIDEST_GAP && at - header.end < LONGEST_SECRET
    {
        let rest = &bytes[at..];
        let is_over = rest.starts_with(FOOTERS[0]) || rest.starts_with(b"-----BEGIN");
        if is_over || rest.is_empty() && text.is_whole {
            return;
        }
        let is_a_diffs_mark = is_in_a_diff && rest.starts_with(b"+") && bytes[at - 1] == b'\n';
        let end = if is_a_diffs_mark { at } else { base64_end(bytes, at) };
        let next = if end == at { at + filler_length(rest) } else { end };
        // A backslash may turn out to be that of `\/`.
        if text.may_go_on_at(next) || text.may_go_on_at(next + 1) && bytes[next] == b'\\' {
            return findings.wait(header.start, if end == at { next.min(bytes.len()) } else { at });
        }
        match is_a_line(text, at..end, last_line_end) {
            None => return findings.wait(header.start, at),
            Some(true) => {
                findings.secrets.push(at..end);
                last_line_end = Some(end);
            }
            Some(false) => {}
        }
        at = next.min(bytes.len());
    }
}

/// Of what is not base64. The letter that ends `\n` or a colour is no part of the next line.
fn filler_length(text: &[u8]) -> usize {
    let run = |from, signs: &[u8]| text[from..].iter().take_while(|it| signs.contains(it)).count();
    match text {
        [b'\\', ..] => run(0, b"\\") + 1,
        [0x1b, b'[', ..] => 2 + run(2, b"0123456789;") + 1,
        _ => 1,
    }
}

/// Some JSON has `\/` for each slash.
fn base64_end(bytes: &[u8], mut at: usize) -> usize {
    let limit = at + LONGEST_SECRET;
    while at < limit {
        match &bytes[at..] {
            [b'\\', b'/', ..] => at += 2,
            [byte, ..] if byte.is_ascii_alphanumeric() || b"+/=".contains(byte) => at += 1,
            _ => break,
        }
    }
    at
}

/// Whether a run of base64 is a line of the key. `None` if that takes more text.
fn is_a_line(text: Text, run: Range<usize>, last_line_end: Option<usize>) -> Option<bool> {
    let after = &text.bytes[run.end..];
    if run.len() >= SHORTEST_FULL_LINE {
        let is_a_path_or_a_name = after.first().is_some_and(|byte| b".:_(".contains(byte));
        return Some(!is_a_path_or_a_name);
    }
    // The last line is shorter. It ends as the one before does, and the footer comes soon.
    let is_a_mark = matches!(&text.bytes[run.clone()], b"" | b"+");
    let may_be_last = match last_line_end {
        Some(end) => !is_a_mark && after.first().is_none_or(|it| *it == text.bytes[end]),
        None => run.len() >= SHORTEST_FULL_LINE / 2,
    };
    if !may_be_last || after.is_empty() {
        return Some(may_be_last);
    }
    // The rest of its line, perhaps PGP's checksum, and the footer's line.
    let window = &after[..after.len().min(WIDEST_GAP)];
    let third_break = memchr::memchr_iter(b'\n', window).nth(2);
    let near = &window[..third_break.unwrap_or(window.len())];
    let has_a_footer = FOOTERS.iter().any(|footer| find(near, footer).is_some());
    let is_cut_short = near.len() == after.len() && !text.is_whole;
    (has_a_footer || !is_cut_short).then_some(has_a_footer)
}
