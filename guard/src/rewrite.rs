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
    /// At the start of traced code: a function that guards the command of its name.
    Definition,
    /// At the start of a line of code that cannot be analysed.
    Functions,
    CodeStart,
    RedirectStart,
    /// Like `RedirectStart`, and leaves `$?` as it was for the compound command.
    CompoundRedirectStart,
    /// Like `CompoundRedirectStart`, and stays out of the trace.
    TracedRedirectStart,
    /// Before a `git stash` of untracked files, on a line that drops a stash.
    Shelving,
    /// Before a command that may destroy something.
    Call,
    /// Like `Call`, where the shell itself looks up a plain name.
    DirectCall,
    /// Like `Call`, for a name that the line also gives to a function.
    CallUnlessFunction,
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
    /// The command name, for the insertions that use it.
    pub name: Vec<u8>,
    /// The quotes around the place, from the inside out.
    pub quotings: Vec<Quoting>,
}

impl Edit {
    fn text(&self, entry: &[u8], jobs: &[u8]) -> Vec<u8> {
        let call = |before: &str, after: &str| {
            [before.as_bytes(), b"/bin/sh ", entry, after.as_bytes()].concat()
        };
        let text = match self.insertion {
            Insertion::Definition => [
                &self.name[..],
                &call("() ( { set +x; } 2>/dev/null; exec ", " "),
                &self.name,
                b" \"$@\" ); ",
            ]
            .concat(),
            Insertion::TracedRedirectStart => {
                call("\"$({ reach_status=$?; set +x; } 2>/dev/null; ", " --redirect $reach_status ")
            }
            Insertion::Shelving => call("", " --shelving "),
            Insertion::Call | Insertion::DirectCall => call("", " "),
            Insertion::CallUnlessFunction => [
                b"$(type ",
                &self.name[..],
                b" | grep -q function || printf '/bin/sh\\n%s' ",
                entry,
                b") ",
            ]
            .concat(),
            Insertion::Interpreter => call("", " --interpreter "),
            Insertion::PipedShell => call("", " --piped-shell "),
            Insertion::RedirectStart => call("\"$(", " --redirect 0 "),
            Insertion::CompoundRedirectStart => call("\"$(", " --redirect $? "),
            Insertion::RedirectEnd => b")\"".to_vec(),
            Insertion::CodeStart => call("\"$(", " --code "),
            Insertion::CodeEnd => b" || echo exit 2)\"".to_vec(),
            Insertion::Functions => call("eval \"$(", " --functions || echo exit 2)\"; "),
            Insertion::NameStart => {
                [&call("$(", " --name ")[..], &self.name, b" || echo false) "].concat()
            }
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
