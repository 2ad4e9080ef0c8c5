//! Checks of the guard's hook in the user's own Kimi config.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use reach_base::env;
use reach_harness::Scratch;
use reach_launcher::Layout;
use reach_launcher::kimi::config;
use serde_json::json;
use toml::{Table, Value};

use crate::commands::doctor::finding::{Finding, Status};

const REINSTALL: &str = "run `reach guard install kimi`";
const HOOK_KEYS: [&str; 4] = ["event", "matcher", "command", "timeout"];
/// Over the guard's limit for a copy. The file is sparse, so it takes no space.
const TOO_BIG_TO_COPY: u64 = 2 << 30;

pub(super) struct InstalledHook {
    /// Every hook in the file, since a fault in any makes Kimi drop them all.
    all: Vec<Table>,
    ours: Table,
}

fn text<'a>(hook: &'a Table, key: &str) -> Option<&'a str> {
    hook.get(key)?.as_str()
}

impl InstalledHook {
    pub fn find(layout: &Layout) -> Result<Option<Self>> {
        let config: Table = config::read(&layout.user_kimi_config())?.to_string().parse()?;
        let hooks = config.get("hooks").and_then(Value::as_array).into_iter().flatten();
        let all: Vec<_> = hooks.filter_map(Value::as_table).cloned().collect();
        let ours = all
            .iter()
            .find(|hook| text(hook, "command").is_some_and(reach_guard::hook::is_ours))
            .cloned();
        Ok(ours.map(|ours| Self { all, ours }))
    }

    fn command(&self) -> &str {
        text(&self.ours, "command").unwrap_or_default()
    }

    /// The hooks as Kimi would read them, except that the user's others do nothing.
    pub fn config_for_sentinel(&self) -> String {
        let mut hooks = self.all.clone();
        for hook in
            hooks.iter_mut().filter(|hook| **hook != self.ours && text(hook, "command").is_some())
        {
            hook.insert("command".to_owned(), "true".into());
        }
        Table::from_iter([("hooks".to_owned(), hooks.into())]).to_string()
    }

    /// Why Kimi would not call it for Bash.
    fn fault(&self) -> Option<String> {
        let matcher = text(&self.ours, "matcher").unwrap_or_default();
        if let Some(key) =
            self.all.iter().flat_map(Table::keys).find(|key| !HOOK_KEYS.contains(&key.as_str()))
        {
            return Some(format!("a hook has the unknown key `{key}`, so Kimi drops every hook"));
        } else if text(&self.ours, "event") != Some("PreToolUse") {
            return Some("its event is not PreToolUse".to_owned());
        }
        match regress::Regex::new(matcher) {
            Err(error) => {
                Some(format!("its matcher `{matcher}` is invalid ({error}), so it never runs"))
            }
            Ok(regex) => regex
                .find("Bash")
                .is_none()
                .then(|| format!("its matcher `{matcher}` does not match Bash")),
        }
    }
}

pub(super) fn configuration(hook: &Result<Option<InstalledHook>>, is_needed: bool) -> Vec<Finding> {
    let mut findings = vec![match hook {
        Err(error) => Finding::failed("kimi config", error),
        Ok(None) if is_needed => {
            Finding::new("hook", Status::Fail, "it is not installed").with_fix(REINSTALL)
        }
        Ok(None) => Finding::new(
            "hook",
            Status::Pass,
            "not installed; only a Kimi that is started without reach needs it",
        ),
        Ok(Some(hook)) => match hook.fault() {
            Some(fault) => Finding::new("hook", Status::Fail, fault)
                .with_fix(format!("correct Kimi's config.toml, or {REINSTALL}")),
            None => Finding::new("hook", Status::Pass, "installed, for Bash"),
        },
    }];
    if let Some(dialect) = env::AGENT_GUARD_DIALECT.text().filter(|dialect| dialect != "posix") {
        let detail = format!(
            "AGENT_GUARD_DIALECT is {dialect:?}, so the hook refuses everything with BLOCK_DIALECT_UNKNOWN"
        );
        findings.push(
            Finding::new("dialect", Status::Fail, detail).with_fix("unset it, or set it to posix"),
        );
    }
    findings
}

/// A hook is only asked about commands, and never runs them.
pub(super) fn probe(hook: Option<&InstalledHook>) -> Vec<Finding> {
    let Some(hook) = hook else {
        return vec![
            Finding::new("hook", Status::Fail, "there is no hook to try").with_fix(REINSTALL),
        ];
    };
    let scratch = match Scratch::new("") {
        Ok(scratch) => scratch,
        Err(error) => return vec![Finding::failed("scratch", &error)],
    };
    let arguments = hook.command().find(" guard hook").map_or("", |at| &hook.command()[at..]);
    let without_binary = format!("./no-such-reach{arguments}");
    let probes = [
        ("allow", hook.command(), "echo hello", 0, ""),
        ("block", hook.command(), "rm ../outside", 2, "BLOCK_"),
        ("ask", hook.command(), "truncate -s 0 big", 2, "ASK_"),
        ("missing binary", &without_binary, "echo hello", 2, ""),
    ];
    let findings = probes.map(|(check, command, line, status, code)| {
        let finding =
            Finding::from(check, try_hook(&scratch.layout.home, command, line, status, code));
        if finding.status == Status::Fail {
            finding.with_fix(format!("correct the findings above, or {REINSTALL}"))
        } else {
            finding
        }
    });
    let unreached =
        hook.fault().map(|fault| Finding::new("matcher", Status::Fail, fault).with_fix(REINSTALL));
    findings.into_iter().chain(unreached).collect()
}

fn try_hook(home: &Path, command: &str, line: &str, status: i32, code: &str) -> Result<String> {
    let workspace = home.join("project");
    fs_err::create_dir_all(&workspace)?;
    fs_err::write(home.join("outside"), "data")?;
    fs_err::File::create(workspace.join("big"))?.set_len(TOO_BIG_TO_COPY)?;
    let payload = json!({ "hook_event_name": "PreToolUse", "cwd": workspace, "tool_name": "Bash", "tool_input": { "command": line } });
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command])
        .current_dir(&workspace)
        .env("HOME", home)
        .env(env::REACH_HOME, home.join(".reach"));
    let mut child =
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    // A hook that does not read has its status to show for it.
    let _ = child.stdin.take().map(|mut stdin| stdin.write_all(payload.to_string().as_bytes()));
    let output = child.wait_with_output()?;
    let said = String::from_utf8_lossy(&output.stderr);
    let first_line = said.lines().next().unwrap_or_default();
    ensure!(
        output.status.code() == Some(status) && said.contains(code),
        "`{line}` should give exit {status} {code}, but gave {}: {first_line}",
        output.status
    );
    Ok(format!("`{line}` gives exit {status}"))
}
