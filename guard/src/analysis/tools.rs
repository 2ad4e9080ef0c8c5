//! Which commands a rule applies to. The run-time script decides what they really destroy.

use super::field::{Field, UNKNOWN};
use crate::rules::{self, Effect, GIT, Options, Rule};

/// The name that decides how a command is treated: `/bin/rm` is `rm`, and `python3` is `python`.
pub fn program(name: &Field) -> &str {
    match name.text().rsplit('/').next().unwrap_or_default() {
        name if name.starts_with("python") => "python",
        "nodejs" => "node",
        name => name,
    }
}

pub fn texts(fields: &[Field]) -> Vec<&str> {
    fields.iter().map(Field::text).collect()
}

/// Whether one of `keys` is among the arguments, for a program whose options take no values.
pub fn has_flag(arguments: &[Field], keys: &str) -> bool {
    Options::NONE.parse(&texts(arguments)).has(keys)
}

/// The verb and its arguments, without git's own options.
pub fn git_subcommand(arguments: &[Field]) -> &[Field] {
    &arguments[GIT.leading(&texts(arguments))..]
}

/// The effect of the rule that applies, or may once the unknown arguments are known.
pub fn effect(program: &str, arguments: &[Field]) -> Option<Effect> {
    if let [only] = arguments
        && ["--version", "--help"].contains(&only.text())
    {
        return None;
    }
    if program == "git" {
        return git_effect(git_subcommand(arguments));
    }
    let rule = Rule::for_tool(program)?;
    let words = texts(arguments);
    let parsed = rule.options.parse(&words);
    let any = |test: fn(&str) -> bool| parsed.operands.iter().any(|operand| test(operand));
    let is_open = |word: &str| word.contains(char::from(UNKNOWN));
    let applies = match rule.effect {
        // Paths that are known need no call, since they are looked at before the line.
        Effect::Creates => parsed.operands.iter().any(|operand| is_open(operand)),
        // Without a folder or a template, it makes an ordinary temp file.
        Effect::CreatesTemp => rule.applies_to(&parsed) && (parsed.has("p") || any(|_| true)),
        Effect::WritesOperands => {
            any(|_| true) && (!parsed.has("a") || any(|it| it.starts_with("/dev/")))
        }
        Effect::WritesBlocks => any(|word| word.starts_with("of=") || word.starts_with('\0')),
        Effect::ChangesModes => parsed.has("R") || any(|word| word.starts_with('/')),
        Effect::Finds => words.contains(&"-delete"),
        Effect::EditsFirstOperand => any(|_| true) && rule.applies_to(&parsed),
        // Its first word may be options without a dash.
        Effect::Tars => rule.applies_to(&parsed) || words.first()?.contains(['x', 'c']),
        _ => rule.applies_to(&parsed),
    };
    applies.then_some(rule.effect)
}

fn git_effect(subcommand: &[Field]) -> Option<Effect> {
    let (verb, arguments) = subcommand.split_first()?;
    if !verb.is_known() {
        return Some(Effect::DiscardsFiles);
    }
    let rule = Rule::for_git_verb(verb.text())?;
    let parsed = rule.options.parse(&texts(arguments));
    // An unknown argument may be an option. Where the verb reads or merges, it is taken for a commit.
    let is_open = parsed.operands.iter().any(|operand| operand.starts_with('\0'))
        && ["reset", "checkout", "switch", "branch", "stash", "push"].contains(&verb.text());
    let applies = match rule.effect {
        Effect::ChecksOut if parsed.has("b") => parsed.has("f"),
        _ => rule.applies_to(&parsed),
    };
    (applies || is_open && !parsed.has(rule.unless)).then_some(rule.effect)
}

/// Fills in unknown arguments that cannot change what a command destroys.
pub fn settle_unknowns(effect: Effect, arguments: &mut [Field]) {
    let first_refspec = arguments.len() - git_subcommand(arguments).len() + 2;
    let mut has_script = false;
    for index in 0..arguments.len() {
        let previous = index.checked_sub(1).map_or("", |previous| arguments[previous].text());
        let is_option = arguments[index].bytes.starts_with(b"-");
        let is_script =
            !is_option && (!has_script || previous.ends_with('e') && previous.starts_with('-'));
        has_script |= is_script;
        let is_output = previous.starts_with("--output")
            || previous.starts_with('-') && previous.ends_with(['o', 'O']);
        let placeholder = match effect {
            Effect::EditsInPlace if is_script => "script",
            Effect::WritesValueOf(_) if !is_option && !is_output => "input",
            Effect::Pushes
                if index >= first_refspec && arguments[index].bytes.starts_with(&[UNKNOWN]) =>
            {
                "branch"
            }
            _ => continue,
        };
        if !arguments[index].is_known() {
            arguments[index] = Field::literal(placeholder.as_bytes());
        }
    }
}

/// Whether text that could not be analysed names a command that destroys things.
pub fn is_mentioned(text: &[u8]) -> bool {
    let destroys_outright =
        |rule: &Rule| rule.effect.is_removal() || rule.effect == Effect::Formats;
    let is_name = |word: &str| {
        rules::is_listed(rules::TELLTALES, word)
            || Rule::for_tool(word).is_some_and(destroys_outright)
    };
    let text = String::from_utf8_lossy(text);
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words
        .filter(|word| word.len() > 1)
        .collect::<std::collections::BTreeSet<_>>()
        .into_iter()
        .any(is_name)
}
