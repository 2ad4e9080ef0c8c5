//! A recursive-descent parser for bash and POSIX shell.
//!
//! The guard inserts text into lines, also inside strings and here-documents that hold more code,
//! so every piece of a word keeps its byte range and the way it was quoted. Lines need not be UTF-8.

mod grammar;
mod quote;
pub mod spot;
#[cfg(test)]
mod tests;
mod words;

use std::ops::Range;

pub use grammar::parse;
pub use quote::within;

/// Linux passes no longer argument to a shell.
pub const MAX_LINE_BYTES: usize = 128 * 1024;
/// How deep compound commands, substitutions, wrappers and inline scripts may nest, all together.
pub const MAX_NESTING: usize = 48;

#[derive(Debug, PartialEq, Eq)]
pub struct TooDeep;

#[derive(Debug)]
pub struct Script {
    pub jobs: Vec<Job>,
    /// The bodies of here-documents, which [`Operator::Document`] refers to.
    pub documents: Vec<Word>,
    /// Where the first line with a syntax error starts. A shell runs the lines before it.
    pub unread: Option<usize>,
}

/// Pipelines joined by `&&` and `||`.
#[derive(Debug)]
pub struct Job {
    pub pipelines: Vec<Pipeline>,
    /// The offset of the `&` that sends it to the background.
    pub ampersand: Option<usize>,
}

#[derive(Debug)]
pub struct Pipeline {
    /// Whether `||` comes before it.
    pub on_failure: bool,
    pub commands: Vec<Command>,
}

#[derive(Debug)]
pub struct Command {
    pub kind: Kind,
    pub redirects: Vec<Redirect>,
}

#[derive(Debug)]
pub enum Kind {
    Simple {
        assignments: Vec<Word>,
        words: Vec<Word>,
    },
    Subshell(Vec<Job>),
    Group(Vec<Job>),
    /// `if` and `case`: words to expand, and lists that may or may not run.
    Branches {
        words: Vec<Word>,
        lists: Vec<Vec<Job>>,
    },
    /// `while`, `until`, `select` and the arithmetic `for`.
    Loop {
        variable: Option<Vec<u8>>,
        words: Vec<Word>,
        body: Vec<Job>,
    },
    For {
        variable: Vec<u8>,
        words: Vec<Word>,
        body: Vec<Job>,
    },
    Function {
        name: Vec<u8>,
        body: Box<Command>,
    },
    /// `[[ ]]` and `(( ))`.
    Test(Vec<Word>),
}

#[derive(Debug)]
pub struct Redirect {
    /// The offset of its descriptor's number, or else of its operator.
    pub start: usize,
    pub operator: Operator,
    pub target: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// `>`, `>|`, `&>`, `<>` and `>&file`.
    Overwrite,
    Append,
    Read,
    Duplicate,
    HereString,
    Document(usize),
}

#[derive(Debug, Default)]
pub struct Word {
    pub span: Range<usize>,
    pub parts: Vec<Part>,
}

#[derive(Debug)]
pub struct Part {
    pub span: Range<usize>,
    pub quoting: Quoting,
    pub piece: Piece,
}

#[derive(Debug)]
pub enum Piece {
    /// Literal bytes. They are as long as the span, unless they come from one escape sequence.
    Text(Vec<u8>),
    /// `$name`, `${name}`, and forms such as `${name:?}` that give the value when there is one.
    Variable(Vec<u8>),
    Substitution(Vec<Job>),
    /// The text between backquotes, which is parsed once its escapes are removed.
    Backquoted(Word),
    /// `<( )` and `>( )`.
    Process(Vec<Job>),
    /// Any other expansion, with whatever it contains.
    Computed(Vec<Part>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Quoting {
    Bare,
    /// After a backslash, outside quotes.
    Backslash,
    Single,
    Double,
    AnsiC,
    Backquote,
    Document,
    /// In a here-document whose delimiter is quoted.
    RawDocument,
}

impl Word {
    /// The word without its quotes, if it has no expansion.
    pub fn literal(&self) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        for part in &self.parts {
            let Piece::Text(text) = &part.piece else { return None };
            bytes.extend(text);
        }
        Some(bytes)
    }
}

/// The length of the variable name that `bytes` starts with.
pub fn name_length(bytes: &[u8]) -> usize {
    if bytes.first().is_some_and(u8::is_ascii_digit) {
        return 0;
    }
    bytes.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}
