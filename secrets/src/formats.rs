//! Secrets that can be told by their form. Each form starts with a fixed text, its anchor.

pub(crate) mod private_key;
pub(crate) mod setting;
mod tokens;

use std::ops::Range;

use crate::placeholder;
use crate::values::{has_letters_and_digits, is_a_stock_word, is_a_template, looks_real};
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
/// A URL's user that is this long, with letters and digits, is a token.
const SHORTEST_TOKEN_AS_USER: usize = 20;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Token(&'static Token),
    UrlPassword,
    Assignment,
    Setting,
    Credential,
    Pem,
    /// The end of a key whose start was not shown.
    PemEnd,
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
    pub skips_keys: bool,
}

impl Findings {
    pub fn sort(&mut self) {
        self.secrets.sort_by_key(|span| (span.start, usize::MAX - span.end));
    }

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
    pub fn run_end(&self, start: usize, belongs: impl Fn(u8) -> bool) -> usize {
        let rest = self.bytes[start..].iter().take(LONGEST_SECRET);
        start + rest.take_while(|&&byte| belongs(byte)).count()
    }

    pub fn may_go_on_at(&self, offset: usize) -> bool {
        offset >= self.bytes.len() && !self.is_whole
    }
}

pub(crate) fn anchors() -> impl Iterator<Item = (&'static str, Format)> {
    let tokens = TOKENS
        .iter()
        .flat_map(|token| token.prefixes.iter().map(move |&prefix| (prefix, Format::Token(token))));
    let settings = setting::ANCHORS.split_whitespace().map(|name| (name, Format::Setting));
    let credentials = setting::SCHEMES.map(|scheme| (scheme, Format::Credential));
    let assignments = ASSIGNMENTS.map(|name| (name, Format::Assignment));
    tokens.chain(settings).chain(credentials).chain(assignments).chain([
        ("-----END ", Format::PemEnd),
        ("://", Format::UrlPassword),
        (private_key::HEADER, Format::Pem),
        (private_key::PUTTY_HEADER, Format::Putty),
        (placeholder::PREFIX, Format::Placeholder),
    ])
}

impl Format {
    /// Whether the anchor is itself the secret's start.
    pub fn includes_its_anchor(self) -> bool {
        matches!(self, Self::Token(_) | Self::Placeholder)
    }

    pub fn is_a_key(self) -> bool {
        matches!(self, Self::Pem | Self::PemEnd | Self::Putty)
    }

    pub fn examine(self, text: Text, anchor: Range<usize>, findings: &mut Findings) {
        match self {
            Self::Token(token) => token.examine(text, anchor, findings),
            Self::UrlPassword => url_password(text, anchor, findings),
            Self::Assignment => assignment(text, anchor, findings),
            Self::Setting => setting::examine(text, anchor, findings),
            Self::Credential => setting::credential(text, anchor, findings),
            Self::PemEnd => private_key::before_its_end(text, anchor, findings),
            Self::Pem => private_key::pem(text, anchor, findings),
            Self::Putty => private_key::body(text, anchor, findings),
            Self::Placeholder => lookalike(text, anchor, findings),
        }
    }
}

fn url_password(text: Text, anchor: Range<usize>, findings: &mut Findings) {
    let is_in_authority =
        |byte| !matches!(byte, 0..=b' ' | b'/' | b'"' | b'`' | b'<' | b'>' | b'\\');
    let end = text.run_end(anchor.end, is_in_authority);
    let authority = &text.bytes[anchor.end..end];
    let start = memchr::memchr(b':', authority).map(|colon| anchor.end + colon + 1);
    if text.may_go_on_at(end) {
        let user = &text.bytes[anchor.end..start.map_or(end, |start| start - 1)];
        let may_be_a_token =
            !user.contains(&b'.') && (start.is_none() || user.len() >= SHORTEST_TOKEN_AS_USER);
        return findings
            .wait(anchor.start, if may_be_a_token { anchor.end } else { start.unwrap_or(end) });
    }
    // A password may hold an `@` that nobody has encoded, and a host cannot.
    let at_sign = memchr::memrchr(b'@', authority).map(|at| anchor.end + at);
    if let Some(user) = at_sign.map(|at| anchor.end..start.map_or(at, |start| at.min(start - 1))) {
        let name = &text.bytes[user.clone()];
        if looks_real(name, SHORTEST_TOKEN_AS_USER) && !name.contains(&b'.') {
            findings.secrets.push(user);
        }
    }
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

fn lookalike(text: Text, anchor: Range<usize>, findings: &mut Findings) {
    let end = text.run_end(anchor.end, |byte| byte.is_ascii_hexdigit());
    if text.may_go_on_at(end) && end < anchor.start + placeholder::LENGTH {
        findings.wait(anchor.start, anchor.start);
    } else if let Some(length) = placeholder::length_at(&text.bytes[anchor.start..]) {
        findings.secrets.push(anchor.start..anchor.start + length);
    }
}
