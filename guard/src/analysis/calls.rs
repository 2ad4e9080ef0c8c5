//! Simple commands: builtins that change the scope, wrappers and tools.

mod code;

use super::field::{Field, Role, UNKNOWN, shell_words};
use super::redirect::runs_nothing;
use super::tools::{self, texts};
use super::walker::{Host, Input, Walked, Walker};
use super::{Reach, inline, trace};
use crate::reason;
use crate::report::Refused;
use crate::rewrite::{Edit, Insertion};
use crate::rules::{self, Effect, SHELLS, Wrapper};
use reach_syntax::{Command, Kind, Piece, Word, name_length};

/// A command as it is started, by the shell or by a wrapper.
#[derive(Clone, Copy)]
struct Call<'a, 'b> {
    words: &'a [Word],
    /// One field for each word, with nothing filled in for expansions.
    shapes: &'b [Field],
    input: Input<'a>,
    /// The shell starts it, not a wrapper.
    is_direct: bool,
    /// No function can take its place: bash expands a program's redirections in a subshell, and a
    /// function's in the shell itself.
    has_effects_in_redirections: bool,
    /// Where the guard goes instead, to stay in front of `sudo`.
    front: Option<usize>,
    /// The command gets more operands from `xargs` or `find`.
    feed: Option<Feed<'b>>,
}

#[derive(Clone, Copy)]
enum Feed<'b> {
    Unknown,
    /// What a `find` with these arguments matches.
    Found(&'b [Field]),
}

impl Call<'_, '_> {
    fn part(self, start: usize, end: usize) -> Self {
        Self {
            words: &self.words[start..end],
            shapes: &self.shapes[start..end],
            is_direct: false,
            front: None,
            ..self
        }
    }

    fn position(&self, test: impl Fn(&str) -> bool) -> Option<usize> {
        self.shapes.iter().position(|shape| test(shape.text()))
    }
}

fn shape(word: &Word) -> Field {
    let mut field = Field::default();
    for part in &word.parts {
        field.push(
            if let Piece::Text(text) = &part.piece { text } else { &[UNKNOWN] },
            Role::Literal,
        );
    }
    field
}

/// Whether an argument of `find` starts a command.
fn is_action(text: &str) -> bool {
    ["-exec", "-execdir", "-ok", "-okdir"].contains(&text)
}

fn words_of(command: &Command) -> &[Word] {
    if let Kind::Simple { words, .. } = &command.kind { words } else { &[] }
}

