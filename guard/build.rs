//! Names this build of the guard by its source, for `reach_guard::BUILD`.

use std::hash::{DefaultHasher, Hasher};
use std::path::Path;
use std::{fs, io};

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    if path.is_file() {
        hasher.write(&fs::read(path)?);
        return Ok(());
    }
    let mut children =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}

fn main() -> io::Result<()> {
    let mut hasher = DefaultHasher::new();
    hash_tree(Path::new("src"), &mut hasher)?;
    hash_tree(Path::new("../history/src"), &mut hasher)?;
    println!("cargo::rerun-if-changed=src\ncargo::rerun-if-changed=../history/src");
    println!("cargo::rustc-env=REACH_GUARD_BUILD={:016x}", hasher.finish());
    Ok(())
}
