//! What is at a path. `docs/formats.md` describes the text that this is read from.

use bstr::{BString, ByteSlice};

use crate::path::Path;

/// Nanoseconds since 1970, by the target's clock.
pub type Time = i128;
pub const SECOND: Time = 1_000_000_000;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Absent,
    File(File),
    Link {
        owner: Owner,
        target: BString,
    },
    Folder {
        access: Access,
        /// The account cannot list it.
        is_closed: bool,
    },
    Fifo(Access),
    /// What a tool can make again. It is only held if a restore has moved it `aside`.
    Output {
        inode: u64,
        modified: Time,
        aside: Option<Path>,
    },
    Ref {
        /// For the stash, its list of commits and messages.
        value: BString,
        how: Move,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct File {
    pub access: Access,
    pub size: u64,
    pub inode: u64,
    pub modified: Time,
    pub sum: Option<String>,
    /// The copy or the pack that holds the content. A relative one starts at the store.
    pub place: Option<Path>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    pub mode: u32,
    pub owner: Owner,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Owner {
    pub user: u32,
    pub group: u32,
}

/// How a ref came by its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    Any,
    Forward,
    Pushed,
}

pub fn number<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    text.to_str().ok()?.trim().parse().ok()
}

pub fn time(text: &[u8]) -> Option<Time> {
    let (seconds, fraction) = text.split_once_str(".").unwrap_or((text, b""));
    let nanos: Time = number(format!("{:0<9.9}", fraction.to_str().ok()?).as_bytes())?;
    Some(Time::from(number::<i64>(seconds)?) * SECOND + nanos)
}

impl Access {
    pub fn parse(mode: &[u8], owner: &[u8]) -> Option<Self> {
        let (user, group) = owner.split_once_str(":")?;
        let owner = Owner { user: number(user)?, group: number(group)? };
        Some(Self { mode: u32::from_str_radix(mode.to_str().ok()?, 8).ok()?, owner })
    }
}

impl std::fmt::Display for Owner {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}:{}", self.user, self.group)
    }
}

impl File {
    /// An index's sum is of its meaning, and cannot be compared with one of bytes.
    pub fn has_content_of(&self, other: &Self) -> bool {
        match (&self.sum, &other.sum) {
            (Some(one), Some(other)) if one.starts_with('i') == other.starts_with('i') => {
                one == other
            }
            _ => (self.size, self.modified) == (other.size, other.modified),
        }
    }

    pub fn is_packed(&self) -> bool {
        self.place.as_ref().is_some_and(|place| {
            place.bytes().starts_with(b"held/") && place.bytes().ends_with(b".tgz")
        })
    }
}

impl State {
    pub fn parse(text: &[u8]) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::Absent);
        }
        let words: Vec<_> = text.splitn_str(8, " ").collect();
        let [kind, mode, owner, size, inode, modified, sum, rest] = words[..] else { return None };
        let (access, inode, modified) =
            (Access::parse(mode, owner)?, number(inode)?, time(modified)?);
        let place = (rest != b"-").then(|| Path::new(unescaped(rest)));
        Some(match kind {
            b"f" => {
                let sum = (sum != b"-").then(|| sum.to_str_lossy().into_owned());
                Self::File(File { access, size: number(size)?, inode, modified, sum, place })
            }
            b"l" => Self::Link { owner: access.owner, target: unescaped(rest).into() },
            b"d" => Self::Folder { access, is_closed: sum == b"closed" },
            b"p" => Self::Fifo(access),
            b"x" => Self::Output { inode, modified, aside: place },
            b"r" => {
                let how = match sum {
                    b"forward" => Move::Forward,
                    b"pushed" => Move::Pushed,
                    _ => Move::Any,
                };
                Self::Ref { value: rest.into(), how }
            }
            _ => return None,
        })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let Access { mode, owner } = self.access().unwrap_or_default();
        let place = self.place().map_or(b"-".to_vec(), |place| escaped(place.bytes()));
        let (kind, size, inode, modified, sum, rest) = match self {
            Self::Absent => return Vec::new(),
            Self::File(File { size, inode, modified, sum, .. }) => {
                ('f', *size, *inode, *modified, sum.as_deref().unwrap_or("-"), place)
            }
            Self::Link { target, .. } => ('l', 0, 0, 0, "-", escaped(target)),
            Self::Folder { is_closed, .. } => {
                ('d', 0, 0, 0, if *is_closed { "closed" } else { "-" }, place)
            }
            Self::Fifo(_) => ('p', 0, 0, 0, "-", place),
            Self::Output { inode, modified, .. } => ('x', 0, *inode, *modified, "-", place),
            Self::Ref { value, how } => {
                let how = match how {
                    Move::Any => "-",
                    Move::Forward => "forward",
                    Move::Pushed => "pushed",
                };
                ('r', 0, 0, 0, how, value.to_vec())
            }
        };
        let (seconds, nanos) = (modified.div_euclid(SECOND), modified.rem_euclid(SECOND));
        let head = format!("{kind} {mode:o} {owner} {size} {inode} {seconds}.{nanos:09} {sum} ");
        [head.into_bytes(), rest].concat()
    }

    pub fn of_ref(value: impl Into<BString>) -> Self {
        Self::Ref { value: value.into(), how: Move::Any }
    }

    pub fn exists(&self) -> bool {
        *self != Self::Absent
    }

    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub fn is_output(&self) -> bool {
        matches!(self, Self::Output { .. })
    }

    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Folder { is_closed: true, .. })
    }

    pub fn file(&self) -> Option<&File> {
        if let Self::File(file) = self { Some(file) } else { None }
    }

    pub fn size(&self) -> u64 {
        self.file().map_or(0, |file| file.size)
    }

    pub fn access(&self) -> Option<Access> {
        match self {
            Self::File(File { access, .. }) | Self::Folder { access, .. } | Self::Fifo(access) => {
                Some(*access)
            }
            Self::Link { owner, .. } => Some(Access { mode: 0o777, owner: *owner }),
            _ => None,
        }
    }

    pub fn place(&self) -> Option<&Path> {
        match self {
            Self::File(File { place, .. }) | Self::Output { aside: place, .. } => place.as_ref(),
            _ => None,
        }
    }

    pub fn set_place(&mut self, new: Option<Path>) {
        if let Self::File(File { place, .. }) | Self::Output { aside: place, .. } = self {
            *place = new;
        }
    }

    /// Whatever its mode and owner.
    pub fn has_content_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::File(one), Self::File(other)) => one.has_content_of(other),
            (Self::Link { target: one, .. }, Self::Link { target: other, .. })
            | (Self::Ref { value: one, .. }, Self::Ref { value: other, .. }) => one == other,
            (Self::Output { modified: one, .. }, Self::Output { modified: other, .. }) => {
                one == other
            }
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    pub fn is_same(&self, other: &Self) -> bool {
        self.has_content_of(other) && self.access() == other.access()
    }
}

fn escaped(text: &[u8]) -> Vec<u8> {
    text.replace("%", "%25").replace("\x1f", "%1F")
}

fn unescaped(text: &[u8]) -> Vec<u8> {
    text.replace("%1F", "\x1f").replace("%25", "%")
}
