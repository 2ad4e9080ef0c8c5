//! Managed copies of Kimi, each in `$REACH_HOME/kimi-<version>`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use semver::Version;

use super::{Kimi, Node, features};
use crate::Layout;
use crate::progress::{run_quietly, step};
use reach_broker::{hinted, store};

const PACKAGE: &str = "@moonshot-ai/kimi-code";
const BINARY: &str = "node_modules/.bin/kimi";
/// Optional for npm, but Kimi takes pasted images from nowhere else on macOS and X11.
const CLIPBOARD: &str = "@mariozechner/clipboard";
const SCRATCH_PREFIX: &str = ".install-";
/// The newest Kimi that the end-to-end tests drive.
pub const NEWEST_TESTED: Version = Version::new(2, 1, 0);

/// Fails for a Kimi that must not be used.
pub type Verify<'a> = &'a dyn Fn(&Kimi) -> Result<()>;

fn folder(layout: &Layout, version: &Version) -> PathBuf {
    layout.reach_home.join(format!("kimi-{version}"))
}

pub fn binary(layout: &Layout, version: &Version) -> PathBuf {
    folder(layout, version).join(BINARY)
}

/// Oldest first.
pub fn installed(layout: &Layout) -> Vec<Version> {
    let names = fs_err::read_dir(&layout.reach_home)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.file_name());
    let versions = names.filter_map(|name| name.to_str()?.strip_prefix("kimi-")?.parse().ok());
    let mut versions: Vec<_> =
        versions.filter(|version| binary(layout, version).is_file()).collect();
    versions.sort();
    versions
}

/// Installs `wanted`, or else the newest Kimi that works. Other versions stay as they are.
pub fn install(
    layout: &Layout,
    node: &Node,
    wanted: Option<&Version>,
    verify: Verify,
) -> Result<Version> {
    let _turn = take_turn(layout)?;
    let install = |version: &Version| {
        let installed = install_version(layout, node, version, verify);
        installed
            .map(|()| version.clone())
            .with_context(|| format!("cannot install Kimi {version}"))
    };
    if let Some(version) = wanted {
        return install(version);
    }
    let newest =
        run_quietly(node.npm()?.args(["view", PACKAGE, "version"]).current_dir(&layout.reach_home))
            .map_err(|error| {
                hinted(
                    format!("cannot ask npm for Kimi's newest version: {error:#}"),
                    "check your network, and npm's registry setting",
                )
            })?;
    let newest: Version = newest.parse().context("npm gave no version for Kimi")?;
    install(&newest).or_else(|error| {
        if newest == NEWEST_TESTED {
            return Err(error);
        }
        eprintln!("reach: {}", reach_broker::explain(&error).source);
        eprintln!(
            "reach: taking Kimi {NEWEST_TESTED} instead, the newest that reach is tested with"
        );
        install(&NEWEST_TESTED)
    })
}

fn install_version(layout: &Layout, node: &Node, version: &Version, verify: Verify) -> Result<()> {
    let is_sound = |kimi: Kimi| kimi.require_patch().is_ok() && verify(&kimi).is_ok();
    let present = Kimi::at(&binary(layout, version));
    let is_whole = !lacks_clipboard(&folder(layout, version));
    if is_whole && present.and_then(|kimi| patch_again(layout, &kimi, verify)).is_ok_and(is_sound) {
        return Ok(());
    }
    let scratch = scratch(layout)?;
    let staged = scratch.path().join("new");
    store::create_private_dir(&staged)?;
    let mut npm = node.npm()?;
    npm.args([
        "install",
        "--ignore-scripts",
        "--include=optional",
        "--no-audit",
        "--no-fund",
        "--global=false",
        "--bin-links",
        "--prefix",
    ]);
    npm.arg(&staged).arg(format!("{PACKAGE}@{version}")).current_dir(&staged);
    step(&format!("downloading Kimi {version}"), || run_quietly(&mut npm))?;
    step(&format!("patching Kimi {version}"), || reach_patcher::patch(&staged.join(BINARY)))?;
    verify(&Kimi::at(&staged.join(BINARY))?)?;
    discard(&folder(layout, version), scratch.path())?;
    Ok(fs_err::rename(staged, folder(layout, version))?)
}

