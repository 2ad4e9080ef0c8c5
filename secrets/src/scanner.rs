//! Looks for every form and every known value in one pass.
//!
//! A sieve over the first four bytes of the anchors rules out nearly every place. That is faster than
//! an Aho-Corasick automaton, which also could not say whether a text ends in the middle of an anchor.

use std::collections::BTreeMap;

use crate::formats::{self, Findings, Format, Text, starts_a_word};
use crate::variables::Known;

const SIEVE_BITS: u32 = 18;

#[derive(Clone, Copy)]
enum Meaning {
    Format(Format),
    /// The secret starts this far into the anchor.
    Known(usize),
}

pub(crate) struct Scanner {
    /// Sorted. Each has at least three bytes.
    anchors: Vec<(Vec<u8>, Meaning)>,
    heads: Vec<u32>,
    sieve: Sieve,
}

/// The first three bytes, as a number that sorts as they do.
fn head(bytes: &[u8], padding: u8) -> u32 {
    let byte = |index| bytes.get(index).copied().unwrap_or(padding);
    u32::from_be_bytes([0, byte(0), byte(1), byte(2)])
}

/// A set that may also claim to hold what it does not.
struct Sieve(Box<[u64; 1 << (SIEVE_BITS - 6)]>);

impl Sieve {
    fn place(bytes: [u8; 4]) -> (usize, u64) {
        let hash = u32::from_le_bytes(bytes).wrapping_mul(0x9e37_79b1) >> (32 - SIEVE_BITS);
        (hash as usize / 64, 1 << (hash % 64))
    }

    fn add(&mut self, bytes: [u8; 4]) {
        let (word, bit) = Self::place(bytes);
        self.0[word] |= bit;
    }

    fn may_hold(&self, bytes: [u8; 4]) -> bool {
        let (word, bit) = Self::place(bytes);
        self.0[word] & bit != 0
    }
}

impl Scanner {
    pub fn new<'a>(known: impl IntoIterator<Item = &'a Known>) -> Self {
        let forms = formats::anchors().map(|(text, format)| (text.into(), Meaning::Format(format)));
        let values = known.into_iter().map(|it| (it.text.clone(), Meaning::Known(it.secret_from)));
        let anchors: BTreeMap<Vec<u8>, _> = forms.chain(values).collect();
        let mut sieve = Sieve(Box::new([0; _]));
        for anchor in anchors.keys() {
            match anchor[..] {
                [a, b, c, d, ..] => sieve.add([a, b, c, d]),
                [a, b, c] => (0..=u8::MAX).for_each(|any| sieve.add([a, b, c, any])),
                _ => {}
            }
        }
        let heads = anchors.keys().map(|anchor| head(anchor, 0)).collect();
        Self { anchors: anchors.into_iter().collect(), heads, sieve }
    }

    /// Anchors before `from` have been dealt with. The secrets come in order, the longer first.
    pub fn scan(&self, text: Text, from: usize) -> Findings {
        self.scan_on(text, from, Findings::default())
    }

    /// Keys are found through colours as it is.
    pub fn scan_without_keys(&self, text: Text, from: usize) -> Findings {
        self.scan_on(text, from, Findings { skips_keys: true, ..Findings::default() })
    }

    fn scan_on(&self, text: Text, from: usize, mut findings: Findings) -> Findings {
        for (offset, &window) in text.bytes[from..].array_windows().enumerate() {
            if self.sieve.may_hold(window) {
                self.examine(text, from + offset, &mut findings);
            }
        }
        for start in text.bytes.len().saturating_sub(3).max(from)..text.bytes.len() {
            self.examine(text, start, &mut findings);
        }
        findings.sort();
        findings
    }

    #[cold]
    fn examine(&self, text: Text, start: usize, findings: &mut Findings) {
        let rest = &text.bytes[start..];
        let [least, most] = [0, u8::MAX].map(|padding| head(rest, padding));
        let first = self.heads.partition_point(|head| *head < least);
        let count = self.heads[first..].iter().take_while(|head| **head <= most).count();
        for (anchor, meaning) in &self.anchors[first..first + count] {
            let span = start..start + anchor.len();
            match *meaning {
                _ if !rest.starts_with(anchor) => {
                    if !text.is_whole && anchor.starts_with(rest) {
                        findings.wait(start, meaning.start_in_a_cut_anchor(text.bytes, start));
                    }
                }
                Meaning::Format(_) if start < findings.walked => {}
                Meaning::Format(format) if findings.skips_keys && format.is_a_key() => {}
                Meaning::Format(format) => format.examine(text, span, findings),
                // A word beside its name is not the start of a longer one.
                Meaning::Known(1..) if text.may_go_on_at(span.end) => {
                    findings.wait(start, meaning.start_in_a_cut_anchor(text.bytes, start));
                }
                Meaning::Known(1..)
                    if text
                        .bytes
                        .get(span.end)
                        .is_some_and(|it| it.is_ascii_alphanumeric() || *it == b'_') => {}
                Meaning::Known(offset) => findings.secrets.push(start + offset..span.end),
            }
        }
    }
}

impl Meaning {
    /// From where `bytes` have to be held back, if they end in a part of this anchor.
    fn start_in_a_cut_anchor(self, bytes: &[u8], anchor: usize) -> usize {
        match self {
            Self::Known(offset) => bytes.len().min(anchor + offset),
            // Or the last letter of many a word would wait, as the start of a public prefix.
            Self::Format(it) if it.includes_its_anchor() && starts_a_word(bytes, anchor) => anchor,
            Self::Format(_) => bytes.len(),
        }
    }
}
