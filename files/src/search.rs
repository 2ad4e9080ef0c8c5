//! Grep, Glob and `@` completion.
//!
//! A target with ripgrep runs it. For one without, `tree` lists its files with `find` and applies
//! the ignore rules, `grep` picks those that may match, and `matching` searches them here with
//! ripgrep's own libraries.

mod literals;
mod matching;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use reach_transport::{Cancel, Captured, lock};

use crate::cache::Cache;
use crate::error::{FileError, Result};
use crate::query::{Mode, NOT_THE_TRASH, Query};
use crate::records::{SEARCH, Script};
use crate::service::Service;
use crate::state::PendingTree;
use crate::tree::{File, Filter, Tree};
use matching::Matching;

/// More than Kimi keeps of a search's output.
const MOST_OUTPUT: usize = 16 << 20;
const MOST_FETCHED: usize = 256 << 20;
/// Long enough for the calls of one completion to share a listing.
const LISTING_LIFE: Duration = Duration::from_secs(2);
const BIG_FILE: u64 = 1 << 20;
const CANNOT_RUN: [u8; 2] = [126, 127];

fn is_usable(tree: &PendingTree, begun: Instant) -> bool {
    tree.get().is_none_or(|listed| listed.is_ok() && begun.elapsed() < LISTING_LIFE)
}

/// What a program wrote, and its status.
#[derive(Default)]
pub(crate) struct Output {
    pub status: u8,
    pub stdout: Vec<u8>,
    pub stderr: String,
    /// For a list of matching files, when each was changed. Kimi would ask for them one by one.
    pub times: Vec<f64>,
}

impl From<Captured> for Output {
    fn from(captured: Captured) -> Self {
        let stderr = String::from_utf8_lossy(&captured.stderr).into_owned();
        Self {
            status: captured.finished.status,
            stdout: captured.stdout,
            stderr,
            times: Vec::new(),
        }
    }
}

fn failure(message: impl std::fmt::Display) -> Output {
    Output { status: 2, stderr: format!("{message}\n"), ..Output::default() }
}

impl Service {
    /// The target's own ripgrep, with no stand-in and no placeholders turned back.
    pub fn ripgrep_as_it_is(&self, args: &[String], cwd: &str, cancel: &Cancel) -> Result<Output> {
        let args = [&["--glob", NOT_THE_TRASH].map(str::to_owned), args].concat();
        self.run_ripgrep(&args, cwd, false, cancel)
    }

    /// What the last of ripgrep's arguments names.
    pub fn search_root(&self, args: &[String], cwd: &str) -> Result<PathBuf> {
        let named = self.restored(args.last().map_or(".", String::as_str), str::to_owned)?;
        Ok(reach_base::paths::normalize(&Path::new(cwd).join(named)))
    }

    /// A search of the model's.
    pub fn ripgrep(&self, args: &[String], cwd: &str, cancel: &Cancel) -> Result<Output> {
        let root = self.search_root(args, cwd)?;
        self.private.check(&root)?;
        // The guard's old copies would pass for the project's files. The last glob is the strongest.
        let mut args = args.to_vec();
        let operands =
            args.iter().position(|arg| arg == "--").unwrap_or(args.len().saturating_sub(1));
        args.splice(operands..operands, ["--glob", NOT_THE_TRASH].map(str::to_owned));
        let root_text = root.to_string_lossy();
        let args = &self.restored_in_a_search(&args)?;
        let query = Query::parse(args);
        std::thread::scope(|scope| {
            // Kimi asks about the root's surroundings next, if it has not yet.
            scope.spawn(|| self.look('s', &root_text, Cache::real_path));
            if self.has_ripgrep.load(SeqCst) {
                let lists_matches =
                    query.as_ref().is_ok_and(|query| query.mode == Mode::MatchingFiles);
                let output = self.run_ripgrep(args, cwd, lists_matches, cancel)?;
                if !CANNOT_RUN.contains(&output.status) {
                    return Ok(output);
                }
            }
            match query {
                Ok(query) => self.stand_in_for_ripgrep(&query, Path::new(cwd), &root, cancel),
                Err(problem) => Ok(failure(problem)),
            }
        })
    }

