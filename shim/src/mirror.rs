//! Empty folders on this machine that stand for the target's.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use reach_base::paths::normalize;

/// An agent that cannot be patched needs a working directory that exists. It gets the target's path below `root`.
#[derive(Clone, Debug)]
pub struct Mirror {
    pub root: PathBuf,
}

impl Mirror {
    pub fn local(&self, on_the_target: &Path) -> PathBuf {
        let path = normalize(&Path::new("/").join(on_the_target));
        normalize(&self.root.join(path.strip_prefix("/").unwrap_or(&path)))
    }

    /// A path outside the mirror is the target's own.
    pub fn on_the_target(&self, path: &Path) -> PathBuf {
        Path::new("/").join(path.strip_prefix(&self.root).unwrap_or(path))
    }

    /// A model that has seen the mirror's paths will use them.
    pub fn in_line(&self, line: &[u8]) -> Vec<u8> {
        let root = self.root.as_os_str().as_encoded_bytes();
        line.replace([root, b"/"].concat(), "/").replace(root, "/")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_go_both_ways_and_none_leads_out() {
        let mirror = Mirror { root: "/r/web".into() };
        assert_eq!(mirror.local("/srv/app".as_ref()), Path::new("/r/web/srv/app"));
        assert_eq!(mirror.local("/../../etc".as_ref()), Path::new("/r/web/etc"));
        assert_eq!(mirror.on_the_target("/r/web/srv".as_ref()), Path::new("/srv"));
        assert_eq!(mirror.on_the_target("/r/web2".as_ref()), Path::new("/r/web2"));
        assert_eq!(mirror.in_line(b"ls '/r/web/srv/a b' /r/web"), b"ls '/srv/a b' /");
    }
}
