//! The guard changes a line only by inserting text, so what the model wrote keeps its meaning.

use std::collections::BTreeSet;

use crate::quote;
use crate::syntax::Quoting;

/// At one offset, insertions are applied in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Insertion {
    RedirectEnd,
    CodeEnd,
    /// After `&`: notes the job, so that the guard's folder outlives it.
    Job,
    /// Before text that the parser could not read.
    Functions,
    CodeStart,
    RedirectStart,
    /// Like `RedirectStart`, and leaves `$?` as it was for the compound command.
    CompoundRedirectStart,
    /// Before a command that may destroy something.
    Call,
    /// Before an interpreter with an inline script.
    Interpreter,
    /// Before a shell that reads generated code from a pipe.
    PipedShell,
    /// Before a command name that comes from variables.
    NameStart,
}

impl Insertion {
    /// Whether it belongs after the byte before its offset, rather than before the byte at it.
    pub fn is_suffix(self) -> bool {
        self <= Self::Job
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub at: usize,
    pub insertion: Insertion,
    /// The word that [`Insertion::NameStart`] repeats.
    pub name: Vec<u8>,
    /// The quotes around the place, from the inside out.
    pub quotings: Vec<Quoting>,
}

impl Edit {
    fn text(&self, entry: &[u8], jobs: &[u8]) -> Vec<u8> {
        let call = |before: &str, after: &str| [before.as_bytes(), b"/bin/sh ", entry, after.as_bytes()].concat();
        let text = match self.insertion {
            Insertion::Call => call("", " "),
            Insertion::Interpreter => call("", " --interpreter "),
            Insertion::PipedShell => call("", " --piped-shell "),
            Insertion::RedirectStart => call("\"$(", " --redirect 0 "),
            Insertion::CompoundRedirectStart => call("\"$(", " --redirect $? "),
            Insertion::RedirectEnd => b")\"".to_vec(),
            Insertion::CodeStart => call("\"$(", " --code "),
            Insertion::CodeEnd => b" || echo exit 2)\"".to_vec(),
            Insertion::Functions => call("eval \"$(", " --functions || echo exit 2)\"\n"),
            Insertion::NameStart => [&call("$(", " --name ")[..], &self.name, b" || echo false) "].concat(),
            Insertion::Job => [b" { echo $! >>", jobs, b"; } 2>/dev/null;"].concat(),
        };
        self.quotings.iter().fold(text, |text, &quoting| quote::within(quoting, &text))
    }
}

/// `entry` is the script that guarded commands call, and `jobs` the list of background jobs.
pub fn apply(line: &[u8], edits: &BTreeSet<Edit>, entry: &[u8], jobs: &[u8]) -> Vec<u8> {
    let (entry, jobs) = (quote::word(entry), quote::word(jobs));
    let mut rewritten = Vec::new();
    let mut copied = 0;
    for edit in edits {
        rewritten.extend(&line[copied..edit.at]);
        rewritten.extend(edit.text(&entry, &jobs));
        copied = edit.at;
    }
    rewritten.extend(&line[copied..]);
    rewritten
}
