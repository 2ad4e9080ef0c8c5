//! The background process of a session.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use reach_transport::{Address, ConnectError};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::files::path;
use super::named::TICK;
use super::sharing::serve_with;
use super::{Keeper, Login, Prompting, Record, Session, Settings};
use crate::failure::as_connect_error;
use crate::{Connection, Folder, Machine, hinted, store};

fn log_in<S: Settings>(
    session: &Session<S>,
    login: &Login,
    prompting: Prompting,
) -> Result<Connection> {
    let record = session.record.clone();
    let (options, guard_name) = (session.options(login, prompting), record.guard_name.clone());
    let connection = Connection::open(&record.target, options, guard_name, login.arming)?;
    let hostname = connection.info().facts.hostname.clone();
    // ssh has host keys for this. A launcher follows whatever context is current.
    let is_ssh = matches!(record.target.address, Address::Ssh(_));
    if let Some(before) = record.hostname.as_ref().filter(|before| !is_ssh && **before != hostname)
    {
        return Err(hinted(
            format!(
                "session {} was on {before}, but its --via command now leads to {hostname}",
                session.name
            ),
            "if that is the machine you want, run `reach up` with its TARGET again",
        ));
    }
    Session::create(&session.folder, &session.name, Record { hostname: Some(hostname), ..record })?;
    Ok(connection)
}

/// The keeper's whole life. It logs in while it still has the terminal, and answers on stdout.
pub fn keep<S: Settings>(folder: &Folder, name: &str, prompting: Prompting) -> Result<u8> {
    let answer = |answer: Result<&std::path::Path, ConnectError>| {
        writeln!(std::io::stdout(), "{}", serde_json::json!(answer))
    };
    let run = store::open_lock(&path(folder, name, "run"))?;
    run.lock()?;
    let publish = |socket: Option<PathBuf>, forwards_agent| {
        let keeper = Keeper { pid: rustix::process::getpid().as_raw_pid(), socket, forwards_agent };
        fs_err::write(path(folder, name, "run"), serde_json::json!(keeper).to_string())
    };
    publish(None, false)?;
    let start = || -> Result<_> {
        let session = Session::<S>::require(folder, name)?;
        let login = session.record.settings.login(folder, &session.record.target)?;
        let connection = Arc::new(log_in(&session, &login, prompting)?);
        Ok((serve_with(connection.clone(), &login.forwards)?, connection, login.idle_timeout))
    };
    let ((server, usage), connection, idle_timeout) = match start() {
        Ok(running) => running,
        Err(error) => return Ok(answer(Err(as_connect_error(error))).map(|()| 1)?),
    };
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    rustix::process::setsid()?;
    publish(Some(server.path().to_owned()), connection.info().facts.has_agent)?;
    let null = fs_err::File::create("/dev/null")?;
    rustix::stdio::dup2_stderr(&null)?;
    let _ = answer(Ok(server.path()));
    rustix::stdio::dup2_stdout(&null)?;

    let (stop, is_stopped) = std::sync::mpsc::channel();
    std::thread::spawn(move || stop.send(signals.forever().next()));
    while let Some(left) = idle_timeout.checked_sub(usage.idle_for())
        && is_stopped.recv_timeout(left.max(TICK * 10)).is_err()
    {}
    drop(server);
    connection.close();
    Ok(0)
}
