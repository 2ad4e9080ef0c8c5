//! Finds the Kimi to run.

use std::io;
use std::path::{Path, PathBuf};

use crate::sha256;
use anyhow::Result;

use reach_broker::hinted;

#[derive(Clone, Debug)]
pub struct Kimi {
    /// The file that Node runs, with links resolved.
    pub bundle: PathBuf,
    pub version: String,
    pub sha256: String,
}

impl Kimi {
    pub fn at(binary: &Path) -> Result<Self> {
        let bundle = fs_err::canonicalize(which::which(binary).as_deref().unwrap_or(binary))
            .map_err(|error| {
                hinted(error, "name Kimi's `dist/main.mjs`, or the `kimi` link to it")
            })?;
        // `kimi --version` would take over a second.
        let manifest = bundle
            .ancestors()
            .skip(1)
            .take(2)
            .find_map(|folder| fs_err::read(folder.join("package.json")).ok());
        let manifest: serde_json::Value =
            manifest.and_then(|text| serde_json::from_slice(&text).ok()).unwrap_or_default();
        let version = reach_base::text::one_line(manifest["version"].as_str().unwrap_or("unknown"));
        let sha256 = sha256(io::BufReader::with_capacity(1 << 18, fs_err::File::open(&bundle)?))?;
        Ok(Self { bundle, version, sha256 })
    }

    pub fn on_path() -> Option<Self> {
        Self::at(&which::which("kimi").ok()?).ok()
    }

    pub fn require_patch(&self) -> Result<reach_patcher::Report> {
        let other = "unset REACH_KIMI_BINARY and run `reach install kimi` for a managed one";
        match reach_patcher::survey(&self.bundle) {
            Ok(survey) if survey.is_routed => Ok(survey.report),
            Ok(_) => Err(hinted(
                format!(
                    "{} is unpatched, so it would run commands on this machine, unguarded",
                    self.bundle.display()
                ),
                format!("patch it with `reach patch {}`, or {other}", self.bundle.display()),
            )),
            Err(error) => Err(hinted(error, other)),
        }
    }
}
