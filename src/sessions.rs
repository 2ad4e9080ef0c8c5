//! Named sessions: their records in `$REACH_HOME/sessions`, and the process that keeps each.
//!
//! The keeper holds a lock on `NAME.run` for as long as it lives. So the lock, and never a file's
//! presence, says whether a session runs, and a crash leaves nothing that misleads.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reach_launcher::{Layout, hinted, store};
use reach_shim::session::{self, Client, Greeting};
use reach_shim::{Connection, Machine};
use reach_transport::{ConnectError, ConnectErrorKind, Options, Target, Transport};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::config::{Settings, settings_for};
use crate::output::Usage;

pub const DEFAULT_NAME: &str = "default";
const STOP_LIMIT: Duration = Duration::from_secs(8);
const TICK: Duration = Duration::from_millis(20);

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub target: Target,
    /// The flags that `up` was given.
    pub settings: Settings,
    pub ssh_config: Option<PathBuf>,
    /// Where `up` ran, since a launcher's command may be relative.
    pub directory: PathBuf,
    /// Stays the same across logins, so that a Kimi that outlives one still finds its guard.
    pub guard_name: String,
}

#[derive(Serialize, Deserialize)]
pub struct Keeper {
    pub pid: i32,
    /// `None` while it logs in.
    socket: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Session {
    layout: Layout,
    pub name: String,
    pub record: Record,
}

fn path(layout: &Layout, name: &str, extension: &str) -> PathBuf {
    layout.reach_home.join("sessions").join(format!("{name}.{extension}"))
}

/// The name from the command line, else from `REACH_SESSION`.
pub fn chosen_name(name: Option<&str>) -> Result<Option<String>> {
    let name = name
        .map(str::to_owned)
        .or(std::env::var("REACH_SESSION").ok().filter(|name| !name.is_empty()));
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && !name.starts_with(['.', '-'])
            && name.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c))
    };
    match name {
        Some(name) if !is_plain(&name) => Err(Usage(format!(
            "{name:?} cannot name a session\nhint: use letters, digits, `.`, `_` and `-`"
        ))
        .into()),
        name => Ok(name),
    }
}

impl Session {
    pub fn create(layout: &Layout, name: &str, record: Record) -> Result<Self> {
        store::save(&path(layout, name, "json"), &record)?;
        Ok(Self { layout: layout.clone(), name: name.to_owned(), record })
    }

    pub fn load(layout: &Layout, name: &str) -> Result<Option<Self>> {
        let record = store::load(&path(layout, name, "json"))?;
        Ok(record.map(|record| Self { layout: layout.clone(), name: name.to_owned(), record }))
    }

    pub fn require(layout: &Layout, name: &str) -> Result<Self> {
        let hint =
            format!("`reach status` lists them, and `reach up TARGET --name {name}` starts it");
        Self::load(layout, name)?
            .ok_or_else(|| hinted(format!("there is no session named {name}"), hint))
    }

    /// The session that a command without a target uses, if any.
    pub fn selected(layout: &Layout, name: Option<&str>) -> Result<Option<Self>> {
        match chosen_name(name)? {
            Some(name) => Self::require(layout, &name).map(Some),
            None => Self::load(layout, DEFAULT_NAME),
        }
    }

    pub fn names(layout: &Layout) -> Vec<String> {
        let entries =
            fs_err::read_dir(layout.reach_home.join("sessions")).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
            .collect();
        names.sort();
        names
    }

    /// A session whose login a command for `target` can share.
    pub fn running_for(
        layout: &Layout,
        target: &Target,
        transport: Option<Transport>,
    ) -> Option<Self> {
        Self::names(layout).iter().filter_map(|name| Self::load(layout, name).ok()?).find(
            |session| {
                let Record { settings, ssh_config, .. } = &session.record;
                (&session.record.target, ssh_config) == (target, &layout.ssh_config)
                    && transport.is_none_or(|transport| transport == settings.transport())
                    && session.keeper().is_some()
            },
        )
    }

    fn path(&self, extension: &str) -> PathBuf {
        path(&self.layout, &self.name, extension)
    }

    pub fn settings(&self) -> Result<Settings> {
        Ok(self
            .record
            .settings
            .clone()
            .over(settings_for(&self.layout, Some(&self.record.target))?))
    }

    fn last_keeper(&self) -> Option<Keeper> {
        serde_json::from_slice(&fs_err::read(self.path("run")).ok()?).ok()
    }

    fn is_kept(&self) -> bool {
        std::fs::File::open(self.path("run")).is_ok_and(|file| file.try_lock_shared().is_err())
    }

    pub fn keeper(&self) -> Option<Keeper> {
        self.last_keeper().filter(|_| self.is_kept())
    }

