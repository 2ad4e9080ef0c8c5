//! Keeps a placeholder from becoming its secret in a file that git would commit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use reach_base::text::one_line;
use reach_secrets::{CannotRestore, Use};
use reach_transport::{Job, RunError, after_each, random_token};

use super::Masking;
use super::lookout::parse_record;

/// Files that git would commit, with their contents.
pub(crate) type Committable = BTreeMap<PathBuf, Vec<u8>>;

fn holds(content: &[u8], used: &Use) -> bool {
    let narrow: Vec<_> = content.iter().copied().filter(|&byte| byte != 0).collect();
    used.spellings.iter().any(|spelling| narrow.contains_str(spelling))
}

impl Masking {
    fn committable(
        &self,
        file: Option<&Path>,
        cwd: &Path,
        input: Option<&[u8]>,
    ) -> Result<Committable, RunError> {
        let mark = random_token();
        let job =
            Job::script(include_str!("spread.sh"), [Path::new(&mark)].into_iter().chain(file), cwd);
        let printed = match self.lookout.machine.capture(&job, input) {
            // What waits for this answer has not started.
            Err(RunError::Lost(cause)) => return Err(RunError::local(cause)),
            captured => captured?.stdout,
        };
        let records =
            after_each(&printed, &format!("\0{mark}")).into_iter().filter_map(parse_record);
        Ok(records.map(|(_, path, content)| (path.to_owned(), content.to_vec())).collect())
    }

    /// Why these secrets may not be written to `file`, if they may not. That takes a round trip.
    pub fn objection(&self, file: &Path, uses: &[Use]) -> Result<Option<CannotRestore>, RunError> {
        if uses.is_empty() {
            return Ok(None);
        }
        let found = self.committable(Some(file), Path::new("/"), None)?.pop_first();
        let new = found.and_then(|(_, content)| uses.iter().find(|used| !holds(&content, used)));
        let name = one_line(&file.to_string_lossy());
        Ok(new.map(|used| CannotRestore::WouldSpread(used.placeholder.clone(), name)))
    }

    /// The files of the repository around `cwd` that hold one of these secrets.
    pub(crate) fn holders(&self, cwd: &Path, uses: &[Use]) -> Result<Committable, RunError> {
        let spellings =
            uses.iter().filter(|used| !used.is_ordinary).flat_map(|used| &used.spellings);
        let lines: Vec<_> =
            spellings.filter(|it| !it.contains(&0) && !it.contains(&b'\n')).cloned().collect();
        match lines.is_empty() {
            true => Ok(Committable::new()),
            false => self.committable(None, cwd, Some(&lines.join(&b'\n'))),
        }
    }
}

/// The files that have come to hold a secret, with its placeholder in its place.
pub(crate) fn taken_back(before: &Committable, after: &Committable, uses: &[Use]) -> Committable {
    let is_in = |files: &Committable, path, used| files.get(path).is_some_and(|it| holds(it, used));
    let mut changed = Committable::new();
    for used in uses.iter().filter(|used| !used.is_ordinary) {
        // A file that was moved may hold the only copy.
        if before.keys().any(|path| is_in(before, path, used) && !is_in(after, path, used)) {
            continue;
        }
        for (path, content) in
            after.iter().filter(|(path, _)| is_in(after, path, used) && !is_in(before, path, used))
        {
            let content = changed.entry(path.clone()).or_insert_with(|| content.clone());
            for spelling in &used.spellings {
                *content = content.replace(spelling, &used.placeholder);
            }
        }
    }
    changed
}
