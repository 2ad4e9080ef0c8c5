//! The TARGET syntax.

use std::fmt;
use std::str::FromStr;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

/// A machine, and a workspace on it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub address: Address,
    /// Absolute, or relative to `~` or to the login directory. `None` is the login directory.
    pub path: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Address {
    Ssh(SshAddress),
    Docker(String),
    Podman(String),
    /// A command that runs the words appended to it somewhere else.
    Via(Vec<String>),
    Local,
    /// Such a command, on an ssh host.
    Beyond(SshAddress, Vec<String>),
}

impl Address {
    /// The host that reach logs in to, if any.
    pub fn ssh(&self) -> Option<&SshAddress> {
        match self {
            Self::Ssh(host) | Self::Beyond(host, _) => Some(host),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SshAddress {
    pub user: Option<String>,
    pub host: String,
    pub port: Option<u16>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not a target: {reason}")]
pub struct TargetError {
    text: String,
    reason: &'static str,
}

impl Target {
    /// A target behind a launcher such as `kubectl exec -i POD --`.
    pub fn via(launcher: &str, path: Option<String>) -> Result<Self, TargetError> {
        Ok(Self { address: Address::Via(split_launcher(launcher)?), path })
    }

    /// A target behind a launcher that runs on `host`.
    pub fn beyond(
        host: SshAddress,
        launcher: &str,
        path: Option<String>,
    ) -> Result<Self, TargetError> {
        Ok(Self { address: Address::Beyond(host, split_launcher(launcher)?), path })
    }
}

fn split_launcher(launcher: &str) -> Result<Vec<String>, TargetError> {
    shlex::split(launcher).filter(|words| !words.is_empty()).ok_or_else(|| TargetError {
        text: crate::text::one_line(launcher),
        reason: "--via needs a command, with its quotes closed",
    })
}

impl FromStr for Target {
    type Err = TargetError;

    fn from_str(text: &str) -> Result<Self, TargetError> {
        let parsed = match text.split_once("://") {
            Some((scheme, rest)) if !scheme.contains([':', '/']) => parse_url(scheme, rest),
            _ => parse_scp_form(text),
        };
        parsed.map_err(|reason| TargetError { text: crate::text::one_line(text), reason })
    }
}

type Parsed<T> = Result<T, &'static str>;

fn parse_url(scheme: &str, rest: &str) -> Parsed<Target> {
    let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
    let address = match scheme {
        "ssh" => {
            let (user, host, port) = split_host(authority)?;
            let port = port.map(|port| port.parse().ok().filter(|&port| port > 0));
            let port = port.map(|port| port.ok_or("the port must be a number from 1 to 65535"));
            Address::Ssh(SshAddress { user, host, port: port.transpose()? })
        }
        "docker" => Address::Docker(checked_name(authority)?),
        "podman" => Address::Podman(checked_name(authority)?),
        "local" if authority.is_empty() => Address::Local,
        "local" => return Err("local:// takes an absolute path, as in local:///srv/app"),
        _ => return Err("the scheme must be ssh, docker, podman or local"),
    };
    let path = percent_decode_str(path).decode_utf8().map_err(|_| "the path is not UTF-8")?;
    if path.contains('\0') {
        return Err("the path holds a NUL byte");
    }
    let path = match path.strip_prefix('/') {
        Some(in_home) if in_home == "~" || in_home.starts_with("~/") => Some(in_home.to_owned()),
        Some(_) => Some(path.into_owned()),
        None => None,
    };
    Ok(Target { address, path })
}

fn parse_scp_form(text: &str) -> Parsed<Target> {
    let host = text.rsplit_once('@').map_or(text, |(_, host)| host);
    if host.parse::<std::net::Ipv6Addr>().is_ok() {
        return parse_scp_form(&format!("{}[{host}]", &text[..text.len() - host.len()]));
    }
    let (user, host, path) = split_host(text)?;
    Ok(Target {
        address: Address::Ssh(SshAddress { user, host, port: None }),
        path: path.filter(|path| !path.is_empty()).map(str::to_owned),
    })
}

/// Splits `[user@]host[:rest]`, where an IPv6 host stands in brackets.
fn split_host(text: &str) -> Parsed<(Option<String>, String, Option<&str>)> {
    let before_colon = &text[..text.find(':').unwrap_or(text.len())];
    let (user, text) = match before_colon.rfind('@') {
        Some(at) => (Some(checked_name(&text[..at])?), &text[at + 1..]),
        None => (None, text),
    };
    let (host, rest) = match text.strip_prefix('[') {
        Some(inner) => inner.split_once(']').ok_or("the `[` has no `]`")?,
        None => text.split_at(text.find(':').unwrap_or(text.len())),
    };
    if !rest.is_empty() && !rest.starts_with(':') {
        return Err("only a `:` may follow the `]`");
    }
    Ok((user, checked_name(host)?, rest.strip_prefix(':')))
}

/// Names reach ssh as arguments, and through `%h` a shell too.
fn checked_name(name: &str) -> Parsed<String> {
    if name.is_empty() {
        Err("a host, user or container name is missing")
    } else if name.starts_with('-') {
        Err("a name cannot start with `-`")
    } else if name.contains('/') {
        Err("a path needs a host, as in host:/srv/app or local:///srv/app")
    } else if !name.chars().all(|c| c.is_alphanumeric() || "._-:%+@=\\".contains(c)) {
        Err("a name cannot hold spaces or shell punctuation")
    } else {
        Ok(name.to_owned())
    }
}

impl fmt::Display for SshAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(user) = &self.user {
            write!(f, "{user}@")?;
        }
        match self.host.contains(':') {
            true => write!(f, "[{}]", self.host)?,
            false => f.write_str(&self.host)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ssh(address) => write!(f, "ssh://{address}"),
            Self::Docker(name) => write!(f, "docker://{name}"),
            Self::Podman(name) => write!(f, "podman://{name}"),
            Self::Local => f.write_str("local://"),
            Self::Beyond(host, words) => write!(f, "ssh://{host} {}", Self::Via(words.clone())),
            Self::Via(words) => {
                let line = crate::shell::join_argv(words);
                write!(f, "via `{}`", String::from_utf8_lossy(&line))
            }
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = &self.address;
        if let Address::Beyond(host, words) = address {
            let on_the_host = Self { address: Address::Ssh(host.clone()), path: self.path.clone() };
            return write!(f, "{on_the_host} {}", Address::Via(words.clone()));
        }
        match self.path.as_deref() {
            None => write!(f, "{address}"),
            Some(path) if matches!(address, Address::Via(_)) => write!(f, "{path} {address}"),
            Some(path) if path.starts_with('/') => write!(f, "{address}{path}"),
            Some(path) if path.starts_with('~') => write!(f, "{address}/{path}"),
            Some(path) => write!(f, "{address}/~/{path}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_parses() {
        for (text, shown) in [
            ("web", "ssh://web"),
            ("web:", "ssh://web"),
            ("me@corp.example@web", "ssh://me@corp.example@web"),
            ("me@web:~/a b", "ssh://me@web/~/a b"),
            ("web:src/a@b:c", "ssh://web/~/src/a@b:c"),
            ("web:/a://b", "ssh://web/a://b"),
            ("ssh://me@web:2222/srv/my%20app", "ssh://me@web:2222/srv/my app"),
            ("ssh://web/", "ssh://web/"),
            ("ssh://[::1]:22/srv", "ssh://[::1]:22/srv"),
            ("me@[fe80::1%eth0]:/srv", "ssh://me@[fe80::1%eth0]/srv"),
            ("me@2001:db8::1", "ssh://me@[2001:db8::1]"),
            ("docker://app_1/src", "docker://app_1/src"),
            ("podman://app", "podman://app"),
            ("local://", "local://"),
            ("local:///srv", "local:///srv"),
        ] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), shown);
        }
    }

    #[test]
    fn options_and_shell_text_are_never_names() {
        for text in [
            "",
            "-oProxyCommand=x",
            "ssh://-x/srv",
            "me@-x",
            "-l@web",
            "docker://-i",
            "a;b",
            "$(id)",
            "ssh://web:0",
            "ssh://web:http",
            "ssh://[::1",
            "ssh://web/%00",
            "ftp://web",
            "local://srv",
            "/srv/app",
        ] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
    }
}
