//! Which commands of a line need more than the boundary gives, and how the others stay inside it.
//!
//! Nothing that a confined shell starts can get out. So a line with such a command is *split*: its
//! shell runs outside the boundary, and a call that confines goes before each of its programs.

use super::field::{Field, UNKNOWN};
use super::findings::Demands;
use super::scope::resolve;
use super::tools::{self, texts};
use super::walker::{Walked, Walker};
use crate::rewrite::{Edit, Insertion, Via, Width};
use crate::rules::{self, Effect, GIT, SHELLS, Wrapper, exceptions, is_listed};
use reach_syntax::Word;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class<'a> {
    /// It writes nothing, so it needs no boundary.
    Harmless,
    /// It runs under the rules alone.
    Free {
        program: &'a str,
        is_unconfinable: bool,
    },
    /// A shell, `eval` or `trap`, whose code can be split too if it is written out.
    Code(&'a str),
    /// `source`, which runs a file in the shell itself.
    Sourced,
    Confined(Width),
}

/// `words` are as written, so that a command has the same class each time that it is walked.
fn classify(words: &[Field]) -> Class<'_> {
    let any = Class::Confined(Width::Usual);
    let Some((name, arguments)) = words.split_first() else { return any };
    let (program, rest) = (tools::program(name), texts(arguments));
    let folder = name.text().rsplit_once('/').map(|(folder, _)| folder);
    if exceptions::installs_programs(program, &rest) {
        return Class::Confined(Width::Installer);
    }
    // A project's own `./sudo` is a script like any other.
    if folder.is_some_and(|it| !is_listed("/bin /sbin /usr/bin /usr/sbin /usr/local/bin", it)) {
        return any;
    }
    let is_unconfinable = exceptions::is_unconfinable(program, &rest);
    if is_unconfinable || exceptions::is_keeper(program, &rest) {
        return Class::Free { program, is_unconfinable };
    }
    let effect = tools::effect(program, arguments);
    let runs_code = match effect {
        Some(Effect::Finds) => rest.iter().any(|word| is_listed("-exec* -ok*", word)),
        _ => is_listed("perl ruby", program) && !tools::has_flag(arguments, "e"),
    };
    match program {
        _ if exceptions::makes_a_folder(program, &rest) => Class::Confined(Width::Tool),
        "git" => Class::Confined(Width::Git),
        "source" | "." => Class::Sourced,
        "eval" | "trap" | "alias" => Class::Code(program),
        "command" if matches!(rest[..], ["-v" | "-V", ..]) => Class::Harmless,
        "exec" if rest.is_empty() => Class::Harmless,
        "uv" | "poetry" | "pipenv" | "npx" => any,
        _ if SHELLS.contains(&program) => Class::Code(program),
        _ if let Some(wrapper) = Wrapper::named(program) => {
            match classify(&arguments[wrapper.own_arguments(&rest)..]) {
                Class::Harmless if !is_listed("command builtin", program) => any,
                class => class,
            }
        }
        _ if is_listed(exceptions::BUILTINS, program) || rules::only_reads(program, &rest) => {
            Class::Harmless
        }
        _ if effect.is_some() && !runs_code || is_listed(exceptions::MAKERS, program) => {
            Class::Confined(Width::Tool)
        }
        _ => any,
    }
}

