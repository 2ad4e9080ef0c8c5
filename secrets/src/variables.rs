//! Which variables hold secrets, and how their values are spelled when they turn up.

use memchr::memmem::find;
use percent_encoding::percent_decode;

use crate::formats::LONGEST_SECRET;
use crate::names::{Secrecy, secrecy};
use crate::values::{is_too_plain, may_be_secret, refers_elsewhere};

/// A lead that is shorter would turn up by chance.
const SHORTEST_LEAD: usize = 3;

/// It has no `Debug`, so that no log can come to hold it.
#[derive(Clone, PartialEq, Eq)]
pub struct Variable {
    pub(crate) name: String,
    pub(crate) value: Vec<u8>,
    origin: Origin,
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The environment, or another place that does not write its name before it.
    Login,
    /// A file, where this text leads up to the value.
    After(Vec<u8>),
}

/// Says whether a value is also a name in the project.
pub(crate) type IsAName<'a> = &'a dyn Fn(&[u8]) -> bool;

/// Text to look for, of which the end is a secret.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Known {
    pub text: Vec<u8>,
    pub secret_from: usize,
    /// The value, if the text has it with escapes.
    pub unescaped: Option<Vec<u8>>,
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
    pub(crate) fn new(name: &str, value: &[u8], origin: Origin) -> Self {
        Self { name: name.to_owned(), value: value.to_vec(), origin }
    }

    /// From `NAME=value`.
    pub fn parse(pair: &[u8]) -> Option<Self> {
        let (name, value) = pair.split_at(memchr::memchr(b'=', pair)?);
        Some(Self::new(str::from_utf8(name).ok()?, &value[1..], Origin::Login))
    }

    pub(crate) fn known(&self, is_a_name: IsAName) -> Vec<Known> {
        let mut known = self.known_by_its_name(is_a_name);
        if let Some(password) = password_in_url(&self.value) {
            let decoded: Vec<_> = percent_decode(password).collect();
            if !is_too_plain(&decoded, Secrecy::Sure) && !is_a_name(&decoded) {
                known.extend(spellings(&decoded, Some(password)));
            }
        }
        known.extend(
            self.settings_inside().flat_map(|setting| setting.known_by_its_name(is_a_name)),
        );
        known.retain(|it| it.text.len() <= LONGEST_SECRET);
        known
    }

    /// As in `User=sa;Password=…` or `?user=a&password=…`.
    fn settings_inside(&self) -> impl Iterator<Item = Self> {
        self.value.split(|byte| b";&? ".contains(byte)).filter_map(Self::parse)
    }

    fn known_by_its_name(&self, is_a_name: IsAName) -> Vec<Known> {
        let secrecy = secrecy(&self.name);
        let value = default_in(&self.value).unwrap_or(&self.value);
        if secrecy == Secrecy::None || refers_elsewhere(value) {
            return Vec::new();
        }
        // Line by line, so that line numbers stay right.
        let lines = value.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let spell = |line: &[u8]| match is_too_plain(line, secrecy) || is_a_name(line) {
            true => self.after_its_name(line),
            false => spellings(line, None),
        };
        lines.filter(|line| may_be_secret(line)).flat_map(spell).collect()
    }

    fn after_its_name(&self, secret: &[u8]) -> Vec<Known> {
        let mut leads = match &self.origin {
            Origin::After(lead) => vec![lead.clone()],
            Origin::Login => Vec::new(),
        };
        // Source code has `password = password` too, but not with a variable's name.
        if leads.is_empty() || !self.name.contains(char::is_lowercase) {
            let signs =
                ["=", "=\"", "='", "= ", " = ", ": ", ": \"", ": '", "\": \"", "\":\"", "': '"];
            leads.extend(signs.map(|sign| format!("{}{sign}", self.name).into_bytes()));
        }
        let after = |lead: Vec<u8>| Known {
            text: [&lead, secret].concat(),
            secret_from: lead.len(),
            unescaped: None,
        };
        leads.into_iter().filter(|lead| lead.len() >= SHORTEST_LEAD).map(after).collect()
    }
}

impl Known {
    /// As a file in UTF-16 has it, in either byte order.
    pub fn widened(&self) -> Self {
        let widen = |text: &[u8]| -> Vec<u8> {
            String::from_utf8_lossy(text).encode_utf16().flat_map(u16::to_le_bytes).collect()
        };
        let (lead, secret) = self.text.split_at(self.secret_from);
        let (lead, wide) = (widen(lead), widen(secret));
        Self {
            text: [&lead, wide.strip_suffix(b"\0").unwrap_or(&wide)].concat(),
            secret_from: lead.len(),
            unescaped: Some(self.unescaped.as_deref().unwrap_or(secret).to_vec()),
        }
    }
}

/// Of `${NAME:-default}`.
fn default_in(value: &[u8]) -> Option<&[u8]> {
    let inside = value.strip_prefix(b"${")?.strip_suffix(b"}")?;
    Some(&inside[find(inside, b":-")? + 2..])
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
