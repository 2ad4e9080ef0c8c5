//! Shell text under construction. Whatever comes from a journal is quoted.

use reach_base::shell;

use crate::path::Path;

/// Well below what any system allows a program's arguments.
const LONGEST_CALL: usize = 60_000;

#[derive(Clone, Debug, Default)]
pub struct Script(Vec<u8>);

pub trait Word {
    fn quoted(&self) -> Vec<u8>;
}

impl Word for Path {
    fn quoted(&self) -> Vec<u8> {
        shell::word(&self.decoded())
    }
}

impl Word for [u8] {
    fn quoted(&self) -> Vec<u8> {
        shell::word(self)
    }
}

impl Word for Vec<u8> {
    fn quoted(&self) -> Vec<u8> {
        shell::word(self)
    }
}

impl Word for String {
    fn quoted(&self) -> Vec<u8> {
        shell::word(self.as_bytes())
    }
}

impl<T: Word + ?Sized> Word for &T {
    fn quoted(&self) -> Vec<u8> {
        (**self).quoted()
    }
}

impl Script {
    pub fn of(code: &str) -> Self {
        Self(code.into())
    }

    pub fn code(&mut self, code: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend(code.as_ref());
        self
    }

    /// With a space before it.
    pub fn word(&mut self, word: impl Word) -> &mut Self {
        self.code(" ").code(word.quoted())
    }

    pub fn words(&mut self, words: impl IntoIterator<Item = impl Word>) -> &mut Self {
        words.into_iter().fold(self, Self::word)
    }

    pub fn set(&mut self, name: &str, value: impl Word) -> &mut Self {
        self.code(name).code("=").code(value.quoted()).code("\n")
    }

    /// As many calls of `start WORDS… end` as the words need, each on a line.
    pub fn batch(
        &mut self,
        start: impl AsRef<[u8]>,
        words: impl IntoIterator<Item = impl Word>,
        end: impl AsRef<[u8]>,
    ) {
        let mut words = words.into_iter().peekable();
        while words.peek().is_some() {
            let limit = self.0.len() + LONGEST_CALL;
            self.code(&start);
            while let Some(word) = words.next_if(|_| self.0.len() < limit) {
                self.word(word);
            }
            self.code(" ").code(&end).code("\n");
        }
    }
}

impl AsRef<[u8]> for Script {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
