//! Records the workspace before and after a line, on the machine where the line runs.
//!
//! A checkpoint lists every name with `find`, compares that with the last listing, and puts what
//! changed into a private git object store. The differences go to a journal, which [`crate::history`]
//! reads. Git only stores bytes here, so `.git` is held like any other folder.

use std::ffi::OsString;

use crate::runtime::{self, Program, Settings};
use crate::{Armed, Context};

pub(crate) const FUNCTIONS: &[&str] = &[
    include_str!("store.sh"),
    include_str!("checkpoint.sh"),
    include_str!("scan.sh"),
    include_str!("tidy.sh"),
];

pub(crate) const PROGRAMS: &[Program] = &[
    ("common", &[include_str!("common.awk")]),
    ("rows", &[include_str!("rows.awk")]),
    (
        "record",
        &[
            include_str!("changes.awk"),
            include_str!("outputs.awk"),
            include_str!("blobs.awk"),
            include_str!("record.awk"),
        ],
    ),
    ("mirror", &[include_str!("mirror.sh")]),
    ("timeline", &[include_str!("timeline.awk")]),
    ("evict", &[include_str!("evict.awk")]),
];

/// Takes a launch's first checkpoint, so that its first line need not wait for that. Prints nothing.
pub fn at_launch(armed: &Armed, context: &Context) -> Vec<OsString> {
    let settings = Settings::new(&armed.policy, context, "between", b"");
    runtime::armed(armed, &settings, "guard_first_checkpoint", &[])
}

/// Prints a line for each thing that checkpoints are known not to cover. It takes none.
pub fn gaps(armed: &Armed, context: &Context) -> Vec<OsString> {
    runtime::armed(
        armed,
        &Settings::new(&armed.policy, context, "between", b""),
        "guard_coverage",
        &[],
    )
}
