//! Unpacks a tar stream that a target has made, and so trusts none of it.
//!
//! Everything goes into folders that this code has itself created, so no link is ever followed.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use tar::{Archive, Entry, EntryType};

use super::Progress;

pub struct Unpacked {
    pub root: PathBuf,
    /// By their paths below the root. They stay private and writable until they are in place.
    pub folders: BTreeMap<PathBuf, Attributes>,
}

pub struct Attributes {
    mode: u32,
    modified: SystemTime,
}

impl Attributes {
    /// Set-user-ID and its like do not come along.
    fn of(entry: &Entry<impl Read>) -> Result<Self> {
        let age = Duration::from_secs(entry.header().mtime().unwrap_or(0));
        let modified = SystemTime::UNIX_EPOCH.checked_add(age).unwrap_or(SystemTime::UNIX_EPOCH);
        Ok(Self { mode: entry.header().mode()? & 0o777, modified })
    }

    pub fn give_to(&self, file: &std::fs::File) -> io::Result<()> {
        file.set_modified(self.modified)?;
        file.set_permissions(Permissions::from_mode(self.mode))
    }
}

/// The first entry becomes `root`, which will be `depth` folders below the destination.
pub fn unpack(
    stream: impl Read,
    root: PathBuf,
    depth: usize,
    progress: &Progress,
) -> Result<Unpacked> {
    let mut unpacked = Unpacked { root, folders: BTreeMap::new() };
    let mut archive = Archive::new(stream);
    for (number, entry) in archive.entries()?.enumerate() {
        let mut entry = entry?;
        let name = if number == 0 { PathBuf::new() } else { unpacked.admit(&entry.path()?)? };
        unpacked.add(&mut entry, &name, depth, progress).with_context(|| {
            format!("cannot unpack {}", entry.path().unwrap_or_default().display())
        })?;
    }
    // tar pads its stream, and would die of a reader that left.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    ensure!(unpacked.root.symlink_metadata().is_ok(), "the source is not one that can be copied");
    Ok(unpacked)
}

impl Unpacked {
    /// The path below the root, if it names something in a folder that has come already.
    fn admit(&self, name: &Path) -> Result<PathBuf> {
        let parts = name.components().filter(|part| *part != Component::CurDir);
        let is_plain = parts.clone().all(|part| matches!(part, Component::Normal(_)));
        let path: PathBuf = parts.collect();
        if !is_plain || !path.parent().is_some_and(|parent| self.folders.contains_key(parent)) {
            bail!("the target sent {}, which is not inside what was asked for", name.display());
        }
        Ok(path)
    }

    fn path_of(&self, name: &Path) -> PathBuf {
        self.root.components().chain(name.components()).collect()
    }

    fn add(
        &mut self,
        entry: &mut Entry<impl Read>,
        name: &Path,
        depth: usize,
        progress: &Progress,
    ) -> Result<()> {
        let path = self.path_of(name);
        let link = entry.link_name()?.unwrap_or_default().into_owned();
        match entry.header().entry_type() {
            EntryType::Directory => {
                std::fs::DirBuilder::new().mode(0o700).create(&path)?;
                self.folders.insert(name.to_owned(), Attributes::of(entry)?);
            }
            EntryType::Regular | EntryType::GNUSparse => write_file(entry, &path, progress)?,
            EntryType::Symlink if stays_inside(&link, depth + name.components().count()) => {
                std::os::unix::fs::symlink(link, path)?;
            }
            EntryType::Symlink => progress.note(format!(
                "left out {}: it is a link to {}, which would lead outside the destination",
                entry.path()?.display(),
                link.display()
            )),
            EntryType::Link => {
                let first = self.path_of(&self.admit(&link)?);
                ensure!(first.symlink_metadata()?.is_file(), "it is a hard link to no file");
                std::fs::hard_link(first, path)?;
            }
            _ => progress.note(format!(
                "left out {}: it is no file, folder or link",
                entry.path()?.display()
            )),
        }
        Ok(())
    }
}

fn write_file(entry: &mut Entry<impl Read>, path: &Path, progress: &Progress) -> Result<()> {
    let (attributes, size) = (Attributes::of(entry)?, entry.size());
    let file = std::fs::File::options().write(true).create_new(true).mode(0o600).open(path)?;
    let mut writer = BufWriter::with_capacity(256 * 1024, &file);
    let written = io::copy(&mut progress.counting(entry), &mut writer)?;
    writer.flush()?;
    ensure!(written == size, "it did not arrive in full");
    Ok(attributes.give_to(&file)?)
}

/// `level` is 1 for a link directly in the destination. A `..` after a name is never taken on trust,
/// since that name may be a link too.
fn stays_inside(link: &Path, level: usize) -> bool {
    let mut parts = link.components().filter(|part| *part != Component::CurDir).peekable();
    let ups = std::iter::from_fn(|| parts.next_if_eq(&Component::ParentDir)).count();
    ups < level && parts.all(|part| matches!(part, Component::Normal(_)))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each entry is a kind, a name and a link's target, written into the header as they are.
    fn unpack_entries(entries: &[(u8, &str, &str)]) -> (Result<Unpacked>, tempfile::TempDir) {
        let mut archive = tar::Builder::new(Vec::new());
        for (kind, name, link) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(EntryType::new(*kind));
            header.set_size(0);
            header.set_mode(0o4755);
            header.set_cksum();
            archive.append(&header, io::empty()).unwrap();
        }
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("outside"), "mine").unwrap();
        let (stream, root) = (archive.into_inner().unwrap(), folder.path().join("root"));
        (unpack(&stream[..], root, 0, &Progress::default()), folder)
    }

    #[test]
    fn no_name_leads_outside() {
        for evil in [
            &[(b'0', "../escaped", "")][..],
            &[(b'0', "/escaped", "")],
            &[(b'2', "up", ".."), (b'0', "up/escaped", "")],
            &[(b'2', "here", "."), (b'0', "here/a", "")],
            &[(b'1', "hard", "../outside")],
            &[(b'2', "link", "a"), (b'0', "link", "")],
            &[(b'2', "link", "a"), (b'5', "link", ""), (b'0', "link/a", "")],
        ] {
            let (unpacked, folder) = unpack_entries(&[&[(b'5', "./", "")], evil].concat());
            assert!(unpacked.is_err(), "{evil:?}");
            assert_eq!(folder.path().read_dir().unwrap().count(), 2, "{evil:?}");
        }
        assert!(unpack_entries(&[(b'0', "./asked-for", ""), (b'0', "./extra", "")]).0.is_err());
    }

    #[test]
    fn only_links_that_stay_inside_are_made_and_no_file_is_set_user_id() {
        let (unpacked, _folder) = unpack_entries(&[
            (b'5', "./", ""),
            (b'5', "./a/", ""),
            (b'0', "./file", ""),
            (b'2', "./a/fine", "../file"),
            (b'2', "./a/up", "../.."),
            (b'2', "./a/absolute", "/etc"),
            (b'2', "./a/top", ".."),
            (b'2', "./a/chained", "top/.."),
        ]);
        let root = unpacked.unwrap().root;
        let mut links: Vec<_> =
            root.join("a").read_dir().unwrap().map(|it| it.unwrap().file_name()).collect();
        links.sort();
        assert_eq!(links, ["fine", "top"]);
        assert_eq!(root.join("file").metadata().unwrap().permissions().mode() & 0o7777, 0o755);
    }
}
