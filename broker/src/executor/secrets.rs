//! What a line with placeholders needs before and after it runs.

use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use reach_base::text::one_line;
use reach_guard::Policy;
use reach_secrets::CannotRestore;
use reach_transport::{Cancel, Job, RunError, Streams};

use super::line::{self, Command, Line};
use super::{Executor, Outcome};
use crate::masking::{Masking, spread};
use reach_base::paths::absolute_path;

impl Executor {
    /// Calls `run`, unless the line plainly puts a secret where git would commit it. What a program
    /// turns out to have put there becomes a placeholder again.
    pub(super) fn without_spreading(
        &self,
        line: &Line,
        cwd: &Path,
        run: impl FnOnce() -> Result<Outcome, RunError>,
    ) -> Result<Outcome, RunError> {
        let Some(masking) = self.masking().filter(|_| !line.uses.is_empty()) else { return run() };
        if let Some(objection) = self.objection(masking, line, cwd)? {
            return Ok(line::refusal(&objection));
        }
        let before = masking.holders(cwd, &line.uses)?;
        let mut outcome = run()?;
        let Ok(after) = masking.holders(cwd, &line.uses) else {
            outcome.message +=
                "reach: could not check that no secret went into a file that git would commit.\n";
            return Ok(outcome);
        };
        for (path, content) in spread::taken_back(&before, &after, &line.uses) {
            let remedy = match self.rewrite(&path, &content) {
                Ok(0) => "so it now holds the placeholder instead",
                _ => "and reach could not take it out: do that before you commit",
            };
            let path = one_line(&path.to_string_lossy());
            outcome.message +=
                &format!("reach: git would commit {path}, which got a secret, {remedy}.\n");
        }
        Ok(outcome)
    }

    fn objection(
        &self,
        masking: &Masking,
        line: &Line,
        cwd: &Path,
    ) -> Result<Option<CannotRestore>, RunError> {
        let facts = &self.info().facts;
        let demands = reach_guard::demands(
            &line.text,
            cwd,
            &Policy { allow_force_push: true, ..Policy::new(&facts.workspace, &facts.home) },
        );
        for used in &line.uses {
            if demands.commits {
                return Ok(Some(CannotRestore::Commits(used.placeholder.clone())));
            }
            for file in &used.files {
                let file = Path::new(OsStr::from_bytes(file));
                // After a `cd`, only the look afterwards can tell.
                if file.is_relative() && demands.changes_directory {
                    continue;
                }
                let file = absolute_path(file, &facts.home, cwd);
                if let Some(objection) = masking.objection(&file, std::slice::from_ref(used))? {
                    return Ok(Some(objection));
                }
            }
        }
        Ok(None)
    }

    /// As a command, so that the history has it in the same turn. Returns its status.
    fn rewrite(&self, path: &Path, content: &[u8]) -> io::Result<u8> {
        let argv: [OsString; 2] = ["tee".into(), path.into()];
        let (stdin, mut writer) = io::pipe()?;
        let null = || std::fs::File::create("/dev/null").map(Into::into);
        let streams = Streams { stdin: Some(stdin.into()), stdout: null()?, stderr: null()? };
        let line = Line::new(&Command::Argv(&argv), &self.info().facts, None, String::new());
        let job = Job::new(argv.to_vec(), "/");
        std::thread::scope(|scope| {
            scope.spawn(move || writer.write_all(content));
            let ran = self.gate(self.machine(), &line, &job, streams, &Cancel::default());
            ran.map(|outcome| outcome.status).map_err(io::Error::other)
        })
    }
}
