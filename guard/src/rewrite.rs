//! The guard changes a line only by inserting text, so what the model wrote keeps its meaning.

use std::collections::BTreeSet;

use crate::quote;
use reach_syntax::Quoting;

/// At one offset, insertions are applied in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Insertion {
    /// After a word that [`Self::RedirectStart`] passes to the guard. Repeats the expansions in
    /// `name`, so that they have their effect in the line's own shell too.
    RedirectEnd(Status),
    CodeEnd,
    GlanceEnd,
    /// After `&`: notes the job, so that the guard's folder outlives it.
    Job,
    /// At the start of a shell's code: loads the functions of `quick.sh`.
    Helpers,
    /// At the start of traced code: a function that guards the command of its name.
    Definition,
    /// At the start of a line of code that cannot be analysed.
    Functions,
    CodeStart,
    /// Before a builtin with a redirection to `name`: a look in the line's own shell, which mostly
    /// saves the subshell of the [`Self::Check`].
    Glance,
    /// Before a redirection: a harmless one, on a spare descriptor, in which a subshell judges a
    /// copy of the word, `name`. The shell itself then expands the word as it always would.
    Check {
        spare: u8,
        status: Status,
        has_glance: bool,
    },
    /// Before a redirection's word that runs a command, and so cannot be expanded twice. The
    /// expansions in `name` come first.
    RedirectStart,
    /// Before a program of a split line, and before any call that judges it.
    Confine(Width),
    /// The same for a tool that needs no boundary if a look finds its operands in the workspace.
    ConfineUnlessHeld,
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

/// What a confined program may write. `runtime/boundary.sh` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Usual,
    Installer,
    Git,
    Tool,
}

/// What `$?` is after the guard's substitution.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Preserved,
    /// A command of nothing but redirections ends with the status of its last substitution.
    Zero,
}

/// How an insertion gets to the guard, from the quickest to the most careful.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Via {
    /// A function in the line's own shell.
    Helper,
    Script,
    /// The script, which is told that the line's checkpoint may be out of date.
    LateScript,
}

impl Insertion {
    /// Whether it belongs after the byte before its offset, rather than before the byte at it.
    pub fn is_suffix(self) -> bool {
        self <= Self::Job
    }

    pub fn confines(self) -> bool {
        matches!(self, Self::Confine(_) | Self::ConfineUnlessHeld)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edit {
    pub at: usize,
    pub insertion: Insertion,
    /// Text from the line, for the insertions that use it.
    pub name: Vec<u8>,
    /// The quotes around the place, from the inside out.
    pub quotings: Vec<Quoting>,
    pub via: Via,
}

impl Edit {
    pub fn new(at: usize, insertion: Insertion) -> Self {
        Self { at, insertion, name: Vec::new(), quotings: Vec::new(), via: Via::Script }
    }

    fn text(&self, entry: &str, jobs: &str) -> Vec<u8> {
        let late = if self.via == Via::LateScript { " --late" } else { "" };
        let script = format!("/bin/sh {entry}{late}");
        let helper_or = |helper: &str, option: &str| match self.via {
            Via::Helper => helper.to_owned(),
            _ => format!("{script}{option}"),
        };
        let around_name = |before: String, after: String| {
            [before.as_bytes(), &self.name, after.as_bytes()].concat()
        };
        let text = match self.insertion {
            Insertion::Helpers => format!(". {entry}; ").into(),
            Insertion::Definition => {
                let call = format!("() ( {{ set +x; }} 2>/dev/null; exec {script} ");
                [&self.name[..], &around_name(call, " \"$@\" ); ".into())].concat()
            }
            Insertion::Confine(width) => {
                let width = format!("{width:?}").to_lowercase();
                format!("{} {width} ", helper_or("reach_confine", " --confine")).into()
            }
            Insertion::ConfineUnlessHeld => {
                format!("{} ", helper_or("reach_confine_unless_held", " --confine tool")).into()
            }
            Insertion::Call | Insertion::DirectCall => {
                format!("{} ", helper_or("reach_call", "")).into()
            }
            Insertion::CallUnlessFunction | Insertion::NameStart if self.via == Via::Helper => {
                "reach_named ".into()
            }
            Insertion::CallUnlessFunction => around_name(
                "$(type ".into(),
                format!(" | grep -q function || printf '/bin/sh\\n%s' {entry}) "),
            ),
            Insertion::NameStart => {
                around_name(format!("$({script} --name "), " || echo false) ".into())
            }
            Insertion::Interpreter => format!("{script} --interpreter ").into(),
            Insertion::PipedShell => format!("{script} --piped-shell ").into(),
            Insertion::Glance | Insertion::GlanceEnd if self.via != Via::Helper => Vec::new(),
            // A status that is tested does not end a shell under `set -e`.
            Insertion::Glance => around_name(" { reach_glance \"$?\" ".into(), " && :; ".into()),
            Insertion::GlanceEnd => "; }".into(),
            Insertion::Check { spare, status, has_glance } => {
                let (if_in_doubt, end) = match has_glance && self.via == Via::Helper {
                    true => ("${reach_doubt:+", "}"),
                    false => ("", ""),
                };
                let call = helper_or("reach_check", " --check");
                // Without its script, the guard must stop the redirection.
                let if_gone = match self.via {
                    Via::Helper => String::new(),
                    _ => format!("; set -- $?; [ -r {entry} ] || echo /unguarded; exit $1"),
                };
                around_name(
                    format!(" {spare}<\"/dev/null{if_in_doubt}$({{ {call} {} ", status.word()),
                    format!(" 2>&{spare}{if_gone}; }} {spare}>&2 2>/dev/null){end}\" {spare}<&- "),
                )
            }
            Insertion::RedirectStart => {
                let call = helper_or("reach_redirect", " --redirect");
                [b"\"", &discarded(&self.name)[..], format!("$({call} ").as_bytes()].concat()
            }
            Insertion::RedirectEnd(status) => {
                [format!(" {})", status.word()).as_bytes(), &discarded(&self.name)[..], b"\""]
                    .concat()
            }
            Insertion::CodeStart => format!("\"$({script} --code ").into(),
            Insertion::CodeEnd => " || echo exit 2)\"".into(),
            Insertion::Functions => {
                format!("eval \"$({script} --functions || echo exit 2)\"; ").into()
            }
            Insertion::Job => format!(" {{ echo $! >>{jobs}; }} 2>/dev/null;").into(),
        };
        self.quotings.iter().fold(text, |text, &quoting| quote::within(quoting, &text))
    }
}

impl Status {
    fn word(self) -> &'static str {
        if self == Self::Preserved { "\"$?\"" } else { "0" }
    }
}

/// Text that performs `expansions` and comes to nothing: they are a pattern that matches no number.
fn discarded(expansions: &[u8]) -> Vec<u8> {
    match expansions {
        [] => Vec::new(),
        _ => [b"${PPID##${PPID#x", expansions, b"}}"].concat(),
    }
}

/// `entry` is the script that guarded commands call, and `jobs` the list of background jobs.
pub fn apply(line: &[u8], edits: &BTreeSet<Edit>, entry: &[u8], jobs: &[u8]) -> Vec<u8> {
    let [entry, jobs] = [entry, jobs].map(|path| quote::text(&String::from_utf8_lossy(path)));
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
