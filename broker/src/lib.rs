//! Takes a command through the guard to its machine, for any agent.
//!
//! An [`Executor`] applies the guard, runs the command on a [`Machine`] and writes the [`log`]. A
//! machine is this one, a [`Connection`] to a target, or a [`session`] that another process keeps.
//! While a launch runs, [`control`] brings it the operator's [`approval`]s. What lasts longer is in
//! reach's own [`Folder`], written through the [`store`].

pub mod agent_mark;
mod answer;
pub mod approval;
pub mod boundary;
pub mod control;
mod executor;
mod failure;
mod folder;
pub mod history;
mod launch_state;
pub mod local;
pub mod log;
mod machine;
pub mod masking;
mod mcp;
pub mod outages;
pub mod ports;
mod server;
pub mod session;
pub mod store;
mod tap;
mod terminal;
mod usage;
pub mod wire;

pub use executor::{Command, Executor, Outcome, Setup};
pub use failure::{explain, hinted};
pub use folder::Folder;
pub use launch_state::LaunchState;
pub use local::{ThisMachine, exit_status};
pub use machine::{Arming, Connection, Info, Machine};
pub use server::Server;
pub use terminal::OnATerminal;
