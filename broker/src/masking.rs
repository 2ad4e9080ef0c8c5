//! Masking on one machine: finds out what its secrets are, and keeps them from the model.

mod lookout;
pub(crate) mod spread;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
pub use reach_secrets::{CannotRestore, Extent, Masker, Source, Vault};
use reach_secrets::{PREFIX, Variable, files};
use reach_transport::random_token;
use serde::{Deserialize, Serialize};

use crate::{Machine, store};
use lookout::Lookout;
use reach_base::paths::absolute_path;

const MOST_NAMED_FILES: usize = 16;

#[derive(Clone)]
pub struct Masking {
    lookout: Arc<Lookout>,
    count: Arc<AtomicUsize>,
}

#[derive(Serialize, Deserialize)]
struct Key {
    key: String,
}

/// It lasts, so that a resumed conversation's placeholders still mean the same.
fn key(reach_home: &Path) -> Result<String> {
    let path = reach_home.join("placeholder-key.json");
    let _turn = store::lock(&path.with_extension("lock"))?;
    if let Some(Key { key }) = store::load(&path)? {
        return Ok(key);
    }
    let key = random_token() + &random_token();
    store::save(&path, &Key { key: key.clone() }).map(|()| key)
}

impl Masking {
    /// `given` are the variables of `--env`. Fails unless the machine's secrets could be looked up.
    pub fn set_up(
        machine: Arc<dyn Machine>,
        reach_home: &Path,
        given: &[(String, String)],
        exempt: &[String],
    ) -> Result<Self> {
        let vault = Vault::new(key(reach_home)?.as_bytes());
        vault.exempt(exempt);
        let lookout = Lookout::start(machine, vault)?;
        let variable =
            |(name, value): &(_, _)| Variable::parse(format!("{name}={value}").as_bytes());
        lookout.vault_so_far().learn(&Vec::from_iter(given.iter().filter_map(variable)));
        Ok(Self { lookout: Arc::new(lookout), count: Arc::default() })
    }

    /// Starts to read the `.env` files again, and `path` if it may hold secrets. That runs beside
    /// whatever the caller does next, and so adds no round trip.
    pub fn look_before_reading(&self, path: &Path) {
        let workspace = self.lookout.workspace();
        let named = files::may_hold_secrets(path).then(|| workspace.join(path));
        self.lookout.look_again(workspace, Vec::from_iter(named), None);
    }

    /// The same for a line that starts in `cwd`, and the files that it names.
    pub(crate) fn look_beside(&self, line: &[u8], cwd: &Path, scratch: Option<PathBuf>) {
        self.lookout.look_again(cwd, self.files_named_in(line, cwd), scratch);
    }

    /// Where that look is likely to find nothing: a shell test that succeeds if it is needed after all.
    pub(crate) fn test_for_news(&self, line: &[u8], cwd: &Path) -> Option<Vec<u8>> {
        self.lookout.test_for_news(cwd).filter(|_| self.files_named_in(line, cwd).is_empty())
    }

    fn files_named_in(&self, line: &[u8], cwd: &Path) -> Vec<PathBuf> {
        let home = &self.lookout.machine.info().facts.home;
        let words = line.split(|byte| byte.is_ascii_whitespace() || b"\"'`;&|<>()=".contains(byte));
        let paths = words.map(|word| Path::new(OsStr::from_bytes(word)));
        let locate = |path: &Path| match path.strip_prefix("$HOME") {
            Ok(rest) => home.join(rest),
            Err(_) => absolute_path(path, home, cwd),
        };
        paths
            .filter(|path| files::may_hold_secrets(path))
            .take(MOST_NAMED_FILES)
            .map(locate)
            .collect()
    }

    /// Waits for any look that is under way.
    pub fn vault(&self) -> &Vault {
        self.lookout.vault()
    }

    /// As it is now, for turning back placeholders that have been given out already.
    pub fn vault_so_far(&self) -> &Vault {
        self.lookout.vault_so_far()
    }

    /// A line for each thing that masking has been found not to cover since this was last asked.
    pub fn take_gaps(&self) -> Vec<String> {
        self.lookout.take_gaps()
    }

    /// How many secrets have been replaced in commands' output.
    pub fn count(&self) -> usize {
        self.count.load(Ordering::SeqCst)
    }

    pub(crate) fn add_to_count(&self, more: usize) {
        self.count.fetch_add(more, Ordering::SeqCst);
    }

    pub fn briefing() -> String {
        format!(
            "## Secrets\n\n\
             - You see each password, token and key as a placeholder: `{PREFIX}` and twelve digits. The files \
             hold the real values, so nothing is wrong with them. One value always has the same placeholder.\n\
             - Use a placeholder as you would the value, in commands and in what you write or edit. reach puts \
             the value there, quoted. Where that is not safe, it refuses and says what to do instead. In a file that \
             git would commit, such as `.env.example`, write made-up values.\n\
             - Do not try to see a value, for instance by encoding it or printing it in pieces.\n"
        )
    }
}
