//! Kimi's shell contract.
//!
//! Kimi starts the shim, [`client::main`], which hands its command and its output streams to the
//! [`ShellService`] inside reach. That maps the `cd` prefix, and leaves the rest to the broker.

pub mod client;
mod prefix;
mod protocol;
mod service;

pub use service::{Project, ShellService};

/// `reach-shim --server KEY …` runs the [`Project`]'s server of that key, on the shim's own stdin.
pub const SERVER_FLAG: &str = "--server";
/// The folder of Node's compile cache, which is for Kimi and not for the commands that it runs.
pub const COMPILE_CACHE: &str = "kimi-compile-cache";
