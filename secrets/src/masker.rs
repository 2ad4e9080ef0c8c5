//! Masks a stream, and holds back only what may be the start of a secret.

use std::path::Path;

use crate::files::variables_in;
use crate::formats::Text;
use crate::reader::Reader;
use crate::sighting::REACH_BACK;
use crate::{Vault, colours, placeholder};

/// Enough to tell whether an anchor starts a word, and which name it ends.
const CONTEXT: usize = 64;

pub struct Masker {
    vault: Vault,
    /// The kind of file that the stream is, if it is one.
    source: Option<Reader>,
    /// What is held back, after what may have to be looked at again.
    input: Vec<u8>,
    /// How much of `input` has been searched for good, and how much has been passed on.
    searched: usize,
    passed: usize,
    /// The latest output, after the end of the one before.
    output: Vec<u8>,
    count: usize,
}

impl Masker {
    fn new(vault: Vault, source: Option<Reader>) -> Self {
        Self {
            vault,
            source,
            input: Vec::new(),
            searched: 0,
            passed: 0,
            output: Vec::new(),
            count: 0,
        }
    }

    /// Returns what can be passed on now.
    pub fn push(&mut self, bytes: &[u8]) -> &[u8] {
        self.input.extend_from_slice(bytes);
        self.advance(false)
    }

    /// Returns what was held back. More may be pushed afterwards.
    pub fn flush(&mut self) -> &[u8] {
        self.advance(true)
    }

    /// For a text that is all there.
    pub fn finish(mut self, text: &[u8]) -> Vec<u8> {
        self.input.extend_from_slice(text);
        self.advance(true).to_vec()
    }

    /// How many secrets have been replaced.
    pub fn count(&self) -> usize {
        self.count
    }

    fn advance(&mut self, is_whole: bool) -> &[u8] {
        let scanner = self.vault.scanner();
        let text = Text { bytes: &self.input, is_whole };
        let mut findings = scanner.scan(text, self.searched);
        // A file has to come back byte for byte, colours included.
        let has_colours = self.source.is_none() && colours::are_in(text.bytes);
        if has_colours {
            colours::scan(&scanner, text, self.searched, &mut findings);
        }
        let decided = findings.undecided.unwrap_or(self.input.len());
        self.output.drain(..self.output.len().saturating_sub(REACH_BACK));
        let fresh = self.output.len();
        for secret in findings.secrets.iter().take_while(|secret| secret.start < decided) {
            // Of two secrets that overlap, the second is what the first leaves.
            let start = secret.start.max(self.passed);
            if start < secret.end {
                self.output.extend_from_slice(&self.input[self.passed..start]);
                let found = &self.input[start..secret.end];
                let (bytes, colours) =
                    if has_colours { colours::part(found) } else { (found.to_vec(), Vec::new()) };
                if self.vault.is_exempt(&bytes, &self.output) {
                    self.output.extend_from_slice(found);
                } else {
                    let name = self.vault.keep(&bytes, &self.output, self.source);
                    self.output.extend(name.into_iter().chain(colours));
                    self.count += 1;
                }
                self.passed = secret.end;
            }
        }
        if self.passed < decided {
            self.output.extend_from_slice(&self.input[self.passed..decided]);
            self.passed = decided;
        }
        // A secret that is whole, but starts within what is held back, has to be found again.
        let waiting = findings.secrets.iter().any(|secret| secret.end > self.passed);
        let resume = if waiting { self.searched } else { findings.unfinished.unwrap_or(decided) };
        self.forget_before(resume);
        &self.output[fresh..]
    }

    fn forget_before(&mut self, resume: usize) {
        let forgotten = resume.saturating_sub(CONTEXT).min(self.passed);
        self.input.drain(..forgotten);
        (self.searched, self.passed) = (resume - forgotten, self.passed - forgotten);
    }
}

impl Vault {
    /// For a command's output.
    pub fn masker(&self) -> Masker {
        Masker::new(self.clone(), None)
    }

    /// What this makes of a file, [`Self::restore_in_file`] turns back exactly.
    pub fn masker_for_file(&self, path: &Path) -> Masker {
        Masker::new(self.clone(), Some(Reader::of_file(path)))
    }

    pub fn mask(&self, text: &[u8]) -> Vec<u8> {
        self.masker().finish(text)
    }

    pub fn mask_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.mask(text.as_bytes())).into_owned()
    }

    /// For what a model has written, in which placeholders already stand for secrets.
    pub fn mask_around_placeholders(&self, text: &[u8]) -> Vec<u8> {
        let (mut masked, mut copied) = (Vec::new(), 0);
        for span in placeholder::find_all(text) {
            masked.extend(self.mask(&text[copied..span.start]));
            masked.extend_from_slice(&text[span.clone()]);
            copied = span.end;
        }
        [masked, self.mask(&text[copied..])].concat()
    }

    /// Also notes how the file spells each secret, so that it can be written again as it is.
    /// Returns whether it holds one.
    pub fn learn_file(&self, path: &Path, bytes: &[u8]) -> bool {
        let wide = decode_utf16(bytes);
        let text = wide.as_ref().map_or(bytes, String::as_bytes);
        let has_secrets = self.learn_from(Some(path), &variables_in(path, text), wide.is_some());
        if has_secrets {
            self.masker_for_file(path).finish(text);
        }
        has_secrets
    }
}

/// `None` for any other encoding. Windows tools write it with a mark, and some without.
fn decode_utf16(bytes: &[u8]) -> Option<String> {
    let encoding = match bytes {
        [0xff, 0xfe, ..] | [1..=255, 0, 1..=255, 0, ..] => encoding_rs::UTF_16LE,
        [0xfe, 0xff, ..] | [0, 1..=255, 0, 1..=255, ..] => encoding_rs::UTF_16BE,
        _ => return None,
    };
    Some(encoding.decode(bytes).0.into_owned())
}
