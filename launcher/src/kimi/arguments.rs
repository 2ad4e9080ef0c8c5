//! Kimi's command line: what it asks for, what must be refused, and which paths are this machine's.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use reach_base::Error;

use super::Front;
use crate::Files;

const SESSION_OPTIONS: [&str; 4] = ["-S", "--session", "-r", "--resume"];
/// Kimi reads these itself, on this machine.
const READ_OPTIONS: [&str; 2] = ["--skills-dir", "--agent-file"];
const OUTPUT_OPTIONS: [&str; 2] = ["-o", "--output"];
const OTHER_OPTIONS_WITH_A_VALUE: [&str; 9] = [
    "-m",
    "--model",
    "-p",
    "--prompt",
    "--output-format",
    "--agent",
    "--add-dir",
    "--cwd",
    "--host",
];
const REACHS_OPTIONS: [&str; 11] = [
    "--files",
    "--secrets",
    "--guard",
    "--transport",
    "--via",
    "--allow-path",
    "--allow-force-push",
    "--reconnect",
    "--forward",
    "--forward-agent",
    "--env",
];

/// Which stored conversation a command line is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Conversation {
    #[default]
    New,
    Newest,
    Named(OsString),
}

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// For Kimi, which runs in another folder than the one that the user typed them in.
    pub args: Vec<OsString>,
    /// Without a target, always the terminal, since reach has no part in the others then.
    pub front: Front,
    pub(crate) local_paths: Vec<PathBuf>,
    pub(crate) conversation: Conversation,
    options: Vec<String>,
}

pub(crate) fn refusal(word: &str, reason: &str, hint: &str) -> Error {
    Error::usage(format!("`kimi {word}` is refused: {reason}")).with_hint(hint)
}

impl Invocation {
    pub fn read(args: &[OsString], files: Files) -> Result<Self, Error> {
        let mut invocation = Self::default();
        let mut subcommand = None;
        let mut args = args.iter().peekable();
        while let Some(arg) = args.next() {
            let word = arg.to_string_lossy();
            if !word.starts_with('-') {
                match subcommand.as_deref() {
                    None => invocation.subcommand(&word, files)?,
                    Some("export" | "fork") => {
                        invocation.conversation = Conversation::Named(arg.clone())
                    }
                    Some(_) => {}
                }
                subcommand.get_or_insert(word);
                invocation.args.push(arg.clone());
                continue;
            }
            let name = word.split('=').next().unwrap_or_default();
            let attached = arg.as_bytes().get(name.len() + 1..).map(OsStr::from_bytes);
            let value = match attached {
                None if takes_a_value(name) => args
                    .next_if(|value| !value.as_bytes().starts_with(b"-"))
                    .map(OsString::as_os_str),
                attached => attached,
            };
            invocation.option(name, value)?;
            match value.and_then(|value| invocation.local_path(name, value, files)) {
                Some(path) => invocation.args.extend([name.into(), path.into()]),
                None => {
                    invocation.args.push(arg.clone());
                    invocation.args.extend(value.filter(|_| attached.is_none()).map(Into::into));
                }
            }
        }
        Ok(invocation)
    }

    pub(crate) fn has_option(&self, name: &str) -> bool {
        self.options.iter().any(|option| option == name)
    }

    fn subcommand(&mut self, word: &str, files: Files) -> Result<(), Error> {
        let refuse = |reason, hint: &str| Err(refusal(word, reason, hint));
        match word {
            _ if word.contains([':', '@']) => {
                let hint = format!("put it first, as in `reach {word} kimi`");
                return refuse("that looks like a target", &hint);
            }
            "upgrade" | "update" => {
                return refuse("it would replace the patched Kimi", "run `reach install kimi`");
            }
            _ if files == Files::Local => {}
            "server" | "rc" | "remote" => {
                return refuse("reach serves a target only on loopback", "use `kimi web`");
            }
            "acp" => self.front = Front::Acp,
            "web" => self.front = Front::Web,
            "export" | "fork" | "session" => self.conversation = Conversation::Newest,
            _ => {}
        }
        if self.front != Front::Terminal {
            self.conversation = Conversation::New;
        }
        Ok(())
    }

