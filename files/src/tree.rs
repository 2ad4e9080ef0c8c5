//! A listing from the target, and the files in it that ripgrep would visit.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use ignore::overrides::{Override, OverrideBuilder};
use ignore::types::{Types, TypesBuilder};

use crate::query::Query;
use crate::records::{Record, Stat};

/// Sources of rules, the strongest first. The last two count only inside a repository.
const RULE_FILES: [&str; 4] = [".rgignore", ".ignore", ".gitignore", ".git/info/exclude"];
const FIRST_GIT_SOURCE: usize = 2;

#[derive(Clone)]
pub(crate) struct File {
    /// Relative to the root, and empty if the root is itself a file.
    pub path: PathBuf,
    pub stat: Stat,
}

impl File {
    pub fn is_root(&self) -> bool {
        self.path.as_os_str().is_empty()
    }

    pub fn below(&self, root: &Path) -> PathBuf {
        if self.is_root() { root.to_owned() } else { root.join(&self.path) }
    }
}

/// What the command line selects.
pub(crate) struct Filter {
    globs: Override,
    types: Types,
    no_ignore: bool,
}

impl Filter {
    pub fn new(query: &Query, cwd: &Path) -> Result<Self, String> {
        let build = || -> Result<Self, ignore::Error> {
            let (mut globs, mut types) = (OverrideBuilder::new(cwd), TypesBuilder::new());
            query.globs.iter().try_for_each(|glob| globs.add(glob).map(drop))?;
            types.add_defaults();
            query.types.iter().for_each(|name| _ = types.select(name));
            Ok(Self { globs: globs.build()?, types: types.build()?, no_ignore: query.no_ignore })
        };
        build().map_err(|error| error.to_string())
    }
}

#[derive(Default)]
pub(crate) struct Tree {
    /// The root's physical path, by which the rules are keyed.
    real_root: PathBuf,
    files: Vec<File>,
    /// Folders that the listing did not enter.
    pruned: Vec<PathBuf>,
    rules: [HashMap<PathBuf, Gitignore>; 4],
    global_rules: Option<Gitignore>,
    repositories: HashSet<PathBuf>,
    pub(crate) complaints: String,
}

impl Tree {
    pub(crate) fn new(records: &[Record], complaints: String) -> Self {
        let mut tree = Self { complaints, ..Self::default() };
        for record in records {
            let given = Path::new(OsStr::from_bytes(record.path));
            let relative = given.strip_prefix(".").map(Path::to_owned);
            let absolute = tree.real_root.join(relative.as_deref().unwrap_or(given));
            match record.kind {
                b'R' => tree.real_root = OsStr::from_bytes(record.value).into(),
                b'S' => tree.files.extend(
                    record.stat().map(|stat| File { path: relative.unwrap_or_default(), stat }),
                ),
                b'P' => tree.pruned.extend(relative),
                b'G' => tree.repositories.extend(absolute.parent().map(Path::to_owned)),
                b'O' => tree.global_rules = Some(parse_rules(&tree.real_root, record.value)),
                b'I' => {
                    let Some(source) = RULE_FILES.iter().position(|name| absolute.ends_with(name))
                    else {
                        continue;
                    };
                    if let Some(folder) =
                        absolute.ancestors().nth(RULE_FILES[source].split('/').count())
                    {
                        tree.rules[source]
                            .insert(folder.to_owned(), parse_rules(folder, record.value));
                    }
                }
                _ => {}
            }
        }
        tree.files.sort_by(|a, b| a.path.cmp(&b.path));
        tree
    }

    /// `None` if ripgrep would enter a folder that this listing skipped.
    pub(crate) fn select(&self, root: &Path, filter: &Filter) -> Option<Vec<File>> {
        let mut entered = HashMap::new();
        if self.pruned.iter().any(|folder| self.enters(folder, root, filter, &mut entered)) {
            return None;
        }
        let visited = self.files.iter().filter(|&file| match file.path.parent() {
            None => true,
            Some(folder) => {
                self.enters(folder, root, filter, &mut entered)
                    && self.admits(&file.path, false, root, filter)
            }
        });
        Some(visited.cloned().collect())
    }

    fn enters<'a>(
        &self,
        folder: &'a Path,
        root: &Path,
        filter: &Filter,
        known: &mut HashMap<&'a Path, bool>,
    ) -> bool {
        let Some(parent) = folder.parent() else { return true };
        if let Some(&entered) = known.get(folder) {
            return entered;
        }
        let entered =
            self.enters(parent, root, filter, known) && self.admits(folder, true, root, filter);
        known.insert(folder, entered);
        entered
    }

    fn admits(&self, path: &Path, is_folder: bool, root: &Path, filter: &Filter) -> bool {
        let by_glob = filter.globs.matched(root.join(path), is_folder);
        if !by_glob.is_none() {
            return by_glob.is_whitelist();
        }
        let is_ignored =
            !filter.no_ignore && self.is_ignored(&self.real_root.join(path), is_folder);
        !is_ignored && !filter.types.matched(path, is_folder).is_ignore()
    }

    fn is_ignored(&self, path: &Path, is_folder: bool) -> bool {
        let folders: Vec<_> = path.ancestors().skip(1).collect();
        let in_repository = folders
            .iter()
            .position(|folder| self.repositories.contains(*folder))
            .map_or(0, |top| top + 1);
        let sources = self.rules.iter().enumerate().flat_map(|(source, rules)| {
            let reach = if source >= FIRST_GIT_SOURCE { in_repository } else { folders.len() };
            folders[..reach].iter().filter_map(|folder| rules.get(*folder))
        });
        let mut verdicts = sources
            .chain(self.global_rules.iter().filter(|_| in_repository > 0))
            .map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

fn parse_rules(folder: &Path, text: &[u8]) -> Gitignore {
    let mut builder = GitignoreBuilder::new(folder);
    for line in String::from_utf8_lossy(text).trim_start_matches('\u{feff}').lines() {
        // ripgrep skips a rule that it cannot read.
        let _ = builder.add_line(None, line);
    }
    builder.build().unwrap_or_else(|_| Gitignore::empty())
}
