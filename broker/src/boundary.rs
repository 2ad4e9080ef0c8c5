//! A boundary that the kernel holds: Landlock lets a command write only in a few places.
//!
//! The command is started through a small program that is on its machine anyway. That sits inside
//! the guard's outer shell, which so can still write the checkpoints. That shell takes its script
//! from beside them, since a command could change the one in the temp folder.

mod confiner;
pub mod here;

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use reach_base::text::{last_line, one_line};
use reach_guard::Policy;
use reach_transport::{Job, RunError, lock};

use crate::{Machine, hinted};
use confiner::Confiner;

/// What a confiner says before its reason, in Perl and Python too.
const CANNOT_SET_UP: &str = "cannot set up the boundary: ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Confinement {
    /// The workspace, allowed paths, temp folders and package caches.
    Strict,
    /// Allowed paths and temp folders.
    ReadOnly,
}

impl Confinement {
    pub fn name(self) -> &'static str {
        match self {
            Self::Strict => "strict",
            Self::ReadOnly => "read-only",
        }
    }

    fn area(self) -> &'static str {
        match self {
            Self::Strict => "the workspace, allowed paths, temp folders and package caches",
            Self::ReadOnly => "temp folders and allowed paths",
        }
    }
}

pub struct Boundary {
    pub confinement: Confinement,
    confiner: Confiner,
    pub(crate) shelter: Shelter,
    /// With the allowed paths that it was made for.
    survey: Mutex<(Vec<PathBuf>, Survey)>,
}

pub(crate) struct Shelter {
    checkpoints: PathBuf,
    /// The guard's script, unless that folder cannot be written.
    pub script: Option<PathBuf>,
}

impl Shelter {
    pub fn make(machine: &dyn Machine, policy: &Policy) -> Result<Self, RunError> {
        let made = machine.capture(&Job::new(reach_guard::shelter(policy), "/"), None)?;
        let path = |bytes| PathBuf::from(OsStr::from_bytes(bytes));
        match made.stdout.split(|&byte| byte == 0).collect::<Vec<_>>()[..] {
            [folder @ [b'/', ..], script] => Ok(Self {
                checkpoints: path(folder),
                script: (!script.is_empty()).then(|| path(script)),
            }),
            _ => Err(cannot_be_drawn(&made.stderr)),
        }
    }
}

fn cannot_be_drawn(stderr: &[u8]) -> RunError {
    RunError::local(format!("the boundary cannot be drawn: {}", last_line(stderr)))
}

#[derive(Clone, Default)]
struct Survey {
    writable: Vec<PathBuf>,
    /// Folders that hold something protected. What else is in them is writable, one by one.
    split: Vec<PathBuf>,
    confiners: Vec<Confiner>,
}

impl Boundary {
    /// Fails unless the kernel has been seen to stop a write.
    pub fn set_up(
        machine: &dyn Machine,
        confinement: Confinement,
        policy: &Policy,
    ) -> Result<Self> {
        let (shelter, allowed) = (Shelter::make(machine, policy)?, &policy.allow_paths);
        let survey = survey(machine, confinement, &shelter, allowed)?;
        let confiners = match machine.info().target {
            None => vec![Confiner::Shim(std::env::current_exe()?.with_file_name("reach-shim"))],
            Some(_) => survey.confiners.clone(),
        };
        let mut failures = Failures::new();
        for confiner in confiners {
            match prove(machine, &confiner)? {
                Ok(()) => {
                    let survey = Mutex::new((allowed.to_vec(), survey));
                    return Ok(Self { confinement, confiner, shelter, survey });
                }
                Err(reason) => failures.entry(reason).or_default().push(confiner.name()),
            }
        }
        Err(hinted(
            format!(
                "--guard {} cannot be set up on {}: {}",
                confinement.name(),
                machine.info().facts.hostname,
                explain(&failures)
            ),
            "that needs Linux 6.2 or later with Landlock turned on, and Perl, Python 3 or setpriv 2.40; `--guard on` works without",
        ))
    }

    /// The words that go before a command. It costs a round trip when `allowed` has changed.
    pub fn words(
        &self,
        machine: &dyn Machine,
        allowed: &[PathBuf],
    ) -> Result<Vec<OsString>, RunError> {
        Ok(self.confiner.words(&self.current(machine, allowed)?.writable))
    }

    /// What those words need in their environment.
    pub(crate) fn variable(&self) -> Option<(String, String)> {
        self.confiner.variable()
    }

    /// Whether a command could write at the physical path `real`.
    pub fn admits(
        &self,
        machine: &dyn Machine,
        allowed: &[PathBuf],
        real: &Path,
    ) -> Result<bool, RunError> {
        Ok(self.current(machine, allowed)?.writable.iter().any(|place| real.starts_with(place)))
    }

