//! The first job on a connection, which learns the machine's facts and its login environment.

mod findings;

use std::time::Duration;
use std::{io, thread};

use crate::carrier::{Carrier, discarding};
use crate::{
    Cancel, ConnectError, ConnectErrorKind, Facts, Job, RunError, Shortfall, Streams, Terms,
};
use findings::Findings;

const PROBE: &str = include_str!("remote/probe.sh");
/// The time that the user's start-up files get to show their environment.
const LOGIN_LIMIT: Duration = Duration::from_secs(5);
const MOVED: &str =
    "echo 'the --via command now leads to another machine; restart reach' >&4; exit 125";

pub(crate) fn run(
    carrier: &Carrier,
    workspace: &str,
    known: &Facts,
) -> Result<Facts, ConnectError> {
    let mut found = ask(carrier, workspace, "as-is", known)?;
    if found.facts.workspace.as_os_str().is_empty() {
        let path = crate::text::one_line(if workspace.is_empty() { "~" } else { workspace });
        return Err(ConnectError::new(ConnectErrorKind::NoWorkspace, &path, ""));
    }
    if !found.saw_interactive_shell && !found.facts.login_timed_out && found.has_start_up_files {
        found = ask(carrier, workspace, "without-exec", known)?;
        if !found.saw_interactive_shell {
            found.facts.shortfalls.push(Shortfall::new(
                "the target's interactive shell ended inside its start-up files, so tools that they add may be missing",
                "make them skip `exec` and `exit` where there is no terminal, as with `[ -t 0 ] && exec tmux`",
            ));
        }
    }
    let recipe = &carrier.pool.recipe;
    found.facts.has_agent = recipe.has_agent;
    if recipe.has_agent && !found.has_agent {
        found.facts.shortfalls.push(Shortfall::new(
            "your ssh agent does not reach the target's commands",
            "that needs an ssh TARGET, a running agent, a server that allows it, and no --via command that drops SSH_AUTH_SOCK",
        ));
    }
    if recipe.launcher.is_some() {
        // It has no host key, and a change of kubectl's context would move it silently.
        let hostname = crate::shell::quote(found.facts.hostname.as_bytes());
        found.prelude.extend(
            [b"[ \"$(uname -n)\" = ", &hostname[..], b" ] || { ", MOVED.as_bytes(), b"; };"]
                .concat(),
        );
    }
    recipe.prelude.get_or_init(|| found.prelude);
    Ok(found.facts)
}

fn ask(
    carrier: &Carrier,
    workspace: &str,
    manner: &str,
    known: &Facts,
) -> Result<Findings, ConnectError> {
    let failed = |cause: &str| ConnectError::new(ConnectErrorKind::Other, &carrier.name, cause);
    let token = crate::random_token();
    let job = Job::script(PROBE, [workspace, &token, manner], ".");
    let (reader, writer) = io::pipe().map_err(|error| failed(&error.to_string()))?;
    let cancel = Cancel::default();
    let (output, ran) = thread::scope(|scope| {
        let output = scope.spawn(|| {
            // The limit starts with the first output, so that a slow connection does not count.
            let mut reader = io::BufReader::new(reader);
            let _ = io::BufRead::fill_buf(&mut reader);
            cancel.after(LOGIN_LIMIT, || crate::job::collect(reader))
        });
        let ran = discarding().and_then(|streams| {
            carrier.run(
                &job,
                Streams { stdout: writer.into(), ..streams },
                &cancel,
                Terms::default(),
            )
        });
        (output.join().unwrap_or_default(), ran)
    });
    match (findings::parse(&output, &token, known), ran) {
        (_, Err(RunError::NotStarted(error))) => Err(error),
        (_, Err(RunError::Lost(cause))) => Err(failed(&cause)),
        (None, _) => Err(ConnectError::new(ConnectErrorKind::NoShell, &carrier.name, "")),
        (Some(mut found), _) => {
            found.facts.login_timed_out = cancel.is_cancelled();
            Ok(found)
        }
    }
}