fn lacks_clipboard(install: &Path) -> bool {
    let modules = install.join("node_modules");
    let manifest = fs_err::read_to_string(modules.join(PACKAGE).join("package.json"));
    manifest.is_ok_and(|text| text.contains(CLIPBOARD)) && !modules.join(CLIPBOARD).exists()
}

/// Gives a managed Kimi the sites that an earlier release did not patch. Any other Kimi comes back
/// as it is, and so does one that cannot be updated.
pub fn bring_up_to_date(layout: &Layout, kimi: Kimi, verify: Verify) -> Kimi {
    if !is_outdated(layout, &kimi) {
        return kimi;
    }
    let update = || {
        let _turn = take_turn(layout)?;
        // Another launch may have done it while this one waited.
        patch_again(layout, &Kimi::at(&kimi.bundle)?, verify)
    };
    update().unwrap_or_else(|error| {
        let reason = format!("{error:#}");
        let reason = reason.lines().next().unwrap_or_default();
        eprintln!("reach: Kimi {} keeps its older patch: {reason}", kimi.version);
        kimi
    })
}

fn is_outdated(layout: &Layout, kimi: &Kimi) -> bool {
    let holds_it = |version: &Version| {
        folder(layout, version).canonicalize().is_ok_and(|folder| kimi.bundle.starts_with(folder))
    };
    installed(layout).iter().any(holds_it) && features::has_unpatched_sites(layout, kimi)
}

/// Replaces an outdated bundle only once its successor has passed. The caller holds the lock.
fn patch_again(layout: &Layout, kimi: &Kimi, verify: Verify) -> Result<Kimi> {
    if !is_outdated(layout, kimi) {
        return Ok(kimi.clone());
    }
    // Beside the bundle, where it finds its imports.
    let staged = tempfile::TempPath::try_from_path(kimi.bundle.with_file_name("reach-staged.mjs"))?;
    fs_err::copy(&kimi.bundle, &staged)?;
    step(&format!("updating the patch of Kimi {}", kimi.version), || {
        reach_patcher::patch(&staged)
    })?;
    let updated = Kimi::at(&staged)?;
    verify(&updated)?;
    staged.persist(&kimi.bundle)?;
    Ok(Kimi { bundle: kimi.bundle.clone(), ..updated })
}

/// Removes one version, or all. Returns those that were there.
pub fn uninstall(layout: &Layout, only: Option<&Version>) -> Result<Vec<Version>> {
    let _turn = take_turn(layout)?;
    let mut versions = installed(layout);
    versions.retain(|version| only.is_none_or(|only| only == version));
    for version in &versions {
        discard(&folder(layout, version), scratch(layout)?.path())?;
    }
    Ok(versions)
}

/// A rename first, so that half a removal never looks like an install.
fn discard(folder: &Path, scratch: &Path) -> Result<()> {
    if folder.symlink_metadata().is_ok() {
        fs_err::rename(folder, scratch.join("old"))?;
    }
    Ok(())
}

fn scratch(layout: &Layout) -> Result<tempfile::TempDir> {
    Ok(tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(&layout.reach_home)?)
}

/// Takes the install lock, and clears what an interrupted holder left.
fn take_turn(layout: &Layout) -> Result<std::fs::File> {
    let turn = store::open_lock(&layout.reach_home.join("install.lock"))?;
    if turn.try_lock().is_err() {
        step("waiting for another install to finish", || turn.lock())?;
    }
    for entry in fs_err::read_dir(&layout.reach_home)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with(SCRATCH_PREFIX) {
            let _ = fs_err::remove_dir_all(entry.path());
        }
    }
    Ok(turn)
}
