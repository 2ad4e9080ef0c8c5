//! The keys on record for a host.
//!
//! `ssh-keygen -F` does the matching, because libssh2 accepts revoked keys and misses wildcards.

use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::ssh_config::{SshConfig, expand_home};
use crate::ConnectErrorKind;

#[derive(Default)]
pub(super) struct KnownHosts {
    /// Each key's type, and its bytes.
    trusted: Vec<(String, Vec<u8>)>,
    revoked: Vec<Vec<u8>>,
    has_authority: bool,
}

impl KnownHosts {
    pub fn look_up(config: &SshConfig) -> Self {
        let name = match (config.get("hostkeyalias"), config.port()) {
            ("", 22) => config.get("hostname").to_owned(),
            ("", port) => format!("[{}]:{port}", config.get("hostname")),
            (alias, _) => alias.to_owned(),
        };
        let lists = [config.get("userknownhostsfile"), config.get("globalknownhostsfile")];
        // `ssh -G` prints a list of files and one file with a space in its name alike.
        let files = lists
            .into_iter()
            .flat_map(|list| list.split(' ').chain(list.contains(' ').then_some(list)));
        let mut known = Self::default();
        for file in files.map(expand_home).filter(|file| file.is_file()) {
            let mut search = Command::new("ssh-keygen");
            search.args(["-F", &name, "-f"]).arg(file).stdin(Stdio::null());
            let found = search.output().map(|output| output.stdout).unwrap_or_default();
            String::from_utf8_lossy(&found).lines().for_each(|line| known.add(line));
        }
        known
    }

    fn add(&mut self, line: &str) {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            [first, ..] if first.starts_with('#') => {}
            ["@revoked", _, _, key, ..] => self.revoked.extend(BASE64_STANDARD.decode(key)),
            ["@cert-authority", ..] => self.has_authority = true,
            [_, kind, key, ..] => {
                self.trusted.extend(BASE64_STANDARD.decode(key).map(|key| (kind.to_owned(), key)));
            }
            _ => {}
        }
    }

    pub fn doubt(&self) -> Option<&'static str> {
        if !self.revoked.is_empty() {
            Some("known_hosts revokes a key for this host")
        } else if self.has_authority {
            Some("known_hosts names a certificate authority for this host")
        } else {
            self.trusted.is_empty().then_some("the host key is not known yet")
        }
    }

    /// Asking for another type of key than those on record would look like a changed key.
    pub fn algorithms(&self) -> String {
        let names = self.trusted.iter().map(|(kind, _)| match kind.as_str() {
            "ssh-rsa" => "rsa-sha2-512,rsa-sha2-256",
            other => other,
        });
        names.collect::<Vec<_>>().join(",")
    }

    pub fn check(&self, key: &[u8]) -> Result<(), ConnectErrorKind> {
        if self.revoked.iter().any(|revoked| revoked == key) {
            Err(ConnectErrorKind::HostKeyRevoked)
        } else if self.trusted.iter().any(|(_, trusted)| trusted == key) {
            Ok(())
        } else if self.trusted.is_empty() {
            Err(ConnectErrorKind::HostKeyUnknown)
        } else {
            Err(ConnectErrorKind::HostKeyChanged)
        }
    }
}
