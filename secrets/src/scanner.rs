//! Looks for every form and every known value in one pass.

use std::collections::BTreeMap;

use aho_corasick::{AhoCorasick, AhoCorasickKind, BuildError};

use crate::formats::{self, Findings, Format, Text, starts_a_word};
use crate::variables::Known;

/// A DFA is the fastest, but takes up to 1 KB for each byte of its patterns.
const MOST_BYTES_FOR_A_DFA: usize = 32 << 10;

#[derive(Clone, Copy)]
enum Meaning {
    Format(Format),
    /// The secret starts this far into the anchor.
    Known(usize),
}

pub(crate) struct Scanner {
    search: AhoCorasick,
    /// Sorted, and in the order of the search's patterns.
    anchors: Vec<(Vec<u8>, Meaning)>,
    longest_anchor: usize,
}

impl Scanner {
    pub fn new<'a>(known: impl IntoIterator<Item = &'a Known>) -> Result<Self, BuildError> {
        let forms = formats::anchors().map(|(text, format)| (text.into(), Meaning::Format(format)));
        let values = known.into_iter().map(|it| (it.text.clone(), Meaning::Known(it.secret_from)));
        let anchors: Vec<_> = forms.chain(values).collect::<BTreeMap<_, _>>().into_iter().collect();
        let texts = || anchors.iter().map(|(text, _)| text);
        let is_small = texts().map(Vec::len).sum::<usize>() <= MOST_BYTES_FOR_A_DFA;
        let kind = is_small.then_some(AhoCorasickKind::DFA);
        let search = AhoCorasick::builder().kind(kind).prefilter(false).build(texts())?;
        Ok(Self { longest_anchor: search.max_pattern_len(), search, anchors })
    }

    /// Anchors before `from` have been dealt with. The secrets come in order, the longer first.
    pub fn scan(&self, text: Text, from: usize) -> Findings {
        let mut findings = Findings::default();
        for found in self.search.find_overlapping_iter(&text.bytes[from..]) {
            let anchor = from + found.start()..from + found.end();
            match self.anchors[found.pattern()].1 {
                Meaning::Format(format) => format.examine(text, anchor, &mut findings),
                Meaning::Known(offset) => findings.secrets.push(anchor.start + offset..anchor.end),
            }
        }
        if !text.is_whole {
            self.wait_for_cut_anchors(text.bytes, from, &mut findings);
        }
        findings.secrets.sort_by_key(|span| (span.start, usize::MAX - span.end));
        findings
    }

    fn wait_for_cut_anchors(&self, bytes: &[u8], from: usize, findings: &mut Findings) {
        for start in bytes.len().saturating_sub(self.longest_anchor).max(from)..bytes.len() {
            let tail = &bytes[start..];
            let first = self.anchors.partition_point(|(text, _)| text.as_slice() <= tail);
            let longer = self.anchors[first..].iter().take_while(|(it, _)| it.starts_with(tail));
            for (_, meaning) in longer {
                let secret = match *meaning {
                    Meaning::Known(offset) => start + offset,
                    // Or the last letter of many a word would wait, as the start of a public prefix.
                    Meaning::Format(it)
                        if it.includes_its_anchor() && starts_a_word(bytes, start) =>
                    {
                        start
                    }
                    Meaning::Format(_) => bytes.len(),
                };
                findings.wait(start, secret.min(bytes.len()));
            }
        }
    }
}
