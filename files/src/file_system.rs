//! A target's files, masked, guarded and recorded.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use reach_broker::Executor;
use reach_transport::Cancel;

use crate::cache::Cache;
use crate::error::{FileError, Result};
use crate::masked::{mask_whole_file, restore_for_file};
use crate::private::Private;
use crate::records::{Entry, Stat};
use crate::service::Service;
use crate::write::WriteMode;

/// The media type, if these bytes are a picture. Masking would damage that.
pub fn picture_type(bytes: &[u8]) -> Option<&'static str> {
    let kind =
        infer::get(bytes).map(|it| it.mime_type()).filter(|_| str::from_utf8(bytes).is_err());
    kind.filter(|it| ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(it))
}

/// A relative path starts at the workspace. Dropping it removes the copies of the user's skills.
pub struct FileSystem(Arc<Service>);

/// What a file held when it was read.
pub struct Version(Option<String>);

impl FileSystem {
    /// `private` are folders of this machine, which a target on the same disk must not show.
    pub fn new(
        executor: Arc<Executor>,
        private: Vec<PathBuf>,
        skill_copies: Option<PathBuf>,
    ) -> Self {
        Self(Arc::new(Service::new(executor, Private(private), skill_copies)))
    }

    /// Forgets what is known of the files, as for a new tool call.
    pub fn look_afresh(&self) {
        self.0.turn.fetch_add(1, SeqCst);
    }

    /// Asks about all these in one round trip. A failure comes up again with the question itself.
    pub fn prefetch(&self, paths: &[PathBuf]) {
        self.0.prefetch_files(paths);
    }

    /// The `folder` of this machine is copied when its `name` among the copies is first used.
    pub fn offer_skill(&self, name: &str, folder: &Path) {
        self.0.skills.offer(name, folder);
    }

    pub fn copy_skills_named_in(&self, text: &str) -> Result<()> {
        self.0.copy_skills_named_in(text)
    }

    fn locate(&self, path: &Path) -> Result<String> {
        let text = path.to_str().filter(|text| !text.contains('\0') && text.len() < 4096);
        let text = text.ok_or_else(|| FileError::new("EINVAL", "this cannot be a path"))?;
        let path = self.0.facts().workspace.join(self.0.restored(text, str::to_owned)?);
        self.0.private.check(&reach_base::paths::normalize(&path))?;
        let path = path.to_string_lossy().into_owned();
        self.0.copy_skills_named_in(&path).map(|()| path)
    }

    /// Of what a link leads to. Its kind also says whether `path` is a link.
    pub fn stat(&self, path: &Path) -> Result<Stat> {
        let path = self.locate(path)?;
        let mut stat = self.0.look('h', &path, Cache::stat)?;
        stat.kind.is_symbolic_link = self.0.look('h', &path, Cache::lstat)?.kind.is_symbolic_link;
        Ok(stat)
    }

    pub fn real_path(&self, path: &Path) -> Result<PathBuf> {
        self.0.real_path(&self.locate(path)?).map(PathBuf::from)
    }

    /// Where a write to `path` would land, whether or not that exists.
    pub fn destination(&self, path: &Path) -> Result<PathBuf> {
        let path = PathBuf::from(self.locate(path)?);
        let missing = match self.real_path(&path) {
            Err(error) if error.code == "ENOENT" => error,
            found => return found,
        };
        let is_a_link = self.0.look('h', &path.to_string_lossy(), Cache::lstat).is_ok();
        let (parent, name) =
            path.parent().zip(path.file_name()).filter(|_| !is_a_link).ok_or(missing)?;
        Ok(self.destination(parent)?.join(name))
    }

    pub fn list(&self, path: &Path) -> Result<Vec<Entry>> {
        self.0.look('l', &self.locate(path)?, Cache::listing)
    }

    pub fn read(&self, path: &Path, cancel: &Cancel) -> Result<(Vec<u8>, Version)> {
        let (path, masking) = (self.locate(path)?, self.0.executor.masking());
        masking.inspect(|masking| masking.look_before_reading(path.as_ref()));
        let (digest, bytes) = self.0.read(&path, 0, None, false, cancel)?;
        let masked = masking
            .filter(|_| picture_type(&bytes).is_none())
            .map(|it| mask_whole_file(it, &path, &bytes));
        Ok((masked.unwrap_or(bytes), Version(digest["value"].as_str().map(str::to_owned))))
    }

    /// Fails if the file is no longer the version that the content is `based_on`.
    pub fn write(&self, path: &Path, content: &[u8], based_on: Option<&Version>) -> Result<()> {
        let path = self.locate(path)?;
        let content = restore_for_file(&self.0.executor, path.as_ref(), content)?;
        self.0.write(
            &path,
            WriteMode::Replace,
            based_on.and_then(|it| it.0.as_deref()),
            &content,
            None,
        )
    }

    pub fn make_directory(&self, path: &Path, with_parents: bool) -> Result<()> {
        self.0.make_directory(&self.locate(path)?, with_parents, None)
    }

    /// A folder goes with all that is in it.
    pub fn remove(&self, path: &Path) -> Result<()> {
        self.0.remove(&self.locate(path)?)
    }

    /// What ripgrep prints for `options` below `path`, also where the target has none.
    pub fn search(&self, options: &[String], path: &Path, cancel: &Cancel) -> Result<Vec<u8>> {
        let (path, workspace) = (self.locate(path)?, self.0.facts().workspace.to_string_lossy());
        self.0.executor.masking().inspect(|masking| masking.look_before_reading(path.as_ref()));
        let output = self.0.ripgrep(&[options, &[path]].concat(), &workspace, cancel)?;
        match output.status > 1 && output.stdout.is_empty() {
            true => Err(FileError::new("EINVAL", self.0.executor.masked(output.stderr.trim_end()))),
            false => Ok(self.0.masked(output.stdout)),
        }
    }
}

impl Drop for FileSystem {
    fn drop(&mut self) {
        self.0.remove_skill_copies();
    }
}
