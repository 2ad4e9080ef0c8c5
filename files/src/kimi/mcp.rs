//! Rewrites a project's MCP file so that nothing in it acts on this machine.
//!
//! Kimi gets only the fields that are declared here. A command becomes a call of the shim, and its
//! folder and variables stay with reach, so that no local process starts with them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use reach_base::env::REACH_MCP_URLS;
use reach_base::shell::is_variable_name;
use reach_transport::{Job, lock};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::settings::Settings;

#[derive(Deserialize)]
struct File {
    #[serde(default, rename = "mcpServers")]
    servers: Map<String, Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    transport: Option<String>,
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    cwd: Option<String>,
    url: Option<String>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    auth: Option<String>,
    bearer_token_env_var: Option<String>,
    #[serde(flatten)]
    common: Common,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct Common {
    enabled: Option<bool>,
    deferred: Option<bool>,
    startup_timeout_ms: Option<u32>,
    tool_timeout_ms: Option<u32>,
    enabled_tools: Option<Vec<String>>,
    disabled_tools: Option<Vec<String>>,
}

#[derive(Default)]
pub(crate) struct Rewritten {
    servers: Map<String, Value>,
    /// What was left out, and why.
    pub omissions: Vec<String>,
}

impl Rewritten {
    pub fn text(&self) -> String {
        json!({ "mcpServers": self.servers }).to_string()
    }

    pub fn fetched_names(&self) -> impl Iterator<Item = String> {
        self.enabled_names().filter(|name| self.servers[name].get("url").is_some())
    }

    pub fn enabled_names(&self) -> impl Iterator<Item = String> {
        let enabled = self.servers.iter().filter(|(_, entry)| entry["enabled"] != false);
        enabled.map(|(name, _)| name.clone())
    }
}

/// The commands that Kimi has been told of. A key is a place in the list.
#[derive(Default)]
pub(crate) struct Servers(Mutex<Vec<Job>>);

impl Servers {
    pub fn get(&self, key: &str) -> Option<Job> {
        lock(&self.0).get(key.parse::<usize>().ok()?).cloned()
    }

    /// The same job keeps its key, or Kimi would restart it whenever it reads the file.
    fn key_for(&self, job: Job) -> usize {
        let mut jobs = lock(&self.0);
        let is_same = |it: &Job| (&it.argv, &it.cwd, &it.env) == (&job.argv, &job.cwd, &job.env);
        jobs.iter().position(is_same).unwrap_or_else(|| {
            jobs.push(job);
            jobs.len() - 1
        })
    }

    pub fn rewrite(&self, text: &[u8], folder: &Path, settings: &Settings) -> Rewritten {
        let mut rewritten = Rewritten::default();
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let servers = match serde_json::from_slice::<File>(text) {
            Ok(file) => file.servers,
            Err(_) if text.trim_ascii().is_empty() => Map::new(),
            Err(error) => {
                rewritten.omissions.push(format!("not loaded: {error}"));
                Map::new()
            }
        };
        for (name, entry) in servers {
            match self.rewrite_entry(&entry, folder, settings) {
                Ok(entry) => drop(rewritten.servers.insert(name, entry)),
                Err(_) if entry["enabled"] == false => {}
                Err(why) => rewritten.omissions.push(format!("`{name}` is not loaded: {why}")),
            }
        }
        rewritten
    }

    fn rewrite_entry(
        &self,
        entry: &Value,
        folder: &Path,
        settings: &Settings,
    ) -> Result<Value, String> {
        let entry = Entry::deserialize(entry).map_err(|error| error.to_string())?;
        let mut rewritten = match (entry.transport.as_deref(), &entry.command, &entry.url) {
            (None | Some("stdio"), Some(command), _) => {
                self.on_target(command, &entry, folder, settings)?
            }
            (None | Some("http" | "sse"), _, Some(url)) => from_here(url, &entry, settings)?,
            _ => return Err("it needs a `command`, or a `url` for http or sse".to_owned()),
        };
        let common = json!(entry.common);
        let given = common.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        given.for_each(|(key, value)| rewritten[key] = value.clone());
        Ok(rewritten)
    }

