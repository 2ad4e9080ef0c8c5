//! The back end for any command that gives a `sh` on its standard streams.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Channel, Dialer, Link, NotReady, OpenError, process};
use crate::shell::is_variable_name;
use crate::{ConnectError, ConnectErrorKind};

/// What any login has. These stay when a launcher hands its environment down.
const BASIC_VARIABLES: &[&str] =
    &["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "PWD", "SHELL", "TMPDIR", "USER"];
/// These hand their environment to the target, where /proc shows it, and need none themselves.
const ENTERERS: &[&str] = &[
    "bwrap", "chroot", "firejail", "nsenter", "proot", "runuser", "schroot", "setpriv", "su",
    "unshare",
];
/// What may come before one of those, and needs none either.
const PREFIXES: &[&str] = &["doas", "env", "sudo"];
const SHELLS: &[&str] = &["sh", "ash", "bash", "dash"];

#[derive(Clone)]
pub(crate) struct Via {
    pub argv: Vec<String>,
    /// Engines and kubectl find their daemon and their login through the environment.
    needs_environment: bool,
    starts_at_home: bool,
}

impl Via {
    /// `-i` keeps stdin open. `-t` is left out, since a terminal would merge and alter the streams.
    pub fn docker(container: &str) -> Self {
        Self::custom(&["docker", "exec", "-i", container, "sh"].map(str::to_owned))
    }

    pub fn podman(container: &str) -> Self {
        Self::custom(&["podman", "exec", "-i", container, "sh"].map(str::to_owned))
    }

    pub fn custom(words: &[String]) -> Self {
        let mut argv = words.to_vec();
        let names: Vec<_> = words.iter().filter_map(|word| word.rsplit('/').next()).collect();
        if !names.last().is_some_and(|name| SHELLS.contains(name)) {
            argv.push("sh".to_owned());
        }
        // Its detach keys are on by default, and a binary file may contain them.
        let podman = names.iter().position(|name| name.starts_with("podman"));
        let exec =
            podman.and_then(|at| Some(at + words[at..].iter().position(|word| word == "exec")?));
        if let Some(exec) =
            exec.filter(|_| !words.iter().any(|word| word.starts_with("--detach-keys")))
        {
            argv.insert(exec + 1, "--detach-keys=".to_owned());
        }
        let is_before =
            |name: &&&str| PREFIXES.contains(name) || name.starts_with('-') || name.contains('=');
        let enters =
            names.iter().find(|name| !is_before(name)).is_some_and(|name| ENTERERS.contains(name));
        Self { argv, needs_environment: !enters, starts_at_home: false }
    }

    pub fn local() -> Self {
        Self { argv: vec!["/bin/sh".to_owned()], needs_environment: false, starts_at_home: true }
    }

    pub fn command(&self) -> Command {
        self.command_for(&self.argv)
    }

    /// `words` are this launcher's, with some added.
    pub fn command_for(&self, words: &[String]) -> Command {
        let mut command = Command::new(words.first().map_or("", String::as_str));
        command.args(words.iter().skip(1)).env_clear();
        let mut local_names = OsString::new();
        for (name, value) in reach_base::env::all() {
            let is_ours =
                [b"KIMI_".as_slice(), b"REACH_"].iter().any(|p| name.as_bytes().starts_with(p));
            if BASIC_VARIABLES.iter().any(|basic| name == basic) {
                command.env(name, value);
            } else if self.needs_environment && !is_ours && is_variable_name(name.as_bytes()) {
                local_names.extend([name.as_os_str(), " ".as_ref()]);
                command.env(name, value);
            }
        }
        // If this arrives, so did the rest, and the remote script unsets them all.
        command.env("REACH_LOCAL_VARIABLES", local_names);
        if self.starts_at_home {
            command.current_dir(
                std::env::home_dir().filter(|home| home.is_dir()).unwrap_or("/".into()),
            );
        }
        command
    }

    pub fn name(&self) -> String {
        name_of(&self.argv)
    }
}

fn name_of(launcher: &[String]) -> String {
    format!("`{}`", crate::text::one_line(&launcher.join(" ")))
}

/// Why a launcher gave no worker.
pub(crate) fn explain_launcher(launcher: &[String], not_ready: &NotReady) -> ConnectError {
    let (name, said) = (name_of(launcher), crate::text::last_line(&not_ready.noise));
    let words: Vec<_> = said.split(|c: char| !c.is_alphanumeric() && c != '.').collect();
    // A shell that cannot find the launcher starts its complaint with its own name.
    let names_sh = words.iter().skip(1).any(|word| *word == "sh");
    let failed = |detail: &str| ConnectError::new(ConnectErrorKind::Other, &name, detail);
    if not_ready.timed_out {
        failed(&format!("it did not start a shell in time. {said}"))
            .with_hint("run that command by hand, to see what it waits for")
    } else if names_sh {
        super::no_shell(&name, not_ready)
    } else {
        failed(&said).with_hint(
            "the --via command must start `sh` without asking anything, and keep stdin open (`-i`)",
        )
    }
}

impl Dialer for Via {
    fn dial(&self, _may_prompt: bool) -> Result<Arc<dyn Link>, ConnectError> {
        Ok(Arc::new(ViaLink { via: self.clone(), alive: AtomicBool::new(true) }))
    }
}

/// There is no connection to share, so this only groups channels that would fail together.
struct ViaLink {
    via: Via,
    alive: AtomicBool,
}

impl Link for ViaLink {
    fn open(&self) -> Result<Channel, OpenError> {
        process::spawn_from_a_lasting_thread(self.via.command()).map_err(|error| {
            let error =
                ConnectError::new(ConnectErrorKind::Other, &self.via.name(), &error.to_string());
            OpenError::Failed(
                error
                    .with_hint(format!("check that {} is installed and on PATH", self.via.argv[0])),
            )
        })
    }

    fn explain(&self, not_ready: &NotReady) -> OpenError {
        OpenError::Failed(explain_launcher(&self.via.argv, not_ready))
    }

    fn is_alive(&self) -> bool {
        self.alive.load(Ordering::Relaxed)
    }

    fn close(&self) {
        self.alive.store(false, Ordering::Relaxed);
    }

    fn lost_a_channel(&self) {
        self.close();
    }

    fn is_via(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sh_is_appended_unless_the_launcher_ends_in_a_shell() {
        let custom = |line| Via::custom(&shlex::split(line).unwrap()).argv.join(" ");
        assert_eq!(Via::docker("web").argv.join(" "), "docker exec -i web sh");
        assert_eq!(Via::podman("dash").argv.join(" "), "podman exec --detach-keys= -i dash sh");
        assert_eq!(
            custom("sudo podman container exec -i a"),
            "sudo podman container exec --detach-keys= -i a sh"
        );
        assert_eq!(custom("podman exec --detach-keys=x a"), "podman exec --detach-keys=x a sh");
        assert_eq!(custom("kubectl exec -i pod --"), "kubectl exec -i pod -- sh");
        assert_eq!(custom("chroot /jail /bin/sh"), "chroot /jail /bin/sh");
    }

    #[test]
    fn a_launcher_that_hands_its_environment_down_gets_only_the_basic_one() {
        let gets_more = |line| {
            let command = Via::custom(&shlex::split(line).unwrap()).command();
            command.get_envs().any(|(name, _)| name == "CARGO_MANIFEST_DIR")
        };
        assert!(gets_more("kubectl exec -i pod -- chroot /host"));
        assert!(!gets_more("nsenter -t 1 -a") && !gets_more("sudo -E /usr/sbin/chroot /jail"));
    }
}
