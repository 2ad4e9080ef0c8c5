//! Named sessions: their records in `$REACH_HOME/sessions`, and starting and stopping them.
//!
//! The keeper holds a lock on `NAME.run` for as long as it lives. So the lock, and never a file's
//! presence, says whether a session runs, and a crash leaves nothing that misleads.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use reach_base::Error;
use reach_base::env::{REACH_HOME, REACH_SESSION};
use reach_transport::{ConnectError, Forward, Loan, Options, Target, Transport};
use rustix::process::{Pid, Signal, kill_process};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::failure::{Failure, refuse_a_lost_choice};
use super::files::{DEFAULT_NAME, all_sessions, path};
use super::{Client, Greeting, greet};
use crate::failure::as_connect_error;
use crate::{Arming, Folder, Machine, hinted, store};

const STOP_LIMIT: Duration = Duration::from_secs(8);
pub(super) const TICK: Duration = Duration::from_millis(20);

/// A program's own settings, which a session remembers.
pub trait Settings: Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// As remembered, without the config.
    fn transport(&self) -> Transport;
    /// With the config for that target applied.
    fn login(&self, folder: &Folder, target: &Target) -> Result<Login>;
}

pub struct Login {
    pub arming: Arming,
    pub idle_timeout: Duration,
    pub options: Options,
    pub forwards: Vec<Forward>,
}

/// Whether a login may ask on the terminal.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prompting {
    Allowed,
    Never,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record<S> {
    pub target: Target,
    /// The flags that `up` was given.
    pub settings: S,
    pub ssh_config: Option<PathBuf>,
    /// Where `up` ran, since a `--via` command may be relative.
    pub directory: PathBuf,
    /// Stays the same across logins, so that a launch that outlives one still finds its guard.
    pub guard_name: String,
    /// What the machine called itself. `None` until a login has worked.
    pub hostname: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Keeper {
    pub pid: i32,
    /// `None` while it logs in.
    pub(super) socket: Option<PathBuf>,
    #[serde(default)]
    pub(super) forwards_agent: bool,
}

#[derive(Clone)]
pub struct Session<S> {
    pub(super) folder: Folder,
    pub name: String,
    pub record: Record<S>,
}

/// The name from the command line, else from `REACH_SESSION`.
pub fn chosen_name(name: Option<&str>) -> Result<Option<String>> {
    let name = name.map(str::to_owned).or(REACH_SESSION.text().filter(|name| !name.is_empty()));
    let is_plain = |name: &str| {
        (1..=64).contains(&name.len())
            && !name.starts_with(['.', '-'])
            && name.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c))
    };
    match name {
        Some(name) if !is_plain(&name) => {
            Err(Error::usage(format!("{name:?} cannot name a session"))
                .with_hint("use letters, digits, `.`, `_` and `-`")
                .into())
        }
        name => Ok(name),
    }
}

impl<S: Settings> Session<S> {
    pub fn create(folder: &Folder, name: &str, record: Record<S>) -> Result<Self> {
        store::save(&path(folder, name, "json"), &record)?;
        Ok(Self { folder: folder.clone(), name: name.to_owned(), record })
    }

    /// Saves `record` and logs in. If that fails, the record from `before` is put back, and the
    /// failure is noted unless that has the same target.
    pub fn bring_up(
        folder: &Folder,
        name: &str,
        record: Record<S>,
        before: Option<Self>,
    ) -> Result<Self> {
        store::create_private_dir(&all_sessions(folder))?;
        let under_way = std::fs::File::open(all_sessions(folder))?;
        under_way.lock_shared()?;
        let session = Self::create(folder, name, record)?;
        let Err(error) = session.ensure_running(Prompting::Allowed) else {
            return Ok(session);
        };
        session.stop()?;
        if before.as_ref().is_none_or(|before| before.record.target != session.record.target) {
            Failure::note(folder, name, Some(session.record.target.to_string()))?;
        }
        match before {
            Some(before) => drop(Self::create(folder, name, before.record)?),
            None => Self::forget(folder, name)?,
        }
        Err(error)
    }

    pub fn load(folder: &Folder, name: &str) -> Result<Option<Self>> {
        let record = store::load(&path(folder, name, "json"))?;
        Ok(record.map(|record| Self { folder: folder.clone(), name: name.to_owned(), record }))
    }

    pub fn require(folder: &Folder, name: &str) -> Result<Self> {
        let hint =
            format!("`reach status` lists them, and `reach up TARGET --name {name}` starts it");
        Self::load(folder, name)?
            .ok_or_else(|| hinted(format!("there is no session named {name}"), hint))
    }

