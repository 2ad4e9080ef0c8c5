//! Runs commands on another machine, at one round trip each.
//!
//! A [`Target`] names the machine. [`Remote::connect`] logs in through one of three back ends,
//! learns the machine's [`Facts`], and keeps a pool of channels on which a `sh` already waits.
//! [`Remote::run`] spends one of them on a [`Job`], which a [`Cancel`] can end. With
//! [`Options::reconnect`], a job outlives a broken link, and its output is picked up over the next.

mod cancel;
mod carrier;
mod delivery;
mod error;
mod facts;
mod forward;
mod frame;
mod interactive;
mod job;
mod link;
mod own_terminal;
mod pool;
mod probe;
mod quarantine;
mod recipe;
mod relay;
mod remote;
mod scripts;
mod socket_dir;
mod spent;
mod target;
mod vigil;
mod worker;

pub use cancel::Cancel;
pub use carrier::Terms;
pub use delivery::write_all;
pub use error::{ConnectError, ConnectErrorKind, RunError};
pub use facts::{Facts, Ignored, Shortfall};
pub use forward::Forward;
pub use interactive::interactive;
pub use job::{Captured, DECLINED, Finished, Job, Runner, Streams};
pub use link::{Loan, Options, Route, Transport};
pub use own_terminal::run_on_own_terminal;
use reach_base::{shell, text};
pub use remote::Remote;
pub use socket_dir::socket_dir;
pub use target::{Address, SshAddress, Target, TargetError};
pub use vigil::Outage;

use std::sync::{Mutex, MutexGuard, PoisonError};

use bstr::ByteSlice;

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

/// What follows each `mark` in a script's output, up to the next one.
pub fn after_each<'a>(output: &'a [u8], mark: &str) -> Vec<&'a [u8]> {
    output.split_str(mark).skip(1).collect()
}
