//! The tables as functions of the run-time script.

use super::places::{STREAMS, SYSTEM, SYSTEM_PARENTS, TEMP};
use super::{GIT, Options, Rule, SHELLS, git, tools, wrappers};

/// What [`dispatch`] gives for the shell that runs a line, and for the script.
pub(crate) struct Dispatch {
    pub for_line: String,
    pub for_script: String,
}

pub(crate) fn dispatch() -> Dispatch {
    let tool_names = tools::TOOLS.iter().map(|rule| rule.names);
    let wrapper_names = wrappers::WRAPPERS.iter().map(|wrapper| wrapper.names);
    let mut guarded: Vec<_> = tool_names.clone().chain(wrapper_names).flat_map(words).collect();
    // The script is a program, and cannot stand in front of the shell's own commands.
    guarded.retain(|name| !["command", "builtin", "exec", "noglob"].contains(name));
    guarded.extend(SHELLS.iter().chain(&["git"]));
    let shared = predicate("reach_is_guarded", &guarded);

    let mut system: Vec<_> = words(SYSTEM).map(|folder| format!("{folder}/*")).collect();
    system.extend(words(SYSTEM_PARENTS).map(|folder| format!("{folder}/")));
    let plain_names: Vec<_> = tool_names.flat_map(words).filter(|name| is_plain(name)).collect();
    let for_script = [
        shared.clone(),
        rules("tool_rule", tools::TOOLS),
        rules("git_rule", git::VERBS),
        wrapper_rules(),
        format!("git_options() {{ {}; }}\n", options(&GIT)),
        predicate("is_shell", SHELLS),
        predicate("is_system", &system),
        predicate("is_stream", &words(STREAMS).collect::<Vec<_>>()),
        format!(
            "load_tables() {{ {} {}; }}\n",
            list("temp_folders", words(TEMP)),
            list("tool_names", plain_names),
        ),
    ];
    Dispatch { for_line: shared, for_script: for_script.concat() }
}

fn words(list: &str) -> impl Iterator<Item = &str> + Clone {
    list.split_whitespace()
}

/// Whether a function can have this name.
fn is_plain(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn list<'a>(name: &str, items: impl IntoIterator<Item = &'a str>) -> String {
    format!("{name}='{}'", items.into_iter().collect::<Vec<_>>().join("\n"))
}

/// A function that succeeds if `$1` matches one of the patterns.
fn predicate(name: &str, patterns: &[impl AsRef<str>]) -> String {
    let patterns: Vec<_> = patterns.iter().map(AsRef::as_ref).collect();
    format!("{name}() {{ case $1 in {}) ;; *) return 1 ;; esac; }}\n", patterns.join("|"))
}

fn options(options: &Options) -> String {
    let long = words(options.long).collect::<Vec<_>>().join(" ");
    format!("rule_valued={} rule_attached={} rule_long='{long}'", options.valued, options.attached)
}

/// A function that sets variables for the name `$1`, and fails if it has none.
fn table<'a>(name: &str, rows: impl Iterator<Item = (&'a str, String)>) -> String {
    let arm = |(names, settings): (&str, String)| {
        format!("{}) {settings} ;;\n", words(names).collect::<Vec<_>>().join("|"))
    };
    format!(
        "{name}() {{ case $1 in\n{}*) return 1 ;; esac; }}\n",
        rows.map(arm).collect::<String>()
    )
}

fn rules(name: &str, rules: &[Rule]) -> String {
    let row = |rule: &Rule| {
        let Rule { with, actions, unless, .. } = rule;
        let settings = format!(
            "rule_judge='{}' rule_with='{with}' rule_actions='{actions}' rule_unless='{unless}' {}",
            rule.effect.meaning().0,
            options(&rule.options),
        );
        (rule.names, settings)
    };
    table(name, rules.iter().map(row))
}

fn wrapper_rules() -> String {
    let rows = wrappers::WRAPPERS.iter().map(|wrapper| {
        (wrapper.names, format!("rule_operands={} {}", wrapper.operands, options(&wrapper.options)))
    });
    table("wrapper_rule", rows)
}
