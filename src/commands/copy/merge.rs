//! Renames what has arrived into its place on this machine, and follows no link that is there.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::unpack::Unpacked;

/// Fails if a folder and something else would have the same name.
pub fn check(staged: &Path, goal: &Path) -> Result<()> {
    walk(staged, goal, &mut |_, _| Ok(()))
}

pub fn put_in_place(unpacked: &Unpacked, goal: &Path) -> Result<()> {
    let is_new = |path: &PathBuf| path.symlink_metadata().is_err();
    let folders = unpacked.folders.iter().map(|(name, attributes)| (goal.join(name), attributes));
    let new_folders: Vec<_> = folders.filter(|(path, _)| is_new(path)).collect();
    walk(&unpacked.root, goal, &mut |from, to| Ok(fs_err::rename(from, to)?))?;
    for (path, attributes) in new_folders.iter().rev() {
        attributes.give_to(fs_err::File::open(path)?.file())?;
    }
    Ok(())
}

/// Calls `rename` for each name that is renamed as a whole.
fn walk(
    staged: &Path,
    goal: &Path,
    rename: &mut impl FnMut(&Path, &Path) -> Result<()>,
) -> Result<()> {
    let Ok(there) = goal.symlink_metadata() else { return rename(staged, goal) };
    match (fs_err::symlink_metadata(staged)?.is_dir(), there.is_dir()) {
        (true, true) => {
            let names = fs_err::read_dir(staged)?.map(|entry| Ok(entry?.file_name()));
            let names = names.collect::<Result<Vec<_>>>()?;
            names.iter().try_for_each(|name| walk(&staged.join(name), &goal.join(name), rename))
        }
        (false, false) if there.is_file() || there.is_symlink() => rename(staged, goal),
        _ => bail!(
            "nothing was copied, because {} is in the way, and is of another kind",
            goal.display()
        ),
    }
}
