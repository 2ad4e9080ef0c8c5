//! Converts a store of format 2, whose contents were git blobs. Until the new journal is in place the
//! old store stays whole, so a conversion that is killed simply starts again.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use bstr::{BString, ByteSlice};

use crate::Result;
use crate::git;
use crate::header::{Header, Kind, SEP};
use crate::journal::{Block, Change, Journal, Note};
use crate::observed::Observed;
use crate::path::Path;
use crate::plan::located;
use crate::script::Script;
use crate::state::{Access, File, Move, State, number, time};
use crate::store::{Look, Privilege, Questions, Sections, Store};

const WHAT: &str = "convert the store of an earlier reach";

pub fn convert(look: &Look) -> Result<()> {
    let store = &look.store;
    let old = store.ask(WHAT, Store::locked(&Script::of("read_format_2")), Privilege::Own)?;
    let mut blocks = read_journal(old.text("journal"));
    blocks.extend(unended(&old, look)?);
    let mut script = Script::of("take_blobs");
    let blobs = blocks.iter().flat_map(|block| &block.changes).flat_map(Change::places);
    script
        .word(bstr::join(
            "\n",
            blobs
                .filter_map(|place| place.bytes().strip_prefix(b"held/2-"))
                .collect::<BTreeSet<_>>(),
        ))
        .code(" || return\n");
    add_what_was_beside_the_blobs(&mut blocks, &old, &mut script);
    store.ask(WHAT, Store::locked(&script), Privilege::Own)?;

    let places = blocks.iter().flat_map(|block| &block.changes).flat_map(Change::places);
    let questions = Questions {
        paths: places.map(|place| located(place, &store.folder)).collect(),
        ..Questions::default()
    };
    add_sums(&mut blocks, &store.observe(&questions, Privilege::Own)?, &store.folder);
    add_heads_and_stashes(&mut blocks, store)?;

    let known: BTreeSet<_> = look
        .journal
        .blocks
        .iter()
        .filter(|it| it.notes.contains(&Note::Converted))
        .map(|it| &it.header.id)
        .collect();
    blocks.retain(|block| !known.contains(&block.header.id));
    blocks.iter_mut().for_each(|block| block.notes.push(Note::Converted));
    blocks.extend(look.journal.blocks.iter().cloned());
    let mut script = look.rewriting(&Journal { blocks, is_damaged: false });
    script.code("[ ! -s format-2/known-roots ] || cat format-2/known-roots >>areas\nmv format-2 converted && remove_tree converted");
    store.ask(WHAT, Store::locked(&script), Privilege::Own).map(drop)
}

/// "TYPE MODE OWNER SIZE CONTENT". Folders of git's objects had no content of their own.
fn state(text: &[u8]) -> Option<State> {
    let words: Vec<_> = text.splitn_str(5, " ").collect();
    let [kind, mode, owner, size, content] = words[..] else {
        return text.is_empty().then_some(State::Absent);
    };
    let access = || Access::parse(mode, owner);
    let (inode, modified) = content
        .strip_prefix(b"?")
        .map_or((content, &b""[..]), |it| it.split_once_str("@").unwrap_or((it, b"0")));
    Some(match kind {
        b"f" if content.starts_with(b"?") => State::File(File {
            access: access()?,
            size: number(size)?,
            inode: number(inode)?,
            modified: time(modified)?,
            ..File::default()
        }),
        b"f" => {
            let (blob, meaning) = content
                .split_once_str(":")
                .map_or((content, None), |(blob, it)| (blob, Some(format!("i{}", it.as_bstr()))));
            let place = Some(Path::new([b"held/2-", blob].concat()));
            State::File(File {
                access: access()?,
                size: number(size)?,
                inode: 1,
                modified: 0,
                sum: meaning,
                place,
            })
        }
        b"l" => State::Link { owner: access()?.owner, target: content.into() },
        b"d" | b"o" => State::Folder { access: access()?, is_closed: false },
        b"x" => State::Output { inode: number(inode)?, modified: 0, aside: None },
        b"r" => State::of_ref(content),
        _ => return None,
    })
}

