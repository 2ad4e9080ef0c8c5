//! Every path that the operator has allowed, for each workspace.
//!
//! `undo` writes only where the guard's rules apply, since the trash itself lies on the target and
//! could name any path. This record spares the operator repeating `--allow-path` for it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use reach_broker::store;
use reach_launcher::Layout;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
struct Record {
    workspaces: BTreeMap<String, BTreeSet<PathBuf>>,
}

fn path(layout: &Layout) -> PathBuf {
    layout.reach_home.join("allowed-paths.json")
}

pub fn remember(layout: &Layout, workspace: &str, allowed: &[PathBuf]) -> Result<()> {
    if allowed.is_empty() {
        return Ok(());
    }
    let _turn = store::lock(&path(layout).with_extension("lock"))?;
    let mut record: Record = store::load(&path(layout))?.unwrap_or_default();
    record.workspaces.entry(workspace.to_owned()).or_default().extend(allowed.iter().cloned());
    store::save(&path(layout), &record)
}

pub fn recall(layout: &Layout, workspace: &str) -> Result<BTreeSet<PathBuf>> {
    let mut record: Record = store::load(&path(layout))?.unwrap_or_default();
    Ok(record.workspaces.remove(workspace).unwrap_or_default())
}
