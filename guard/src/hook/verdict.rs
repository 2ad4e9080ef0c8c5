use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};

use super::{Answer, Host, SHELL_TOOLS, Settings, WRITING_TOOLS};
use crate::analysis::{Reach, analyse};
use crate::report::Refused;
use crate::runtime;
use crate::{Policy, Refusal, Report, commands, reason};

/// A call of a tool, as the host describes it.
struct Request {
    /// For a file tool, a harmless line that stands for it in the history.
    command: String,
    directory: PathBuf,
    policy: Policy,
}

/// Judges one PreToolUse payload. Whatever goes wrong, the answer is a refusal with exit code 2.
pub fn answer(payload: &[u8], settings: &Settings) -> Answer {
    answer_with(payload, settings, |request| judge(request, settings))
}

fn answer_with(
    payload: &[u8],
    settings: &Settings,
    judge: impl FnOnce(&Request) -> Result<(Report, String), Refusal>,
) -> Answer {
    let mut request = None;
    let verdict = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        request = read(payload, settings).map_err(|it| it.explain(&settings.policy))?;
        request.as_ref().map_or(Ok((Report::harmless(), String::new())), judge)
    }));
    let verdict =
        verdict.unwrap_or_else(|_| Err(Refusal::guard_failed("the hook", &settings.policy)));
    let (exit_code, report, stdout, mut stderr) = match verdict {
        Ok((report, notice)) if report.transaction.is_some() => {
            (0, report, approval(settings.host, &notice), String::new())
        }
        // Such a notice says what the checkpoints do not cover.
        Ok((report, notice)) if !notice.is_empty() => (0, report, remark(&notice), String::new()),
        Ok((report, _)) => (0, report, String::new(), String::new()),
        Err(Refusal { report, message }) => (2, report, String::new(), message),
    };
    if settings.debug {
        stderr += &format!("{}\n", json!(report));
    }
    let (command, policy) = request.map(|request| (request.command, request.policy)).unzip();
    Answer { exit_code, stdout, stderr, report, command, policy }
}

/// `None` stands for a tool that changes no file.
fn read(payload: &[u8], settings: &Settings) -> Result<Option<Request>, Refused> {
    if let Some(dialect) = settings.dialect.as_deref().filter(|&dialect| dialect != "posix") {
        return Err(Refused::new(
            &reason::BLOCK_DIALECT_UNKNOWN,
            &format!("AGENT_GUARD_DIALECT={dialect}"),
        ));
    }
    let bad = |what: &str| Refused::new(&reason::BLOCK_BAD_PAYLOAD, what);
    let payload: Value = serde_json::from_slice(&reach_base::text::mend_json(payload))
        .map_err(|error| bad(&error.to_string()))?;
    let tool = payload["tool_name"]
        .as_str()
        .filter(|name| !name.is_empty())
        .ok_or_else(|| bad("no tool_name"))?;
    let cwd = payload["cwd"]
        .as_str()
        .map(Path::new)
        .filter(|cwd| cwd.is_absolute())
        .ok_or_else(|| bad("no absolute cwd"))?;
    let input = &payload["tool_input"];
    let command = if SHELL_TOOLS.contains(&tool) {
        input["command"].as_str().ok_or_else(|| bad("no command"))?.into()
    } else if WRITING_TOOLS.contains(&tool) {
        let path =
            ["file_path", "notebook_path", "path"].iter().find_map(|key| input[key].as_str());
        format!("{tool} {}", crate::quote::text(path.unwrap_or_default()))
    } else {
        return Ok(None);
    };
    let cwd = cwd.canonicalize().unwrap_or_else(|_| cwd.into());
    let workspace = workspace_around(&cwd, settings);
    let directory = match &input["cwd"] {
        Value::Null => cwd,
        Value::String(own) => cwd.join(own),
        _ => return Err(bad("tool_input.cwd is not a string")),
    };
    let allow_paths = settings.policy.allow_paths.iter().map(|path| workspace.join(path)).collect();
    let policy = Policy { workspace, allow_paths, ..settings.policy.clone() };
    Ok(Some(Request { command, directory, policy }))
}

