//! The MCP server that stands in for Claude Code's file tools.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bstr::ByteSlice;
use reach_base::paths::normalize;
use reach_broker::Outcome;
use reach_files::{FileSystem, picture_type};
use reach_shim::Mirror;
use reach_transport::{Cancel, Streams};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Conversations;
use super::permissions::Permissions;
use crate::rpc::{self, Fault, Message, Peer};

pub(super) const KEY: &str = "tools";
/// Claude Code would save a longer answer in a file.
const MOST_TEXT: usize = 40_000;
const LONGEST_LINE: usize = 2_000;

pub(super) struct Tools {
    /// Without it, only saved output can be read.
    pub files: Option<FileSystem>,
    pub permissions: Permissions,
    pub mirror: Mirror,
    pub conversations: Conversations,
    pub workspace: PathBuf,
}

#[derive(Deserialize)]
#[serde(tag = "name", content = "arguments", rename_all = "lowercase")]
enum Call {
    Output(Excerpt),
    Read(Excerpt),
    Edit {
        path: PathBuf,
        old_string: String,
        new_string: String,
        #[serde(default)]
        replace_all: bool,
    },
    Write {
        path: PathBuf,
        content: String,
    },
    Search {
        pattern: String,
        #[serde(default)]
        path: PathBuf,
        glob: Option<String>,
        #[serde(default)]
        ignore_case: bool,
    },
    List {
        #[serde(default)]
        path: PathBuf,
        glob: Option<String>,
    },
}

#[derive(Deserialize)]
struct Excerpt {
    path: PathBuf,
    offset: Option<usize>,
    limit: Option<usize>,
}

impl Excerpt {
    fn of(&self, content: impl BufRead) -> Value {
        let lines = (1..).zip(content.split(b'\n').map_while(Result::ok));
        let lines = lines
            .skip(self.offset.unwrap_or(1).saturating_sub(1))
            .take(self.limit.unwrap_or(usize::MAX));
        text(lines.map(|(number, line)| {
            format!("{number}\t{}", line.trim_end_with(|it| it == '\r').as_bstr())
        }))
    }
}

fn text(lines: impl IntoIterator<Item = String>) -> Value {
    let mut text = String::new();
    for line in lines {
        if text.len() > MOST_TEXT {
            text += "(There is more. Ask for the rest, or for less.)";
            break;
        }
        let end = line.char_indices().nth(LONGEST_LINE).map_or(line.len(), |(at, _)| at);
        text += &format!(
            "{}{}\n",
            &line[..end],
            if end < line.len() { " (the line is cut here)" } else { "" }
        );
    }
    json!({ "type": "text", "text": if text.is_empty() { "(Nothing.)" } else { &text } })
}

impl Tools {
    pub fn serve(&self, streams: Streams, cancel: &Cancel) -> Outcome {
        let peer = Peer::new(streams);
        while let Some(Message { id, method, params }) = peer.receive() {
            if id.is_some() {
                peer.reply(id, self.answer(&method, &params, cancel));
            }
        }
        Outcome::new(0, String::new())
    }

