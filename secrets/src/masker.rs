//! Masks a stream, and holds back only what may be the start of a secret.

use crate::Vault;
use crate::formats::Text;
use crate::restore::Reader;
use crate::sighting::REACH_BACK;

/// Enough to tell whether an anchor starts a word.
const CONTEXT: usize = 24;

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
    pub(crate) fn new(vault: Vault, source: Option<Reader>) -> Self {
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
        let findings = scanner.scan(Text { bytes: &self.input, is_whole }, self.searched);
        let decided = findings.undecided.unwrap_or(self.input.len());
        self.output.drain(..self.output.len().saturating_sub(REACH_BACK));
        let fresh = self.output.len();
        for secret in findings.secrets.iter().take_while(|secret| secret.start < decided) {
            // Of two secrets that overlap, the second is what the first leaves.
            let start = secret.start.max(self.passed);
            if start < secret.end {
                self.output.extend_from_slice(&self.input[self.passed..start]);
                let name =
                    self.vault.keep(&self.input[start..secret.end], &self.output, self.source);
                self.output.extend(name);
                (self.passed, self.count) = (secret.end, self.count + 1);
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
