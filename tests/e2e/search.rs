//! Grep and Glob on a target without ripgrep must answer as they do on one with it.

use reach_harness::Call;
use reach_testkit::{Server, ServerOptions, tool};
use serde_json::json;

use crate::user;

const TREE: &str = r#"
git init -q; mkdir -p src/deep build/keep node_modules/m docs nested/out 'odd dir' ~/.config/git
printf 'build/\nnode_modules/\n*.log\n!keep.log\n/top.txt\n' > .gitignore
echo '*.gen.py' > src/.gitignore; printf 'draft.md\n!again.log\n' > docs/.ignore
echo private.txt > .git/info/exclude; echo '*.swp' > ~/.config/git/ignore
git init -q nested; echo out > nested/.gitignore
n=0
for file in src/a.py src/b.gen.py src/deep/c.rs src/top.txt top.txt build/keep/x.py node_modules/m/i.js a.log keep.log \
  docs/draft.md docs/again.log docs/ok.md private.txt a.swp .hidden .env nested/n.log nested/out/o.py 'odd dir/[x] é.py' tracked.log; do
  n=$((n + 1))
  printf 'first\nneedle %s needle\nÉcole KeyError(1.5)\n\nfour\nfive\nsix\nNeedle end' "$n" > "$file"
  touch -d "@$((1700000000 + n * 10))" "$file"
done
printf 'needle\0binary' > blob.bin; printf 'a\r\nneedle\r\n' > crlf.txt; printf '\377\376n\0e\0e\0d\0l\0e\0\n\0' > utf16.txt
touch -d @1600000000 blob.bin; touch -d @1600000010 crlf.txt; touch -d @1600000020 utf16.txt
mkdir -p .reach-trash/1; echo needle > .reach-trash/1/old.py
ln -s src link; git add -f tracked.log
"#;

#[test]
fn the_stand_in_agrees_with_ripgrep() {
    tool("rg");
    let grep = |arguments| Call::new("Grep", arguments);
    let glob = |arguments| Call::new("Glob", arguments);
    let calls = vec![
        grep(json!({ "pattern": "needle" })),
        grep(json!({ "pattern": "needle", "include_ignored": true })),
        grep(json!({ "pattern": "needle", "glob": "*.log" })),
        grep(json!({ "pattern": "needle", "glob": "src/**/*.{py,rs}" })),
        grep(
            json!({ "pattern": "needle", "type": "py", "output_mode": "count_matches", "-i": true }),
        ),
        grep(json!({ "pattern": "needle", "path": "src" })),
        grep(json!({ "pattern": "needle", "path": "build" })),
        grep(json!({ "pattern": "needle", "path": "blob.bin", "output_mode": "content" })),
        grep(json!({ "pattern": "école", "-i": true, "output_mode": "content" })),
        grep(
            json!({ "pattern": r"\w+Error\(\d\.\d\)", "output_mode": "content", "-C": 1, "path": "src" }),
        ),
        grep(
            json!({ "pattern": r"^(?i)needle\b", "output_mode": "content", "-A": 1, "-n": false, "path": "a.log" }),
        ),
        grep(
            json!({ "pattern": "four.*?six", "multiline": true, "output_mode": "content", "path": "docs" }),
        ),
        grep(json!({ "pattern": r"^\p{Lu}\w+\s\S+$", "output_mode": "count_matches" })),
        grep(json!({ "pattern": "absent" })),
        glob(json!({ "pattern": "*.py" })),
        glob(json!({ "pattern": "**/*.{js,md}", "include_ignored": true })),
        glob(json!({ "pattern": "src/**" })),
        glob(json!({ "pattern": "*", "path": "nested/out" })),
        glob(json!({ "pattern": "*", "head_limit": 0, "path": "docs" })),
        glob(json!({ "pattern": "{build,build/**}" })),
    ];
    let unsupported = grep(json!({ "pattern": "(?<=a)b" }));
    let user = user().with_kimi("2.1.0");
    let answers =
        [("with", "bash"), ("without", "bash"), ("bare", "busybox")].map(|(alias, account)| {
            let server = Server::with(ServerOptions {
                lacks: if alias == "with" { &[] } else { &["rg"] },
                ..Default::default()
            });
            server.sh(TREE);
            let target = format!("{account}@{}", user.add_host(alias, &server, server.port, ""));
            let last = vec![unsupported.clone(), Call::bash("rg --version")];
            let mut results = user
                .turn(&[&target, "--files", "target"], [calls.clone(), last].concat())
                .last()
                .results();
            assert_eq!(results.pop().unwrap().contains("ripgrep"), alias == "with");
            assert!(results.pop().unwrap().contains("look-around"));
            results
        });
    assert!(
        answers[0][0].contains("keep.log")
            && !answers[0][0].contains("node_modules")
            && !answers[0][0].contains("old.py"),
        "{}",
        answers[0][0]
    );
    // ripgrep searches in parallel, so the order of files is its own in content mode.
    fn sorted(result: &str) -> Vec<&str> {
        let mut lines: Vec<_> =
            result.lines().filter(|line| !line.starts_with("Wall time")).collect();
        lines.sort_unstable();
        lines
    }
    for (index, call) in calls.iter().enumerate() {
        for other in &answers[1..] {
            assert_eq!(sorted(&other[index]), sorted(&answers[0][index]), "{call:?}");
        }
    }
    let order =
        |result: &str| result.lines().filter(|line| line.ends_with(".py")).collect::<String>();
    assert!(answers.iter().all(|other| {
        [0, 14].iter().all(|&index| order(&other[index]) == order(&answers[0][index]))
    }));
}
