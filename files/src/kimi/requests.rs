//! Answers the requests of Kimi's client.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::Ordering::SeqCst;

use reach_transport::{Cancel, Job, lock};
use serde_json::{Value, json};

use super::border::Side;
use super::host::Host;
use super::protocol::{self, Operation, Request, Tool};
use crate::cache::Cache;
use crate::error::{FileError, Result};
use crate::masked::{mask_whole_file, restore_for_file};
use crate::search::{Output, search_local_file};
use crate::service::Reply;

impl Host {
    pub fn converse(&self, client: &UnixStream) -> io::Result<()> {
        protocol::converse(client, |request, body, cancel| {
            if request.tool.as_ref().is_some_and(Tool::is_search) {
                self.files.search_turn.store(request.turn, SeqCst);
            }
            let is_a_new_call = self.files.turn.fetch_max(request.turn, SeqCst) < request.turn;
            if let Some(masking) = self.files.executor.masking().filter(|_| is_a_new_call) {
                masking.look_before_reading(
                    request.tool.as_ref().map_or("", |tool| &tool.subject).as_ref(),
                );
            }
            self.answer(request, body, cancel)
        })
    }

    fn answer(&self, request: &Request, body: &[u8], cancel: &Cancel) -> Result<Reply> {
        let path = self.files.restored(&request.path, str::to_owned)?;
        let path = &*self.files.facts().workspace.join(path).to_string_lossy().into_owned();
        let (operation, tool) = (&request.operation, request.tool.as_ref());
        if path.contains('\0') {
            return Err(FileError::new("EINVAL", "a path cannot hold a NUL byte"));
        }
        if tool.is_some() && self.settings.denies_file_tools {
            return Err(FileError::new("EACCES", "the file tools are off"));
        }
        if let (None, Operation::Read { offset: 0, count: None, .. }) = (tool, operation)
            && let Some(rewritten) = self.mcp_file_for_kimi(Path::new(path))
        {
            return Ok((json!({}), rewritten.into()));
        }
        if self.border.side(path, tool, operation.changes_files())? == Side::Local {
            if let Operation::OwnSkill { copy } = operation {
                self.files.skills.offer(copy, Path::new(path));
            }
            return Ok((json!({ "local": true }), Vec::new()));
        }
        self.files.copy_skills_named_in(path)?;
        if path.len() >= 4096 || path.split('/').any(|name| name.len() > 255) {
            return Err(FileError::new("ENAMETOOLONG", "File name too long"));
        }
        let is_search = tool.is_some_and(Tool::is_search);
        if is_search && !matches!(operation, Operation::Spawn { .. }) {
            self.files.prefetch_tree(path);
        }
        let value = match operation {
            Operation::Stat => json!(self.files.look('h', path, Cache::stat)?),
            Operation::Lstat => json!(self.files.look('h', path, Cache::lstat)?),
            Operation::Realpath => json!(self.files.real_path(path)?),
            Operation::Readdir => json!(self.files.look('l', path, Cache::listing)?),
            Operation::Describe => json!(self.files.look('m', path, Cache::described_listing)?),
            Operation::SkillRoots { folders } => json!(self.skill_roots(folders)),
            Operation::OwnSkill { .. } => Value::Null,
            Operation::Withheld { name } => json!(lock(&self.withheld_tools).insert(name.clone())),
            &Operation::Read { offset, count, viewed } => {
                let is_for = |name| tool.is_some_and(|tool| tool.name == name);
                // A picture would be damaged, and what the user views does not go to the model.
                let is_text_for_the_model = !is_for("ReadMediaFile") && (tool.is_some() || !viewed);
                let masking = self.files.executor.masking().filter(|_| is_text_for_the_model);
                if let Some((masking, count)) = masking.zip(count) {
                    return self.files.read_masked_range(masking, path, (offset, count), cancel);
                }
                let (digest, bytes) =
                    self.files.read(path, offset, count, is_for("Edit"), cancel)?;
                return Ok((
                    digest,
                    masking.map(|it| mask_whole_file(it, path, &bytes)).unwrap_or(bytes),
                ));
            }
            Operation::Write { mode, expect } => {
                let content = &restore_for_file(&self.files.executor, path.as_ref(), body)?;
                json!(self.files.write(
                    path,
                    *mode,
                    expect.as_deref(),
                    content,
                    request.conversation.as_deref()
                )?)
            }
            Operation::Mkdir { recursive } => {
                json!(self.files.make_directory(
                    path,
                    *recursive,
                    request.conversation.as_deref()
                )?)
            }
            Operation::Remove => json!(self.files.remove(path)?),
            Operation::Spawn { program, args, viewed } => {
                let Output { status, stdout, stderr, times } = match &**program {
                    "rg" => self.ripgrep(args, path, tool, cancel)?,
                    "fd" => self.files.complete(args, cancel)?,
                    _ => {
                        let argv = [program].into_iter().chain(args).map(Into::into).collect();
                        self.files.capture(&Job::new(argv, path), None, cancel)?.into()
                    }
                };
                let stderr = self.files.executor.masked(&stderr);
                let value = json!({ "status": status, "stderr": stderr, "times": times });
                let stdout =
                    if *viewed && tool.is_none() { stdout } else { self.files.masked(stdout) };
                return Ok((json!({ "value": value }), stdout));
            }
        };
        Ok((json!({ "value": value }), Vec::new()))
    }

    fn ripgrep(
        &self,
        args: &[String],
        cwd: &str,
        tool: Option<&Tool>,
        cancel: &Cancel,
    ) -> Result<Output> {
        if args == ["--version"] {
            // The browser's searches are not ones that reach can stand in for, and it has its own way.
            let is_missing = tool.is_none() && !self.files.has_ripgrep.load(SeqCst);
            let stdout = b"ripgrep, through reach\n".into();
            return Ok(Output { status: is_missing.into(), stdout, ..Output::default() });
        }
        if tool.is_none() {
            return self.files.ripgrep_as_it_is(args, cwd, cancel);
        }
        let root = self.files.search_root(args, cwd)?;
        match self.border.side(&root.to_string_lossy(), tool, false)? {
            Side::Local => Ok(search_local_file(args, &root)),
            Side::Target => self.files.ripgrep(args, cwd, cancel),
        }
    }
}
