//! Runs the remote file scripts, and reads their records. `remote/common.sh` gives the format.

use std::ffi::OsString;
use std::path::Path;

use reach_transport::{Facts, Job, after_each};

use serde::Serialize;

const COMMON: &str = include_str!("remote/common.sh");
pub(crate) const SURVEY: &str = include_str!("remote/survey.sh");
pub(crate) const WRITE: &str = include_str!("remote/write.sh");
pub(crate) const SEARCH: &str = include_str!("remote/search.sh");

/// One job's calls of the scripts' functions.
pub(crate) struct Script {
    token: String,
    text: String,
    arguments: Vec<OsString>,
    calls: Vec<String>,
}

impl Script {
    pub fn new(facts: &Facts, parts: &[&str]) -> Self {
        let token = reach_transport::random_token();
        let is_bsd = facts.os == "Darwin" || facts.os.ends_with("BSD") || facts.os == "DragonFly";
        let arguments =
            [token.as_str(), if is_bsd { "bsd" } else { "gnu" }].map(OsString::from).into();
        Self { token, text: [&[COMMON], parts].concat().join("\n"), arguments, calls: Vec::new() }
    }

    /// Adds a call, which runs if the one before it succeeded.
    pub fn call(
        mut self,
        function: &str,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
    ) -> Self {
        let mut call = function.to_owned();
        for argument in arguments {
            self.arguments.push(argument.into());
            call += &format!(" \"${{{}}}\"", self.arguments.len() - 2);
        }
        self.calls.push(call);
        self
    }

    pub fn job(&self, cwd: impl AsRef<Path>) -> Job {
        Job::script(
            &format!("{}\n{}", self.text, self.calls.join(" && ")),
            &self.arguments,
            cwd.as_ref(),
        )
    }

    pub fn records<'a>(&self, output: &'a [u8]) -> Vec<Record<'a>> {
        after_each(output, &self.token).into_iter().filter_map(Record::parse).collect()
    }
}

pub(crate) struct Record<'a> {
    pub kind: u8,
    pub path: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> Record<'a> {
    fn parse(text: &'a [u8]) -> Option<Self> {
        let (&kind, rest) = text.split_first()?;
        let (path, value) = if matches!(kind, b'S' | b'L') {
            let bar = memchr::memchr(b'|', rest)?;
            (rest[bar + 1..].strip_suffix(b"\n")?, &rest[..bar])
        } else {
            memchr::memchr(0, rest).map_or((rest, &[][..]), |end| (&rest[..end], &rest[end + 1..]))
        };
        Some(Self { kind, path, value })
    }

    /// The mode in hex, size, inode, seconds, and then the time again with its fraction.
    pub fn stat(&self) -> Option<Stat> {
        let text = str::from_utf8(self.value).ok()?;
        let mut fields = text.split(' ');
        let format = u32::from_str_radix(fields.next()?, 16).ok()? & 0o170_000;
        let (size, ino) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
        let seconds: f64 = fields.next()?.parse().ok()?;
        let fraction = fields.find_map(|field| field[field.find('.')?..].parse::<f64>().ok());
        let kind = Kind {
            is_file: format == 0o100_000,
            is_directory: format == 0o040_000,
            is_symbolic_link: format == 0o120_000,
        };
        Some(Stat { kind, size, ino, mtime_ms: (seconds + fraction.unwrap_or(0.0)) * 1000.0 })
    }
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Kind {
    pub is_file: bool,
    pub is_directory: bool,
    pub is_symbolic_link: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Stat {
    #[serde(flatten)]
    pub kind: Kind,
    pub size: u64,
    pub mtime_ms: f64,
    pub ino: u64,
}

#[derive(Clone, Serialize)]
pub struct Entry {
    pub name: String,
    #[serde(flatten)]
    pub kind: Kind,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_gnu_and_bsd_stat() {
        for text in [
            "S81a4 12 7 1700000000 2023-11-14 22:13:20.500000000 +0000|a|b\n\n",
            "S81a4 12 7 1700000000 1700000000.500000000|a|b\n\n",
        ] {
            let record = Record::parse(text.as_bytes()).unwrap();
            let stat = record.stat().unwrap();
            assert_eq!(record.path, b"a|b\n");
            assert_eq!(
                (stat.kind.is_file, stat.size, stat.ino, stat.mtime_ms),
                (true, 12, 7, 1_700_000_000_500.0)
            );
        }
    }
}
