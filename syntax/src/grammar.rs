//! Lists, compound commands and redirections.

use bstr::ByteSlice;

use super::{
    Command, Job, Kind, MAX_NESTING, Operator, Piece, Pipeline, Quoting, Redirect, Script, TooDeep,
    Word, name_length,
};

pub(super) enum Error {
    Syntax,
    TooDeep,
}

pub(super) type Parsed<T> = Result<T, Error>;

pub(super) struct Parser<'a> {
    pub source: &'a [u8],
    pub at: usize,
    depth: usize,
    documents: Vec<Word>,
    pending: Vec<PendingDocument>,
}

/// A here-document whose body starts after the next newline.
struct PendingDocument {
    index: usize,
    delimiter: Vec<u8>,
    is_raw: bool,
    strips_tabs: bool,
}

const CLOSING_WORDS: [&str; 8] = ["then", "else", "elif", "fi", "do", "done", "esac", "}"];

/// Parses `source`, which is already `depth` levels inside other code.
pub fn parse(source: &[u8], depth: usize) -> Result<Script, TooDeep> {
    let mut parser = Parser { source, at: 0, depth, documents: Vec::new(), pending: Vec::new() };
    let mut jobs = Vec::new();
    let mut unread = None;
    while parser.at < source.len() && unread.is_none() {
        let start = parser.at;
        match parser.nested(Parser::line) {
            Ok(line) => jobs.extend(line),
            Err(Error::Syntax) => unread = Some(start),
            Err(Error::TooDeep) => return Err(TooDeep),
        }
    }
    Ok(Script { jobs, documents: parser.documents, unread })
}

pub(super) fn ends_word(byte: u8) -> bool {
    b" \t\n;&|()<>".contains(&byte)
}

