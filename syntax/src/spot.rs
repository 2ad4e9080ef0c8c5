//! Says what a piece of text in a command line is, for whoever wants to put other text there.

use std::ops::Range;

use crate::quote;
use crate::{Command, Job, Kind, Operator, Part, Piece, Quoting, Redirect, Word};

type Words = Vec<Vec<u8>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Of a variable, or of something else that only the shell reads.
    Value,
    /// The word at this index of its command.
    Argument(usize),
    /// A here-document or a here-string.
    Input,
}

pub struct Spot {
    pub role: Role,
    /// What its word has before it, without the shell's quotes.
    pub before: Vec<u8>,
    /// A word with an expansion is empty here.
    pub command: Words,
    /// The files that its command's output may go to, and the words of the commands that get it.
    pub readers: Words,
    /// The files that its own command redirects to.
    pub files: Words,
    length: usize,
    quoting: Quoting,
}

impl Spot {
    /// `None` unless `span` is literal text whose quoting is certain.
    pub fn find(line: &[u8], span: Range<usize>) -> Option<Self> {
        let script = crate::parse(line, 0).ok()?;
        Search { documents: &script.documents, span }.in_jobs(&script.jobs, &[])
    }

    /// The text that stands for exactly `bytes` here.
    pub fn quote(&self, bytes: &[u8]) -> Vec<u8> {
        quote::within(self.quoting, bytes)
    }

    /// If its word is the code of `sh -c`: what it is in that code.
    pub fn in_shell_code(&self) -> Option<Self> {
        let Role::Argument(index) = self.role else { return None };
        let (option, earlier) = self.command[..index].split_last()?;
        let is_a_shell = |word: &Vec<u8>| {
            matches!(word.rsplit(|&byte| byte == b'/').next(), Some(b"sh" | b"bash" | b"dash"))
        };
        if !earlier.iter().any(is_a_shell) || !matches!(&option[..], [b'-', .., b'c']) {
            return None;
        }
        let start = self.before.len();
        let mut inner = Self::find(&self.command[index], start..start + self.length)?;
        inner.readers.extend_from_slice(&self.readers);
        Some(inner)
    }
}

struct Search<'a> {
    documents: &'a [Word],
    span: Range<usize>,
}

fn words_of(command: &Command) -> Words {
    match &command.kind {
        Kind::Simple { words, .. } => {
            words.iter().map(|word| word.literal().unwrap_or_default()).collect()
        }
        _ => Vec::new(),
    }
}

fn files_written_by(command: &Command) -> Words {
    let writes =
        |redirect: &&Redirect| matches!(redirect.operator, Operator::Overwrite | Operator::Append);
    command.redirects.iter().filter(writes).filter_map(|it| it.target.literal()).collect()
}

impl Search<'_> {
    fn in_jobs(&self, jobs: &[Job], outer: &[Vec<u8>]) -> Option<Spot> {
        jobs.iter().flat_map(|job| &job.pipelines).find_map(|pipeline| {
            pipeline.commands.iter().enumerate().find_map(|(index, command)| {
                let later = pipeline.commands[index + 1..].iter();
                let later = later.flat_map(|it| [words_of(it), files_written_by(it)].concat());
                self.in_command(command, &later.chain(outer.to_vec()).collect::<Words>())
            })
        })
    }

    fn in_command<'c>(&'c self, command: &'c Command, readers: &[Vec<u8>]) -> Option<Spot> {
        let readers = &[&files_written_by(command)[..], readers].concat();
        let in_word = |word, role| self.in_word(word, role, command, readers);
        let in_values = |words: &'c [Word]| words.iter().find_map(|it| in_word(it, Role::Value));
        let in_list = |jobs: &Vec<Job>| self.in_jobs(jobs, readers);
        let in_its_kind = match &command.kind {
            Kind::Simple { assignments, words } => in_values(assignments).or_else(|| {
                words.iter().enumerate().find_map(|(at, word)| in_word(word, Role::Argument(at)))
            }),
            Kind::Subshell(jobs) | Kind::Group(jobs) => in_list(jobs),
            Kind::Branches { words, lists } => {
                in_values(words).or_else(|| lists.iter().find_map(in_list))
            }
            Kind::Loop { words, body, .. } | Kind::For { words, body, .. } => {
                in_values(words).or_else(|| in_list(body))
            }
            Kind::Function { body, .. } => self.in_command(body, readers),
            Kind::Test(words) => in_values(words),
        };
        in_its_kind.or_else(|| {
            command.redirects.iter().find_map(|redirect| match redirect.operator {
                Operator::Document(index) => in_word(self.documents.get(index)?, Role::Input),
                Operator::HereString => in_word(&redirect.target, Role::Input),
                _ => in_word(&redirect.target, Role::Value),
            })
        })
    }

    fn in_word(
        &self,
        word: &Word,
        role: Role,
        command: &Command,
        readers: &[Vec<u8>],
    ) -> Option<Spot> {
        let holds_it = |part: &Part| part.span.contains(&self.span.start);
        let index = word.parts.iter().position(holds_it)?;
        let part = &word.parts[index];
        let text = match &part.piece {
            Piece::Text(text) if self.span.end <= part.span.end => text,
            Piece::Substitution(jobs) | Piece::Process(jobs) => {
                return self.in_jobs(jobs, &[words_of(command), readers.to_vec()].concat());
            }
            _ => return None,
        };
        let mut before = Vec::new();
        for earlier in &word.parts[..index] {
            match &earlier.piece {
                Piece::Text(text) => before.extend(text),
                _ => before.push(b'_'),
            }
        }
        before.extend(text.get(..self.span.start - part.span.start)?);
        Some(Spot {
            role,
            before,
            command: words_of(command),
            readers: readers.to_vec(),
            files: files_written_by(command),
            length: self.span.len(),
            quoting: part.quoting,
        })
    }
}
