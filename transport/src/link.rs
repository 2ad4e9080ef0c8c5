//! The interface of the back ends, and the choice between them.
//!
//! A [`Dialer`] logs in and gives a [`Link`]. A link opens [`Channel`]s, each with a new `sh`.

mod in_process;
mod known_hosts;
mod openssh;
pub(crate) mod process;
mod pump;
mod ssh_config;
mod terminal;
mod via;
mod wire;

use std::fs::File;
use std::os::fd::BorrowedFd;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec};
use serde::{Deserialize, Serialize};
use tracing::debug;

use crate::worker::NotReady;
use crate::{Address, ConnectError, ConnectErrorKind, Options, SshAddress};
use in_process::InProcess;
use openssh::OpenSsh;
use ssh_config::SshConfig;
use via::Via;

/// A link that is silent for this long is pinged, and after three pings given up: 16 s in all.
pub(crate) const PING_INTERVAL: Duration = Duration::from_secs(4);
pub(crate) const MISSED_PINGS_ALLOWED: u32 = 3;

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

    /// How long a worker may take to start. A slow `.bashrc` runs on every ssh channel.
    fn patience(&self) -> Duration {
        Duration::from_secs(60)
    }

    fn is_via(&self) -> bool {
        false
    }
}

pub(crate) trait Dialer: Send + Sync {
    fn dial(&self, may_prompt: bool) -> Result<Arc<dyn Link>, ConnectError>;
}

type Connected = (Arc<dyn Dialer>, Arc<dyn Link>, Route);

pub(crate) fn connect(address: &Address, options: &Options) -> Result<Connected, ConnectError> {
    let via = match address {
        Address::Ssh(address) => return connect_ssh(address, options),
        Address::Docker(name) => Via::docker(name),
        Address::Podman(name) => Via::podman(name),
        Address::Via(words) => Via::custom(words),
        Address::Local => Via::local(),
    };
    dial(via, options, VIA, "the target is not an ssh host".to_owned())
}

fn connect_ssh(address: &SshAddress, options: &Options) -> Result<Connected, ConnectError> {
    use ConnectErrorKind::{Refused, UnknownHost, Unreachable};
    let config = SshConfig::resolve(address, options.ssh_config.as_deref())?;
    let reason = match options.transport {
        Transport::Openssh => "it was asked for".to_owned(),
        Transport::Ssh2 => {
            return dial(InProcess::new(&config)?, options, "ssh2", "it was asked for".to_owned());
        }
        Transport::Auto => match config.doubt() {
            Some(doubt) => doubt,
            None => {
                let reason = "the ssh config is plain and the host key is known".to_owned();
                match InProcess::new(&config)
                    .and_then(|dialer| dial(dialer, options, "ssh2", reason))
                {
                    Err(error) if !matches!(error.kind, Refused | UnknownHost | Unreachable) => {
                        format!("ssh2 does not suffice ({error})")
                    }
                    outcome => return outcome,
                }
            }
        },
    };
    dial(OpenSsh::new(config), options, "openssh", reason)
}

fn dial(
    dialer: impl Dialer + 'static,
    options: &Options,
    backend: &str,
    reason: String,
) -> Result<Connected, ConnectError> {
    let started = Instant::now();
    let link = dialer.dial(options.may_prompt).inspect_err(|error| {
        debug!(backend, kind = ?error.kind, took = ?started.elapsed(), "the login failed");
    })?;
    debug!(backend, took = ?started.elapsed(), "logged in");
    Ok((Arc::new(dialer), link, Route { backend: backend.to_owned(), reason }))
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

/// Fewer, larger transfers through a pipe that carries a command's output.
fn widen(_pipe: &impl std::os::fd::AsFd) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(_pipe, 256 * 1024);
}
