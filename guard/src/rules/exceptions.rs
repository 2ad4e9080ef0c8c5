//! What a command needs of the kernel's boundary, beyond the places that every command may write.

use super::{GIT, Options, is_listed};

/// These fail or give an incomplete answer when confined: they gain privileges, mount, look into
/// other processes, or start a server that the operator may go on to use.
pub(super) const UNCONFINABLE: &str = "sudo doas su pkexec sg newgrp passwd chsh crontab at ping \
    ping6 mtr mount umount fusermount* podman podman-compose buildah nsenter bwrap firejail \
    apptainer singularity flatpak snap lsof fuser pwdx pmap lsns lsfd lslocks jcmd jmap jstack tmux \
    screen";

/// The same, with one of the options at the end.
pub(super) const UNCONFINABLE_WITH: &[(&str, Options, &str)] = &[
    ("ss netstat", Options::new("fAFN", "processes=p program=p"), "p"),
    ("strace ltrace gdb perf py-spy", Options::new("", "pid=p attach=p"), "p"),
    ("unshare", Options::new("", "mount=m mount-proc=m"), "m"),
];

/// It is the job of these to change the system or a folder of credentials.
pub(super) const KEEPERS: &str = "apt apt-get dpkg dnf yum rpm apk pacman zypper brew systemctl \
    service nginx apachectl certbot useradd adduser usermod groupadd update-alternatives ldconfig \
    docker docker-compose ssh ssh-keygen gpg gpgconf";

/// Without an option that a rule judges, these only make or add to what they name.
pub(crate) const MAKERS: &str = "mkdir touch rmdir ln mkfifo tee install unzip";

/// Whatever their options, these change only their operands. With those in the workspace, they need no boundary.
pub(crate) const BOUND_TO_OPERANDS: &str = "rm unlink mkdir touch";

/// The shell's own commands that start no program and write no file.
pub(crate) const BUILTINS: &str = ": [ test true false echo printf cd pushd popd dirs pwd exit \
    return break continue set shift shopt read mapfile readarray getopts let export local declare \
    typeset readonly unset umask ulimit wait jobs disown bg fg kill type hash times compgen unalias";

/// Git's verbs that change files anywhere in the work tree.
const SWITCHING_VERBS: &str =
    "checkout switch stash merge pull rebase cherry-pick revert am bisect sparse-checkout";

pub(crate) fn is_unconfinable(program: &str, words: &[&str]) -> bool {
    let applies = |(names, options, with): &(&str, Options, &str)| {
        is_listed(names, program) && options.parse(words).has(with)
    };
    is_listed(UNCONFINABLE, program) || UNCONFINABLE_WITH.iter().any(applies)
}

pub(crate) fn is_keeper(program: &str, words: &[&str]) -> bool {
    match (program, &words[GIT.leading(words)..]) {
        // None of these runs a hook.
        ("git", ["config", rest @ ..]) => {
            Options::new("f", "global system file=f:").parse(rest).has("global system f")
        }
        ("git", ["worktree", "remove" | "move", ..]) => true,
        ("git", [verb, ..]) => verb.starts_with("credential"),
        _ => is_listed(KEEPERS, program),
    }
}

/// Whether it puts programs in a `bin` folder that people keep their own in too.
pub(crate) fn installs_programs(program: &str, words: &[&str]) -> bool {
    let has = |list| words.iter().any(|word| is_listed(list, word));
    match program {
        "python" => matches!(words, ["-m", "pip" | "pipx", ..]) && has("install uninstall"),
        "npm" | "pnpm" | "yarn" | "corepack" => has("-g --global global link enable"),
        "uv" => has("tool --system") || matches!(words, ["python", "install", ..]),
        _ => is_listed("pip* gem", program) && has("install uninstall update upgrade"),
    }
}

/// Whether it makes a new folder that it names, and runs none of the project's code.
pub(crate) fn makes_a_folder(program: &str, words: &[&str]) -> bool {
    let makes = match program {
        "git" => matches!(words[GIT.leading(words)..], ["clone" | "init", ..]),
        "python" => matches!(words, ["-m", "venv", ..]),
        "cargo" => matches!(words, ["new", ..]),
        _ => program == "virtualenv",
    };
    makes && !words.contains(&"--clear")
}

/// For git's verb and its arguments.
pub(crate) fn switches_the_work_tree(subcommand: &[&str]) -> bool {
    match subcommand {
        ["stash", "list" | "show" | "drop" | "clear", ..] => false,
        ["checkout" | "switch", "-b" | "-c", _] => false,
        ["checkout", rest @ ..] if rest.contains(&"--") => false,
        ["reset", rest @ ..] => rest.iter().any(|word| is_listed("--hard --merge --keep", word)),
        [verb, ..] => is_listed(SWITCHING_VERBS, verb),
        [] => false,
    }
}
