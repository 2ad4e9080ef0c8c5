//! Tells the agent's changes from those that somebody else made while its command ran.

use std::collections::{BTreeSet, HashMap, HashSet};

use bstr::ByteSlice;
use globset::GlobSet;

use crate::header::{Header, Kind};
use crate::journal::Change;
use crate::observed::{Observed, SIDECARS, database_of};
use crate::path::Path;
use crate::state::{Move, State, Time};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Author {
    #[default]
    Agent,
    Unsure,
    /// An app, a background job or a person.
    Other,
}

/// What is known of the target beside its journal.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    pub workspace: Path,
    pub observed: Observed,
    /// The operator's patterns for what a rewind never touches, from the workspace.
    pub leave_alone: GlobSet,
    /// The git directories of the repository's other worktrees, each with its branch.
    pub other_worktrees: Vec<(Path, Path)>,
}

/// A change, and when it came.
pub struct Sighting<'a> {
    pub change: &'a Change,
    pub header: &'a Header,
    /// How many of the agent's entries there had been. Looking splits a gap, and so must not count.
    pub gap: usize,
    /// When the line ended, if it was scanned later.
    pub until: Option<Time>,
    /// It is a ref or an index.
    pub is_gits: bool,
}

/// What others did in one folder.
#[derive(Default)]
struct Traffic<'a> {
    made: HashSet<Vec<u8>>,
    removed: HashSet<Vec<u8>>,
    /// For each extension, the gaps in which such files were made.
    gaps: HashMap<&'a [u8], Vec<usize>>,
    is_still_filling: bool,
}

struct Evidence<'a> {
    surroundings: &'a Surroundings,
    /// By the database, for the files of one.
    seen_open: HashSet<Path>,
    changing: HashSet<Path>,
    edits: HashMap<Path, Vec<&'a Sighting<'a>>>,
    traffic: HashMap<Path, Traffic<'a>>,
    /// Each entry's removals.
    removed: HashSet<(&'a str, &'a Path)>,
    made_by_the_agent: HashSet<&'a Path>,
}

/// The author of each change, and the paths that somebody keeps writing.
pub fn attribute(
    sightings: &[Sighting],
    surroundings: &Surroundings,
) -> (Vec<Author>, HashSet<Path>) {
    let evidence = Evidence::gather(sightings, surroundings);
    let mut authors: Vec<_> = sightings.iter().map(|it| evidence.author(it)).collect();
    // What is in somebody else's new folder is theirs.
    let folders: HashMap<_, _> = (sightings.iter().zip(&authors))
        .filter(|(it, author)| {
            **author != Author::Agent && !it.change.before.exists() && it.change.after.is_folder()
        })
        .map(|(it, author)| ((&it.header.id, it.change.path.clone()), *author))
        .collect();
    for (it, author) in sightings.iter().zip(&mut authors).filter(|_| !folders.is_empty()) {
        let inherited =
            it.change.path.ancestors().find_map(|folder| folders.get(&(&it.header.id, folder)));
        *author = inherited.copied().filter(|_| *author == Author::Agent).unwrap_or(*author);
    }
    let Evidence { seen_open, changing, edits, .. } = evidence;
    (authors, seen_open.into_iter().chain(changing).chain(edits.into_keys()).collect())
}

