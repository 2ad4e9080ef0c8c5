//! What changes in a message on its way between the editor and Kimi.

use std::path::{Path, PathBuf};

use reach_base::paths::normalize;
use reach_base::text::one_line;
use serde_json::{Value, json};
use url::Url;

const INVALID_PARAMS: i32 = -32602;

pub(super) enum Delivery {
    ToKimi(Value),
    ToEditor(Value),
}

pub(super) struct Translation {
    host: String,
    workspace: PathBuf,
    /// The folder of the editor's first session.
    editors_folder: Option<PathBuf>,
}

fn items<'a>(value: &'a mut Value, pointer: &str) -> impl Iterator<Item = &'a mut Value> {
    value.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
}

fn rebase(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(normalize(&to.join(normalize(path).strip_prefix(from).ok()?)))
}

fn note(text: &str) {
    eprintln!("reach: {}", one_line(text));
}

impl Translation {
    pub fn new(host: String, workspace: &Path) -> Self {
        Self { host, workspace: workspace.to_owned(), editors_folder: None }
    }

    fn on_target(&self, path: &Path) -> Option<PathBuf> {
        rebase(path, self.editors_folder.as_ref()?, &self.workspace)
    }

    fn in_editor(&self, path: &Value) -> Option<Value> {
        let path = self.workspace.join(path.as_str()?);
        Some(
            rebase(&path, &self.workspace, self.editors_folder.as_ref()?)?.to_string_lossy().into(),
        )
    }

    pub fn inward(&mut self, mut message: Value) -> Delivery {
        let Some(params) = message.get_mut("params").filter(|params| params.is_object()) else {
            return Delivery::ToKimi(message);
        };
        if let Err(problem) = self.enter_folder(params) {
            let error = json!({ "code": INVALID_PARAMS, "message": problem });
            return Delivery::ToEditor(
                json!({ "jsonrpc": "2.0", "id": message["id"], "error": error }),
            );
        }
        if let Some(Value::Object(capabilities)) = params.get_mut("clientCapabilities") {
            capabilities.retain(|name, _| name != "fs" && name != "terminal");
        }
        if let Some(Value::Array(servers)) = params.get_mut("mcpServers") {
            for name in servers.drain(..).map(|server| server["name"].clone()) {
                note(&format!(
                    "the editor's MCP server {name} is not loaded, since it would act on this machine; your own mcp.json may have it"
                ));
            }
        }
        if let Some(Value::Array(folders)) = params.get_mut("additionalDirectories") {
            *folders = folders.iter().filter_map(|folder| self.added_folder(folder)).collect();
        }
        items(params, "/prompt").for_each(|block| self.map_prompt_block(block));
        Delivery::ToKimi(message)
    }

    fn enter_folder(&mut self, params: &mut Value) -> Result<(), String> {
        let Some(cwd) = params["cwd"].as_str().map(|cwd| normalize(cwd.as_ref())) else {
            return Ok(());
        };
        let folder = self.editors_folder.get_or_insert_with(|| cwd.clone());
        if *folder != cwd {
            return Err(format!(
                "{} already stands for {}:{}; start another reach for {}",
                folder.display(),
                self.host,
                self.workspace.display(),
                cwd.display()
            ));
        }
        params["cwd"] = self.workspace.to_string_lossy().into();
        Ok(())
    }

    fn added_folder(&self, folder: &Value) -> Option<Value> {
        let mapped = self.on_target(folder.as_str()?.as_ref());
        if mapped.is_none() {
            note(&format!(
                "the editor's folder {folder} is left out, since it has no place on the target"
            ));
        }
        Some(mapped?.to_string_lossy().into())
    }

