//! Runs commands on another machine, at one round trip each.
//!
//! A [`Target`] names the machine. [`Remote::connect`] logs in through one of three back ends,
//! learns the machine's [`Facts`], and keeps a pool of channels on which a `sh` already waits.
//! [`Remote::run`] spends one of them on a [`Job`], which a [`Cancel`] can end.

mod cancel;
mod error;
mod facts;
mod frame;
mod job;
mod link;
mod pool;
mod relay;
mod remote;
mod socket_dir;
mod target;
mod worker;

pub use cancel::Cancel;
pub use error::{ConnectError, ConnectErrorKind, RunError};
pub use facts::Facts;
pub use job::{Captured, Finished, Job, Runner, Streams};
pub use link::{Route, Transport};
pub use reach_base::{shell, text};
pub use remote::{Options, Remote};
pub use socket_dir::socket_dir;
pub use target::{Address, SshAddress, Target, TargetError};

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex even if a thread panicked with it: one failed command must not stop the rest.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A token that nobody can guess, as 24 hex digits.
pub fn random_token() -> String {
    let mut bytes = [0; 12];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
