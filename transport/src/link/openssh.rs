//! The back end that drives the system's OpenSSH client: the login. Its channels are in `master`.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use rustix::event::PollFlags;
use rustix::process::{Pid, Signal};

use super::master::{Loan, Master, Owner};
use super::ssh_config::SshConfig;
use super::terminal::TerminalLoan;
use super::{
    Dialer, Link, MISSED_PINGS_ALLOWED, PING_INTERVAL, PROHIBITED, REMOTE_COMMAND,
    SHOW_MESSAGES_AFTER, process, read_some, wait_for,
};
use crate::text::{last_line, printable};
use crate::{ConnectError, ConnectErrorKind};

const UNDERTAKER: &str = include_str!("undertaker.sh");
const UNATTENDED_LOGIN_LIMIT: Duration = Duration::from_secs(18);

/// Whatever the user's config says, ssh runs nothing and forwards nothing by itself.
const OVERRIDES: &[&str] = &[
    "ClearAllForwardings=yes",
    "ControlPersist=no",
    "ForwardX11=no",
    "LogLevel=INFO",
    "PermitLocalCommand=no",
    "RemoteCommand=none",
    "Tunnel=no",
];

#[derive(Clone)]
pub(crate) struct OpenSsh {
    pub(super) config: SshConfig,
    pub(super) forwards_agent: bool,
}

impl OpenSsh {
    /// `ssh` for this host. Of two settings, the first counts.
    fn command(&self, first: &[&str], may_prompt: bool) -> Command {
        let mut settings: Vec<_> = OVERRIDES.iter().map(ToString::to_string).collect();
        settings.extend([
            format!("ForwardAgent={}", self.agent_setting()),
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
        let first = first.iter().map(ToString::to_string);
        let mut command = self.config.command(&first.chain(options).collect::<Vec<_>>());
        if !may_prompt {
            // BatchMode does not reach the ssh that a ProxyJump starts.
            command.env("SSH_ASKPASS_REQUIRE", "never");
        }
        command
    }

    /// The config may name the socket of another agent than the usual one.
    fn agent_setting(&self) -> &str {
        match self.config.get("forwardagent") {
            _ if !self.forwards_agent => "no",
            "" | "no" => "yes",
            setting => setting,
        }
    }

    pub fn client_options(&self) -> Vec<String> {
        let quote =
            |pair: &String| format!("\"{}\"", pair.replace('\\', r"\\").replace('"', "\\\""));
        let pairs: Vec<_> = self.config.all("setenv").iter().map(quote).collect();
        let set_env = (!pairs.is_empty()).then(|| format!("-oSetEnv={}", pairs.join(" ")));
        set_env.into_iter().chain(self.forwards_agent.then(|| "-A".to_owned())).collect()
    }

    /// A login of its own, with a terminal. The remote command comes next.
    pub fn for_a_person(&self) -> Command {
        let mut command = self.command(&["-t", "-oControlPath=none", "-oLogLevel=ERROR"], true);
        command.stdin(Stdio::inherit());
        command
    }

    pub fn unattended(&self, launcher: Option<&[String]>) -> Command {
        let mut command = self.command(&["-T", "-oControlPath=none"], false);
        let words = launcher.map(crate::shell::join_argv);
        let line = words.map(|words| format!("exec {}", String::from_utf8_lossy(&words)));
        let ours: Vec<_> = command.get_envs().map(|(name, _)| name.to_owned()).collect();
        command.envs(reach_base::env::all().filter(|(name, _)| !ours.contains(name)));
        command.arg(line.as_deref().unwrap_or(REMOTE_COMMAND));
        command
    }

    pub(super) fn borrow(&self, Loan { socket, lease }: Loan) -> Master {
        self.master(socket, Owner::Another { _lease: lease })
    }

    pub fn lend(&self, may_prompt: bool) -> Result<Loan, ConnectError> {
        let name = self.config.address.to_string();
        let ended = || ConnectError::new(ConnectErrorKind::Other, &name, "the connection closed");
        self.log_in(may_prompt)?.lend().ok_or_else(ended)
    }

    fn master(&self, socket: PathBuf, owner: Owner) -> Master {
        Master {
            name: self.config.address.to_string(),
            socket,
            client_options: self.client_options(),
            owner: Mutex::new(Some(owner)),
            was_refused_a_tunnel: Arc::default(),
            tunnels: Mutex::default(),
        }
    }

    fn start_master(
        &self,
        may_prompt: bool,
        loan: Option<&TerminalLoan>,
    ) -> io::Result<(Master, File)> {
        let folder = crate::socket_dir()?;
        let socket = folder.path().join("ssh");
        let (messages, stderr) = io::pipe()?;
        let path = format!("-oControlPath={}", socket.display());
        let mut command = self.command(&["-NT", "-oControlMaster=yes", &path], may_prompt);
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
        Ok((self.master(socket, Owner::Us { ssh, undertaker }), OwnedFd::from(messages).into()))
    }

    fn log_in(&self, may_prompt: bool) -> Result<Master, ConnectError> {
        let name = self.config.address.to_string();
        let loan = may_prompt.then(TerminalLoan::available).flatten();
        let (master, messages) = self.start_master(may_prompt, loan.as_ref()).map_err(|error| {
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
        let was_refused = master.was_refused_a_tunnel.clone();
        std::thread::spawn(move || {
            for line in BufReader::new(messages).split(b'\n').map_while(Result::ok) {
                was_refused.fetch_or(String::from_utf8_lossy(&line).contains(PROHIBITED), Relaxed);
            }
        });
        Ok(master)
    }
}

impl Dialer for OpenSsh {
    fn dial(&self, may_prompt: bool) -> Result<Arc<dyn Link>, ConnectError> {
        Ok(Arc::new(self.log_in(may_prompt)?))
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
