//! Redirections that empty a file. Each word is expanded as often, and in the same shell, as it
//! would be without the guard.

use std::ops::Range;
use std::slice;

use bstr::ByteSlice;

use super::field::{Field, UNKNOWN};
use super::scope::resolve;
use super::walker::{Walked, Walker};
use super::{Reach, proof};
use crate::reason;
use crate::report::Refused;
use crate::rewrite::{Edit, Insertion, Status};
use reach_syntax::{Command, Kind, Operator, Part, Piece, Redirect, Word};

const MOST_APPENDS: usize = 16;
const HARMLESS_TARGETS: [&str; 5] =
    ["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/63"];

/// A descriptor that `line` seems not to use. Scripts favour 3 and 9.
pub fn spare_descriptor(line: &[u8]) -> Option<u8> {
    let is_used = |number: &u8| {
        let digit = b'0' + number;
        line.windows(2).any(|pair| match *pair {
            [first, b'<' | b'>'] => first == digit,
            [b'&' | b'/', second] => second == digit,
            _ => false,
        })
    };
    [7, 6, 8, 5, 4, 9, 3].into_iter().find(|number| !is_used(number))
}

/// Whether the parts can be expanded in a subshell without a trace.
pub fn runs_nothing(parts: &[Part]) -> bool {
    parts.iter().all(|part| match &part.piece {
        Piece::Text(_) | Piece::Variable(_) => true,
        Piece::Computed(inside) => runs_nothing(inside),
        _ => false,
    })
}

impl<'a> Walker<'a, '_> {
    pub fn redirect(&mut self, redirect: &'a Redirect, command: &Command) -> Walked {
        let is_bare = matches!(&command.kind, Kind::Simple { assignments, words } if assignments.is_empty() && words.is_empty());
        let status = if is_bare { Status::Zero } else { Status::Preserved };
        let Redirect { operator, target, .. } = redirect;
        if let Operator::Document(index) = *operator {
            return self.expansions(self.documents.get(index..=index).unwrap_or_default());
        }
        let edits_before = self.shared.edits_made;
        self.expansions(slice::from_ref(target))?;
        let has_guarded_part = self.shared.edits_made > edits_before;

        let spelling = Field::literal(&target.literal().unwrap_or_default());
        let is_process = matches!(target.parts[..], [Part { piece: Piece::Process(_), .. }]);
        let writes = matches!(operator, Operator::Overwrite | Operator::Append);
        if !writes || is_process || HARMLESS_TARGETS.contains(&spelling.text()) {
            return Ok(());
        }
        self.may(Reach::Writes);
        if proof::is_disk(spelling.text()) {
            self.shared.findings.refusal =
                Some(Refused::new(&reason::BLOCK_DEVICE, spelling.text()));
        }
        let paths = self.scope.fields(slice::from_ref(target));
        self.note_redirection(&paths);
        if *operator == Operator::Append {
            self.note_paths_outside(&paths);
            let known = paths.iter().filter(|path| path.is_known() && !path.has_wildcard());
            let directory = self.scope.likely_directory();
            let appended_to = &mut self.shared.findings.appended_to;
            for path in known.filter_map(|path| Some(resolve(directory.as_ref()?, &path.bytes))) {
                if appended_to.len() < MOST_APPENDS && !appended_to.contains(&path) {
                    appended_to.push(path);
                }
            }
            return Ok(());
        }
        if !self.check_a_copy(redirect, command, status) {
            self.pass_through_guard(target, status, has_guarded_part);
        }
        self.probe([Field::literal(b">")].into_iter().chain(paths).collect());
        Ok(())
    }

    /// Returns false if the word cannot be copied, or nothing can stand before the redirection.
    fn check_a_copy(&mut self, redirect: &Redirect, command: &Command, status: Status) -> bool {
        let word = &self.source[redirect.target.span.clone()];
        let names_a_descriptor = self.source[redirect.start..].starts_with(b"{");
        let can_copy = runs_nothing(&redirect.target.parts) && !word.contains(&UNKNOWN);
        let Some(spare) = self.shared.spare_descriptor.filter(|_| can_copy && !names_a_descriptor)
        else {
            return false;
        };
        let glanced = self.plain_builtin(command);
        let check = Insertion::Check { spare, status, has_glance: glanced.is_some() };
        self.add_quickly(Edit { name: word.to_vec(), ..Edit::new(redirect.start, check) });
        if let Some(Range { start, end }) = glanced {
            self.add_quickly(Edit { name: word.to_vec(), ..Edit::new(start, Insertion::Glance) });
            self.add_quickly(Edit::new(end, Insertion::GlanceEnd));
        }
        true
    }

    /// Where `command` stands, if it is a builtin whose only redirection has the same word before the
    /// command as in it, and which cannot tell that another command has run first.
    fn plain_builtin(&self, command: &Command) -> Option<Range<usize>> {
        let (Kind::Simple { assignments, words }, [redirect]) =
            (&command.kind, &command.redirects[..])
        else {
            return None;
        };
        let (name, last) = (words.first()?, words.last()?);
        let span = name.span.start.min(redirect.start)..last.span.end.max(redirect.target.span.end);
        let has = |text: &[u8], signs: &[&str]| signs.iter().any(|sign| text.contains_str(sign));
        let is_plain = |part: &Part| match &part.piece {
            Piece::Computed(inside) => {
                runs_nothing(inside)
                    && !has(&self.source[part.span.clone()], &["=", "++", "--", "?"])
            }
            piece => matches!(piece, Piece::Text(_) | Piece::Variable(_)),
        };
        let is_plain = matches!(&name.literal()?[..], b"echo" | b"printf" | b":" | b"true")
            && assignments.is_empty()
            && words.iter().chain([&redirect.target]).flat_map(|word| &word.parts).all(is_plain)
            && !self.source[span.clone()].ends_with(b"\\")
            && !self.source[span.clone()].contains(&UNKNOWN)
            && !has(
                self.shared.line,
                &["$_", "${_", "PIPESTATUS", "RANDOM", "coproc", "time", "trap"],
            );
        is_plain.then_some(span)
    }

    /// The guard's subshell expands the word and prints it. What would have changed or ended the
    /// line's shell is expanded there as well.
    fn pass_through_guard(&mut self, word: &Word, status: Status, has_guarded_part: bool) {
        // After the word, `$?` is the status of its own last substitution, as it should be.
        let status = if runs_nothing(&word.parts) { status } else { Status::Preserved };
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for part in &word.parts {
            let text = &self.source[part.span.clone()];
            match &part.piece {
                _ if text.contains(&UNKNOWN) => {}
                Piece::Variable(_) => after.extend(text),
                Piece::Computed(inside) if runs_nothing(inside) => after.extend(text),
                // Once `${name:=$(…)}` has set the name, it runs nothing again.
                Piece::Computed(_) if assigns_default(text) && !has_guarded_part => {
                    before.extend(text)
                }
                _ => {}
            }
        }
        self.add_quickly(Edit {
            name: before,
            ..Edit::new(word.span.start, Insertion::RedirectStart)
        });
        self.add(Edit { name: after, ..Edit::new(word.span.end, Insertion::RedirectEnd(status)) });
    }
}

fn assigns_default(expansion: &[u8]) -> bool {
    let inside = expansion.strip_prefix(b"${").unwrap_or_default();
    let modifier = &inside[reach_syntax::name_length(inside)..];
    modifier.starts_with(b":=") || modifier.starts_with(b"=")
}
