//! Reads the sandbox that Codex asks for. Whatever is not understood is refused.

use std::path::PathBuf;

use reach_broker::boundary::Sandbox;
use reach_transport::Facts;
use serde::Deserialize;
use serde_json::Value;

use super::paths::{Paths, Uri};
use crate::rpc::Fault;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request {
    permissions: Permissions,
    #[serde(default)]
    workspace_roots: Vec<Uri>,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Permissions {
    Managed { file_system: FileSystem, network: Network },
    Disabled,
    External,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Network {
    Restricted,
    Enabled,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum FileSystem {
    Restricted { entries: Vec<Entry> },
    Unrestricted,
}

#[derive(Deserialize)]
struct Entry {
    path: Place,
    access: Access,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Access {
    Read,
    Write,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Place {
    Path { path: String },
    Special { value: Special },
}

#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Special {
    Root,
    ProjectRoots { subpath: Option<PathBuf> },
    SlashTmp,
    Tmpdir,
}

pub(super) fn cannot_hold(reason: impl std::fmt::Display) -> Fault {
    Fault::refused(format!(
        "nothing was done, since the sandbox that Codex asks for cannot be held on the target: {reason}. \
         The operator can start Codex with `--sandbox danger-full-access`, which leaves reach's own guard on"
    ))
}

/// `None` if Codex asks for no limit.
pub(super) fn read(
    request: &Value,
    paths: &Paths,
    facts: &Facts,
) -> Result<Option<Sandbox>, Fault> {
    let Some(Request {
        permissions: Permissions::Managed { file_system, network },
        workspace_roots,
    }) = Option::deserialize(request).map_err(cannot_hold)?
    else {
        return Ok(None);
    };
    let mut sandbox = Sandbox { has_network: network == Network::Enabled, ..Sandbox::default() };
    let FileSystem::Restricted { entries } = file_system else {
        return Ok(
            (!sandbox.has_network).then(|| Sandbox { writable: vec!["/".into()], ..sandbox })
        );
    };
    for Entry { path, access } in entries {
        let places = match path {
            Place::Path { path } => {
                vec![paths.on_the_target(&Uri::try_from(path.clone()).unwrap_or(Uri(path.into())))]
            }
            Place::Special { value: Special::Root } => vec!["/".into()],
            Place::Special { value: Special::SlashTmp } => vec!["/tmp".into()],
            Place::Special { value: Special::Tmpdir } => Vec::from_iter(facts.tmpdir.clone()),
            Place::Special { value: Special::ProjectRoots { subpath } } => {
                let below = |root| {
                    paths
                        .on_the_target(root)
                        .components()
                        .chain(subpath.iter().flat_map(|it| it.components()))
                        .collect()
                };
                workspace_roots.iter().map(below).collect()
            }
        };
        if access == Access::Write { &mut sandbox.writable } else { &mut sandbox.read_only }
            .extend(places);
    }
    if !sandbox.read_only.iter().chain(&sandbox.writable).any(|it| it.parent().is_none()) {
        return Err(cannot_hold("reach cannot limit what a command reads"));
    }
    // The longer path counts.
    let writable = &sandbox.writable;
    sandbox.read_only.retain(|path| {
        writable.iter().any(|open| path.starts_with(open)) && !writable.contains(path)
    });
    Ok(Some(sandbox))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn of(entries: &[(Value, &str)]) -> Result<Option<Sandbox>, Fault> {
        let entry = |(value, access): &(Value, &str)| json!({ "path": { "type": "special", "value": value }, "access": access });
        let file_system =
            json!({ "type": "restricted", "entries": Vec::from_iter(entries.iter().map(entry)) });
        let permissions =
            json!({ "type": "managed", "file_system": file_system, "network": "restricted" });
        let paths = Paths { mirror: reach_shim::Mirror { root: "/m".into() }, skills: Vec::new() };
        read(
            &json!({ "permissions": permissions, "workspaceRoots": ["file:///m/srv/a%20b"] }),
            &paths,
            &Facts::default(),
        )
    }

    #[test]
    fn a_sandbox_is_held_whole_or_refused() {
        let (root, project) =
            ((json!({ "kind": "root" }), "read"), json!({ "kind": "project_roots" }));
        let git = (json!({ "kind": "project_roots", "subpath": ".git" }), "read");
        let expected = Sandbox {
            writable: vec!["/srv/a b".into()],
            read_only: vec!["/srv/a b/.git".into()],
            has_network: false,
        };
        assert_eq!(of(&[root.clone(), (project.clone(), "write"), git]).unwrap(), Some(expected));
        assert!(of(&[(project.clone(), "write")]).is_err());
        assert!(of(&[root.clone(), (project, "deny")]).is_err());
        assert!(of(&[root, (json!({ "kind": "new" }), "write")]).is_err());
    }
}
