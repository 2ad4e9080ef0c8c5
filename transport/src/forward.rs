//! A port of the target, brought to this machine's loopback.

use std::fmt;
use std::fs::File;
use std::io;
use std::net::{Shutdown, TcpStream};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::link::Handle;

/// The target itself, over IPv4 or IPv6.
pub(crate) const LOOPBACK: &str = "localhost";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forward {
    /// On this machine.
    pub local: u16,
    /// As the target sees it.
    pub host: String,
    pub port: u16,
}

impl FromStr for Forward {
    type Err = String;

    /// `[LOCAL:]PORT`.
    fn from_str(text: &str) -> Result<Self, String> {
        let (local, port) = text.split_once(':').unwrap_or((text, text));
        match (parse_port(local), parse_port(port)) {
            (Some(local), Some(port)) => Ok(Self { local, host: LOOPBACK.to_owned(), port }),
            _ => {
                Err("a port is written as PORT or LOCAL:PORT, with numbers from 1 to 65535".into())
            }
        }
    }
}

pub(crate) fn parse_port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|&port| port > 0)
}

impl Forward {
    pub fn is_to_the_target_itself(&self) -> bool {
        [LOOPBACK, "127.0.0.1", "::1"].contains(&self.host.as_str())
    }
}

impl fmt::Display for Forward {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { local, host, port } = self;
        match self.is_to_the_target_itself() {
            true => write!(f, "localhost:{local} leads to port {port} of the target"),
            false => write!(f, "localhost:{local} leads to {host}:{port}, through the target"),
        }
    }
}

/// One connection from the far side of a link.
pub(crate) struct Tunnel {
    pub reader: File,
    pub writer: File,
    /// The tunnel lasts no longer than this.
    pub _handle: Option<Arc<dyn Handle>>,
}

impl Tunnel {
    /// Copies both ways, until both have ended.
    pub fn join(self, near: &TcpStream) {
        let Self { mut reader, mut writer, _handle } = self;
        let _ = (rustix::io::ioctl_fionbio(&writer, false), near.set_nodelay(true));
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let _ = copy(&mut { near }, &mut writer);
                // A pipe ends when it is dropped, and a socket has to be told.
                let _ = rustix::net::shutdown(&writer, rustix::net::Shutdown::Write);
            });
            let how = copy(&mut reader, &mut { near }).map_or(Shutdown::Both, |()| Shutdown::Write);
            let _ = near.shutdown(how);
        });
    }
}

/// `io::copy` would splice, and a splice that waits keeps the pipe's other end waiting too.
fn copy(from: &mut impl io::Read, to: &mut impl io::Write) -> io::Result<()> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(length) => to.write_all(&buffer[..length])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_ports_parse() {
        let ports = |text: &str| text.parse::<Forward>().ok().map(|it| (it.local, it.port));
        assert_eq!((ports("80"), ports("8080:80")), (Some((80, 80)), Some((8080, 80))));
        for text in ["", "0", "65536", "80:", ":80", "db:5432", "1:db:2", "-1"] {
            assert_eq!(ports(text), None, "{text}");
        }
    }
}
