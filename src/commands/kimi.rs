//! `kimi`, `harness verify`, `patch`, `install` and `uninstall`.

use std::ffi::OsString;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::CommandFactory;
use reach_broker::control::Listener;
use reach_harness::{Outcome, Subject, Verdict};
use reach_launcher::acp::Bridge;
use reach_launcher::verdicts::{self, Conditions};
use reach_launcher::{
    Files, Front, Invocation, Kimi, Launch, Layout, Node, Plan, Shell, hinted, install, supervise,
};
use reach_transport::Cancel;
use semver::Version;
use serde_json::json;

use super::doctor::Verified;
use crate::cli::Cli;
use crate::operator::AtTheKeyboard;
use crate::output::{self, data, note};
use crate::place::{Place, Stay};
use reach_base::env::REACH_TARGET;

/// What it takes to run a Kimi, and to judge one.
struct Toolchain<'a> {
    layout: &'a Layout,
    node: Node,
    shim: PathBuf,
}

impl<'a> Toolchain<'a> {
    fn new(layout: &'a Layout) -> Result<Self> {
        let shim = Shell::find_shim()?;
        // A broken config should not cost a download first.
        reach_launcher::config::read(&layout.user_kimi_config())?;
        Ok(Self { layout, shim, node: Node::find_or_install(layout)? })
    }

    fn find_or_install(&self) -> Result<Kimi> {
        match Kimi::find(self.layout)? {
            Some(kimi) => Ok(kimi),
            None => Kimi::at(&install::binary(self.layout, &self.install(None)?)),
        }
    }

    fn install(&self, version: Option<&Version>) -> Result<Version> {
        install::install(self.layout, &self.node, version, &|kimi| {
            self.require_pass(kimi, &self.conditions(Files::Deny, Front::Terminal)?)
        })
    }

    fn subject<'b>(&'b self, kimi: &'b Kimi) -> Subject<'b> {
        Subject { node: &self.node, kimi, shim: &self.shim }
    }

    fn conditions(&self, files: Files, front: Front) -> Result<Conditions> {
        let mut conditions = Conditions::new(self.layout, &self.node, files)?;
        conditions.front = front;
        Ok(conditions)
    }

    fn record(&self, kimi: &Kimi, conditions: &Conditions, verdict: &Verdict) -> Result<()> {
        if verdict.verdict != Outcome::Ok {
            return verdicts::record(self.layout, kimi, conditions, false);
        }
        verdicts::record_pass(self.layout, kimi, conditions, verdict.unknown_tools.clone())?;
        Verified::note_pass(self.layout, kimi)
    }

    /// Fails unless this very bundle has passed the harness, now or before.
    fn require_pass(&self, kimi: &Kimi, conditions: &Conditions) -> Result<()> {
        if verdicts::has_passed(self.layout, kimi, conditions) {
            return Ok(());
        }
        require_sites(kimi, conditions.files)?;
        let purpose = match (conditions.front, conditions.files) {
            (Front::Terminal, _) if conditions.masks_local_files => " for this machine".to_owned(),
            (Front::Terminal, Files::Target) => " for --files target".to_owned(),
            (Front::Terminal, _) => String::new(),
            (front, _) => format!(" for `{front}`"),
        };
        note(format!("verifying Kimi {} offline{purpose}", kimi.version));
        let verdict = reach_harness::verify(self.subject(kimi), conditions, None);
        self.record(kimi, conditions, &verdict)?;
        match verdict.verdict {
            Outcome::Ok => Ok(()),
            outcome => Err(hinted(
                format!(
                    "Kimi {} is refused{purpose}, because its verdict is {outcome}: {}",
                    kimi.version,
                    verdict.cause.unwrap_or_default()
                ),
                format!(
                    "`reach install kimi --version {}` installs one that is known to pass",
                    install::NEWEST_TESTED
                ),
            )),
        }
    }
}

fn note_unknown_tools(tools: &[String]) {
    if !tools.is_empty() {
        note(format!(
            "with a target these tools stay off, since reach has not judged them: {}",
            tools.join(", ")
        ));
    }
}

fn require_sites(kimi: &Kimi, files: Files) -> Result<()> {
    let missing = kimi.require_patch()?.missing_for_files;
    if files == Files::Target && !missing.is_empty() {
        return Err(hinted(
            format!(
                "--files target is refused: Kimi {} has no site to patch for {}",
                kimi.version,
                missing.join(", ")
            ),
            "use --files deny, or another Kimi from `reach install kimi`",
        ));
    }
    Ok(())
}

