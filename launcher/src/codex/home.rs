//! The managed `CODEX_HOME`: links to the user's own files, and a config made from theirs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use reach_broker::store;
use reach_shim::SERVER_FLAG;
use toml::{Table, Value, toml};

use super::mcp::{LOCAL_SERVER, LocalServer};
use crate::settings_file::{error_at, read_text};
use crate::stock::Hook;
use crate::{Stage, home, sha256};

/// The shim leads to the exec-server with this.
pub(super) const SERVER_KEY: &str = "exec-server";
const SHARED: [&str; 11] = [
    ".credentials.json",
    "AGENTS.md",
    "AGENTS.override.md",
    "agents",
    "auth.json",
    "hooks.json",
    "installation_id",
    "plugins",
    "prompts",
    "rules",
    "skills",
];
/// These act on this machine, or let a conversation outlive the launch.
const FEATURES_OFF: [&str; 10] = [
    "browser_use",
    "browser_use_external",
    "computer_use",
    "daemon_auto_start",
    "image_generation",
    "in_app_browser",
    "memories",
    "shell_snapshot",
    "skill_mcp_dependency_install",
    "workspace_dependencies",
];
/// The features that the user's config may turn on.
const JUDGED_FEATURES: [&str; 10] = [
    "apps",
    "fast_mode",
    "goals",
    "hooks",
    "multi_agent",
    "plugins",
    "prevent_idle_sleep",
    "shell_tool",
    "unified_exec",
    "view_image",
];
/// What Codex saves when the user answers its questions.
const ANSWERS: [&[&str]; 4] = [&["projects"], &["notice"], &["tui"], &["hooks", "state"]];

pub(super) struct Home {
    pub path: PathBuf,
    pub servers: BTreeMap<String, LocalServer>,
    pub users_instructions: String,
    /// A line for each setting that this launch goes without.
    pub omissions: Vec<String>,
}

impl Home {
    pub fn build(stage: &Stage, shim: &Path) -> Result<Self> {
        let (user, path) = (
            &stage.layout.user_codex_home,
            home::folder(stage.layout, stage.executor.info())?.join("codex-home"),
        );
        store::create_private_dir(&path)?;
        let _turn = store::lock(&path.join("reach.lock"))?;
        SHARED.iter().try_for_each(|name| home::link(&user.join(name), &path.join(name)))?;
        let mut home = Self {
            path,
            servers: BTreeMap::new(),
            users_instructions: String::new(),
            omissions: Vec::new(),
        };
        let names =
            std::fs::read_dir(user).into_iter().flatten().flatten().map(|entry| entry.file_name());
        for profile in names.filter(|name| name.as_encoded_bytes().ends_with(b".config.toml")) {
            let config = home.adapted(read(&user.join(&profile))?, user);
            store::replace(&home.path.join(profile), &config.to_string())?;
        }
        let (mut config, file) =
            (home.adapted(read(&user.join("config.toml"))?, user), home.path.join("config.toml"));
        home.users_instructions = config
            .get("developer_instructions")
            .and_then(Value::as_str)
            .unwrap_or_default()
            .to_owned();
        let mut earlier = read(&file).unwrap_or_default();
        for keys in ANSWERS {
            let own = std::mem::take(section(&mut config, keys));
            section(&mut config, keys)
                .extend(std::mem::take(section(&mut earlier, keys)).into_iter().chain(own));
        }
        add_hook(&mut config, &file, &Hook::command(shim))?;
        config.insert("check_for_update_on_startup".into(), false.into());
        store::replace(&file, &config.to_string())?;
        let (program, key) = (shim.to_string_lossy().into_owned(), SERVER_KEY);
        let environments = toml! {
            default = "reach"
            include_local = false
            [[environments]]
            id = "reach"
            program = program
            args = [SERVER_FLAG, key]
        };
        store::replace(&home.path.join("environments.toml"), &environments.to_string())?;
        Ok(home)
    }

    fn adapted(&mut self, mut config: Table, user: &Path) -> Table {
        config.remove("sqlite_home");
        let features = section(&mut config, &["features"]);
        features.retain(|name, value| {
            let stays = JUDGED_FEATURES.contains(&name) || value.as_bool() == Some(false);
            self.omissions.extend((!stays).then(|| format!("Codex's feature `{name}` is left at its default or off, since reach has not judged it")));
            stays
        });
        features.extend(FEATURES_OFF.map(|name| (name.to_owned(), false.into())));
        // With no local environment, Codex would start none of them.
        for (name, server) in section(&mut config, &["mcp_servers"]) {
            if let Some((local, server)) = server.clone().try_into().ok().zip(server.as_table_mut())
            {
                self.servers.insert(name.clone(), local);
                let name = name.clone();
                server.extend(toml! { command = LOCAL_SERVER  args = [name]  cwd = "/"  environment_id = "reach" });
            }
        }
        // Trust in a hook goes by the path of its file.
        let (trusted, [old, new]) = (
            section(&mut config, &["hooks", "state"]),
            [user, &self.path].map(Path::to_string_lossy),
        );
        *trusted = std::mem::take(trusted)
            .into_iter()
            .map(|(key, it)| (key.replacen(&*old, &new, 1), it))
            .collect();
        config
    }
}

fn read(path: &Path) -> Result<Table> {
    let text = read_text(path)?;
    text.parse().map_err(|error: toml::de::Error| {
        let hint = "correct that line; reach does not change the file";
        error_at(path, &text, error.span().map(|span| span.start), error.message(), hint)
    })
}

/// Whatever else stands at `keys` gives way to a table.
fn section<'a>(table: &'a mut Table, keys: &[&str]) -> &'a mut Table {
    keys.iter().fold(table, |table, key| {
        let value = table.entry(*key).or_insert(false.into());
        if !value.is_table() {
            *value = Table::new().into();
        }
        value.as_table_mut().expect("it has just become a table")
    })
}

/// Codex runs a hook only if the config also holds its hash, which is of this JSON with its keys in order.
fn add_hook(config: &mut Table, file: &Path, command: &str) -> Result<()> {
    let handler = serde_json::json!({ "async": false, "command": command, "timeout": 600, "type": "command" });
    let identity = serde_json::json!({ "event_name": "user_prompt_submit", "hooks": [handler] });
    let hooks = section(config, &["hooks"]);
    let mut groups =
        hooks.get("UserPromptSubmit").and_then(Value::as_array).cloned().unwrap_or_default();
    let key = format!("{}:user_prompt_submit:{}:0", file.display(), groups.len());
    groups.push(Value::try_from(serde_json::json!({ "hooks": [handler] }))?);
    hooks.insert("UserPromptSubmit".into(), groups.into());
    let hash = format!("sha256:{}", sha256(identity.to_string().as_bytes())?);
    section(hooks, &["state", &key]).insert("trusted_hash".into(), hash.into());
    Ok(())
}