    /// The session that a command without a target uses, if any.
    pub fn selected(folder: &Folder, name: Option<&str>) -> Result<Option<Self>> {
        let chosen = chosen_name(name)?;
        let find = || {
            Failure::refuse(folder, chosen.as_deref().unwrap_or(DEFAULT_NAME))?;
            match &chosen {
                Some(name) => Self::require(folder, name).map(Some),
                None => Self::load(folder, DEFAULT_NAME),
            }
        };
        let mut session = find()?;
        if session.as_ref().is_some_and(|session| session.record.hostname.is_none()) {
            // `bring_up` may be logging in just now, and holds a lock until it has.
            std::fs::File::open(all_sessions(folder))?.lock()?;
            session = find()?;
        }
        match session {
            Some(Self { name, record: Record { hostname: None, target, .. }, .. }) => Err(hinted(
                format!("session {name} has never logged in to {target}"),
                format!(
                    "try again with `reach up --name {name}`, or remove it with `reach down {name} --forget`"
                ),
            )),
            None => refuse_a_lost_choice(folder, !Self::names(folder).is_empty()).map(|()| None),
            session => Ok(session),
        }
    }

    pub fn names(folder: &Folder) -> Vec<String> {
        let entries = fs_err::read_dir(all_sessions(folder)).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
            .collect();
        names.sort();
        names
    }

    /// A session whose login a command for `target` can share. Where a launcher leads depends on
    /// its caller's environment and directory, so only ssh qualifies.
    pub fn running_for(
        folder: &Folder,
        target: &Target,
        transport: Option<Transport>,
        forwards_agent: bool,
    ) -> Option<Self> {
        Self::names(folder).iter().filter_map(|name| Self::load(folder, name).ok()?).find(
            |session| {
                let Record { settings, ssh_config, .. } = &session.record;
                target.address.ssh().is_some()
                    && (&session.record.target, ssh_config) == (target, &folder.ssh_config)
                    && transport.is_none_or(|transport| transport == settings.transport())
                    && session.keeper().is_some()
                    && session.forwards_agent() == forwards_agent
            },
        )
    }

    /// A keeper goes by the settings that it started with.
    pub fn forwards_agent(&self) -> bool {
        let from_settings = || {
            let login = self.record.settings.login(&self.folder, &self.record.target);
            login.is_ok_and(|login| login.options.forwards_agent)
        };
        self.keeper().map_or_else(from_settings, |keeper| keeper.forwards_agent)
    }

    pub fn folder(&self) -> &Folder {
        &self.folder
    }

    fn path(&self, extension: &str) -> PathBuf {
        path(&self.folder, &self.name, extension)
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
        Some((greet(&socket).ok()?, socket))
    }

    pub(super) fn options(&self, login: &Login, prompting: Prompting) -> Options {
        Options {
            ssh_config: self.record.ssh_config.clone(),
            may_prompt: prompting == Prompting::Allowed,
            ..login.options.clone()
        }
    }

    /// A further login to the session's host, which may prompt.
    pub fn log_in_aside(&self) -> Result<Loan> {
        let login = self.record.settings.login(&self.folder, &self.record.target)?;
        let options = self.options(&login, Prompting::Allowed);
        Ok(Loan::log_in(&self.record.target.address, &options)?)
    }

    /// The client's jobs outlive a broken link for `reconnect`.
    pub fn attach(&self, reconnect: Duration) -> Result<Client> {
        let session = self.clone();
        let revive = move || {
            // It may have been forgotten, or given other settings, since this process read it.
            let revived = Self::require(&session.folder, &session.name)
                .and_then(|session| session.ensure_running(Prompting::Never));
            revived.map_err(as_connect_error)
        };
        let socket = self.ensure_running(Prompting::Allowed)?;
        let client = Client::attach_for(reconnect, socket, Box::new(revive))
            .context("cannot talk to the session")?;
        if self.record.target.address.ssh().is_some() && client.came_in_an_outage() {
            client.adopt(self.log_in_aside()?)?;
        }
        Ok(client)
    }

    /// Returns the socket. A keeper that does not answer, or is of another release, is replaced.
    ///
    /// The keeper is this program, which must answer `__keep-session NAME [--may-prompt]` with [`super::keep`].
    pub fn ensure_running(&self, prompting: Prompting) -> Result<PathBuf> {
        let may_prompt = prompting == Prompting::Allowed;
        // With its link down, a keeper reconnects by itself, but it could not prompt. One that is
        // in an outage has jobs to save, and is lent a login instead.
        let could_prompt = may_prompt && self.record.target.address.ssh().is_some();
        let usable = || {
            self.greet()
                .filter(|(greeting, _)| {
                    greeting.is_connected || greeting.outage.is_some() || !could_prompt
                })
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
        keeper.env(REACH_HOME, &self.folder.path).stdin(Stdio::null()).stdout(Stdio::piped());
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

    pub fn forget(folder: &Folder, name: &str) -> Result<()> {
        let _ = fs_err::remove_file(path(folder, name, "lock"));
        Ok(fs_err::remove_file(path(folder, name, "json"))?)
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