    fn map_prompt_block(&self, block: &mut Value) {
        let is_link = block["type"] == "resource_link";
        let Some(uri) = block.pointer_mut(if is_link { "/uri" } else { "/resource/uri" }) else {
            return;
        };
        let url = uri.as_str().and_then(|uri| Url::parse(uri).ok());
        let Some(url) = url.filter(|url| url.scheme() == "file") else { return };
        let path = url.to_file_path().ok().and_then(|path| self.on_target(&path));
        match path.and_then(|path| Url::from_file_path(path).ok()) {
            // The query or the fragment may name lines.
            Some(mapped) => *uri = format!("{mapped}{}", &url[url::Position::AfterPath..]).into(),
            None if is_link => {
                let text =
                    format!("({url} is on the editor's machine, where your tools do not reach)");
                *block = json!({ "type": "text", "text": text });
            }
            None => *uri = format!("editor:{}", url.path()).into(),
        }
    }

    pub fn outward(&self, message: &mut Value) {
        for place in ["/params/update", "/params/toolCall"] {
            message.pointer_mut(place).into_iter().for_each(|call| self.map_tool_call(call));
        }
        for cwd in items(message, "/result/sessions").filter_map(|session| session.get_mut("cwd")) {
            *cwd = self.in_editor(cwd).unwrap_or_else(|| cwd.clone());
        }
        items(message, "/result/authMethods").for_each(log_in_through_reach);
    }

    /// Outside the workspace, the editor would open a file of its own machine.
    fn map_tool_call(&self, call: &mut Value) {
        if let Some(Value::Array(locations)) = call.get_mut("locations") {
            locations.retain_mut(|location| {
                self.in_editor(&location["path"]).map(|path| location["path"] = path).is_some()
            });
        }
        let diffs = items(call, "/content").filter(|content| content["type"] == "diff");
        for path in diffs.filter_map(|diff| diff.get_mut("path")) {
            let elsewhere = format!("{}:{}", self.host, path.as_str().unwrap_or_default());
            *path = self.in_editor(path).unwrap_or(elsewhere.into());
        }
    }
}

/// Kimi names its own bundle and the managed home. reach would take that home for the user's.
fn log_in_through_reach(method: &mut Value) {
    for place in ["/env", "/_meta/terminal-auth/env"] {
        method.pointer_mut(place).into_iter().for_each(|env| *env = json!({}));
    }
    let terminal = method.pointer_mut("/_meta/terminal-auth").filter(|it| it.is_object());
    if let (Some(terminal), Ok(reach)) = (terminal, std::env::current_exe()) {
        terminal["command"] = reach.to_string_lossy().into();
        terminal["args"] = json!(["kimi", "login"]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_outside_the_folder_never_passes_for_one_of_the_other_machine() {
        let mut translation = Translation::new("box".into(), "/srv/app".as_ref());
        let mut inward = |params| match translation.inward(json!({ "id": 1, "params": params })) {
            Delivery::ToKimi(message) => message["params"].clone(),
            Delivery::ToEditor(answer) => answer["error"]["code"].clone(),
        };
        assert_eq!(
            inward(json!({ "cwd": "/my app/", "additionalDirectories": ["/my app/lib", "/etc"] })),
            json!({ "cwd": "/srv/app", "additionalDirectories": ["/srv/app/lib"] })
        );
        assert_eq!(inward(json!({ "cwd": "/other" })), INVALID_PARAMS);
        let links = ["file:///my%20app/a%20b#L2", "file:///my%20app/../etc/hosts"];
        let links = links.map(|uri| json!({ "type": "resource_link", "uri": uri }));
        let prompt = &inward(json!({ "prompt": links }))["prompt"];
        assert_eq!(prompt[0]["uri"], "file:///srv/app/a%20b#L2");
        assert_eq!(prompt[1]["type"], "text");

        let mut message = json!({ "params": { "update": {
            "locations": [{ "path": "a" }, { "path": "/etc/hosts" }],
            "content": [{ "type": "diff", "path": "/etc/hosts" }],
        }}});
        translation.outward(&mut message);
        assert_eq!(message["params"]["update"]["locations"], json!([{ "path": "/my app/a" }]));
        assert_eq!(message["params"]["update"]["content"][0]["path"], "box:/etc/hosts");
    }
}
