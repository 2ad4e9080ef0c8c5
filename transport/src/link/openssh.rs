//! The back end that drives the system's OpenSSH client: one master, and a client per channel.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reach_base::env::PATH;
use rustix::event::PollFlags;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions};

use super::ssh_config::SshConfig;
use super::terminal::Loan;
use super::{
    Channel, Dialer, Link, MISSED_PINGS_ALLOWED, OpenError, PING_INTERVAL, REMOTE_COMMAND, process,
    wait_for,
};
use crate::text::{last_line, printable};
use crate::worker::{NotReady, read_some};
use crate::{ConnectError, ConnectErrorKind, lock};

const UNDERTAKER: &str = include_str!("undertaker.sh");
/// A login that takes this long is waiting for the user, who needs to see what ssh has said.
const SHOW_MESSAGES_AFTER: Duration = Duration::from_secs(2);
const UNATTENDED_LOGIN_LIMIT: Duration = Duration::from_secs(18);

/// Whatever the user's config says, the master runs nothing and forwards nothing.
const OVERRIDES: &[&str] = &[
    "ClearAllForwardings=yes",
    "ControlMaster=yes",
    "ControlPersist=no",
    "ForwardAgent=no",
    "ForwardX11=no",
    "LogLevel=INFO",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "RequestTTY=no",
    "Tunnel=no",
];

pub(super) struct OpenSsh {
    config: SshConfig,
}

impl OpenSsh {
    pub fn new(config: SshConfig) -> Self {
        Self { config }
    }

    fn master_command(&self, socket: &str, may_prompt: bool) -> Command {
        let mut settings: Vec<_> = OVERRIDES.iter().map(ToString::to_string).collect();
        settings.extend([
            format!("ControlPath={socket}"),
            format!("Ciphers={}", self.config.preferring("ciphers", "aes128-gcm@openssh.com")),
            format!("ConnectTimeout={}", self.config.connect_timeout()),
            format!("ServerAliveInterval={}", PING_INTERVAL.as_secs()),
            format!("ServerAliveCountMax={MISSED_PINGS_ALLOWED}"),
        ]);
        if matches!(self.config.get("stricthostkeychecking"), "false" | "no" | "off") {
            // With `no`, ssh would carry on after a changed key.
            settings.push("StrictHostKeyChecking=accept-new".to_owned());
        }
        if self.config.get("forkafterauthentication") == "yes" {
            settings.push("ForkAfterAuthentication=no".to_owned());
        }
        if !may_prompt {
            settings.push("BatchMode=yes".to_owned());
        }
        let options = settings.into_iter().map(|setting| format!("-o{setting}"));
        let mut command =
            self.config.command(&options.chain(["-N".to_owned()]).collect::<Vec<_>>());
        if !may_prompt {
            // BatchMode does not reach the ssh that a ProxyJump starts.
            command.env("SSH_ASKPASS_REQUIRE", "never");
        }
        command
    }

