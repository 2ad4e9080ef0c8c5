//! Rewrites Kimi's npm bundle so that reach can give it another shell and other files.
//!
//! [`inspect`] and [`patch`] read a bundle statement by statement and return a [`Report`] of its
//! sites. A site is one expression. Patching turns it into `(SWITCH ? NEW : ORIGINAL)`, so every
//! original byte stays, and Kimi is unchanged while the switch is off. Each kind is in `sites`.

mod marks;
mod parse;
mod sites;
mod splice;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use marks::Marks;
pub use sites::operator::Feature;
pub use sites::seam::FILE_TOOLS;
pub use sites::wrapped::wrapped_names;
use sites::{Kind, Site};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{path} is unsupported: {reason}")]
    Unsupported { path: PathBuf, reason: Unsupported },
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unsupported {
    #[error("it is a native executable, and only Kimi's npm package can be patched")]
    Native,
    #[error("it is not JavaScript")]
    NotText,
    #[error("it is not JavaScript, or is cut short (line {line}: {message})")]
    Syntax { line: usize, message: String },
    #[error("it has no shell probe that reach knows")]
    NoSite,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Report {
    pub shell_probes: usize,
    /// Sites of any kind that were not patched when the file was read.
    pub unpatched: usize,
    /// What `--files target` needs and this bundle lacks.
    pub missing_for_files: Vec<&'static str>,
}

/// A [`Report`] that tells the sites which a launch needs from those which only add a [`Feature`].
#[derive(Debug, PartialEq, Eq)]
pub struct Survey {
    pub report: Report,
    /// Whether every site that no launch can do without is patched.
    pub is_routed: bool,
    /// The features whose sites are all patched.
    pub features: Vec<Feature>,
}

/// Reads a bundle and changes nothing.
pub fn inspect(bundle: &Path) -> Result<Report, Error> {
    Ok(survey(bundle)?.report)
}

/// Like [`inspect`], with more detail.
pub fn survey(bundle: &Path) -> Result<Survey, Error> {
    on_deep_stack(|| {
        let sites = find(bundle, &read(bundle)?)?;
        let is_optional = |site: &Site| matches!(site.kind, Kind::Operator(_) | Kind::Wrapped);
        Ok(Survey {
            report: report(&sites),
            is_routed: sites.iter().all(|site| site.is_patched || is_optional(site)),
            features: Feature::ALL.into_iter().filter(|feature| feature.works(&sites)).collect(),
        })
    })
}

/// Patches a bundle in place, atomically. The report describes it as it was before.
pub fn patch(bundle: &Path) -> Result<Report, Error> {
    on_deep_stack(|| {
        let source = read(bundle)?;
        let sites = find(bundle, &source)?;
        let insertions =
            splice::insertions(&source, &sites).map_err(|reason| unsupported(bundle, reason))?;
        if !insertions.is_empty() {
            splice::replace_file(bundle, &source, &insertions)?;
        }
        Ok(report(&sites))
    })
}

fn unsupported(bundle: &Path, reason: Unsupported) -> Error {
    Error::Unsupported { path: bundle.to_owned(), reason }
}

fn read(bundle: &Path) -> Result<String, Error> {
    const EXECUTABLES: &[&[u8]] =
        &[b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ\x90"];
    if !fs_err::metadata(bundle)?.is_file() {
        return Err(unsupported(bundle, Unsupported::NotText));
    }
    let mut magic = Vec::new();
    fs_err::File::open(bundle)?.take(4).read_to_end(&mut magic)?;
    if EXECUTABLES.iter().any(|start| magic.starts_with(start)) {
        return Err(unsupported(bundle, Unsupported::Native));
    }
    String::from_utf8(fs_err::read(bundle)?).map_err(|_| unsupported(bundle, Unsupported::NotText))
}

fn find(bundle: &Path, source: &str) -> Result<Vec<Site>, Error> {
    let sites = sites::find(source).map_err(|reason| unsupported(bundle, reason))?;
    match sites.iter().any(|site| site.kind == Kind::ShellProbe) {
        true => Ok(sites),
        false => Err(unsupported(bundle, Unsupported::NoSite)),
    }
}

fn report(sites: &[Site]) -> Report {
    let is_missing = |name: &&'static str| !sites.iter().any(|site| site.kind == Kind::Seam(name));
    Report {
        shell_probes: sites.iter().filter(|site| site.kind == Kind::ShellProbe).count(),
        unpatched: sites.iter().filter(|site| !site.is_patched).count(),
        missing_for_files: sites::seam::names().filter(is_missing).collect(),
    }
}

/// The parser recurses once per level of nesting. Stack that is never touched costs nothing.
fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, work)?;
        thread
            .join()
            .unwrap_or_else(|_| Err(io::Error::other("the JavaScript parser failed").into()))
    })
}
