//! Refusals that the text alone proves. Whatever a symlink could change is left to the script.

use std::path::{Path, PathBuf};

use super::field::{Field, describe};
use super::scope::resolve;
use super::tools::{git_subcommand, has_option, program};
use crate::reason::{self, Reason};
use crate::{Policy, Refusal};

const SYSTEM_ROOTS: [&str; 10] =
    ["/", "/bin", "/boot", "/dev", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/var"];
const DISKS: [&str; 9] = ["sd", "hd", "vd", "xvd", "nvme", "mmcblk", "disk", "mapper/", "dm-"];

pub fn refusal(command: &[Field], directory: Option<&Path>, policy: &Policy) -> Option<Refusal> {
    let (name, arguments) = command.split_first()?;
    let reason = match program(name) {
        "git" if !policy.allow_force_push => push(git_subcommand(arguments))?,
        "dd" if arguments
            .iter()
            .any(|field| field.text().strip_prefix("of=").is_some_and(is_disk)) =>
        {
            &reason::BLOCK_DEVICE
        }
        "rm" if has_option(arguments, "rR", &["recursive"]) => {
            arguments.iter().find_map(|operand| removal(operand, directory, policy))?
        }
        _ => return None,
    };
    Some(Refusal::new(reason, &describe(command)))
}

pub fn is_disk(path: &str) -> bool {
    path.strip_prefix("/dev/").is_some_and(|name| DISKS.iter().any(|disk| name.starts_with(disk)))
}

fn push(subcommand: &[Field]) -> Option<&'static Reason> {
    let arguments = subcommand.split_first().filter(|(name, _)| name.text() == "push")?.1;
    let any_refspec = |mark| {
        arguments.iter().map(Field::text).any(|text| text.len() > 1 && text.starts_with(mark))
    };
    if has_option(arguments, "no", &["dry-run", "push-option"]) {
        None
    } else if has_option(arguments, "f", &["force-with-lease", "mirror"]) || any_refspec('+') {
        Some(&reason::BLOCK_FORCE_PUSH)
    } else if has_option(arguments, "d", &["delete", "prune"]) || any_refspec(':') {
        Some(&reason::BLOCK_REMOTE_DELETE)
    } else {
        None
    }
}

fn removal(operand: &Field, directory: Option<&Path>, policy: &Policy) -> Option<&'static Reason> {
    let text = operand.text();
    if !operand.is_known() || text.is_empty() || text.starts_with('-') || text.contains("..") {
        return None;
    }
    let path =
        resolve(if text.starts_with('/') { Path::new("/") } else { directory? }, &operand.bytes);
    let is_sweep = operand.has_wildcard() && path.ends_with("*");
    let path: PathBuf = if is_sweep { path.parent()?.into() } else { path };
    let is_area = path == policy.workspace || policy.allow_paths.contains(&path);
    if is_sweep && is_area && path != Path::new("/") {
        None
    } else if path == policy.home {
        Some(&reason::BLOCK_HOME)
    } else if SYSTEM_ROOTS.iter().any(|root| path == Path::new(root)) {
        Some(&reason::BLOCK_SYSTEM)
    } else if is_area {
        Some(&reason::BLOCK_WORKSPACE)
    } else if path == Path::new("/tmp") || path == Path::new("/var/tmp") {
        Some(&reason::BLOCK_TEMP_ROOT)
    } else if path == policy.workspace.join(".git") {
        Some(&reason::BLOCK_GIT_DIR)
    } else {
        None
    }
}
