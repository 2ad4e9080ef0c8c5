//! What names an entry in the journal.

use std::hash::{BuildHasher, RandomState};
use std::time::{SystemTime, UNIX_EPOCH};

use bstr::ByteSlice;

use crate::state::number;

/// Between the fields of a record.
pub const SEP: &str = "\x1f";
const LONGEST_COMMAND: usize = 200;
const LONGEST_AIMS: usize = 600;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Header {
    pub id: String,
    pub launch: String,
    pub turn: String,
    pub kind: Kind,
    pub operator: Operator,
    pub retention: Option<Retention>,
    /// The programs that are known to act beyond the files.
    pub effects: Vec<String>,
    /// The names of the files that the line says it will write, and `&` if it starts a job.
    pub aims: Vec<String>,
    pub command: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    #[default]
    Command,
    /// A file tool.
    Write,
    Undo,
    Rewind,
    Restore,
    /// What changed while no command ran.
    Between,
}

/// Whose reach made an entry. One without a key is anybody's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Operator {
    pub key: String,
    pub name: String,
}

/// How much history an operator wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// 0 means for ever.
    pub days: u32,
    /// The default depends on the file system.
    pub budget_kib: Option<u64>,
}

impl Kind {
    const ALL: [Self; 6] =
        [Self::Command, Self::Write, Self::Undo, Self::Rewind, Self::Restore, Self::Between];

    pub fn name(self) -> &'static str {
        match self {
            Self::Command => "command",
            Self::Write => "write",
            Self::Undo => "undo",
            Self::Rewind => "rewind",
            Self::Restore => "restore",
            Self::Between => "between",
        }
    }

    fn named(name: &[u8]) -> Self {
        Self::ALL.into_iter().find(|kind| kind.name().as_bytes() == name).unwrap_or_default()
    }

    pub fn is_agents(self) -> bool {
        matches!(self, Self::Command | Self::Write)
    }

    pub fn takes_back(self) -> bool {
        matches!(self, Self::Undo | Self::Rewind | Self::Restore)
    }
}

impl Header {
    pub fn to_text(&self) -> String {
        let Self { id, launch, turn, kind, operator, retention, effects, aims, command } = self;
        let retention = retention.map(|it| format!("{} {}", it.days, it.budget_kib.unwrap_or(0)));
        let start = |text: &str, most| text[..text.floor_char_boundary(most)].to_owned();
        let fields = [
            id,
            launch,
            turn,
            kind.name(),
            &format!("{} {}", operator.key, operator.name),
            &retention.unwrap_or_default(),
            &effects.join(", "),
            &start(&aims.join("/"), LONGEST_AIMS),
            &start(command, LONGEST_COMMAND),
        ];
        fields.map(|field| field.replace(char::is_control, " ")).join(SEP)
    }

    /// The fields after the kind may be missing.
    pub(crate) fn parse(fields: &[&[u8]]) -> Option<Self> {
        let text =
            |at: usize| fields.get(at).map(|it| it.to_str_lossy().into_owned()).unwrap_or_default();
        let list = |at, between| {
            text(at).split(between).filter(|it: &&str| !it.is_empty()).map(str::to_owned).collect()
        };
        let operator = text(4);
        let (key, name) = operator.split_once(' ').unwrap_or_default();
        let retention =
            fields.get(5).and_then(|it| it.split_once_str(" ")).and_then(|(days, kib)| {
                Some(Retention {
                    days: number(days)?,
                    budget_kib: number(kib).filter(|&kib| kib > 0),
                })
            });
        Some(Self {
            id: Some(text(0)).filter(|id| is_id(id))?,
            launch: text(1),
            turn: text(2),
            kind: Kind::named(fields.get(3)?),
            operator: Operator { key: key.into(), name: name.into() },
            retention,
            effects: list(6, ", "),
            aims: list(7, "/"),
            command: text(8),
        })
    }

    /// From the fields of format 2, after the `E`. Also gives the time.
    pub(crate) fn parse_format_2(fields: &[&[u8]]) -> Option<(i64, Self)> {
        let [id, time, launch, turn, kind, effects, command] = *fields else { return None };
        let header = Self::parse(&[id, launch, turn, kind, b"", b"", effects, b"", command]);
        number(time).zip(header)
    }
}

pub fn is_id(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-')
}

/// An id for an entry, a turn or a launch.
pub fn new_id() -> String {
    id_at(SystemTime::now())
}

/// The UTC date and time, then the microsecond and a random number, so that ids sort by age. The
/// number is never 0, which marks the changes that were found before a line.
fn id_at(now: SystemTime) -> String {
    let elapsed = now.duration_since(UNIX_EPOCH).unwrap_or_default();
    let stamp = humantime::format_rfc3339_seconds(UNIX_EPOCH + elapsed).to_string();
    let digits: String = stamp.chars().filter(char::is_ascii_digit).collect();
    let (date, time) = digits.split_at(8);
    let number = 1 + RandomState::new().hash_one(0) % 0xfff;
    format!("{date}-{time}-{:05x}{number:03x}", elapsed.subsec_micros())
}

/// The seconds since 1970 at which `id` was made.
pub fn time_of(id: &str) -> Option<i64> {
    let [year, month, day, hour, minute, second] =
        [0..4, 4..6, 6..8, 9..11, 11..13, 13..15].map(|part| id.get(part).unwrap_or_default());
    let time = humantime::parse_rfc3339(&format!("{year}-{month}-{day}T{hour}:{minute}:{second}Z"));
    time.ok()?.duration_since(UNIX_EPOCH).ok()?.as_secs().try_into().ok()
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn ids_sort_by_age_and_tell_it() {
        let new_year = UNIX_EPOCH + Duration::from_secs(1_767_225_600);
        let at = |micros| id_at(new_year + Duration::from_micros(micros));
        assert!(at(0).starts_with("20260101-000000-00000"));
        assert!([at(9), at(10), at(999_999), at(1_000_000)].is_sorted());
        assert_eq!(time_of(&at(1_000_000)), Some(1_767_225_601));
    }
}
