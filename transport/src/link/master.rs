//! A running OpenSSH master, with a client for each channel.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reach_base::env::PATH;
use rustix::process::{Pid, WaitId, WaitIdOptions};

use super::{Channel, Link, NotReady, OpenError, REMOTE_COMMAND, Tunnel, process};
use crate::text::last_line;
use crate::{ConnectError, ConnectErrorKind, Forward, lock};

/// A login that one process has made, for another to use.
pub struct Loan {
    /// OpenSSH's control socket.
    pub socket: PathBuf,
    /// The login lasts at least until this is closed.
    pub lease: OwnedFd,
}

pub(super) enum Owner {
    /// ssh and its undertaker. ssh is reaped last, so that its process id cannot be reused.
    Us {
        ssh: Child,
        undertaker: Child,
    },
    Another {
        _lease: OwnedFd,
    },
}

pub(super) struct Master {
    pub name: String,
    pub socket: PathBuf,
    /// What each client adds to its command line.
    pub client_options: Vec<String>,
    pub owner: Mutex<Option<Owner>>,
    pub was_refused_a_tunnel: Arc<AtomicBool>,
    /// The socket that the master has opened for each host and port.
    pub tunnels: Mutex<HashMap<(String, u16), PathBuf>>,
}

/// A client of the master at `socket`, which never logs in by itself. Options come next.
pub(crate) fn client_of(socket: &Path) -> Command {
    let mut client = Command::new("ssh");
    // When the master refuses, ssh logs in by itself, unless its proxy fails.
    client.args(["-F", "/dev/null", "-oProxyCommand=false", "-oBatchMode=yes", "-S"]).arg(socket);
    client
}

/// Stands for the host on a client's command line.
pub(crate) const ANY_HOST: &str = "reach.invalid";

impl Master {
    /// Unlike `is_alive`, this is right about a master that is just exiting.
    fn answers(&self) -> bool {
        UnixStream::connect(&self.socket).is_ok_and(|mut socket| {
            let _ = socket.set_read_timeout(Some(Duration::from_secs(5)));
            socket.read(&mut [0]).is_ok_and(|length| length > 0)
        })
    }

    fn client(&self) -> Command {
        let mut client = client_of(&self.socket);
        client.env_clear().envs(PATH.value().map(|path| (PATH, path)));
        client
    }

    /// The master then lives for as long as the loan, whatever becomes of this process.
    pub fn lend(self) -> Option<Loan> {
        let Owner::Us { mut undertaker, .. } = lock(&self.owner).take()? else { return None };
        Some(Loan { socket: self.socket.clone(), lease: undertaker.stdin.take()?.into() })
    }

    fn socket_for(&self, forward: &Forward) -> io::Result<PathBuf> {
        let (mut tunnels, far) = (lock(&self.tunnels), (forward.host.clone(), forward.port));
        if let Some(socket) = tunnels.get(&far) {
            return Ok(socket.clone());
        }
        let socket = self.socket.with_file_name(&crate::random_token()[..12]);
        let mut request = self.client();
        request.args([
            "-O",
            "forward",
            "-L",
            &format!("{}:[{}]:{}", socket.display(), far.0, far.1),
        ]);
        let answer = process::detach(request.arg(ANY_HOST)).stdin(Stdio::null()).output()?;
        if !answer.status.success() {
            return Err(io::Error::other(last_line(&answer.stderr)));
        }
        Ok(tunnels.entry(far).or_insert(socket).clone())
    }
}

impl Link for Master {
    fn open(&self) -> Result<Channel, OpenError> {
        let mut client = self.client();
        client.arg("-T").args(&self.client_options).args([ANY_HOST, REMOTE_COMMAND]);
        process::spawn_channel(client).map_err(|error| {
            OpenError::Failed(ConnectError::new(
                ConnectErrorKind::Other,
                &self.name,
                &error.to_string(),
            ))
        })
    }

    fn open_tunnel(&self, forward: &Forward) -> io::Result<Tunnel> {
        let reader = File::from(OwnedFd::from(UnixStream::connect(self.socket_for(forward)?)?));
        Ok(Tunnel { writer: reader.try_clone()?, reader, _handle: None })
    }

    fn was_refused_a_tunnel(&self) -> bool {
        self.was_refused_a_tunnel.load(Relaxed)
    }

    fn control_socket(&self) -> Option<PathBuf> {
        Some(self.socket.clone())
    }

    fn explain(&self, not_ready: &NotReady) -> OpenError {
        let other = |detail| ConnectError::new(ConnectErrorKind::Other, &self.name, detail);
        if String::from_utf8_lossy(&not_ready.noise).contains("Session open refused") {
            return OpenError::Refused(other("the server refuses to open a session"));
        }
        self.lost_a_channel();
        OpenError::Failed(match self.is_alive() {
            true => super::no_shell(&self.name, not_ready),
            false => other("the connection closed"),
        })
    }

    fn is_alive(&self) -> bool {
        let peek = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        match &*lock(&self.owner) {
            Some(Owner::Us { ssh, .. }) => {
                matches!(rustix::process::waitid(WaitId::Pid(Pid::from_child(ssh)), peek), Ok(None))
            }
            Some(Owner::Another { .. }) => self.socket.exists(),
            None => false,
        }
    }

    fn lost_a_channel(&self) {
        if !self.answers() {
            self.close();
        }
    }

    fn close(&self) {
        let owner = lock(&self.owner).take();
        if let Some(Owner::Us { mut ssh, mut undertaker }) = owner {
            // `wait` closes its stdin first.
            let _ = undertaker.wait();
            let _ = (ssh.kill(), ssh.wait());
        }
    }
}

impl Drop for Master {
    fn drop(&mut self) {
        self.close();
    }
}