pub fn launch(place: &Place, args: &[OsString]) -> Result<u8> {
    let place = &place.for_a_model();
    let (layout, files) = (&place.layout, place.files());
    if matches!(args, [flag] if flag == "--help" || flag == "-h") {
        return help(layout);
    }
    let invocation = Invocation::read(args, files)?;
    let front = invocation.front;
    note(format!("on {}", place.describe()));
    let tools = Toolchain::new(layout)?;
    // A mistyped host should not cost a download either.
    let open = place.open(Stay::Launch)?;
    let (executor, ended) = (open.0.clone(), Cancel::default());
    // The first checkpoint of a large workspace takes a while, and the launch does not wait for it.
    std::thread::spawn({
        let ended = ended.clone();
        move || {
            executor.gaps_at_launch();
            executor.take_first_checkpoint(&ended);
        }
    });
    let kimi = install::bring_up_to_date(layout, tools.find_or_install()?, &|kimi| {
        tools.require_pass(kimi, &tools.conditions(files, Front::Terminal)?)
    });
    let mut plan = Plan::new(&tools.shim, files, &kimi)?;
    let mut conditions = tools.conditions(files, front)?;
    conditions.masks_secrets = place.settings.masks_secrets();
    conditions.masks_local_files = conditions.masks_secrets && plan.can_mask_local_files();
    if files == Files::Local && conditions.masks_secrets && !conditions.masks_local_files {
        note(
            "with this Kimi, secrets are masked in commands' output, but not in its own file tools",
        );
    }
    tools.require_pass(&kimi, &conditions)?;
    if open.0.info().facts.login_timed_out {
        note(
            "the target's shell start-up files did not finish in time, so tools that they add may be missing",
        );
    }
    if files == Files::Deny {
        note(
            "Kimi's file tools and plan mode are off; `--files target` lets them act on the target",
        );
    }
    if place.target.is_none() && open.0.confinement().is_some_and(|it| !it.has_exceptions()) {
        note(
            "without a target, Kimi's own file tools are outside the boundary; `reach local://$PWD` puts them inside",
        );
    }
    if !place.settings.guard_is_on() {
        note("the guard is off, so changes cannot be undone");
    }
    open.0.gaps_at_launch().iter().for_each(note);
    let _listener = Listener::start(&layout.reach_home, open.0.clone())?;
    let kimi_tells_how_to_resume = plan.tells_how_to_resume();
    plan.invocation = invocation;
    plan.command = Some(typed_command());
    plan.operator = Some(Arc::new(AtTheKeyboard::new(place, open.0.clone())));
    let launch = Launch::of(plan, layout, &open.0)?;
    launch.omissions.iter().for_each(note);
    if files != Files::Local {
        note_unknown_tools(&verdicts::unknown_tools(layout, &kimi, &conditions));
    }
    let missing: Vec<_> = launch.missing_features(&kimi).iter().map(ToString::to_string).collect();
    if !missing.is_empty() {
        note(format!(
            "this Kimi goes without {}; `reach install kimi` sets up one that has it all",
            missing.join(", ")
        ));
    }
    let mut command = tools.node.command(layout);
    launch.configure(&mut command, &kimi);
    command.envs(place.target.as_ref().map(|_| (REACH_TARGET, open.0.info().label())));
    let connect_editor =
        || Bridge::start(&mut command, open.0.info(), std::io::stdin(), std::io::stdout());
    let bridge = (front == Front::Acp).then(connect_editor).transpose()?;
    let status = supervise(&mut command)?;
    if let Some(bridge) = bridge {
        bridge.finish(command);
    }
    ended.cancel();
    if let Err(error) = launch.home.keep_changes() {
        note(format!("settings that Kimi saved are not yet kept for other targets: {error:#}"));
    }
    if std::io::stderr().is_terminal() && status == 0 && !kimi_tells_how_to_resume {
        // Kimi's own advice, `kimi -r`, would look in the user's home and not in this one.
        note(format!("resume with `{} --continue`", typed_command()));
    }
    Ok(status)
}

/// This command line, up to Kimi's own arguments.
fn typed_command() -> String {
    let typed: Vec<_> = std::env::args_os().skip(1).take_while(|arg| arg != "kimi").collect();
    let options = typed.iter().map(|arg| arg.as_encoded_bytes());
    let words = ["reach".as_bytes()].into_iter().chain(options).chain(["kimi".as_bytes()]);
    String::from_utf8_lossy(&reach_base::shell::join(words)).into_owned()
}

/// reach's help for this command, then Kimi's own if it is installed.
fn help(layout: &Layout) -> Result<u8> {
    let mut reach = Cli::command();
    reach.build();
    data(reach.find_subcommand_mut("kimi").map(clap::Command::render_help).unwrap_or_default())?;
    match (Node::find(layout), Kimi::find(layout)) {
        (Ok(Some(node)), Ok(Some(kimi))) => {
            supervise(node.command(layout).arg(kimi.bundle).arg("--help"))
        }
        _ => Ok(0),
    }
}

