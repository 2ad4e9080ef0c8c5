use std::collections::BTreeSet;

use super::*;

fn all_functions() -> String {
    piece(&[&JUDGING[..], &[BOUNDARY]].concat().concat()) + &recorder::functions()
}

#[test]
fn what_is_passed_in_one_argument_fits() {
    assert!(crate::arm("name").iter().all(|word| word.len() <= MAX_ARGUMENT_BYTES));
}

#[test]
fn every_code_in_the_script_is_explained() {
    let script = all_functions();
    let words = script.split(|c: char| !c.is_ascii_uppercase() && c != '_');
    let is_code =
        |word: &&str| word.len() > 6 && (word.starts_with("BLOCK_") || word.starts_with("ASK_"));
    for code in words.filter(is_code) {
        assert!(reason::ALL.iter().any(|reason| reason.code == code), "{code}");
    }
}

/// The names that a line assigns with `=`, `for` or `read`, outside single quotes.
fn assigned(line: &str) -> Vec<&str> {
    let is_name = |word: &&str| {
        !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
    };
    let words: Vec<_> =
        line.split('\'').step_by(2).flat_map(|text| text.split([' ', '(', '{'])).collect();
    let mut names = Vec::new();
    for (index, word) in words.iter().enumerate() {
        let (previous, following) = (index.checked_sub(1).map(|at| words[at]), &words[index + 1..]);
        match (previous, *word) {
            (None | Some("then" | "do" | ""), "for") => {
                names.extend(following.first().map(|name| name.trim_end_matches(';')))
            }
            (Some("read"), "-r") => {
                let count = following.iter().take_while(|word| is_name(word)).count();
                names.extend(
                    following.iter().take(count + 1).map(|name| name.trim_end_matches(';')),
                );
            }
            // A pattern of `case`, or another program's option.
            (Some("-v" | "-o"), _) => {}
            _ if word.ends_with("=*)") => {}
            _ => names.extend(word.split_once('=').map(|(name, _)| name)),
        }
    }
    names.into_iter().filter(is_name).collect()
}

#[test]
fn a_variable_is_local_or_declared() {
    let declared = piece(&[include_str!("variables.txt"), recorder::VARIABLES].concat());
    let names_of = |line| {
        let line: &str = line;
        line.split("  ").next().unwrap_or_default().split(' ')
    };
    let shared: BTreeSet<_> = declared.lines().flat_map(names_of).collect();
    let (script, mut locals, mut strays) = (all_functions(), BTreeSet::new(), BTreeSet::new());
    let mut function = "";
    for line in script.lines() {
        if let Some((name, _)) = line.split_once("() ").filter(|(name, _)| !name.contains(' ')) {
            (function, locals) = (name, BTreeSet::new());
        }
        if let Some(declaration) = line.strip_prefix("local ") {
            locals.extend(declaration.split(' ').filter_map(|word| word.split('=').next()));
        }
        let is_known = |name: &&str| {
            *name == "_"
                || name.starts_with("reach_")
                || shared.contains(name)
                || locals.contains(name)
        };
        strays.extend(
            assigned(line)
                .into_iter()
                .filter(|name| !is_known(name))
                .map(|name| format!("{function}: {name}")),
        );
    }
    assert_eq!(strays, BTreeSet::new());
}
