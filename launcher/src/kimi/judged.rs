//! The tools and experiments of Kimi's that are known to stay off this machine's files.
//!
//! With a target, any other is off. To add one, read its code for calls that go straight to Node's
//! `fs` or `child_process`, and drive it in `tests/e2e/canaries.rs`.

use reach_base::env;
use reach_base::text::one_line;
use toml_edit::{DocumentMut, Item};

pub const TOOLS: [&str; 29] = [
    "Agent",
    "AgentSwarm",
    "AskUserQuestion",
    "Bash",
    "CreateGoal",
    "CronCreate",
    "CronDelete",
    "CronList",
    "Edit",
    "EnterPlanMode",
    "ExitPlanMode",
    "FetchURL",
    "GetGoal",
    "Glob",
    "Grep",
    "NotifyUser",
    "Read",
    "ReadMediaFile",
    "SetGoalBudget",
    "Skill",
    "TaskList",
    "TaskOutput",
    "TaskStop",
    "TodoList",
    "UpdateGoal",
    "WaitFor",
    "WebSearch",
    "Write",
    "select_tools",
];

/// With `_` for `-`, as in their variables.
pub(crate) const EXPERIMENTS: [&str; 8] = [
    "auto_session_title",
    "notify_user",
    "persistence_minidb_readmodel",
    "search_worker",
    "secondary_model",
    "subagent_fork",
    "tool_select",
    "wait_for",
];

/// It keeps its state and its work trees in the workspace, through Node's own calls.
const TOWER: &str = "tower";
const VARIABLE_PREFIX: &str = "KIMI_CODE_EXPERIMENTAL_";
/// The variable of this name turns on every experiment.
const ALL: &str = "flag";

pub(crate) fn means_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str())
}

/// The experiments that the user has turned on, and that have not been judged.
pub(crate) fn unjudged_experiments(config: &DocumentMut) -> Vec<String> {
    let variables = env::all().filter(|(_, value)| means_on(&value.to_string_lossy()));
    let by_variable =
        variables.filter_map(|(name, _)| name.to_str()?.strip_prefix(VARIABLE_PREFIX));
    let section = config.get("experimental").and_then(Item::as_table_like);
    let settings = section.into_iter().flat_map(|section| section.iter());
    let by_config = settings.filter(|(_, on)| on.as_bool() == Some(true)).map(|(name, _)| name);
    let mut names: Vec<_> = (by_variable.chain(by_config))
        .map(|name| one_line(name).to_lowercase().replace('-', "_"))
        .map(|name| if name == ALL { TOWER.to_owned() } else { name })
        .filter(|name| !EXPERIMENTS.contains(&name.as_str()))
        .collect();
    names.sort();
    names.dedup();
    names
}

/// Variables that turn those off, for a bundle without the site that turns off all unjudged ones.
pub(crate) fn switches_off(experiments: &[String]) -> impl Iterator<Item = (String, &'static str)> {
    let names = experiments.iter().map(String::as_str).chain([TOWER]);
    let names = names.filter(|name| reach_base::shell::is_variable_name(name.as_bytes()));
    names.map(|name| (format!("{VARIABLE_PREFIX}{}", name.to_uppercase()), "0"))
}
