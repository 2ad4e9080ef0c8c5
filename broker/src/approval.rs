//! What the operator allows a running launch.

use std::path::{Path, PathBuf};
use std::time::Instant;

use reach_base::text::one_line;
use reach_transport::Job;
use serde::{Deserialize, Serialize};

use crate::answer::Answer;
use crate::log::Entry;
use crate::{Executor, Machine};
use reach_base::paths::absolute_path;

/// Paths are as they were typed, and so may start with `~` or at the workspace.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Approval {
    Allow {
        paths: Vec<PathBuf>,
        force_push: bool,
    },
    /// With neither a path nor `force_push`, everything.
    Revoke {
        paths: Vec<PathBuf>,
        force_push: bool,
    },
    List,
}

impl Approval {
    pub fn widens(&self) -> bool {
        matches!(self, Self::Allow { .. })
    }
}

/// The paths that the operator means on `machine`, and a warning for each that is in doubt.
pub fn locate_paths(machine: &dyn Machine, typed: &[PathBuf]) -> (Vec<PathBuf>, Vec<String>) {
    let facts = &machine.info().facts;
    let local_home =
        std::env::home_dir().filter(|home| *home != facts.home && home.parent().is_some());
    let respelled =
        |path: &Path| Some(Path::new("~").join(path.strip_prefix(local_home.as_ref()?).ok()?));
    let absolute = |path: &Path| absolute_path(path, &facts.home, &facts.workspace);
    let candidates = typed.iter().flat_map(|path| [Some(path.clone()), respelled(path)]).flatten();
    let existing = existing(machine, candidates.map(|path| absolute(&path)).collect());

    let (mut paths, mut warnings) = (Vec::new(), Vec::new());
    for path in typed {
        let (mut meant, shown) = (absolute(path), one_line(&path.to_string_lossy()));
        match (&existing, respelled(path)) {
            (None, _) => warnings.push(format!("cannot tell whether {shown} exists there")),
            (Some(existing), _) if existing.contains(&meant) => {}
            (Some(existing), Some(spelling)) => {
                let advice = format!(
                    "Your shell has expanded `~` here; write '{}' in quotes",
                    one_line(&spelling.to_string_lossy())
                );
                if existing.contains(&absolute(&spelling)) {
                    meant = absolute(&spelling);
                    warnings.push(format!(
                        "{shown} does not exist there, so {} is allowed. {advice}",
                        meant.display()
                    ));
                } else {
                    warnings.push(format!("{shown} does not exist there. {advice}"));
                }
            }
            (Some(_), None) => warnings.push(format!("{shown} does not exist there")),
        }
        paths.push(meant);
    }
    (paths, warnings)
}

/// Those of `paths` that exist, or may in a folder that only root can enter. `None` if that cannot be found out.
fn existing(machine: &dyn Machine, paths: Vec<PathBuf>) -> Option<Vec<PathBuf>> {
    if paths.is_empty() {
        return Some(paths);
    }
    let script = r#"for p; do if [ -e "$p" ] || [ -L "$p" ] || { [ -d "${p%/*}" ] && [ ! -x "${p%/*}" ]; }; then printf y; else printf n; fi; done"#;
    let answers = machine.capture(&Job::script(script, &paths, "/"), None).ok()?.stdout;
    let found = paths.iter().zip(&answers).filter(|(_, answer)| **answer == b'y');
    (answers.len() == paths.len()).then(|| found.map(|(path, _)| path.clone()).collect())
}

pub fn carry_out(executor: &Executor, approval: &Approval) -> Answer {
    let (started, mut answer) = (Instant::now(), Answer::default());
    let (verb, subjects) = match approval {
        Approval::List => return list(executor),
        Approval::Allow { paths, force_push } => {
            ("allowed", allow(executor, paths, *force_push, &mut answer))
        }
        Approval::Revoke { paths, force_push } => {
            ("revoked", revoke(executor, paths, *force_push, &mut answer))
        }
    };
    for subject in subjects {
        let line = format!("{verb} {subject}");
        executor.record(Entry::command(line.as_bytes()).with_kind("allow"), started, 0, None);
        let is_confined = executor.confinement().is_some() && subject != FORCE_PUSH;
        let delay = if is_confined {
            "; a process that already runs keeps its old boundary until it is restarted"
        } else {
            ""
        };
        executor.state().tell_model(format!("The operator has {line}{delay}."));
        answer.lines.push(format!("{line} on {}{delay}", executor.info().label()));
    }
    answer
}

const FORCE_PUSH: &str = "--force-push";

fn allow(
    executor: &Executor,
    typed: &[PathBuf],
    force_push: bool,
    answer: &mut Answer,
) -> Vec<String> {
    let (mut paths, warnings) = locate_paths(executor.machine(), typed);
    answer.warnings = warnings;
    if !executor.is_guarded() {
        answer.warnings.push(
            "the guard is off there, so everything is allowed and nothing is kept".to_owned(),
        );
    }
    for unusable in
        paths.extract_if(.., |path| path.as_os_str().as_encoded_bytes().contains(&b'\n'))
    {
        answer.warnings.push(format!("{unusable:?} has a newline, so allow the folder around it"));
        answer.is_refused = true;
    }
    let mut subjects = shown(&paths);
    paths.into_iter().for_each(|path| executor.state().allow_path(path));
    if force_push {
        executor.state().allow_force_push();
        subjects.push(FORCE_PUSH.to_owned());
    }
    subjects
}

fn revoke(
    executor: &Executor,
    typed: &[PathBuf],
    force_push: bool,
    answer: &mut Answer,
) -> Vec<String> {
    let is_everything = typed.is_empty() && !force_push;
    let mut paths = locate_paths(executor.machine(), typed).0;
    let mut state = executor.state();
    if is_everything {
        paths = state.allowed_paths().iter().cloned().collect();
    }
    paths.retain(|path| state.revoke_path(path));
    let mut subjects = shown(&paths);
    if (force_push || is_everything) && state.revoke_force_push() {
        subjects.push(FORCE_PUSH.to_owned());
    }
    if subjects.is_empty() {
        answer
            .warnings
            .push(format!("nothing like that was allowed on {}", executor.info().label()));
    }
    subjects
}

fn list(executor: &Executor) -> Answer {
    let state = executor.state();
    let mut lines = shown(&Vec::from_iter(state.allowed_paths().iter().cloned()));
    lines.extend(state.allows_force_push().then(|| FORCE_PUSH.to_owned()));
    if executor.is_guarded() {
        let policy = &executor.setup().policy;
        let from_the_start = shown(&policy.allow_paths)
            .into_iter()
            .chain(policy.allow_force_push.then(|| FORCE_PUSH.to_owned()));
        lines.extend(
            from_the_start.map(|subject| {
                format!("{subject} (by a flag or the config, until the launch ends)")
            }),
        );
    }
    let warnings = Vec::from_iter(
        lines.is_empty().then(|| format!("nothing is allowed on {}", executor.info().label())),
    );
    Answer { lines, warnings, is_refused: false }
}

fn shown(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| one_line(&path.to_string_lossy())).collect()
}
