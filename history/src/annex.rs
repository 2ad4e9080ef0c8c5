//! Reads what the guard's rules have kept in the annex, as blocks of the journal.
//!
//! A confined line cannot write the store, so each such line has a folder in the workspace: a
//! transaction. It is in format 1.

use std::collections::{BTreeMap, BTreeSet};

use bstr::{BString, ByteSlice};

use crate::git;
use crate::header::{Header, Kind, SEP, is_id, time_of};
use crate::journal::{Block, Change, Journal, Note};
use crate::observed::Observed;
use crate::path::{NEWLINE_MARK, Path};
use crate::state::{File, State, number};
use crate::store::Sections;

type Files = BTreeMap<BString, Vec<BString>>;

#[derive(Debug, Default)]
pub struct Transaction {
    pub folder: Path,
    /// The lines of its own small files, and of those of each step, by name.
    files: Files,
    steps: BTreeMap<u32, Files>,
}

pub fn transactions(sections: &Sections) -> Vec<Transaction> {
    let mut all: BTreeMap<BString, Transaction> = BTreeMap::new();
    for (file, line) in sections.lines("transactions").filter_map(|line| line.split_once_str(SEP)) {
        let file = Path::new(file);
        let Some(around) = file.parent() else { continue };
        let step = number(around.name());
        let folder = if step.is_some() { around.parent().unwrap_or_default() } else { around };
        let transaction = all
            .entry(folder.name().into())
            .or_insert_with(|| Transaction { folder, ..Transaction::default() });
        let files =
            step.map_or(&mut transaction.files, |step| transaction.steps.entry(step).or_default());
        files
            .entry(file.name().into())
            .or_default()
            .extend((!line.is_empty()).then(|| line.into()));
    }
    all.into_values().filter(|it| is_id(&it.id()) && has(&it.files, "format")).collect()
}

fn has(files: &Files, name: &str) -> bool {
    files.contains_key(name.as_bytes())
}

fn lines<'a>(files: &'a Files, name: &str) -> &'a [BString] {
    files.get(name.as_bytes()).map_or(&[], Vec::as_slice)
}

fn path_in(line: &[u8]) -> Option<Path> {
    Some(Path::new(line[line.find("/")?..].replace("//n", [NEWLINE_MARK])))
}

impl Transaction {
    pub fn id(&self) -> String {
        self.folder.name().to_str_lossy().into()
    }

    pub fn format(&self) -> String {
        lines(&self.files, "format").first().map_or("1".into(), BString::to_string)
    }

    pub fn is_privileged(&self) -> bool {
        has(&self.files, "privileged")
    }

    /// The steps that `upgrade_step` has to see first.
    pub fn outdated_steps(&self) -> impl Iterator<Item = Path> {
        let is_outdated = |files: &Files| {
            has(files, "packed")
                || has(files, "refs") && has(files, "complete") && !has(files, "upgraded")
        };
        self.steps
            .iter()
            .filter(move |(_, files)| is_outdated(files))
            .map(|(step, _)| self.folder.join(step.to_string()))
    }

    pub fn trees(&self) -> impl Iterator<Item = Path> {
        self.steps.keys().map(|step| self.folder.join(format!("{step}/files")))
    }

    /// `kept` has what is in its trees.
    pub fn to_block(&self, kept: &Observed) -> Block {
        let mut changes: BTreeMap<Path, Change> = BTreeMap::new();
        for (files, tree) in self.steps.values().zip(self.trees()) {
            // Of several versions from one line, the first is the one from before the line.
            for change in files_of(files, &tree, kept).into_iter().chain(refs_of(files)) {
                let after = change.after.clone();
                changes.entry(change.path.clone()).or_insert(change).after = after;
            }
        }
        let (time, header) = self.header();
        let pushed = self.steps.values().flat_map(|files| lines(files, "pushed"));
        let notes = pushed
            .map(|command| Note::Replaced(command.to_string()))
            .chain(has(&self.files, "undone").then_some(Note::Undone));
        Block { time, header, notes: notes.collect(), changes: changes.into_values().collect() }
    }

    fn header(&self) -> (i64, Header) {
        let (id, line) = (self.id(), lines(&self.files, "header").first());
        let fields: Vec<_> = line.iter().flat_map(|line| line.split_str(SEP).skip(1)).collect();
        let present = || Some((number(fields.first()?)?, Header::parse(&fields[1..])?));
        let stored =
            Header::parse_format_2(&fields).or_else(present).filter(|(_, header)| header.id == id);
        stored.unwrap_or_else(|| {
            let kind = if has(&self.files, "displaced") { Kind::Undo } else { Kind::Command };
            let command = bstr::join(" ", lines(&self.files, "line")).to_str_lossy().into();
            (
                time_of(&id).unwrap_or_default(),
                Header { turn: id.clone(), id, kind, command, ..Header::default() },
            )
        })
    }
}

