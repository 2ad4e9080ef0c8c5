//! Records what changes in a workspace, and takes it back: the target records, and Rust decides.
//!
//! The [`recorder`] is `sh` that runs around each line. It scans, holds contents and appends to a
//! journal. Everything else is a pure function of what the target reports: the timeline says who made
//! each change, a choice picks entries, a plan compares their wishes with the present, and eviction
//! says what the store can do without. [`History`] carries these to and from a [`Target`].

mod annex;
mod attribution;
mod choice;
mod diff;
mod evict;
mod format_2;
mod git;
mod header;
mod journal;
mod observed;
pub mod outputs;
mod path;
mod plan;
pub mod recorder;
mod request;
mod script;
mod service;
mod state;
mod steps;
mod store;
#[cfg(test)]
mod tests;
mod timeline;
mod view;
mod wishes;
mod words;

pub use header::{Header, Kind, Operator, Retention, new_id};
pub use request::{DiffView, Extent, OnConflict, Restore, Settings, Subject};
pub use service::{History, Restored, patterns};
pub use store::{Privilege, Ran, Target};
pub use timeline::Status;
pub use view::{ChangedFile, Detail, ListedEntry, Turn};

type Result<T> = std::result::Result<T, reach_base::Error>;

fn failure(problem: impl Into<String>, hint: impl std::fmt::Display) -> reach_base::Error {
    reach_base::Error::new(reach_base::ErrorKind::Other, problem.into()).with_hint(hint)
}
