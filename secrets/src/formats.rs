//! Secrets that can be told by their form. Each form starts with a fixed text, its anchor.

mod private_key;
mod tokens;

use std::ops::Range;

use crate::placeholder;
pub(crate) use tokens::starts_a_word;
use tokens::{TOKENS, Token};

/// No token, password or key is held back for longer.
pub(crate) const LONGEST_SECRET: usize = 16 << 10;
const LONG_RUN: usize = 512;
/// How the names end whose values are masked wherever they are assigned, as in `env`'s output.
const ASSIGNMENTS: [&str; 9] = [
    "_PASS=",
    "SECRET=",
    "TOKEN=",
    "PASSWORD=",
    "PASSWD=",
    "API_KEY=",
    "ACCESS_KEY=",
    "SECRET_KEY=",
    "PRIVATE_KEY=",
];
/// What examples and defaults use. Masking these wherever they turn up would garble everything.
const STOCK_WORDS: [&str; 18] = [
    "123456",
    "12345678",
    "admin",
    "changeme",
    "default",
    "development",
    "example",
    "guest",
    "localhost",
    "mysql",
    "pass",
    "passwd",
    "password",
    "postgres",
    "production",
    "pwd",
    "secret",
    "token",
];

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Token(&'static Token),
    UrlPassword,
    Assignment,
    Pem,
    Putty,
    /// Text that only looks like a placeholder gets one of its own, so that it survives an edit.
    Placeholder,
}

/// What a stretch of text holds.
#[derive(Default)]
pub(crate) struct Findings {
    pub secrets: Vec<Range<usize>>,
    /// Where the first secret may start that more text has to decide.
    pub undecided: Option<usize>,
    /// Where the first anchor is that has to be looked at again with more text.
    pub unfinished: Option<usize>,
    /// The end of a long run. To walk it again for each anchor in it would take quadratic time.
    pub walked: usize,
}

impl Findings {
    fn note_a_run(&mut self, run: Range<usize>) {
        if run.len() > LONG_RUN {
            self.walked = run.end;
        }
    }

    pub fn wait(&mut self, anchor: usize, secret: usize) {
        self.unfinished = Some(self.unfinished.map_or(anchor, |known| known.min(anchor)));
        self.undecided = Some(self.undecided.map_or(secret, |known| known.min(secret)));
    }
}

/// Text so far, of which more may come.
#[derive(Clone, Copy)]
pub(crate) struct Text<'a> {
    pub bytes: &'a [u8],
    pub is_whole: bool,
}

impl Text<'_> {
    /// Where the bytes of one kind end that start at `start`.
    fn run_end(&self, start: usize, belongs: impl Fn(u8) -> bool) -> usize {
        let rest = self.bytes[start..].iter().take(LONGEST_SECRET);
        start + rest.take_while(|&&byte| belongs(byte)).count()
    }

    fn may_go_on_at(&self, offset: usize) -> bool {
        offset >= self.bytes.len() && !self.is_whole
    }
}

pub(crate) fn anchors() -> impl Iterator<Item = (&'static str, Format)> {
    let tokens = TOKENS
        .iter()
        .flat_map(|token| token.prefixes.iter().map(move |&prefix| (prefix, Format::Token(token))));
    tokens.chain(ASSIGNMENTS.map(|name| (name, Format::Assignment))).chain([
        ("://", Format::UrlPassword),
        ("-----BEGIN ", Format::Pem),
        ("Private-Lines: ", Format::Putty),
        (placeholder::PREFIX, Format::Placeholder),
    ])
}

impl Format {
    /// Whether the anchor is itself the secret's start.
    pub fn includes_its_anchor(self) -> bool {
        matches!(self, Self::Token(_) | Self::Placeholder)
    }

