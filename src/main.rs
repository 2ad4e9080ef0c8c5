//! The `reach` program: arguments, output and wiring.

mod allowed_paths;
mod cli;
mod comforts;
mod commands;
mod config;
mod debug_log;
mod operator;
mod output;
mod past;
mod place;

use std::process::ExitCode;

use anyhow::Result;
use reach_broker::session::{Prompting, keep};
use reach_launcher::Layout;
use reach_launcher::claude::CLAUDE;
use reach_launcher::codex::CODEX;

use cli::{Cli, Command, GuardCommand, HarnessCommand};
use place::Place;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args_os().collect();
    let cli = cli::parse(args.clone()).unwrap_or_else(|error| {
        let attempt = cli::attempted_up(&args).filter(|_| error.use_stderr());
        if let Some((name, layout)) = attempt.zip(Layout::from_environment().ok()) {
            commands::session::note_failure(&layout.folder(), name.as_deref(), None);
        }
        error.exit()
    });
    run(cli).unwrap_or_else(|error| output::report(&error)).into()
}

/// Returns the exit status.
fn run(cli: Cli) -> Result<u8> {
    use commands::{
        agent, allow, copy, doctor, forward, guard, history, kimi, log, manual, run, secrets,
        session, shell,
    };
    let layout = &Layout::from_environment()?;
    debug_log::start(&layout.folder(), &cli.command);
    if cli.options.weaken_the_guard() && !matches!(cli.command, Command::Guard(_)) {
        place::refuse_an_agent()?;
    }
    let place = || Place::resolve(layout, cli.target.as_deref(), &cli.options);
    match &cli.command {
        Command::Kimi { args } => kimi::launch(&place()?, args),
        Command::Claude { args } => agent::launch_stock(&place()?, &CLAUDE, args),
        Command::Codex { args } => agent::launch_stock(&place()?, &CODEX, args),
        Command::Harness(HarnessCommand::Verify { agent, binary, acp, web, json }) => {
            match agent.stock() {
                None => kimi::verify(&place()?, binary.as_deref(), kimi::front(*acp, *web), *json),
                Some(_) if *acp || *web => {
                    Err(reach_base::Error::usage("--acp and --web are for Kimi").into())
                }
                Some(stock) => agent::verify_stock(&place()?, stock, binary.as_deref(), *json),
            }
        }
        Command::Patch { bundle, check } => kimi::patch(bundle, *check),
        Command::Install { version, .. } => kimi::install(layout, version.as_ref()),
        Command::Uninstall { version, .. } => kimi::uninstall(layout, version.as_ref()),
        Command::Exec { argv } => run::exec(&place()?, argv),
        Command::Wrap { argv } => run::wrap(&place()?, argv),
        Command::Shell => shell::run(&place()?),
        Command::Cp { paths } => copy::run(&place()?, paths),
        Command::Forward { port } => forward::run(&place()?, port),
        Command::Up { target, name } => {
            let name = name.as_ref().or(cli.options.session.as_ref());
            session::up(
                &layout.folder(),
                target.as_deref().or(cli.target.as_deref()),
                name.map(String::as_str),
                &cli.options,
            )
        }
        Command::Down { name, forget } => session::down(
            &layout.folder(),
            name.as_deref().or(cli.options.session.as_deref()),
            *forget,
        ),
        Command::Status { json } => session::status(&layout.folder(), *json),
        Command::Log { json, failed, limit } => {
            log::show(layout, cli.names_a_place().then(place).transpose()?, *json, *failed, *limit)
        }
        Command::Secrets => secrets::list(&place()?),
        Command::Doctor(request) => doctor::run(layout, place(), request),
        Command::Guard(GuardCommand::Check { line }) => guard::check(&place()?, line),
        Command::Guard(GuardCommand::Hook { host }) => Ok(guard::hook(layout, *host, &cli.options)),
        Command::Guard(GuardCommand::Install { host }) => {
            guard::set_up_hook(layout, *host, guard::Hook::Installed)
        }
        Command::Guard(GuardCommand::Uninstall { host }) => {
            guard::set_up_hook(layout, *host, guard::Hook::Removed)
        }
        Command::Past(command) => history::run(&place()?, command),
        Command::Allow(request) => allow::run(&place()?, request),
        Command::Completions { shell } => manual::completions(*shell),
        Command::Man { markdown } => manual::page(*markdown),
        Command::KeepSession { name, may_prompt } => {
            let prompting = if *may_prompt { Prompting::Allowed } else { Prompting::Never };
            keep::<config::Settings>(&layout.folder(), name, prompting)
        }
    }
}
