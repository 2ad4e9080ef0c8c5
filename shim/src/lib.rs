//! Kimi's shell contract.
//!
//! Kimi starts the shim, [`client::main`], which hands its command and its output streams to the
//! [`ShellService`] inside reach. That maps the `cd` prefix, and leaves the rest to the broker.

pub mod client;
mod prefix;
mod protocol;
mod service;

pub use service::{Project, ShellService};

// Programs import these from here.
pub use reach_broker::{
    Command, Connection, Executor, Info, Machine, Outcome, REFUSED, Server, TRANSPORT_FAILURE,
    ThisMachine, exit_status, log, normalize, session,
};
pub use service::ShellService as Broker;

/// Names the service's socket for the shim.
pub const SOCKET_VARIABLE: &str = reach_base::env::REACH_SOCKET.name;
/// `reach-shim --server KEY …` runs the [`Project`]'s server of that key, on the shim's own stdin.
pub const SERVER_FLAG: &str = "--server";
/// The folder of Node's compile cache, which is for Kimi and not for the commands that it runs.
pub const COMPILE_CACHE: &str = "kimi-compile-cache";
