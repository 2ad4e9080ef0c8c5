//! Finds or installs a Kimi, and has the harness judge it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use reach_broker::hinted;
use semver::Version;

use super::verdicts::{self, Conditions};
use super::{Front, Kimi, Node, config, install};
use crate::{Files, Layout, Outcome, Shell, Verdict, note};

/// The programs under test.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    /// The user's own, for Node's compile cache.
    pub layout: &'a Layout,
    pub node: &'a Node,
    pub kimi: &'a Kimi,
    pub shim: &'a Path,
}

impl Kimi {
    /// `REACH_KIMI_BINARY`, else the newest managed Kimi, else a patched one on PATH.
    pub fn find(layout: &Layout) -> Result<Option<Self>> {
        let managed =
            || install::installed(layout).pop().map(|version| install::binary(layout, &version));
        if let Some(binary) = layout.kimi_binary.clone().or_else(managed) {
            return Self::at(&binary).map(Some);
        }
        let is_patched =
            |kimi: &Self| verdicts::has_any(layout, kimi) || kimi.require_patch().is_ok();
        Ok(Self::on_path().filter(is_patched))
    }
}

type Harness = fn(Subject, &Conditions) -> Verdict;

/// What it takes to run a Kimi, and to judge one.
pub struct Toolchain<'a> {
    layout: &'a Layout,
    pub node: Node,
    shim: PathBuf,
    harness: Harness,
}

impl<'a> Toolchain<'a> {
    pub fn new(layout: &'a Layout, harness: Harness) -> Result<Self> {
        let shim = Shell::find_shim()?;
        // A broken config should not cost a download first.
        config::read(&layout.user_kimi_config())?;
        Ok(Self { layout, shim, harness, node: Node::find_or_install(layout)? })
    }

    pub fn find_or_install(&self) -> Result<Kimi> {
        match Kimi::find(self.layout)? {
            Some(kimi) => Ok(kimi),
            None => Kimi::at(&install::binary(self.layout, &self.install(None)?)),
        }
    }

    pub fn install(&self, version: Option<&Version>) -> Result<Version> {
        install::install(self.layout, &self.node, version, &|kimi| {
            self.require_pass(kimi, &self.conditions(Files::Deny, Front::Terminal)?)
        })
    }

    pub fn subject<'b>(&'b self, kimi: &'b Kimi) -> Subject<'b> {
        Subject { layout: self.layout, node: &self.node, kimi, shim: &self.shim }
    }

    pub fn conditions(&self, files: Files, front: Front) -> Result<Conditions> {
        let mut conditions = Conditions::new(self.layout, &self.node, files)?;
        conditions.front = front;
        Ok(conditions)
    }

    pub fn record(&self, kimi: &Kimi, conditions: &Conditions, verdict: &Verdict) -> Result<()> {
        verdicts::record(self.layout, kimi, conditions, verdict)
    }

    /// Fails unless this very bundle has passed the harness, now or before.
    pub fn require_pass(&self, kimi: &Kimi, conditions: &Conditions) -> Result<()> {
        let has_passed = || verdicts::has_passed(self.layout, kimi, conditions);
        // Another launch may be measuring the same, and then this one waits for its verdict.
        let turn = (!has_passed()).then(|| verdicts::take_turn(self.layout, kimi, conditions));
        if turn.is_none() || has_passed() {
            return Ok(());
        }
        require_sites(kimi, conditions.files)?;
        let purpose = match (conditions.front, conditions.files) {
            (Front::Terminal, _) if conditions.masks_local_files => " for this machine".to_owned(),
            (Front::Terminal, Files::Target) => " for --files target".to_owned(),
            (Front::Terminal, _) => String::new(),
            (front, _) => format!(" for `{front}`"),
        };
        note(format!("verifying Kimi {} offline{purpose}", kimi.version));
        let verdict = (self.harness)(self.subject(kimi), conditions);
        self.record(kimi, conditions, &verdict)?;
        match verdict.verdict {
            Outcome::Ok => Ok(()),
            outcome => Err(hinted(
                format!(
                    "Kimi {} is refused{purpose}, because its verdict is {outcome}: {}",
                    kimi.version,
                    verdict.cause.unwrap_or_default()
                ),
                format!(
                    "`reach install kimi --version {}` installs one that is known to pass",
                    install::NEWEST_TESTED
                ),
            )),
        }
    }
}

pub fn note_unknown_tools(tools: &[String]) {
    if !tools.is_empty() {
        note(format!(
            "with a target these tools stay off, since reach has not judged them: {}",
            tools.join(", ")
        ));
    }
}

pub fn require_sites(kimi: &Kimi, files: Files) -> Result<()> {
    let missing = kimi.require_patch()?.missing_for_files;
    if files == Files::Target && !missing.is_empty() {
        return Err(hinted(
            format!(
                "--files target is refused: Kimi {} has no site to patch for {}",
                kimi.version,
                missing.join(", ")
            ),
            "use --files deny, or another Kimi from `reach install kimi`",
        ));
    }
    Ok(())
}