    fn option(&mut self, name: &str, value: Option<&OsStr>) -> Result<(), Error> {
        if REACHS_OPTIONS.contains(&name) {
            let hint = "put it before `kimi`, as in `reach web:/srv/app --files target kimi`";
            return Err(refusal(name, "that option is reach's", hint));
        }
        let is_loopback = |host| ["127.0.0.1", "localhost", "::1"].iter().any(|it| host == *it);
        let opens_the_server = match name {
            "--host" => !value.is_some_and(is_loopback),
            "--dangerous-bypass-auth" | "--debug-endpoints" | "--rc" | "--remote-control" => true,
            _ => false,
        };
        if self.front == Front::Web && opens_the_server {
            let reason =
                "with a target, the server stays on loopback, behind its token and reach's checks";
            return Err(refusal(&format!("web {name}"), reason, "leave that option out"));
        }
        match (name, value) {
            // It asks for a login on the terminal, and serves nobody.
            ("--login", _) if self.front == Front::Acp => self.front = Front::Terminal,
            _ if self.front != Front::Terminal => {}
            ("-c" | "-C" | "--continue", _) => self.conversation = Conversation::Newest,
            _ if SESSION_OPTIONS.contains(&name) => {
                self.conversation =
                    value.map_or(Conversation::Newest, |id| Conversation::Named(id.into()));
            }
            _ => {}
        }
        self.options.push(name.to_owned());
        Ok(())
    }

    fn local_path(&mut self, option: &str, value: &OsStr, files: Files) -> Option<PathBuf> {
        let is_read = READ_OPTIONS.contains(&option);
        if files == Files::Local || !is_read && !OUTPUT_OPTIONS.contains(&option) {
            return None;
        }
        let path = match Path::new(value).strip_prefix("~") {
            Ok(rest) => std::env::home_dir()?.join(rest),
            Err(_) => std::path::absolute(value).ok()?,
        };
        let path = reach_base::paths::normalize(&path);
        self.local_paths.extend(is_read.then(|| path.clone()));
        Some(path)
    }
}

fn takes_a_value(option: &str) -> bool {
    [&SESSION_OPTIONS[..], &READ_OPTIONS, &OUTPUT_OPTIONS, &OTHER_OPTIONS_WITH_A_VALUE]
        .iter()
        .any(|options| options.contains(&option))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(line: &str, files: Files) -> Result<Invocation, Error> {
        Invocation::read(&line.split(' ').map(Into::into).collect::<Vec<_>>(), files)
    }

    #[test]
    fn only_a_subcommand_counts_and_not_a_value() {
        for line in [
            "--model=k2 rc",
            "update",
            "--files target",
            "web:/srv",
            "web --host",
            "web --host=0.0.0.0",
            "web --port 1 --dangerous-bypass-auth",
            "web --rc",
        ] {
            assert!(read(line, Files::Deny).is_err(), "{line}");
        }
        for (line, front) in [
            ("-y acp", Front::Acp),
            ("-S -y acp", Front::Acp),
            ("acp --login", Front::Terminal),
            ("-m k2 web --port 1 --host 127.0.0.1", Front::Web),
            ("-p web", Front::Terminal),
            ("export web", Front::Terminal),
        ] {
            let invocation = read(line, Files::Deny).unwrap();
            assert_eq!(
                (invocation.front, invocation.args.join(" ".as_ref())),
                (front, line.into())
            );
        }
        assert_eq!(read("web --host", Files::Local).unwrap().front, Front::Terminal);
    }

    #[test]
    fn paths_are_made_absolute_on_this_machine() {
        let here = std::env::current_dir().unwrap();
        let invocation = read("--skills-dir=a --agent-file /b --add-dir c", Files::Target).unwrap();
        assert_eq!(invocation.local_paths, [here.join("a"), "/b".into()]);
        let expected = format!("--skills-dir {}/a --agent-file /b --add-dir c", here.display());
        assert_eq!(invocation.args.join(" ".as_ref()), OsString::from(expected));
    }
}
