//! A path on the target, as its lists spell it.

use std::fmt;
use std::os::unix::ffi::OsStrExt;

use bstr::{BString, ByteSlice};

/// Stands for a newline in a name.
pub const NEWLINE_MARK: u8 = 0x1e;

/// Absolute, and the root is empty. A git ref has the path of its git directory, two slashes and its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Path(BString);

impl Path {
    pub fn new(listed: impl AsRef<[u8]>) -> Self {
        Self(listed.as_ref().into())
    }

    pub fn of(path: &std::path::Path) -> Self {
        let bytes = path.as_os_str().as_bytes();
        Self::new(bytes.strip_suffix(b"/").unwrap_or(bytes).replace("\n", [NEWLINE_MARK]))
    }

    pub fn of_ref(git_dir: &Self, name: impl AsRef<[u8]>) -> Self {
        git_dir.with_suffix([b"//", name.as_ref()].concat())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub fn decoded(&self) -> Vec<u8> {
        self.0.replace([NEWLINE_MARK], "\n")
    }

    pub fn join(&self, rest: impl AsRef<[u8]>) -> Self {
        self.with_suffix([b"/", rest.as_ref()].concat())
    }

    pub fn with_suffix(&self, suffix: impl AsRef<[u8]>) -> Self {
        Self::new([&self.0, suffix.as_ref()].concat())
    }

    /// The git directory and the name.
    pub fn as_ref_name(&self) -> Option<(Self, &[u8])> {
        self.0.split_once_str("//").map(|(git_dir, name)| (Self::new(git_dir), name))
    }

    pub fn parent(&self) -> Option<Self> {
        let split = self.0.split_once_str("//").or_else(|| self.0.rsplit_once_str("/"));
        split.map(|(parent, _)| Self::new(parent)).filter(|parent| !parent.0.is_empty())
    }

    /// From the innermost, without the root.
    pub fn ancestors(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(self.parent(), Self::parent)
    }

    pub fn name(&self) -> &[u8] {
        self.0.rsplit_once_str("/").map_or(&self.0, |(_, name)| name)
    }

    pub fn extension(&self) -> &[u8] {
        self.name().rsplit_once_str(".").map_or(b"", |(_, extension)| extension)
    }

    /// What follows `folder` and a slash.
    pub fn inside(&self, folder: &Self) -> Option<&[u8]> {
        self.0.strip_prefix(folder.bytes())?.strip_prefix(b"/")
    }

    pub fn is_within(&self, folder: &Self) -> bool {
        self == folder || self.inside(folder).is_some()
    }

    pub fn has_no_detour(&self) -> bool {
        self.0.split_str("/").all(|name| name != b".." && name != b".")
    }

    /// For a person, from the workspace if it lies there.
    pub fn shown_from(&self, workspace: &Self) -> String {
        Self::new(self.inside(workspace).unwrap_or(&self.0)).to_string()
    }
}

impl fmt::Display for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.decoded().replace("//", "/").to_str_lossy())
    }
}
