//! What is on the target now, as `observe.awk` prints it.

use std::collections::{BTreeMap, HashMap};

use bstr::{BString, ByteSlice};

use crate::header::SEP;
use crate::path::Path;
use crate::state::{State, Time};

/// How long a look waits to see which files keep changing.
pub const PAUSE_SECONDS: &str = "0.35";

#[derive(Clone, Debug, Default)]
pub struct Observed {
    pub states: BTreeMap<Path, State>,
    /// As `find` printed them, for the target to check again.
    pub rows: HashMap<Path, BString>,
    /// The files that are open for writing.
    pub writers: HashMap<Path, Writer>,
    /// A file that was modified since this time is still changing.
    pub pause: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Writer {
    pub process: String,
    pub name: String,
}

impl Observed {
    pub fn parse(text: &[u8]) -> Self {
        let mut observed = Self::default();
        for line in text.split_str("\n") {
            observed.add(line);
        }
        observed
    }

    fn add(&mut self, line: &[u8]) -> Option<()> {
        let fields: Vec<_> = line.splitn_str(3, SEP).collect();
        match fields[..] {
            [b"S", state, row] => {
                let path = Path::new(row.splitn_str(9, " ").nth(8)?);
                self.states.insert(path.clone(), State::parse(state)?);
                self.rows.insert(path, row.into());
            }
            [b"R", value, path] => drop(self.states.insert(Path::new(path), State::of_ref(value))),
            [b"W", process, rest] => {
                let (name, path) = rest.split_once_str(SEP)?;
                let [process, name] = [process, name].map(|text| text.to_str_lossy().into_owned());
                self.writers.insert(Path::new(path), Writer { process, name });
            }
            _ => {}
        }
        Some(())
    }

    pub fn at(&self, path: &Path) -> &State {
        self.states.get(path).unwrap_or(&State::Absent)
    }

    /// All that was seen in `folder`, at any depth.
    pub fn under<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = (&'a Path, &'a State)> {
        self.states.range(folder.join("")..).take_while(|(path, _)| path.is_within(folder))
    }

    pub fn can_read_refs(&self, git_dir: &Path) -> bool {
        self.at(&Path::of_ref(git_dir, "HEAD")).exists()
    }

    pub fn is_changing(&self, state: &State) -> bool {
        let is_recent = |pause: Time, modified| {
            (pause..pause + 600 * crate::state::SECOND).contains(&modified) && modified != pause
        };
        self.pause.zip(state.file()).is_some_and(|(pause, file)| is_recent(pause, file.modified))
    }
}

/// The SQLite database that `path` would be, or belong to.
pub fn database_of(path: &Path) -> Path {
    let bare = SIDECARS.iter().find_map(|suffix| path.bytes().strip_suffix(suffix.as_bytes()));
    bare.map_or_else(|| path.clone(), Path::new)
}

/// What SQLite adds to a database's name for the files beside it. Only the first holds data.
pub const SIDECARS: [&str; 3] = ["-wal", "-shm", "-journal"];
