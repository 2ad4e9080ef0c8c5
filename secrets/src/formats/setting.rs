//! A name with a value, as YAML, JSON, TOML, INI, XML, PHP, a header or a URL's query writes it.

use std::ops::Range;

use super::{Findings, Text};
use crate::names::{Secrecy, secrecy};
use crate::values::{looks_real, reads_like_a_name};

/// How the names end whose values are masked wherever they are set, if they look real.
pub(super) const ANCHORS: &str = "assword ASSWORD asswd ASSWD assphrase ecret ECRET oken OKEN _pass -pass \
    _PASS _pwd _PWD Pwd pi_key PI_KEY piKey pikey pi-key PI-Key pi-Key ess_key ESS_KEY essKey ret_key \
    RET_KEY retKey ate_key ATE_KEY ccountKey key_base key-data _auth \"auth ?key &key ?sig &sig -Signature";
pub(super) const SCHEMES: [&str; 5] =
    ["Bearer ", "bearer ", "ion: Basic ", "ion: basic ", "ion: Token "];
/// A masker keeps this much of what came before an anchor.
const NAME_BEFORE_ANCHOR: usize = 20;
const LONGEST_GAP: usize = 64;

pub(crate) struct Setting {
    pub value: Range<usize>,
    pub is_quoted: bool,
}

pub(crate) enum Reading {
    None,
    /// More text has to decide, and a value may start here.
    Open(usize),
    Whole(Setting),
}

pub(crate) fn is_in_a_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-.".contains(&byte)
}

fn is_blank(byte: u8) -> bool {
    byte == b' ' || byte == b'\t'
}

/// Where the value starts, with its quote. `None` if there is none, and the end of `text` if that is too short to say.
fn after_the_sign(text: Text, name: &Range<usize>) -> Option<usize> {
    let bytes = text.bytes;
    let skip =
        |from: usize, belongs: fn(u8) -> bool| text.run_end(from, belongs).min(from + LONGEST_GAP);
    let closed = skip(name.end, |byte| b"\\\"']".contains(&byte));
    let gap = skip(closed, |byte| byte.is_ascii_whitespace());
    let (before, is_on_its_line) = (&bytes[..name.start], !bytes[closed..gap].contains(&b'\n'));
    let is_defined = closed > name.end
        && before.len() > 1
        && before[..before.len() - 1].trim_ascii_end().ends_with(b"(");
    let signs = [
        // As in `<add key="Password" value="…">`, or a variable of Kubernetes.
        ("value=", closed > name.end),
        ("value:", !is_on_its_line),
        ("==", false),
        ("::", false),
        ("=>", is_on_its_line),
        (":=", is_on_its_line),
        ("=", is_on_its_line),
        (":", is_on_its_line),
        (">", gap == name.end && !before.ends_with(b"/")),
        (",", is_defined && !bytes[name.clone()].iter().any(u8::is_ascii_lowercase)),
    ];
    let rest = &bytes[gap..];
    if !text.is_whole
        && signs
            .iter()
            .any(|(sign, _)| sign.len() > rest.len() && sign.as_bytes().starts_with(rest))
    {
        return Some(bytes.len());
    }
    let (sign, counts) = signs.into_iter().find(|(sign, _)| rest.starts_with(sign.as_bytes()))?;
    counts.then(|| skip(gap + sign.len(), is_blank))
}

/// Reads what follows the name at `name`.
pub(crate) fn read(text: Text, name: &Range<usize>) -> Reading {
    let Some(start) = after_the_sign(text, name) else { return Reading::None };
    let (quote, start) = match text.bytes[start..] {
        [b'\\'] if !text.is_whole => return Reading::Open(start + 1),
        [b'\\', b'"', ..] => (Some(b'\\'), start + 2),
        [quote @ (b'"' | b'\''), ..] => (Some(quote), start + 1),
        _ => (None, start),
    };
    let mut end = match quote {
        Some(quote) => text.run_end(start, |byte| byte != quote && byte != b'\n'),
        None => text.run_end(start, |byte| byte > b' ' && !b"\"'`\\&,;<>()[]{}".contains(&byte)),
    };
    while quote == Some(b'"') && end > start && text.bytes[end - 1..].starts_with(b"\\\"") {
        end = text.run_end(end + 1, |byte| byte != b'"' && byte != b'\n');
    }
    match text.bytes.get(end) {
        None if !text.is_whole => Reading::Open(start),
        closing if quote.is_some() && closing != quote.as_ref() => Reading::None,
        _ => Reading::Whole(Setting { value: start..end, is_quoted: quote.is_some() }),
    }
}

/// Only a value that cannot be code or an example, since source files set such names too.
pub(super) fn examine(text: Text, anchor: Range<usize>, findings: &mut Findings) {
    let bytes = text.bytes;
    let is_a_parameter =
        b"?&".contains(&bytes[anchor.start]) || bytes[anchor.clone()].starts_with(b"-Sig");
    let from = anchor.start + usize::from(!is_in_a_name(bytes[anchor.start]));
    let before = bytes[..from].iter().rev().take(NAME_BEFORE_ANCHOR);
    let name = from - before.take_while(|&&byte| is_in_a_name(byte)).count()..anchor.end;
    let (value, is_quoted) = match read(text, &name) {
        Reading::None => return,
        Reading::Open(start) => return findings.wait(anchor.start, start),
        Reading::Whole(Setting { value, is_quoted }) => (value, is_quoted),
    };
    findings.note_a_run(value.clone());
    let shortest = match secrecy(&String::from_utf8_lossy(&bytes[name.clone()])) {
        _ if is_a_parameter => 20,
        Secrecy::None => return,
        Secrecy::Sure if !bytes[name.clone()].to_ascii_lowercase().ends_with(b"token") => 8,
        _ => 16,
    };
    let is_code = !is_quoted
        && (bytes.get(value.end).is_some_and(|byte| b"([{".contains(byte))
            || bytes[value.clone()].first().is_some_and(|byte| b"$@*.".contains(byte))
            || bytes[value.clone()].iter().filter(|&&byte| byte == b'.' || byte == b':').count()
                > 1);
    let is_a_name = reads_like_a_name(&bytes[value.clone()]);
    if !is_code && !is_a_name && looks_real(&bytes[value.clone()], shortest) {
        findings.secrets.push(value);
    }
}

/// What follows `Bearer ` and the like in a header.
pub(super) fn credential(text: Text, anchor: Range<usize>, findings: &mut Findings) {
    let end = text
        .run_end(anchor.end, |byte| byte.is_ascii_alphanumeric() || b"-._~+/=|".contains(&byte));
    findings.note_a_run(anchor.end..end);
    if text.may_go_on_at(end) {
        return findings.wait(anchor.start, anchor.end);
    }
    let value = &text.bytes[anchor.end..end];
    let is_basic = text.bytes[anchor.clone()].ends_with(b"asic ");
    // Base64 of a short login may have no digit.
    let is_base64 = value.len() >= 16
        && value.len().is_multiple_of(4)
        && value[1..].iter().any(u8::is_ascii_uppercase);
    if is_basic && is_base64 && value.iter().any(u8::is_ascii_lowercase)
        || looks_real(value, 16) && !reads_like_a_name(value)
    {
        findings.secrets.push(anchor.end..end);
    }
}
