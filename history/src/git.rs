//! What a path is to git.

use std::collections::BTreeSet;

use bstr::{BString, ByteSlice};

use crate::path::{NEWLINE_MARK, Path};
use crate::state::State;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Ref,
    RemoteRef,
    /// The files behind the refs. They only matter where git cannot read those.
    RefStorage,
    Reflog,
    /// It never changes, and more of them do no harm.
    Object,
    /// A lock, or what git makes again by itself.
    Passing,
    Index,
    /// A hook or a list of ignored files, which a person has written.
    Own,
    /// The state of a merge, a rebase or the like.
    Operation,
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Repositories {
    pub git_dirs: BTreeSet<Path>,
    /// Without it, the recorder sees no refs.
    pub has_git: bool,
}

impl Repositories {
    /// The innermost git directory that is or holds `path`, and what that is there.
    pub fn part_of(&self, path: &Path) -> Option<(Path, Part)> {
        if let Some((git_dir, name)) = path.as_ref_name() {
            let is_remote =
                name.starts_with(b"refs/remotes/") || name.starts_with(b"refs/prefetch/");
            return Some((git_dir, if is_remote { Part::RemoteRef } else { Part::Ref }));
        }
        if self.git_dirs.contains(path) {
            return Some((path.clone(), Part::Other));
        }
        let git_dir =
            path.ancestors().find(|it| it.name() == b".git" || self.git_dirs.contains(it))?;
        let part = part_named(path.inside(&git_dir)?);
        Some((git_dir, part))
    }
}

fn part_named(inside: &[u8]) -> Part {
    let inside = inside.to_str_lossy();
    let (first, name) = (
        inside.split('/').next().unwrap_or_default(),
        inside.rsplit('/').next().unwrap_or_default(),
    );
    let is_passing = name.ends_with(".lock")
        || name.starts_with("tmp_")
        || name.starts_with("multi-pack-index")
        || inside.starts_with("objects/info/") && name != "alternates"
        || ["gc.pid", "gc.log", "info/refs"].contains(&&*inside);
    match first {
        _ if is_passing => Part::Passing,
        "HEAD" | "refs" | "packed-refs" | "reftable" => Part::RefStorage,
        "ORIG_HEAD" | "FETCH_HEAD" | "AUTO_MERGE" | "COMMIT_EDITMSG" => Part::RefStorage,
        "logs" if inside == "logs/refs/stash" => Part::RefStorage,
        "logs" | "rr-cache" => Part::Reflog,
        "objects" | "lfs" | "annex" => Part::Object,
        "index" => Part::Index,
        "hooks" => Part::Own,
        "info" if name == "exclude" => Part::Own,
        "sequencer" => Part::Operation,
        _ if first.starts_with("sharedindex.") => Part::Object,
        _ if first.starts_with("MERGE_")
            || first.starts_with("rebase-")
            || first.ends_with("_HEAD") =>
        {
            Part::Operation
        }
        _ => Part::Other,
    }
}

pub fn is_stash(path: &Path) -> bool {
    path.bytes().ends_with(b"//refs/stash")
}

/// Each is a commit and its message, newest first.
pub fn stashes(state: &State) -> Vec<&[u8]> {
    let State::Ref { value, .. } = state else { return Vec::new() };
    value.split_str(&[NEWLINE_MARK]).filter(|stash| !stash.is_empty()).collect()
}

pub fn stash_of<T: AsRef<[u8]>>(stashes: impl IntoIterator<Item = T>) -> State {
    let list = stashes.into_iter().flat_map(|stash| [stash.as_ref(), &[NEWLINE_MARK]].concat());
    Some(list.collect::<BString>())
        .filter(|list| !list.is_empty())
        .map_or(State::Absent, State::of_ref)
}
