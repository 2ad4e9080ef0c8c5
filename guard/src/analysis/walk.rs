//! Follows the control flow of a line.

use std::collections::BTreeSet;
use std::path::Path;

use bstr::ByteSlice;

use super::field::{Field, Role};
use super::history::History;
use super::scope::Scope;
use super::walker::{Context, Host, Input, Shared, Walked, Walker};
use super::{Demands, Findings, Probe, Reach, proof, redirect, tools, trace};
use crate::Policy;
use crate::rewrite::{Edit, Insertion, Via};
use reach_syntax::{
    self, Command, Job, Kind, MAX_NESTING, Operator, Part, Piece, Pipeline, TooDeep, Word,
};

/// How many bytes of code may be walked more than once, to follow loops, functions and variables.
const REVISIT_BUDGET: usize = 256 * 1024;

pub fn line(
    line: &[u8],
    cwd: &Path,
    policy: &Policy,
    split: Option<&Demands>,
) -> Result<Findings, TooDeep> {
    let has = |words: &[u8]| line.contains_str(words);
    let mut demands = Demands::of_the_text(line);
    demands.may_have_functions = split.is_some_and(|it| it.may_have_functions);
    // The calls that confine go through /bin/sh, which drops exported functions.
    demands.has_hidden_code = has(b"export -f");
    let mut shared = Shared {
        line,
        policy,
        findings: Findings { demands, is_split: split.is_some(), ..Findings::default() },
        budget: REVISIT_BUDGET,
        edits_made: 0,
        paths_may_have_moved: false,
        history: History::default(),
        function_names: function_names(line),
        exports_functions: has(b"export -f"),
        sets_separators: has(b"IFS="),
        spare_descriptor: redirect::spare_descriptor(line),
        made: BTreeSet::new(),
        is_split: split.is_some(),
        has_split_code: false,
    };
    // A function that is passed to another shell would miss the helpers there.
    let handles_functions = ["export -f", "declare -f", "typeset -f", "set -a", "allexport"];
    let lacks_helpers = handles_functions.iter().any(|words| has(words.as_bytes()));
    let context = Context { lacks_helpers, is_exposed: true, ..Context::default() };
    let (edits, _) = source(&mut shared, line, Scope::new(cwd, policy), context)?;
    Ok(Findings { edits, ..shared.findings })
}

fn function_names(line: &[u8]) -> BTreeSet<&[u8]> {
    let name_starts = |byte: &u8| !byte.is_ascii_alphanumeric() && *byte != b'_';
    let names = (0..line.len()).filter_map(|at| match &line[at..] {
        [b'(', b')', ..] => line[..at].trim_ascii_end().rsplit(name_starts).next(),
        rest => rest.strip_prefix(b"function ")?.split(name_starts).next(),
    });
    names.collect()
}

/// Returns the edits for `source`, and the scope after it.
pub fn source(
    shared: &mut Shared,
    source: &[u8],
    scope: Scope,
    mut context: Context,
) -> Result<(BTreeSet<Edit>, Scope), TooDeep> {
    context.is_traced |= trace::is_turned_on(source);
    let script = reach_syntax::parse(source, context.depth)?;
    let documents = &script.documents;
    let mut walker = Walker {
        shared,
        source,
        documents,
        functions: Vec::new(),
        scope,
        context,
        edits: BTreeSet::new(),
    };
    walker.jobs(&script.jobs)?;
    if script.unread.is_some() {
        walker.may(Reach::Writes);
        walker.demands().has_hidden_code |= context.is_exposed;
    }
    if let Some(start) = script.unread.filter(|&start| tools::is_mentioned(&source[start..])) {
        walker.insert(start, Insertion::Functions);
        walker.undetermined("text that the parser cannot read");
    }
    if !context.shares_shell && walker.edits.iter().any(|edit| edit.via == Via::Helper) {
        walker.record(Edit::new(0, Insertion::Helpers));
    }
    let hides = context.is_traced && !walker.shared.is_split;
    let edits = if hides { trace::hide(walker.edits, source) } else { walker.edits };
    Ok((edits, walker.scope))
}