fn change(path: &[u8], before: &[u8], after: &[u8], mark: &[u8]) -> Option<Change> {
    let mut change = Change::new(Path::new(path), state(before)?, state(after)?);
    if before.starts_with(b"r") || after.starts_with(b"r") {
        let at = path.rfind(".git/refs/").map(|at| at + 4).or(path.find("/refs/"))?;
        change.path = Path::of_ref(&Path::new(&path[..at]), &path[at + 1..]);
    }
    if let State::Ref { how, .. } = &mut change.after
        && mark == b"git"
    {
        *how = Move::Forward;
    }
    Some(change).filter(|it| it.before != it.after && !git::is_stash(&it.path))
}

fn read_journal(text: &[u8]) -> Vec<Block> {
    let mut blocks: Vec<Block> = Vec::new();
    for line in text.split_str("\n") {
        let fields: Vec<_> = line.split_str(SEP).collect();
        match (&fields[..], blocks.last_mut()) {
            ([b"E", rest @ ..], _) => {
                blocks.extend(Header::parse_format_2(rest).map(|(time, header)| Block {
                    time,
                    header,
                    ..Block::default()
                }))
            }
            ([b"N", note], Some(block)) => block.notes.extend(Note::parse(note)),
            ([b"C", mark, path, before, after], Some(block)) => {
                block.changes.extend(change(path, before, after, mark))
            }
            _ => {}
        }
    }
    // An undo named its entry, and a rewind the first of those that it took back.
    for at in 0..blocks.len() {
        let Some(subject) = blocks[at]
            .header
            .effects
            .first()
            .filter(|_| blocks[at].header.kind.takes_back())
            .cloned()
        else {
            continue;
        };
        let own = blocks[at].header.id.clone();
        let first = blocks.iter().position(|block| block.header.id == subject).unwrap_or(0).min(at);
        let range = blocks[first..at].iter().filter(|it| {
            blocks[at].header.kind == Kind::Rewind
                && it.header.kind != Kind::Between
                && it.header.id != own
        });
        let subjects: BTreeSet<_> = range.map(|it| it.header.id.clone()).chain([subject]).collect();
        blocks[at].notes.extend(subjects.into_iter().map(Note::Back).chain([Note::Done]));
        blocks[at].header.effects.clear();
    }
    blocks
}

/// What the last line destroyed, if no checkpoint came after it, as under the hook.
fn unended(old: &Sections, look: &Look) -> Result<Option<Block>> {
    let fields: Vec<_> =
        old.lines("running").last().unwrap_or_default().split_str(SEP).skip(3).collect();
    let Some((time, header)) = Header::parse_format_2(&fields) else { return Ok(None) };
    let fields_of =
        |text| <[u8]>::split_str(text, "\n").filter_map(|line| line.split_once_str(SEP));
    let absolute = |root: &Path, listed: &[u8]| {
        root.with_suffix(listed.get(1..).unwrap_or_default().replace("/./", "/"))
    };
    let mut held: BTreeMap<Path, &[u8]> = BTreeMap::new();
    old.each("manifest").for_each(|(root, text)| {
        held.extend(fields_of(text).map(|(path, state)| (absolute(&root, path), state)))
    });
    let mut rows: HashMap<Path, BString> = HashMap::new();
    for (root, text) in old.each("listing") {
        rows.extend(fields_of(text).filter_map(|(row, rest)| {
            Some((absolute(&root, rest.split_str(SEP).next()?), row.into()))
        }));
    }
    held.retain(|_, state| matches!(state.first(), Some(b'f' | b'l' | b'd')));
    let now = look.store.observe(
        &Questions { unsummed: held.keys().cloned().collect(), ..Questions::default() },
        Privilege::Own,
    )?;
    let is_untouched = |path: &Path| {
        let words = |row: Option<&BString>, at: [usize; 2]| {
            row.map(|row| at.map(|at| row.split_str(" ").nth(at).map(BString::from)))
        };
        now.at(path).exists()
            && (now.at(path).file().is_none()
                || words(rows.get(path), [4, 5]) == words(now.rows.get(path), [5, 7]))
    };
    held.retain(|path, _| !is_untouched(path));
    let now = look.store.observe(
        &Questions { paths: held.keys().cloned().collect(), ..Questions::default() },
        Privilege::Own,
    )?;
    let since: HashMap<_, _> = look
        .journal
        .blocks
        .iter()
        .flat_map(|block| &block.changes)
        .rev()
        .map(|it| (&it.path, &it.before))
        .collect();
    let change = |(path, before): (&Path, &&[u8])| {
        Some(Change::new(
            path.clone(),
            state(before)?,
            since.get(path).copied().unwrap_or(now.at(path)).clone(),
        ))
    };
    Ok(Some(Block {
        time,
        header,
        notes: vec![Note::Unended],
        changes: held.iter().filter_map(change).collect(),
    }))
}

