//! Searches fetched files and prints the result, as ripgrep does.

use std::path::Path;

use grep_printer::{Standard, StandardBuilder, Summary, SummaryBuilder, SummaryKind};
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use termcolor::NoColor;

use crate::query::{Mode, Query};

enum Printer {
    Lines(Box<Standard<NoColor<Vec<u8>>>>),
    Summary(Box<Summary<NoColor<Vec<u8>>>>),
}

pub(super) struct Matching {
    matcher: RegexMatcher,
    searcher: Searcher,
    printer: Printer,
}

impl Matching {
    pub fn new(query: &Query) -> Result<Self, String> {
        let matcher = RegexMatcherBuilder::new()
            .multi_line(true)
            .case_insensitive(query.ignores_case)
            .dot_matches_new_line(query.is_multiline)
            .line_terminator((!query.is_multiline).then_some(b'\n'))
            .build(&query.pattern)
            .map_err(|error| error.to_string())?;
        let searcher = SearcherBuilder::new()
            .line_number(query.line_numbers)
            .multi_line(query.is_multiline)
            .before_context(query.before)
            .after_context(query.after)
            .build();
        let summary = |kind| {
            let mut builder = SummaryBuilder::new();
            Printer::Summary(Box::new(
                builder.kind(kind).path_terminator(Some(0)).build_no_color(Vec::new()),
            ))
        };
        let printer = match query.mode {
            Mode::Counts => summary(SummaryKind::CountMatches),
            Mode::MatchingFiles | Mode::Files => summary(SummaryKind::PathWithMatch),
            Mode::Lines => Printer::Lines(Box::new(
                StandardBuilder::new()
                    .path_terminator(Some(0))
                    .separator_search((query.before + query.after > 0).then(|| b"--".into()))
                    .separator_field_context(
                        query.context_separator.as_deref().unwrap_or("-").into(),
                    )
                    .build_no_color(Vec::new()),
            )),
        };
        Ok(Self { matcher, searcher, printer })
    }

    /// A binary file is skipped, unless it was named.
    pub fn search(&mut self, path: &Path, content: &[u8], was_named: bool) {
        let Self { matcher, searcher, printer } = self;
        searcher.set_binary_detection(if was_named {
            BinaryDetection::convert(0)
        } else {
            BinaryDetection::quit(0)
        });
        // Both ends are in memory, so nothing can fail.
        let _ = match printer {
            Printer::Lines(printer) => {
                searcher.search_reader(&*matcher, content, printer.sink_with_path(&*matcher, path))
            }
            Printer::Summary(printer) => {
                searcher.search_reader(&*matcher, content, printer.sink_with_path(&*matcher, path))
            }
        };
    }

    pub fn finish(self) -> Vec<u8> {
        match self.printer {
            Printer::Lines(printer) => printer.into_inner().into_inner(),
            Printer::Summary(printer) => printer.into_inner().into_inner(),
        }
    }
}
