//! Which variables hold secrets, and how their values are spelled when they turn up.

use crate::formats::{LONGEST_SECRET, is_a_stock_word, password_in_url};

/// A shorter value would turn up by chance, so it is masked only after its name.
const SHORTEST_VALUE: usize = 6;
/// Words of a name that mark a secret.
const SECRET_WORDS: [&str; 13] = [
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
    "CREDS",
    "DSN",
    "KEY",
    "KEYS",
    "PASS",
    "PAT",
    "PEPPER",
    "PW",
    "SALT",
    "WEBHOOK",
];
/// These also do at the end of a longer word, as in PGPASSWORD.
const SECRET_ENDINGS: [&str; 10] = [
    "APIKEY",
    "CREDENTIAL",
    "CREDENTIALS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "PWD",
    "SECRET",
    "SECRETS",
    "TOKEN",
];
/// A name that ends in one of these is about a secret, and does not hold it.
#[rustfmt::skip]
const ABOUT_A_SECRET: [&str; 31] = [
    "ALGORITHM", "BACKEND", "DIR", "DOMAIN", "DRIVER", "ENABLED", "ENDPOINT", "EXPIRES", "EXPIRY",
    "FILE", "HEADER", "HOST", "ID", "IN", "ISSUER", "LENGTH", "LIFETIME", "METHOD", "MODE", "NAME",
    "PATH", "PREFIX", "PROVIDER", "SOCK", "TIMEOUT", "TTL", "TYPE", "URI", "URL", "USER", "USERNAME",
];
const SWITCHES: [&str; 10] = ["0", "1", "false", "no", "none", "null", "off", "on", "true", "yes"];

/// It has no `Debug`, so that no log can come to hold it.
#[derive(Clone, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub value: Vec<u8>,
}

/// Text to look for, of which the end is a secret.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Known {
    pub text: Vec<u8>,
    pub secret_from: usize,
}

fn looks_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    let words: Vec<_> = name.split(['_', '-', '.']).collect();
    let is_secret = |word: &&str| {
        SECRET_WORDS.contains(word) || SECRET_ENDINGS.iter().any(|ending| word.ends_with(ending))
    };
    let is_public = words.iter().any(|word| ["PUBLIC", "PUBLISHABLE"].contains(word));
    // A webhook's URL is all that it takes to use it.
    let is_about_one = words.last().is_some_and(|last| ABOUT_A_SECRET.contains(last))
        && !name.ends_with("WEBHOOK_URL");
    words.iter().any(is_secret)
        && !is_public
        && !is_about_one
        && !["PWD", "OLDPWD"].contains(&&*name)
}

/// A path says where a secret is, and `${OTHER}` that another variable has it.
fn refers_elsewhere(value: &[u8]) -> bool {
    let is_in_a_path = |byte: &u8| byte.is_ascii_lowercase() || b"/._-0123456789".contains(byte);
    let is_path = ["/", "./", "~/"].iter().any(|start| {
        value.strip_prefix(start.as_bytes()).is_some_and(|rest| rest.iter().all(is_in_a_path))
    });
    is_path || matches!(value, [b'$', b'{', .., b'}'] | [b'$', b'(', .., b')'])
}

impl Variable {
    pub(crate) fn known(&self) -> Vec<Known> {
        let mut secrets = Vec::new();
        if let Some(password) = password_in_url(&self.value) {
            secrets.push(password.to_vec());
            secrets.push(percent_encoding::percent_decode(password).collect());
        } else if looks_secret(&self.name) && !refers_elsewhere(&self.value) {
            // Line by line, so that line numbers stay right.
            let lines = self.value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
            secrets.extend(lines.filter(|line| !is_a_frame(line)).map(<[u8]>::to_vec));
        }
        let is_switch = |it: &[u8]| SWITCHES.iter().any(|s| s.as_bytes().eq_ignore_ascii_case(it));
        secrets.retain(|it| (1..=LONGEST_SECRET).contains(&it.len()) && !is_switch(it));
        secrets.iter().flat_map(|secret| self.spellings(secret)).collect()
    }

    fn spellings(&self, secret: &[u8]) -> Vec<Known> {
        if secret.len() < SHORTEST_VALUE || is_a_stock_word(secret) {
            let after_its_name = |sign: &str| {
                let name = format!("{}{sign}", self.name);
                Known { text: [name.as_bytes(), secret].concat(), secret_from: name.len() }
            };
            return ["=", "=\"", "='", " = "].map(after_its_name).into();
        }
        // As it is, then as JSON, `export -p` and `set` print it.
        let spellings = [
            secret.to_vec(),
            replacing(secret, b"\"\\", |byte| vec![b'\\', byte]),
            replacing(secret, b"\"\\$`", |byte| vec![b'\\', byte]),
            replacing(secret, b"'", |_| br"'\''".to_vec()),
        ];
        spellings.map(|text| Known { text, secret_from: 0 }).into()
    }
}

/// The first or the last line of a private key, or a whole one with `\n` in it. Its form gives it away.
fn is_a_frame(line: &[u8]) -> bool {
    line.starts_with(b"-----") || matches!(line, b"{" | b"}")
}

fn replacing(text: &[u8], special: &[u8], spell: impl Fn(u8) -> Vec<u8>) -> Vec<u8> {
    let spell = |&byte: &u8| if special.contains(&byte) { spell(byte) } else { vec![byte] };
    text.iter().flat_map(spell).collect()
}

/// The variables of a `.env` file, also those in comments. Programs differ on quotes, escapes and
/// comments, so a variable comes once for each way of reading it.
pub fn in_env_file(text: &[u8]) -> Vec<Variable> {
    let mut rest = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
    let mut variables = Vec::new();
    while !rest.is_empty() {
        let mut line_end = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
        if let Some((name, value_start)) = assigned_name(&rest[..line_end]) {
            let (readings, length) = readings(&rest[value_start..]);
            let variable = |value| Variable { name: name.to_owned(), value };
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
    let name = name.strip_prefix("export").filter(|it| it.starts_with([' ', '\t'])).unwrap_or(name);
    let name = name.trim_start();
    let is_name = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    let is_prose = line[sign] == b':' && line.trim_ascii_start().starts_with(b"#");
    let blanks = line[sign + 1..].iter().take_while(|byte| b" \t".contains(byte)).count();
    (is_name && !is_prose && !name.is_empty()).then_some((name, sign + 1 + blanks))
}

/// What the value at the start of `text` may be, and how long its text is.
fn readings(text: &[u8]) -> (Vec<Vec<u8>>, usize) {
    let line = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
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

fn shell_word(text: &[u8]) -> Option<Vec<u8>> {
    shlex::bytes::split(text).filter(|words| words.len() == 1)?.pop()
}
