//! What the earlier commands of a line do to the meaning of later ones. A probe is judged before
//! the line runs, and cannot see that on the disk.

use std::path::PathBuf;
use std::slice;

use super::field::Field;
use super::scope::resolve;
use super::tools::has_flag;
use super::walk::{Input, Walked, Walker};
use crate::rules::{Effect, Rule, SHELLS};
use reach_syntax::{Command, Operator, Word};

/// How many links and scripts are remembered, which keeps the analysis quick on any line.
const MAX_REMEMBERED: usize = 32;

#[derive(Default)]
pub struct History {
    /// An `exit` may have ended the line.
    pub may_have_left: bool,
    /// The last components of the symlinks that were made.
    links: Vec<Field>,
    /// Files that were written from the line's own text.
    texts: Vec<(PathBuf, Vec<u8>)>,
}

impl History {
    pub fn note_link(&mut self, arguments: &[Field]) {
        let operands: Vec<_> =
            arguments.iter().filter(|field| !field.bytes.starts_with(b"-")).collect();
        if has_flag(arguments, "s symbolic") && self.links.len() < MAX_REMEMBERED {
            // The link takes the name of the last operand, or that of its source inside it.
            let names = operands.iter().filter_map(|operand| components(&operand.bytes).last());
            self.links.extend(names.take(MAX_REMEMBERED).map(Field::literal));
        }
    }

    /// Whether `command`, in a directory reached by `steps`, may go through a link of the line's.
    pub fn is_through_link<'a>(
        &self,
        command: &[Field],
        mut steps: impl Iterator<Item = &'a [u8]>,
    ) -> bool {
        let is_link = |name: &[u8]| self.links.iter().any(|link| link.bytes == name);
        let spares_target = |name: &str| {
            use Effect::{Links, Moves, Removes, RemovesTrees};
            Rule::for_tool(name)
                .is_some_and(|rule| [Removes, RemovesTrees, Links, Moves].contains(&rule.effect))
        };
        let is_followed = |field: &Field| {
            let mut path = field.bytes.strip_prefix(b"of=").unwrap_or(&field.bytes);
            if spares_target(command[0].text()) {
                path = &path[..path.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
            }
            components(path).any(is_link)
        };
        !self.links.is_empty()
            && (steps.any(|step| components(step).any(is_link))
                || command.iter().skip(1).any(is_followed))
    }
}

fn components(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/').filter(|name| !matches!(name, [] | [b'.'] | [b'.', b'.']))
}

impl<'a> Walker<'a, '_> {
    /// Remembers the text that `echo` or `cat` writes to a file, in case the line goes on to run it.
    pub fn note_text(&mut self, command: &'a Command) {
        let written = command.redirects.iter().find(|it| it.operator == Operator::Overwrite);
        if let Some(redirect) = written
            && self.shared.history.texts.len() < MAX_REMEMBERED
            && let Some(words) = self.input_text(Input::Pipe(slice::from_ref(command)))
            && let Some(path) = self.path_of(&redirect.target)
        {
            let words: Vec<_> = words.iter().map(|word| self.scope.unsplit(word).bytes).collect();
            self.shared.history.texts.push((path, words.join(&b' ')));
        }
    }

    /// Follows the script `words[0]` if the line wrote it. Its text cannot take the guard's calls,
    /// so it is judged ahead, as far as it is known.
    pub fn written_script(&mut self, words: &[Word]) -> Walked {
        let text = words.first().and_then(|file| self.written_text(file));
        let Some(text) = text.filter(|_| !self.context.skips_probes) else { return Ok(()) };
        if self.context.is_unguarded || !is_shell_script(&text) {
            return Ok(());
        }
        let scope = self.new_shell(self.scope.fields(words));
        self.within(
            |context| context.is_unguarded = true,
            |walker| walker.probe_code(&text, scope).map(drop),
        )
    }

    /// What the line wrote to `file`.
    pub fn written_text(&mut self, file: &Word) -> Option<Vec<u8>> {
        let path = self.path_of(file)?;
        let index = self.shared.history.texts.iter().rposition(|(known, _)| *known == path)?;
        let length = self.shared.history.texts[index].1.len();
        self.may_revisit(length).then(|| self.shared.history.texts[index].1.clone())
    }

    fn path_of(&self, word: &Word) -> Option<PathBuf> {
        let field = self.scope.unsplit(word);
        field.is_known().then_some(resolve(&self.scope.directory()?, &field.bytes))
    }
}

fn is_shell_script(text: &[u8]) -> bool {
    let first = text.split(|&byte| byte == b'\n').next().unwrap_or_default();
    let mut words = first.split(|byte| b"/ ".contains(byte));
    !first.starts_with(b"#!") || words.any(|word| SHELLS.iter().any(|name| name.as_bytes() == word))
}
