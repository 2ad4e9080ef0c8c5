use std::ffi::OsStr;
use std::io;
use std::net::TcpStream;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use reach_base::text::last_line;
use reach_transport::{
    Address, Cancel, ConnectError, ConnectErrorKind, Facts, Finished, Forward, Job, Loan, Options,
    Outage, Remote, Route, RunError, Runner, Streams, Target,
};
use serde::{Deserialize, Serialize};

use reach_base::paths::absolute_path;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Info {
    /// `None` for this machine.
    pub target: Option<Target>,
    pub facts: Facts,
    pub route: Route,
    /// Makes the guard's temp folder this connection's own.
    pub guard_name: String,
    /// Set if the guard was armed while connecting.
    pub guard_folder: Option<PathBuf>,
}

impl Info {
    /// Whether `named` means this machine and workspace. Without a path it means any workspace.
    pub fn is_at(&self, named: &Target) -> bool {
        let address = self.target.as_ref().map_or(&Address::Local, |target| &target.address);
        let Facts { home, workspace, .. } = &self.facts;
        let is_the_workspace = |path: &String| {
            self.target.as_ref() == Some(named)
                || absolute_path(path.as_ref(), home, home) == *workspace
        };
        *address == named.address && named.path.as_ref().is_none_or(is_the_workspace)
    }

    /// The machine as the user has named it, which need not be what it calls itself.
    pub fn host_name(&self) -> String {
        reach_base::text::one_line(match self.target.as_ref().map(|target| &target.address) {
            Some(Address::Ssh(address)) => &address.host,
            Some(Address::Docker(name) | Address::Podman(name)) => name,
            _ => &self.facts.hostname,
        })
    }

    /// The machine and the workspace's physical path, for people and for the log.
    pub fn label(&self) -> String {
        let path = self.facts.workspace.to_string_lossy().into_owned();
        reach_base::text::one_line(&match &self.target {
            Some(target) => {
                Target { address: target.address.clone(), path: Some(path) }.to_string()
            }
            None => format!("this machine, in {path}"),
        })
    }
}

/// A place where commands run.
pub trait Machine: Runner {
    fn info(&self) -> &Info;

    /// Tidies up and hangs up, even while other threads still hold this machine.
    fn close(&self) {}

    fn is_connected(&self) -> bool {
        true
    }

    fn outage(&self) -> Option<Outage> {
        None
    }

    /// OpenSSH's control socket, if the login has one.
    fn control_socket(&self) -> Option<PathBuf> {
        None
    }

    /// Ends an outage with a login that another process has made.
    fn adopt(&self, _loan: Loan) -> Result<(), ConnectError> {
        Err(ConnectError::new(ConnectErrorKind::Config, &self.info().label(), "it has no login"))
    }

    /// The ports that another process holds open for this machine.
    fn ports(&self) -> Vec<Forward> {
        Vec::new()
    }

    /// Carries one connection to a port of the target, until it ends.
    fn tunnel(&self, _near: &TcpStream, _forward: &Forward) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn refuses_tunnels(&self) -> bool {
        false
    }
}

/// A target that this process is logged in to.
pub struct Connection {
    remote: Remote,
    info: Info,
}

/// When the guard's script is put on the target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arming {
    /// The first command that needs it then takes no round trip for that.
    AtLogin,
    WhenNeeded,
}

impl From<bool> for Arming {
    fn from(at_login: bool) -> Self {
        if at_login { Self::AtLogin } else { Self::WhenNeeded }
    }
}

impl Connection {
    pub fn open(
        target: &Target,
        options: Options,
        guard_name: String,
        arming: Arming,
    ) -> Result<Self, ConnectError> {
        let options = Options { clean_up: reach_guard::disarm(&guard_name), ..options };
        let remote = Remote::connect(target, &options)?;
        // A failure here comes up again, as a refusal, for the first command that needs the guard.
        let guard_folder = match arming {
            Arming::AtLogin => arm(&remote, &guard_name).ok().and_then(Result::ok),
            Arming::WhenNeeded => None,
        };
        let (facts, route) = (remote.facts(), remote.route().clone());
        Ok(Self {
            remote,
            info: Info { target: Some(target.clone()), facts, route, guard_name, guard_folder },
        })
    }

    pub fn is_connected(&self) -> bool {
        self.remote.is_connected()
    }

    pub(crate) fn remote(&self) -> &Remote {
        &self.remote
    }
}

impl Runner for Connection {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError> {
        self.remote.run(job, streams, cancel)
    }

    fn run_for_reading(
        &self,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Finished, RunError> {
        self.remote.run_for_reading(job, streams, cancel)
    }
}

impl Machine for Connection {
    fn info(&self) -> &Info {
        &self.info
    }

    fn close(&self) {
        self.remote.close();
    }

    fn is_connected(&self) -> bool {
        self.remote.is_connected()
    }

    fn outage(&self) -> Option<Outage> {
        self.remote.outage()
    }

    fn control_socket(&self) -> Option<PathBuf> {
        self.remote.control_socket()
    }

    fn adopt(&self, loan: Loan) -> Result<(), ConnectError> {
        self.remote.adopt(loan)
    }

    fn tunnel(&self, near: &TcpStream, forward: &Forward) -> io::Result<()> {
        self.remote.tunnel(near, forward)
    }

    fn refuses_tunnels(&self) -> bool {
        self.remote.refuses_tunnels()
    }
}

/// Installs the guard's script. The inner result is its folder, or why there is none.
pub(crate) fn arm(runner: &dyn Runner, name: &str) -> Result<Result<PathBuf, String>, RunError> {
    let armed = runner.capture(&Job::new(reach_guard::arm(name), "/"), None)?;
    Ok(match armed.stdout.strip_suffix(b"\n") {
        Some(folder) if armed.finished.status == 0 => Ok(OsStr::from_bytes(folder).into()),
        _ => Err(last_line(&armed.stderr)),
    })
}