    fn current(&self, machine: &dyn Machine, allowed: &[PathBuf]) -> Result<Survey, RunError> {
        let mut known = lock(&self.survey);
        if known.0 != allowed {
            *known = (allowed.to_vec(), survey(machine, self.confinement, &self.shelter, allowed)?);
        }
        Ok(known.1.clone())
    }

    /// Where the boundary is narrower than its description.
    pub fn narrowings(&self) -> Vec<String> {
        let split = lock(&self.survey).1.split.clone();
        let describe = |folder: &PathBuf| {
            format!(
                "commands cannot add or remove names directly in {}, because it holds something that --guard {} protects",
                one_line(&folder.to_string_lossy()),
                self.confinement.name()
            )
        };
        let is_outermost =
            |folder: &&PathBuf| !split.iter().any(|it| Some(&**it) == folder.parent());
        split.iter().filter(is_outermost).map(describe).collect()
    }

    /// Where the boundary is weaker than its description.
    pub fn weakness(&self) -> Option<String> {
        self.shelter.script.is_none().then(|| {
            format!(
                "{} cannot be written, so reach's own script stays in a temp folder, where a command could change it",
                one_line(&self.shelter.checkpoints.to_string_lossy())
            )
        })
    }

    /// For a command that has failed, which may be why.
    pub fn reminder(&self, operator_command: &str) -> String {
        format!(
            "under --guard {}, commands can write only in {}, and sudo cannot work. If that is why this \
             failed, the operator can add a path with `{operator_command} allow PATH`, or with --allow-path",
            self.confinement.name(),
            self.confinement.area()
        )
    }

    pub fn briefing(&self) -> String {
        let tools = match self.confinement {
            Confinement::Strict => "The same goes for Write and Edit.",
            Confinement::ReadOnly => {
                "Write and Edit are refused: you are here to look, and to report."
            }
        };
        let narrowings: String =
            self.narrowings().iter().map(|it| format!("- Note: {it}.\n")).collect();
        format!(
            "## The boundary\n\n\
             - The kernel lets your commands write only in {}. Anywhere else they get \"Permission denied\", \
             whatever the file's mode, and whatever is said above. {tools}\n\
             - `sudo`, `su` and other set-user-ID programs cannot work, because they could lift that.\n\
             {narrowings}\
             - If you need another path, ask the operator to run `!reach allow PATH`. Do not look for a way around it.\n",
            self.confinement.area()
        )
    }
}

fn survey(
    machine: &dyn Machine,
    confinement: Confinement,
    shelter: &Shelter,
    allowed: &[PathBuf],
) -> Result<Survey, RunError> {
    let facts = &machine.info().facts;
    let named =
        [Path::new(confinement.name()), &facts.workspace, &facts.home, &shelter.checkpoints];
    let arguments = named.into_iter().chain(allowed.iter().map(PathBuf::as_path));
    let captured =
        machine.capture(&Job::script(include_str!("boundary/survey.sh"), arguments, "/"), None)?;
    if captured.finished.status != 0 {
        return Err(cannot_be_drawn(&captured.stderr));
    }
    let mut survey = Survey::default();
    for record in captured.stdout.split(|&byte| byte == 0) {
        let Some((kind, path)) = record.split_first() else { continue };
        let path = PathBuf::from(OsStr::from_bytes(path));
        match kind {
            b'w' => survey.writable.push(path),
            b's' => survey.split.push(path),
            _ => survey.confiners.extend(Confiner::at(path, &facts.arch)),
        }
    }
    // A place inside another adds nothing, and a command could swap it for a link to anywhere.
    survey.writable.sort();
    survey.writable.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(survey)
}

/// A matched pair: the same write has to work with its folder allowed, and to fail without.
fn prove(machine: &dyn Machine, confiner: &Confiner) -> Result<Result<(), String>, RunError> {
    let as_text = |places: &[PathBuf]| {
        OsStr::from_bytes(&reach_base::shell::join_argv(&confiner.words(places))).to_owned()
    };
    let arguments = [as_text(&[".".into()]), as_text(&[])];
    let tried =
        machine.capture(&Job::script(include_str!("boundary/prove.sh"), arguments, "/"), None)?;
    if tried.finished.status == 0 {
        return Ok(Ok(()));
    }
    let said = last_line(&tried.stderr);
    Ok(Err(said.split_once(CANNOT_SET_UP).map_or(&*said, |(_, reason)| reason).to_owned()))
}

/// Each reason, with the programs that gave it.
type Failures = BTreeMap<String, Vec<String>>;

fn explain(failures: &Failures) -> String {
    if failures.is_empty() {
        return "it has no program that can turn Landlock on".to_owned();
    }
    let clauses = failures
        .iter()
        .map(|(reason, programs)| format!("with {}, {reason}", programs.join(" and ")));
    clauses.collect::<Vec<_>>().join("; ")
}
