//! Copies of the user's own skills, and of files uploaded in the browser, on the target.
//!
//! The model knows each such skill by the path of its copy. The copy is made only when a command or
//! a file tool names that path, so a skill that is not used never leaves this machine.

use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use reach_base::text::last_line;
use reach_transport::{Cancel, Captured, Job, lock};

use crate::error::{FileError, Result};
use crate::service::Service;

const SCRIPT: &str = include_str!("remote/skills.sh");
const LARGEST_SKILL: u64 = 64 << 20;
/// Another launch that ends removes the copies, so a tool call does not count on an earlier one's.
const CHECKED_FOR: Duration = Duration::from_secs(2);

impl Service {
    pub fn copy_skills_named_in(&self, text: &str) -> Result<()> {
        let Some(copies) = &self.skill_copies else { return Ok(()) };
        if !text.contains(&*copies.to_string_lossy()) {
            return Ok(());
        }
        for (name, skill) in lock(&self.skills.0).iter_mut() {
            let is_fresh = skill.seen.is_some_and(|seen| seen.elapsed() < CHECKED_FOR);
            if is_fresh || !text.contains(name) {
                continue;
            }
            let is_there = skill.seen.is_some()
                && self.skills_job("has_copy", copies, name, None)?.finished.status == 0;
            if !is_there {
                self.copy_skill(copies, name, &skill.folder)?;
            }
            skill.seen = Some(Instant::now());
        }
        Ok(())
    }

    fn copy_skill(&self, copies: &Path, name: &str, folder: &Path) -> Result<()> {
        let failure = |why: String| {
            FileError::new("EIO", format!("{name} cannot be copied to the target: {why}"))
        };
        let archive = archive(folder).map_err(|error| failure(error.to_string()))?;
        let unpacked = self.skills_job("unpack", copies, name, Some(&archive))?;
        self.writes.fetch_add(1, SeqCst);
        if unpacked.finished.status == 0 {
            Ok(())
        } else {
            Err(failure(last_line(&unpacked.stderr)))
        }
    }

    pub fn remove_skill_copies(&self) {
        let has_copied = lock(&self.skills.0).values().any(|skill| skill.seen.is_some());
        if let (true, Some(copies)) = (has_copied, &self.skill_copies) {
            // If the target is out of reach, the next launch that uses a skill takes the folder over.
            let _ = self.skills_job("remove_copies", copies, "", None);
        }
    }

    fn skills_job(
        &self,
        function: &str,
        copies: &Path,
        name: &str,
        input: Option<&[u8]>,
    ) -> Result<Captured> {
        let arguments = [function.as_ref(), copies.as_os_str(), name.as_ref()];
        self.capture(&Job::script(SCRIPT, arguments, "/"), input, &Cancel::default())
    }
}

/// Links stay links, and what usually holds secrets stays here.
fn archive(folder: &Path) -> io::Result<Vec<u8>> {
    let folder = folder.canonicalize()?;
    let mut walk = ignore::WalkBuilder::new(&folder);
    walk.standard_filters(false).filter_entry(|entry| {
        let name = entry.file_name().to_string_lossy();
        name != ".git" && name != ".env" && !name.starts_with(".env.")
    });
    let mut archive = tar::Builder::new(Vec::new());
    archive.follow_symlinks(false);
    archive.mode(tar::HeaderMode::Deterministic);
    // An upload is a single file.
    let top = if folder.is_dir() { &folder } else { folder.parent().unwrap_or(&folder) };
    for entry in walk.build().skip(folder.is_dir().into()) {
        let path = entry.map_err(io::Error::other)?.into_path();
        if archive.get_ref().len() as u64 + path.symlink_metadata()?.len() > LARGEST_SKILL {
            return Err(io::Error::other(format!("it is over {} MB", LARGEST_SKILL >> 20)));
        }
        archive.append_path_with_name(&path, path.strip_prefix(top).unwrap_or(&path))?;
    }
    archive.into_inner()
}
