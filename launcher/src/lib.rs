//! Prepares and starts an agent.
//!
//! [`launch`] is the sequence that every [`Agent`] goes through. [`kimi`] is a patched program.
//! [`claude`] and [`codex`] are [`stock`] ones, each with a seam of its own. A [`Layout`] says where
//! everything lives, and an [`Operator`] hears what the person at the keyboard does.

mod agent;
mod briefing;
pub mod claude;
pub mod codex;
mod home;
pub mod kimi;
mod layout;
mod modes;
mod operator;
mod progress;
mod rpc;
pub mod settings_file;
mod shell;
pub mod stock;
mod supervise;
mod verdict;

pub use agent::{Agent, Prepared, Stage, launch};
pub use home::sha256;
pub use layout::Layout;
pub use modes::Files;
pub use operator::{Operator, Reply, RewindOffer};
pub use progress::note;
pub use shell::Shell;
pub use supervise::supervise;
pub use verdict::{Check, Outcome, Verdict};
