//! Separates a worker's notices from the command's output on the same stream.
//!
//! A notice is the byte 0xFE, the channel's random token, a payload and a newline. UTF-8 never
//! has that byte, so text is not held back while the scanner waits to see whether a notice follows.
//! The job's own notices are part of its stream, so that a later channel can bring them too.

use memchr::memmem::Finder;

pub(crate) const LEAD: u8 = 0xFE;
const LONGEST_NOTICE: usize = 4096;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Piece<'a> {
    Output(&'a [u8]),
    Notice(&'a [u8]),
}

pub(crate) struct Scanner {
    marker: Finder<'static>,
    held: Vec<u8>,
}

impl Scanner {
    pub fn new(token: &str) -> Self {
        let marker = [&[LEAD], token.as_bytes()].concat();
        Self { marker: Finder::new(&marker).into_owned(), held: Vec::new() }
    }

    pub fn for_job(token: &str) -> Self {
        Self::new(&format!("j{token}"))
    }

    pub fn feed(&mut self, chunk: &[u8], mut take: impl FnMut(Piece)) {
        let mut joined = std::mem::take(&mut self.held);
        let mut rest = if joined.is_empty() {
            chunk
        } else {
            joined.extend_from_slice(chunk);
            &joined
        };
        let marker = self.marker.needle();
        while !rest.is_empty() {
            let start = self.marker.find(rest).unwrap_or_else(|| partial_start(rest, marker));
            if start > 0 {
                take(Piece::Output(&rest[..start]));
            }
            rest = &rest[start..];
            match memchr::memchr(b'\n', rest) {
                Some(end) => {
                    take(Piece::Notice(&rest[marker.len()..end]));
                    rest = &rest[end + 1..];
                }
                None if rest.len() > LONGEST_NOTICE => return take(Piece::Output(rest)),
                None => return self.held = rest.to_vec(),
            }
        }
    }
}

/// Where a marker may begin that the end of `bytes` cut short.
fn partial_start(bytes: &[u8], marker: &[u8]) -> usize {
    (bytes.len().saturating_sub(marker.len())..bytes.len())
        .find(|&start| marker.starts_with(&bytes[start..]))
        .unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn near_misses() -> impl Strategy<Value = Vec<u8>> {
        let part = prop_oneof![
            any::<u8>().prop_map(|byte| vec![byte]),
            (1..6usize).prop_map(|length| b"\xFEtoken"[..length].to_vec()),
        ];
        proptest::collection::vec(part, 0..30)
            .prop_map(|parts| parts.concat())
            .prop_filter("holds the marker", |bytes| !bytes.windows(6).any(|w| w == b"\xFEtoken"))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn output_and_notices_survive_any_chunking(
            before in near_misses(),
            after in near_misses(),
            size in 1..40usize,
        ) {
            let stream = [&before, &b"\xFEtokenb\n"[..], &after, b"\xFEtokenx7\n"].concat();
            let (mut output, mut notices) = (Vec::new(), Vec::new());
            let mut scanner = Scanner::new("token");
            for chunk in stream.chunks(size) {
                scanner.feed(chunk, |piece| match piece {
                    Piece::Output(bytes) => output.extend_from_slice(bytes),
                    Piece::Notice(payload) => notices.push(payload.to_vec()),
                });
            }
            prop_assert_eq!(output, [before, after].concat());
            prop_assert_eq!(notices, [b"b".to_vec(), b"x7".to_vec()]);
        }
    }

    #[test]
    fn text_is_never_held_back() {
        let mut seen = Vec::new();
        Scanner::new("token").feed("prompt é".as_bytes(), |piece| seen.push(format!("{piece:?}")));
        assert_eq!(seen, [format!("{:?}", Piece::Output("prompt é".as_bytes()))]);
    }
}
