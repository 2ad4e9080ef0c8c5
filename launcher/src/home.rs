//! The folder in which reach keeps what belongs to one machine and workspace.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::Result;
use reach_broker::{Info, store};
use sha2::{Digest, Sha256};

use crate::Layout;

pub fn sha256(mut content: impl Read) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut content, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

/// `name` as a file's name that needs no quotes.
pub(crate) fn plain_name(name: &str) -> String {
    let name: String = name.trim_start_matches('.').chars().take(40).collect();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c), "_");
    if name.is_empty() { "workspace".to_owned() } else { name }
}

pub(crate) fn workspace_name(info: &Info) -> String {
    plain_name(&info.facts.workspace.file_name().unwrap_or("root".as_ref()).to_string_lossy())
}

/// Creates it, and gives its physical path.
pub(crate) fn folder(layout: &Layout, info: &Info) -> Result<PathBuf> {
    let address = info.target.as_ref().map(|target| &target.address);
    let identity = serde_json::to_vec(&(address, info.facts.workspace.to_string_lossy()))?;
    let name = format!("{}-{}", workspace_name(info), &sha256(&identity[..])?[..12]);
    let folder = layout.reach_home.join("homes").join(name);
    store::create_private_dir(&folder)?;
    Ok(fs_err::canonicalize(folder)?)
}

/// Ends an agent's and git's search for a project above `folder`, which could be a repository in HOME.
pub(crate) fn fence(folder: &Path) -> Result<()> {
    store::replace(&folder.join(".git"), "gitdir: none\n")
}

/// The folder on the target for copies of the user's skills. It is the same for each launch from
/// `home`, since a stored conversation has the paths in it.
pub(crate) fn skill_copies(info: &Info, home: &Path) -> Result<PathBuf> {
    let needs_no_quotes = |path: &&Path| {
        let bytes = path.as_os_str().as_encoded_bytes();
        reach_base::shell::word(bytes) == bytes
    };
    let temp = info.facts.tmpdir.as_deref().filter(needs_no_quotes).unwrap_or("/tmp".as_ref());
    let identity = sha256(home.as_os_str().as_encoded_bytes())?;
    Ok(temp.join(format!("reach-skills-{}", &identity[..16])))
}

/// The target as the user knows it.
pub(crate) fn place(info: &Info) -> String {
    let workspace = reach_base::text::one_line(&info.facts.workspace.to_string_lossy());
    format!("{}:{workspace}", info.host_name())
}

/// An agent may save a file by rename, which replaces the link. That copy stays until the user's is newer.
pub(crate) fn link(original: &Path, place: &Path) -> Result<()> {
    let Ok(wanted) = original.metadata() else { return Ok(()) };
    if let Ok(present) = place.symlink_metadata() {
        let is_current = match present.is_symlink() {
            true => fs_err::read_link(place)? == original,
            false => present.is_dir() || present.modified()? >= wanted.modified()?,
        };
        if is_current {
            return Ok(());
        }
        fs_err::remove_file(place)?;
    }
    Ok(fs_err::os::unix::fs::symlink(original, place)?)
}
