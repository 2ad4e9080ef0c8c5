//! Kimi's shell contract.
//!
//! Kimi starts the shim, [`client::main`], which hands its command and its output streams to the
//! [`Broker`] inside reach. The broker maps the `cd` prefix and asks an [`Executor`], which applies
//! the guard, runs the command on a [`Machine`] and writes the [`log`]. A machine is this one, a
//! [`Connection`] to a target, or a [`session`] that another process keeps.

pub mod agent_mark;
pub mod approval;
mod broker;
pub mod client;
pub mod control;
mod executor;
mod launch_state;
mod local;
pub mod log;
mod machine;
mod prefix;
mod server;
pub mod session;
mod wire;

pub use broker::Broker;
pub use executor::{Command, Executor, Outcome};
pub use launch_state::LaunchState;
pub use local::{ThisMachine, exit_status};
pub use machine::{Connection, Info, Machine};
pub use prefix::normalize;
pub use server::Server;

/// Names the broker's socket for the shim.
pub const SOCKET_VARIABLE: &str = "REACH_SOCKET";
/// The folder of Node's compile cache, which is for Kimi and not for the commands that it runs.
pub const COMPILE_CACHE: &str = "kimi-compile-cache";
pub const TRANSPORT_FAILURE: u8 = 125;
/// For a usage error, and for a refusal by the guard.
pub const REFUSED: u8 = 2;
