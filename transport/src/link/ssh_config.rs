//! The user's ssh settings for one host, as OpenSSH itself resolves them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{ConnectError, ConnectErrorKind, SshAddress};

/// Settings that the ssh2 back end honours, or that reach overrides on every back end.
const PLAIN_SETTINGS: &[&str] = &[
    "addkeystoagent",
    "batchmode",
    "checkhostip",
    "ciphers",
    "clearallforwardings",
    "compression",
    "connecttimeout",
    "controlmaster",
    "controlpath",
    "controlpersist",
    "dynamicforward",
    "exitonforwardfailure",
    "forwardagent",
    "forwardx11",
    "forwardx11trusted",
    "globalknownhostsfile",
    "gssapiauthentication",
    "gssapidelegatecredentials",
    "hashknownhosts",
    "host",
    "hostkeyalias",
    "hostname",
    "identitiesonly",
    "identityagent",
    "identityfile",
    "kbdinteractiveauthentication",
    "kexalgorithms",
    "localforward",
    "loglevel",
    "macs",
    "passwordauthentication",
    "port",
    "remotecommand",
    "remoteforward",
    "requesttty",
    "sendenv",
    "serveralivecountmax",
    "serveraliveinterval",
    "stricthostkeychecking",
    "tcpkeepalive",
    "updatehostkeys",
    "usekeychain",
    "user",
    "userknownhostsfile",
    "visualhostkey",
];

type Settings = BTreeMap<String, Vec<String>>;

#[derive(Clone)]
pub(super) struct SshConfig {
    pub address: SshAddress,
    file: Option<PathBuf>,
    settings: Settings,
    /// Changed settings that only OpenSSH understands.
    pub unusual: Vec<String>,
}

impl SshConfig {
    pub fn resolve(address: &SshAddress, file: Option<&Path>) -> Result<Self, ConnectError> {
        let (settings, defaults) = std::thread::scope(|scope| {
            let defaults = scope.spawn(|| query(address, Some("/dev/null".as_ref())));
            (query(address, file), defaults.join().ok().and_then(Result::ok).unwrap_or_default())
        });
        let settings = settings?;
        let names: BTreeSet<_> = settings.keys().chain(defaults.keys()).collect();
        let unusual = names
            .into_iter()
            .filter(|name| settings.get(*name) != defaults.get(*name))
            .filter(|name| !PLAIN_SETTINGS.contains(&name.as_str()))
            .cloned()
            .collect();
        Ok(Self { address: address.clone(), file: file.map(Path::to_owned), settings, unusual })
    }

    /// `ssh` with `options`, aimed at this host.
    pub fn command(&self, options: &[String]) -> Command {
        command(&self.address, self.file.as_deref(), options)
    }

    pub fn all(&self, name: &str) -> &[String] {
        self.settings.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn get(&self, name: &str) -> &str {
        self.all(name).first().map_or("", String::as_str)
    }

    pub fn port(&self) -> u16 {
        self.get("port").parse().unwrap_or(22)
    }

    pub fn connect_timeout(&self) -> u64 {
        self.get("connecttimeout").parse().ok().filter(|&seconds| seconds > 0).unwrap_or(10)
    }

    /// The algorithms that the list `name` allows, with `fastest` first if it is among them.
    pub fn preferring(&self, name: &str, fastest: &str) -> String {
        let mut allowed: Vec<_> = self.get(name).split(',').collect();
        allowed.sort_by_key(|algorithm| *algorithm != fastest);
        allowed.join(",")
    }

    pub fn names_an_agent(&self) -> bool {
        let is_in_the_environment = reach_base::env::all().any(|(name, _)| name == "SSH_AUTH_SOCK");
        match self.get("identityagent") {
            _ if !["", "no", "yes"].contains(&self.get("forwardagent")) => true,
            "" | "SSH_AUTH_SOCK" => is_in_the_environment,
            socket => socket != "none",
        }
    }

    pub fn identity_files(&self) -> Vec<PathBuf> {
        self.all("identityfile").iter().map(|path| expand_home(path)).collect()
    }

    /// A reason to leave this host to OpenSSH.
    pub fn doubt(&self) -> Option<String> {
        if let Some(name) = self.unusual.first() {
            return Some(format!("the ssh config sets {name}"));
        }
        // While libssh2 waits for a tunnel to a host that does not answer, it opens no other channel.
        if !self.get("localforward").is_empty() {
            return Some("the ssh config sets localforward".to_owned());
        }
        for key in self.identity_files() {
            if key.to_string_lossy().contains(['%', '$']) {
                return Some(format!("only OpenSSH can expand {}", key.display()));
            }
            if with_suffix(&key, "-cert.pub").exists() {
                return Some(format!("{} has a certificate", key.display()));
            }
            if std::fs::read(with_suffix(&key, ".pub")).is_ok_and(|text| text.starts_with(b"sk-")) {
                return Some(format!("{} is a FIDO key", key.display()));
            }
        }
        None
    }
}

pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// ssh takes `~` from the account database, and ignores HOME.
pub(super) fn expand_home(path: &str) -> PathBuf {
    let account = nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten();
    match path.strip_prefix("~/").or(path.strip_prefix("%d/")).zip(account) {
        Some((rest, account)) => account.dir.join(rest),
        None => path.into(),
    }
}

fn command(address: &SshAddress, file: Option<&Path>, options: &[String]) -> Command {
    let mut command = Command::new("ssh");
    if let Some(file) = file {
        command.arg("-F").arg(file);
    }
    if let Some(user) = &address.user {
        command.args(["-l", user]);
    }
    if let Some(port) = address.port {
        command.args(["-p", &port.to_string()]);
    }
    command.args(options).args(["--", &address.host]).stdin(Stdio::null());
    command
}

fn query(address: &SshAddress, file: Option<&Path>) -> Result<Settings, ConnectError> {
    let unusable =
        |detail: &str| ConnectError::new(ConnectErrorKind::Config, &address.to_string(), detail);
    let output = command(address, file, &["-G".to_owned()]).output().map_err(|error| {
        unusable(&format!("cannot run ssh: {error}"))
            .with_hint("install the OpenSSH client, which reach uses to read your ssh config")
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(unusable(said.lines().next().unwrap_or_default())
            .with_hint("correct your ssh config, or the file that REACH_SSH_CONFIG names"));
    }
    let mut settings = Settings::new();
    for (name, value) in
        String::from_utf8_lossy(&output.stdout).lines().filter_map(|line| line.split_once(' '))
    {
        settings.entry(name.to_owned()).or_default().push(value.to_owned());
    }
    Ok(settings)
}
