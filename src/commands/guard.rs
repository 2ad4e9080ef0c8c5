//! `guard`.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::Result;
use reach_base::REFUSED;
use reach_base::env;
use reach_base::text::printable;
use reach_broker::history::OnMachine;
use reach_broker::log::{Entry, Log};
use reach_broker::{ThisMachine, explain};
use reach_broker::{hinted, store};
use reach_guard::{Decision, Policy, hook};
use reach_history::History;
use reach_launcher::Layout;
use reach_transport::Job;

use crate::cli::{HookHost, Options};
use crate::config::{Settings, settings_for};
use crate::output::{data, note};
use crate::place::{Place, Stay};

#[derive(Clone, Copy)]
pub enum Hook {
    Installed,
    Removed,
}

pub fn check(place: &Place, words: &[OsString]) -> Result<u8> {
    let line = words.join(" ".as_ref());
    if !place.settings.guard_is_on() {
        note("the guard is off here; this is what it would do");
    }
    place.announce();
    let open = place.open(Stay::OneCommand)?;
    let policy = place.policy(&open.executor.info().facts, Stay::Launch);
    let argv = reach_guard::check(line.as_bytes(), &policy.workspace, &policy);
    let captured = open.executor.machine().capture(&Job::new(argv, &policy.workspace), None)?;
    let _ =
        io::stderr().write_all(printable(&String::from_utf8_lossy(&captured.stderr)).as_bytes());
    data(String::from_utf8_lossy(&captured.stdout).trim_end())?;
    Ok(captured.finished.status)
}

fn guard_host(host: HookHost) -> hook::Host {
    match host {
        HookHost::Kimi => hook::Host::Kimi,
        HookHost::Claude => hook::Host::Claude,
    }
}

/// Any status but 2 lets the command run, so every failure has to become a 2.
pub fn hook(layout: &Layout, host: HookHost, options: &Options) -> u8 {
    match std::panic::catch_unwind(|| answer_hook(layout, host, options)) {
        Ok(Ok(status)) => return status,
        Ok(Err(error)) => note(format!("BLOCK_GUARD_FAILED: {}", explain(&error))),
        Err(_) => note("BLOCK_GUARD_FAILED: the guard crashed"),
    }
    REFUSED
}

fn answer_hook(layout: &Layout, host: HookHost, options: &Options) -> Result<u8> {
    let started = Instant::now();
    let mut payload = Vec::new();
    io::stdin().read_to_end(&mut payload)?;
    let settings = Settings::from_flags(options).over(settings_for(&layout.folder(), None)?);
    // The shim judges those commands where they run.
    let is_the_shims = host == HookHost::Kimi && env::REACH_TARGET.is_set();
    if is_the_shims || !settings.guard_is_on() {
        return Ok(0);
    }
    if let Some(confinement) = settings.confinement().filter(|it| !it.has_exceptions()) {
        note(format!(
            "a hook cannot confine a command, so --guard {} counts as rules here",
            confinement.name()
        ));
    }
    let in_home =
        |path: &PathBuf| path.strip_prefix("~").map_or(path.clone(), |rest| layout.home.join(rest));
    let for_the_hook = hook::Settings {
        host: guard_host(host),
        policy: Policy {
            tmpdir: env::TMPDIR.path().filter(|path| path.is_absolute()),
            allow_paths: settings.allow_paths().iter().map(in_home).collect(),
            ..settings.policy(&layout.reach_home, Path::new(""), &layout.home)
        },
        dialect: env::AGENT_GUARD_DIALECT.text(),
        debug: env::AGENT_GUARD_DEBUG.value().is_some_and(|value| value == "1"),
        deadline: hook::DEADLINE,
        project: env::CLAUDE_PROJECT_DIR.path().filter(|_| host == HookHost::Claude),
    };
    let answer = hook::answer(&payload, &for_the_hook);
    // The host would let a command run if the hook took too long, so a refusal does not wait for this.
    if let Some(policy) =
        answer.policy.as_ref().filter(|_| answer.report.is_tidying_due && answer.exit_code == 0)
    {
        let (machine, settings) = (ThisMachine::new(&policy.workspace)?, policy.history_settings());
        // If it fails, the next call asks for it again.
        let _ = History { target: &OnMachine(&machine), settings: &settings }.tidy();
    }
    if answer.report.decision != Decision::Allow {
        let entry = Entry::command(answer.command.unwrap_or_default().as_bytes()).with_kind("hook");
        let place = answer.policy.map_or("this machine".to_owned(), |policy| {
            format!("this machine, in {}", policy.workspace.display())
        });
        Log::new(&layout.reach_home).append(&entry.finish(
            place,
            started,
            answer.exit_code,
            Some(&answer.report),
        ));
    }
    io::stdout().write_all(answer.stdout.as_bytes())?;
    io::stderr().write_all(answer.stderr.as_bytes())?;
    Ok(answer.exit_code)
}

pub fn set_up_hook(layout: &Layout, host: HookHost, wanted: Hook) -> Result<u8> {
    let claude_home = env::CLAUDE_CONFIG_DIR.path().unwrap_or_else(|| layout.home.join(".claude"));
    let path = if host == HookHost::Kimi {
        layout.user_kimi_config()
    } else {
        claude_home.join("settings.json")
    };
    // The file may be a link into a repository of dotfiles.
    let path = path.canonicalize().unwrap_or(path);
    let before = store::read(&path)?.unwrap_or_default();
    let after = match wanted {
        Hook::Installed => hook::install(guard_host(host), &before, &std::env::current_exe()?),
        Hook::Removed => hook::uninstall(guard_host(host), &before),
    };
    let after = after.map_err(|error| {
        hinted(
            format!("{}: {error}", path.display()),
            "correct the file, which is unchanged, and try again",
        )
    })?;
    if after != before {
        store::replace(&path, &after)?;
    }
    let news = match (wanted, after != before) {
        (Hook::Installed, true) => "is installed in",
        (Hook::Installed, false) => "was already in",
        (Hook::Removed, true) => "is removed from",
        (Hook::Removed, false) => "was not in",
    };
    data(format!("the guard's hook {news} {}", path.display())).map(|()| 0)
}
