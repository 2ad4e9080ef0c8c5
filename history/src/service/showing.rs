//! `history`, `diff`, and the list of what is kept.

use std::path::PathBuf;

use bstr::ByteSlice;

use super::History;
use crate::choice::Chooser;
use crate::diff::{self, Pair, Version};
use crate::git::Part;
use crate::outputs;
use crate::path::Path;
use crate::request::DiffView;
use crate::state::State;
use crate::view::{self, Detail, Turn, in_units};
use crate::wishes::{Wish, Wishes};
use crate::{Result, failure};

const LARGEST_SHOWN: u64 = 32 << 20;

impl History<'_> {
    /// Newest first. With `paths`, only the entries that touched those.
    pub fn turns(&self, paths: &[PathBuf], detail: Detail) -> Result<Vec<Turn>> {
        let survey = self.survey("0")?;
        let turns = view::turns(&survey.timeline, &self.workspace(), &self.paths(paths), detail);
        if turns.is_empty() && survey.look.journal.is_damaged {
            let hint = "nothing in it can be restored; new commands are recorded as usual";
            return Err(failure(
                format!("the journal in {} is damaged", survey.look.store.folder),
                hint,
            ));
        }
        Ok(turns)
    }

    /// What `git apply` should pass over starts with `#`.
    pub fn diff(&self, id: Option<&str>, paths: &[PathBuf], view: DiffView) -> Result<Vec<u8>> {
        let (survey, paths, workspace) = (self.survey("0")?, self.paths(paths), self.workspace());
        let choice =
            Chooser { timeline: &survey.timeline, settings: self.settings }.diff(id, &paths)?;
        let mut wishes = Wishes::of(&choice, &survey.timeline).paths;
        wishes.retain(|path, _| paths.is_empty() || paths.iter().any(|it| path.is_within(it)));
        let sides = wishes
            .iter()
            .filter(|(_, wish)| wish.git.is_none())
            .flat_map(|(path, wish)| [&wish.wanted, &wish.left].map(|it| Some((path, it.file()?))));
        let files: Vec<_> =
            sides.flatten().filter(|(_, file)| file.size <= LARGEST_SHOWN).collect();
        let mut contents = survey.look.store.contents(&files)?.into_iter();

        let (mut remarks, mut inside, mut outside) = (String::new(), Vec::new(), Vec::new());
        for (path, wish) in &wishes {
            let mut remark = |end: &str| {
                remarks += &format!(
                    "{}: {}{end}\n",
                    path.shown_from(&workspace).escape_debug(),
                    describe(wish)
                )
            };
            match &wish.git {
                Some((_, Part::Ref | Part::Index | Part::Own)) => remark(""),
                Some(_) => {}
                None if wish.wanted.is_output() || wish.left.is_output() => {
                    wish.left
                        .file()
                        .or(wish.wanted.file())
                        .filter(|file| file.size <= LARGEST_SHOWN)
                        .inspect(|_| drop(contents.next()));
                    (!outputs::is_cache(path)).then(|| remark(", and is regenerable"));
                }
                None => {
                    let name =
                        Path::new(path.inside(&workspace).unwrap_or(&path.bytes()[1..])).decoded();
                    let sides = [&wish.wanted, &wish.left]
                        .map(|state| version(&name, state, &mut contents));
                    let [Some(before), Some(after)] = sides else {
                        remark(", and too large or not held, so it is not shown");
                        continue;
                    };
                    if path.is_within(&workspace) { &mut inside } else { &mut outside }
                        .push(Pair { before, after });
                }
            }
        }
        let written = |pairs| {
            let (pairs, mut patch) = (diff::tidy(pairs), Vec::new());
            match view {
                DiffView::Stat => patch = diff::stat(&pairs).into(),
                // A vector takes any write.
                DiffView::Patch => pairs.iter().for_each(|pair| drop(pair.write_patch(&mut patch))),
            }
            patch
        };
        let outside = if outside.is_empty() {
            Vec::new()
        } else {
            [b"Outside the workspace:\n", &written(outside)[..]].concat()
        };
        let comments = [remarks.into_bytes(), outside].concat();
        Ok(comments
            .lines_with_terminator()
            .flat_map(|line| [b"# ", line].concat())
            .chain(written(inside))
            .collect())
    }

    /// The entries that destroyed something, and the space in use.
    pub fn list(&self) -> Result<String> {
        let survey = self.survey("0")?;
        let mut text = match view::destroying(&survey.timeline).next() {
            Some(_) => view::table(&survey.timeline, view::destroying(&survey.timeline)),
            None => "The store has nothing that a command destroyed.\n".to_owned(),
        };
        if survey.timeline.entries.len() > 1 {
            let ((usage, _), (_, budget)) = (self.measure(&survey)?, self.retention(&survey));
            text += &format!(
                "The store uses {} of its budget of {}.\n",
                in_units(usage.total() << 10),
                in_units(budget << 10)
            );
        }
        Ok(text)
    }

    /// What the entry `id` destroyed.
    pub fn show(&self, id: &str) -> Result<String> {
        let timeline = self.survey("0")?.timeline;
        let unknown = || {
            failure(
                format!("the history has no entry {id}"),
                format!("`{} trash list` shows the ids", self.settings.operator_command),
            )
        };
        let at = timeline.position(id).ok_or_else(unknown)?;
        Ok(format!("{}\n{}", view::table(&timeline, [at].into_iter()), view::losses(&timeline, at)))
    }
}

fn describe(Wish { wanted, left, .. }: &Wish) -> String {
    match (wanted, left) {
        (State::Ref { value: before, .. }, State::Ref { value: after, .. })
            if before.starts_with(b"ref: ") =>
        {
            format!("{before} -> {after:.40}")
        }
        (State::Ref { value: before, .. }, State::Ref { value: after, .. }) => {
            format!("{:.12} -> {:.12}", before.to_str_lossy(), after.to_str_lossy())
        }
        (State::Absent, _) => "added".into(),
        (_, State::Absent) => "deleted".into(),
        _ => "modified".into(),
    }
}

/// The inner `None` is for what a patch takes as no file, and the outer one for a content that is not at hand.
fn version(
    name: &[u8],
    state: &State,
    contents: &mut impl Iterator<Item = Option<Vec<u8>>>,
) -> Option<Option<Version>> {
    let (mode, content) = match state {
        State::File(file) if file.size > LARGEST_SHOWN => return None,
        State::File(file) => {
            (if file.access.mode & 0o100 == 0 { "100644" } else { "100755" }, contents.next()??)
        }
        State::Link { target, .. } => ("120000", Path::new(target).decoded()),
        _ => return Some(None),
    };
    Some(Some(Version { name: name.into(), mode, content }))
}
