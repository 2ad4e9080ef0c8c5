//! Settings that Kimi saved under reach, such as a login's provider and models.
//!
//! The user's file never changes, and the managed copy is rebuilt on each launch, so these are kept
//! beside both. Each applies only until the user changes the same setting themselves.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use toml::{Table, Value};
use toml_edit::{DocumentMut, Item, TableLike};

/// reach edits these sections itself.
const NOT_KEPT: [&str; 2] = ["tools", "hooks"];

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Overlay {
    changes: Vec<Change>,
}

#[derive(Serialize, Deserialize)]
struct Change {
    path: Vec<String>,
    /// The user's value at the time, and Kimi's, as TOML. `None` is no value.
    was: Option<String>,
    now: Option<String>,
}

impl Overlay {
    /// Records how `after` differs from `before`.
    pub fn learn(&mut self, user: &Table, before: &Table, after: &Table) {
        let mut paths = Vec::new();
        differences(before, after, &[], &mut paths);
        for path in paths.into_iter().filter(|path| !NOT_KEPT.contains(&path[0].as_str())) {
            self.changes.retain(|change| !change.path.starts_with(&path));
            self.changes.push(Change {
                was: text_at(user, &path),
                now: text_at(after, &path),
                path,
            });
        }
    }

    pub fn apply(&self, user: &Table, config: &mut DocumentMut) {
        for change in self.changes.iter().filter(|change| change.was == text_at(user, &change.path))
        {
            let value = change.now.as_ref().and_then(|text| text.parse().ok());
            set(config.as_table_mut(), &change.path, value);
        }
    }
}

fn differences(before: &Table, after: &Table, path: &[String], found: &mut Vec<Vec<String>>) {
    for key in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
        let path = [path, std::slice::from_ref(key)].concat();
        match (before.get(key), after.get(key)) {
            (Some(Value::Table(before)), Some(Value::Table(after))) => {
                differences(before, after, &path, found)
            }
            (None, Some(Value::Table(after))) => differences(&Table::new(), after, &path, found),
            (before, after) if before != after => found.push(path),
            _ => {}
        }
    }
}

fn text_at(table: &Table, path: &[String]) -> Option<String> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(table.get(first)?, |value, key| value.get(key)).map(Value::to_string)
}

fn set(table: &mut dyn TableLike, path: &[String], value: Option<toml_edit::Value>) {
    match (path, value) {
        ([], _) => {}
        ([key], Some(value)) => drop(table.insert(key, Item::Value(value))),
        ([key], None) => drop(table.remove(key)),
        ([key, rest @ ..], value) => {
            if value.is_some() && !table.contains_key(key) {
                let mut section = toml_edit::Table::new();
                section.set_implicit(true);
                // An inline table takes only values, and converts this one itself.
                table.insert(key, Item::Table(section));
            }
            if let Some(inner) = table.get_mut(key).and_then(Item::as_table_like_mut) {
                set(inner, rest, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_is_kept_until_the_user_changes_the_same_setting() {
        let user = "default_model = 'a'\nproviders = { own = { key = 'k' } }";
        let after = "default_model = 'b'\n[providers.own]\nkey = 'k'\n[providers.'managed:kimi'.oauth]\nkey = 'o'\n[tools]\ndisabled = ['Read']";
        let mut overlay = Overlay::default();
        overlay.learn(&user.parse().unwrap(), &user.parse().unwrap(), &after.parse().unwrap());
        let applied = |user: &str| {
            let mut config = user.parse().unwrap();
            overlay.apply(&user.parse().unwrap(), &mut config);
            config.to_string().parse::<Table>().unwrap()
        };
        let kept = applied(user);
        assert_eq!(kept["default_model"].as_str(), Some("b"));
        assert_eq!(kept["providers"]["managed:kimi"]["oauth"]["key"].as_str(), Some("o"));
        assert!(!kept.contains_key("tools"));
        assert_eq!(applied("default_model = 'c'")["default_model"].as_str(), Some("c"));
    }
}
