//! The `fs/` methods of the exec-server protocol.

use std::collections::{HashSet, VecDeque};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use reach_broker::boundary::Sandbox;
use reach_files::{FileError, FileSystem};
use reach_transport::Cancel;
use serde::Deserialize;
use serde_json::{Value, json};

use super::paths::{Paths, Uri, uri};
use crate::rpc::{self, Fault};

const NOT_FOUND: i32 = -32004;

impl From<FileError> for Fault {
    fn from(error: FileError) -> Self {
        match error.code {
            "ENOENT" | "ENOTDIR" => Self { code: NOT_FOUND, message: error.to_string() },
            _ => Self::failed(error),
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    path: Uri,
    data_base64: Option<String>,
    recursive: Option<bool>,
    force: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Walk {
    max_depth: usize,
    max_directories: usize,
    max_entries: usize,
    follow_directory_symlinks: bool,
    #[serde(default)]
    prune_hidden_directories: bool,
}

pub(super) struct Files<'a> {
    pub system: &'a FileSystem,
    pub paths: &'a Paths,
    pub sandbox: Option<Sandbox>,
}

impl Files<'_> {
    pub fn answer(&self, method: &str, params: &Value) -> Result<Value, Fault> {
        if method == "fs/getMetadataBatch" {
            return Ok(self.batch(&rpc::parse::<Vec<Uri>>(&params["paths"])?));
        }
        let request = || rpc::parse::<Request>(params);
        let path = || Ok::<_, Fault>(self.paths.on_the_target(&request()?.path));
        Ok(match method {
            "fs/getMetadata" => self.metadata(&request()?.path)?,
            "fs/canonicalize" => {
                json!({ "path": uri(&self.paths.mirror.local(&self.system.real_path(&path()?)?)) })
            }
            "fs/readFile" => {
                json!({ "dataBase64": BASE64_STANDARD.encode(self.system.read(&path()?, &Cancel::default())?.0) })
            }
            "fs/readDirectory" => {
                let entry = |it: reach_files::Entry| json!({ "fileName": it.name, "isDirectory": it.kind.is_directory, "isFile": it.kind.is_file });
                json!({ "entries": Vec::from_iter(self.system.list(&path()?)?.into_iter().map(entry)) })
            }
            "fs/walk" => self.walk(request()?.path, &rpc::parse(&params["options"])?)?,
            "fs/writeFile" | "fs/createDirectory" | "fs/remove" => {
                self.change(method, &request()?).map(|()| json!({}))?
            }
            other => return Err(Fault::unknown(other)),
        })
    }

    fn metadata(&self, path: &Uri) -> Result<Value, Fault> {
        if self.paths.is_a_look_above_the_root(path) {
            return Err(FileError::new("ENOENT", "").into());
        }
        let stat = self.system.stat(&self.paths.on_the_target(path))?;
        Ok(json!({
            "isDirectory": stat.kind.is_directory,
            "isFile": stat.kind.is_file,
            "isSymlink": stat.kind.is_symbolic_link,
            "size": stat.size,
            "createdAtMs": 0,
            "modifiedAtMs": stat.mtime_ms as i64,
        }))
    }

    fn batch(&self, paths: &[Uri]) -> Value {
        let real = paths.iter().filter(|it| !self.paths.is_a_look_above_the_root(it));
        self.system.prefetch(&Vec::from_iter(real.map(|it| self.paths.on_the_target(it))));
        let result = |path| match self.metadata(path) {
            Ok(metadata) => json!({ "Ok": metadata }),
            Err(Fault { code, message }) => json!({ "Err": { "code": code, "message": message } }),
        };
        json!({ "results": Vec::from_iter(paths.iter().map(result)) })
    }

    fn change(&self, method: &str, request: &Request) -> Result<(), Fault> {
        let (path, recursive) =
            (self.paths.on_the_target(&request.path), request.recursive.unwrap_or(true));
        if let Some(sandbox) = &self.sandbox {
            let real = self.system.destination(&path)?;
            let holds_a_closed_one =
                method == "fs/remove" && sandbox.read_only.iter().any(|it| it.starts_with(&real));
            if !sandbox.admits(&real) || holds_a_closed_one {
                return Err(Fault::refused(format!(
                    "{}: Permission denied by Codex's sandbox",
                    path.display()
                )));
            }
        }
        match (method, &request.data_base64) {
            ("fs/writeFile", Some(data)) => self.system.write(
                &path,
                &BASE64_STANDARD.decode(data).map_err(Fault::refused)?,
                None,
            )?,
            ("fs/writeFile", None) => return Err(Fault::refused("the request has no content")),
            ("fs/createDirectory", _) => self.system.make_directory(&path, recursive)?,
            _ => match self.system.stat(&path) {
                Ok(stat)
                    if stat.kind.is_directory
                        && !recursive
                        && !self.system.list(&path)?.is_empty() =>
                {
                    return Err(Fault::failed("Directory not empty"));
                }
                Err(error) if request.force == Some(false) => return Err(error.into()),
                _ => self.system.remove(&path)?,
            },
        }
        Ok(())
    }

    fn walk(&self, root: Uri, options: &Walk) -> Result<Value, Fault> {
        let on_the_target = |path: &Path| self.paths.on_the_target(&Uri(path.to_owned()));
        let (mut entries, mut errors, mut seen) =
            (Vec::new(), Vec::new(), HashSet::<PathBuf>::new());
        self.system.list(&on_the_target(&root.0))?;
        let mut folders = VecDeque::from([(root.0, 0)]);
        while seen.len() < options.max_directories && entries.len() < options.max_entries {
            let Some((folder, depth)) = folders.pop_front() else { break };
            let there = on_the_target(&folder);
            let listing = self.system.list(&there).unwrap_or_else(|error| {
                errors.push(json!({ "path": uri(&folder), "message": error.to_string() }));
                Vec::new()
            });
            if !seen.insert(self.system.real_path(&there).unwrap_or(there)) {
                continue;
            }
            for entry in listing {
                let path = folder.join(&entry.name);
                let follows = entry.kind.is_symbolic_link && options.follow_directory_symlinks;
                let is_folder = entry.kind.is_directory
                    || follows
                        && self
                            .system
                            .stat(&on_the_target(&path))
                            .is_ok_and(|it| it.kind.is_directory);
                if is_folder || entry.kind.is_file {
                    entries.push(json!({ "path": uri(&path), "kind": if is_folder { "directory" } else { "file" } }));
                }
                if is_folder
                    && depth < options.max_depth
                    && !(options.prune_hidden_directories && entry.name.starts_with('.'))
                {
                    folders.push_back((path, depth + 1));
                }
            }
        }
        Ok(json!({ "entries": entries, "errors": errors, "truncated": !folders.is_empty() }))
    }
}