fn files_of(files: &Files, tree: &Path, kept: &Observed) -> Vec<Change> {
    let mut left = BTreeMap::new();
    for line in lines(files, "sums") {
        let sum = line
            .split_str(" ")
            .next()
            .map(|sum| sum.trim_start_with(|it| it == '\\').to_str_lossy().into());
        let path = if line.starts_with(b"\\") {
            path_in(&line.replace("\\n", "//n").replace("\\\\", "\\"))
        } else {
            path_in(line)
        };
        let link =
            line.strip_prefix(b"link ").and_then(|rest| path_in(rest.rsplitn_str(4, " ").last()?));
        left.extend(match link {
            Some(path) => {
                Some((path, State::Link { owner: Default::default(), target: BString::default() }))
            }
            None => path.map(|path| (path, State::File(File { sum, ..File::default() }))),
        });
    }
    // A step that was cut short may hold partial copies, but its command never ran.
    let is_sound = |item: &&BString| {
        !item.starts_with(b"g")
            && !item.starts_with(b"=")
            && (has(files, "complete") || item.starts_with(b"d"))
    };
    let mut changes = Vec::new();
    for item in lines(files, "items").iter().filter(is_sound).filter_map(|item| path_in(item)) {
        let copy = tree.with_suffix(item.bytes());
        if !kept.at(&copy).exists() {
            changes.extend(
                left.get(&item)
                    .map(|after| Change::new(item.clone(), State::Absent, after.clone())),
            );
        }
        for (place, state) in kept.states.get_key_value(&copy).into_iter().chain(kept.under(&copy))
        {
            let (path, mut before) =
                (Path::new(&place.bytes()[tree.bytes().len()..]), state.clone());
            before.set_place(Some(place.clone()));
            changes.push(Change::new(
                path.clone(),
                before,
                left.get(&path).cloned().unwrap_or_default(),
            ));
        }
    }
    changes
}

/// Refs are in transactions from before there were checkpoints.
fn refs_of(files: &Files) -> Vec<Change> {
    let Some(git_dir) = lines(files, "git-dir").first().map(Path::new) else { return Vec::new() };
    let values = |name| lines(files, name).iter().filter_map(|line| line.split_once_str(" "));
    let after: BTreeMap<_, _> = values("refs-after").collect();
    let change = |(name, before): (&[u8], &[u8])| {
        let state = |value: &[u8]| match value {
            _ if name == b"refs/stash" => git::stash_of(
                lines(files, "stashes")
                    .iter()
                    .filter(|it| value.contains_str(&it[..it.len().min(40)])),
            ),
            [] | [b'-', ..] => State::Absent,
            _ if value.starts_with(b"refs/") => State::of_ref([b"ref: ", value].concat()),
            _ => State::of_ref(value),
        };
        Change::new(
            Path::of_ref(&git_dir, name),
            state(before),
            state(after.get(name).copied().unwrap_or_default()),
        )
    };
    values("refs")
        .filter(|(name, _)| *name == b"HEAD" || name.starts_with(b"refs/"))
        .map(change)
        .collect()
}

/// A line's checkpoint knows more than its transaction, except for the contents that it lacks.
pub fn merge(journal: &mut Journal, mut kept: Block) {
    let mut is_known = false;
    let mut rest: BTreeMap<_, _> =
        kept.changes.drain(..).map(|change| (change.path.clone(), change)).collect();
    let mut seen = BTreeSet::new();
    for block in journal.blocks.iter_mut().filter(|block| block.header.id == kept.header.id) {
        is_known = true;
        for change in block.changes.iter_mut().filter(|change| seen.insert(change.path.clone())) {
            let Some(copy) = rest.remove(&change.path) else { continue };
            if change.before.file().is_some() && change.before.place().is_none()
                || change.before.is_output()
            {
                change.before = copy.before;
            }
        }
    }
    kept.changes = rest.into_values().collect();
    kept.notes.extend((!is_known).then_some(Note::RulesOnly));
    let is_earlier = |block: &Block| match is_known {
        true => block.header.id == kept.header.id,
        false => block.header.id < kept.header.id,
    };
    let at = journal.blocks.iter().rposition(is_earlier).map_or(0, |at| at + 1);
    journal.blocks.insert(at, kept);
}
