//! Named sessions: their records in `$REACH_HOME/sessions`, and the process that keeps each.
//!
//! The keeper holds a lock on `NAME.run` for as long as it lives. So the lock, and never a file's
//! presence, says whether a session runs, and a crash leaves nothing that misleads.

mod keeper;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reach_launcher::{Layout, hinted, store};
use reach_shim::session::{self, Client, Greeting};
use reach_transport::{Address, ConnectError, ConnectErrorKind, Target, Transport};
use rustix::process::{Pid, Signal, kill_process};
use serde::{Deserialize, Serialize};

use crate::config::{Settings, settings_for};
use crate::output::Usage;
pub use keeper::keep;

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
    /// What the machine called itself. `None` until a login has worked.
    pub hostname: Option<String>,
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
        let session = match chosen_name(name)? {
            Some(name) => Some(Self::require(layout, &name)?),
            None => Self::load(layout, DEFAULT_NAME)?,
        };
        match session {
            Some(Self { name, record: Record { hostname: None, target, .. }, .. }) => Err(hinted(
                format!("session {name} has never logged in to {target}"),
                format!(
                    "try again with `reach up --name {name}`, or remove it with `reach down {name} --forget`"
                ),
            )),
            session => Ok(session),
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

    /// A session whose login a command for `target` can share. Where a launcher leads depends on
    /// its caller's environment and directory, so only ssh qualifies.
    pub fn running_for(
        layout: &Layout,
        target: &Target,
        transport: Option<Transport>,
    ) -> Option<Self> {
        Self::names(layout).iter().filter_map(|name| Self::load(layout, name).ok()?).find(
            |session| {
                let Record { settings, ssh_config, .. } = &session.record;
                matches!(target.address, Address::Ssh(_))
                    && (&session.record.target, ssh_config) == (target, &layout.ssh_config)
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
        let could_prompt = may_prompt && matches!(self.record.target.address, Address::Ssh(_));
        let usable = || {
            self.greet()
                .filter(|(greeting, _)| greeting.is_connected || !could_prompt)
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
