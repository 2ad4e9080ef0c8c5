//! The background process of a session.

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use reach_launcher::{Layout, hinted, store};
use reach_shim::{Connection, Machine, session};
use reach_transport::{Address, ConnectError, Options};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use super::{Keeper, Record, Session, TICK, as_connect_error, path};

fn log_in(session: &Session, may_prompt: bool) -> Result<Connection> {
    let (settings, record) = (session.settings()?, session.record.clone());
    let ssh_config = record.ssh_config.clone();
    let options =
        Options { transport: settings.transport(), ssh_config, may_prompt, ..Options::default() };
    let connection = Connection::open(
        &record.target,
        options,
        record.guard_name.clone(),
        settings.guard_is_on(),
    )?;
    let hostname = connection.info().facts.hostname.clone();
    // ssh has host keys for this. A launcher follows whatever context is current.
    let is_ssh = matches!(record.target.address, Address::Ssh(_));
    if let Some(before) = record.hostname.as_ref().filter(|before| !is_ssh && **before != hostname)
    {
        return Err(hinted(
            format!(
                "session {} was on {before}, but its launcher now leads to {hostname}",
                session.name
            ),
            "if that is the machine you want, run `reach up` with its TARGET again",
        ));
    }
    Session::create(&session.layout, &session.name, Record { hostname: Some(hostname), ..record })?;
    Ok(connection)
}

/// The keeper's whole life. It logs in while it still has the terminal, and answers on stdout.
pub fn keep(layout: &Layout, name: &str, may_prompt: bool) -> Result<u8> {
    let answer = |answer: Result<&std::path::Path, ConnectError>| {
        writeln!(std::io::stdout(), "{}", serde_json::json!(answer))
    };
    let run = store::open_lock(&path(layout, name, "run"))?;
    run.lock()?;
    let publish = |socket: Option<PathBuf>| {
        let keeper = Keeper { pid: rustix::process::getpid().as_raw_pid(), socket };
        fs_err::write(path(layout, name, "run"), serde_json::json!(keeper).to_string())
    };
    publish(None)?;
    let start = || -> Result<_> {
        let session = Session::require(layout, name)?;
        let connection = Arc::new(log_in(&session, may_prompt)?);
        Ok((session::serve(connection.clone())?, connection, session.settings()?.idle_timeout()))
    };
    let ((server, usage), connection, idle_timeout) = match start() {
        Ok(running) => running,
        Err(error) => return Ok(answer(Err(as_connect_error(error))).map(|()| 1)?),
    };
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    rustix::process::setsid()?;
    publish(Some(server.path().to_owned()))?;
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