    pub fn examine(self, text: Text, anchor: Range<usize>, findings: &mut Findings) {
        match self {
            Self::Token(token) => token.examine(text, anchor, findings),
            Self::UrlPassword => url_password(text, anchor, findings),
            Self::Assignment => assignment(text, anchor, findings),
            Self::Pem => private_key::pem(text, anchor, findings),
            Self::Putty => private_key::body(text, anchor, findings),
            Self::Placeholder => lookalike(text, anchor, findings),
        }
    }
}

pub(crate) fn is_a_stock_word(value: &[u8]) -> bool {
    STOCK_WORDS.iter().any(|word| word.as_bytes().eq_ignore_ascii_case(value))
}

fn url_password(text: Text, anchor: Range<usize>, findings: &mut Findings) {
    let is_in_authority =
        |byte| !matches!(byte, 0..=b' ' | b'/' | b'"' | b'`' | b'<' | b'>' | b'\\');
    let end = text.run_end(anchor.end, is_in_authority);
    let authority = &text.bytes[anchor.end..end];
    let start = memchr::memchr(b':', authority).map(|colon| anchor.end + colon + 1);
    if text.may_go_on_at(end) {
        return findings.wait(anchor.start, start.unwrap_or(end));
    }
    // A password may hold an `@` that nobody has encoded, and a host cannot.
    let at_sign = memchr::memrchr(b'@', authority).map(|at| anchor.end + at);
    let Some(span) = start.zip(at_sign).map(|(start, end)| start..end) else { return };
    let Some(password) = text.bytes.get(span.clone()).filter(|it| !it.is_empty()) else { return };
    let is_port = password.first().is_some_and(u8::is_ascii_digit)
        && password
            .iter()
            .find(|byte| !byte.is_ascii_digit())
            .is_some_and(|it| b"?,'".contains(it));
    if !is_port && !is_a_template(password) && !is_a_stock_word(password) {
        findings.secrets.push(span);
    }
}

/// Such as `${PASSWORD}`, `{password}`, `%s` or `****`.
fn is_a_template(value: &[u8]) -> bool {
    let is_variable = |name: &[u8]| name.iter().all(|&it| it.is_ascii_uppercase() || it == b'_');
    let is_filler = value.iter().all(|byte| b"*xX.".contains(byte));
    match value {
        [b'$' | b'#' | b'%', b'{' | b'(', ..] | [b'{', .., b'}'] | [b'[', .., b']'] | b"%s" => true,
        [b'$', name @ ..] => is_variable(name),
        _ => is_filler,
    }
}

/// Only a value that cannot be code, since source files assign to such names too.
fn assignment(text: Text, anchor: Range<usize>, findings: &mut Findings) {
    let is_quoted = matches!(text.bytes.get(anchor.end), Some(b'"' | b'\''));
    let start = anchor.end + usize::from(is_quoted);
    let end = text
        .run_end(start, |byte| byte.is_ascii_graphic() && !b"\"'`\\&,;<>()[]{}".contains(&byte));
    findings.note_a_run(start..end);
    if text.may_go_on_at(end) {
        return findings.wait(anchor.start, start);
    }
    let value = &text.bytes[start..end];
    let is_code = text.bytes.get(end).is_some_and(|byte| b"([{".contains(byte));
    let refers_elsewhere = value.first().is_some_and(|byte| b"/.~$%".contains(byte));
    if value.len() >= 12 && !is_code && !refers_elsewhere && has_letters_and_digits(value) {
        findings.secrets.push(start..end);
    }
}

fn has_letters_and_digits(value: &[u8]) -> bool {
    value.iter().any(u8::is_ascii_digit) && value.iter().any(u8::is_ascii_alphabetic)
}

fn lookalike(text: Text, anchor: Range<usize>, findings: &mut Findings) {
    let end = text.run_end(anchor.end, |byte| byte.is_ascii_hexdigit());
    if text.may_go_on_at(end) && end < anchor.start + placeholder::LENGTH {
        findings.wait(anchor.start, anchor.start);
    } else if let Some(length) = placeholder::length_at(&text.bytes[anchor.start..]) {
        findings.secrets.push(anchor.start..anchor.start + length);
    }
}
