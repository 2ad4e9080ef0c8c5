//! Which variables hold secrets, and how their values are spelled when they turn up.

use memchr::memmem::find;
use percent_encoding::percent_decode;

use crate::formats::{LONGEST_SECRET, is_a_stock_word};

/// A shorter value would turn up by chance, so it is masked only after its name.
const SHORTEST_VALUE: usize = 6;
/// Under a name that only may be a secret's, the same goes for a word or a number below this length.
const SHORTEST_PLAIN_VALUE: usize = 16;
/// A name has a secret if one of its words ends in one of these, as in PGPASSWORD.
#[rustfmt::skip]
const SURE_ENDINGS: [&str; 11] = [
    "APIKEY", "CREDENTIAL", "CREDENTIALS", "PASS", "PASSPHRASE", "PASSWD", "PASSWORD", "PWD", "SECRET",
    "SECRETS", "TOKEN",
];
/// It may have one if a word is one of these, or ends in KEY.
const LIKELY_WORDS: [&str; 11] = [
    "AUTH",
    "AUTHORIZATION",
    "COOKIE",
    "CREDS",
    "DSN",
    "KEYS",
    "PAT",
    "PEPPER",
    "PW",
    "SALT",
    "WEBHOOK",
];
/// A name that ends in one of these is about a secret, and does not hold it.
#[rustfmt::skip]
const ABOUT_A_SECRET: [&str; 42] = [
    "AGE", "ALGORITHM", "ASKPASS", "BACKEND", "DAYS", "DIR", "DOMAIN", "DRIVER", "ENABLED", "ENDPOINT",
    "EXPIRATION", "EXPIRES", "EXPIRY", "FILE", "HEADER", "HOST", "ID", "IN", "ISSUER", "LENGTH",
    "LIFETIME", "METHOD", "MINUTES", "MODE", "NAME", "PATH", "PORT", "PREFIX", "PROVIDER", "REGION",
    "ROUNDS", "SECONDS", "SIZE", "SOCK", "STRATEGY", "TIMEOUT", "TTL", "TYPE", "URI", "URL", "USER",
    "USERNAME",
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
    /// The value, if the text has it with escapes.
    pub unescaped: Option<Vec<u8>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Secrecy {
    None,
    Likely,
    Sure,
}

fn secrecy(name: &str) -> Secrecy {
    let name = name.to_ascii_uppercase();
    let words = name.split(['_', '-', '.']);
    let words: Vec<_> =
        words.map(|word| word.trim_end_matches(|c: char| c.is_ascii_digit())).collect();
    let is_public = words.iter().any(|word| ["PUBLIC", "PUBLISHABLE"].contains(word));
    // A webhook's URL is all that it takes to use it.
    let is_about_one = words.last().is_some_and(|last| ABOUT_A_SECRET.contains(last))
        && !name.ends_with("WEBHOOK_URL");
    if is_public || is_about_one || ["PWD", "OLDPWD"].contains(&&*name) {
        Secrecy::None
    } else if words.iter().any(|word| SURE_ENDINGS.iter().any(|ending| word.ends_with(ending))) {
        Secrecy::Sure
    } else if words.iter().any(|word| LIKELY_WORDS.contains(word) || word.ends_with("KEY")) {
        Secrecy::Likely
    } else {
        Secrecy::None
    }
}

/// A path says where a secret is, and `${OTHER}` that another variable has it.
fn refers_elsewhere(value: &[u8]) -> bool {
    let is_in_a_path = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
    // Base64 may start with a slash too, but it has capitals and no dot.
    let is_base64 = !value.contains(&b'.') && value.iter().any(u8::is_ascii_uppercase);
    let is_path = ["/", "./", "~/"].iter().any(|start| {
        value.strip_prefix(start.as_bytes()).is_some_and(|rest| rest.iter().all(is_in_a_path))
    });
    is_path && !is_base64 || matches!(value, [b'$', b'{', .., b'}'] | [b'$', b'(', .., b')'])
}

/// Here the URL is known to be whole, so its password may hold signs that nobody has encoded.
fn password_in_url(value: &[u8]) -> Option<&[u8]> {
    let rest = value[find(value, b"://")? + 3..].split(|byte| b" \"".contains(byte)).next()?;
    let (colon, at_sign) = (memchr::memchr(b':', rest)?, memchr::memrchr(b'@', rest)?);
    let password = rest.get(colon + 1..at_sign)?;
    let digits = password.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_port = digits > 0 && password.get(digits).is_some_and(|byte| b"/?,".contains(byte));
    (!is_port && !rest[..colon].contains(&b'/') && !refers_elsewhere(password)).then_some(password)
}

impl Variable {
    /// From `NAME=value`.
    pub fn parse(pair: &[u8]) -> Option<Self> {
        let (name, value) = pair.split_at(memchr::memchr(b'=', pair)?);
        Some(Self { name: str::from_utf8(name).ok()?.to_owned(), value: value[1..].to_vec() })
    }

    pub(crate) fn known(&self) -> Vec<Known> {
        let mut known = self.known_by_its_name();
        if let Some(password) = password_in_url(&self.value) {
            let decoded: Vec<_> = percent_decode(password).collect();
            if !is_too_plain(&decoded, Secrecy::Sure) {
                known.extend(spellings(&decoded, Some(password)));
            }
        }
        known.extend(self.settings_inside().flat_map(|setting| setting.known_by_its_name()));
        known.retain(|it| it.text.len() <= LONGEST_SECRET);
        known
    }

    /// As in `User=sa;Password=…` or `?user=a&password=…`.
    fn settings_inside(&self) -> impl Iterator<Item = Self> {
        self.value.split(|byte| b";&? ".contains(byte)).filter_map(Self::parse)
    }

    fn known_by_its_name(&self) -> Vec<Known> {
        let secrecy = secrecy(&self.name);
        let value = default_in(&self.value).unwrap_or(&self.value);
        if secrecy == Secrecy::None || refers_elsewhere(value) {
            return Vec::new();
        }
        // Line by line, so that line numbers stay right.
        let lines = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let spell = |line: &[u8]| match is_too_plain(line, secrecy) {
            true => self.after_its_name(line),
            false => spellings(line, None),
        };
        lines.filter(|line| may_be_secret(line)).flat_map(spell).collect()
    }

    fn after_its_name(&self, secret: &[u8]) -> Vec<Known> {
        let after = |sign: &str| {
            let lead = format!("{}{sign}", self.name);
            let text = [lead.as_bytes(), secret].concat();
            Known { text, secret_from: lead.len(), unescaped: None }
        };
        ["=", "=\"", "='", "= ", " = ", ": "].map(after).into()
    }
}

/// Of `${NAME:-default}`.
fn default_in(value: &[u8]) -> Option<&[u8]> {
    let inside = value.strip_prefix(b"${")?.strip_suffix(b"}")?;
    Some(&inside[find(inside, b":-")? + 2..])
}

/// The frame of a private key is not, and a whole key with `\n` in it is found by its form.
fn may_be_secret(line: &[u8]) -> bool {
    let is_switch = SWITCHES.iter().any(|switch| switch.as_bytes().eq_ignore_ascii_case(line));
    !is_switch && !line.starts_with(b"-----") && !matches!(line, b"" | b"{" | b"}")
}

/// Masking it wherever it turns up would garble other text.
fn is_too_plain(value: &[u8], secrecy: Secrecy) -> bool {
    let is_plain = value.iter().all(u8::is_ascii_lowercase) || value.iter().all(u8::is_ascii_digit);
    value.len() < SHORTEST_VALUE
        || is_a_stock_word(value)
        || secrecy == Secrecy::Likely && is_plain && value.len() < SHORTEST_PLAIN_VALUE
}

/// As it is, as a URL has it, and as JSON, `export -p` and `set` print it.
fn spellings(value: &[u8], in_a_url: Option<&[u8]>) -> Vec<Known> {
    let in_json = replacing(value, b"\"\\", |byte| vec![b'\\', byte]);
    let texts = [
        value.to_vec(),
        in_a_url.unwrap_or(value).to_vec(),
        in_ascii(&in_json),
        in_json,
        replacing(value, b"\"\\$`", |byte| vec![b'\\', byte]),
        replacing(value, b"'", |_| br"'\''".to_vec()),
    ];
    let known = |text: Vec<u8>| Known {
        unescaped: (text != value).then(|| value.to_vec()),
        text,
        secret_from: 0,
    };
    texts.map(known).into()
}

fn replacing(text: &[u8], special: &[u8], spell: impl Fn(u8) -> Vec<u8>) -> Vec<u8> {
    let spell = |&byte: &u8| if special.contains(&byte) { spell(byte) } else { vec![byte] };
    text.iter().flat_map(spell).collect()
}

/// With `\u00e9` for `é`, as Python writes JSON.
fn in_ascii(text: &[u8]) -> Vec<u8> {
    let spell = |unit: u16| match u8::try_from(unit) {
        Ok(byte) if byte.is_ascii() => vec![byte],
        _ => format!("\\u{unit:04x}").into_bytes(),
    };
    String::from_utf8_lossy(text).encode_utf16().flat_map(spell).collect()
}
