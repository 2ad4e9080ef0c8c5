use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use reach_base::env::{TMPDIR, Variable, XDG_RUNTIME_DIR};
use tempfile::TempDir;

/// A socket's path holds 104 bytes on macOS, and OpenSSH adds 17 to the one that it is given.
const LONGEST_PARENT: usize = 56;

/// A new private directory, at a path that is short and plain enough for any socket in it.
pub fn socket_dir() -> io::Result<TempDir> {
    let preferred = [XDG_RUNTIME_DIR, TMPDIR].into_iter().filter_map(Variable::path);
    let parents = preferred.chain(["/tmp", "/var/tmp", "/dev/shm"].map(PathBuf::from));
    parents
        .filter(|parent| suits_a_socket(parent))
        .find_map(|parent| {
            let private = std::fs::Permissions::from_mode(0o700);
            tempfile::Builder::new().prefix("reach-").permissions(private).tempdir_in(parent).ok()
        })
        .ok_or_else(|| {
            io::Error::other("no folder can hold a socket; set TMPDIR to a short, writable path")
        })
}

fn suits_a_socket(parent: &Path) -> bool {
    let bytes = parent.as_os_str().as_bytes();
    // OpenSSH expands `%`, `~` and `${}` in a control path.
    let is_plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-".contains(byte);
    parent.is_absolute() && bytes.len() <= LONGEST_PARENT && bytes.iter().all(is_plain)
}
