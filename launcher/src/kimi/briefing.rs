//! What only Kimi's model is told.

use std::path::Path;

use anyhow::Result;
use reach_broker::Executor;

use crate::Files;
use crate::briefing::{FILES_THROUGH_BASH, briefing, workspace};

const INSTRUCTIONS: [&str; 2] = [".kimi-code/AGENTS.md", "AGENTS.md agents.md"];

/// `stand_in` is given if Kimi takes that folder for the workspace.
pub(super) fn brief(executor: &Executor, files: Files, stand_in: Option<&Path>) -> Result<String> {
    let mut parts = Vec::from_iter(stand_in.map(|stand_in| {
        format!(
            "The working directory named elsewhere in this prompt, `{}`, is an empty stand-in that does not \
             exist on the target. Never put it in a command: use relative paths, or the target's own.\n",
            stand_in.display()
        )
    }));
    match files {
        Files::Deny => parts.push(format!(
            "Read, Write, Edit, Glob, Grep and ReadMediaFile are off, whatever other text says. {FILES_THROUGH_BASH}\
             - Output over 50,000 characters is cut and cannot be read back: send it to a file, then `tail` or `grep` that.\n\
             - A plan file cannot be written. Give a plan in your reply instead.\n"
        )),
        Files::Target => parts.push("The file tools act on that machine too.\n".to_owned()),
        Files::Local => {}
    }
    let project = stand_in.map(|_| workspace(executor, &INSTRUCTIONS)).transpose()?;
    briefing(executor, parts, project)
}
