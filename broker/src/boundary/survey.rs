//! Finds out, in one round trip, where commands may write and what can hold them to that.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use reach_base::shell::quote;
use reach_base::text::last_line;
use reach_transport::{Job, RunError};

use super::{Boundary, CANNOT_SET_UP, Confinement, Confiner, Places};
use crate::Machine;

/// The script's exit status for it.
const UNARMED: u8 = 3;

pub(crate) struct Request<'a> {
    pub confinement: Confinement,
    pub expiry_days: u32,
    pub is_for_a_line: bool,
    pub allowed: &'a [PathBuf],
    /// Missing paths that a denied command meant as files, whatever their names suggest.
    pub files: &'a BTreeSet<PathBuf>,
    /// One that has held before, whose confiner need not be proved again.
    pub earlier: Option<&'a Boundary>,
}

/// A boundary, or why there can be none.
pub(crate) type Surveyed = Result<Boundary, String>;

impl Request<'_> {
    /// `None` if the guard's folder is gone.
    pub fn survey(
        &self,
        machine: &dyn Machine,
        guard_folder: &Path,
    ) -> Result<Option<Surveyed>, RunError> {
        let info = machine.info();
        let shim = std::env::current_exe().map_err(RunError::local)?.with_file_name("reach-shim");
        let candidates = match self.earlier {
            Some(_) => Vec::new(),
            None => Confiner::candidates(
                self.confinement,
                &info.facts.arch,
                info.target.is_none().then_some(shim),
            ),
        };
        let attempt = |confiner: &Confiner| {
            let program = quote(confiner.program.as_os_str().as_bytes());
            [b"try ", &program[..], b" ", &quote(&confiner.shell_text())].concat()
        };
        let named: [OsString; 8] = [
            self.confinement.name().into(),
            info.facts.workspace.clone().into(),
            info.facts.home.clone().into(),
            guard_folder.into(),
            reach_guard::BUILD.into(),
            self.expiry_days.to_string().into(),
            if self.is_for_a_line { "now" } else { "later" }.into(),
            OsString::from_vec(
                candidates.iter().map(attempt).collect::<Vec<_>>().join(&b" || "[..]),
            ),
        ];
        let script = [
            reach_history::recorder::STATE_FOLDER,
            reach_guard::SHELTER,
            include_str!("survey.sh"),
        ]
        .concat();
        let arguments = named.into_iter().chain(self.allowed.iter().map(Into::into));
        let failed = |cause| RunError::local(format!("the boundary cannot be drawn: {cause}"));
        match machine.capture(&Job::script(&script, arguments, "/"), None) {
            Ok(captured) => match captured.finished.status {
                0 => Ok(Some(self.read(&captured.stdout, candidates))),
                UNARMED => Ok(None),
                _ => Err(failed(last_line(&captured.stderr))),
            },
            // The command that waits for this has not started.
            Err(RunError::Lost(cause)) => Err(failed(cause)),
            Err(error) => Err(error),
        }
    }

    fn read(&self, records: &[u8], candidates: Vec<Confiner>) -> Surveyed {
        let (mut places, mut failures) = (Places::default(), BTreeMap::<_, BTreeSet<_>>::new());
        let mut confiner = self.earlier.map(|boundary| boundary.confiner.clone());
        let mut candidates = candidates.into_iter();
        for (kind, text) in records.split(|&byte| byte == 0).filter_map(<[u8]>::split_first) {
            let path = PathBuf::from(OsStr::from_bytes(text));
            match kind {
                b'w' => places.writable.push(path),
                b'p' => places.provided.push(path),
                b'a' if self.files.contains(&path) || is_named_like_a_file(&path) => {
                    places.provided.push(path)
                }
                b'a' => places.provided.push(path.join("")),
                b'i' => places.for_installers.push(path),
                b's' => places.split.push(path),
                b'r' => places.withheld_repository = Some(path),
                b'k' => places.checkpoints = path,
                b'g' => places.sheltered_script = Some(path),
                b'c' => confiner = candidates.next().map(|it| it.found_at(path)),
                _ => {
                    let Some(tried) = candidates.next().filter(|_| !text.is_empty()) else {
                        continue;
                    };
                    let said = last_line(text);
                    let reason =
                        said.split_once(CANNOT_SET_UP).map_or(&*said, |(_, reason)| reason);
                    failures.entry(reason.to_owned()).or_default().insert(tried.name());
                }
            }
        }
        places.drop_inner();
        let confiner = confiner.ok_or_else(|| explain(&failures))?;
        Ok(Boundary { confinement: self.confinement, confiner, places })
    }
}

impl Places {
    /// A place inside another adds nothing, and a command could swap it for a link to anywhere.
    fn drop_inner(&mut self) {
        for list in [&mut self.writable, &mut self.provided] {
            list.sort();
            list.dedup_by(|inner, outer| inner.starts_with(outer));
        }
        self.provided.retain(|path| !self.writable.iter().any(|outer| path.starts_with(outer)));
        self.writable.retain(|path| !self.provided.iter().any(|outer| path.starts_with(outer)));
    }
}

/// A missing path has to be made before it can be allowed, and only its name says as what.
pub(super) fn is_named_like_a_file(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    match path.extension().map(OsStr::to_string_lossy) {
        Some(extension) => {
            extension.starts_with(char::is_alphabetic) && !["d", "git"].contains(&&*extension)
        }
        None => {
            let endings = ["rc", "gitconfig", "history", "credentials", "profile"];
            name.starts_with('.') && endings.iter().any(|ending| name.ends_with(ending))
        }
    }
}

/// `failures` has each reason, with the programs that gave it.
fn explain(failures: &BTreeMap<String, BTreeSet<String>>) -> String {
    if failures.is_empty() {
        return "it has no program that can turn Landlock on".to_owned();
    }
    let clause = |(reason, programs): (_, &BTreeSet<_>)| {
        format!("with {}, {reason}", Vec::from_iter(programs.iter().cloned()).join(" and "))
    };
    failures.iter().map(clause).collect::<Vec<_>>().join("; ")
}