impl<'a> Walker<'a, '_> {
    /// Walks a simple command with `walk`, and sees to it that it runs where it should. `can_be_replaced`
    /// says that a function in its place would behave the same.
    pub fn confining(
        &mut self,
        words: &[Word],
        shapes: &[Field],
        can_be_replaced: bool,
        walk: impl FnOnce(&mut Self) -> Walked,
    ) -> Walked {
        let (class, is_exposed) = (classify(shapes), self.context.is_exposed);
        let is_trap_with_code = shapes.len() > 2 && !shapes[1].bytes.starts_with(b"-");
        let shows_code = match class {
            Class::Code("trap") => is_trap_with_code,
            Class::Code(program) => program != "alias",
            _ => false,
        };
        let was_freed = self.context.is_freed;
        self.context.is_exposed &= shows_code;
        self.context.is_freed |= is_exposed && matches!(class, Class::Free { .. });
        self.shared.has_split_code = false;
        let walked = walk(self);
        (self.context.is_exposed, self.context.is_freed) = (is_exposed, was_freed);
        let has_split_code = shows_code && self.shared.has_split_code;
        match class {
            _ if !is_exposed || has_split_code => {}
            Class::Harmless => {}
            Class::Free { program, is_unconfinable } => {
                self.demands().unconfinable.extend(is_unconfinable.then(|| program.to_owned()));
                self.free(program);
            }
            Class::Code("trap") if !is_trap_with_code && shapes.len() < 4 => {}
            Class::Code("trap" | "alias") => self.demands().has_hidden_code = true,
            Class::Code("eval") | Class::Sourced => {
                self.demands().may_have_functions = true;
                self.confine(words, shapes, Width::Usual, true);
            }
            Class::Code(_) => self.confine(words, shapes, Width::Usual, false),
            Class::Confined(width) => {
                self.demands().reasons += usize::from(self.needs(width, words));
                let is_bound = is_listed(exceptions::BOUND_TO_OPERANDS, shapes[0].text());
                if is_bound
                    && can_be_replaced
                    && self.shared.is_split
                    && !self.may_be_a_function(&shapes[0])
                {
                    self.add_quickly(Edit::new(words[0].span.start, Insertion::ConfineUnlessHeld));
                } else {
                    self.confine(words, shapes, width, false);
                }
            }
        }
        walked
    }

    pub fn demands(&mut self) -> &mut Demands {
        &mut self.shared.findings.demands
    }

    fn free(&mut self, name: &str) {
        self.demands().freed.insert(name.to_owned());
        self.demands().reasons += 1;
    }

    /// Whether the command may need the places that `width` adds.
    fn needs(&self, width: Width, words: &[Word]) -> bool {
        let fields = self.scope.fields(words);
        match width {
            Width::Usual => false,
            Width::Installer => true,
            Width::Tool => fields.iter().skip(1).any(|field| self.may_lead_outside(field)),
            Width::Git => {
                let words = texts(&fields);
                let arguments = words.split_first().map_or(&[][..], |(_, rest)| rest);
                let checks_signatures =
                    |word: &&str| word.contains("signature") || word.contains("%G");
                !rules::only_reads("git", arguments) || arguments.iter().any(checks_signatures)
            }
        }
    }

    /// Its start decides, as in `out/$name`. If the rest climbs out after all, the kernel stops the write.
    fn may_lead_outside(&self, field: &Field) -> bool {
        let Some(directory) = self.scope.likely_directory() else { return true };
        let is_inside = |spelling: &[u8]| {
            if spelling.starts_with(&[UNKNOWN]) || spelling.starts_with(b"-") && !field.is_known() {
                return false;
            }
            let (path, policy) = (resolve(&directory, spelling), self.shared.policy);
            let is_temp = rules::TEMP.split(' ').any(|temp| path.starts_with(temp));
            path.starts_with(&policy.workspace) || is_temp && !path.starts_with(&policy.home)
        };
        // The path may follow an option's letters or a `=`.
        let text = field.text();
        let value = text.split_once('=').map(|(_, value)| value);
        let attached = text.find('/').filter(|_| text.starts_with('-')).map(|at| &text[at..]);
        let spellings = [value.or(attached).map(str::as_bytes), Some(&field.bytes)];
        !spellings.into_iter().flatten().all(is_inside)
    }

    /// The line's shell opens a redirection itself, so it has to be outside for a file that is.
    pub fn note_redirection(&mut self, paths: &[Field]) {
        let is_device = |field: &Field| is_listed("/dev/* /proc/*", field.text());
        if self.context.is_exposed
            && paths.iter().any(|path| !is_device(path) && self.may_lead_outside(path))
        {
            self.free(">");
        }
    }

    /// Notes what matters wherever a program is named, also in code that cannot be split.
    pub fn note_demands(&mut self, program: &str, arguments: &[Field]) {
        let words = texts(arguments);
        if exceptions::is_unconfinable(program, &words) && !self.context.is_freed {
            self.demands().unconfinable.insert(program.to_owned());
        }
        self.demands().changes_directory |= is_listed("cd pushd", program);
        if program == "git" {
            let start = GIT.leading(&words);
            let is_outside = |field| self.may_lead_outside(field);
            let moves = matches!(words[start..], ["worktree", "remove" | "move", ..])
                && arguments[start + 2..].iter().any(is_outside);
            let is_in_the_workspace = start == 0 && !is_outside(&Field::literal(b"."));
            let demands = self.demands();
            demands.runs_git = true;
            demands.commits |=
                words.get(start).is_some_and(|verb| is_listed("add commit stash tag notes", verb));
            demands.moves_a_worktree_outside |= moves;
            demands.switches_the_work_tree |=
                is_in_the_workspace && exceptions::switches_the_work_tree(&words);
        }
    }

    fn may_be_a_function(&self, name: &Field) -> bool {
        self.shared.findings.demands.may_have_functions
            || !name.is_known()
            || self.shared.function_names.contains(&name.bytes[..])
    }

    fn confine(&mut self, words: &[Word], shapes: &[Field], width: Width, needs_the_shell: bool) {
        let is_builtin = |shape: &&Field| is_listed("command builtin exec", shape.text());
        let start = shapes.iter().take_while(is_builtin).count();
        let Some(name) = shapes.get(start).filter(|name| !name.bytes.starts_with(b"-")) else {
            self.demands().has_hidden_code = true;
            return;
        };
        self.demands().has_hidden_code |= needs_the_shell && start > 0;
        if !self.shared.is_split {
            return;
        }
        let edit = Edit::new(words[start].span.start, Insertion::Confine(width));
        // A function would put a subshell between a background job and its `$!`.
        if needs_the_shell
            || self.may_be_a_function(name) && start == 0 && !self.context.is_background
        {
            self.record(Edit { via: Via::Helper, ..edit });
        } else {
            self.add(edit);
        }
    }
}
