//! `shell`.

use std::io::IsTerminal;
use std::os::unix::ffi::OsStrExt;

use anyhow::Result;
use reach_base::env::{SHELL, TERM};
use reach_base::shell::quote;
use reach_base::text::last_line;
use reach_broker::{Executor, exit_status, hinted};
use reach_launcher::supervise;
use reach_transport::{Job, interactive, random_token, run_on_own_terminal};

use crate::output::note;
use crate::place::{Place, Stay, refuse_an_agent};

pub fn run(place: &Place) -> Result<u8> {
    refuse_an_agent()?;
    place.announce();
    if let Some(confinement) = place.settings.confinement().filter(|it| !it.has_exceptions()) {
        note(format!("--guard {} does not apply to your own shell", confinement.name()));
    }
    let open = place.through_openssh().open(Stay::Shell)?;
    let executor = &open.executor;
    let Some(target) = &place.target else {
        let shell = SHELL.path().unwrap_or_else(reach_broker::local::shell);
        return supervise(
            std::process::Command::new(shell).envs(executor.setup().env.iter().cloned()),
        );
    };
    let (script, socket) = (send_script(executor)?, executor.machine().control_socket());
    let options = place.login_options(Stay::Shell);
    let mut command = interactive(&target.address, &options, socket.as_deref(), &script)?;
    match socket.is_some() && std::io::stdin().is_terminal() {
        true => Ok(exit_status(run_on_own_terminal(command)?)),
        false => supervise(&mut command),
    }
}

/// In a file, no value shows in a list of processes, and no login shell has to quote anything.
fn send_script(executor: &Executor) -> Result<String> {
    let facts = &executor.info().facts;
    let terminal = TERM.text().map(|kind| (TERM.name.to_owned(), kind));
    let mut script = Vec::new();
    for (name, value) in terminal.iter().chain(&executor.setup().env) {
        script
            .extend([b"export ", name.as_bytes(), b"=", &quote(value.as_bytes()), b"\n"].concat());
    }
    let [workspace, shell] =
        [&facts.workspace, &facts.shell].map(|it| quote(it.as_os_str().as_bytes()));
    let opening = [b"workspace=", &workspace[..], b" fallback=", &shell, b"\nexports() {\n:\n"];
    let script =
        [&opening.concat()[..], &script, b"}\n", include_bytes!("shell/enter.sh")].concat();
    let name = format!("reach-shell-{}", random_token());
    let job = Job::script(include_str!("shell/receive.sh"), [&name], "/");
    let sent = executor.machine().capture(&job, Some(&script))?;
    let path = String::from_utf8_lossy(&sent.stdout).into_owned();
    // The path goes onto a command line, and the target has no say in that.
    let is_plain = path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-".contains(&byte));
    match sent.finished.status == 0 && is_plain && path.starts_with('/') && path.ends_with(&name) {
        true => Ok(path),
        false => Err(hinted(
            format!("cannot write a temp file on the target: {}", last_line(&sent.stderr)),
            "free some space in its /tmp",
        )),
    }
}
