//! However a deletion is nested and quoted, the rewritten line does the same and keeps the file.
//! Without checkpoints, only a call that reaches the guard can keep it.

use crate::world::World;
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

fn escape(code: &str, special: &str) -> String {
    code.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// Each gives code that runs `code` once. The number keeps here-documents apart.
const NESTINGS: [fn(&str, usize) -> String; 16] = [
    |code, _| format!("bash -c '{}'", code.replace('\'', r"'\''")),
    |code, _| format!("bash -c \"{}\"", escape(code, "\\$`\"")),
    |code, _| format!("eval $'{}'", escape(code, "\\'").replace('\n', "\\n")),
    |code, _| format!("eval {}", escape(code, "\\$`\"' ;&|<>(){}*#").replace('\n', "'\n'")),
    |code, _| format!("echo \"$( {code}\n)\""),
    |code, _| format!("echo `{}\n`", escape(code, "\\$`")),
    |code, _| format!("echo \"`{}\n`\"", escape(code, "\\$`\"")),
    |code, level| format!("bash <<'END{level}'\n{code}\nEND{level}\n:"),
    |code, level| format!("bash <<END{level}\n{}\nEND{level}\n:", escape(code, "\\$`")),
    |code, _| format!("( {code}\n)"),
    |code, _| format!("if true; then {code}\nfi"),
    |code, _| format!("case a in b) ;; a | c) {code}\n;; esac"),
    |code, level| format!("f{level}() {{ {code}\n}}; f{level}"),
    |code, _| format!("for each in one; do {code}\ndone"),
    |code, _| format!("cat <( {code}\n)"),
    |code, _| format!("(trap '{}' EXIT)", code.replace('\'', r"'\''")),
];

#[test]
fn every_nesting_reaches_the_guard() {
    let world = World::uncovered();
    let mut runner = TestRunner::deterministic();
    let choices = prop::collection::vec(0..NESTINGS.len(), 1..5);
    let mut script = String::new();
    for number in 0..120 {
        let code = if number % 2 == 0 {
            format!("rm 'f {number}'")
        } else {
            format!("printf '' > \"f {number}\"")
        };
        let chosen = choices.new_tree(&mut runner).unwrap().current();
        let line = chosen
            .iter()
            .enumerate()
            .fold(code, |code, (level, &choice)| NESTINGS[choice](&code, level));
        script += &format!(
            "echo 'content {number}.' > 'f {number}'; {} >/dev/null 2>&1 && [ ! -s 'f {number}' ] &&
             grep -rqF 'content {number}.' .reach-trash || echo '{number}: {chosen:?}'\n",
            world.guarded(line)
        );
    }
    assert_eq!(world.read(&script), "");
}
