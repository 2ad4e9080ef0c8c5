//! Codex's `file://` paths, and the target's.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use reach_shim::Mirror;
use serde::Deserialize;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Uri(pub PathBuf);

impl TryFrom<String> for Uri {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = Url::parse(&text).ok().filter(|url| url.scheme() == "file");
        url.and_then(|url| url.to_file_path().ok())
            .map(Self)
            .ok_or(format!("{text:?} is no file:// path"))
    }
}

pub(super) fn uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

pub(super) struct Paths {
    pub mirror: Mirror,
    /// Each skill of the user's, and where its copy goes.
    pub skills: Vec<(PathBuf, PathBuf)>,
}

impl Paths {
    pub fn on_the_target(&self, Uri(path): &Uri) -> PathBuf {
        let copy = self
            .skills
            .iter()
            .find_map(|(skill, copy)| Some(copy.join(path.strip_prefix(skill).ok()?)));
        copy.unwrap_or_else(|| self.mirror.on_the_target(path))
    }

    pub fn in_line(&self, line: &str) -> Vec<u8> {
        let folder = |path: &PathBuf| [path.as_os_str().as_encoded_bytes(), b"/"].concat();
        let replace = |line: Vec<u8>, (skill, copy): &_| line.replace(folder(skill), folder(copy));
        self.skills.iter().fold(self.mirror.in_line(line.as_bytes()), replace)
    }

    /// Codex looks for a project in every folder above its own, and so also above the mirror.
    pub fn is_a_look_above_the_root(&self, Uri(path): &Uri) -> bool {
        let folder = match path.file_name().and_then(|name| name.to_str()) {
            Some(".git") => path.parent(),
            Some("plugin.json") => path.ancestors().nth(2),
            _ => None,
        };
        folder.is_some_and(|folder| {
            self.mirror.root.starts_with(folder) && self.mirror.root != folder
        })
    }
}
