//! Turns a target, a session or neither into a machine and its settings.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use reach_base::paths::absolute_path;
use reach_base::{Error, env};
use reach_broker::approval::locate_paths;
use reach_broker::boundary::Confinement;
use reach_broker::log::Log;
use reach_broker::masking::Masking;
use reach_broker::{Arming, Connection, Executor, Machine, Setup, ThisMachine, agent_mark};
use reach_guard::Policy;
use reach_launcher::{Files, Layout};
use reach_transport::{Address, ConnectError, ConnectErrorKind, Facts, Job, Target, Transport};

use crate::cli::Options;
use crate::config::{Session, Settings, settings_for};
use crate::output::note;
use crate::{allowed_paths, comforts};

const RECONNECT_FOR_AN_AGENT: Duration = Duration::from_secs(3600);

type Variables = Vec<(String, String)>;

/// What a machine is opened for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stay {
    /// One of reach's own, such as `undo`.
    OneCommand,
    Exec,
    Shell,
    Wrap,
    /// An agent's.
    Launch,
}

impl Stay {
    /// The guard is then armed in advance, and the operator can allow things meanwhile.
    fn lasts(self) -> bool {
        matches!(self, Self::Wrap | Self::Launch)
    }
}

/// Fails in a process that an agent's command has started.
pub fn refuse_an_agent() -> Result<()> {
    match agent_mark::is_on_this_process() {
        true => {
            Err(Error::usage(agent_mark::REFUSAL).with_hint("ask the operator to run this").into())
        }
        false => Ok(()),
    }
}

#[derive(Clone)]
pub struct Place {
    pub layout: Layout,
    /// `None` is this machine.
    pub target: Option<Target>,
    pub session: Option<Session>,
    pub settings: Settings,
    /// Whether the command line itself gave the target.
    pub is_explicit: bool,
    /// What the command line itself has set.
    flags: Settings,
}

/// The target that the command line gives, if it does.
pub fn parse_target(text: Option<&str>, options: &Options) -> Result<Option<Target>> {
    let Some(via) = &options.via else { return Ok(text.map(str::parse).transpose()?) };
    let path = match text {
        Some(path) if path.starts_with(['/', '~', '.']) => Some(path.to_owned()),
        None => None,
        Some(other) => match other.parse() {
            Ok(Target { address: Address::Local, path }) => path,
            Ok(Target { address: Address::Ssh(host), path }) => {
                return Ok(Some(Target::beyond(host, via, path)?));
            }
            _ => {
                let problem = "with --via, TARGET can only be a path, or the ssh host on which that command runs";
                let hint = "write it as in `reach web:/src --via 'docker exec -i app' kimi`";
                return Err(Error::usage(problem).with_hint(hint).into());
            }
        },
    };
    Ok(Some(Target::via(via, path)?))
}

impl Place {
    pub fn resolve(layout: &Layout, target: Option<&str>, options: &Options) -> Result<Self> {
        let folder = &layout.folder();
        let given = parse_target(target, options)?;
        let flags = Settings::from_flags(options);
        let configured = given.as_ref().map(|it| settings_for(folder, Some(it))).transpose()?;
        let session = match (&given, options.session.as_deref()) {
            (Some(_), Some(_)) => {
                return Err(Error::usage("give a TARGET or --session, and not both").into());
            }
            (Some(target), None) => {
                let wanted = flags.clone().over(configured.clone().unwrap_or_default());
                Session::running_for(folder, target, options.transport, wanted.forwards_agent())
            }
            (None, name) => Session::selected(folder, name)?,
        };
        if let Some(session) =
            session.as_ref().filter(|it| options.forward_agent && !it.forwards_agent())
        {
            let problem = format!("session {} has logged in without your agent", session.name);
            let hint = format!(
                "run `reach up --name {} --forward-agent`, or name the TARGET",
                session.name
            );
            return Err(Error::usage(problem).with_hint(hint).into());
        }
        let target =
            given.clone().or(session.as_ref().map(|session| session.record.target.clone()));
        // A session that merely shares its login must not, say, turn the guard off.
        let of_session = session
            .as_ref()
            .filter(|_| given.is_none())
            .map(|session| session.record.settings.clone());
        let configured = configured.map_or_else(|| settings_for(folder, target.as_ref()), Ok)?;
        let settings = flags.clone().over(of_session.unwrap_or_default()).over(configured);
        Ok(Self {
            layout: layout.clone(),
            target,
            session,
            settings,
            is_explicit: given.is_some(),
            flags,
        })
    }

