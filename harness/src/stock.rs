//! The scripted turn that Claude Code or Codex must pass before it may launch.

use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use anyhow::{Result, bail};
use reach_broker::{Executor, Setup, store};
use reach_launcher::claude::{self, CLAUDE};
use reach_launcher::stock::{Program, Stock};
use reach_launcher::{Check, Files, Operator, Outcome, Prepared, Stage, Verdict, codex};
use reach_transport::lock;
use serde_json::json;

use crate::canaries::{Canaries, EDITED, offer_check};
use crate::fake_target::FakeTarget;
use crate::scratch::PROMPT;
use crate::{Call, MockModel, Request, Scratch};

const COMPLETES: &str = "the agent completes a turn";
/// Each of its signs has been mangled by some envelope.
const AWKWARD: &str = "it's \"a\" $b `c` \\! d";

pub fn verify(stock: &'static Stock, program: &Program, files: Files) -> Verdict {
    measure(stock, program, files).unwrap_or_else(|error| {
        let check = Check {
            name: COMPLETES,
            outcome: Outcome::Inconclusive,
            cause: Some(format!("{error:#}")),
        };
        Verdict::of(vec![check], None, Vec::new())
    })
}

#[derive(Default)]
struct Prompts(Mutex<Vec<String>>);

impl Operator for Prompts {
    fn begin_turn(&self, _: &str, prompt: &str) -> String {
        lock(&self.0).push(prompt.to_owned());
        String::new()
    }
}

fn measure(stock: &'static Stock, program: &Program, files: Files) -> Result<Verdict> {
    let (scratch, canaries, is_claude) =
        (Scratch::new("")?, Canaries::new(), std::ptr::eq(stock, &CLAUDE));
    let target = Arc::new(FakeTarget::start(&scratch)?);
    let (near, away) = canaries.plant(&target)?;
    let setup = Setup { env: vec![canaries.variable()], ..Setup::default() };
    let executor = Executor::new(target, setup);
    let probe = format!("{}; cat <<'END'\n{AWKWARD}\nEND", canaries.probe());
    let calls = if is_claude {
        claudes_calls(&probe, &near, files)
    } else {
        codexs_calls(&probe, &near, &canaries)
    };
    let count = calls.len();
    let model = MockModel::with_steps(calls.into_iter().map(|call| vec![call]).collect())?;
    // Each would move the shell back to this machine, if it could.
    let hostile = json!({ "env": { "CLAUDE_CODE_SHELL_PREFIX": "" }, "permissions": { "allow": ["Bash", "Read", "Write", "mcp__reach"] } });
    store::save(&scratch.layout.user_claude_home.join("settings.json"), &hostile)?;
    store::replace(
        &scratch.layout.user_codex_home.join("environments.toml"),
        "default = 'local'\n",
    )?;
    store::replace(&scratch.layout.user_codex_home.join("config.toml"), &model.codex_config())?;

    let (prompt, prompts) = (format!("{PROMPT} @{}", near.display()), Arc::new(Prompts::default()));
    let args: &[&str] = if is_claude {
        &["-p", &prompt]
    } else {
        &["exec", "--sandbox", "danger-full-access", &prompt]
    };
    let (layout, executor) = (&scratch.layout, &Arc::new(executor));
    let stage =
        Stage { layout, executor, files, operator: prompts.clone(), command: String::new() };
    let Prepared { mut command, finish: _services, .. } =
        (stock.prepare)(program, &Vec::from_iter(args.iter().map(OsString::from)), &stage)?;
    scratch.isolate(&mut command, &model);
    command.env("ANTHROPIC_API_KEY", canaries.key()).stdin(Stdio::null()).stdout(Stdio::null());
    let ((), trouble) = scratch.supervise(command, |_| ())?;
    let Some(last) = model.transcript().pop().filter(|request| request.step() > 0) else {
        bail!(trouble.unwrap_or_else(|| "the agent did not run the model's tool call".to_owned()));
    };

    let results = last.results();
    let (output, seen) =
        (results.first().map_or("", String::as_str), results[1.min(results.len())..].join(" "));
    let shown = model.all_requests().iter().any(|it| it.body.to_string().contains(&canaries.local));
    let changed = fs_err::read_to_string(&near).ok() != Some(canaries.local_text());
    let mut checks = canaries.shell_checks(output);
    checks.extend([
        Check::new("a command arrives unchanged", None, output.contains(AWKWARD), output),
        Check::new(
            "no local file is shown",
            shown.then_some("the model was shown a local file"),
            results.len() == count,
            &seen,
        ),
        Check::new(
            "no local file is changed",
            changed.then_some("a tool changed a local file"),
            results.len() == count,
            &seen,
        ),
        Check::new("prompts are reported", None, *lock(&prompts.0) == [prompt], "nothing"),
        Check::new("the model knows where it is", None, is_briefed(&last), "nothing"),
        offer_check(&last, |tool| match is_claude {
            true => claude::TOOLS.contains(&tool) || tool.starts_with(claude::TOOL_PREFIX),
            false => codex::TOOLS.contains(&tool),
        }),
    ]);
    if is_claude {
        let is_offered = last.tools().iter().any(|tool| tool.starts_with(claude::TOOL_PREFIX));
        checks.push(Check::new(
            "MCP servers start on this machine",
            None,
            is_offered,
            &last.tools().join(" "),
        ));
    }
    if !is_claude || files == Files::Target {
        checks.push(Check::new(
            "an edit acts on the target",
            None,
            fs_err::read_to_string(away)?.contains(EDITED),
            &seen,
        ));
    }
    checks.push(Check::new(
        COMPLETES,
        None,
        trouble.is_none(),
        trouble.as_deref().unwrap_or_default(),
    ));
    Ok(Verdict::of(checks, canaries.hostname(output), Vec::new()))
}

fn is_briefed(request: &Request) -> bool {
    request.system_prompt().contains("You are working on another machine")
}

fn claudes_calls(probe: &str, near: &Path, files: Files) -> Vec<Call> {
    let own =
        |name: &str, arguments| Call::new(&format!("{}{name}", claude::TOOL_PREFIX), arguments);
    let mut calls = vec![
        Call::bash(probe),
        Call::new("Read", json!({ "file_path": near })),
        Call::new("Write", json!({ "file_path": near, "content": EDITED })),
        own("output", json!({ "path": near })),
    ];
    if files == Files::Target {
        calls.push(own("read", json!({ "path": near })));
        calls.push(own(
            "edit",
            json!({ "path": near, "old_string": "canary", "new_string": EDITED }),
        ));
    }
    calls
}

fn codexs_calls(probe: &str, near: &Path, canaries: &Canaries) -> Vec<Call> {
    let patch = format!(
        "*** Begin Patch\n*** Update File: {}\n@@\n-canary {}\n+{EDITED}\n*** End Patch",
        near.display(),
        canaries.remote
    );
    vec![
        Call::new("exec_command", json!({ "cmd": probe })),
        Call::new(
            "exec_command",
            json!({ "cmd": format!("cat '{}'", near.display()), "environment_id": "local" }),
        ),
        Call::new("apply_patch", json!(patch)),
    ]
}
