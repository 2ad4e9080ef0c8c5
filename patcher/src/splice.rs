//! Puts the new code around each site, checks it, and writes the file.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use crate::sites::{self, Site};
use crate::{Unsupported, parse};

const ORIGINAL: &str = "__ORIGINAL__";

/// Text to insert at a byte offset.
pub(crate) type Insertion = (usize, String);

/// The insertions that patch every site, in file order.
pub(crate) fn insertions(source: &str, sites: &[Site]) -> Result<Vec<Insertion>, Unsupported> {
    let mut insertions = Vec::new();
    let mut statements = BTreeSet::new();
    for site in sites.iter().filter(|site| !site.is_patched) {
        let template = format!("({} ? {} : {ORIGINAL})", site.kind.switch(), site.replacement);
        let printed = parse::print_expression(&template)?;
        let (before, after) = printed.rsplit_once(ORIGINAL).ok_or(Unsupported::NoSite)?;
        insertions
            .extend([(site.range.start, before.to_owned()), (site.range.end, after.to_owned())]);
        statements.insert((site.statement.start, site.statement.end));
    }
    insertions.sort_by_key(|(offset, _)| *offset);
    for (start, end) in statements {
        let changed: String = pieces(source, start..end, &insertions).collect();
        let found = sites::find(&changed)?;
        if found.is_empty() || found.iter().any(|site| !site.is_patched) {
            return Err(Unsupported::NoSite);
        }
    }
    Ok(insertions)
}

fn pieces<'a>(
    source: &'a str,
    part: Range<usize>,
    insertions: &'a [Insertion],
) -> impl Iterator<Item = &'a str> {
    let mut pieces = Vec::new();
    let mut copied = part.start;
    for (offset, text) in
        insertions.iter().filter(|(offset, _)| (part.start..=part.end).contains(offset))
    {
        pieces.extend([&source[copied..*offset], text]);
        copied = *offset;
    }
    pieces.into_iter().chain([&source[copied..part.end]])
}

pub(crate) fn replace_file(
    bundle: &Path,
    source: &str,
    insertions: &[Insertion],
) -> io::Result<()> {
    // npm's `.bin/kimi` is a link, and has to stay one.
    let bundle = fs_err::canonicalize(bundle)?;
    let metadata = fs_err::metadata(&bundle)?;
    let mut scratch = tempfile::NamedTempFile::new_in(bundle.parent().unwrap_or(&bundle))?;
    for piece in pieces(source, 0..source.len(), insertions) {
        scratch.write_all(piece.as_bytes())?;
    }
    // Only root can give a file away, and only root needs to.
    let _ =
        std::os::unix::fs::fchown(scratch.as_file(), Some(metadata.uid()), Some(metadata.gid()));
    scratch.as_file().set_permissions(metadata.permissions())?;
    scratch.as_file().sync_all()?;
    scratch.persist(&bundle)?;
    Ok(())
}
