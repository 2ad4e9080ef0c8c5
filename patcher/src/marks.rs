//! Finds what a bundle asks of reach's client by its text alone, which is quick enough for a launch.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use crate::sites::{seam, wrapped};

/// The sites that are patched. It is no proof that they work: the harness gives that.
#[derive(Clone, Debug, Default)]
pub struct Marks(HashSet<String>);

impl Marks {
    pub fn read(bundle: &Path) -> io::Result<Self> {
        let source = fs_err::read(bundle)?;
        let openings = [
            format!("{}(\"", wrapped::SWITCH),
            format!("{}.tool(this, \"", seam::SWITCH),
            format!("{}.", seam::SWITCH),
        ];
        let name_at = |start: usize| {
            let text = &source[start..];
            let rest = openings.iter().find_map(|opening| text.strip_prefix(opening.as_bytes()))?;
            let name = rest.split(|byte| !byte.is_ascii_alphanumeric()).next()?;
            Some(String::from_utf8_lossy(name).into_owned())
        };
        let starts = memchr::memmem::find_iter(&source, "globalThis.reach");
        Ok(Self(starts.filter_map(name_at).collect()))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// Whether it has all that `--files target` needs.
    pub fn has_file_seam(&self) -> bool {
        seam::names().all(|name| self.has(name))
    }
}
