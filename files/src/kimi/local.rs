//! Without a target, Kimi's file tools stay its own. Only their text passes through here, for masking.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use reach_broker::masking::Masking;
use reach_broker::{Executor, Server};
use reach_transport::{Cancel, Job};
use serde_json::json;

use super::protocol::{self, Operation, Request};
use crate::error::{FileError, Result};
use crate::masked::{mask_whole_file, restore_for_file};
use crate::search::Output;
use crate::service::Reply;

/// `None` unless secrets are masked.
pub fn serve_masking(executor: &Arc<Executor>) -> Option<io::Result<Server>> {
    let (masking, executor) = (executor.masking()?.clone(), executor.clone());
    let converse = move |client: &UnixStream| {
        protocol::converse(client, |request, body, cancel| {
            answer(&executor, &masking, request, body, cancel)
        })
    };
    Some(Server::start(move |client| drop(converse(client))))
}

fn answer(
    executor: &Executor,
    masking: &Masking,
    request: &Request,
    body: &[u8],
    cancel: &Cancel,
) -> Result<Reply> {
    let path = Path::new(&request.path);
    match &request.operation {
        Operation::Read { offset, .. } => {
            if *offset == 0 {
                masking.look_before_reading(path);
            }
            Ok((json!({}), mask_whole_file(masking, &request.path, body)))
        }
        Operation::Write { .. } => Ok((json!({}), restore_for_file(executor, path, body)?)),
        Operation::Spawn { program, args, .. } => {
            masking.look_before_reading(Path::new(args.last().unwrap_or(&request.path)));
            let restore = |arg: &String| masking.vault_so_far().restore_with(arg, regex::escape);
            let argv = [Ok(program.clone())].into_iter().chain(args.iter().map(restore));
            let argv =
                argv.map(|word| word.map(Into::into)).collect::<std::result::Result<_, _>>()?;
            let ran = executor.machine().capture_until(&Job::new(argv, path), None, cancel);
            let Output { status, stdout, stderr, times } =
                ran.map_err(|error| FileError::new("EIO", error.to_string()))?.into();
            let value =
                json!({ "status": status, "stderr": executor.masked(&stderr), "times": times });
            Ok((json!({ "value": value }), masking.vault().mask(&stdout)))
        }
        _ => Ok((json!({ "local": true }), Vec::new())),
    }
}
