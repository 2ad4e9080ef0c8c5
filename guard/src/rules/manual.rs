//! The tables as a page of the manual.

use reach_history::outputs::{CACHES, PROVEN};
use reach_history::recorder::PRIVATE;

use super::exceptions::{KEEPERS, MAKERS, UNCONFINABLE, UNCONFINABLE_WITH};
use super::places::{DISKS, SYSTEM, SYSTEM_PARENTS, TEMP};
use super::readers::{GIT_READERS, OUTSIDE, READERS, READERS_UNLESS};
use super::{Rule, git, tools, wrappers};

/// The text of `docs/rules.md`.
pub fn manual() -> String {
    let wrappers: Vec<_> = wrappers::WRAPPERS.iter().map(|wrapper| wrapper.names).collect();
    let conditional: Vec<_> = READERS_UNLESS.iter().map(|(names, ..)| *names).collect();
    let places = [
        ("The system, with all that it holds", SYSTEM),
        ("The system, for the folder itself", SYSTEM_PARENTS),
        ("Disks", DISKS),
        ("Temp folders, beside `$TMPDIR`", TEMP),
        ("Caches, left out of checkpoints", CACHES),
        ("In HOME, left out of checkpoints", PRIVATE),
    ];
    let places: String =
        places.iter().map(|(kind, list)| format!("| {kind} | {} |\n", code(list))).collect();
    let proven =
        |(names, proofs): &(&str, &str)| format!("| {} | {} |\n", code(names), code(proofs));
    let outputs: String = PROVEN.iter().map(proven).collect();
    let with_option = |(names, _, with): &(&str, _, &str)| {
        format!("{} with {}", code(names), code(&dashed(with)))
    };
    let with_options: Vec<_> = UNCONFINABLE_WITH.iter().map(with_option).collect();
    format!(
        "# The guard's rules\n\n\
         This page is generated from the tables in `guard/src/rules`. A rule checks where a command\n\
         is aimed. Recovery inside the workspace needs none: see [undo and rewind](undo.md).\n\n\
         ## Tools\n\n{}\n## Git\n\n{}\n\
         ## Wrappers\n\nThe guard judges the command behind {}.\n\n\
         ## Places\n\n| Kind | Paths |\n|---|---|\n{places}\n\
         ## Regenerable output\n\n\
         A checkpoint leaves out a folder of one of these names only if a file beside or in it proves what it is.\n\
         It also leaves out programs and libraries over 256 KiB that lie under a `.cargo-lock` or a `CMakeCache.txt`.\n\n\
         | Folder | Proof, from the folder |\n|---|---|\n{outputs}\n\
         ## Exceptions to the boundary\n\n\
         These hold under `--guard on`, where a line names the program. See [the boundary](boundary.md).\n\n\
         - They cannot work confined, and run under the rules alone: {}. So do {}.\n\
         - It is their job to change the system or credentials, so they run under the rules alone too: {}.\n\
         - Aimed outside the workspace, they may make or add to what they name: {}.\n\n\
         ## Commands that need no checkpoint\n\n\
         - Always: {}.\n\
         - Without an option that writes: {}, `find`, `uniq`, `awk`, and `sed` that prints lines by number.\n\
         - Git: {}, and plain listings of branches, tags, remotes and stashes.\n\n\
         ## Effects outside the files\n\n\
         A rewind names lines that ran `git push`, a package manager's `publish`, a `curl` that sends data, or {}.\n",
        rows(tools::TOOLS),
        rows(git::VERBS),
        code(&wrappers.join(" ")),
        code(UNCONFINABLE),
        with_options.join("; "),
        code(KEEPERS),
        code(MAKERS),
        code(READERS),
        code(&conditional.join(" ")),
        code(GIT_READERS),
        code(OUTSIDE),
    )
}

fn code(list: &str) -> String {
    list.split_whitespace().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

fn dashed(keys: &str) -> String {
    let dash = |key: &str| format!("{}{key} ", if key.len() == 1 { "-" } else { "--" });
    keys.split_whitespace().map(dash).collect()
}

fn rows(rules: &[Rule]) -> String {
    let row = |rule: &Rule| {
        let with = code(&(dashed(rule.with) + rule.actions));
        let (unless, effect) = (code(&dashed(rule.unless)), rule.effect.meaning().1);
        format!("| {} | {with} | {unless} | {effect} |\n", code(rule.names))
    };
    let rows: String = rules.iter().map(row).collect();
    format!("| Command | Only with | Not with | Effect |\n|---|---|---|---|\n{rows}")
}