    fn run_ripgrep(
        &self,
        args: &[String],
        cwd: &str,
        lists_matches: bool,
        cancel: &Cancel,
    ) -> Result<Output> {
        let (epoch, script) = (self.epoch(), Script::new(self.facts(), &[SEARCH]));
        let function = if lists_matches { "rg_with_stats" } else { "rg_plain" };
        let script = script.call(function, [&MOST_OUTPUT.to_string()].into_iter().chain(args));
        let output = Output::from(self.capture(&script.job(cwd), None, cancel)?);
        self.remember(epoch, |_| ());
        if !lists_matches {
            return Ok(output);
        }
        let (mut stdout, mut times) = (Vec::new(), Vec::new());
        for record in script.records(&output.stdout) {
            stdout.extend(record.path.iter().chain(b"\0"));
            times.push(record.stat().map_or(0.0, |stat| stat.mtime_ms));
        }
        Ok(Output { stdout, times, ..output })
    }

    fn stand_in_for_ripgrep(
        &self,
        query: &Query,
        cwd: &Path,
        root: &Path,
        cancel: &Cancel,
    ) -> Result<Output> {
        let epoch = self.epoch();
        let prepared =
            Filter::new(query, cwd).and_then(|filter| Ok((filter, Matching::new(query)?)));
        let (filter, mut matching) = match prepared {
            Ok(prepared) => prepared,
            Err(problem) => return Ok(failure(problem)),
        };
        let (tree, mut files) = self.files_below(root, &filter, cancel)?;
        let shown = |file: &File| file.below(Path::new(&query.path));
        let mut stderr = tree.complaints.clone();
        let stdout: Vec<u8> = if query.mode == Mode::Files {
            files.sort_by(|a, b| b.stat.mtime_ms.total_cmp(&a.stat.mtime_ms));
            files
                .iter()
                .flat_map(|file| [shown(file).as_os_str().as_bytes(), b"\n"].concat())
                .collect()
        } else {
            let (script, fetched) = self.fetch_candidates(query, root, &files, cancel)?;
            if fetched.stdout.len() >= MOST_FETCHED {
                return Ok(failure(
                    "error: the target has no ripgrep, and without it this pattern would mean fetching over \
                     256 MB; add some literal text to it, narrow the path, or use grep through Bash",
                ));
            }
            stderr += &fetched.stderr;
            let records = script.records(&fetched.stdout);
            let contents: HashMap<_, _> =
                records.iter().map(|record| (record.path, record.value)).collect();
            for file in &files {
                if let Some(content) = contents.get(file.below(root).as_os_str().as_bytes()) {
                    matching.search(&shown(file), content, file.is_root());
                }
            }
            matching.finish()
        };
        self.remember(epoch, |_| ());
        let mut times = Vec::new();
        if query.mode == Mode::MatchingFiles {
            let by_name: HashMap<_, _> =
                files.iter().map(|file| (shown(file), file.stat.mtime_ms)).collect();
            let time = |name| by_name.get(Path::new(OsStr::from_bytes(name))).copied();
            times.extend(stdout.split(|&byte| byte == 0).map(|name| time(name).unwrap_or(0.0)));
        }
        let status = if stderr.is_empty() { u8::from(stdout.is_empty()) } else { 2 };
        Ok(Output { status, stdout, stderr, times })
    }

    fn fetch_candidates(
        &self,
        query: &Query,
        root: &Path,
        files: &[File],
        cancel: &Cancel,
    ) -> Result<(Script, Output)> {
        let mut names = Vec::new();
        for file in files {
            let path = file.below(root).into_os_string().into_encoded_bytes();
            // `grep -l` cannot report a name with a newline, and ripgrep searches a binary file if asked to.
            let always = file.is_root() && file.stat.size <= BIG_FILE || path.contains(&b'\n');
            names.push(if always {
                b'a'
            } else if file.stat.size > BIG_FILE && !file.is_root() {
                b'b'
            } else {
                b'g'
            });
            names.extend(path.into_iter().chain([0]));
        }
        let arguments = [MOST_FETCHED.to_string().into(), literals::grep_patterns(query)];
        let script = Script::new(self.facts(), &[SEARCH]).call("fetch_matching", arguments);
        let fetched = self.capture(&script.job("/"), Some(&names), cancel)?;
        Ok((script, fetched.into()))
    }

    fn files_below(
        &self,
        root: &Path,
        filter: &Filter,
        cancel: &Cancel,
    ) -> Result<(Arc<Tree>, Vec<File>)> {
        let pruned = self.fill(&self.pending_tree(root), root)?;
        if let Some(files) = pruned.select(root, filter) {
            return Ok((pruned, files));
        }
        let whole = self.list_tree(root, false, cancel)?;
        let files = whole.select(root, filter).unwrap_or_default();
        Ok((whole, files))
    }