/// The files that rewinds had set aside, and git's objects that the project has lost since.
fn add_what_was_beside_the_blobs(blocks: &mut Vec<Block>, old: &Sections, script: &mut Script) {
    let mut take = |from: Path, number: String| {
        let place = Path::new(format!("held/2{number}"));
        script.code("take_file").word(from).word(&place).code(" || return\n");
        Some(place)
    };
    for (at, line) in old.lines("set-aside").enumerate() {
        let [id, path, _] = line.split_str(SEP).collect::<Vec<_>>()[..] else { continue };
        let place = take(Path::new([b"format-2/aside/", id, path].concat()), format!("a{at}"));
        let changes = blocks
            .iter_mut()
            .filter(|it| it.header.id.as_bytes() == id)
            .flat_map(|it| &mut it.changes);
        changes
            .filter(|it| it.path.bytes() == path)
            .for_each(|it| it.before.set_place(place.clone()));
    }
    let lost = old.paths("objects").enumerate().map(|(at, path)| {
        let place = take(Path::new("format-2/mirror").with_suffix(path.bytes()), format!("o{at}"));
        Change::new(path, State::File(File { place, ..File::default() }), State::Absent)
    });
    let changes: Vec<_> = lost.collect();
    if let Some(last) = blocks.last().filter(|_| !changes.is_empty()) {
        let header =
            Header { id: format!("{}0", last.header.id), kind: Kind::Between, ..Header::default() };
        blocks.push(Block { time: last.time, header, notes: Vec::new(), changes });
    }
}

fn add_sums(blocks: &mut [Block], copies: &Observed, store: &Path) {
    for change in blocks.iter_mut().flat_map(|block| &mut block.changes) {
        for state in [&mut change.before, &mut change.after] {
            let State::File(file @ File { place: Some(_), .. }) = state else { continue };
            match file.place.as_ref().and_then(|place| copies.at(&located(place, store)).file()) {
                Some(copy) if file.inode == 0 => {
                    *file = File { place: file.place.take(), ..copy.clone() }
                }
                Some(copy) => file.sum = file.sum.take().or(copy.sum.clone()),
                None => file.place = None,
            }
        }
    }
    blocks
        .iter_mut()
        .for_each(|block| block.changes.retain(|change| !change.before.is_same(&change.after)));
}

/// Format 2 held these two as the files that git keeps them in.
fn add_heads_and_stashes(blocks: &mut [Block], store: &Store) -> Result<()> {
    let ref_for = |path: &Path| match path.bytes() {
        path if let Some(git_dir) = path.strip_suffix(b"/logs/refs/stash") => {
            Some(Path::of_ref(&Path::new(git_dir), "refs/stash"))
        }
        bytes
            if bytes.contains_str("/.git/")
                && !bytes.contains_str("/logs/")
                && path.name() == b"HEAD" =>
        {
            Some(Path::of_ref(&path.parent()?, "HEAD"))
        }
        _ => None,
    };
    let changes =
        || blocks.iter().flat_map(|block| &block.changes).filter(|it| ref_for(&it.path).is_some());
    let files: Vec<_> = changes()
        .flat_map(|it| [&it.before, &it.after].map(|state| Some((&it.path, state.file()?))))
        .flatten()
        .collect();
    let contents: HashMap<_, _> =
        files.iter().map(|(_, file)| file.place.clone()).zip(store.contents(&files)?).collect();
    for block in blocks {
        let as_ref = |change: &Change| {
            let path = ref_for(&change.path)?;
            let [before, after] = [&change.before, &change.after].map(|state| {
                let Some(Some(text)) =
                    contents.get(&state.place().cloned()).filter(|_| state.exists())
                else {
                    return State::Absent;
                };
                let stash = |line: &[u8]| {
                    Some([line.split_str(" ").nth(1)?, b" ", line.split_once_str("\t")?.1].concat())
                };
                if git::is_stash(&path) {
                    git::stash_of(text.lines().rev().filter_map(stash))
                } else {
                    State::of_ref(text.trim())
                }
            });
            Some(Change::new(path, before, after))
        };
        let refs: Vec<_> = block.changes.iter().filter_map(as_ref).collect();
        block.changes.extend(refs);
    }
    Ok(())
}
