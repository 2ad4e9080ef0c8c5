//! Makes an agent's deletions undoable, and refuses those that cannot be.
//!
//! [`plan`] reads a command line under a [`Policy`] and returns a [`Plan`]: run it untouched, give
//! a [`Refusal`], or run it [`Guarded`]. A guarded line calls the POSIX `sh` script that [`arm`]
//! installed, which judges expanded operands where they live, fills the trash and sends back a
//! [`Report`]. [`trash`] undoes and lists transactions, and [`hook`] applies the same rules to
//! text alone.
//!
//! Nothing here opens a connection: each function returns arguments for the caller to run.

mod analysis;
mod briefing;
mod commands;
pub mod hook;
mod plan;
mod policy;
mod quote;
mod reason;
mod report;
mod rewrite;
mod script;
mod syntax;

pub use briefing::briefing;
pub use commands::{Armed, TrashCommand, after_write, arm, before_write, check, disarm, trash};
pub use plan::{Guarded, Plan, plan};
pub use policy::Policy;
pub use report::{Decision, Refusal, Report, UNARMED};
pub use syntax::{MAX_LINE_BYTES, MAX_NESTING};
