//! Private folders, locks, and files that are replaced whole.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result};
use fs_err::os::unix::fs::OpenOptionsExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::hinted;

pub fn create_private_dir(path: &Path) -> Result<()> {
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}

/// Opens a file for locking, which lasts until it is dropped or the process ends.
pub fn open_lock(path: &Path) -> Result<std::fs::File> {
    create_private_dir(path.parent().unwrap_or(path))?;
    Ok(fs_err::OpenOptions::new()
        .read(true)
        .write(true)
        .create(true)
        .mode(0o600)
        .open(path)?
        .into_file())
}

pub fn lock(path: &Path) -> Result<std::fs::File> {
    let file = open_lock(path)?;
    file.lock().with_context(|| format!("cannot lock {}", path.display()))?;
    Ok(file)
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match fs_err::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => Ok(Some(text?)),
    }
}

/// A new file gets mode 0600, and an old one keeps its own.
pub fn replace(path: &Path, content: &str) -> Result<()> {
    if read(path).is_ok_and(|old| old.as_deref() == Some(content)) {
        return Ok(());
    }
    let folder = path.parent().unwrap_or(path);
    create_private_dir(folder)?;
    let write = || -> io::Result<()> {
        let mut scratch = tempfile::NamedTempFile::new_in(folder)?;
        scratch.write_all(content.as_bytes())?;
        if let Ok(old) = path.metadata() {
            scratch.as_file().set_permissions(old.permissions())?;
        }
        scratch.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// The format version of every JSON file that reach keeps.
const VERSION: u64 = 1;

/// Saves a struct, with a `version` beside its fields.
pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    let mut json = serde_json::to_value(value)?;
    json["version"] = VERSION.into();
    replace(path, &format!("{json:#}\n"))
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = read(path)? else { return Ok(None) };
    let damaged = |error| {
        hinted(
            format!("{} is damaged: {error}", path.display()),
            "move it away, and reach starts it afresh",
        )
    };
    let json: serde_json::Value = serde_json::from_str(&text).map_err(damaged)?;
    if json["version"].as_u64().is_some_and(|version| version > VERSION) {
        return Err(hinted(format!("{} is from a newer reach", path.display()), "upgrade reach"));
    }
    Ok(Some(serde_json::from_value(json).map_err(damaged)?))
}