impl<'a> Walker<'a, '_> {
    pub fn insert(&mut self, at: usize, insertion: Insertion) {
        self.add(Edit::new(at, insertion));
    }

    /// Adds an edit that calls the script.
    pub fn add(&mut self, edit: Edit) {
        let via = if self.context.is_background { Via::LateScript } else { Via::Script };
        self.record(Edit { via, ..edit });
    }

    /// Adds an edit that calls a function of the line's own shell, where that can be done.
    pub fn add_quickly(&mut self, edit: Edit) {
        let Context { is_background, is_traced, lacks_helpers, .. } = self.context;
        // The program that confines cannot start a function.
        let is_confined = self.shared.is_split && edit.insertion == Insertion::DirectCall;
        match is_background || is_traced || lacks_helpers || is_confined {
            true => self.add(edit),
            false => self.record(Edit { via: Via::Helper, ..edit }),
        }
    }

    /// A function's body is walked for each call, and the most careful way to the guard counts.
    pub fn record(&mut self, mut edit: Edit) {
        let mut careful = edit.via;
        for via in [Via::Helper, Via::Script, Via::LateScript] {
            edit.via = via;
            if self.edits.remove(&edit) {
                careful = careful.max(via);
            }
        }
        self.edits.insert(Edit { via: careful, ..edit });
        self.shared.edits_made += 1;
        self.shared.findings.has_background |= self.context.is_background;
    }

    pub fn probe(&mut self, command: Vec<Field>) {
        let ends_in_bare_wildcard = |field: &Field| {
            field.has_wildcard() && (field.bytes == b"*" || field.bytes.ends_with(b"/*"))
        };
        self.shared.findings.has_bare_wildcard |= command.iter().any(ends_in_bare_wildcard);
        if self.context.skips_probes {
            return;
        }
        let Shared { findings, policy, paths_may_have_moved, history, .. } = &mut *self.shared;
        let is_reached = !self.context.is_conditional && !history.may_have_left;
        if is_reached && findings.refusal.is_none() {
            findings.refusal = proof::refusal(&command, self.scope.directory().as_deref(), policy);
        }
        let is_certain = is_reached && !*paths_may_have_moved;
        let route = self.scope.route.clone();
        let steps = route.iter().flatten().skip(1).map(|step| &step.to[..]);
        let is_through_link = history.is_through_link(&command, steps);
        let is_unguarded = self.context.is_unguarded;
        let probe = Probe { route, command, is_through_link, is_certain, is_unguarded };
        // A script file is no reason to refuse on a doubt: on a line of its own it would just run.
        if !is_unguarded || (is_reached && probe.script().is_some()) {
            findings.probes.push(probe);
        }
    }

    /// Probes an effect that no call to the guard can be put in front of.
    pub fn probe_unguarded(&mut self, command: Vec<Field>) {
        let was_unguarded = std::mem::replace(&mut self.context.is_unguarded, true);
        self.probe(command);
        self.context.is_unguarded = was_unguarded;
    }

    /// Notes something destructive that only the running line can reveal.
    pub fn undetermined(&mut self, what: &str) {
        self.probe(vec![Field::literal(what.as_bytes()), Field::unknown()]);
    }

    /// Takes `bytes` from the budget for walking code again, if that many are left.
    pub fn may_revisit(&mut self, bytes: usize) -> bool {
        let left = self.shared.budget.checked_sub(bytes.max(64));
        self.shared.budget = left.unwrap_or(0);
        left.is_some()
    }

    /// Walks one level deeper, in a changed context.
    pub fn within(
        &mut self,
        change: impl FnOnce(&mut Context),
        walk: impl FnOnce(&mut Self) -> Walked,
    ) -> Walked {
        let outer = self.context;
        if outer.depth >= MAX_NESTING {
            return Err(TooDeep);
        }
        self.context.depth += 1;
        change(&mut self.context);
        let walked = walk(self);
        self.context = outer;
        walked
    }

    /// Walks code whose variables and directory do not outlast it.
    pub fn in_subshell(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        let (outer, functions) = (self.scope.clone(), self.functions.len());
        let walked = walk(self);
        self.scope = outer;
        self.functions.truncate(functions);
        walked
    }

    /// Walks code that may not run.
    fn perhaps(&mut self, walk: impl FnOnce(&mut Self) -> Walked) -> Walked {
        let before = self.scope.clone();
        self.within(|context| context.is_conditional = true, walk)?;
        self.scope.merge(&before);
        Ok(())
    }

    fn block(&mut self, jobs: &'a [Job]) -> Walked {
        self.within(|_| {}, |walker| walker.jobs(jobs))
    }

    fn jobs(&mut self, jobs: &'a [Job]) -> Walked {
        for job in jobs {
            let Some(ampersand) = job.ampersand else {
                self.job(job)?;
                continue;
            };
            self.demands().has_jobs = true;
            let before = self.shared.edits_made;
            self.in_subshell(|walker| {
                walker.within(|context| context.is_background = true, |walker| walker.job(job))
            })?;
            if self.shared.edits_made > before {
                self.insert(ampersand + 1, Insertion::Job);
            }
        }
        Ok(())
    }

    fn job(&mut self, job: &'a Job) -> Walked {
        let moves_before = self.scope.route.as_ref().map_or(1, Vec::len);
        let was_conditional = self.context.is_conditional;
        let mut untested: Option<Scope> = None;
        for (index, pipeline) in job.pipelines.iter().enumerate() {
            if pipeline.on_failure {
                if !leaves(pipeline) {
                    self.doubt_moves(moves_before);
                }
                // Commands are taken to succeed, so `|| exit` does not end the line.
                let had_left = self.shared.history.may_have_left;
                self.perhaps(|walker| walker.pipeline(pipeline))?;
                self.shared.history.may_have_left = had_left;
            } else {
                self.pipeline(pipeline)?;
            }
            if is_test(pipeline) && index + 1 < job.pipelines.len() {
                self.context.is_conditional = true;
                untested.get_or_insert_with(|| self.scope.clone());
            }
        }
        if let Some(untested) = untested {
            self.scope.merge(&untested);
        }
        // After `[ -n "$x" ] || exit`, the rest depends on that test too.
        if !job.pipelines.last().is_some_and(leaves) {
            self.context.is_conditional = was_conditional;
            self.doubt_moves(moves_before);
        }
        Ok(())
    }

    /// From here the line goes on even if a `cd` after the first `count` has failed.
    fn doubt_moves(&mut self, count: usize) {
        for step in self.scope.route.iter_mut().flatten().skip(count) {
            step.may_fail = !self.shared.made.contains(&step.to);
        }
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline) -> Walked {
        if let [command] = &pipeline.commands[..] {
            return self.command(command, Input::Other);
        }
        for (index, command) in pipeline.commands.iter().enumerate() {
            let input =
                if index == 0 { Input::Other } else { Input::Pipe(&pipeline.commands[..index]) };
            self.in_subshell(|walker| walker.command(command, input))?;
        }
        Ok(())
    }

    pub fn command(&mut self, command: &'a Command, input: Input<'a>) -> Walked {
        self.shared.findings.commands += 1;
        for redirect in &command.redirects {
            self.redirect(redirect, command)?;
        }
        match &command.kind {
            Kind::Simple { assignments, words } => {
                self.expansions(assignments)?;
                self.expansions(words)?;
                for word in assignments {
                    let text = &self.source[word.span.clone()];
                    self.note_assignment(&text[..reach_syntax::name_length(text)]);
                }
                if words.is_empty() {
                    assignments.iter().for_each(|word| self.scope.assign(word));
                }
                // Variables such as GIT_DIR change what a command means, and probes do not carry them.
                let is_redirected = assignments
                    .iter()
                    .any(|word| self.source[word.span.clone()].starts_with(b"GIT_"));
                let route =
                    if is_redirected && !words.is_empty() { self.scope.route.take() } else { None };
                self.simple(command, words, self.input(command).unwrap_or(input))?;
                self.scope.route = route.or(self.scope.route.take());
                self.note_text(command);
                Ok(())
            }
            Kind::Subshell(jobs) => self.in_subshell(|walker| walker.block(jobs)),
            Kind::Group(jobs) => self.block(jobs),
            Kind::Test(words) => self.expansions(words),
            Kind::Branches { words, lists } => {
                self.expansions(words)?;
                lists.iter().try_for_each(|jobs| self.perhaps(|walker| walker.jobs(jobs)))
            }
            Kind::Loop { variable, words, body } => {
                self.expansions(words)?;
                self.repeat(variable.as_deref(), body)
            }
            Kind::For { variable, words, body } => {
                self.expansions(words)?;
                self.each(variable, words, body)
            }
            Kind::Function { name, body } => {
                self.functions.push((name, body));
                self.in_subshell(|walker| {
                    walker.within(
                        |context| context.skips_probes = true,
                        |walker| walker.command(body, Input::Other),
                    )
                })
            }
        }
    }

    pub fn input(&self, command: &'a Command) -> Option<Input<'a>> {
        command.redirects.iter().rev().find_map(|redirect| match redirect.operator {
            Operator::Document(index) => self.documents.get(index).map(Input::Text),
            Operator::HereString => Some(Input::Text(&redirect.target)),
            Operator::Read => Some(Input::Other),
            _ => None,
        })
    }

    /// A loop with an unknown number of rounds: the first walk finds out what a round changes.
    fn repeat(&mut self, variable: Option<&[u8]>, body: &'a [Job]) -> Walked {
        if let Some(variable) = variable {
            self.scope.set(variable, Field::unknown());
        }
        if !self.context.skips_probes {
            if self.may_revisit(self.source.len()) {
                self.perhaps(|walker| {
                    walker.context.skips_probes = true;
                    walker.jobs(body)
                })?;
            } else {
                self.scope.forget_variables();
                self.scope.route = None;
            }
        }
        self.perhaps(|walker| walker.jobs(body))
    }

    fn each(&mut self, variable: &[u8], words: &'a [Word], body: &'a [Job]) -> Walked {
        let values = self.scope.fields(words);
        if values.is_empty()
            || self.context.skips_probes
            || !self.may_revisit(self.source.len() * values.len())
        {
            return self.repeat(Some(variable), body);
        }
        for mut value in values {
            if value.has_wildcard() {
                value
                    .roles
                    .iter_mut()
                    .filter(|role| **role == Role::Pattern)
                    .for_each(|role| *role = Role::Each);
            } else {
                value.roles.fill(Role::Literal);
            }
            self.scope.set(variable, value);
            self.block(body)?;
        }
        Ok(())
    }

    pub fn expansions(&mut self, words: &'a [Word]) -> Walked {
        words.iter().try_for_each(|word| self.parts(&word.parts))
    }

    fn parts(&mut self, parts: &'a [Part]) -> Walked {
        parts.iter().try_for_each(|part| match &part.piece {
            Piece::Text(_) | Piece::Variable(_) => Ok(()),
            Piece::Substitution(jobs) => self.in_subshell(|walker| walker.block(jobs)),
            // Nothing waits for `>( )`, so it may outlast the line.
            Piece::Process(jobs) => {
                let is_output = self.source[part.span.start] == b'>';
                self.in_subshell(|walker| {
                    walker.within(
                        |context| context.is_background |= is_output,
                        |walker| walker.jobs(jobs),
                    )
                })
            }
            Piece::Backquoted(word) => {
                self.code(std::slice::from_ref(word), self.scope.clone(), Host::Same).map(drop)
            }
            Piece::Computed(inside) => self.parts(inside),
        })
    }
}

fn is_named(pipeline: &Pipeline, names: &[&str]) -> bool {
    let Some(Command { kind: Kind::Simple { words, .. }, .. }) = pipeline.commands.last() else {
        return false;
    };
    words
        .first()
        .and_then(Word::literal)
        .is_some_and(|name| names.iter().any(|known| known.as_bytes() == name))
}

fn leaves(pipeline: &Pipeline) -> bool {
    is_named(pipeline, &["exit", "return", "continue", "break"])
}

/// Whether the pipeline is there to decide if the next one runs.
fn is_test(pipeline: &Pipeline) -> bool {
    is_named(pipeline, &["[", "test", "grep", "false", "cmp", "diff", "command", "which"])
        || pipeline.commands.iter().any(|command| matches!(command.kind, Kind::Test(_)))
}
