//! Refuseds that the text alone proves. Whatever a symlink could change is left to the script.

use std::path::{Path, PathBuf};

use super::field::{Field, describe};
use super::scope::resolve;
use super::tools::{git_subcommand, program, texts};
use crate::Policy;
use crate::reason::{self, Reason};
use crate::report::Refused;
use crate::rules::{DISKS, Effect, Rule, SYSTEM, TEMP, is_listed};

pub fn refusal(command: &[Field], directory: Option<&Path>, policy: &Policy) -> Option<Refused> {
    let (name, arguments) = command.split_first()?;
    let reason = match program(name) {
        "git" if !policy.allow_force_push => push(git_subcommand(arguments))?,
        program => {
            let rule = Rule::for_tool(program)?;
            let parsed = rule.options.parse(&texts(arguments));
            let writes_disk = |word: &&str| word.strip_prefix("of=").is_some_and(is_disk);
            match rule.effect {
                Effect::WritesBlocks if parsed.operands.iter().any(writes_disk) => {
                    &reason::BLOCK_DEVICE
                }
                Effect::Removes if parsed.has("r R") => {
                    arguments.iter().find_map(|operand| removal(operand, directory, policy))?
                }
                _ => return None,
            }
        }
    };
    Some(Refused::new(reason, &describe(command)))
}

pub fn is_disk(path: &str) -> bool {
    is_listed(DISKS, path)
}

fn push(subcommand: &[Field]) -> Option<&'static Reason> {
    let (verb, arguments) = subcommand.split_first()?;
    let rule = Rule::for_git_verb(verb.text()).filter(|rule| rule.effect == Effect::Pushes)?;
    let parsed = rule.options.parse(&texts(arguments));
    let any_refspec = |mark| parsed.operands.iter().any(|it| it.len() > 1 && it.starts_with(mark));
    if parsed.has(rule.unless) {
        None
    } else if parsed.has("f mirror") || any_refspec('+') {
        Some(&reason::BLOCK_FORCE_PUSH)
    } else if parsed.has("d prune") || any_refspec(':') {
        Some(&reason::BLOCK_REMOTE_DELETE)
    } else {
        None
    }
}

fn removal(operand: &Field, directory: Option<&Path>, policy: &Policy) -> Option<&'static Reason> {
    let text = operand.text();
    if !operand.is_known() || text.is_empty() || text.starts_with('-') || text.contains("..") {
        return None;
    }
    let path =
        resolve(if text.starts_with('/') { Path::new("/") } else { directory? }, &operand.bytes);
    let is_sweep = operand.has_wildcard() && path.ends_with("*");
    let path: PathBuf = if is_sweep { path.parent()?.into() } else { path };
    let spelling = path.to_string_lossy();
    let is_area = path == policy.workspace || policy.allow_paths.contains(&path);
    if is_sweep && is_area && path != Path::new("/") {
        None
    } else if path == policy.home {
        Some(&reason::BLOCK_HOME)
    } else if is_listed(SYSTEM, &spelling) || spelling == "/" || spelling == "/dev" {
        Some(&reason::BLOCK_SYSTEM)
    } else if is_area {
        Some(&reason::BLOCK_WORKSPACE)
    } else if is_listed(TEMP, &spelling) {
        Some(&reason::BLOCK_TEMP_ROOT)
    } else if path == policy.workspace.join(".git") {
        Some(&reason::BLOCK_GIT_DIR)
    } else {
        None
    }
}
