//! What clap cannot do alone: pass an agent's arguments through, and tell a typo from a host.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

use super::{Cli, Command, GuardCommand};

/// These were hosts like any other before they were commands.
const ONCE_HOSTS: [&str; 11] = [
    "allow", "claude", "codex", "cp", "diff", "forward", "history", "restore", "rewind", "secrets",
    "shell",
];

const AGENTS: [&str; 3] = ["kimi", "claude", "codex"];

pub fn parse(args: Vec<OsString>) -> Result<Cli, clap::Error> {
    try_parse(args).and_then(refuse_an_unused_target)
}

/// For a command line that cannot be parsed. If it is an `up`, gives the session that it names, if any.
pub fn attempted_up(args: &[OsString]) -> Option<Option<String>> {
    word_positions(args).iter().take(2).find(|&&at| args[at] == "up")?;
    let words: Vec<_> =
        args.iter().filter_map(|arg| arg.to_str()).flat_map(|arg| arg.splitn(2, '=')).collect();
    let named = words.windows(2).find(|pair| ["--name", "--session"].contains(&pair[0]));
    Some(named.map(|pair| pair[1].to_owned()))
}

/// Ignoring it would act on something other than what the user named.
fn refuse_an_unused_target(cli: Cli) -> Result<Cli, clap::Error> {
    let hint = match &cli.command {
        _ if cli.target.is_none() && cli.options.via.is_none() => return Ok(cli),
        Command::Down { .. } | Command::Status { .. } => {
            "it goes by the names of sessions, which `reach status` lists"
        }
        Command::Up { target: Some(_), .. } if cli.target.is_some() => {
            "give the target once, after `up`"
        }
        Command::Patch { .. } | Command::Install { .. } | Command::Uninstall { .. } => {
            "Kimi lives on this machine"
        }
        Command::Guard(command) if !matches!(command, GuardCommand::Check { .. }) => {
            "the hook is for this machine; `reach TARGET kimi` needs none"
        }
        _ => return Ok(cli),
    };
    Err(clap::Error::raw(
        ErrorKind::ArgumentConflict,
        format!("this command takes no TARGET\nhint: {hint}\n"),
    ))
}

pub fn try_parse(args: Vec<OsString>) -> Result<Cli, clap::Error> {
    let names = command_names();
    let parsed = parse_as_given(args.clone(), &names);
    let Some(&first) = word_positions(&args).first() else { return parsed };
    let word = args[first].to_string_lossy();
    let Some(meant) = similar_command(&word, &names) else { return parsed };
    let mut corrected = args.clone();
    corrected[first] = meant.clone().into();
    // `reach instal kimi` is a typo, but `reach logs exec -- ls` can only be about a host.
    // Anything may follow an agent, so `reach code exec -- ls` is about a host too.
    let could_be_meant = !AGENTS[1..].contains(&&*meant)
        && parse_as_given(corrected, &names).is_ok_and(|cli| cli.target.is_none());
    if parsed.is_ok() && !could_be_meant {
        return parsed;
    }
    let word = reach_base::text::one_line(&word);
    let message = format!(
        "`{word}` is not a command; did you mean `{meant}`?\nhint: for a host of that name, write ssh://{word}\n"
    );
    Err(clap::Error::raw(ErrorKind::InvalidSubcommand, message))
}

fn parse_as_given(mut args: Vec<OsString>, names: &[String]) -> Result<Cli, clap::Error> {
    let given = args.clone();
    let is_command = |at: &usize| names.iter().any(|name| given[*at] == **name);
    let words = word_positions(&args);
    let mut command = words.iter().copied().take(2).find(is_command);
    if let [first, second, ..] = words[..]
        && ONCE_HOSTS.iter().any(|name| args[first] == *name)
        && is_command(&second)
        && !is_a_copy(&args, &words)
        && !is_an_agents_own(&args, first, second)
    {
        args[first].push(":");
        command = Some(second);
    }
    if let Some(at) = command.filter(|&at| {
        AGENTS.iter().any(|it| args[at] == *it) && args.get(at + 1).is_some_and(|next| next != "--")
    }) {
        args.insert(at + 1, "--".into());
    }
    Cli::try_parse_from(args).map_err(|error| match error.kind() {
        // clap's own message would list the hidden commands too.
        ErrorKind::MissingSubcommand if command.is_none() => clap::Error::raw(
            ErrorKind::MissingSubcommand,
            "a command is missing\nhint: `reach TARGET kimi` starts Kimi, and `reach --help` lists the rest\n",
        ),
        _ => error,
    })
}

/// In `reach codex exec 'fix it'`, `exec` is Codex's, and so is the prompt in `reach claude -p status`.
/// reach's own `exec` is told by its `--`.
fn is_an_agents_own(args: &[OsString], first: usize, second: usize) -> bool {
    let reach = Cli::command();
    let is_foreign = |arg: &OsString| {
        let name = arg.to_string_lossy();
        let name = name.split('=').next().unwrap_or_default();
        name.starts_with('-')
            && !reach
                .get_arguments()
                .any(|it| it.get_long().is_some_and(|long| name == format!("--{long}")))
    };
    let is_codexs_exec = args[first] == "codex"
        && args[second] == "exec"
        && args.get(second + 1).is_none_or(|next| next != "--");
    AGENTS.iter().any(|name| args[first] == *name)
        && (is_codexs_exec || args[first + 1..second].iter().any(is_foreign))
}

