//! The shell functions that take checkpoints. A caller sets the variables in [`VARIABLES`], calls
//! `enter_workspace`, and puts `start_checkpoint` and `finish_checkpoint` around a change.

use reach_base::shell::{compact, quote};

use crate::outputs;

/// Defines `state_folder HOME`, which sets `$value` to the folder of all stores.
pub const STATE_FOLDER: &str = include_str!("target/state_folder.sh");

/// The variables that the functions share.
pub const VARIABLES: &str = include_str!("target/variables.txt");

/// In HOME, no checkpoint holds these: keys, caches, and the agents' own records.
pub const PRIVATE: &str = ".ssh .gnupg .cache .reach .kimi-code .claude .codex";

const FUNCTIONS: [&str; 8] = [
    STATE_FOLDER,
    include_str!("target/paths.sh"),
    include_str!("target/store.sh"),
    include_str!("target/checkpoint.sh"),
    include_str!("target/coverage.sh"),
    include_str!("target/links.sh"),
    include_str!("target/scan.sh"),
    include_str!("target/watch.sh"),
];

const ROOT: &str = include_str!("target/root.awk");
const PARTS: &str = include_str!("target/parts.awk");
const CHANGES: &str = include_str!("target/changes.awk");

const PROGRAMS: [(&str, &[&str]); 6] = [
    ("common", &[include_str!("target/common.awk")]),
    ("rows", &[include_str!("target/rows.awk")]),
    (
        "record",
        &[ROOT, PARTS, CHANGES, include_str!("target/hold.awk"), include_str!("target/record.awk")],
    ),
    ("refs", &[include_str!("target/refs.sh")]),
    ("perl", &[include_str!("target/watch.pl")]),
    ("python", &[include_str!("target/watch.py")]),
];

const OPERATORS_FUNCTIONS: [&str; 4] = [
    include_str!("target/look.sh"),
    include_str!("target/apply.sh"),
    include_str!("target/tidy.sh"),
    include_str!("target/migrate.sh"),
];

const OPERATORS_PROGRAMS: [(&str, &[&str]); 3] = [
    ("peek", &[ROOT, CHANGES, include_str!("target/peek.awk")]),
    ("observe", &[include_str!("target/observe.awk")]),
    ("places", &[include_str!("target/places.awk")]),
];

/// Defines the functions, and runs nothing.
pub fn script() -> String {
    joined(&FUNCTIONS, &PROGRAMS)
}

/// The functions alone, without the programs that they run.
pub fn functions() -> String {
    compact(&[&FUNCTIONS[..], &OPERATORS_FUNCTIONS].concat().concat())
}

pub(crate) fn for_operator() -> String {
    joined(
        &[&FUNCTIONS[..], &OPERATORS_FUNCTIONS].concat(),
        &[&PROGRAMS[..], &OPERATORS_PROGRAMS].concat(),
    )
}

fn joined(functions: &[&str], programs: &[(&str, &[&str])]) -> String {
    let quoted = |text: &str| String::from_utf8_lossy(&quote(text.as_bytes())).into_owned();
    let arm = |&(name, files): &(&str, &[&str])| {
        let text = if name == "python" { files.concat() } else { compact(&files.concat()) + "\n" };
        format!("{name}) value={} ;;\n", quoted(&text))
    };
    format!(
        "{}\nprogram_text() {{ case $1 in\n{}esac; }}\n\
         load_constants() {{ newline='\n' sep='\x1f' newline_mark='\x1e' private_names={} output_tests={}; }}\n",
        compact(&functions.concat()),
        programs.iter().map(arm).collect::<String>(),
        quoted(&PRIVATE.replace(' ', "\n")),
        quoted(&outputs::tests().join("\n")),
    )
}