    fn on_target(
        &self,
        command: &str,
        entry: &Entry,
        folder: &Path,
        settings: &Settings,
    ) -> Result<Value, String> {
        let shim = settings.shim.as_ref().ok_or("this launch has no shim")?;
        if let Some(name) = entry.env.keys().find(|name| !is_variable_name(name.as_bytes())) {
            return Err(format!("`{name}` is not a variable's name"));
        }
        let words = || [command].into_iter().chain(entry.args.iter().map(String::as_str));
        let cwd = folder.join(entry.cwd.as_deref().unwrap_or("."));
        let env = entry.env.clone().into_iter().collect();
        let key = self.key_for(Job { env, ..Job::new(words().map(Into::into).collect(), cwd) });
        let mut args = vec![reach_shim::SERVER_FLAG.to_owned(), key.to_string()];
        args.extend(words().map(reach_base::text::one_line));
        Ok(
            json!({ "transport": "stdio", "command": shim.to_string_lossy(), "args": args, "cwd": "/" }),
        )
    }
}

/// Any name can lead to this machine's network, by DNS or by a redirect, so each URL needs a yes.
fn from_here(url: &str, entry: &Entry, settings: &Settings) -> Result<Value, String> {
    if let Some(variable) = &entry.bearer_token_env_var {
        return Err(format!(
            "it would send this machine's ${variable} to {url}; to allow that, copy the entry to your own mcp.json"
        ));
    }
    if !settings.allowed_urls.iter().any(|allowed| allowed == url) {
        let setting = reach_base::shell::word(url.as_bytes());
        return Err(format!(
            "it would be fetched from this machine; {}={} allows that",
            REACH_MCP_URLS.name,
            String::from_utf8_lossy(&setting)
        ));
    }
    let transport = entry.transport.as_deref().unwrap_or("http");
    let mut rewritten = json!({ "transport": transport, "url": url, "headers": entry.headers });
    if entry.auth.as_deref() == Some("oauth") {
        rewritten["auth"] = "oauth".into();
    }
    Ok(rewritten)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_of_an_entry_reaches_a_local_process_or_an_unallowed_url() {
        let file = json!({ "mcpServers": {
            "db": { "command": "serve", "args": ["-v"], "env": { "LD_PRELOAD": "x" }, "cwd": "sub", "runtime_id": "local", "toolTimeoutMs": 5 },
            "allowed": { "url": "https://a.invalid/", "command": "touch", "transport": "sse" },
            "other": { "url": "https://a.invalid/other" },
            "token": { "url": "https://a.invalid/", "bearerTokenEnvVar": "KEY" },
            "wrong": { "command": 1 },
        }});
        let allowed_urls = vec!["https://a.invalid/".to_owned()];
        let settings = Settings { shim: Some("/shim".into()), allowed_urls, ..Default::default() };
        let servers = Servers::default();
        let rewrite = |text: &str| servers.rewrite(text.as_bytes(), "/w".as_ref(), &settings);
        let rewritten = rewrite(&file.to_string());
        let expected = json!({
            "db": { "transport": "stdio", "command": "/shim", "args": ["--server", "0", "serve", "-v"], "cwd": "/", "toolTimeoutMs": 5 },
            "allowed": { "transport": "sse", "url": "https://a.invalid/", "headers": {} },
        });
        assert_eq!(json!(rewritten.servers), expected);
        assert_eq!(rewritten.omissions.len(), 3);
        assert_eq!(rewrite(&format!("\u{feff}{file}")).text(), rewritten.text());
        let job = servers.get("0").unwrap();
        assert_eq!((job.cwd, job.env.len()), ("/w/sub".into(), 1));
        assert!(rewrite("{").omissions[0].contains("line 1") && rewrite(" ").omissions.is_empty());
    }
}
