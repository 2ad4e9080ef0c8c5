//! A boundary that the kernel holds: a command can write only in a few places.
//!
//! The command is started through a small program that is on its machine anyway, a [`confiner`].
//! That sits inside the guard's outer shell, which so can still write the checkpoints. A [`survey`]
//! finds the places and a confiner that holds, and [`denial`] explains a write that was stopped.

mod confiner;
pub(crate) mod denial;
pub mod here;
mod memory;
mod narrowing;
mod sandbox;
mod survey;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use reach_base::text::one_line;
use reach_guard::Enclosure;
use serde::{Deserialize, Serialize};

use confiner::Confiner;
pub(crate) use memory::Memory;
pub use sandbox::Sandbox;
pub(crate) use survey::{Request, Surveyed};

/// What a confiner says before its reason, in Perl and Python too.
const CANNOT_SET_UP: &str = "cannot set up the boundary: ";
pub const REQUIREMENT: &str = "a boundary needs Linux 5.19 or later with Landlock turned on, and Perl, \
    Python 3 or setpriv 2.40; or else Perl and the right to make a mount namespace";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Confinement {
    /// What `Strict` allows, the folders of developer tools, and the exceptions of a split line.
    On,
    /// The workspace, allowed paths, temp folders and package caches.
    Strict,
    /// Allowed paths and temp folders.
    ReadOnly,
}

impl Confinement {
    pub fn name(self) -> &'static str {
        match self {
            Self::On => "on",
            Self::Strict => "strict",
            Self::ReadOnly => "read-only",
        }
    }

    pub fn has_exceptions(self) -> bool {
        self == Self::On
    }

    pub fn area(self) -> &'static str {
        match self {
            Self::On => {
                "the workspace, allowed paths, temp folders, caches and the folders of developer tools"
            }
            Self::Strict => "the workspace, allowed paths, temp folders and package caches",
            Self::ReadOnly => "temp folders and allowed paths",
        }
    }
}

/// A boundary that has been seen to stop a write.
#[derive(Clone, Serialize, Deserialize)]
pub struct Boundary {
    pub confinement: Confinement,
    confiner: Confiner,
    places: Places,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Places {
    writable: Vec<PathBuf>,
    /// These two are as in an [`Enclosure`].
    provided: Vec<PathBuf>,
    for_installers: Vec<PathBuf>,
    withheld_repository: Option<PathBuf>,
    /// Folders that hold something protected. What else is in them is writable, one by one.
    split: Vec<PathBuf>,
    checkpoints: PathBuf,
    /// The guard's script beside the checkpoints, since a command could change the one in the temp folder.
    sheltered_script: Option<PathBuf>,
}

impl Boundary {
    pub(crate) fn enclosure(&self) -> Enclosure {
        let Places { writable, provided, for_installers, withheld_repository, .. } =
            self.places.clone();
        let (confiner, has_exceptions) =
            (self.confiner.shell_text(), self.confinement.has_exceptions());
        Enclosure {
            confiner,
            writable,
            provided,
            for_installers,
            withheld_repository,
            has_exceptions,
        }
    }

    pub(crate) fn sheltered_script(&self) -> Option<PathBuf> {
        self.places.sheltered_script.clone()
    }

    /// The words that go before a program which the guard's script does not start.
    pub(crate) fn words(&self) -> Vec<OsString> {
        let paths = self.everywhere().map(OsString::from);
        self.confiner.words().into_iter().chain(paths).chain(["--".into()]).collect()
    }

    /// What those words need in their environment.
    pub(crate) fn variable(&self) -> Option<(String, String)> {
        self.confiner.variable()
    }

    fn everywhere(&self) -> impl Iterator<Item = &PathBuf> {
        self.places.writable.iter().chain(&self.places.provided)
    }

    /// Whether any command could write at the physical path `real`.
    pub fn admits(&self, real: &Path) -> bool {
        self.everywhere().any(|place| real.starts_with(place))
    }

    pub fn method(&self) -> String {
        self.confiner.describe()
    }

    /// Where the boundary is narrower than its description.
    pub fn narrowings(&self) -> Vec<String> {
        let split = &self.places.split;
        let describe = |folder: &PathBuf| {
            format!(
                "commands cannot add or remove names directly in {}, because it holds something that --guard {} protects",
                one_line(&folder.to_string_lossy()),
                self.confinement.name()
            )
        };
        let is_outermost =
            |folder: &&PathBuf| !split.iter().any(|it| Some(&**it) == folder.parent());
        split.iter().filter(is_outermost).map(describe).collect()
    }

    /// Where the boundary is weaker than its description.
    pub fn weaknesses(&self) -> Vec<String> {
        let unsheltered = self.places.sheltered_script.is_none().then(|| {
            format!(
                "{} cannot be written, so reach's own script stays in a temp folder, where a command could change it",
                one_line(&self.places.checkpoints.to_string_lossy())
            )
        });
        let truncation = self.confiner.lets_truncation_through().then(|| {
            "before Linux 6.2, the boundary stops `>` and `rm` but not the truncate(2) call"
                .to_owned()
        });
        unsheltered.into_iter().chain(truncation).collect()
    }

    pub fn briefing(&self, operator_command: &str) -> String {
        let (beyond, programs) = match self.confinement {
            Confinement::On => (
                " They can also write in what you have made elsewhere, so run `mkdir` before a script fills a new folder.",
                "`sudo`, `lsof`, `ss`, podman, package managers and the like work where your line names them, but not from inside a script.",
            ),
            Confinement::Strict => (
                " That holds whatever is said above, and for Write and Edit too.",
                "`sudo`, `su` and other set-user-ID programs cannot work, and `lsof` or `ss` see no other process.",
            ),
            Confinement::ReadOnly => (
                " Write and Edit are refused: you are here to look, and to report.",
                "`sudo`, `su` and other set-user-ID programs cannot work, and `lsof` or `ss` see no other process.",
            ),
        };
        let narrowings: String =
            self.narrowings().iter().map(|it| format!("- Note: {it}.\n")).collect();
        format!(
            "## The boundary\n\n\
             - The kernel lets scripts and programs write only in {}.{beyond} Anywhere else they get \
             \"Permission denied\" or \"Read-only file system\", whatever the file's mode.\n\
             - {programs}\n\
             {narrowings}\
             - If you need another path, ask the operator to run `{operator_command} allow PATH`. Do not look for a way around it.\n",
            self.confinement.area()
        )
    }
}
