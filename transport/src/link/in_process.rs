//! The ssh2 back end's login. Its channels are in `pump`.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use ssh2::{MethodType, Session};

use super::known_hosts::KnownHosts;
use super::ssh_config::{SshConfig, expand_home, with_suffix};
use super::{Dialer, Link, pump};
use crate::{ConnectError, ConnectErrorKind as Kind};

const LIBSSH2_ERROR_TIMEOUT: i32 = -9;

pub(super) struct InProcess {
    config: SshConfig,
}

impl InProcess {
    /// Refuses settings that it would have to ignore: without its ProxyJump, a name may well
    /// lead to another machine.
    pub fn new(config: &SshConfig) -> Result<Self, ConnectError> {
        let dialer = Self { config: config.clone() };
        match config.unusual.first() {
            Some(name) => Err(dialer.error(Kind::Config, format!("ssh2 cannot honour {name}"))),
            None => Ok(dialer),
        }
    }

    fn error(&self, kind: Kind, detail: impl ToString) -> ConnectError {
        ConnectError::new(kind, &self.config.address.to_string(), &detail.to_string())
    }

    fn open_socket(&self, limit: Duration) -> Result<TcpStream, ConnectError> {
        let addresses = (self.config.get("hostname"), self.config.port())
            .to_socket_addrs()
            .map_err(|error| self.error(Kind::UnknownHost, error))?;
        let mut failure = self.error(Kind::UnknownHost, "");
        for address in addresses {
            failure = match TcpStream::connect_timeout(&address, limit) {
                Ok(socket) => return Ok(socket),
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    self.error(Kind::Refused, format!("nothing listens at {address}"))
                }
                Err(error) => self.error(Kind::Unreachable, error),
            };
        }
        Err(failure)
    }

    fn shake_hands(
        &self,
        socket: TcpStream,
        known: &KnownHosts,
        limit: Duration,
    ) -> Result<Session, ssh2::Error> {
        let mut session = Session::new()?;
        session.set_timeout(limit.as_millis().try_into().unwrap_or(u32::MAX));
        session.set_tcp_stream(socket);
        // libssh2 decrypts 16 bytes at a time, which makes GCM nearly twice as slow as this pair.
        let ciphers = self.config.preferring("ciphers", "aes128-ctr");
        let macs = self.config.preferring("macs", "hmac-sha2-256");
        let algorithms = known.algorithms();
        for (method, allowed) in [
            (MethodType::Kex, self.config.get("kexalgorithms")),
            (MethodType::HostKey, &algorithms),
            (MethodType::CryptCs, &ciphers),
            (MethodType::CryptSc, &ciphers),
            (MethodType::MacCs, &macs),
            (MethodType::MacSc, &macs),
        ] {
            if !allowed.is_empty() {
                session.method_pref(method, allowed)?;
            }
        }
        session.handshake()?;
        Ok(session)
    }

    fn log_in(&self, session: &Session, attempts: &mut Attempts) -> bool {
        let user = self.config.get("user");
        if self.log_in_with_agent(session, attempts).unwrap_or(false) {
            return true;
        }
        let keys = self.config.identity_files();
        // An empty passphrase, so that an encrypted key fails instead of prompting.
        let with_file =
            |key| attempts.make(|| session.userauth_pubkey_file(user, None, key, Some("")));
        keys.iter().map(PathBuf::as_path).filter(|key| key.is_file()).any(with_file)
    }

    fn log_in_with_agent(
        &self,
        session: &Session,
        attempts: &mut Attempts,
    ) -> Result<bool, ssh2::Error> {
        let mut agent = session.agent()?;
        match self.config.get("identityagent") {
            "none" => return Ok(false),
            "" | "SSH_AUTH_SOCK" => {}
            path => agent.set_identity_path(&expand_home(path))?,
        }
        agent.connect()?;
        agent.list_identities()?;
        let configured: Vec<_> = (self.config.identity_files().iter())
            .filter_map(|key| std::fs::read_to_string(with_suffix(key, ".pub")).ok())
            .filter_map(|text| BASE64_STANDARD.decode(text.split_whitespace().nth(1)?).ok())
            .collect();
        let is_configured =
            |key: &ssh2::PublicKey| configured.iter().any(|blob| blob == key.blob());
        let mut keys = agent.identities()?;
        keys.retain(|key| is_configured(key) || self.config.get("identitiesonly") != "yes");
        // A server allows only a few attempts.
        keys.sort_by_key(|key| !is_configured(key));
        Ok(keys.iter().any(|key| attempts.make(|| agent.userauth(self.config.get("user"), key))))
    }
}

/// Tells a refused key from a broken connection, which libssh2 reports alike.
struct Attempts<'a> {
    socket: &'a TcpStream,
    limit: Duration,
    refusals: u32,
    has_broken: bool,
}

impl Attempts<'_> {
    fn make(&mut self, attempt: impl FnOnce() -> Result<(), ssh2::Error>) -> bool {
        let started = Instant::now();
        if self.has_broken || attempt().is_ok() {
            return !self.has_broken;
        }
        let peeked = recv(self.socket, &mut [0], RecvFlags::PEEK | RecvFlags::DONTWAIT);
        let is_open = matches!(peeked, Ok((1.., _)) | Err(Errno::AGAIN));
        self.has_broken = !is_open || started.elapsed() >= self.limit;
        self.refusals += u32::from(!self.has_broken);
        false
    }
}

impl Dialer for InProcess {
    fn dial(&self, _may_prompt: bool) -> Result<Arc<dyn Link>, ConnectError> {
        let limit = Duration::from_secs(self.config.connect_timeout());
        let known = KnownHosts::look_up(&self.config);
        let other = |error: io::Error| self.error(Kind::Other, error);
        let socket = self.open_socket(limit)?;
        // Without this, every command waits 40 ms for a delayed acknowledgement.
        socket.set_nodelay(true).map_err(other)?;
        let session = self.shake_hands(socket.try_clone().map_err(other)?, &known, limit).map_err(
            |error| {
                let timed_out = error.code() == ssh2::ErrorCode::Session(LIBSSH2_ERROR_TIMEOUT);
                self.error(if timed_out { Kind::Unreachable } else { Kind::Other }, error.message())
            },
        )?;
        let key = session.host_key().map_or(&[][..], |(key, _)| key);
        known.check(key).map_err(|kind| self.error(kind, ""))?;
        let mut attempts = Attempts { socket: &socket, limit, refusals: 0, has_broken: false };
        if !self.log_in(&session, &mut attempts) {
            // A server also hangs up after too many keys.
            return Err(match attempts.has_broken && attempts.refusals < 2 {
                true => self.error(Kind::Other, "the connection broke during the login"),
                false => self.error(Kind::Login, "the server accepted no key"),
            });
        }
        pump::start(session, socket, self.config.address.to_string()).map_err(other)
    }
}