/// The project that the host names, so that a `cd` into a nested repository or out of the project
/// does not move the boundary. Else the git root of `cwd`, or that directory.
fn workspace_around(cwd: &Path, settings: &Settings) -> PathBuf {
    let project = settings.project.as_ref().and_then(|project| project.canonicalize().ok());
    let start = project.as_deref().unwrap_or(cwd);
    // A sandbox may leave an empty `.git` in a folder such as /tmp.
    let is_a_top = |it: &&Path| it.join(".git").is_file() || it.join(".git/HEAD").exists();
    start.ancestors().find(is_a_top).unwrap_or(start).into()
}

/// The report, and the line that says what was kept.
fn judge(request: &Request, settings: &Settings) -> Result<(Report, String), Refusal> {
    let policy = &request.policy;
    let line = request.command.as_bytes();
    let findings = analyse(line, &request.directory, policy).map_err(|it| it.explain(policy))?;
    if findings.reach == Reach::Reads && findings.probes.is_empty() {
        return Ok((Report::harmless(), String::new()));
    }
    let failed = |what: &str| Refusal::guard_failed(what, policy);
    let for_line = runtime::Settings::for_line(policy, line, &findings);
    let output = run(&commands::ahead("guard_hook", &for_line, &findings), settings.deadline)
        .map_err(|error| failed(&format!("/bin/sh: {error}")))?
        .ok_or_else(|| Refused::new(&reason::BLOCK_TIMEOUT, &request.command).explain(policy))?;
    let message = String::from_utf8_lossy(&output.stderr).into_owned();
    let report = Report::parse(output.stdout.trim_ascii_end()).ok_or_else(|| failed(&message))?;
    if report.decision.is_refusal() {
        Err(Refusal { report, message })
    } else {
        Ok((report, message))
    }
}

/// `None` means that the deadline passed, and the program was killed.
fn run(argv: &[OsString], deadline: Duration) -> io::Result<Option<Output>> {
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).current_dir("/").process_group(0);
    let child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let group = Pid::from_child(&child);
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || sender.send(child.wait_with_output()))?;
    match receiver.recv_timeout(deadline) {
        Ok(output) => output.map(Some),
        Err(_) => {
            // It may have ended this very moment.
            let _ = kill_process_group(group, Signal::KILL);
            Ok(None)
        }
    }
}

fn remark(notice: &str) -> String {
    let output = json!({"hookEventName": "PreToolUse", "additionalContext": notice.trim_end()});
    format!("{}\n", json!({"hookSpecificOutput": output}))
}

fn approval(host: Host, notice: &str) -> String {
    let notice = notice.trim_end();
    let output = match host {
        Host::Kimi => {
            json!({"hookEventName": "PreToolUse", "permissionDecision": "allow", "permissionDecisionReason": notice})
        }
        // For Claude Code, "allow" would skip the user's own approval.
        Host::Claude => {
            json!({"hookEventName": "PreToolUse", "permissionDecisionReason": notice, "additionalContext": notice})
        }
    };
    format!("{}\n", json!({"hookSpecificOutput": output}))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_a_refusal() {
        let settings = Settings {
            host: Host::Kimi,
            policy: Policy::new("".as_ref(), "/home/user".as_ref()),
            dialect: None,
            debug: false,
            deadline: crate::hook::DEADLINE,
            project: None,
        };
        let payload = br#"{"cwd": "/", "tool_name": "Bash", "tool_input": {"command": "ls"}}"#;
        let answer = answer_with(payload, &settings, |_| panic!("a bug"));
        assert_eq!((answer.exit_code, &answer.stdout[..]), (2, ""));
        assert!(answer.stderr.contains("BLOCK_GUARD_FAILED"), "{answer:?}");
    }
}
