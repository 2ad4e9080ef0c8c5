//! The journal's text: blocks of changes, each under the header of its entry.

use bstr::{BString, ByteSlice};

use crate::header::{Header, SEP};
use crate::path::Path;
use crate::state::{State, Time, number, time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Journal {
    pub blocks: Vec<Block>,
    /// It has text that no reach wrote, or lacks its start.
    pub is_damaged: bool,
}

/// What one scan, or one round of a restore, found for an entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// In seconds, by the target's clock.
    pub time: i64,
    pub header: Header,
    pub notes: Vec<Note>,
    pub changes: Vec<Change>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Change {
    pub path: Path,
    pub before: State,
    pub after: State,
    /// A process had it open for writing when the change was found.
    pub was_open: bool,
    /// A second name of the very file that was there before.
    pub link: Option<Path>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// Another line ran at the same time.
    Beside,
    /// Nothing told when the line ended.
    Unended,
    /// The line ended at this time, and was scanned later.
    Until(Time),
    /// What it changed is not all known.
    Blind,
    Pushed(String),
    /// A push replaced a branch's tip, and this command puts it back.
    Replaced(String),
    /// A look found it, and it is not in the journal.
    Unrecorded,
    /// It comes from a store of format 2.
    Converted,
    /// No checkpoint covered it, so only what it destroyed is known.
    RulesOnly,
    /// Format 1 marked what was undone on the entry itself.
    Undone,
    /// A restore takes this entry back.
    Back(String),
    /// An undo that also removes what was made.
    Whole,
    Forced,
    Done,
    /// The restore ended without bringing everything back.
    Incomplete,
}

impl Note {
    const PLAIN: [(&str, Self); 10] = [
        ("beside", Self::Beside),
        ("unended", Self::Unended),
        ("blind", Self::Blind),
        ("rules-only", Self::RulesOnly),
        ("undone", Self::Undone),
        ("whole", Self::Whole),
        ("forced", Self::Forced),
        ("converted", Self::Converted),
        ("done", Self::Done),
        ("incomplete", Self::Incomplete),
    ];

    pub fn parse(text: &[u8]) -> Option<Self> {
        let (name, rest) = text.split_once_str(" ").unwrap_or((text, b""));
        match name {
            // The recorder gives the row of a file that it wrote then.
            b"ended" => time(rest.split_str(" ").nth(6)?).map(Self::Until),
            b"until" => number(rest).map(Self::Until),
            b"pushed" => Some(Self::Pushed(rest.to_str_lossy().into())),
            b"back" => Some(Self::Back(rest.to_str_lossy().into())),
            _ => {
                Self::PLAIN.into_iter().find(|(it, _)| it.as_bytes() == name).map(|(_, note)| note)
            }
        }
    }

    fn to_text(&self) -> String {
        match self {
            Self::Until(time) => format!("until {time}"),
            Self::Pushed(branch) => format!("pushed {branch}"),
            Self::Back(id) => format!("back {id}"),
            _ => {
                Self::PLAIN.iter().filter(|(_, note)| note == self).map(|(name, _)| *name).collect()
            }
        }
    }
}

impl Change {
    pub fn new(path: Path, before: State, after: State) -> Self {
        Self { path, before, after, ..Self::default() }
    }

    pub fn parse(line: &[u8]) -> Option<Self> {
        let fields: Vec<_> = line.splitn_str(4, SEP).collect();
        let [b"C", before, after, path] = fields[..] else { return None };
        let change = Self::new(Path::new(path), State::parse(before)?, State::parse(after)?);
        path.starts_with(b"/").then_some(change)
    }

    pub fn places(&self) -> impl Iterator<Item = &Path> {
        [self.before.place(), self.link.as_ref(), self.after.place()].into_iter().flatten()
    }

    /// Whether what was there before can come back, as far as the journal knows.
    pub fn is_held(&self) -> bool {
        self.before.file().is_none_or(|file| {
            file.place.is_some() || self.link.is_some() || self.after.has_content_of(&self.before)
        })
    }
}

impl Block {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut text =
            BString::from(format!("\nE{SEP}{}{SEP}{}\n", self.time, self.header.to_text()));
        let mut record =
            |fields: &[&[u8]]| text.extend([bstr::join(SEP, fields), b"\n".into()].concat());
        self.notes.iter().for_each(|note| record(&[b"N", note.to_text().as_bytes()]));
        for Change { path, before, after, was_open, link } in &self.changes {
            record(&[b"C", &before.to_bytes(), &after.to_bytes(), path.bytes()]);
            was_open.then(|| record(&[b"O"]));
            link.as_ref().inspect(|link| record(&[b"L", link.bytes()]));
        }
        record(&[b"."]);
        text.into()
    }

    fn start(line: &[u8]) -> Option<Self> {
        let fields: Vec<_> = line.split_str(SEP).collect();
        let [b"E", time, header @ ..] = &fields[..] else { return None };
        Some(Self { time: number(time)?, header: Header::parse(header)?, ..Self::default() })
    }

    fn add(&mut self, line: &[u8]) -> Option<()> {
        match line {
            [b'N', 0x1f, note @ ..] => self.notes.extend(Note::parse(note)),
            [b'O'] => self.changes.last_mut()?.was_open = true,
            [b'L', 0x1f, link @ ..] => self.changes.last_mut()?.link = Some(Path::new(link)),
            _ => self.changes.push(Change::parse(line)?),
        }
        Some(())
    }
}

impl Journal {
    /// A block without its final dot was cut short, and is written again by the next scan.
    pub fn parse(text: &[u8]) -> Self {
        let mut lines = text.split_str("\n").filter(|line| !line.is_empty()).peekable();
        let has_start = lines.next_if(|line| line.starts_with(b"J")).is_some();
        let mut journal = Self { blocks: Vec::new(), is_damaged: !has_start || text.contains(&0) };
        let mut open: Option<Block> = None;
        for line in lines {
            match (&mut open, line) {
                (_, [b'E', ..]) => open = Block::start(line),
                (Some(_), b".") => journal.blocks.extend(open.take()),
                (Some(block), _) => {
                    block.add(line).unwrap_or_else(|| block.notes.push(Note::Blind))
                }
                (None, _) => journal.is_damaged = true,
            }
        }
        journal
    }

    /// `generation` tells this text from the one that it replaces.
    pub fn to_bytes(&self, generation: &str) -> Vec<u8> {
        let start = format!("J{SEP}{generation}\n").into_bytes();
        start.into_iter().chain(self.blocks.iter().flat_map(Block::to_bytes)).collect()
    }
}