pub fn front(acp: bool, web: bool) -> Front {
    match (acp, web) {
        (true, _) => Front::Acp,
        (_, true) => Front::Web,
        _ => Front::Terminal,
    }
}

pub fn verify(place: &Place, binary: Option<&Path>, front: Front, as_json: bool) -> Result<u8> {
    let place = &place.for_a_model();
    let tools = Toolchain::new(&place.layout)?;
    let kimi = binary.map_or_else(|| tools.find_or_install(), Kimi::at)?;
    let mut conditions = tools.conditions(place.settings.files(), front)?;
    conditions.masks_secrets = place.settings.masks_secrets();
    let open =
        (place.target.is_some() && conditions.files == Files::Deny && front == Front::Terminal)
            .then(|| place.open(Stay::OneCommand))
            .transpose()?;
    let against = open
        .as_ref()
        .map_or_else(|| "a fake target on this machine".to_owned(), |_| place.describe());
    note(format!(
        "verifying Kimi {} against {against}, with --files {}",
        kimi.version, conditions.files
    ));
    let (mut verdict, sites) = std::thread::scope(|scope| {
        let sites = scope.spawn(|| require_sites(&kimi, conditions.files));
        let target = open.as_ref().map(|open| open.0.shared_machine());
        (
            reach_harness::verify(tools.subject(&kimi), &conditions, target),
            sites.join().unwrap_or(Ok(())),
        )
    });
    if let Err(error) = sites {
        // Whatever a wrapper script did this time, its hash says nothing about the Kimi behind it.
        verdict.verdict = verdict.verdict.max(Outcome::Inconclusive);
        verdict.cause =
            Some(verdict.cause.map_or(format!("{error:#}"), |cause| format!("{cause}\n{error:#}")));
    }
    tools.record(&kimi, &conditions, &verdict)?;
    note_unknown_tools(&verdict.unknown_tools);
    if as_json {
        let mut report = json!(verdict);
        for (key, value) in [
            ("version", json!(kimi.version)),
            ("sha256", json!(kimi.sha256)),
            ("binary", json!(kimi.bundle.to_string_lossy())),
            ("files", json!(conditions.files)),
            ("front", json!(front)),
            ("secrets", json!(place.settings.secrets())),
        ] {
            report[key] = value;
        }
        output::json(&report)?;
    } else {
        for check in &verdict.checks {
            data(format!(
                "{:5} {}",
                if check.outcome == Outcome::Ok { "pass" } else { "FAIL" },
                check.name
            ))?;
        }
        data(format!(
            "{}: {}",
            verdict.verdict,
            verdict.cause.as_deref().unwrap_or(&format!("Kimi {} may launch", kimi.version))
        ))?;
    }
    Ok((verdict.verdict != Outcome::Ok).into())
}

pub fn patch(bundle: &Path, only_check: bool) -> Result<u8> {
    let report =
        if only_check { reach_patcher::inspect(bundle) } else { reach_patcher::patch(bundle) };
    let report = match report {
        Err(error @ reach_patcher::Error::Unsupported { .. }) => {
            if only_check {
                data("unsupported")?;
            }
            return Err(hinted(
                error,
                "name `dist/main.mjs` of the npm package, or let `reach install kimi` set one up",
            ));
        }
        report => report?,
    };
    data(match (only_check, report.unpatched) {
        (true, 0) => "patched".to_owned(),
        (true, _) => "unpatched".to_owned(),
        (false, 0) => "already patched".to_owned(),
        (false, sites) => format!("patched {sites} sites (shell probes: {})", report.shell_probes),
    })?;
    if !report.missing_for_files.is_empty() {
        note(format!(
            "--files target needs sites that this bundle lacks: {}",
            report.missing_for_files.join(", ")
        ));
    }
    Ok((only_check && report.unpatched > 0).into())
}

pub fn install(layout: &Layout, version: Option<&Version>) -> Result<u8> {
    let version = Toolchain::new(layout)?.install(version)?;
    data(format!(
        "Kimi {version} is installed, patched and verified: {}",
        install::binary(layout, &version).display()
    ))?;
    if let Some(newest) = install::installed(layout).pop().filter(|newest| *newest > version) {
        note(format!(
            "`reach kimi` starts {newest}, the newest; `reach uninstall kimi --version {newest}` removes that"
        ));
    }
    Ok(0)
}

pub fn uninstall(layout: &Layout, version: Option<&Version>) -> Result<u8> {
    let removed = install::uninstall(layout, version)?;
    removed.iter().try_for_each(|version| data(format!("removed Kimi {version}")))?;
    match (version, removed.is_empty()) {
        (Some(version), true) => {
            return Err(hinted(
                format!("Kimi {version} is not installed"),
                "`reach doctor` lists the versions that are",
            ));
        }
        (None, true) => note("no managed Kimi is installed"),
        _ => {}
    }
    Ok(0)
}
