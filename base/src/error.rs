use std::fmt;

pub const TRANSPORT_FAILURE: u8 = 125;
/// For a usage error, and for a refusal by the guard.
pub const REFUSED: u8 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// A mistake in the command line.
    Usage,
    /// The target cannot be reached, or was lost.
    Connection,
    Other,
}

impl ErrorKind {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Usage => REFUSED,
            Self::Connection => TRANSPORT_FAILURE,
            Self::Other => 1,
        }
    }
}

/// What went wrong, and what to do next. It displays as its source, and a line for each hint.
#[derive(Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub source: Source,
    pub hints: Vec<String>,
}

type Source = Box<dyn std::error::Error + Send + Sync>;

impl Error {
    pub fn new(kind: ErrorKind, source: impl Into<Source>) -> Self {
        Self { kind, source: source.into(), hints: Vec::new() }
    }

    pub fn usage(source: impl Into<Source>) -> Self {
        Self::new(ErrorKind::Usage, source)
    }

    pub fn with_hint(mut self, hint: impl fmt::Display) -> Self {
        self.hints.push(hint.to_string());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.source)?;
        self.hints.iter().try_for_each(|hint| write!(formatter, "\nhint: {hint}"))
    }
}

impl std::error::Error for Error {
    /// The source's own words are already in the display.
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.source.source()
    }
}
