//! Follows a script that the line writes and then runs.

use std::path::PathBuf;
use std::slice;

use reach_syntax::{Command, Operator, Word};

use super::history::MAX_REMEMBERED;
use super::scope::resolve;
use super::walker::{Input, Walked, Walker};
use crate::rules::SHELLS;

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
