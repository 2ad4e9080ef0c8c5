//! Keeps a vault up to date with a machine's `.env` files and its login environment.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use reach_base::text::{last_line, one_line};
use reach_secrets::{Variable, Vault};
use reach_transport::{Job, after_each, lock, random_token};

use crate::{Machine, hinted};

/// Output waits this long for a look that is under way.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Lookout {
    machine: Arc<dyn Machine>,
    vault: Vault,
    state: Mutex<State>,
    looked: Condvar,
}

#[derive(Default)]
struct State {
    files: BTreeSet<PathBuf>,
    unreadable: BTreeSet<PathBuf>,
    /// The number of the latest look that was begun, and of the latest that has ended.
    begun: u64,
    ended: u64,
    gaps: BTreeSet<String>,
}

impl Lookout {
    pub fn start(machine: Arc<dyn Machine>, vault: Vault) -> Result<Self> {
        let lookout = Self { machine, vault, state: Mutex::default(), looked: Condvar::new() };
        let facts = &lookout.machine.info().facts;
        lookout.look("everything", vec![facts.workspace.clone()]).map_err(|error| {
            hinted(
                format!("--secrets mask cannot look for secrets on {}: {error}", facts.hostname),
                "`--secrets show` works without",
            )
        })?;
        Ok(lookout)
    }

    pub fn workspace(&self) -> &Path {
        &self.machine.info().facts.workspace
    }

    pub fn look_again(self: &Arc<Self>, folder: &Path) {
        let mut state = lock(&self.state);
        state.begun += 1;
        let folders = BTreeSet::from([self.workspace(), folder]);
        let is_elsewhere = |file: &&PathBuf| file.parent().is_none_or(|it| !folders.contains(it));
        let files = state.files.iter().filter(is_elsewhere).cloned();
        let paths = files.chain(folders.iter().map(PathBuf::from)).collect();
        let (lookout, number) = (self.clone(), state.begun);
        std::thread::spawn(move || {
            let failure = lookout.look("again", paths).err();
            let mut state = lock(&lookout.state);
            state.gaps.extend(failure.map(|error| not_read_again(&error.to_string())));
            state.ended = state.ended.max(number);
            lookout.looked.notify_all();
        });
    }

    pub fn vault(&self) -> &Vault {
        let state = lock(&self.state);
        let wanted = state.begun;
        let waited = self.looked.wait_timeout_while(state, LONGEST_WAIT, |it| it.ended < wanted);
        if let Ok((mut state, _)) = waited
            && state.ended < wanted
        {
            state.gaps.insert(not_read_again("it takes too long"));
            state.ended = wanted;
        }
        &self.vault
    }

    pub fn vault_so_far(&self) -> &Vault {
        &self.vault
    }

    pub fn take_gaps(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.state).gaps).into_iter().collect()
    }

    fn look(&self, mode: &str, paths: Vec<PathBuf>) -> Result<()> {
        let mark = random_token();
        let arguments = [mark.as_str(), mode].map(PathBuf::from).into_iter().chain(paths);
        let job = Job::script(include_str!("lookout.sh"), arguments, "/");
        let captured = self.machine.capture(&job, None)?;
        if captured.finished.status != 0 {
            bail!(last_line(&captured.stderr));
        }
        let mut variables = Vec::new();
        let records = after_each(&captured.stdout, &format!("\0{mark}"));
        for (kind, path, content) in records.into_iter().filter_map(parse_record) {
            let mut state = lock(&self.state);
            match kind {
                b'v' => {
                    variables.extend(content.split(|&byte| byte == 0).filter_map(Variable::parse))
                }
                b'f' => {
                    self.vault.learn_env_file(content);
                    state.files.insert(path.to_owned());
                }
                _ if state.unreadable.insert(path.to_owned()) => {
                    let path = one_line(&path.to_string_lossy());
                    state
                        .gaps
                        .insert(format!("{path} cannot be read, so its values are not masked"));
                }
                _ => {}
            }
        }
        self.vault.learn(&variables);
        Ok(())
    }
}

fn not_read_again(cause: &str) -> String {
    format!(
        "the .env files were not read again ({cause}), so new values in them are not masked yet"
    )
}

/// Its kind, path and content.
fn parse_record(record: &[u8]) -> Option<(u8, &Path, &[u8])> {
    let (&kind, rest) = record.split_first()?;
    let path_end = rest.iter().position(|&byte| byte == 0)?;
    Some((kind, Path::new(OsStr::from_bytes(&rest[..path_end])), &rest[path_end + 1..]))
}
