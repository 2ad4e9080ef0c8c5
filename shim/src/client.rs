//! The `reach-shim` program.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;

use reach_base::env::{self, Variable};
use reach_base::{REFUSED, TRANSPORT_FAILURE};
use reach_broker::{local, wire};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{Pid, getppid};

use crate::protocol::{Kind, ShellReply, ShellRequest};
use crate::{COMPILE_CACHE, SERVER_FLAG, claude};

/// What Kimi sets for its commands. Nothing else of this machine's environment travels.
const TRAVELLING_VARIABLES: [Variable; 4] =
    [env::REACH_CONVERSATION, env::GIT_TERMINAL_PROMPT, env::NO_COLOR, env::TERM];
const PARENT_CHECK_INTERVAL: Timespec = Timespec { tv_sec: 0, tv_nsec: 250_000_000 };

/// Returns the exit status.
pub fn main() -> u8 {
    let parent = getppid();
    let (status, message) = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [flag, line] if flag == "-c" => run(&request(Kind::Line, line), parent),
        [text] if env::CLAUDE_CODE_SHELL_PREFIX.is_set() => match is_the_users_own(text) {
            true => run_here(text),
            false => run(&request(Kind::ClaudeEnvelope, text), parent),
        },
        // The rest is the server's own command line, for Kimi to show.
        [flag, key, ..] if flag == SERVER_FLAG => run(&request(Kind::Server, key), parent),
        _ => (
            REFUSED,
            "reach-shim: only `-c COMMAND` is supported, so nothing ran\n\
             hint: for an interactive shell on the target, use ssh\n"
                .to_owned(),
        ),
    };
    let _ = io::stderr().write_all(message.as_bytes());
    status
}

/// Claude Code puts its prefix before hooks and MCP servers too. Whatever does not bear all their
/// marks is taken for the model's, and so never runs here.
fn is_the_users_own(text: &OsStr) -> bool {
    env::CLAUDE_PROJECT_DIR.is_set()
        && env::AI_AGENT.text().is_some_and(|agent| agent.ends_with("_harness"))
        && !text.to_string_lossy().contains(claude::SIGN)
}

fn run_here(text: &OsStr) -> (u8, String) {
    let error = Command::new("/bin/sh")
        .arg("-c")
        .arg(text)
        .env_remove(env::CLAUDE_CODE_SHELL_PREFIX)
        .exec();
    (REFUSED, format!("reach-shim: cannot start /bin/sh: {error}\n"))
}

fn request(kind: Kind, line: &OsStr) -> ShellRequest {
    let env = TRAVELLING_VARIABLES
        .iter()
        .filter_map(|variable| Some((variable.name.to_owned(), variable.text()?)));
    let session = env::CLAUDE_CODE_SESSION_ID.text().filter(|_| kind == Kind::ClaudeEnvelope);
    let env = env.chain(session.map(|id| (env::REACH_CONVERSATION.name.to_owned(), id)));
    let cwd = std::env::current_dir().unwrap_or_default().into();
    ShellRequest { line: line.to_owned(), kind, cwd, env: env.collect() }
}

fn run(request: &ShellRequest, parent: Option<Pid>) -> (u8, String) {
    let failure = |problem: String| {
        let hint =
            "the operator has to start the agent again, as with `reach TARGET kimi --continue`";
        (TRANSPORT_FAILURE, format!("reach-shim: {problem}\nhint: {hint}\n"))
    };
    match submit(request) {
        Err(error) => failure(format!("cannot talk to reach ({error}). The command did not run")),
        Ok(socket) => await_exit(&socket, parent).unwrap_or_else(|_| {
            failure(
                "reach ended. The command may have run, in whole or in part, and was not repeated"
                    .to_owned(),
            )
        }),
    }
}

fn submit(request: &ShellRequest) -> io::Result<UnixStream> {
    let path = env::REACH_SOCKET
        .value()
        .ok_or_else(|| io::Error::other("it did not start this program"))?;
    let socket = UnixStream::connect(path)?;
    let (stdout, stderr, stdin) = (io::stdout(), io::stderr(), io::stdin());
    let mut streams = vec![stdout.as_fd(), stderr.as_fd()];
    streams.extend((request.kind == Kind::Server).then(|| stdin.as_fd()));
    wire::send(&socket, request, &streams)?;
    Ok(socket)
}

/// However this process ends, its socket closes, and that cancels the command.
fn await_exit(socket: &UnixStream, parent: Option<Pid>) -> io::Result<(u8, String)> {
    loop {
        let polled = rustix::event::poll(
            &mut [PollFd::new(socket, PollFlags::IN)],
            Some(&PARENT_CHECK_INTERVAL),
        );
        if polled.unwrap_or(0) == 0 {
            // A Kimi that is killed sends no signal.
            if getppid() != parent {
                return Ok((TRANSPORT_FAILURE, String::new()));
            }
            continue;
        }
        let (reply, outputs) = wire::receive(socket)?;
        match reply {
            ShellReply::Exit { status, message } => return Ok((status, message)),
            ShellReply::Spawn(job) => {
                let finished = local::run_in_place(&job, |command| {
                    hide_what_is_for_kimi(command);
                    // These lead to this process's own, perhaps through a mask.
                    if let Ok([stdout, stderr]) = <[_; 2]>::try_from(outputs) {
                        command.stdout(stdout).stderr(stderr);
                    }
                });
                // The command's status matters more than its line in the log.
                if wire::send(socket, &finished, &[]).is_err() {
                    return Ok((finished.status, String::new()));
                }
            }
        }
    }
}

fn hide_what_is_for_kimi(command: &mut Command) {
    // Kimi sets SHELL to the shim, which `configure` and the like would then record and call.
    if env::SHELL.path().is_some_and(|shell| shell.ends_with("reach-shim")) {
        command.env(env::SHELL, local::shell());
    }
    if env::NODE_COMPILE_CACHE.path().is_some_and(|cache| cache.ends_with(COMPILE_CACHE)) {
        command.env_remove(env::NODE_COMPILE_CACHE);
    }
}