    fn start_master(&self, may_prompt: bool, loan: Option<&Loan>) -> io::Result<(Master, File)> {
        let folder = crate::socket_dir()?;
        let socket = folder.path().join("ssh");
        let (messages, stderr) = io::pipe()?;
        let mut command = self.master_command(&socket.to_string_lossy(), may_prompt);
        // A group of its own keeps a later Ctrl-C from ending the link.
        match loan {
            Some(_) => command.process_group(0),
            None => process::detach(&mut command),
        };
        let mut ssh = command.stdout(Stdio::null()).stderr(stderr).spawn()?;
        let pid = Pid::from_child(&ssh);
        if let Some(loan) = loan {
            loan.lend_to(pid);
            // It may have touched the terminal first, and been stopped for that.
            let _ = rustix::process::kill_process_group(pid, Signal::CONT);
        }
        let mut undertaker = Command::new("/bin/sh");
        undertaker.args(["-c", &crate::shell::compact(UNDERTAKER), "sh", &ssh.id().to_string()]);
        undertaker
            .arg(folder.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let undertaker = process::detach(&mut undertaker).spawn().inspect_err(|_| {
            let _ = (ssh.kill(), ssh.wait());
        })?;
        let _ = folder.keep();
        let master = Master {
            name: self.config.address.to_string(),
            socket,
            set_env: self.config.all("setenv").to_vec(),
            pid,
            children: Mutex::new(Some((ssh, undertaker))),
        };
        Ok((master, OwnedFd::from(messages).into()))
    }
}

impl Dialer for OpenSsh {
    fn dial(&self, may_prompt: bool) -> Result<Arc<dyn Link>, ConnectError> {
        let name = self.config.address.to_string();
        let loan = may_prompt.then(Loan::available).flatten();
        let (master, mut messages) =
            self.start_master(may_prompt, loan.as_ref()).map_err(|error| {
                ConnectError::new(ConnectErrorKind::Other, &name, &error.to_string())
            })?;
        let (started, mut said, mut shown) = (Instant::now(), Vec::new(), 0);
        while !master.socket.exists() {
            let was_alive = master.is_alive();
            let mut buffer = [0; 16 * 1024];
            let readable =
                wait_for([Some((messages.as_fd(), PollFlags::IN))], Some(Duration::from_millis(2)));
            let length = if readable[0] { read_some(&messages, &mut buffer) } else { 0 };
            said.extend_from_slice(&buffer[..length]);
            if !was_alive && length == 0 {
                return Err(classify(&name, &said));
            }
            if !may_prompt && started.elapsed() > UNATTENDED_LOGIN_LIMIT {
                return Err(ConnectError::new(
                    ConnectErrorKind::Unreachable,
                    &name,
                    "the login timed out",
                ));
            }
            if loan.is_some() && started.elapsed() > SHOW_MESSAGES_AFTER && shown < said.len() {
                eprint!(
                    "{}",
                    printable(&String::from_utf8_lossy(&said[shown..]).replace('\r', ""))
                );
                shown = said.len();
            }
        }
        std::thread::spawn(move || io::copy(&mut messages, &mut io::sink()));
        Ok(Arc::new(master))
    }
}

fn classify(name: &str, said: &[u8]) -> ConnectError {
    use ConnectErrorKind as Kind;
    const SIGNS: &[(&str, Kind)] = &[
        ("REVOKED HOST KEY", Kind::HostKeyRevoked),
        ("revoked by file", Kind::HostKeyRevoked),
        ("IDENTIFICATION HAS CHANGED", Kind::HostKeyChanged),
        ("Host key verification failed", Kind::HostKeyUnknown),
        ("Could not resolve hostname", Kind::UnknownHost),
        ("Connection refused", Kind::Refused),
        ("Permission denied (", Kind::Login),
        ("Too many authentication failures", Kind::Login),
        ("timed out", Kind::Unreachable),
        ("No route to host", Kind::Unreachable),
        ("Network is unreachable", Kind::Unreachable),
    ];
    let text = String::from_utf8_lossy(said);
    let found = SIGNS
        .iter()
        .find_map(|(sign, kind)| Some((*kind, text.lines().find(|line| line.contains(sign))?)));
    match found {
        Some((Kind::HostKeyChanged | Kind::HostKeyRevoked, _)) | None => {
            ConnectError::new(found.map_or(Kind::Other, |(kind, _)| kind), name, &last_line(said))
        }
        Some((kind, line)) => ConnectError::new(kind, name, line),
    }
}

struct Master {
    name: String,
    socket: PathBuf,
    set_env: Vec<String>,
    pid: Pid,
    /// ssh and its undertaker. ssh is reaped last, so that its process id cannot be reused.
    children: Mutex<Option<(Child, Child)>>,
}

impl Master {
    /// Unlike `is_alive`, this is right about a master that is just exiting.
    fn answers(&self) -> bool {
        UnixStream::connect(&self.socket).is_ok_and(|mut socket| {
            let _ = socket.set_read_timeout(Some(Duration::from_secs(5)));
            socket.read(&mut [0]).is_ok_and(|length| length > 0)
        })
    }
}

impl Link for Master {
    fn open(&self) -> Result<Channel, OpenError> {
        let mut client = Command::new("ssh");
        client.env_clear().envs(PATH.value().map(|path| (PATH, path)));
        // When the master refuses, ssh logs in by itself, unless its proxy fails.
        client.args(["-F", "/dev/null", "-T", "-oProxyCommand=false", "-oBatchMode=yes", "-S"]);
        client.arg(&self.socket);
        if !self.set_env.is_empty() {
            let quoted = self
                .set_env
                .iter()
                .map(|pair| format!("\"{}\"", pair.replace('\\', r"\\").replace('"', "\\\"")));
            client.arg(format!("-oSetEnv={}", quoted.collect::<Vec<_>>().join(" ")));
        }
        client.args(["reach.invalid", REMOTE_COMMAND]);
        process::spawn_channel(client).map_err(|error| {
            OpenError::Failed(ConnectError::new(
                ConnectErrorKind::Other,
                &self.name,
                &error.to_string(),
            ))
        })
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
        lock(&self.children).is_some()
            && matches!(rustix::process::waitid(WaitId::Pid(self.pid), peek), Ok(None))
    }

    fn lost_a_channel(&self) {
        if !self.answers() {
            self.close();
        }
    }

    fn close(&self) {
        let children = lock(&self.children).take();
        if let Some((mut ssh, mut undertaker)) = children {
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