/// In `reach cp log :`, `log` is a file.
fn is_a_copy(args: &[OsString], words: &[usize]) -> bool {
    let runs_a_program =
        ["cp", "exec", "wrap"].iter().chain(&AGENTS).any(|name| args[words[1]] == *name);
    let ends_on_the_target =
        words.last().is_some_and(|&at| args[at].as_encoded_bytes().starts_with(b":"));
    args[words[0]] == "cp" && ends_on_the_target && !runs_a_program
}

fn command_names() -> Vec<String> {
    let reach = Cli::command();
    reach
        .get_subcommands()
        .map(clap::Command::get_name)
        .chain(["help"])
        .map(str::to_owned)
        .collect()
}

/// Where the first arguments are that are neither options nor their values.
fn word_positions(args: &[OsString]) -> Vec<usize> {
    let reach = Cli::command();
    let takes_a_value = |typed: &OsString| {
        let name = typed.to_str().and_then(|typed| typed.strip_prefix("--"));
        let mut options = reach.get_arguments().filter(|option| option.get_action().takes_values());
        name.is_some() && options.any(|option| option.get_long() == name)
    };
    let mut positions = Vec::new();
    let mut rest = args.iter().enumerate().skip(1).take_while(|(_, arg)| *arg != "--");
    while let Some((at, arg)) = rest.next() {
        if takes_a_value(arg) {
            rest.next();
        } else if !arg.as_encoded_bytes().starts_with(b"-") {
            positions.push(at);
        }
    }
    positions
}

fn similar_command(word: &str, names: &[String]) -> Option<String> {
    if !word.chars().all(char::is_alphabetic) {
        return None;
    }
    let distance =
        |name: &str| (strsim::damerau_levenshtein(&word.to_lowercase(), name), name.to_owned());
    // Any host of two letters would be a typo of `cp`.
    let (distance, name) =
        names.iter().filter(|name| *name != "cp").map(|name| distance(name)).min()?;
    (!names.iter().any(|name| name == word) && distance <= if name.len() > 6 { 2 } else { 1 })
        .then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Cli, String> {
        try_parse(format!("reach {line}").split(' ').map(Into::into).collect())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn kimi_gets_its_arguments_even_where_reach_has_the_same() {
        for line in
            ["web --files target kimi --session x -- y", "--guard off kimi -- --session x -- y"]
        {
            let cli = parse(line).unwrap();
            assert!(
                matches!(&cli.command, Command::Kimi { args } if args == &["--session", "x", "--", "y"])
            );
            assert_eq!(cli.options.session, None);
        }
        assert!(matches!(
            parse("install kimi --version 1.2.3").unwrap().command,
            Command::Install { version: Some(_), .. }
        ));
    }

    #[test]
    fn codex_and_claude_get_words_that_are_commands_too() {
        for line in
            ["codex exec go", "web codex exec -- go", "claude -p status", "web claude doctor"]
        {
            assert!(
                matches!(
                    parse(line).unwrap().command,
                    Command::Codex { .. } | Command::Claude { .. }
                ),
                "{line}"
            );
        }
    }

    #[test]
    fn a_typo_is_never_a_host() {
        for (line, meant) in [
            ("kmii", "kimi"),
            ("stauts", "status"),
            ("instal kimi", "install"),
            ("docter kimi", "doctor"),
            ("gaurd install kimi", "guard"),
            ("exce -- ls", "exec"),
        ] {
            assert!(
                parse(line).err().unwrap().contains(&format!("did you mean `{meant}`")),
                "{line}"
            );
        }
        for line in [
            "logs exec -- ls",
            "db kimi",
            "docker kimi",
            "ssh://instal kimi",
            "history kimi",
            "diff exec -- ls",
            "allow undo",
            "allow0 kimi",
            "dif kimi",
            "shell kimi",
            "forward exec -- ls",
            "cp undo",
            "codex kimi",
            "claude exec -- ls",
            "codex exec -- ls",
            "code exec ls",
            "codex --files target codex",
            "gcp undo",
            "cp cp a :b",
            "--env A=1 --reconnect 1m web kimi",
        ] {
            assert!(parse(line).unwrap().target.is_some(), "{line}");
        }
    }

    #[test]
    fn a_file_may_have_a_commands_name() {
        assert!(matches!(
            parse("cp log :").unwrap(),
            Cli { target: None, command: Command::Cp { .. }, .. }
        ));
    }

    #[test]
    fn every_help_has_an_example() {
        fn check(command: &clap::Command) {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(
                help.starts_with("Example") && help.contains("\n  reach "),
                "{}",
                command.get_name()
            );
            command.get_subcommands().filter(|command| !command.is_hide_set()).for_each(check);
        }
        check(&Cli::command());
    }
}
