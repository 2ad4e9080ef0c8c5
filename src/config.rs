//! `$REACH_HOME/config.toml`, and how its settings combine with a session's and with flags.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bytesize::ByteSize;
use reach_broker::Folder;
use reach_broker::boundary::Confinement;
use reach_broker::session::{self, Login};
use reach_guard::Policy;
use reach_launcher::Files;
use reach_launcher::settings_file::{error_at, read_text};
use reach_transport::{Address, Forward, Target, Transport};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::cli::{Options, Port, Reconnect, Secrets, Switch, Variable};

const FORMAT_VERSION: u32 = 1;
const EXAMPLES: &str = "settings go under [defaults] or [targets.\"web.example.com\"], and look like files = \"target\", \
    guard = \"off\", secrets = \"show\", show_secrets = [\"DEMO_PASSWORD\"], allow_paths = [\"/var/www\"], trash_expiry_days = 7, trash_budget = \"500 MiB\", leave_alone = [\"uploads\"], \
    reconnect = \"10m\", forward = [3000], forward_agent = true, env = [\"CI=1\"] or idle_timeout = \"30m\"";

/// Whatever is `None` comes from the layer below.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    files: Option<Files>,
    guard: Option<Switch>,
    #[serde(skip_serializing_if = "Option::is_none")]
    secrets: Option<Secrets>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    show_secrets: Vec<String>,
    allow_paths: Option<Vec<PathBuf>>,
    allow_force_push: Option<bool>,
    transport: Option<Transport>,
    trash_expiry_days: Option<std::num::NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    trash_budget: Option<ByteSize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    leave_alone: Vec<String>,
    #[serde(with = "humantime_serde")]
    idle_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reconnect: Option<Reconnect>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    forward: Vec<Port>,
    #[serde(skip_serializing_if = "Option::is_none")]
    forward_agent: Option<bool>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    env: Vec<Variable>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    silence_ssh_settings: Vec<String>,
}

impl Settings {
    pub fn from_flags(flags: &Options) -> Self {
        Self {
            files: flags.files,
            guard: flags.guard,
            secrets: flags.secrets,
            allow_paths: Some(flags.allow_path.clone()).filter(|paths| !paths.is_empty()),
            allow_force_push: flags.allow_force_push.then_some(true),
            transport: flags.transport,
            reconnect: flags.reconnect,
            forward: flags.forward.clone(),
            forward_agent: flags.forward_agent.then_some(true),
            env: flags.env.clone(),
            ..Self::default()
        }
    }

    /// Lists add up. Anything else is replaced.
    pub fn over(self, below: Self) -> Self {
        Self {
            files: self.files.or(below.files),
            guard: self.guard.or(below.guard),
            secrets: self.secrets.or(below.secrets),
            allow_paths: Some([below.allow_paths(), self.allow_paths()].concat()),
            show_secrets: [below.show_secrets, self.show_secrets].concat(),
            allow_force_push: self.allow_force_push.or(below.allow_force_push),
            transport: self.transport.or(below.transport),
            trash_expiry_days: self.trash_expiry_days.or(below.trash_expiry_days),
            trash_budget: self.trash_budget.or(below.trash_budget),
            leave_alone: [below.leave_alone, self.leave_alone].concat(),
            idle_timeout: self.idle_timeout.or(below.idle_timeout),
            reconnect: self.reconnect.or(below.reconnect),
            forward: add_up(self.forward, below.forward, |one, other| one.0.local == other.0.local),
            forward_agent: self.forward_agent.or(below.forward_agent),
            env: add_up(self.env, below.env, |one, other| one.name == other.name),
            silence_ssh_settings: [below.silence_ssh_settings, self.silence_ssh_settings].concat(),
        }
    }

    pub fn files(&self) -> Files {
        self.files.unwrap_or_default()
    }

    pub fn prefer_files(&mut self, files: Files) {
        self.files.get_or_insert(files);
    }

    pub fn guard_is_on(&self) -> bool {
        self.guard != Some(Switch::Off)
    }

    pub fn guard(&self) -> Switch {
        self.guard.unwrap_or(Switch::On)
    }

    pub fn confinement(&self) -> Option<Confinement> {
        match self.guard() {
            Switch::Rules | Switch::Off => None,
            Switch::On => Some(Confinement::On),
            Switch::Strict => Some(Confinement::Strict),
            Switch::ReadOnly => Some(Confinement::ReadOnly),
        }
    }

    pub fn secrets(&self) -> Secrets {
        self.secrets.unwrap_or_default()
    }

    pub fn masks_secrets(&self) -> bool {
        self.secrets() == Secrets::Mask
    }

    pub fn masks_secrets_from_a_model(&self) -> bool {
        self.secrets != Some(Secrets::Show)
    }

    pub fn mask_secrets(&mut self) {
        self.secrets = Some(Secrets::Mask);
    }

    pub fn shown_secrets(&self) -> &[String] {
        &self.show_secrets
    }

    pub fn allow_paths(&self) -> &[PathBuf] {
        self.allow_paths.as_deref().unwrap_or_default()
    }

    pub fn allows_force_push(&self) -> bool {
        self.allow_force_push == Some(true)
    }

    pub fn transport(&self) -> Transport {
        self.transport.unwrap_or_default()
    }

    pub fn trash_expiry_days(&self) -> u32 {
        self.trash_expiry_days.map_or(30, Into::into)
    }

