//! `cp`. Each way is one tar stream, which is unpacked beside its destination and then renamed.

mod download;
mod merge;
mod progress;
mod unpack;
mod upload;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reach_base::Error;
use reach_broker::Executor;

use super::run::until_a_signal;
use crate::place::{Place, Stay};
use progress::Progress;

/// Starts the name of the folder in which a copy waits until it is whole. Checkpoints skip it.
const STAGE_PREFIX: &str = ".reach-copy-";

pub fn run(place: &Place, paths: &[OsString]) -> Result<u8> {
    let Some((destination, sources)) = paths.split_last() else { return Err(one_way_only()) };
    let is_upload = on_target(destination).is_some();
    if sources.iter().any(|source| on_target(source).is_some() == is_upload) {
        return Err(one_way_only());
    }
    place.announce();
    let open = place.through_openssh().open(Stay::OneCommand)?;
    let executor = &open.executor;
    let locate = |path: &OsString| on_target(path).map_or(path.into(), |it| resolve(executor, it));
    let copy = Copy {
        sources: sources.iter().map(|it| Source { path: locate(it), name: name_of(it) }).collect(),
        destination: locate(destination),
        summary: reach_base::shell::join_argv(paths),
    };
    let (copied, interrupted) = until_a_signal(|cancel| {
        Progress::show(|progress| match is_upload {
            true => upload::run(executor, &copy, progress, cancel),
            false => download::run(executor, &copy, progress, cancel),
        })
    })?;
    interrupted.map_or(copied, Ok)
}

struct Copy {
    sources: Vec<Source>,
    destination: PathBuf,
    /// The arguments, for the history and the log.
    summary: Vec<u8>,
}

struct Source {
    path: PathBuf,
    /// What it is called inside a destination folder. `.` stands for its contents alone.
    name: OsString,
}

fn one_way_only() -> anyhow::Error {
    Error::usage("either the destination or every source must be on the target, but not both")
        .with_hint(
            "a leading `:` marks the target's side, as in `reach web:/srv/app cp notes.txt :docs/`",
        )
        .into()
}

fn on_target(path: &OsStr) -> Option<&Path> {
    path.as_bytes().strip_prefix(b":").map(|path| OsStr::from_bytes(path).as_ref())
}

/// A last `/` or `/.` stays, since it means something to `cp`.
fn resolve(executor: &Executor, path: &Path) -> PathBuf {
    let facts = &executor.info().facts;
    match path.as_os_str().as_bytes() {
        [b'~', rest @ ..] if rest.is_empty() || rest.starts_with(b"/") => {
            OsStr::from_bytes(&[facts.home.as_os_str().as_bytes(), rest].concat()).into()
        }
        _ => facts.workspace.join(path),
    }
}

fn name_of(typed: &OsStr) -> OsString {
    let path = on_target(typed).map_or(typed, Path::as_os_str).as_bytes();
    match path.split(|&byte| byte == b'/').rfind(|part| !part.is_empty()) {
        None | Some(b"..") => ".".into(),
        Some(b"~") if on_target(typed).is_some() && path.len() <= 2 => ".".into(),
        Some(name) => OsStr::from_bytes(name).into(),
    }
}
