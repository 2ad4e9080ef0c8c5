//! The command that gives a person a terminal on a target.

use std::path::Path;
use std::process::Command;

use crate::link::{ANY_HOST, Access, client_of};
use crate::{Address, ConnectError, Options, shell};

/// Runs the file `script`, which is on the target, with this process's terminal.
///
/// `socket` is the control socket of a login to share. The path of `script` must need no quoting,
/// since it may pass through any number of shells of any kind.
pub fn interactive(
    address: &Address,
    options: &Options,
    socket: Option<&Path>,
    script: &str,
) -> Result<Command, ConnectError> {
    let access = Access::new(address, options)?;
    let mut words = access.launcher().map_or_else(|| vec!["sh".to_owned()], with_a_terminal);
    words.push(script.to_owned());
    Ok(match (&access, socket) {
        (Access::Via(via), _) => via.command_for(&words),
        (Access::Ssh(ssh, _), socket) => {
            let mut command = socket.map_or_else(
                || ssh.for_a_person(),
                |socket| {
                    let mut client = client_of(socket);
                    client
                        .args(["-t", "-oLogLevel=ERROR"])
                        .args(ssh.client_options())
                        .arg(ANY_HOST);
                    client
                },
            );
            let line = shell::join_argv(&words);
            command.arg(format!("exec {}", String::from_utf8_lossy(&line)));
            command
        }
    })
}

/// Most launchers hand their own terminal down. These have to be asked for one.
fn with_a_terminal(mut words: Vec<String>) -> Vec<String> {
    let position = |names: &[&str]| {
        words.iter().position(|word| names.contains(&word.rsplit('/').next().unwrap_or(word)))
    };
    let engine = position(&["docker", "podman", "nerdctl", "kubectl", "oc"]);
    let before = engine.and(position(&["exec", "run"])).or(position(&["ssh"]));
    if let Some(before) = before.filter(|_| rustix::termios::isatty(std::io::stdin())) {
        words.retain(|word| word != "-T");
        words.insert((before + 1).min(words.len()), "-t".to_owned());
    }
    words
}
