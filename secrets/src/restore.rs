//! Turns placeholders back, spelled for whatever will read them.

mod line;
mod spelling;
mod surroundings;

use std::ops::Range;
use std::path::Path;

use crate::vault::Secret;
use crate::{Vault, placeholder};
pub(crate) use spelling::{Reader, is_a_word};
pub(crate) use surroundings::awaits_a_url_password;

/// Each is worded for the model, and names the placeholder where there is one.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CannotRestore {
    #[error(
        "reach has not seen a secret for {0} in this launch. Read the file that holds it again, and copy its placeholder exactly"
    )]
    Unknown(String),
    #[error(
        "the secret that {0} stands for has characters that cannot safely be put there. Keep its line as you saw it, or put it in single or else double quotes"
    )]
    InAFile(String),
    #[error(
        "the secret that {0} stands for has characters that cannot safely be put there. Give it as an argument by itself. For a file, put it in quotes in a here-document, or have a script take it from the environment, as in `V={0} python3 -c …`"
    )]
    InALine(String),
    #[error("a secret there is not UTF-8, so it cannot be sent as text")]
    NotText,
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
