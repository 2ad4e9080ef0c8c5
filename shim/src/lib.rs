//! What each agent expects of a shell.
//!
//! An agent starts the shim, [`client::main`], which hands its command and its output streams to the
//! [`ShellService`] inside reach. That takes off the agent's envelope, maps its folder, and leaves
//! the rest to the broker.

mod claude;
pub mod client;
mod kimi;
mod mirror;
mod protocol;
mod service;

pub use mirror::Mirror;
pub use service::{Project, ShellService};

/// `reach-shim --server KEY …` runs the [`Project`]'s server of that key, on the shim's own stdin.
pub const SERVER_FLAG: &str = "--server";
/// The folder of Node's compile cache, which is for Kimi and not for the commands that it runs.
pub const COMPILE_CACHE: &str = "kimi-compile-cache";