    /// For a line that stands alone, on this machine.
    /// Without the paths that only the machine can place.
    pub fn policy(&self, reach_home: &Path, workspace: &Path, home: &Path) -> Policy {
        Policy {
            allow_force_push: self.allows_force_push(),
            expiry_days: self.trash_expiry_days(),
            operator: reach_broker::history::operator(reach_home),
            leave_alone: self.leave_alone.clone(),
            budget_bytes: self.trash_budget.map(|size| size.as_u64()),
            ..Policy::new(workspace, home)
        }
    }

    pub fn idle_timeout(&self) -> Duration {
        self.idle_timeout.unwrap_or(Duration::from_secs(4 * 3600))
    }

    /// `None` leaves it to the command.
    pub fn reconnect(&self) -> Option<Duration> {
        self.reconnect.map(|reconnect| reconnect.0)
    }

    pub fn forwards(&self) -> Vec<Forward> {
        self.forward.iter().map(|port| port.0.clone()).collect()
    }

    pub fn add_port(&mut self, port: &Port) {
        *self = Self { forward: vec![port.clone()], ..Self::default() }.over(self.clone());
    }

    pub fn forwards_agent(&self) -> bool {
        self.forward_agent == Some(true)
    }

    pub fn variables(&self) -> &[Variable] {
        &self.env
    }

    /// Whether the user has asked not to hear that this ssh setting is ignored.
    pub fn silences(&self, setting: &str) -> bool {
        self.silence_ssh_settings.iter().any(|name| name.eq_ignore_ascii_case(setting))
    }

    pub fn prefer(&mut self, transport: Transport) {
        if self.transport() == Transport::Auto {
            self.transport = Some(transport);
        }
    }

    pub fn login_options(&self, folder: &Folder) -> reach_transport::Options {
        reach_transport::Options {
            transport: self.transport(),
            reconnect: self.reconnect().unwrap_or_default(),
            forwards_agent: self.forwards_agent(),
            memory: Some(folder.path.join("needs-openssh")),
            ..Default::default()
        }
    }
}

/// An entry of `upper` takes the place of those below that it `replaces`.
fn add_up<T>(upper: Vec<T>, mut below: Vec<T>, replaces: impl Fn(&T, &T) -> bool) -> Vec<T> {
    below.retain(|old| !upper.iter().any(|new| replaces(new, old)));
    below.extend(upper);
    below
}

pub type Session = session::Session<Settings>;

impl session::Settings for Settings {
    fn transport(&self) -> Transport {
        Settings::transport(self)
    }

    fn login(&self, folder: &Folder, target: &Target) -> Result<Login> {
        let settings = self.clone().over(settings_for(folder, Some(target))?);
        Ok(Login {
            arming: settings.guard_is_on().into(),
            idle_timeout: settings.idle_timeout(),
            options: settings.login_options(folder),
            forwards: settings.forwards(),
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    version: Option<Spanned<u32>>,
    defaults: Settings,
    targets: BTreeMap<Spanned<String>, Settings>,
}

/// The file's settings for `target`. `None` is this machine.
pub fn settings_for(folder: &Folder, target: Option<&Target>) -> Result<Settings> {
    let path = folder.path.join("config.toml");
    let text = read_text(&path)?;
    let fault = |span: Option<std::ops::Range<usize>>, problem: &str| {
        error_at(&path, &text, span.map(|span| span.start), problem, EXAMPLES)
    };
    let file: File = toml::from_str(&text).map_err(|error| fault(error.span(), error.message()))?;
    if let Some(version) = file.version.filter(|version| *version.get_ref() != FORMAT_VERSION) {
        return Err(fault(
            Some(version.span()),
            &format!("this reach reads only version {FORMAT_VERSION}"),
        ));
    }
    let here = Target { address: Address::Local, path: None };
    let mut matching = Vec::new();
    for (name, settings) in file.targets {
        let pattern = name
            .get_ref()
            .parse::<Target>()
            .map_err(|error| fault(Some(name.span()), &error.to_string()))?;
        matching
            .extend(specificity(&pattern, target.unwrap_or(&here)).map(|rank| (rank, settings)));
    }
    matching.sort_by_key(|(rank, _)| *rank);
    Ok(matching.into_iter().fold(file.defaults, |below, (_, settings)| settings.over(below)))
}

/// Whether `pattern` describes `target`, and if so how closely. What it leaves out matches anything.
pub fn specificity(pattern: &Target, target: &Target) -> Option<[bool; 3]> {
    fn part<T: PartialEq>(wanted: Option<T>, actual: Option<T>) -> Option<bool> {
        wanted.map_or(Some(false), |wanted| (Some(wanted) == actual).then_some(true))
    }
    let path = |target: &Target| {
        target.path.as_ref().map(|path| PathBuf::from(path.trim_start_matches("~/")))
    };
    let by_path = part(path(pattern), path(target))?;
    match (&pattern.address, &target.address) {
        (Address::Ssh(wanted), Address::Ssh(actual) | Address::Beyond(actual, _))
            if wanted.host == actual.host =>
        {
            Some([
                by_path,
                part(wanted.user.as_ref(), actual.user.as_ref())?,
                part(wanted.port, actual.port)?,
            ])
        }
        (wanted, actual) => (wanted == actual).then_some([by_path, false, false]),
    }
}

#[cfg(test)]
mod tests;