impl<'a> Evidence<'a> {
    fn gather(sightings: &'a [Sighting<'a>], surroundings: &'a Surroundings) -> Self {
        let observed = &surroundings.observed;
        let mut evidence = Self {
            surroundings,
            seen_open: observed.writers.keys().map(database_of).collect(),
            changing: HashSet::new(),
            edits: HashMap::new(),
            traffic: HashMap::new(),
            removed: HashSet::new(),
            made_by_the_agent: HashSet::new(),
        };
        for sighting @ Sighting { change, header, gap, .. } in sightings {
            let Change { path, before, after, .. } = change;
            if header.kind != Kind::Between {
                evidence.removed.extend((!after.exists()).then_some((&*header.id, path)));
                evidence.made_by_the_agent.extend((!before.exists()).then_some(path));
                continue;
            }
            let is_changing = observed.is_changing(after);
            evidence.changing.extend(is_changing.then(|| database_of(path)));
            if before.exists() && after.exists() || database_of(path) != *path {
                evidence.edits.entry(database_of(path)).or_default().push(sighting);
                continue;
            }
            let traffic = evidence.traffic.entry(path.parent().unwrap_or_default()).or_default();
            if after.exists() {
                traffic.made.extend(shape(path));
                traffic.gaps.entry(path.extension()).or_default().push(*gap);
                traffic.is_still_filling |= is_changing;
            } else {
                traffic.removed.insert(shape(path).unwrap_or(path.name().into()));
            }
        }
        evidence
    }

    fn author(&self, sighting: &Sighting) -> Author {
        let Sighting { change: change @ Change { path, before, after, .. }, header, until, .. } =
            sighting;
        let is_late = until.zip(after.file()).is_some_and(|(until, file)| {
            (until + 1..until + 600 * crate::state::SECOND).contains(&file.modified)
        });
        let database = database_of(path);
        let is_aimed = header.aims.iter().any(|aim| aim.as_bytes() == database.name());
        match header.kind {
            Kind::Between => Author::Other,
            kind if kind.takes_back() => Author::Agent,
            _ if self.is_left_alone(path) => Author::Other,
            _ if self.is_in_another_worktree(change, header) => Author::Unsure,
            _ if sighting.is_gits => Author::Agent,
            _ if is_late && !is_aimed => Author::Other,
            _ if self.removed.contains(&(&*header.id, &database)) && database != *path => {
                Author::Agent
            }
            _ if database != *path => self.author_of_an_edit(sighting, is_aimed),
            _ if !after.exists() => self.author_of_a_removal(sighting, is_aimed),
            _ if !before.exists() => self.author_of_a_new_file(sighting, is_aimed),
            _ if before.file().is_some() => self.author_of_an_edit(sighting, is_aimed),
            _ => Author::Agent,
        }
    }

    fn is_left_alone(&self, path: &Path) -> bool {
        let Surroundings { workspace, leave_alone, .. } = self.surroundings;
        let matches = |path: Path| {
            leave_alone.is_match(path.shown_from(workspace)) && path.inside(workspace).is_some()
                || leave_alone.is_match(path.to_string())
        };
        !leave_alone.is_empty() && path.ancestors().chain([path.clone()]).any(matches)
    }

    fn is_in_another_worktree(&self, change: &Change, header: &Header) -> bool {
        let is_theirs = |(git_dir, branch): &(Path, Path)| {
            let has_committed = change.path == *branch
                && matches!(change.after, State::Ref { how: Move::Forward, .. });
            let own = [git_dir.join("index"), Path::of_ref(git_dir, "HEAD")];
            let name = if git_dir.name() == b".git" {
                git_dir.parent().unwrap_or_default()
            } else {
                git_dir.clone()
            };
            (has_committed || own.contains(&change.path) && change.after.exists())
                && !self.made_by_the_agent.contains(git_dir)
                && !header.command.as_bytes().contains_str([b"/", name.name()].concat())
        };
        self.surroundings.other_worktrees.iter().any(is_theirs)
    }

    fn is_open(&self, change: &Change) -> bool {
        change.was_open || self.seen_open.contains(&database_of(&change.path))
    }

    fn author_of_a_removal(
        &self,
        Sighting { change, header, .. }: &Sighting,
        is_aimed: bool,
    ) -> Author {
        let folder = change.path.parent().unwrap_or_default();
        let name = shape(&change.path).unwrap_or(change.path.name().into());
        let is_routine = self
            .traffic
            .get(&folder)
            .is_some_and(|it| it.removed.contains(&name) && it.made.contains(&name));
        match is_routine && !is_aimed && !self.removed.contains(&(&*header.id, &folder)) {
            true => Author::Unsure,
            false => Author::Agent,
        }
    }

    fn author_of_a_new_file(
        &self,
        Sighting { change, gap, .. }: &Sighting,
        is_aimed: bool,
    ) -> Author {
        let (path, folder) = (&change.path, change.path.parent().unwrap_or_default());
        let later_edits = self.edits.get(path).into_iter().flatten().filter(|it| it.gap >= *gap);
        let has_only_grown =
            later_edits.clone().count() > 0 && later_edits.clone().all(|it| has_grown(it.change));
        if self.is_open(change) || self.changing.contains(path) || has_only_grown && !is_aimed {
            return Author::Other;
        }
        let Some(traffic) = self.traffic.get(&folder).filter(|_| !is_aimed) else {
            return Author::Agent;
        };
        let gaps = traffic.gaps.get(path.extension()).map_or(&[][..], Vec::as_slice);
        let is_a_stream =
            gaps.len() >= 3 && gaps.first() != gaps.last() && folder != self.surroundings.workspace;
        if shape(path).is_some_and(|shape| traffic.made.contains(&shape))
            || traffic.is_still_filling && !gaps.is_empty()
        {
            Author::Other
        } else if is_a_stream || traffic.is_still_filling && folder != self.surroundings.workspace {
            Author::Unsure
        } else {
            Author::Agent
        }
    }

    fn author_of_an_edit(
        &self,
        Sighting { change, header, gap, .. }: &Sighting,
        is_aimed: bool,
    ) -> Author {
        let database = database_of(&change.path);
        let is_database = database != change.path
            || [&b"db"[..], b"sqlite", b"sqlite3"].contains(&database.extension())
            || SIDECARS.iter().any(|it| {
                self.surroundings.observed.writers.contains_key(&database.with_suffix(it))
            });
        if self.is_open(change) || self.changing.contains(&database) {
            // A job that the line starts empties its own log.
            let starts_a_job = header.aims.iter().any(|aim| aim == "&");
            let was_emptied = !is_database && change.after.size() < change.before.size() / 2;
            return match is_aimed {
                true if is_database || !has_grown(change) && !starts_a_job => Author::Agent,
                false if was_emptied && !starts_a_job => Author::Unsure,
                _ => Author::Other,
            };
        }
        let edits = self.edits.get(&database).filter(|_| !is_aimed).map_or(&[][..], Vec::as_slice);
        let gaps: BTreeSet<_> = edits.iter().map(|it| it.gap).collect();
        let has_later = gaps.last().is_some_and(|last| last >= gap);
        let is_a_log = has_grown(change) && edits.iter().any(|it| has_grown(it.change));
        match gaps.len() {
            1.. if has_later && (is_a_log || is_database) => Author::Other,
            2.. if has_later || is_a_log => Author::Unsure,
            _ => Author::Agent,
        }
    }
}

fn has_grown(change: &Change) -> bool {
    let files = change.before.file().zip(change.after.file());
    files.is_some_and(|(before, after)| before.inode == after.inode && after.size > before.size)
}

/// The name with `#` for each word that has a digit, as in `order-#.json`. None if it has no such word.
fn shape(path: &Path) -> Option<Vec<u8>> {
    let words = path
        .name()
        .chunk_by(|one, other| one.is_ascii_alphanumeric() == other.is_ascii_alphanumeric());
    let blanked =
        words.flat_map(|word| if word.iter().any(u8::is_ascii_digit) { b"#" } else { word });
    Some(blanked.copied().collect()).filter(|shape| shape != path.name())
}