impl<'a> Parser<'a> {
    pub(super) fn rest(&self) -> &'a [u8] {
        self.source.get(self.at..).unwrap_or_default()
    }

    pub(super) fn peek(&self) -> Option<u8> {
        self.source.get(self.at).copied()
    }

    pub(super) fn sees(&self, text: &str) -> bool {
        self.rest().starts_with(text.as_bytes())
    }

    pub(super) fn eat(&mut self, text: &str) -> bool {
        let found = self.sees(text);
        if found {
            self.at += text.len();
        }
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        self.eat(text).then_some(()).ok_or(Error::Syntax)
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth >= MAX_NESTING {
            return Err(Error::TooDeep);
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn sees_keyword(&self, keyword: &str) -> bool {
        self.sees(keyword) && self.rest().get(keyword.len()).is_none_or(|&byte| ends_word(byte))
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.sees_keyword(keyword) && self.eat(keyword)
    }

    fn expect_keyword(&mut self, keyword: &str) -> Parsed<()> {
        self.eat_keyword(keyword).then_some(()).ok_or(Error::Syntax)
    }

    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.sees("#") {
            self.at += self.rest().iter().take_while(|&&byte| byte != b'\n').count();
        }
    }

    fn eat_newline(&mut self) -> Parsed<bool> {
        self.skip_blanks();
        if !self.eat("\n") {
            return Ok(false);
        }
        for document in std::mem::take(&mut self.pending) {
            self.documents[document.index] = self.document_body(&document)?;
        }
        Ok(true)
    }

    pub(super) fn skip_newlines(&mut self) -> Parsed<()> {
        while self.eat_newline()? {}
        Ok(())
    }

    /// What a shell reads before it runs any of it.
    fn line(&mut self) -> Parsed<Vec<Job>> {
        let mut jobs = Vec::new();
        while !self.eat_newline()? && self.peek().is_some() {
            let (job, is_terminated) = self.job()?;
            if !is_terminated && self.peek().is_some() {
                return Err(Error::Syntax);
            }
            jobs.push(job);
        }
        Ok(jobs)
    }

    /// The inside of `$( )`, up to and with the parenthesis. Documents opened outside it start after it.
    pub(super) fn substitution(&mut self) -> Parsed<Vec<Job>> {
        let outer = std::mem::take(&mut self.pending);
        let jobs = self.list()?;
        self.pending.splice(..0, outer);
        self.expect(")")?;
        Ok(jobs)
    }

    fn list(&mut self) -> Parsed<Vec<Job>> {
        self.nested(|parser| {
            let mut jobs = Vec::new();
            loop {
                parser.skip_newlines()?;
                let is_closed = CLOSING_WORDS.iter().any(|word| parser.sees_keyword(word));
                if is_closed || matches!(parser.peek(), None | Some(b')' | b';')) {
                    return Ok(jobs);
                }
                let (job, is_terminated) = parser.job()?;
                jobs.push(job);
                if !is_terminated {
                    return Ok(jobs);
                }
            }
        })
    }

    /// Also tells whether another job may follow.
    fn job(&mut self) -> Parsed<(Job, bool)> {
        let mut pipelines = vec![self.pipeline(false)?];
        loop {
            let on_failure = self.eat("||");
            if !on_failure && !self.eat("&&") {
                break;
            }
            self.skip_newlines()?;
            pipelines.push(self.pipeline(on_failure)?);
        }
        let ampersand = self.eat("&").then(|| self.at - 1);
        let ends_case_item = self.sees(";;") || self.sees(";&");
        let is_terminated =
            ampersand.is_some() || self.sees("\n") || (!ends_case_item && self.eat(";"));
        Ok((Job { pipelines, ampersand }, is_terminated))
    }

    fn pipeline(&mut self, on_failure: bool) -> Parsed<Pipeline> {
        self.skip_blanks();
        let start = self.at;
        loop {
            if self.eat_keyword("time") {
                self.eat_keyword("-p");
                self.eat_keyword("--");
            } else if !self.eat_keyword("!") {
                break;
            }
        }
        if self.at > start && matches!(self.peek(), None | Some(b'\n' | b';')) {
            return Ok(Pipeline { on_failure, commands: Vec::new() });
        }
        let mut commands = vec![self.command()?];
        while !self.sees("||") && (self.eat("|&") || self.eat("|")) {
            self.skip_newlines()?;
            commands.push(self.command()?);
        }
        Ok(Pipeline { on_failure, commands })
    }

    fn command(&mut self) -> Parsed<Command> {
        self.eat_keyword("coproc");
        let Some(kind) = self.compound()? else { return self.simple() };
        let mut redirects = Vec::new();
        while let Some(redirect) = self.redirect()? {
            redirects.push(redirect);
        }
        Ok(Command { kind, redirects })
    }

    fn compound(&mut self) -> Parsed<Option<Kind>> {
        self.skip_blanks();
        let kind = if self.sees_arithmetic() {
            Kind::Test(vec![self.arithmetic()?])
        } else if self.eat("(") {
            let jobs = self.list()?;
            self.expect(")")?;
            Kind::Subshell(jobs)
        } else if self.eat_keyword("{") {
            Kind::Group(self.list_until("}")?)
        } else if self.eat_keyword("if") {
            self.if_clause()?
        } else if self.eat_keyword("while") || self.eat_keyword("until") {
            let mut body = self.list()?;
            body.extend(self.loop_body()?);
            Kind::Loop { variable: None, words: Vec::new(), body }
        } else if self.eat_keyword("for") {
            self.for_clause(true)?
        } else if self.eat_keyword("select") {
            self.for_clause(false)?
        } else if self.eat_keyword("case") {
            self.case_clause()?
        } else if self.eat_keyword("[[") {
            self.test_clause()?
        } else if self.eat_keyword("function") {
            let name = self.next_word()?;
            self.function(&name)?
        } else if CLOSING_WORDS.iter().any(|word| self.sees_keyword(word)) {
            return Err(Error::Syntax);
        } else {
            return Ok(None);
        };
        Ok(Some(kind))
    }

    fn list_until(&mut self, keyword: &str) -> Parsed<Vec<Job>> {
        let jobs = self.list()?;
        self.expect_keyword(keyword)?;
        Ok(jobs)
    }

    fn next_word(&mut self) -> Parsed<Word> {
        self.skip_blanks();
        self.word()?.ok_or(Error::Syntax)
    }

    fn if_clause(&mut self) -> Parsed<Kind> {
        let mut lists = vec![self.list_until("then")?, self.list()?];
        while self.eat_keyword("elif") {
            lists.extend([self.list_until("then")?, self.list()?]);
        }
        if self.eat_keyword("else") {
            lists.push(self.list()?);
        }
        self.expect_keyword("fi")?;
        Ok(Kind::Branches { words: Vec::new(), lists })
    }

    fn loop_body(&mut self) -> Parsed<Vec<Job>> {
        self.skip_blanks();
        self.eat(";");
        self.skip_newlines()?;
        if self.eat_keyword("{") {
            return self.list_until("}");
        }
        self.expect_keyword("do")?;
        self.list_until("done")
    }

    fn for_clause(&mut self, visits_each: bool) -> Parsed<Kind> {
        self.skip_blanks();
        if self.sees_arithmetic() {
            return Ok(Kind::Loop {
                variable: None,
                words: vec![self.arithmetic()?],
                body: self.loop_body()?,
            });
        }
        let variable = self.next_word()?.literal().ok_or(Error::Syntax)?;
        self.skip_newlines()?;
        let has_words = self.eat_keyword("in");
        let mut words = Vec::new();
        self.skip_blanks();
        while has_words && let Some(word) = self.word()? {
            words.push(word);
            self.skip_blanks();
        }
        let body = self.loop_body()?;
        Ok(if has_words && visits_each {
            Kind::For { variable, words, body }
        } else {
            Kind::Loop { variable: Some(variable), words, body }
        })
    }

    fn case_clause(&mut self) -> Parsed<Kind> {
        let mut words = vec![self.next_word()?];
        let mut lists = Vec::new();
        self.skip_newlines()?;
        self.expect_keyword("in")?;
        loop {
            self.skip_newlines()?;
            if self.eat_keyword("esac") {
                return Ok(Kind::Branches { words, lists });
            }
            self.eat("(");
            loop {
                words.push(self.next_word()?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            lists.push(self.list()?);
            if !(self.eat(";;&") || self.eat(";;") || self.eat(";&") || self.sees_keyword("esac")) {
                return Err(Error::Syntax);
            }
        }
    }

    fn test_clause(&mut self) -> Parsed<Kind> {
        let mut words = Vec::new();
        loop {
            self.skip_newlines()?;
            if self.eat_keyword("]]") {
                return Ok(Kind::Test(words));
            }
            match self.word()? {
                Some(word) => words.push(word),
                None if self.peek().is_some() => self.at += 1,
                None => return Err(Error::Syntax),
            }
        }
    }

    fn function(&mut self, name: &Word) -> Parsed<Kind> {
        self.skip_blanks();
        if self.eat("(") {
            self.skip_blanks();
            self.expect(")")?;
        }
        self.skip_newlines()?;
        let body = Box::new(self.nested(Self::command)?);
        Ok(Kind::Function { name: name.literal().ok_or(Error::Syntax)?, body })
    }

    fn simple(&mut self) -> Parsed<Command> {
        let (mut assignments, mut words, mut redirects) = (Vec::new(), Vec::new(), Vec::new());
        loop {
            if let Some(redirect) = self.redirect()? {
                redirects.push(redirect);
                continue;
            }
            let Some(word) = self.word()? else { break };
            if words.is_empty() && is_assignment(&self.source[word.span.clone()]) {
                assignments.push(word);
            } else {
                words.push(word);
            }
        }
        let kind = match &words[..] {
            [] if assignments.is_empty() && redirects.is_empty() => return Err(Error::Syntax),
            [name] if self.sees("(") && assignments.is_empty() && redirects.is_empty() => {
                self.function(name)?
            }
            _ => Kind::Simple { assignments, words },
        };
        Ok(Command { kind, redirects })
    }

    fn redirect(&mut self) -> Parsed<Option<Redirect>> {
        const OPERATORS: [(&str, Operator); 12] = [
            ("<<<", Operator::HereString),
            ("<<-", Operator::Document(0)),
            ("<<", Operator::Document(0)),
            ("&>>", Operator::Append),
            (">>", Operator::Append),
            ("&>", Operator::Overwrite),
            (">|", Operator::Overwrite),
            ("<>", Operator::Overwrite),
            (">&", Operator::Duplicate),
            ("<&", Operator::Duplicate),
            (">", Operator::Overwrite),
            ("<", Operator::Read),
        ];
        self.skip_blanks();
        let start = self.at;
        // bash also takes a variable for the descriptor, as in `{log}>file`.
        let name = self.rest().strip_prefix(b"{").map_or(0, crate::name_length);
        self.at += match name > 0 && self.rest().get(name + 1) == Some(&b'}') {
            true => name + 2,
            false => self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count(),
        };
        let is_word = self.sees("<(") || self.sees(">(") || (self.at > start && self.sees("&"));
        let found = OPERATORS.into_iter().find(|(text, _)| !is_word && self.sees(text));
        let Some((text, mut operator)) = found else {
            self.at = start;
            return Ok(None);
        };
        self.at += text.len();
        let target = self.next_word()?;
        if let Operator::Document(index) = &mut operator {
            *index = self.open_document(&target, text == "<<-");
        }
        let is_descriptor = |name: Vec<u8>| name.iter().all(|byte| b"0123456789-".contains(byte));
        if text == ">&" && !target.literal().is_some_and(is_descriptor) {
            operator = Operator::Overwrite;
        }
        Ok(Some(Redirect { start, operator, target }))
    }

    fn open_document(&mut self, delimiter: &Word, strips_tabs: bool) -> usize {
        let index = self.documents.len();
        self.documents.push(Word::default());
        let spelling = delimiter.parts.iter().flat_map(|part| match &part.piece {
            Piece::Text(text) => text,
            _ => &self.source[part.span.clone()],
        });
        self.pending.push(PendingDocument {
            index,
            delimiter: spelling.copied().collect(),
            is_raw: delimiter.parts.iter().any(|part| part.quoting != Quoting::Bare),
            strips_tabs,
        });
        index
    }

    fn document_body(&mut self, document: &PendingDocument) -> Parsed<Word> {
        let start = self.at;
        let (mut end, mut resume) = (start, self.source.len());
        let mut is_continued = false;
        for line in self.rest().split_inclusive(|&byte| byte == b'\n') {
            let tabs =
                line.iter().take_while(|&&byte| document.strips_tabs && byte == b'\t').count();
            let text = line[tabs..].strip_suffix(b"\n").unwrap_or(&line[tabs..]);
            // bash lets the delimiter share its line with the parenthesis that closes `$(`.
            let closes = self.depth > 1
                && text
                    .strip_prefix(&document.delimiter[..])
                    .is_some_and(|rest| rest.starts_with(b")"));
            if !is_continued && (closes || text == document.delimiter) {
                resume = end + if closes { tabs + document.delimiter.len() } else { line.len() };
                break;
            }
            is_continued = !document.is_raw
                && text.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1;
            end += line.len();
        }
        let whole = self.source;
        self.source = &whole[..end];
        let parts = self.document_parts(document.is_raw);
        self.source = whole;
        self.at = resume;
        Ok(Word { span: start..end, parts: parts? })
    }
}

fn is_assignment(word: &[u8]) -> bool {
    let (name, rest) = word.split_at(name_length(word));
    let is_element = rest.starts_with(b"[") && (rest.contains_str("]=") || rest.contains_str("+="));
    !name.is_empty() && (rest.starts_with(b"=") || rest.starts_with(b"+=") || is_element)
}
