//! Finds the user's own program, and says exactly which it is.

use std::io::{BufReader, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use reach_base::paths::children;
use reach_base::text::one_line;
use reach_broker::{hinted, store};
use serde::{Deserialize, Serialize};

use super::Stock;
use crate::progress::run_quietly;
use crate::{Layout, sha256};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    /// With links resolved, so that an update cannot come between the verdict and the launch.
    pub path: PathBuf,
    /// In a stored file, `version` is that of the format.
    #[serde(rename = "program_version")]
    pub version: String,
    pub sha256: String,
}

impl Program {
    /// `named`, else the one in the agent's variable, else the one on PATH.
    pub fn require(stock: &Stock, layout: &Layout, named: Option<&Path>) -> Result<Self> {
        let name =
            named.map(Path::to_owned).or(stock.variable.path()).unwrap_or(stock.command.into());
        let Ok(found) = which::which(&name) else {
            let problem = format!(
                "{} is not installed: there is no program `{}`",
                stock.name,
                name.display()
            );
            return Err(hinted(problem, stock.how_to_install()));
        };
        let found = fs_err::canonicalize(found)?;
        let path = native_program(&found).unwrap_or(found);
        let mut file = fs_err::File::open(&path)?;
        let (at, mut start) = (file.metadata()?, Vec::new());
        file.by_ref().take(2).read_to_end(&mut start)?;
        // Hashing 300 MB would cost every launch a second. No program can set a file's ctime.
        let state =
            format!("{path:?} {} {} {} {}", at.ino(), at.len(), at.ctime(), at.ctime_nsec());
        let memory = layout.reach_home.join("programs").join(sha256(state.as_bytes())?);
        if let Ok(Some(known)) = store::load(&memory) {
            return Ok(known);
        }
        let said = run_quietly(Command::new(&path).arg("--version"))
            .map_err(|error| hinted(format!("{error:#}"), stock.how_to_install()))?;
        let version =
            said.split_whitespace().find(|word| word.starts_with(|c: char| c.is_ascii_digit()));
        let version = one_line(version.unwrap_or("unknown"));
        // A script, such as a version manager's, may start another program each time.
        let is_script = start == b"#!";
        let content = start.chain(file).chain(if is_script { said.as_bytes() } else { b"" });
        let program =
            Self { sha256: sha256(BufReader::with_capacity(1 << 18, content))?, path, version };
        if !is_script {
            store::save(&memory, &program)?;
        }
        Ok(program)
    }
}

/// Codex's npm package starts it from a package beside or below itself.
fn native_program(script: &Path) -> Option<PathBuf> {
    let package = script.ancestors().nth(2).filter(|_| script.ends_with("bin/codex.js"))?;
    let scopes = [package.join("node_modules/@openai"), package.parent()?.to_owned()];
    let platforms =
        scopes.iter().flat_map(|it| children(it)).flat_map(|it| children(&it.join("vendor")));
    let is_ours = |it: &PathBuf| {
        it.file_name().is_some_and(|it| it.to_string_lossy().starts_with(std::env::consts::ARCH))
    };
    platforms.filter(is_ours).map(|it| it.join("bin/codex")).find(|it| it.is_file())
}