impl<'a> Walker<'a, '_> {
    pub fn simple(&mut self, command: &Command, words: &'a [Word], input: Input<'a>) -> Walked {
        let shapes: Vec<_> = words.iter().map(shape).collect();
        let Some(name) = shapes.first() else { return Ok(()) };
        let has_effects_in_redirections =
            command.redirects.iter().any(|it| it.target.literal().is_none());
        let call = Call {
            words,
            shapes: &shapes,
            input,
            is_direct: true,
            has_effects_in_redirections,
            front: None,
            feed: None,
        };
        let Some(index) = self.functions.iter().rposition(|(known, _)| *known == name.bytes) else {
            return self.confining(words, &shapes, !has_effects_in_redirections, |walker| {
                walker.call(call)
            });
        };
        // The definition may have been skipped, and then the name means the tool after all.
        self.within(
            |context| context.is_conditional = true,
            |walker| {
                walker.tool(name.text(), call);
                Ok(())
            },
        )?;
        self.function(index, words)
    }

    /// The body got its edits where it was defined; here its arguments are known.
    fn function(&mut self, index: usize, words: &'a [Word]) -> Walked {
        if self.context.is_background {
            self.shared.edits_made += 1;
            self.shared.findings.has_background = true;
        }
        if self.context.skips_probes {
            return Ok(());
        }
        if self.context.depth > 8 || !self.may_revisit(self.source.len()) {
            self.scope.forget_variables();
            self.scope.route = None;
            self.unseen_code("a function that is called too often to follow");
            return Ok(());
        }
        let body = self.functions[index].1;
        let arguments = self.scope.fields(words);
        let outer = self.scope.arguments.replace(arguments);
        self.within(|_| {}, |walker| walker.command(body, Input::Other))?;
        self.scope.arguments = outer;
        Ok(())
    }

    /// For what not even the running line reveals.
    fn refuse_undetermined(&mut self, what: &str) {
        self.shared
            .findings
            .refusal
            .get_or_insert_with(|| Refused::new(&reason::BLOCK_UNDETERMINED, what));
    }

    /// Refuses `reach [TARGET] allow`. The running reach does not rely on this, but says it less clearly.
    fn is_approval(&mut self, arguments: &[Field]) -> bool {
        let words = texts(arguments);
        let before = words.iter().take_while(|word| **word != "allow");
        let is_approval = before.clone().all(|word| !["--", "exec", "kimi", "help"].contains(word))
            && !tools::has_flag(arguments, "list revoke help h");
        if is_approval {
            let refused = Refused::new(&reason::BLOCK_SELF_APPROVAL, "reach allow");
            self.shared.findings.refusal.get_or_insert(refused);
        }
        is_approval
    }

    /// Code that cannot be seen counts as destructive when the line speaks of destroying.
    fn unseen_code(&mut self, what: &str) {
        if !self.context.skips_probes
            && (!self.may_revisit(self.shared.line.len()) || tools::is_mentioned(self.shared.line))
        {
            self.undetermined(what);
        }
    }

    fn call(&mut self, call: Call<'a, '_>) -> Walked {
        let Some((name, arguments)) = call.shapes.split_first() else { return Ok(()) };
        let program = tools::program(name);
        if program.contains([char::from(UNKNOWN), '*', '?'])
            || (program.contains(',') && program.starts_with('{'))
        {
            return self.computed_name(call);
        }
        self.note_demands(program, &self.scope.fields(&call.words[1..]));
        match program {
            "eval" => {
                let skip =
                    1 + usize::from(arguments.first().is_some_and(|first| first.text() == "--"));
                self.scope = self.code(&call.words[skip..], self.scope.clone(), Host::Same)?;
            }
            "reach"
                if arguments.iter().any(|word| word.text() == "allow")
                    && self.is_approval(arguments) => {}
            "trap" | "alias" | "watch" | "su" | "flock" if self.deferred_code(program, call)? => {}
            "command"
                if arguments.first().is_some_and(|first| ["-v", "-V"].contains(&first.text())) => {}
            "find" | "gfind" => self.find(call)?,
            "awk" | "gawk" | "mawk"
                if arguments.iter().any(|text| inline::awk_deletes(text.text())) =>
            {
                self.refuse_undetermined("a deletion in an awk program");
            }
            "awk" | "gawk" | "mawk" => {
                self.tool(program, call);
                self.literal_writes(program, arguments);
            }
            "python" | "node" | "perl" | "ruby" | "php" if self.interpreter(program, call) => {
                self.may(Reach::Writes)
            }
            "source" | "." => {
                self.may(Reach::Writes);
                self.shell(call)?;
                self.scope.forget_variables();
            }
            _ if SHELLS.contains(&program) => self.shell(call)?,
            _ if let Some(wrapper) = Wrapper::named(program) => {
                self.wrapped(program, wrapper, call)?
            }
            _ => {
                self.tool(program, call);
                self.builtin(program, &call.words[1..]);
                if name.bytes.contains(&b'/') {
                    self.written_script(call.words)?;
                }
            }
        }
        Ok(())
    }

    fn builtin(&mut self, program: &str, words: &[Word]) {
        if program == "cd" {
            self.shared.findings.commands = self.shared.findings.commands.saturating_sub(1);
        }
        let operands = || {
            self.scope
                .fields(words)
                .into_iter()
                .filter(|field| field.bytes.len() < 2 || field.bytes[0] != b'-')
        };
        match program {
            "cd" if words.iter().any(|word| word.literal().is_some_and(|text| text == b"-P")) => {
                self.scope.route = None
            }
            "cd" | "pushd" => {
                let to = operands().next().or_else(|| self.scope.variable(b"HOME"));
                self.scope.change_directory(&to.unwrap_or_else(Field::unknown));
            }
            "popd" => self.scope.change_directory(&Field::literal(b"-")),
            "mkdir" => {
                self.shared.made.extend(operands().map(|field| field.bytes));
                self.shared.paths_may_have_moved |= !self.shared.findings.probes.is_empty();
            }
            "ln" | "gln" => {
                self.shared.paths_may_have_moved = true;
                self.shared.history.note_link(&self.scope.fields(words));
            }
            "export" | "local" | "declare" | "typeset" | "readonly" => {
                words.iter().for_each(|word| self.scope.assign(word))
            }
            "read" | "unset" | "mapfile" | "readarray" | "getopts" | "printf" | "let" => {
                for name in words.iter().map(shape) {
                    self.scope.set(&name.bytes[..name_length(&name.bytes)], Field::unknown());
                }
            }
            "exit" => self.shared.history.may_have_left = true,
            "set" | "shift" => self.scope.arguments = None,
            _ => {}
        }
    }

    fn tool(&mut self, program: &str, call: Call<'a, '_>) {
        let mut arguments = self.scope.fields(&call.words[1..]);
        let fed = Vec::from_iter(call.feed.map(|_| Field::unknown()));
        let (as_written, as_known) =
            ([&call.shapes[1..], &fed].concat(), [&arguments[..], &fed].concat());
        let effect = tools::effect(program, &as_known).or_else(|| {
            tools::effect(program, &as_written).filter(|effect| *effect != Effect::Creates)
        });
        self.note_program(&call.shapes[0], &as_known, effect);
        if let Some(Feed::Found(find)) = call.feed
            && rules::Rule::for_tool(program)
                .is_some_and(|rule| rule.effect == Effect::ChangesModes)
        {
            self.probe_unguarded([&[Field::literal(b"find-and-change")], &find[1..]].concat());
        }
        let Some(effect) = effect else { return };
        if self.is_plain(program, call) {
            self.guard_name(call, effect.stays_at_operands());
        } else {
            self.insert(call.front.unwrap_or(call.words[0].span.start), Insertion::Call);
        }
        if matches!(effect, Effect::Creates | Effect::CreatesTemp) {
            return;
        }
        tools::settle_unknowns(effect, &mut arguments);
        let is_own = |field: &Field| field.bytes.starts_with(b"-") || field.bytes == b"{}";
        if let Some(Feed::Found(find)) = call.feed
            && (effect.is_removal() || effect == Effect::EditsInPlace)
        {
            self.probe([&[Field::literal(b"find-and-remove")], &find[1..]].concat());
            if effect == Effect::EditsInPlace || arguments.iter().all(is_own) {
                return;
            }
        }
        let is_in_loop = arguments.iter().any(|field| field.roles.contains(&Role::Each));
        if call.feed.is_some() || (effect.has_destination() && is_in_loop) {
            arguments.push(Field::unknown());
        }
        arguments.insert(0, Field::literal(program.as_bytes()));
        self.probe(arguments);
    }

    /// Guards the command that the shell looks up under a plain name. `is_simple` says that a look
    /// at its operands can settle it.
    fn guard_name(&mut self, call: Call, is_simple: bool) {
        let span = call.words[0].span.clone();
        let name = self.source[span.clone()].to_vec();
        let (insertion, wants_helper) = match self.shared.function_names.contains(&name[..]) {
            true => (Insertion::CallUnlessFunction, self.shared.sets_separators),
            false if call.has_effects_in_redirections => (Insertion::Call, false),
            false => (Insertion::DirectCall, is_simple),
        };
        let edit = Edit { name, ..Edit::new(span.start, insertion) };
        if wants_helper { self.add_quickly(edit) } else { self.add(edit) }
    }

    /// Whether the shell itself looks up `program`, as it is written.
    fn is_plain(&self, program: &str, call: Call) -> bool {
        call.is_direct && self.source[call.words[0].span.clone()] == *program.as_bytes()
    }

    /// `$command …` and `$(which rm) …`.
    fn computed_name(&mut self, call: Call<'a, '_>) -> Walked {
        let word = &call.words[0];
        self.may(Reach::Writes);
        // The guard's own words for the name would be split by the line's IFS.
        let is_fragile = self.shared.sets_separators;
        if runs_nothing(&word.parts) && (call.is_direct || !is_fragile) {
            // It may name a builtin or a function, so the guard steps in only for a tool that it knows.
            let mut name = self.source[word.span.clone()].to_vec();
            // In `$SUDO rm`, the variable may be empty.
            if let Some(next) = call.shapes.get(1).filter(|next| next.is_known()) {
                name.extend([&b" "[..], &next.shell_word()].concat());
            }
            let edit = Edit { name, ..Edit::new(word.span.start, Insertion::NameStart) };
            if is_fragile { self.add_quickly(edit) } else { self.add(edit) }
        } else {
            self.insert(word.span.start, Insertion::Call);
        }
        let mut fields = self.scope.fields(call.words);
        if fields.first().is_some_and(Field::is_known)
            && !self.context.skips_probes
            && self.may_revisit(self.source.len())
        {
            fields.extend(call.feed.map(|_| Field::unknown()));
            self.scope = self.probe_code(&shell_words(&fields), self.scope.clone())?;
        } else if call.shapes.iter().any(|shape| ["-rf", "-fr"].contains(&shape.text())) {
            self.undetermined("a command whose name is computed");
        } else {
            self.unseen_code("a command whose name is computed");
        }
        Ok(())
    }

    fn wrapped(&mut self, program: &str, wrapper: &Wrapper, call: Call<'a, '_>) -> Walked {
        let start = 1 + wrapper.own_arguments(&texts(&call.shapes[1..]));
        let own = &call.shapes[1..start];
        let options = wrapper.options.parse(&texts(own));
        let sets_variables =
            options.has("S") || options.operands.iter().any(|word| word.contains('='));
        if !rules::is_listed(rules::TRANSPARENT, program) || sets_variables {
            self.may(Reach::Writes);
        }
        let mut inner = call.part(start, call.words.len());
        let upstream = self.upstream_find(call.input);
        match program {
            "npx" if inner.shapes.first().is_none_or(|name| name.text() != "rimraf") => {
                return Ok(());
            }
            "sudo" | "doas" | "npx" => inner.front = Some(call.words[0].span.start),
            "xargs" | "gxargs" | "parallel" => {
                inner.feed = Some(upstream.as_deref().map_or(Feed::Unknown, Feed::Found))
            }
            "uv" | "poetry" | "pipenv" if !own.iter().any(|field| field.text() == "run") => {
                return Ok(());
            }
            "env" | "genv"
                if options.has("S")
                    && call.shapes.iter().any(|shape| tools::is_mentioned(&shape.bytes)) =>
            {
                self.refuse_undetermined("env -S");
            }
            _ => {}
        }
        let is_moved = ["env", "genv", "sudo"].contains(&program)
            && (options.has("C D") || own.iter().any(|field| field.bytes.starts_with(b"GIT_")));
        if is_moved {
            inner.front = None;
        }
        self.shared.findings.commands += 1;
        if program == "env" && inner.shapes.first().is_some_and(|name| !name.is_known()) {
            self.may(Reach::Writes);
            // The word may be an assignment, so only the running line knows where the command starts.
            self.insert(call.words[0].span.start, Insertion::Call);
            self.unseen_code("a command whose name is computed");
            return Ok(());
        }
        let route = if is_moved { self.scope.route.take() } else { None };
        let is_hidden = self.context.is_traced
            && !is_moved
            && self.is_plain(program, call)
            && inner.shapes.first().is_some_and(|name| {
                let name = tools::program(name);
                name != "find" && Wrapper::named(name).is_none()
            })
            && self.may_revisit(self.shared.line.len())
            && trace::can_be_hidden(program, self.shared.line);
        self.within(
            |context| context.is_background |= program == "setsid",
            |walker| walker.call(inner),
        )?;
        if is_hidden {
            let at = inner.front.unwrap_or(inner.words[0].span.start);
            if self.edits.remove(&Edit::new(at, Insertion::Call)) {
                self.guard_name(call, false);
            }
        }
        self.scope.route = route.or(self.scope.route.take());
        Ok(())
    }

    /// The arguments of a plain `find` that feeds this command.
    fn upstream_find(&mut self, input: Input<'a>) -> Option<Vec<Field>> {
        let Input::Pipe([command]) = input else { return None };
        let fields = self.scope.fields(words_of(command));
        let is_plain =
            !fields.iter().any(|field| is_action(field.text()) || field.text() == "-printf");
        (is_plain && tools::program(fields.first()?) == "find").then_some(fields)
    }

    fn find(&mut self, call: Call<'a, '_>) -> Walked {
        let edits_before = self.shared.edits_made;
        let mut selection = self.scope.fields(&call.words[..call.position(is_action).unwrap_or(0)]);
        selection.push(Field::literal(b"-print"));
        let mut feed = Feed::Found(&selection);
        let mut rest = call;
        while let Some(action) = rest.position(is_action) {
            rest = rest.part(action + 1, rest.words.len());
            let end = rest.position(|text| text == ";" || text == "+").unwrap_or(rest.words.len());
            let inner = Call { feed: Some(feed), input: Input::Other, ..rest.part(0, end) };
            self.within(|_| {}, |walker| walker.call(inner))?;
            rest = rest.part(end, rest.words.len());
            feed = Feed::Unknown;
        }
        let start = call.words[0].span.start;
        let has_commands = call.position(is_action).is_some();
        // In a trace, a function hides the call. It could not hide those after `-exec`.
        let is_direct = self.context.is_traced && !has_commands && self.is_plain("find", call);
        let reach = self.shared.findings.reach;
        self.tool("find", Call { feed: None, is_direct, ..call.part(0, call.words.len()) });
        // Its commands have been accounted for, and add nothing to what find itself does.
        let acts_itself =
            |text: &str| rules::is_listed("-delete -fprint* -fls", text) || text.starts_with('\0');
        if has_commands && call.position(acts_itself).is_none() {
            self.shared.findings.reach = reach;
        }
        if self.shared.edits_made > edits_before {
            // /bin/sh would drop exported functions on the way to the commands.
            if has_commands && !self.shared.exports_functions {
                self.insert(start, Insertion::Call);
            }
        } else if !has_commands
            && self.may_revisit(self.source.len())
            && tools::is_mentioned(self.source)
        {
            // Its output may be about to be deleted, and must not include what the trash holds.
            let after = &self.source[call.words[call.words.len() - 1].span.end..];
            if after.trim_ascii_start().first().is_some_and(|next| b"|)2".contains(next)) {
                if is_direct {
                    self.guard_name(call, false);
                } else {
                    self.insert(start, Insertion::Call);
                }
            }
        }
        Ok(())
    }
}