    fn list_tree(&self, root: &Path, prune: bool, cancel: &Cancel) -> Result<Arc<Tree>> {
        let arguments = [root.as_os_str(), if prune { "prune" } else { "" }.as_ref()];
        let script = Script::new(self.facts(), &[SEARCH]).call("list_tree", arguments);
        let listed = Output::from(self.capture(&script.job("/"), None, cancel)?);
        Ok(Arc::new(Tree::new(&script.records(&listed.stdout), listed.stderr)))
    }

    fn pending_tree(&self, root: &Path) -> PendingTree {
        let mut slot = lock(&self.prefetch.0);
        match &*slot {
            Some((epoch, known, tree, begun))
                if (*epoch, &**known) == (self.epoch(), root) && is_usable(tree, *begun) =>
            {
                tree.clone()
            }
            _ => slot
                .insert((self.epoch(), root.to_owned(), PendingTree::default(), Instant::now()))
                .2
                .clone(),
        }
    }

    /// Others may wait for the same listing, so one caller's cancelling does not end it.
    fn fill(&self, pending: &PendingTree, root: &Path) -> Result<Arc<Tree>> {
        pending.get_or_init(|| self.list_tree(root, true, &Cancel::default())).clone()
    }

    /// The first path that a search tool asks about is its root.
    pub fn prefetch_tree(self: &Arc<Self>, path: &str) {
        let has_begun =
            lock(&self.prefetch.0).as_ref().is_some_and(|(epoch, ..)| *epoch == self.epoch());
        if !has_begun && !self.has_ripgrep.load(SeqCst) {
            let (service, root) = (self.clone(), PathBuf::from(path));
            let pending = self.pending_tree(&root);
            std::thread::spawn(move || drop(service.fill(&pending, &root)));
        }
    }

    /// Answers the TUI's call of `fd`, which lists files and folders whose names match a pattern.
    pub fn complete(&self, args: &[String], cancel: &Cancel) -> Result<Output> {
        let value = |flag: &str| args.iter().skip_while(|arg| *arg != flag).nth(1);
        let number = |flag| value(flag).and_then(|text| text.parse().ok()).unwrap_or(usize::MAX);
        let root = Path::new(
            value("--base-directory").ok_or_else(|| FileError::new("EINVAL", "no directory"))?,
        );
        let pattern = match args {
            [.., flag, _] if flag.starts_with("--") && flag != "--full-path" => "",
            _ => args.last().map_or("", String::as_str),
        };
        let builder = regex::RegexBuilder::new(pattern)
            .case_insensitive(!pattern.contains(char::is_uppercase))
            .build();
        let (Ok(pattern), Ok(filter)) = (builder, Filter::new(&Query::everything(), root)) else {
            return Ok(failure("the pattern is not valid"));
        };
        let (_, files) = self.files_below(root, &filter, cancel)?;
        let mut found = std::collections::BTreeSet::new();
        for file in &files {
            for (up, path) in file.path.ancestors().enumerate() {
                let (depth, full) = (path.iter().count(), root.join(path));
                let subject = if args.contains(&"--full-path".into()) {
                    Some(full.as_os_str())
                } else {
                    path.file_name()
                };
                if (1..=number("--max-depth")).contains(&depth)
                    && subject.is_some_and(|name| pattern.is_match(&name.to_string_lossy()))
                {
                    let name = reach_base::text::one_line(&path.to_string_lossy());
                    found.insert((depth, format!("{name}{}\n", if up > 0 { "/" } else { "" })));
                }
            }
        }
        let lines: String =
            found.into_iter().take(number("--max-results")).map(|(_, line)| line).collect();
        Ok(Output { stdout: lines.into(), ..Output::default() })
    }
}

/// For a task's output, which is on this machine.
pub(crate) fn search_local_file(args: &[String], path: &Path) -> Output {
    Query::parse(args).and_then(|query| search_one_file(&query, path)).unwrap_or_else(failure)
}

fn search_one_file(query: &Query, path: &Path) -> std::result::Result<Output, String> {
    let mut matching = Matching::new(query)?;
    matching.search(
        path,
        &std::fs::read(path).map_err(|error| format!("{}: {error}", path.display()))?,
        true,
    );
    let stdout = matching.finish();
    Ok(Output { status: stdout.is_empty().into(), stdout, ..Output::default() })
}
