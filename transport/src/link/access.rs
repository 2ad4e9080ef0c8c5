//! The way to one target, and the choice of a back end for it.

use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use tracing::debug;

use super::in_process::InProcess;
use super::known_hosts::KnownHosts;
use super::memory::Memory;
use super::openssh::OpenSsh;
use super::ssh_config::SshConfig;
use super::via::Via;
use super::{Dialer, Link, Loan, Options, Route, Transport, VIA, ignored};
use crate::{Address, ConnectError, ConnectErrorKind, Facts};

pub(crate) enum Access {
    /// With the launcher that runs on that host, if any.
    Ssh(OpenSsh, Option<Via>),
    Via(Via),
}

type Connected = (Arc<dyn Dialer>, Arc<dyn Link>, Route);

impl Access {
    pub fn new(address: &Address, options: &Options) -> Result<Self, ConnectError> {
        let ssh = |address| {
            let config = SshConfig::resolve(address, options.ssh_config.as_deref())?;
            Ok(OpenSsh { config, forwards_agent: options.forwards_agent })
        };
        Ok(match address {
            Address::Ssh(address) => Self::Ssh(ssh(address)?, None),
            Address::Beyond(address, words) => Self::Ssh(ssh(address)?, Some(Via::custom(words))),
            Address::Docker(name) => Self::Via(Via::docker(name)),
            Address::Podman(name) => Self::Via(Via::podman(name)),
            Address::Via(words) => Self::Via(Via::custom(words)),
            Address::Local => Self::Via(Via::local()),
        })
    }

    pub fn launcher(&self) -> Option<Vec<String>> {
        match self {
            Self::Ssh(_, via) => via.as_ref().map(|via| via.argv.clone()),
            Self::Via(via) => Some(via.argv.clone()),
        }
    }

    /// What the ssh config tells before any login.
    pub fn review(&self) -> Facts {
        match self {
            Self::Ssh(ssh, _) => ignored::review(&ssh.config, ssh.forwards_agent),
            Self::Via(_) => Facts::default(),
        }
    }

    /// A command that gives a `sh` on the target by itself, with all of its environment spelled out.
    pub fn unattended(&self) -> Command {
        match self {
            Self::Ssh(ssh, via) => ssh.unattended(via.as_ref().map(|via| &via.argv[..])),
            Self::Via(via) => via.command(),
        }
    }

    fn openssh(&self) -> Result<&OpenSsh, ConnectError> {
        match self {
            Self::Ssh(ssh, _) => Ok(ssh),
            Self::Via(via) => {
                Err(ConnectError::new(ConnectErrorKind::Config, &via.name(), "it has no ssh login"))
            }
        }
    }

    pub fn borrow(&self, loan: Loan) -> Result<Arc<dyn Link>, ConnectError> {
        Ok(Arc::new(self.openssh()?.borrow(loan)))
    }

    pub fn log_in(&self, options: &Options) -> Result<Connected, ConnectError> {
        match self {
            Self::Ssh(ssh, _) => log_in_with_ssh(ssh, options),
            Self::Via(via) => dial(via.clone(), options, VIA, "the target is not an ssh host"),
        }
    }
}

impl Loan {
    /// Logs in through OpenSSH, which may prompt.
    pub fn log_in(address: &Address, options: &Options) -> Result<Self, ConnectError> {
        Access::new(address, options)?.openssh()?.lend(options.may_prompt)
    }
}

fn log_in_with_ssh(ssh: &OpenSsh, options: &Options) -> Result<Connected, ConnectError> {
    use ConnectErrorKind::{Config, Login, Refused, UnknownHost, Unreachable};
    const NO_AGENT: &str = "ssh2 cannot forward an agent";
    let in_process = |reason| dial(InProcess::new(&ssh.config)?, options, "ssh2", reason);
    let openssh = |reason: &str| dial(ssh.clone(), options, "openssh", reason);
    let memory = Memory::of(options.memory.as_deref(), &ssh.config);
    match options.transport {
        Transport::Openssh => openssh("it was asked for"),
        Transport::Ssh2 if ssh.forwards_agent => {
            Err(ConnectError::new(Config, &ssh.config.address.to_string(), NO_AGENT))
        }
        Transport::Ssh2 => in_process("it was asked for"),
        Transport::Auto if ssh.forwards_agent => openssh(NO_AGENT),
        Transport::Auto => match doubt(&ssh.config) {
            Some(doubt) => openssh(&doubt),
            None if memory.has_failed() => {
                openssh("ssh2 could not log in there within the last day")
            }
            None => match in_process("the ssh config is plain and the host key is known") {
                Err(error) if !matches!(error.kind, Refused | UnknownHost | Unreachable) => {
                    if error.kind == Login {
                        memory.note_failure();
                    }
                    openssh(&format!("ssh2 does not suffice ({error})"))
                }
                outcome => outcome,
            },
        },
    }
}

/// Why ssh2 might not do what ssh would.
fn doubt(config: &SshConfig) -> Option<String> {
    config.doubt().or_else(|| KnownHosts::look_up(config).doubt().map(str::to_owned))
}

fn dial(
    dialer: impl Dialer + 'static,
    options: &Options,
    backend: &str,
    reason: &str,
) -> Result<Connected, ConnectError> {
    let started = Instant::now();
    let link = dialer.dial(options.may_prompt).inspect_err(|error| {
        debug!(backend, kind = ?error.kind, took = ?started.elapsed(), "the login failed");
    })?;
    debug!(backend, took = ?started.elapsed(), "logged in");
    Ok((Arc::new(dialer), link, Route { backend: backend.to_owned(), reason: reason.to_owned() }))
}