    pub fn describe(&self) -> String {
        let here = || {
            format!("this machine, in {}", std::env::current_dir().unwrap_or_default().display())
        };
        let session = self.session.as_ref().map(|session| format!(" (session {})", session.name));
        reach_base::text::one_line(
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

    /// How a command for this place starts, so that what reach prints works as printed.
    pub fn operator_command(&self) -> String {
        let words = match &self.target {
            None => Vec::new(),
            Some(Target { address: Address::Via(via), path }) => {
                let via = shell_text(via);
                let path = path.as_deref().map(|path| {
                    if path.starts_with(['/', '~', '.']) {
                        path.to_owned()
                    } else {
                        format!("./{path}")
                    }
                });
                path.into_iter().chain(["--via".to_owned(), via]).collect()
            }
            Some(Target { address: Address::Beyond(host, via), path }) => {
                let on_the_host =
                    Target { address: Address::Ssh(host.clone()), path: path.clone() };
                vec![on_the_host.to_string(), "--via".to_owned(), shell_text(via)]
            }
            Some(target) => vec![target.to_string()],
        };
        shell_text(&[vec!["reach".to_owned()], words].concat())
    }

    /// Also gives the workspace, which a command may have removed, and an undo can bring back.
    pub fn open_even_if_removed(&self) -> Result<(Open, PathBuf)> {
        let error = match self.open(Stay::OneCommand) {
            Ok(open) => {
                let workspace = open.executor.info().facts.workspace.clone();
                return Ok((open, workspace));
            }
            Err(error) => error,
        };
        let is_missing = error
            .downcast_ref::<ConnectError>()
            .is_some_and(|it| it.kind == ConnectErrorKind::NoWorkspace);
        let (address, path) = match &self.target {
            Some(Target { address, path: Some(path) }) if is_missing => {
                (address.clone(), PathBuf::from(path))
            }
            None if std::env::current_dir().is_err() => {
                (Address::Local, env::PWD.path().unwrap_or_default())
            }
            _ => return Err(error),
        };
        let root = Self {
            target: Some(Target { address, path: Some("/".to_owned()) }),
            session: None,
            ..self.clone()
        };
        let open = self.set_up(root.connect(Stay::OneCommand)?, Stay::OneCommand)?;
        let home = &open.executor.info().facts.home;
        let path = absolute_path(&path, home, home);
        let Some((parent, name)) = path.parent().zip(path.file_name()) else { return Err(error) };
        let physical =
            open.executor.machine().capture(&Job::script("pwd -P", [""; 0], parent), None)?.stdout;
        let parent = String::from_utf8_lossy(&physical)
            .strip_suffix('\n')
            .map_or(parent.to_owned(), PathBuf::from);
        note(format!("the workspace {} is missing", path.display()));
        Ok((open, parent.join(name)))
    }

    /// For a terminal and for bulk data, which OpenSSH carries better. A session's login stays as it is.
    pub fn through_openssh(&self) -> Self {
        let mut place = self.clone();
        place.settings.prefer(Transport::Openssh);
        place
    }

    pub fn login_options(&self, stay: Stay) -> reach_transport::Options {
        let of_session = self.session.as_ref().map(|session| session.record.ssh_config.clone());
        let by_default = if stay == Stay::Launch { RECONNECT_FOR_AN_AGENT } else { Duration::ZERO };
        reach_transport::Options {
            ssh_config: of_session.unwrap_or_else(|| self.layout.ssh_config.clone()),
            may_prompt: true,
            is_brief: !stay.lasts(),
            reconnect: self.settings.reconnect().unwrap_or(by_default),
            ..self.settings.login_options(&self.layout.folder())
        }
    }

    /// Logs in, which may prompt.
    pub fn open(&self, stay: Stay) -> Result<Open> {
        let open = self.set_up(self.connect(stay)?, stay)?;
        let executor = &open.executor;
        if stay == Stay::OneCommand {
            return Ok(open);
        }
        // One command that only reads needs no boundary, unless that is to have no exceptions.
        let is_needed_now = |it: Confinement| stay.lasts() || !it.has_exceptions();
        if stay != Stay::Shell && executor.confinement().is_some_and(is_needed_now) {
            executor.require_boundary()?;
        }
        executor.masking().iter().flat_map(|masking| masking.take_gaps()).for_each(note);
        executor.take_boundary_remarks().into_iter().for_each(note);
        comforts::remark_on(executor.machine(), &self.settings);
        comforts::open_for_this_process(executor, &self.flags.forwards(), &self.settings)?;
        Ok(open)
    }

    fn set_up(&self, (machine, kept): (Arc<dyn Machine>, Variables), stay: Stay) -> Result<Open> {
        let reach_home = &self.layout.reach_home;
        let policy = self.checked_policy(&*machine, stay)?;
        let env = if stay == Stay::OneCommand { Vec::new() } else { self.variables(kept) };
        let masks =
            self.settings.masks_secrets() && !matches!(stay, Stay::OneCommand | Stay::Shell);
        let mask =
            || Masking::set_up(machine.clone(), reach_home, &env, self.settings.shown_secrets());
        let setup = Setup {
            policy,
            is_guarded: self.settings.guard_is_on(),
            confinement: self.settings.confinement(),
            masking: masks.then(mask).transpose()?,
            env,
            log: Some(Log::new(reach_home)),
            remembers_surveys_in: (stay == Stay::Exec && self.session.is_some())
                .then(|| reach_home.join("surveys")),
            login_hint: self.login_hint(stay),
            tells_news: stay.lasts(),
        };
        Ok(Open { executor: Arc::new(Executor::new(machine, setup)) })
    }

    /// `kept` are those that a session holds.
    fn variables(&self, mut kept: Variables) -> Variables {
        // A session that merely shares its login has no say, and a flag means this shell's value.
        let is_flag = |name: &String| self.flags.variables().iter().any(|it| it.name == *name);
        kept.retain(|(name, _)| !self.is_explicit && !is_flag(name));
        comforts::values(self.settings.variables(), &kept)
    }

    /// Where a model reads, secrets are masked unless the user has said otherwise.
    pub fn for_a_model(&self) -> Self {
        if self.settings.masks_secrets_from_a_model() { self.masking() } else { self.clone() }
    }

    /// For an agent whose own file tools reach cannot look over. On this machine it gets reach's instead.
    pub fn as_a_target(&self) -> Result<Self> {
        let mut place = self.clone();
        if place.target.is_none() {
            let path = Some(std::env::current_dir()?.to_string_lossy().into_owned());
            place.target = Some(Target { address: Address::Local, path });
            place.settings.prefer_files(Files::Target);
        }
        Ok(place)
    }

    pub fn masking(&self) -> Self {
        let mut place = self.clone();
        place.settings.mask_secrets();
        place
    }

    /// Whether the command line itself has asked for masking.
    pub fn was_asked_to_mask(&self) -> bool {
        self.flags.masks_secrets()
    }

    /// Also gives the variables that a session holds.
    fn connect(&self, stay: Stay) -> Result<(Arc<dyn Machine>, Variables)> {
        let options = self.login_options(stay);
        Ok(match (&self.session, &self.target) {
            (Some(session), _) => {
                let client = session.attach(options.reconnect)?;
                let variables = client.variables().to_vec();
                (Arc::new(client), variables)
            }
            (None, None) => (Arc::new(ThisMachine::new(Path::new("."))?), Vec::new()),
            (None, Some(target)) => {
                let arming = Arming::from(stay.lasts() && self.settings.guard_is_on());
                let name = reach_transport::random_token();
                (Arc::new(Connection::open(target, options, name, arming)?), Vec::new())
            }
        })
    }

    fn checked_policy(&self, machine: &dyn Machine, stay: Stay) -> Result<Policy> {
        let mut policy = self.policy(&machine.info().facts, stay);
        if !self.settings.guard_is_on() {
            return Ok(policy);
        }
        // One command is not worth a round trip for paths that were there the last time.
        if stay.lasts() || !self.flags.allow_paths().is_empty() {
            let (paths, warnings) = locate_paths(machine, self.settings.allow_paths());
            policy.allow_paths = paths;
            warnings.iter().for_each(|warning| note(format!("the allowed path {warning}")));
        }
        allowed_paths::remember(&self.layout, &machine.info().label(), &policy.allow_paths)?;
        Ok(policy)
    }

    fn login_hint(&self, stay: Stay) -> String {
        let is_ssh = self.target.as_ref().is_some_and(|target| target.address.ssh().is_some());
        let remedy = match &self.session {
            Some(session) => format!("run `reach up --name {}` in another terminal", session.name),
            None if !is_ssh => return String::new(),
            None if self.login_options(stay).reconnect.is_zero() => {
                "quit, and start the same `reach … kimi` with `--continue`".to_owned()
            }
            None => format!("run `{} up` in another terminal", self.operator_command()),
        };
        format!("logging in again needs the operator: {remedy}")
    }

    pub fn policy(&self, Facts { workspace, home, tmpdir, .. }: &Facts, stay: Stay) -> Policy {
        Policy {
            tmpdir: tmpdir.clone(),
            allow_paths: absolute_paths(self.settings.allow_paths(), home, workspace),
            operator_command: self.operator_command(),
            can_allow: stay.lasts(),
            is_briefed: stay == Stay::Launch,
            ..self.settings.policy(&self.layout.reach_home, workspace, home)
        }
    }
}

pub fn absolute_paths(paths: &[PathBuf], home: &Path, workspace: &Path) -> Vec<PathBuf> {
    paths.iter().map(|path| absolute_path(path, home, workspace)).collect()
}

fn shell_text(words: &[String]) -> String {
    String::from_utf8_lossy(&reach_base::shell::join_argv(words)).into_owned()
}

/// A machine in use. Dropping this tidies it and hangs up.
pub struct Open {
    pub executor: Arc<Executor>,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.executor.close();
    }
}
