//! Writes changes as a patch that `git apply` takes in both directions, or as a count for each file.

use std::io::Write;
use std::time::{Duration, Instant};

use bstr::{BString, ByteSlice};
use similar::{ChangeTag, TextDiff};

const WIDEST_BAR: usize = 40;
const NO_BLOB: &str = "0000000000000000000000000000000000000000";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Version {
    /// From the workspace.
    pub name: BString,
    /// As git writes it.
    pub mode: &'static str,
    pub content: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Pair {
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// Joins a file that went with one of the same content that came, and splits a change of type.
pub fn tidy(pairs: Vec<Pair>) -> Vec<Pair> {
    let is_link = |version: &Option<Version>| version.as_ref().map(|it| it.mode == "120000");
    let mut tidied: Vec<Pair> = Vec::new();
    for pair in pairs.into_iter().filter(|pair| pair.before != pair.after) {
        match (is_link(&pair.before), is_link(&pair.after)) {
            (Some(one), Some(other)) if one != other => tidied.extend([
                Pair { before: pair.before, after: None },
                Pair { before: None, after: pair.after },
            ]),
            _ => tidied.push(pair),
        }
    }
    let key = |version: &Version| {
        (sha1_smol::Sha1::from(&version.content).digest().bytes(), version.mode)
    };
    let went = tidied.iter().enumerate().filter(|(_, pair)| pair.after.is_none());
    let mut went: std::collections::HashMap<_, _> = went
        .filter_map(|(at, pair)| {
            Some((key(pair.before.as_ref().filter(|it| !it.content.is_empty())?), at))
        })
        .collect();
    for at in 0..tidied.len() {
        let came = tidied[at].after.as_ref().filter(|_| tidied[at].before.is_none());
        if let Some(source) = came.and_then(|version| went.remove(&key(version))) {
            tidied[at].before = tidied[source].before.take();
        }
    }
    tidied.retain(|pair| pair.before != pair.after);
    tidied
}

impl Pair {
    fn contents(&self) -> [&[u8]; 2] {
        [&self.before, &self.after]
            .map(|version| version.as_ref().map_or(&[][..], |it| &it.content))
    }

    fn names(&self) -> [&[u8]; 2] {
        [self.before.as_ref().or(self.after.as_ref()), self.after.as_ref().or(self.before.as_ref())]
            .map(|it| it.map_or(&[][..], |it| &it.name))
    }

    fn is_binary(&self) -> bool {
        self.contents().iter().any(|content| content[..content.len().min(8000)].contains(&0))
    }

    /// Only a newline ends a line, as for git.
    fn with_diff<T>(&self, read: impl for<'a> FnOnce(&'a TextDiff<'a, 'a, 'a, [u8]>) -> T) -> T {
        let [before, after] =
            self.contents().map(|content| content.lines_with_terminator().collect::<Vec<_>>());
        read(
            &TextDiff::configure()
                .deadline(Instant::now() + Duration::from_secs(2))
                .diff_slices(&before, &after),
        )
    }

    pub fn write_patch(&self, patch: &mut Vec<u8>) -> std::io::Result<()> {
        let ([old_name, new_name], [old, new]) = (self.names(), self.contents());
        let [from, to] = [quoted("a/", old_name), quoted("b/", new_name)];
        writeln!(patch, "diff --git {from} {to}")?;
        match (&self.before, &self.after) {
            (None, Some(after)) => writeln!(patch, "new file mode {}", after.mode)?,
            (Some(before), None) => writeln!(patch, "deleted file mode {}", before.mode)?,
            (Some(before), Some(after)) if before.mode != after.mode => {
                writeln!(patch, "old mode {}\nnew mode {}", before.mode, after.mode)?
            }
            _ => {}
        }
        if old_name != new_name {
            return writeln!(
                patch,
                "similarity index 100%\nrename from {}\nrename to {}",
                quoted("", old_name),
                quoted("", new_name)
            );
        }
        if old == new {
            return Ok(());
        }
        let [old_blob, new_blob] = [&self.before, &self.after]
            .map(|it| it.as_ref().map_or(NO_BLOB.into(), |it| blob(&it.content)));
        let mode = self
            .before
            .as_ref()
            .zip(self.after.as_ref())
            .filter(|(one, other)| one.mode == other.mode);
        writeln!(
            patch,
            "index {old_blob}..{new_blob}{}",
            mode.map(|(it, _)| format!(" {}", it.mode)).unwrap_or_default()
        )?;
        if self.is_binary() {
            writeln!(patch, "GIT binary patch")?;
            return [new, old].into_iter().try_for_each(|content| write_literal(content, patch));
        }
        for (sign, name, version) in [("---", from, &self.before), ("+++", to, &self.after)] {
            let end = if name.contains(' ') && !name.starts_with('"') { "\t" } else { "" };
            writeln!(
                patch,
                "{sign} {}",
                if version.is_some() { name + end } else { "/dev/null".into() }
            )?;
        }
        self.with_diff(|diff| {
            for hunk in diff.unified_diff().iter_hunks() {
                writeln!(patch, "{}", hunk.header())?;
                for change in hunk.iter_changes() {
                    write!(patch, "{}", change.tag())?;
                    patch.extend(change.value());
                    patch.extend(if change.value().ends_with(b"\n") {
                        &b""[..]
                    } else {
                        b"\n\\ No newline at end of file\n"
                    });
                }
            }
            Ok(())
        })
    }
}

pub fn stat(pairs: &[Pair]) -> String {
    let count = |pair: &Pair, tag| {
        if pair.is_binary() {
            0
        } else {
            pair.with_diff(|diff| diff.iter_all_changes().filter(|it| it.tag() == tag).count())
        }
    };
    let name = |[old, new]: [&[u8]; 2]| {
        if old == new {
            quoted("", old)
        } else {
            format!("{} => {}", quoted("", old), quoted("", new))
        }
    };
    let rows: Vec<_> = pairs
        .iter()
        .map(|pair| {
            (
                pair,
                name(pair.names()),
                count(pair, ChangeTag::Insert),
                count(pair, ChangeTag::Delete),
            )
        })
        .collect();
    let width = rows.iter().map(|row| row.1.len()).max().unwrap_or(0);
    let most = rows.iter().map(|row| row.2 + row.3).max().unwrap_or(0);
    let bar =
        |sign: &str, lines: usize| sign.repeat((lines * WIDEST_BAR).div_ceil(most.max(WIDEST_BAR)));
    let mut text = String::new();
    for (pair, name, added, removed) in &rows {
        let [old, new] = pair.contents().map(<[u8]>::len);
        let lines = format!(
            "{:>1$} {2}{3}",
            added + removed,
            most.to_string().len(),
            bar("+", *added),
            bar("-", *removed)
        );
        text += &format!(
            " {name:width$} | {}\n",
            if pair.is_binary() {
                format!("Bin {old} -> {new} bytes")
            } else {
                lines.trim_end().into()
            }
        );
    }
    let counted = |count: usize, noun: &str, end: &str| {
        (count > 0).then(|| format!("{count} {noun}{}{end}", if count == 1 { "" } else { "s" }))
    };
    let totals = [
        counted(rows.len(), "file", " changed"),
        counted(rows.iter().map(|row| row.2).sum(), "insertion", "(+)"),
        counted(rows.iter().map(|row| row.3).sum(), "deletion", "(-)"),
    ];
    if rows.is_empty() {
        text
    } else {
        text + &format!(" {}\n", totals.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }
}

fn blob(content: &[u8]) -> String {
    let mut hash = sha1_smol::Sha1::from(format!("blob {}\0", content.len()));
    hash.update(content);
    hash.digest().to_string()
}

/// As git quotes a name.
fn quoted(prefix: &str, name: &[u8]) -> String {
    let spell = |&byte: &u8| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=b'~' => char::from(byte).into(),
        _ => format!("\\{byte:03o}"),
    };
    let spelled: String = name.iter().map(spell).collect();
    if spelled.len() == name.len() {
        format!("{prefix}{spelled}")
    } else {
        format!("\"{prefix}{spelled}\"")
    }
}

/// Compressed, in lines of git's base 85 that each start with their length as a letter.
fn write_literal(content: &[u8], patch: &mut Vec<u8>) -> std::io::Result<()> {
    const DIGITS: &[u8] =
        b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz!#$%&()*+-;<=>?@^_`{|}~";
    let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content)?;
    writeln!(patch, "literal {}", content.len())?;
    for line in encoder.finish()?.chunks(52) {
        patch.push(DIGITS[9 + line.len()]);
        for group in line.chunks(4) {
            let number =
                u32::from_be_bytes(std::array::from_fn(|at| group.get(at).copied().unwrap_or(0)));
            patch.extend(
                [4, 3, 2, 1, 0].map(|power| DIGITS[(number / 85u32.pow(power) % 85) as usize]),
            );
        }
        patch.push(b'\n');
    }
    writeln!(patch)
}