    fn answer(&self, method: &str, params: &Value, cancel: &Cancel) -> Result<Value, Fault> {
        Ok(match method {
            "initialize" => json!({
                "protocolVersion": "2025-06-18",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "reach", "version": env!("CARGO_PKG_VERSION") },
            }),
            "ping" => json!({}),
            "tools/list" => {
                let mut tools: Vec<Value> =
                    serde_json::from_str(include_str!("tools.json")).map_err(Fault::failed)?;
                tools.retain(|tool| self.files.is_some() || tool["name"] == "output");
                json!({ "tools": tools })
            }
            "tools/call" => match self.call(rpc::parse(params)?, cancel) {
                Ok(content) => json!({ "content": [content] }),
                Err(error) => json!({ "content": [text([format!("{error:#}")])], "isError": true }),
            },
            other => return Err(Fault::unknown(other)),
        })
    }

    fn call(&self, call: Call, cancel: &Cancel) -> Result<Value> {
        match call {
            Call::Output(excerpt) => self.saved_output(&excerpt),
            Call::Read(excerpt) if self.conversations.hold(&excerpt.path) => {
                self.saved_output(&excerpt)
            }
            Call::Read(excerpt) => {
                let (files, path) = self.open(&excerpt.path, false)?;
                let (content, _) = files.read(&path, cancel)?;
                Ok(match picture_type(&content) {
                    Some(kind) => {
                        json!({ "type": "image", "mimeType": kind, "data": BASE64_STANDARD.encode(content) })
                    }
                    None if content.contains(&0) => bail!("this is not a text file"),
                    None => excerpt.of(&content[..]),
                })
            }
            Call::Edit { path, old_string, new_string, replace_all } => {
                let (files, path) = self.open(&path, true)?;
                let (content, version) = files.read(&path, cancel)?;
                files.write(
                    &path,
                    &edited(&content, &old_string, &new_string, replace_all)?,
                    Some(&version),
                )?;
                Ok(text(["Edited.".to_owned()]))
            }
            Call::Write { path, content } => {
                let (files, path) = self.open(&path, true)?;
                if let Some(parent) = path.parent().filter(|parent| files.stat(parent).is_err()) {
                    files.make_directory(parent, true)?;
                }
                files.write(&path, content.as_bytes(), None)?;
                Ok(text(["Written.".to_owned()]))
            }
            Call::Search { pattern, path, glob, ignore_case } => {
                let case = if ignore_case { &["-i"][..] } else { &[] };
                self.search(
                    &[case, &["--with-filename", "-n", "--", &pattern]].concat(),
                    glob,
                    &path,
                    cancel,
                )
            }
            Call::List { path, glob: glob @ Some(_) } => {
                self.search(&["--files"], glob, &path, cancel)
            }
            Call::List { path, .. } => {
                let (files, path) = self.open(&path, false)?;
                let named =
                    |it: reach_files::Entry| it.name + if it.kind.is_directory { "/" } else { "" };
                Ok(text(files.list(&path)?.into_iter().map(named)))
            }
        }
    }

    fn open(&self, given: &Path, changes_it: bool) -> Result<(&FileSystem, PathBuf)> {
        let files = self.files.as_ref().context("the file tools are off")?;
        files.look_afresh();
        let path = self.mirror.on_the_target(&self.workspace.join(given));
        let is_denied = |path: &Path| self.permissions.deny(path, changes_it);
        let is_denied = is_denied(&normalize(&path)) || is_denied(&files.destination(&path)?);
        ensure!(!is_denied, "a permission rule of the user's denies this");
        Ok((files, path))
    }

    fn search(
        &self,
        options: &[&str],
        glob: Option<String>,
        path: &Path,
        cancel: &Cancel,
    ) -> Result<Value> {
        let (files, path) = self.open(path, false)?;
        let globs =
            glob.iter().map(String::as_str).chain(["!.git"]).flat_map(|glob| ["--glob", glob]);
        let words = ["--hidden", "--null"].into_iter().chain(globs).chain(options.iter().copied());
        let found = files.search(&Vec::from_iter(words.map(str::to_owned)), &path, cancel)?;
        let end = if options == ["--files"] { 0 } else { b'\n' };
        Ok(text(found.split(|byte| *byte == end).filter(|it| !it.is_empty()).filter_map(
            |record| {
                let record = record.to_str_lossy();
                let (name, rest) = record.split_once('\0').unwrap_or((&record, ""));
                let path = self.workspace.join(name);
                let name = path.strip_prefix(&self.workspace).unwrap_or(&path).display();
                (!self.permissions.deny(&path, false))
                    .then(|| format!("{name}{}{rest}", if rest.is_empty() { "" } else { ":" }))
            },
        )))
    }

    /// The only files of this machine that the model can see.
    fn saved_output(&self, excerpt: &Excerpt) -> Result<Value> {
        let is_output = |path: &PathBuf| {
            let is_in = |name| path.parent().is_some_and(|parent| parent.ends_with(name));
            self.conversations.hold(path)
                && ["tool-results", "tasks", "subagents"].into_iter().any(is_in)
        };
        let path = excerpt.path.canonicalize().ok().filter(is_output);
        Ok(excerpt.of(BufReader::new(fs_err::File::open(
            path.context("this is no file of saved output")?,
        )?)))
    }
}

/// The model sees lines without their CR, so its text gets the file's own line ends.
fn edited(content: &[u8], old: &str, new: &str, replaces_all: bool) -> Result<Vec<u8>> {
    ensure!(!old.is_empty(), "old_string is empty");
    let has_crlf =
        content.contains_str("\r\n") && !(old.contains('\n') && content.contains_str(old));
    let [old, new] = [old, new].map(|it| {
        if has_crlf { it.replace("\r\n", "\n").replace('\n', "\r\n") } else { it.to_owned() }
    });
    match content.find_iter(&old).count() {
        0 => bail!("old_string is not in the file"),
        count @ 2.. if !replaces_all => {
            bail!("old_string occurs {count} times: give more of it, or set replace_all")
        }
        _ => Ok(content.replace(old, new)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_every_other_byte() {
        assert_eq!(edited(b"\xff a\r\nb\r\n", "a\nb", "c\nd", false).unwrap(), b"\xff c\r\nd\r\n");
        assert_eq!(edited(b"a a", "a", "b", true).unwrap(), b"b b");
        for (old, problem) in [("a", "2 times"), ("x", "not in"), ("", "empty")] {
            assert!(edited(b"a a", old, "b", false).unwrap_err().to_string().contains(problem));
        }
    }
}
