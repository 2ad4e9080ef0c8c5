//! Turns placeholders back, spelled for whatever will read them.

mod line;
mod spelling;

use std::ops::Range;
use std::path::Path;

use crate::reader::Reader;
use crate::vault::Secret;
use crate::{Vault, placeholder};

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
    #[error(
        "git would commit {1}, which does not hold the secret that {0} stands for. Write a made-up value there, or keep the secret in a file that git ignores"
    )]
    WouldSpread(String, String),
    #[error(
        "it has {0} and also commits, so the secret could end up in the repository. Run git in a command of its own"
    )]
    Commits(String),
    #[error("a secret there is not UTF-8, so it cannot be sent as text")]
    NotText,
}

/// A placeholder in what a model has written.
pub struct Use {
    pub placeholder: String,
    /// The secret as it was seen, and without its escapes.
    pub spellings: Vec<Vec<u8>>,
    /// Whether other text may have the secret by chance.
    pub is_ordinary: bool,
    /// In a command line, the files that it is plainly written to.
    pub files: Vec<Vec<u8>>,
}

impl Vault {
    /// The known placeholders in a file's content.
    pub fn uses(&self, text: &[u8]) -> Vec<Use> {
        self.uses_with(text, |_| Vec::new())
    }

    fn uses_with(&self, text: &[u8], files: impl Fn(Range<usize>) -> Vec<Vec<u8>>) -> Vec<Use> {
        let mut uses = Vec::<Use>::new();
        for span in placeholder::find_all(text) {
            let placeholder = name(&text[span.clone()]);
            let secret = self.secret(placeholder.as_bytes());
            // Text that only looks like a placeholder is no secret.
            let Some(secret) =
                secret.filter(|it| !it.bytes.starts_with(placeholder::PREFIX.as_bytes()))
            else {
                continue;
            };
            match uses.iter_mut().find(|it| it.placeholder == placeholder) {
                Some(earlier) => earlier.files.extend(files(span)),
                None => uses.push(Use {
                    placeholder,
                    is_ordinary: self.is_ordinary(secret.value()),
                    spellings: vec![secret.bytes.clone(), secret.value().to_vec()],
                    files: files(span),
                }),
            }
        }
        uses
    }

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
