//! What happens to Kimi's file tools, and which of its own modes can work with a target.

use std::ffi::OsString;
use std::fmt;

use reach_base::Error;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Files {
    #[default]
    Deny,
    Target,
    /// Without a target, the tools are left alone.
    #[serde(skip_deserializing)]
    Local,
}

impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Deny => "deny",
            Self::Target => "target",
            Self::Local => "local",
        })
    }
}

const OPTIONS_WITH_A_VALUE: &[&str] = &[
    "-S",
    "--session",
    "-r",
    "--resume",
    "-m",
    "--model",
    "-p",
    "--prompt",
    "--output-format",
    "--skills-dir",
    "--agent",
    "--agent-file",
    "--add-dir",
];

/// [`accept_arguments`], with the error as text.
pub fn check_arguments(args: &[OsString], files: Files) -> Result<(), String> {
    accept_arguments(args, files).map_err(|error| error.to_string())
}

/// Says why Kimi must not be started with these arguments, if so.
pub fn accept_arguments(args: &[OsString], files: Files) -> Result<(), Error> {
    let mut args = args.iter().map(|arg| arg.to_string_lossy()).peekable();
    while let Some(arg) = args.next() {
        let refuse = |reason: &str, hint: &str| {
            Err(Error::usage(format!("`kimi {arg}` is refused: {reason}")).with_hint(hint))
        };
        let use_the_tui = "use Kimi's TUI or `-p`, whose commands reach routes";
        match arg.split('=').next().unwrap_or_default() {
            "--files" | "--guard" | "--transport" | "--via" | "--allow-path"
            | "--allow-force-push" | "--reconnect" | "--forward" | "--forward-agent" | "--env" => {
                return refuse(
                    "that option is reach's",
                    "put it before `kimi`, as in `reach web:/srv/app --files target kimi`",
                );
            }
            word if !word.starts_with('-') && word.contains([':', '@']) => {
                return refuse(
                    "that looks like a target",
                    &format!("put it first, as in `reach {arg} kimi`"),
                );
            }
            "upgrade" | "update" => {
                return refuse("it would replace the patched Kimi", "run `reach install kimi`");
            }
            "acp" if files != Files::Local => {
                return refuse(
                    "it may hand commands and files to the editor, on this machine",
                    use_the_tui,
                );
            }
            "web" | "server" | "rc" | "remote" if files != Files::Local => {
                return refuse(
                    "its terminal and its file browser would act on this machine",
                    use_the_tui,
                );
            }
            "--add-dir" if files == Files::Deny => {
                return refuse(
                    "it would show the model a folder of this machine",
                    "Bash reaches any folder on the target; `--allow-path` makes one undoable",
                );
            }
            _ if OPTIONS_WITH_A_VALUE.contains(&&*arg) => {
                drop(args.next_if(|value| !value.starts_with('-')))
            }
            name if !name.starts_with('-') => break,
            _ => {}
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_subcommand_is_refused_and_not_a_value() {
        let check = |line: &str, files| {
            check_arguments(&line.split(' ').map(Into::into).collect::<Vec<_>>(), files).is_ok()
        };
        for line in [
            "web",
            "-y acp",
            "-m k2 web --port 1",
            "--model=k2 rc",
            "-S -y acp",
            "--add-dir=/etc",
            "update",
            "--files target",
            "web:/srv",
        ] {
            assert!(!check(line, Files::Deny), "{line}");
        }
        for line in ["-p web", "--continue", "export web", "login"] {
            assert!(check(line, Files::Deny), "{line}");
        }
        assert!(check("web", Files::Local));
    }
}
