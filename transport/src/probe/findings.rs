//! Reads the probe's output: the machine's description, and its login environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use crate::Facts;
use crate::scripts::quote_on_one_line;
use crate::shell::is_variable_name;

/// Variables that describe one shell or one connection, or that would change how `sh` itself works.
const NOT_CARRIED: &[&str] = &[
    "_",
    "BASHOPTS",
    "BASH_VERSINFO",
    "COLUMNS",
    "EUID",
    "IFS",
    "LINENO",
    "LINES",
    "OLDPWD",
    "OPTIND",
    "PPID",
    "PS1",
    "PS2",
    "PWD",
    "REACH_DUMP",
    "REACH_INTERACTIVE",
    "REACH_SHOW",
    "REACH_TOKEN",
    "SHELLOPTS",
    "SHLVL",
    "TERM",
    "UID",
];

type Environment<'a> = BTreeMap<&'a [u8], &'a [u8]>;

pub(crate) struct Findings {
    pub facts: Facts,
    /// Shell text that sets the login environment.
    pub prelude: Vec<u8>,
    pub has_agent: bool,
    /// The login shell is one whose start-up files the probe can read in another manner.
    pub has_start_up_files: bool,
    pub saw_interactive_shell: bool,
}

/// Adds to the facts that are `known` from the ssh config.
pub(crate) fn parse(output: &[u8], token: &str, known: &Facts) -> Option<Findings> {
    let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
    let described = sections(&fields, token, "facts").into_iter().next()?;
    let described: Vec<_> = described.iter().map(|field| String::from_utf8_lossy(field)).collect();
    let [workspace, hostname, os, arch, kernel, distribution, shell, home] = &described[..] else {
        return None;
    };
    let dumps: Vec<_> = sections(&fields, token, "env").into_iter().map(environment).collect();
    let nothing = Environment::new();
    let (plain, login) = (dumps.first().unwrap_or(&nothing), dumps.last().unwrap_or(&nothing));
    let tmpdir = login.get(&b"TMPDIR"[..]).map(|path| String::from_utf8_lossy(path).into_owned());
    let exported = sections(&fields, token, "raw").pop().unwrap_or_default();
    let functions = exported.iter().filter(|pair| pair.starts_with(b"BASH_FUNC_"));
    let facts = Facts {
        workspace: workspace.as_ref().into(),
        hostname: crate::text::one_line(hostname),
        os: crate::text::one_line(os),
        arch: crate::text::one_line(arch),
        kernel: crate::text::one_line(kernel),
        distribution: crate::text::one_line(distribution),
        shell: shell.as_ref().into(),
        home: if home.is_empty() { "/".into() } else { home.as_ref().into() },
        tmpdir: tmpdir.map(PathBuf::from).filter(|path| path.is_absolute()),
        functions: functions.map(|pair| OsString::from_vec(pair.to_vec())).collect(),
        ..known.clone()
    };
    // Below level 2, bash takes itself for sshd's child and reads .bashrc again.
    let mut prelude = b"unset CDPATH; export SHLVL=2; reach_shell=".to_vec();
    prelude.extend(quote_on_one_line(shell.as_bytes()));
    prelude.extend(exports(plain, login));
    prelude.push(b';');
    let says = |word: &str| fields.contains(&format!("{token}{word}").as_bytes());
    Some(Findings {
        facts,
        prelude,
        has_agent: plain.contains_key(&b"SSH_AUTH_SOCK"[..]),
        has_start_up_files: says("known-shell"),
        saw_interactive_shell: says("interactive"),
    })
}

/// The complete sections called `name`. Noise from start-up files lies between them.
fn sections<'a>(fields: &'a [&'a [u8]], token: &str, name: &str) -> Vec<&'a [&'a [u8]]> {
    let (start, end) = (format!("{token}{name}"), format!("{token}end"));
    let after_each_start = fields.split(|field| *field == start.as_bytes()).skip(1);
    after_each_start
        .filter_map(|rest| Some(&rest[..rest.iter().position(|field| *field == end.as_bytes())?]))
        .collect()
}

fn environment<'a>(fields: &[&'a [u8]]) -> Environment<'a> {
    let pairs = fields.iter().filter_map(|field| {
        let equals = memchr::memchr(b'=', field)?;
        Some((&field[..equals], &field[equals + 1..]))
    });
    let is_carried = |name: &[u8]| !NOT_CARRIED.iter().any(|other| other.as_bytes() == name);
    pairs.filter(|(name, _)| is_variable_name(name) && is_carried(name)).collect()
}

/// Exports what logging in changed. The rest, such as SSH_CONNECTION, each channel has by itself.
fn exports(plain: &Environment, login: &Environment) -> Vec<u8> {
    let mut text = Vec::new();
    for (&name, &value) in login.iter().filter(|(name, value)| plain.get(*name) != Some(value)) {
        let value = match (name, plain.get(name)) {
            // /etc/profile often replaces PATH, and would lose what a container image put there.
            (b"PATH", Some(before)) => {
                let mut folders: Vec<_> = value.split(|&byte| byte == b':').collect();
                for folder in before.split(|&byte| byte == b':') {
                    if !folders.contains(&folder) {
                        folders.push(folder);
                    }
                }
                folders.join(&b':')
            }
            _ => value.to_vec(),
        };
        text.extend([b"; export ", name, b"=", &quote_on_one_line(&value)].concat());
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_complete_environment_wins() {
        let output = "Tfacts\0/w\0h\0Linux\0x\0k\0\0/bin/bash\0/h\0Tend\0\
            \0Tenv\0PATH=/image:/bin\0SSH_CLIENT=1\0Tend\0\
            Welcome!\0Tenv\0PATH=/nvm:/bin\0SSH_CLIENT=1\0PWD=/h\0a b=c\0Tend\0\
            \0Tenv\0PATH=/cut";
        let Findings { facts, prelude, .. } =
            parse(output.as_bytes(), "T", &Facts::default()).unwrap();
        assert_eq!((facts.shell_name(), facts.workspace.to_str()), ("bash", Some("/w")));
        assert!(prelude.ends_with(b"'/bin/bash'; export PATH='/nvm:/bin:/image';"));
    }
}
