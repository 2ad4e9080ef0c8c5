//! A port of the target, brought to this machine's loopback.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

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
