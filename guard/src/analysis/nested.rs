//! Code inside words: `sh -c '…'`, `eval`, `trap`, backquotes and here-documents fed to a shell.

use std::ops::Range;

use bstr::ByteSlice;

use super::field::{Field, UNKNOWN};
use super::scope::Scope;
use super::walk;
use super::walker::{Context, Host, Walked, Walker};
use crate::rewrite::{Edit, Insertion};
use reach_syntax::{Piece, Quoting, TooDeep, Word};

/// The text that some words give, with the place in the source that each byte comes from.
#[derive(Default)]
struct Template {
    text: Vec<u8>,
    origins: Vec<(Range<usize>, Quoting)>,
}

impl Template {
    fn new(words: &[Word]) -> Self {
        let mut template = Self::default();
        for word in words {
            if !template.text.is_empty() {
                template.push(b' ', word.span.start..word.span.start, Quoting::Bare);
            }
            for part in &word.parts {
                let text = if let Piece::Text(text) = &part.piece { &text[..] } else { &[UNKNOWN] };
                let is_verbatim = text.len() == part.span.len();
                for (&byte, at) in text.iter().zip(part.span.start..) {
                    template.push(
                        byte,
                        if is_verbatim { at..at + 1 } else { part.span.clone() },
                        part.quoting,
                    );
                }
            }
        }
        template
    }

    fn push(&mut self, byte: u8, origin: Range<usize>, quoting: Quoting) {
        self.text.push(byte);
        self.origins.push((origin, quoting));
    }

    /// The edit to the source that has the effect of `edit` on the text.
    fn lift(&self, mut edit: Edit) -> Edit {
        let is_suffix = edit.insertion.is_suffix();
        let (origin, quoting) = &self.origins[edit.at - usize::from(is_suffix)];
        edit.at = if is_suffix { origin.end } else { origin.start };
        edit.quotings.push(*quoting);
        edit
    }
}

impl Walker<'_, '_> {
    /// Walks the code that `words` give when joined by spaces, and returns the scope after it.
    pub fn code(&mut self, words: &[Word], scope: Scope, host: Host) -> Result<Scope, TooDeep> {
        let template = Template::new(words);
        let filled =
            words.iter().map(|word| self.scope.unsplit(word).bytes).collect::<Vec<_>>().join(&b' ');
        let has_values =
            filled != template.text && !self.context.skips_probes && self.may_revisit(filled.len());
        let context = Context {
            depth: self.context.depth + 1,
            skips_probes: self.context.skips_probes || has_values,
            shares_shell: host == Host::Same,
            lacks_helpers: self.context.lacks_helpers || host == Host::Other,
            // An expansion could supply whole commands, which nothing would confine.
            is_exposed: self.context.is_exposed
                && host != Host::Other
                && !template.text.contains(&UNKNOWN),
            ..self.context
        };
        let reasons = self.demands().reasons;
        let (mut edits, mut after) =
            walk::source(self.shared, &template.text, scope.clone(), context)?;
        // A new shell is confined as a whole unless its own code calls for more.
        let is_split =
            context.is_exposed && (host == Host::Same || self.demands().reasons > reasons);
        edits.retain(|edit| is_split || !edit.insertion.confines());
        if has_values {
            after = self.probe_code(&filled, scope)?;
        }
        self.shared.has_split_code = is_split;
        let is_document =
            template.origins.first().is_some_and(|(_, quoting)| *quoting >= Quoting::Backquote);
        for edit in edits {
            if !edit.name.contains(&UNKNOWN) {
                self.record(template.lift(edit));
            } else if let (Some(first), Some(last), false) =
                (words.first(), words.last(), is_document)
            {
                // An outer expansion supplies a command name, and so perhaps whole commands.
                self.insert(first.span.start, Insertion::CodeStart);
                self.insert(last.span.end, Insertion::CodeEnd);
            } else {
                self.record(template.lift(Edit::new(0, Insertion::Functions)));
            }
        }
        Ok(after)
    }

    /// Guards the command that `name=command` makes an alias for. Its operands are not known.
    pub fn alias(&mut self, definition: &Word) -> Walked {
        let mut template = Template::new(std::slice::from_ref(definition));
        let Some(equals) = template.text.find_byte(b'=') else {
            return Ok(());
        };
        template.text.drain(..=equals);
        template.origins.drain(..=equals);
        let end = definition.span.end;
        for byte in [b' ', UNKNOWN] {
            template.push(byte, end..end, Quoting::Bare);
        }
        let depth = self.context.depth + 1;
        let context = Context { depth, is_conditional: true, lacks_helpers: true, ..self.context };
        let (edits, _) = walk::source(self.shared, &template.text, self.scope.clone(), context)?;
        for edit in edits.into_iter().filter(|edit| !edit.name.contains(&UNKNOWN)) {
            self.record(template.lift(edit));
        }
        Ok(())
    }

    /// Walks code that is not in the line as such, so that it gives probes and no edits.
    pub fn probe_code(&mut self, code: &[u8], scope: Scope) -> Result<Scope, TooDeep> {
        let context = Context { depth: self.context.depth + 1, is_exposed: false, ..self.context };
        walk::source(self.shared, code, scope, context).map(|(_, after)| after)
    }

    /// The scope of a new shell with these arguments, `$0` first.
    pub fn new_shell(&self, arguments: Vec<Field>) -> Scope {
        let mut scope = self.scope.clone();
        scope.forget_variables();
        scope.arguments = Some(arguments);
        scope
    }
}
