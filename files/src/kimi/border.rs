//! Decides which machine a path belongs to, and what may not be touched at all.

use std::path::{Path, PathBuf};

use reach_base::paths::normalize;

use super::protocol::Tool;
use super::settings::SETTINGS_FILES;
use crate::error::{FileError, Result};
use crate::private::Private;

pub struct Border {
    /// This launch's `KIMI_CODE_HOME`, as a physical path.
    pub kimi_home: PathBuf,
    /// Further local folders that Kimi itself reads, such as the user's agent profiles.
    pub kimi_reads: Vec<PathBuf>,
    /// Local folders with secrets.
    pub private: Vec<PathBuf>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Local,
    Target,
}

impl Border {
    pub(crate) fn side(&self, path: &str, tool: Option<&Tool>, changes_it: bool) -> Result<Side> {
        let given = Path::new(path);
        let path = normalize(given);
        let is_kimis = path.starts_with(&self.kimi_home);
        match tool {
            None if is_kimis || self.kimi_reads.iter().any(|own| path.starts_with(own)) => {
                return Ok(Side::Local);
            }
            // Without `..` or links, the name says what the file is.
            Some(_) if is_kimis && path == given && self.is_the_models(&path, changes_it) => {
                return Ok(Side::Local);
            }
            _ => {}
        }
        // Kimi's own code may run inside a tool call, so only the file that the model named passes.
        let is_hidden = match tool {
            Some(tool) => {
                is_known_setting(&path) && Path::new(&tool.subject).file_name() != path.file_name()
            }
            None => is_known_setting(&path) || may_be_a_setting(&path),
        };
        match tool {
            _ if is_hidden && changes_it => {
                Err(FileError::new("EACCES", "Kimi's project settings are not used on a target"))
            }
            _ if is_hidden => Err(FileError::new("ENOENT", "")),
            Some(_) => self.private().check(&path).map(|()| Side::Target),
            None => Ok(Side::Target),
        }
    }

    /// Kimi might hand a path from the target back as if it were one of its own.
    pub(crate) fn private(&self) -> Private {
        Private([&self.private[..], std::slice::from_ref(&self.kimi_home)].concat())
    }

    /// A plan, or for reading also what the user attached and the output of a task or a tool.
    fn is_the_models(&self, path: &Path, changes_it: bool) -> bool {
        let Ok(inside) = path.strip_prefix(&self.kimi_home) else { return false };
        let names: Vec<_> = inside.iter().filter_map(|name| name.to_str()).collect();
        let rest = match &names[..] {
            ["sessions", _, _, "agents", _, rest @ ..] | ["sessions", _, _, rest @ ..] => rest,
            // Where the TUI keeps what is pasted into a skill's arguments, under a UUID.
            ["cache", name] if name.split('-').map(str::len).take(4).eq([8, 4, 4, 4]) => {
                &["attachments", name]
            }
            _ => return false,
        };
        let is_open = match rest {
            ["plans"] => true,
            ["plans", name] => name.ends_with(".md"),
            ["tool-results"] | ["tool-results", _] | ["tasks", _, "output.log"] => !changes_it,
            ["attachments" | "media" | "media-originals", _] => !changes_it,
            _ => false,
        };
        is_open && !path.ancestors().take(names.len()).any(Path::is_symlink)
    }
}

/// Files that would make Kimi start a local program, send local secrets or open local folders.
fn is_known_setting(path: &Path) -> bool {
    SETTINGS_FILES.iter().any(|name| path.ends_with(name))
}

/// Of `.kimi-code` only instructions pass, so that a later Kimi's new kind of setting is hidden too.
fn may_be_a_setting(path: &Path) -> bool {
    let inside = path.iter().skip_while(|name| *name != ".kimi-code").nth(1);
    inside.is_some_and(|name| !["AGENTS.md", "agents", "skills"].iter().any(|known| name == *known))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_model_gets_its_plan_and_output_and_nothing_else_local() {
        let home = tempfile::tempdir().unwrap();
        let border =
            Border { kimi_home: home.path().to_owned(), kimi_reads: vec![], private: vec![] };
        let agent = format!("{}/sessions/w/s/agents/main", home.path().display());
        std::fs::create_dir_all(format!("{agent}/plans")).unwrap();
        std::os::unix::fs::symlink("/etc/passwd", format!("{agent}/plans/link.md")).unwrap();
        let tool = Tool { name: "Read".into(), subject: "x".into() };
        for (path, may_read, may_write) in [
            ("plans/a.md", true, true),
            ("tasks/t/output.log", true, false),
            ("tool-results/r.txt", true, false),
            ("../../media-originals/a.png", false, false),
            ("media-originals/a.png", true, false),
            ("wire.jsonl", false, false),
            ("plans/link.md", false, false),
            ("plans/x/../a.md", false, false),
            ("plans/../../../../../../config.toml", false, false),
        ] {
            let side = |changes| border.side(&format!("{agent}/{path}"), Some(&tool), changes).ok();
            assert_eq!(side(false), may_read.then_some(Side::Local), "{path}");
            assert_eq!(side(true), may_write.then_some(Side::Local), "{path}");
        }
    }

    #[test]
    fn project_settings_are_hidden_from_kimi_but_not_from_the_model() {
        let border = Border { kimi_home: "/home".into(), kimi_reads: vec![], private: vec![] };
        for path in [
            "/w/.mcp.json",
            "/w/.kimi-code/mcp.json",
            "/w/.kimi-code/local.toml",
            "/w/.kimi-code/new/kind.json",
        ] {
            assert_eq!(border.side(path, None, false).unwrap_err().code, "ENOENT");
            let tool = Tool { name: "Edit".into(), subject: path.into() };
            assert_eq!(border.side(path, Some(&tool), true).unwrap(), Side::Target);
        }
        assert_eq!(border.side("/w/.kimi-code/AGENTS.md", None, false).unwrap(), Side::Target);
    }
}
