//! Commands that are given code to run: shells, `eval`, `trap` and interpreters.

use std::slice;

use super::{Call, shape, words_of};
use crate::analysis::field::Field;
use crate::analysis::tools::{self, has_flag, texts};
use crate::analysis::walker::Host;
use crate::analysis::walker::{Input, Walked, Walker};
use crate::analysis::{Reach, inline};
use crate::rewrite::Insertion;
use crate::rules::{Options, SHELLS};
use reach_syntax::{Part, Piece, TooDeep, Word};

impl<'a> Walker<'a, '_> {
    pub(super) fn shell(&mut self, call: Call<'a, '_>) -> Walked {
        let mut options = call.shapes[1..].iter().take_while(|it| it.bytes.starts_with(b"-"));
        let is_traced = options.any(|option| has_flag(slice::from_ref(option), "x"));
        let was_traced = std::mem::replace(&mut self.context.is_traced, is_traced);
        let walked = self.shell_code(call);
        self.context.is_traced = was_traced;
        walked
    }

    fn shell_code(&mut self, call: Call<'a, '_>) -> Walked {
        let host = match tools::program(&call.shapes[0]) {
            "source" | "." => Host::Same,
            "sh" | "bash" | "dash" | "ash" => Host::Guardable,
            _ => Host::Other,
        };
        let (mut index, mut has_code, mut reads_input) = (1, false, false);
        while let Some(option) =
            call.shapes.get(index).map(Field::text).filter(|text| text.starts_with(['-', '+']))
        {
            let letters = if option.starts_with("--") { "" } else { option };
            if letters.starts_with('-') && letters.contains('n') {
                return Ok(());
            }
            has_code |= letters.contains('c');
            reads_input |= letters.contains('s');
            index += 1 + usize::from(
                letters.ends_with(['o', 'O']) || ["--rcfile", "--init-file"].contains(&option),
            );
        }
        let operands = call.words.get(index..).unwrap_or_default();
        if let (true, [code, arguments @ ..]) = (has_code, operands) {
            let mut scope = self.new_shell(self.scope.fields(arguments));
            if call.feed.is_some() {
                scope.arguments = None;
                scope.route = None;
            }
            return self.code(slice::from_ref(code), scope, host).map(drop);
        }
        self.may(Reach::Writes);
        let scope = self.new_shell(Vec::new());
        if !operands.is_empty() && !reads_input && call.shapes[index].text() != "/dev/stdin" {
            if let [Part { piece: Piece::Process(jobs), .. }] = &operands[0].parts[..]
                && let Some(pipeline) = jobs.first().and_then(|job| job.pipelines.first())
                && let Some(text) = self.input_text(Input::Pipe(&pipeline.commands))
            {
                self.code(text, scope, host)?;
            }
            return self.written_script(operands);
        }
        if let Some(text) = self.input_text(call.input) {
            self.code(text, scope, host)?;
        } else if let Input::Pipe([first, ..]) = call.input {
            // A script that is downloaded or read from a file is a program, not the model's words.
            let source = words_of(first).first().map(shape).unwrap_or_default();
            let is_shell = SHELLS.contains(&tools::program(&call.shapes[0]));
            if is_shell && !["curl", "wget", "cat", "git"].contains(&tools::program(&source)) {
                self.insert(call.words[0].span.start, Insertion::PipedShell);
                self.undetermined("code that is piped into a shell");
            }
        }
        Ok(())
    }

    /// The words that a command reads: a here-document, or what one `echo` or `cat` passes on.
    pub fn input_text(&self, input: Input<'a>) -> Option<&'a [Word]> {
        match input {
            Input::Text(word) => Some(slice::from_ref(word)),
            Input::Pipe([command]) => {
                let (name, arguments) = words_of(command).split_first()?;
                let is_verbatim = |word: &Word| {
                    !shape(word).bytes.starts_with(b"-") && !shape(word).bytes.contains(&b'\\')
                };
                match &name.literal()?[..] {
                    b"echo" if arguments.iter().all(is_verbatim) => Some(arguments),
                    b"cat" if arguments.is_empty() => self.input_text(self.input(command)?),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// Commands that take shell code as an argument. Returns false if this call has none.
    pub(super) fn deferred_code(
        &mut self,
        program: &str,
        call: Call<'a, '_>,
    ) -> Result<bool, TooDeep> {
        let is_option = |index: usize| {
            call.shapes.get(index).is_some_and(|shape| shape.bytes.starts_with(b"-"))
        };
        self.may(Reach::Writes);
        let code = match program {
            "trap" => call.words.get(1 + usize::from(is_option(1))).map(slice::from_ref),
            "watch" => {
                let options = Options::new("nq", "interval=n:").leading(&texts(&call.shapes[1..]));
                Some(&call.words[1 + options..])
            }
            "alias" => {
                call.words[1..].iter().try_for_each(|definition| self.alias(definition))?;
                return Ok(true);
            }
            _ => call
                .position(|text| text == "-c" || text == "--command")
                .and_then(|index| call.words.get(index + 1..index + 2)),
        };
        let Some(code) = code else { return Ok(false) };
        let host = if program == "trap" { Host::Same } else { Host::Other };
        self.within(
            |context| context.is_conditional |= program == "trap",
            |walker| walker.code(code, walker.scope.clone(), host).map(drop),
        )?;
        Ok(true)
    }

    /// No watcher sees these programs open a file.
    pub(super) fn literal_writes(&mut self, program: &str, scripts: &[Field]) {
        for path in scripts.iter().flat_map(|script| inline::literal_writes(program, script.text()))
        {
            self.probe_unguarded(vec![Field::literal(b">"), path]);
        }
    }

    /// Returns false unless the call has an inline script that may destroy something.
    pub(super) fn interpreter(&mut self, program: &str, call: Call<'a, '_>) -> bool {
        let takes_code = |text: &str| match program {
            "python" => text.starts_with('-') && !text.starts_with("--") && text.ends_with('c'),
            "node" => ["-e", "-p", "-pe", "--eval", "--print"].contains(&text),
            "php" => text == "-r",
            _ => text.starts_with('-') && text.ends_with(['e', 'E']),
        };
        let first_operand = call
            .shapes
            .iter()
            .skip(1)
            .map(Field::text)
            .find(|text| *text == "-" || !text.starts_with('-'));
        let words = match call.position(takes_code) {
            Some(index) => Some(&call.words[index + 1..]),
            None => self
                .input_text(call.input)
                .filter(|_| first_operand.is_none_or(|operand| operand == "-")),
        };
        let mut texts: Vec<_> =
            words.unwrap_or_default().iter().map(|word| self.scope.unsplit(word).bytes).collect();
        if ["python", "node"].contains(&program) && words.is_none() {
            texts.extend(call.words.get(1).and_then(|file| self.written_text(file)));
        }
        self.literal_writes(program, &[Field::literal(&texts.join(&b'\n'))]);
        let script = String::from_utf8_lossy(&texts.join(&b'\n')).into_owned();
        let is_watchable = !["ruby", "php"].contains(&program);
        if !(if program == "python" || program == "node" {
            inline::may_destroy(&script)
        } else {
            inline::deletes(&script)
        }) {
            return false;
        }
        let start = call.words[0].span.start;
        if is_watchable {
            self.insert(start, Insertion::Interpreter);
        } else {
            self.refuse_undetermined(&format!("a deletion in an inline {program} script"));
        }
        let home = self.scope.variable(b"HOME").unwrap_or_else(Field::unknown);
        let was_conditional = std::mem::replace(&mut self.context.is_conditional, true);
        let route = if script.contains("chdir") { self.scope.route.take() } else { None };
        inline::equivalent_commands(&script, &home)
            .into_iter()
            .for_each(|command| self.probe(command));
        self.scope.route = route.or(self.scope.route.take());
        self.context.is_conditional = was_conditional;
        true
    }
}
