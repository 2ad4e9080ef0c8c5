//! The user's rules for Claude Code's own file tools, which hold for reach's too.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use reach_transport::Facts;
use serde_json::Value;

use super::TOOL_PREFIX;

pub(super) struct Permissions {
    unreadable: Gitignore,
    unwritable: Gitignore,
    asks_before_reading: bool,
}

impl Permissions {
    pub fn of(settings: &Value, facts: &Facts) -> Self {
        let patterns = |list: &str, tools: &[&str]| -> Vec<String> {
            let rules = settings["permissions"][list]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str);
            let split = rules.map(|rule| {
                rule.strip_suffix(')').and_then(|it| it.split_once('(')).unwrap_or((rule, "*"))
            });
            split
                .filter(|(tool, _)| tools.contains(tool))
                .map(|(_, it)| from_the_root(it, facts))
                .collect()
        };
        let denied = |tools: &[&str]| {
            let mut builder = GitignoreBuilder::new("/");
            patterns("deny", tools)
                .iter()
                .for_each(|pattern| drop(builder.add_line(None, pattern)));
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        };
        Self {
            unreadable: denied(&["Read"]),
            unwritable: denied(&["Read", "Edit", "Write"]),
            asks_before_reading: !patterns("ask", &["Read"]).is_empty(),
        }
    }

    pub fn tools_that_need_no_approval(&self) -> Vec<String> {
        let names = ["output", "read", "search", "list"].map(|name| format!("{TOOL_PREFIX}{name}"));
        names[..if self.asks_before_reading { 1 } else { names.len() }].to_vec()
    }

    /// `path` is absolute.
    pub fn deny(&self, path: &Path, changes_it: bool) -> bool {
        let rules = if changes_it { &self.unwritable } else { &self.unreadable };
        rules.matched_path_or_any_parents(path, false).is_ignore()
    }
}

fn from_the_root(pattern: &str, facts: &Facts) -> String {
    let below = |folder: &Path, rest: &str| folder.join(rest).to_string_lossy().into_owned();
    match pattern.split_once('/') {
        None => pattern.to_owned(),
        Some(("", rest)) if rest.starts_with('/') => rest.to_owned(),
        Some(("~", rest)) => below(&facts.home, rest),
        Some(("" | ".", rest)) => below(&facts.workspace, rest),
        Some(_) => below(&facts.workspace, pattern),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_mean_the_targets_paths() {
        let deny = [
            "Read(./.env)",
            "Read(*.pem)",
            "Read(~/.aws/**)",
            "Edit(//etc/**)",
            "Edit(docs/**)",
            "Bash(rm *)",
        ];
        let facts = Facts { workspace: "/w".into(), home: "/h".into(), ..Facts::default() };
        let permissions =
            Permissions::of(&serde_json::json!({ "permissions": { "deny": deny } }), &facts);
        for (path, denied) in [
            ("/w/.env", [true, true]),
            ("/w/a/k.pem", [true, true]),
            ("/h/.aws/config", [true, true]),
            ("/etc/hosts", [false, true]),
            ("/w/docs/a/b", [false, true]),
            ("/w/src/docs", [false, false]),
        ] {
            assert_eq!(
                [false, true].map(|changes| permissions.deny(path.as_ref(), changes)),
                denied,
                "{path}"
            );
        }
    }
}