    pub fn greet(&self) -> Option<(Greeting, PathBuf)> {
        let socket = self.keeper()?.socket?;
        Some((session::greet(&socket).ok()?, socket))
    }

    pub fn attach(&self) -> Result<Client> {
        let session = self.clone();
        let revive = move || {
            // It may have been forgotten, or given other settings, since this process read it.
            let revived = Self::require(&session.layout, &session.name)
                .and_then(|session| session.ensure_running(false));
            revived.map_err(as_connect_error)
        };
        Client::attach(self.ensure_running(true)?, Box::new(revive))
            .context("cannot talk to the session")
    }

    /// Returns the socket. A keeper that does not answer, or is of another release, is replaced.
    pub fn ensure_running(&self, may_prompt: bool) -> Result<PathBuf> {
        // With its link down, a keeper reconnects by itself, but it could not prompt.
        let usable = || {
            self.greet()
                .filter(|(greeting, _)| greeting.is_connected || !may_prompt)
                .map(|(_, socket)| socket)
        };
        if let Some(socket) = usable() {
            return Ok(socket);
        }
        let _turn = store::lock(&self.path("lock"))?;
        if let Some(socket) = usable() {
            return Ok(socket);
        }
        self.stop_keeper()?;
        let mut keeper = Command::new(own_program()?);
        keeper.args(["__keep-session", &self.name]).args(may_prompt.then_some("--may-prompt"));
        keeper
            .env("REACH_HOME", &self.layout.reach_home)
            .stdin(Stdio::null())
            .stdout(Stdio::piped());
        keeper.current_dir(if self.record.directory.is_dir() {
            &self.record.directory
        } else {
            std::path::Path::new("/")
        });
        let mut keeper = keeper.spawn().context("cannot start the session's process")?;
        let answer =
            keeper.stdout.take().and_then(|stdout| BufReader::new(stdout).lines().next()?.ok());
        std::thread::spawn(move || keeper.wait());
        let answer: Result<PathBuf, ConnectError> = serde_json::from_str(
            &answer.context("the session's process ended before it had logged in")?,
        )?;
        Ok(answer?)
    }

    /// Says whether it was running.
    pub fn stop(&self) -> Result<bool> {
        let _turn = store::lock(&self.path("lock"))?;
        self.stop_keeper()
    }

    fn stop_keeper(&self) -> Result<bool> {
        let pid = self.keeper().and_then(|keeper| Pid::from_raw(keeper.pid));
        if let Some(pid) = pid {
            // CONT, in case it was stopped.
            let _ = (kill_process(pid, Signal::TERM), kill_process(pid, Signal::CONT));
            let started = Instant::now();
            while self.is_kept() {
                if started.elapsed() > STOP_LIMIT {
                    kill_process(pid, Signal::KILL)?;
                }
                std::thread::sleep(TICK);
            }
        }
        if let Some(socket) = self.last_keeper().and_then(|keeper| keeper.socket) {
            let _ = (fs_err::remove_file(&socket), socket.parent().map(fs_err::remove_dir));
        }
        let _ = fs_err::remove_file(self.path("run"));
        Ok(pid.is_some())
    }

    pub fn forget(layout: &Layout, name: &str) -> Result<()> {
        let _ = fs_err::remove_file(path(layout, name, "lock"));
        Ok(fs_err::remove_file(path(layout, name, "json"))?)
    }
}

/// This program's path, also after an upgrade has replaced the file.
fn own_program() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    Ok(program
        .to_str()
        .and_then(|path| path.strip_suffix(" (deleted)"))
        .map_or(program.clone(), PathBuf::from))
}

fn as_connect_error(error: anyhow::Error) -> ConnectError {
    error.downcast().unwrap_or_else(|error| {
        let text = format!("{error:#}");
        let (message, hint) =
            text.split_once("\nhint: ").unwrap_or((&text, "`reach doctor` checks the set-up"));
        ConnectError {
            kind: ConnectErrorKind::Other,
            message: message.to_owned(),
            hint: hint.to_owned(),
        }
    })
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
    let log_in = || -> Result<_> {
        let session = Session::require(layout, name)?;
        let (settings, Record { target, ssh_config, guard_name, .. }) =
            (session.settings()?, session.record);
        let options = Options {
            transport: settings.transport(),
            ssh_config,
            may_prompt,
            ..Options::default()
        };
        let connection =
            Arc::new(Connection::open(&target, options, guard_name, settings.guard_is_on())?);
        Ok((session::serve(connection.clone())?, connection, settings.idle_timeout()))
    };
    let ((server, usage), connection, idle_timeout) = match log_in() {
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
