//! Words: quotes, escapes and expansions.

use bstr::ByteSlice;

use super::grammar::{Error, Parsed, Parser, ends_word};
use super::{Part, Piece, Quoting, Word, name_length};

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Parsed<Option<Word>> {
        let start = self.at;
        let mut parts = Vec::new();
        while let Some(byte) = self.peek() {
            let part_start = self.at;
            let previous = self.source[start..self.at].last();
            let piece = if self.eat("<(") || self.eat(">(") {
                Piece::Process(self.substitution()?)
            } else if previous == Some(&b'=') && self.eat("(") {
                Piece::Computed(self.nested(Self::array)?)
            } else if previous.is_some_and(|byte| b"?*+@!".contains(byte)) && self.eat("(") {
                Piece::Computed(self.balanced(b'(', b')')?)
            } else if ends_word(byte) {
                break;
            } else {
                self.unquoted_part(&mut parts)?;
                continue;
            };
            parts.push(Part { span: part_start..self.at, quoting: Quoting::Bare, piece });
        }
        Ok((self.at > start).then_some(Word { span: start..self.at, parts }))
    }

    /// Tells `((1 + 2))` from `((a); b)`, as bash does, by where the parentheses close.
    pub(super) fn sees_arithmetic(&self) -> bool {
        let Some(inside) = self.rest().strip_prefix(b"((") else { return false };
        let mut open = 0_usize;
        for (index, &byte) in inside.iter().enumerate() {
            match byte {
                b'(' => open += 1,
                b')' if open == 0 => return inside.get(index + 1) == Some(&b')'),
                b')' => open -= 1,
                _ => {}
            }
        }
        false
    }

    pub(super) fn arithmetic(&mut self) -> Parsed<Word> {
        let start = self.at;
        self.expect("(")?;
        let parts = self.balanced(b'(', b')')?;
        Ok(Word { span: start..self.at, parts })
    }

    pub(super) fn document_parts(&mut self, is_raw: bool) -> Parsed<Vec<Part>> {
        let mut parts = Vec::new();
        if is_raw {
            self.text(&mut parts, self.rest().len(), Quoting::RawDocument);
        }
        while self.peek().is_some() {
            self.quoted_part(&mut parts, Quoting::Document)?;
        }
        Ok(parts)
    }

    fn array(&mut self) -> Parsed<Vec<Part>> {
        let mut parts = Vec::new();
        loop {
            self.skip_newlines()?;
            if self.eat(")") {
                return Ok(parts);
            }
            parts.extend(self.word()?.ok_or(Error::Syntax)?.parts);
        }
    }

    /// Everything up to the `close` that matches an `open` already read.
    fn balanced(&mut self, open: u8, close: u8) -> Parsed<Vec<Part>> {
        self.nested(|parser| {
            let mut parts = Vec::new();
            let mut unclosed = 1_usize;
            loop {
                let byte = parser.peek().ok_or(Error::Syntax)?;
                if byte == close {
                    unclosed -= 1;
                } else if byte == open {
                    unclosed += 1;
                }
                if unclosed == 0 {
                    parser.at += 1;
                    return Ok(parts);
                }
                parser.unquoted_part(&mut parts)?;
            }
        })
    }

    /// Takes `length` bytes as they are.
    fn text(&mut self, parts: &mut Vec<Part>, length: usize, quoting: Quoting) {
        let span = self.at..self.at + length;
        let bytes = &self.source[span.clone()];
        self.at = span.end;
        if let Some(Part { span: last, quoting: last_quoting, piece: Piece::Text(text) }) =
            parts.last_mut()
            && (last.end, *last_quoting, last.len()) == (span.start, quoting, text.len())
        {
            text.extend(bytes);
            last.end = span.end;
        } else {
            parts.push(Part { span, quoting, piece: Piece::Text(bytes.to_vec()) });
        }
    }

    /// Takes an escape sequence of `length` bytes that stands for `byte`.
    fn escape(&mut self, parts: &mut Vec<Part>, length: usize, byte: u8, quoting: Quoting) {
        parts.push(Part {
            span: self.at..self.at + length,
            quoting,
            piece: Piece::Text(vec![byte]),
        });
        self.at += length;
    }

    fn unquoted_part(&mut self, parts: &mut Vec<Part>) -> Parsed<()> {
        match *self.rest() {
            [b'\\', b'\n', ..] => self.at += 2,
            [b'\\', byte, ..] => self.escape(parts, 2, byte, Quoting::Backslash),
            [b'\'', ..] => {
                self.at += 1;
                let length = self.rest().find_byte(b'\'').ok_or(Error::Syntax)?;
                self.text(parts, length, Quoting::Single);
                self.at += 1;
            }
            [b'$', b'\'', ..] => self.ansi_c(parts)?,
            [b'"', ..] | [b'$', b'"', ..] => {
                self.eat("$");
                self.at += 1;
                if self.sees("\"") {
                    self.text(parts, 0, Quoting::Double);
                }
                while !self.eat("\"") {
                    self.quoted_part(parts, Quoting::Double)?;
                }
            }
            _ => self.expansion_or_text(parts, Quoting::Bare)?,
        }
        Ok(())
    }

    fn quoted_part(&mut self, parts: &mut Vec<Part>, quoting: Quoting) -> Parsed<()> {
        match *self.rest() {
            [b'\\', b'\n', ..] => self.at += 2,
            [b'\\', byte @ (b'\\' | b'$' | b'`'), ..] => self.escape(parts, 2, byte, quoting),
            [b'\\', b'"', ..] if quoting == Quoting::Double => self.escape(parts, 2, b'"', quoting),
            _ => self.expansion_or_text(parts, quoting)?,
        }
        Ok(())
    }

    fn expansion_or_text(&mut self, parts: &mut Vec<Part>, quoting: Quoting) -> Parsed<()> {
        let start = self.at;
        let piece = match *self.rest() {
            [] => return Err(Error::Syntax),
            [b'`', ..] => Piece::Backquoted(self.backquoted(quoting)?),
            [b'$', b'(', ..] => {
                self.at += 1;
                if self.sees_arithmetic() {
                    Piece::Computed(self.arithmetic()?.parts)
                } else {
                    self.at += 1;
                    Piece::Substitution(self.substitution()?)
                }
            }
            [b'$', b'{', ..] => self.braced(quoting)?,
            [b'$', byte, ..] if b"0123456789@*#?$!-".contains(&byte) => {
                self.at += 2;
                Piece::Variable(vec![byte])
            }
            [b'$', ref rest @ ..] if name_length(rest) > 0 => {
                let name = &rest[..name_length(rest)];
                self.at += 1 + name.len();
                Piece::Variable(name.to_vec())
            }
            _ => {
                self.text(parts, 1, quoting);
                return Ok(());
            }
        };
        parts.push(Part { span: start..self.at, quoting, piece });
        Ok(())
    }

    fn braced(&mut self, quoting: Quoting) -> Parsed<Piece> {
        self.at += 2;
        let start = self.at;
        let inside = self.nested(|parser| {
            let mut parts = Vec::new();
            while !parser.eat("}") {
                // In quotes, `"${x:-it's}"` may hold a lone apostrophe.
                let is_apostrophe = quoting != Quoting::Bare
                    && parser.sees("'")
                    && !parser.rest()[1..].contains(&b'\'');
                if is_apostrophe {
                    parser.at += 1;
                } else {
                    parser.unquoted_part(&mut parts)?;
                }
            }
            Ok(parts)
        })?;
        let text = &self.source[start..self.at - 1];
        let digits = text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (name, modifier) = text.split_at(name_length(text).max(digits));
        let gives_value =
            modifier.is_empty() || modifier.starts_with(b":?") || modifier.starts_with(b"?");
        let is_plain = inside.iter().all(|part| matches!(part.piece, Piece::Text(_)));
        Ok(if gives_value && is_plain {
            Piece::Variable(name.to_vec())
        } else {
            Piece::Computed(inside)
        })
    }

    fn backquoted(&mut self, outer: Quoting) -> Parsed<Word> {
        self.at += 1;
        let start = self.at;
        let mut parts = Vec::new();
        loop {
            match *self.rest() {
                [] => return Err(Error::Syntax),
                [b'`', ..] => break,
                [b'\\', byte @ (b'\\' | b'$' | b'`'), ..] => {
                    self.escape(&mut parts, 2, byte, Quoting::Backquote)
                }
                [b'\\', b'"', ..] if outer == Quoting::Double => {
                    self.escape(&mut parts, 2, b'"', Quoting::Backquote)
                }
                _ => self.text(&mut parts, 1, Quoting::Backquote),
            }
        }
        self.at += 1;
        Ok(Word { span: start..self.at - 1, parts })
    }

    fn ansi_c(&mut self, parts: &mut Vec<Part>) -> Parsed<()> {
        self.at += 2;
        self.text(parts, 0, Quoting::AnsiC);
        while !self.eat("'") {
            match self.rest() {
                [] => return Err(Error::Syntax),
                [b'\\', sequence @ ..] if let Some((length, byte)) = ansi_c_escape(sequence) => {
                    self.escape(parts, 1 + length, byte, Quoting::AnsiC);
                }
                _ => self.text(parts, 1, Quoting::AnsiC),
            }
        }
        Ok(())
    }
}

/// The length and the value of what follows a backslash in `$'…'`.
fn ansi_c_escape(sequence: &[u8]) -> Option<(usize, u8)> {
    let number = |skip: usize, most: usize, radix: u32| {
        let digits =
            sequence[skip..].iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix));
        let (count, value) =
            digits.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
        (count > 0).then_some((skip + count, value as u8))
    };
    match *sequence.first()? {
        b'n' => Some((1, b'\n')),
        b't' => Some((1, b'\t')),
        b'r' => Some((1, b'\r')),
        byte @ (b'\\' | b'\'' | b'"') => Some((1, byte)),
        b'x' => number(1, 2, 16),
        _ => number(0, 3, 8),
    }
}
