//! Keeps a vault up to date with a machine's files and its login environment.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use anyhow::{Result, bail};
use bstr::ByteSlice;
use reach_base::shell::{join_argv, quote};
use reach_base::text::{last_line, one_line};
use reach_secrets::{Variable, Vault, files};
use reach_transport::{Job, after_each, lock, random_token};

use crate::{Info, Machine, hinted};

/// Output waits this long for a look that is under way.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(super) struct Lookout {
    pub machine: Arc<dyn Machine>,
    vault: Vault,
    state: Mutex<State>,
    looked: Condvar,
}

#[derive(Default)]
struct State {
    env_files: BTreeSet<PathBuf>,
    unreadable: BTreeSet<PathBuf>,
    /// The number of the latest look that was begun, and of the latest that has ended.
    begun: u64,
    ended: u64,
    gaps: BTreeSet<String>,
    /// A file on the machine that is newer than each `.env` file as it was last read.
    stamp: Option<PathBuf>,
    /// The folders in which that holds for new files too.
    stamped_folders: BTreeSet<PathBuf>,
}

impl Lookout {
    pub fn start(machine: Arc<dyn Machine>, vault: Vault) -> Result<Self> {
        let lookout = Self { machine, vault, state: Mutex::default(), looked: Condvar::new() };
        let Info { facts, guard_folder, .. } = lookout.machine.info();
        let own_names = facts.workspace.iter().chain(&facts.home).map(OsStr::as_bytes);
        lookout.vault.note_project_names(own_names.chain([facts.hostname.as_bytes()]));
        lock(&lookout.state).stamped_folders.insert(facts.workspace.clone());
        lookout
            .look("everything", vec![facts.workspace.clone()], guard_folder.as_deref())
            .map_err(|error| {
                hinted(
                    format!("cannot look for secrets on {}: {error}", facts.hostname),
                    "`--secrets show` works without",
                )
            })?;
        Ok(lookout)
    }

    pub fn workspace(&self) -> &Path {
        &self.machine.info().facts.workspace
    }

    /// Reads the `.env` files again, with any that are new in `folder`, and the files `named`.
    pub fn look_again(
        self: &Arc<Self>,
        folder: &Path,
        named: Vec<PathBuf>,
        scratch: Option<PathBuf>,
    ) {
        let mut state = lock(&self.state);
        state.begun += 1;
        let folders = BTreeSet::from([self.workspace(), folder].map(Path::to_owned));
        let is_elsewhere = |file: &&PathBuf| file.parent().is_none_or(|it| !folders.contains(it));
        let files = state.env_files.iter().filter(is_elsewhere).chain(&folders).cloned();
        let (lookout, number, paths) = (self.clone(), state.begun, files.chain(named).collect());
        if scratch.is_some() {
            state.stamped_folders = folders;
        }
        std::thread::spawn(move || {
            let failure = lookout.look("again", paths, scratch.as_deref()).err();
            let mut state = lock(&lookout.state);
            state.gaps.extend(failure.map(|error| not_read_again(&error.to_string())));
            state.ended = state.ended.max(number);
            lookout.looked.notify_all();
        });
    }

    /// A test of the shell's own that succeeds if a look from `folder` may find something new.
    pub fn test_for_news(&self, folder: &Path) -> Option<Vec<u8>> {
        let state = lock(&self.state);
        let stamp = state.stamp.as_ref().filter(|_| state.stamped_folders.contains(folder))?;
        let mut files = join_argv(&Vec::from_iter(&state.env_files));
        for folder in &state.stamped_folders {
            for pattern in ["/.env*", "/*.env", "/*/.env"] {
                files.extend(
                    [b" ", &quote(folder.as_os_str().as_bytes())[..], pattern.as_bytes()].concat(),
                );
            }
        }
        let test = b"; do [ ! -f \"$reach_file\" ] || [ \"$reach_stamp\" -nt \"$reach_file\" ] || reach_stamp=; done; [ -z \"$reach_stamp\" ]";
        let stamp = quote(stamp.as_os_str().as_bytes());
        Some([b"reach_stamp=", &stamp[..], b"; for reach_file in ", &files, test].concat())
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

    fn look(&self, mode: &str, paths: Vec<PathBuf>, scratch: Option<&Path>) -> Result<()> {
        let mark = random_token();
        let mut stamp = scratch.map(|folder| folder.join(format!("looked-{}", random_token())));
        let old_stamp = scratch.and_then(|_| lock(&self.state).stamp.take());
        let first = [Some(PathBuf::from(&mark)), stamp.clone(), old_stamp, Some(mode.into())];
        let arguments = first.into_iter().map(Option::unwrap_or_default).chain(paths);
        let captured = self.machine.capture(&Job::script(&script(), arguments, "/"), None)?;
        if captured.finished.status != 0 {
            bail!(last_line(&captured.stderr));
        }
        let records = after_each(&captured.stdout, &format!("\0{mark}"));
        for (kind, path, content) in records.into_iter().filter_map(parse_record) {
            let is_of_interest = mode == "everything" && !files::is_passed_over(path)
                || files::may_hold_secrets(path);
            match kind {
                b'n' => self.vault.note_project_names(content.split(|byte| b"\n./".contains(byte))),
                b'v' => {
                    let pairs = content.split(|&byte| byte == 0);
                    self.vault.learn(&Vec::from_iter(pairs.filter_map(Variable::parse)));
                }
                b's' => stamp = None,
                b'f' if is_of_interest => {
                    self.vault.learn_file(path, content);
                    lock(&self.state)
                        .env_files
                        .extend(files::is_env_file(path).then(|| path.to_owned()));
                }
                b'u' if is_of_interest && files::is_env_file(path) => self.note_unreadable(path),
                _ => {}
            }
        }
        if stamp.is_some() {
            lock(&self.state).stamp = stamp;
        }
        Ok(())
    }

    fn note_unreadable(&self, path: &Path) {
        let mut state = lock(&self.state);
        if state.unreadable.insert(path.to_owned()) {
            let path = one_line(&path.to_string_lossy());
            state.gaps.insert(format!(
                "{path} cannot be read, so only values that look like secrets are masked in it"
            ));
        }
    }
}

fn script() -> String {
    let lists = [
        ("env_files", files::ENV_FILES),
        ("config_files", files::CONFIG_FILES),
        ("passed_over", files::PASSED_OVER),
        ("others_folders", files::OTHERS_FOLDERS),
        ("home_files", files::HOME_FILES),
    ];
    lists.map(|(name, list)| format!("reach_{name}='{list}'\n")).concat()
        + include_str!("lookout.sh")
}

fn not_read_again(cause: &str) -> String {
    format!(
        "the .env files were not read again ({cause}), so new values in them are not masked yet"
    )
}

/// Its kind, path and content.
pub(super) fn parse_record(record: &[u8]) -> Option<(u8, &Path, &[u8])> {
    let (&kind, rest) = record.split_first()?;
    let path_end = rest.find_byte(0)?;
    Some((kind, Path::new(OsStr::from_bytes(&rest[..path_end])), &rest[path_end + 1..]))
}
