//! Turns placeholders back, spelled for whatever will read them.

mod line;

use std::ops::Range;
use std::path::Path;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use crate::surroundings::Surroundings::{self, Bare, DoubleQuotes, SingleQuotes, UrlPassword};
use crate::vault::Secret;
use crate::{Vault, placeholder};

const NOT_IN_A_PASSWORD: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Each is worded for the model, and names the placeholder where there is one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CannotRestore {
    #[error(
        "reach has not seen the secret that {0} stands for, in this launch. Read the file that holds it again, and copy its placeholder exactly"
    )]
    Unknown(String),
    #[error(
        "the secret that {0} stands for has characters that cannot safely be put there. Keep it in the quotes in which you saw it, or try the other kind"
    )]
    InAFile(String),
    #[error(
        "the secret that {0} stands for has characters that cannot safely be put there. Give it as an argument by itself, or set a variable to it, as in `V={0} PROGRAM`, and have the program read that"
    )]
    InALine(String),
    #[error("a secret there is not UTF-8, so it cannot be sent as text")]
    NotText,
}

/// What will read a text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reader {
    /// Nothing is known, so a value outside quotes is taken to mean itself.
    Anyone,
    /// A shell or a `.env` parser, to which signs outside quotes mean something.
    Shell,
    /// The same, and double quotes take JSON's escapes.
    LikeJson,
    /// An interpreter, which runs it.
    Code,
    Regex,
    /// A script of `sed`'s kind, in which any sign may mean something.
    Script,
}

impl Reader {
    fn of_file(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match name.rsplit('.').next().unwrap_or_default() {
            "json" | "jsonc" | "toml" | "yaml" | "yml" | "js" | "mjs" | "cjs" | "ts" | "py" => {
                Self::LikeJson
            }
            "sh" | "bash" | "zsh" | "env" | "envrc" | "profile" | "bashrc" => Self::Shell,
            _ if name.starts_with(".env.") => Self::Shell,
            _ => Self::Anyone,
        }
    }
}

impl Secret {
    fn has_only(&self, signs: &[u8]) -> bool {
        self.bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || signs.contains(byte))
    }

    fn has_any(&self, signs: &[u8]) -> bool {
        self.bytes.iter().any(|byte| signs.contains(byte) || byte.is_ascii_control())
    }

    /// It means itself in any language, quoted or not.
    fn is_a_word(&self) -> bool {
        self.has_only(b"_-.")
    }

    /// Its backslashes may be the escapes of the string in which it stood.
    fn may_be_escaped(&self) -> bool {
        let is_only_in = |quotes| self.seen_in == [quotes];
        self.bytes.contains(&b'\\') && is_only_in(DoubleQuotes)
            || is_only_in(SingleQuotes) && self.bytes.contains(&b'\'')
    }

    /// How to write it after `before`. `None` if no spelling is sure to mean it.
    fn spelling(&self, before: &[u8], reader: Reader) -> Option<Vec<u8>> {
        let surroundings = Surroundings::after(before);
        let has_stood_there = self.seen_in.contains(&surroundings);
        let as_it_is = Some(self.bytes.clone());
        match (surroundings, reader) {
            _ if self.is_a_word() => return as_it_is,
            (_, Reader::Regex) => return as_it_is.filter(|_| self.has_only(b"_-./=:@,%")),
            (_, Reader::Script) => return None,
            (_, Reader::Anyone | Reader::Shell | Reader::LikeJson) if has_stood_there => {
                return as_it_is;
            }
            _ if self.may_be_escaped() => return None,
            (UrlPassword, _) if !has_stood_there => {
                return Some(percent_encode(&self.bytes, NOT_IN_A_PASSWORD).to_string().into());
            }
            _ => {}
        }
        let quotes = match surroundings {
            UrlPassword => Surroundings::quotes_after(before),
            quotes => quotes,
        };
        let fits = match (quotes, reader) {
            _ if self.has_only(b"_-.+/=:@,%") => true,
            (DoubleQuotes, Reader::LikeJson) => return self.as_json(),
            (DoubleQuotes, _) => !self.has_any(b"\"\\$`"),
            (SingleQuotes, Reader::Shell) => !self.has_any(b"'"),
            (SingleQuotes, _) => !self.has_any(b"'\\"),
            (Bare | UrlPassword, _) => reader == Reader::Anyone,
        };
        as_it_is.filter(|_| fits)
    }

    fn as_json(&self) -> Option<Vec<u8>> {
        let quoted = serde_json::to_vec(str::from_utf8(&self.bytes).ok()?).ok()?;
        Some(quoted[1..quoted.len() - 1].to_vec())
    }
}

impl Vault {
    /// `path` only tells what kind of file it is.
    pub fn restore_in_file(&self, path: &Path, content: &[u8]) -> Result<Vec<u8>, CannotRestore> {
        self.restore_for(Reader::of_file(path), content)
    }

    /// For text that nothing interprets, or that `escape` makes safe, such as a path or a pattern.
    pub fn restore_with(
        &self,
        text: &str,
        escape: impl Fn(&str) -> String,
    ) -> Result<String, CannotRestore> {
        let restored = self.replace_each(text.as_bytes(), |secret, _| {
            Ok(escape(str::from_utf8(&secret.bytes).map_err(|_| CannotRestore::NotText)?).into())
        })?;
        String::from_utf8(restored).map_err(|_| CannotRestore::NotText)
    }

    pub(crate) fn restore_for(
        &self,
        reader: Reader,
        text: &[u8],
    ) -> Result<Vec<u8>, CannotRestore> {
        self.replace_each(text, |secret, span| {
            let refusal = || CannotRestore::InAFile(name(&text[span.clone()]));
            secret.spelling(&text[..span.start], reader).ok_or_else(refusal)
        })
    }

    fn replace_each(
        &self,
        text: &[u8],
        spell: impl Fn(&Secret, Range<usize>) -> Result<Vec<u8>, CannotRestore>,
    ) -> Result<Vec<u8>, CannotRestore> {
        let (mut restored, mut copied) = (Vec::new(), 0);
        for span in placeholder::find_all(text) {
            let unknown = || CannotRestore::Unknown(name(&text[span.clone()]));
            let secret = self.secret(&text[span.clone()]).ok_or_else(unknown)?;
            restored.extend_from_slice(&text[copied..span.start]);
            copied = span.end;
            restored.extend(spell(&secret, span)?);
        }
        restored.extend_from_slice(&text[copied..]);
        Ok(restored)
    }
}

fn name(placeholder: &[u8]) -> String {
    String::from_utf8_lossy(placeholder).into_owned()
}
