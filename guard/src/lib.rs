//! Makes what an agent's commands do undoable, and refuses what is aimed beyond that.
//!
//! [`plan`] reads a command line under a [`Policy`] and returns a [`Plan`]: run it untouched, give a
//! [`Refusal`], or run it [`Guarded`]. A guarded line runs between two checkpoints, which the crate
//! `history` takes. Where one of the [`rules`] applies, it also calls the POSIX `sh` script that
//! [`arm`] installed, which checks the expanded operands where they live, and keeps what no checkpoint
//! holds. It sends back a [`Report`]. [`hook`] does the same for an agent that reach did not start.
//!
//! Nothing here opens a connection: each function returns arguments for the caller to run.

mod analysis;
mod briefing;
mod commands;
mod enclosure;
pub mod hook;
mod plan;
mod policy;
mod quote;
mod reason;
mod report;
mod rewrite;
pub mod rules;
mod runtime;

pub use analysis::Demands;
pub use briefing::briefing;
pub use commands::{
    AroundWrite, arm, around_copy, around_write, check, disarm, first_checkpoint, gaps,
};
pub use enclosure::Enclosure;
pub use plan::{Guarded, Plan, demands, plan};
pub use policy::Policy;
pub use report::{Decision, Refusal, Report, UNARMED};
pub use runtime::SHELTER;

/// The limit on file locks under which a guarded line runs. Linux no longer enforces it, so it can
/// mark the processes that an agent has started.
pub const AGENT_MARK: u64 = 0x7fff_fffe;

/// Differs between any two builds whose scripts may differ.
pub const BUILD: &str = env!("REACH_GUARD_BUILD");
