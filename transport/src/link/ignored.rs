//! The ssh settings that say where or how commands run, and what reach makes of each.

use super::ssh_config::SshConfig;
use crate::forward::parse_port;
use crate::{Facts, Forward, Ignored, Shortfall};

/// Each with the values that mean "off", and what to use instead.
const NOT_FOLLOWED: &[(&str, &[&str], &str)] = &[
    ("RemoteCommand", &["none"], "if it leads into a container or to another user, use --via"),
    ("ForwardAgent", &["no"], "--forward-agent lets commands use your agent, the model's too"),
    ("SendEnv", SENT_BY_STOCK_CONFIGS, "use --env NAME for each variable"),
    ("RemoteForward", &[], "run `ssh -N` to this host beside reach"),
    ("DynamicForward", &[], "run `ssh -N` to this host beside reach, or use --forward PORT"),
    ("ForwardX11", &["no"], "run graphical programs with ssh itself"),
    ("RequestTTY", &["auto", "false", "no"], "`reach shell` gives you a terminal"),
    ("Tunnel", &["false", "no"], "run `ssh -N` to this host beside reach"),
    ("LocalCommand", &["none"], "run that command yourself, before reach"),
];

/// By Debian, Ubuntu, Fedora and macOS. Names that start with `LC_` count too.
const SENT_BY_STOCK_CONFIGS: &[&str] = &["LANG", "LANGUAGE", "XMODIFIERS", "COLORTERM", "NO_COLOR"];

pub(super) fn review(config: &SshConfig, forwards_agent: bool) -> Facts {
    let mut facts = Facts::default();
    for (setting, off, instead) in NOT_FOLLOWED {
        let is_moot = match *setting {
            "ForwardAgent" => forwards_agent,
            "LocalCommand" => config.get("permitlocalcommand") != "yes",
            _ => false,
        };
        let is_off = |value: &String| {
            is_moot
                || off.contains(&value.as_str())
                || *setting == "SendEnv" && value.starts_with("LC_")
        };
        let values = config.all(&setting.to_lowercase()).iter().filter(|value| !is_off(value));
        facts.ignore(setting, values.cloned().collect(), instead);
    }
    if forwards_agent && !config.names_an_agent() {
        let fix = "start one with `ssh-agent`, and load a key with `ssh-add`";
        facts.shortfalls.push(Shortfall::new("there is no ssh agent here to forward", fix));
    }
    let (mut to_sockets, mut from_outside) = (Vec::new(), Vec::new());
    for line in config.all("localforward") {
        match parse_forward(line) {
            Some((forward, address)) => {
                if !["", "localhost", "127.0.0.1", "::1"].contains(&address) {
                    from_outside.push(format!("the address {address}"));
                }
                facts.forwards.push(forward);
            }
            None => to_sockets.push(line.clone()),
        }
    }
    facts.ignore("LocalForward", to_sockets, "for a socket file, run `ssh -N` beside reach");
    facts.ignore("LocalForward", from_outside, "that port listens on loopback only");
    facts
}

impl Facts {
    fn ignore(&mut self, setting: &str, values: Vec<String>, instead: &str) {
        if !values.is_empty() {
            let (setting, instead) = (setting.to_owned(), instead.to_owned());
            self.ignored.push(Ignored { setting, values, instead });
        }
    }
}

/// `ssh -G` prints `8080 [db]:5432` or `[127.0.0.1]:8080 [db]:5432`. Also gives the address.
fn parse_forward(line: &str) -> Option<(Forward, &str)> {
    fn split(text: &str) -> Option<(&str, u16)> {
        match text.strip_prefix('[').and_then(|rest| rest.rsplit_once("]:")) {
            Some((host, port)) => Some((host, parse_port(port)?)),
            None => Some(("", parse_port(text)?)),
        }
    }
    let (near, far) = line.split_once(' ')?;
    let ((address, local), (host, port)) = (split(near)?, split(far)?);
    Some((Forward { local, host: host.to_owned(), port }, address))
}
