//! Reads `.env` files, of which there is no one syntax.

use crate::names::is_in;
use crate::variables::{Origin, Variable};

/// The variables of a `.env` file, also those in comments. Programs differ on quotes, escapes and
/// comments, so a variable comes once for each way of reading it.
pub(crate) fn in_env_file(text: &[u8]) -> Vec<Variable> {
    let text: Vec<_> = text.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect();
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let mut variables = Vec::new();
    while !rest.is_empty() {
        let mut line_end = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        if let Some((name, value_start)) = assigned_name(&rest[..line_end]) {
            let (readings, length) = readings(&rest[value_start..]);
            let lead = rest[..value_start].trim_ascii_start();
            let variable = |value: Vec<u8>| {
                let quote = rest.get(value_start..=value_start).filter(|it| !value.starts_with(it));
                Variable::new(
                    name,
                    &value,
                    Origin::After([lead, quote.unwrap_or_default()].concat()),
                )
            };
            variables.extend(readings.into_iter().map(variable));
            line_end = line_end.max(value_start + length);
        }
        rest = rest.get(line_end + 1..).unwrap_or_default();
    }
    variables
}

/// Also gives the offset of the value.
fn assigned_name(line: &[u8]) -> Option<(&str, usize)> {
    let sign = line.iter().position(|byte| b"=:".contains(byte))?;
    let name = str::from_utf8(&line[..sign]).ok()?.trim().trim_start_matches(['#', ' ']);
    let name = match name.split_once([' ', '\t']) {
        Some((verb, name)) if is_in("export set setenv env readonly", verb) => name.trim_start(),
        _ => name,
    };
    let name = name.trim_matches(['"', '\'']);
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    let is_prose = line[sign] == b':' && line.trim_ascii_start().starts_with(b"#");
    let blanks = line[sign + 1..].iter().take_while(|byte| b" \t".contains(byte)).count();
    (is_name && !is_prose && !name.is_empty()).then_some((name, sign + 1 + blanks))
}

/// What the value at the start of `text` may be, and how long its text is.
fn readings(text: &[u8]) -> (Vec<Vec<u8>>, usize) {
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    // A word processor's quotes are part of the value for most programs, and meant as quotes.
    let curled = str::from_utf8(line)
        .ok()
        .and_then(|it| it.trim().strip_prefix(['“', '‘'])?.strip_suffix(['”', '’']));
    if let Some(inside) = curled {
        return (vec![inside.into()], line.len());
    }
    let comment = line.windows(2).position(|pair| matches!(pair, [b' ' | b'\t', b'#']));
    let bare = line[..comment.unwrap_or(line.len())].trim_ascii();
    let Some(inside) = quoted(text) else {
        let is_only_a_comment = bare.starts_with(b"# ");
        let words = [bare.to_vec(), shell_word(bare).unwrap_or_default()];
        return (if is_only_a_comment { Vec::new() } else { words.into() }, line.len());
    };
    let mut readings = vec![inside.to_vec()];
    readings.extend((text[0] == b'"').then(|| unescaped(inside)));
    // As in `'it'\''s'`.
    readings.extend(shell_word(bare));
    (readings, inside.len() + 2)
}

/// What is between the quotes that `text` starts with. They may span lines.
fn quoted(text: &[u8]) -> Option<&[u8]> {
    let (&quote, rest) = text.split_first().filter(|(first, _)| b"'\"`".contains(first))?;
    let mut at = 0;
    while *rest.get(at)? != quote {
        at += if rest[at] == b'\\' && quote == b'"' { 2 } else { 1 };
    }
    let after = rest[at + 1..].split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    // Otherwise the quote was never closed, and this one opens another value.
    let spans_lines = rest[..at].contains(&b'\n');
    (!spans_lines || after.is_empty() || after.starts_with(b"#")).then_some(&rest[..at])
}

fn unescaped(mut text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::new();
    loop {
        let (byte, rest) = match text {
            [] => return plain,
            [b'\\', b'n', rest @ ..] => (b'\n', rest),
            [b'\\', byte @ (b'\\' | b'"' | b'$' | b'`'), rest @ ..] | [byte, rest @ ..] => {
                (*byte, rest)
            }
        };
        plain.push(byte);
        text = rest;
    }
}

/// As a shell would read it, which allows a `;` and further assignments after it.
fn shell_word(text: &[u8]) -> Option<Vec<u8>> {
    let mut words = shlex::bytes::split(text.strip_suffix(b";").unwrap_or(text))?.into_iter();
    words.next().filter(|_| words.all(|word| word.contains(&b'=')))
}
