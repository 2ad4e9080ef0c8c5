//! Turns a target, a session or neither into a machine and its settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use reach_guard::Policy;
use reach_launcher::{Files, Layout};
use reach_shim::log::Log;
use reach_shim::{Connection, Executor, Machine, ThisMachine};
use reach_transport::{Address, Facts, Target};

use crate::allowed_paths;
use crate::cli::Options;
use crate::config::{Settings, settings_for};
use crate::output::{Usage, note};
use crate::sessions::Session;

pub struct Place {
    pub layout: Layout,
    /// `None` is this machine.
    pub target: Option<Target>,
    pub session: Option<Session>,
    pub settings: Settings,
    /// Whether the command line itself gave the target.
    pub is_explicit: bool,
}

/// The target that the command line gives, if it does.
pub fn parse_target(text: Option<&str>, options: &Options) -> Result<Option<Target>> {
    let Some(launcher) = &options.via else { return Ok(text.map(str::parse).transpose()?) };
    let path = match text {
        Some(path) if path.starts_with(['/', '~', '.']) => Some(path.to_owned()),
        None => None,
        Some(other) => match other.parse() {
            Ok(Target { address: Address::Local, path }) => path,
            _ => {
                let problem = "with --via, the launcher alone chooses the machine, so TARGET can only be a path";
                return Err(Usage(format!("{problem}\nhint: write it as in `reach /srv/app --via 'kubectl exec -i POD --' kimi`")).into());
            }
        },
    };
    Ok(Some(Target::via(launcher, path)?))
}

impl Place {
    pub fn resolve(layout: &Layout, target: Option<&str>, options: &Options) -> Result<Self> {
        let given = parse_target(target, options)?;
        let session = match (&given, options.session.as_deref()) {
            (Some(_), Some(_)) => {
                return Err(Usage("give a TARGET or --session, and not both".to_owned()).into());
            }
            (Some(target), None) => Session::running_for(layout, target, options.transport),
            (None, name) => Session::selected(layout, name)?,
        };
        let target =
            given.clone().or(session.as_ref().map(|session| session.record.target.clone()));
        // A session that merely shares its login must not, say, turn the guard off.
        let of_session = session
            .as_ref()
            .filter(|_| given.is_none())
            .map(|session| session.record.settings.clone());
        let settings = Settings::from_flags(options)
            .over(of_session.unwrap_or_default())
            .over(settings_for(layout, target.as_ref())?);
        Ok(Self { layout: layout.clone(), target, session, settings, is_explicit: given.is_some() })
    }

    pub fn describe(&self) -> String {
        let here = || {
            format!("this machine, in {}", std::env::current_dir().unwrap_or_default().display())
        };
        let session = self.session.as_ref().map(|session| format!(" (session {})", session.name));
        reach_transport::text::one_line(
            &(self.target.as_ref().map_or_else(here, Target::to_string)
                + &session.unwrap_or_default()),
        )
    }

    /// Says where a command acts, unless the user has just typed that.
    pub fn announce(&self) {
        if !self.is_explicit {
            note(format!("on {}", self.describe()));
        }
    }

    pub fn files(&self) -> Files {
        if self.target.is_some() { self.settings.files() } else { Files::Local }
    }

    /// Logs in, which may prompt. `is_for_long` is worth arming the guard in advance.
    pub fn open(&self, is_for_long: bool) -> Result<Open> {
        let machine: Arc<dyn Machine> = match (&self.session, &self.target) {
            (Some(session), _) => Arc::new(session.attach()?),
            (None, None) => Arc::new(ThisMachine::new(Path::new("."))?),
            (None, Some(target)) => {
                let options = reach_transport::Options {
                    transport: self.settings.transport(),
                    ssh_config: self.layout.ssh_config.clone(),
                    may_prompt: true,
                    ..Default::default()
                };
                let arm_guard = is_for_long && self.settings.guard_is_on();
                Arc::new(Connection::open(
                    target,
                    options,
                    reach_transport::random_token(),
                    arm_guard,
                )?)
            }
        };
        let policy = self.settings.guard_is_on().then(|| self.policy(&machine.info().facts));
        if let Some(policy) = &policy {
            allowed_paths::remember(&self.layout, &machine.info().label(), &policy.allow_paths)?;
        }
        let mut executor = Executor::new(machine, policy);
        executor.log = Some(Log::new(&self.layout.reach_home));
        executor.login_hint = match (&self.session, self.target.as_ref().map(|target| &target.address)) {
            (Some(session), _) => format!("logging in again needs the operator: run `reach up --name {}` in another terminal", session.name),
            (None, Some(Address::Ssh(_))) => "logging in again needs the operator: quit, and start the same `reach … kimi` with `--continue`".to_owned(),
            _ => String::new(),
        };
        Ok(Open(Arc::new(executor)))
    }

    pub fn policy(&self, facts: &Facts) -> Policy {
        Policy {
            workspace: facts.workspace.clone(),
            home: facts.home.clone(),
            tmpdir: facts.tmpdir.clone(),
            allow_paths: absolute_paths(self.settings.allow_paths(), &facts.home, &facts.workspace),
            allow_force_push: self.settings.allows_force_push(),
            expiry_days: self.settings.trash_expiry_days(),
        }
    }
}

pub fn absolute_paths(paths: &[PathBuf], home: &Path, workspace: &Path) -> Vec<PathBuf> {
    let absolute = |path: &PathBuf| {
        path.strip_prefix("~").map_or_else(|_| workspace.join(path), |rest| home.join(rest))
    };
    paths.iter().map(|path| reach_shim::normalize(&absolute(path))).collect()
}

/// A machine in use. Dropping this tidies it and hangs up.
pub struct Open(pub Arc<Executor>);

impl Drop for Open {
    fn drop(&mut self) {
        self.0.close();
    }
}
