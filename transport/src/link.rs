//! The interface of the back ends.
//!
//! A [`Dialer`] logs in and gives a [`Link`]. A link opens [`Channel`]s, each with a new `sh`.

mod access;
mod farewell;
mod ignored;
mod in_process;
mod known_hosts;
mod master;
mod memory;
mod openssh;
mod piped;
pub(crate) mod process;
mod pump;
mod ssh_config;
mod terminal;
mod tunnel;
mod via;
mod wire;

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use serde::{Deserialize, Serialize};

use crate::{ConnectError, ConnectErrorKind, Forward};
pub(crate) use access::Access;
pub(crate) use farewell::Farewell;
pub use master::Loan;
pub(crate) use master::{ANY_HOST, client_of};
use tunnel::Tunnel;
pub(crate) use via::explain_launcher;

/// A link that is silent for this long is pinged, and after three pings given up: 16 s in all.
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(4);
pub(crate) const MISSED_PINGS_ALLOWED: u32 = 3;

/// A login that takes this long is waiting for something, and the user needs to see what it has said.
pub(crate) const SHOW_MESSAGES_AFTER: Duration = Duration::from_secs(2);
/// How a server's refusal to forward a port reads, through either back end.
const PROHIBITED: &str = "administratively prohibited";

/// What `status --json` and `doctor` call the `--via` back end.
pub(crate) const VIA: &str = "launcher";

/// What every login shell understands, fish and csh included.
const REMOTE_COMMAND: &str = "exec sh";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Transport {
    #[default]
    Auto,
    Ssh2,
    Openssh,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub transport: Transport,
    /// As `ssh -F`.
    pub ssh_config: Option<PathBuf>,
    /// Whether the first login may ask on the terminal. Later ones never do.
    pub may_prompt: bool,
    /// Shell text that tidies the target when the connection ends, however it does.
    pub clean_up: String,
    /// How long jobs wait for a link, and outlive one.
    pub reconnect: Duration,
    pub forwards_agent: bool,
    /// Only a few jobs will come, so a launcher should be started as seldom as possible.
    pub is_brief: bool,
    /// A folder in which to remember the hosts that only OpenSSH can log in to.
    pub memory: Option<PathBuf>,
}

/// The back end in use, and why it was chosen.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Route {
    pub backend: String,
    pub reason: String,
}

pub(crate) struct Channel {
    /// Non-blocking.
    pub stdin: File,
    pub stdout: File,
    pub stderr: File,
    pub handle: Arc<dyn Handle>,
}

pub(crate) trait Handle: Send + Sync {
    /// Closes the channel in both directions, without waiting.
    fn abort(&self);
}

/// What a channel wrote instead of becoming ready.
pub(crate) struct NotReady {
    pub noise: Vec<u8>,
    pub timed_out: bool,
}

pub(crate) enum OpenError {
    /// The server allows no more channels on this link for now.
    Refused(ConnectError),
    Failed(ConnectError),
}

pub(crate) trait Link: Send + Sync {
    fn open(&self) -> Result<Channel, OpenError>;
    /// Why a channel that opened gave no worker.
    fn explain(&self, not_ready: &NotReady) -> OpenError;
    fn is_alive(&self) -> bool;
    fn close(&self);

    /// Called when a channel broke, which may be the first sign that the link has.
    fn lost_a_channel(&self) {}

    fn open_tunnel(&self, _forward: &Forward) -> io::Result<Tunnel> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn was_refused_a_tunnel(&self) -> bool {
        false
    }

    fn control_socket(&self) -> Option<PathBuf> {
        None
    }

    fn is_via(&self) -> bool {
        false
    }
}

pub(crate) trait Dialer: Send + Sync {
    fn dial(&self, may_prompt: bool) -> Result<Arc<dyn Link>, ConnectError>;
}

/// The failure of a channel on a link that is up: whatever ran there was not `sh`.
fn no_shell(name: &str, not_ready: &NotReady) -> ConnectError {
    match not_ready.timed_out {
        true => ConnectError::new(
            ConnectErrorKind::Unreachable,
            name,
            "its shell did not start in time",
        ),
        false => ConnectError::new(
            ConnectErrorKind::NoShell,
            name,
            &crate::text::last_line(&not_ready.noise),
        ),
    }
}

/// Waits until a descriptor is ready or has closed, and says which. A signal ends the wait early.
pub(crate) fn wait_for<const N: usize>(
    wanted: [Option<(BorrowedFd, PollFlags)>; N],
    limit: Option<Duration>,
) -> [bool; N] {
    let mut polled: Vec<_> =
        wanted.iter().flatten().map(|&(fd, flags)| PollFd::from_borrowed_fd(fd, flags)).collect();
    let limit = limit.and_then(|limit| Timespec::try_from(limit).ok());
    let _ = rustix::event::poll(&mut polled, limit.as_ref());
    let mut results = polled.iter().map(|polled| !polled.revents().is_empty());
    wanted.map(|entry| entry.is_some() && results.next().unwrap_or(false))
}

/// Reads from a stream that is known to be readable. An error counts as its end.
pub(crate) fn read_some(mut stream: &File, buffer: &mut [u8]) -> usize {
    loop {
        match stream.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            result => return result.unwrap_or(0),
        }
    }
}

/// Waits for a tunnel that is expected to fail, and a moment more for ssh to say why.
pub(crate) fn await_end(tunnel: &File) {
    wait_for([Some((tunnel.as_fd(), PollFlags::IN))], Some(SHOW_MESSAGES_AFTER));
    std::thread::sleep(Duration::from_millis(20));
}

/// Fewer, larger transfers through a pipe that carries a command's output.
fn widen(_pipe: &impl AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 256 * 1024);
}
