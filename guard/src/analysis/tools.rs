//! Which commands may destroy something. The run-time script decides whether they really do.

use super::field::{Field, UNKNOWN};

pub const SHELLS: &[&str] = &["sh", "bash", "dash", "ash", "zsh", "ksh", "mksh"];
/// Commands whose operands are all lost.
pub const REMOVERS: &[&str] = &["rm", "unlink", "shred", "rimraf"];
/// Commands whose last operand gives the others their meaning.
pub const COPIERS: &[&str] = &["mv", "cp", "install", "ln", "rsync"];
const DISK_TOOLS: &[&str] = &[
    "mkfs",
    "mke2fs",
    "mkswap",
    "mkdosfs",
    "mkntfs",
    "wipefs",
    "blkdiscard",
    "fdisk",
    "sfdisk",
    "sgdisk",
    "gdisk",
    "cfdisk",
    "parted",
    "cryptsetup",
    "pvcreate",
    "badblocks",
];
/// Git's subcommands that may discard work. `checkout`, `reset` and a few more are told apart by their options.
const GIT_DISCARDING: &[&str] = &[
    "restore",
    "clean",
    "rm",
    "update-ref",
    "checkout-index",
    "read-tree",
    "filter-branch",
    "filter-repo",
];

/// The name that decides how a command is treated: `/bin/rm` is `rm`, and `mkfs.ext4` is `mkfs`.
pub fn program(name: &Field) -> &str {
    match name.text().rsplit('/').next().unwrap_or_default() {
        name if name.starts_with("mkfs.") => "mkfs",
        name if name.starts_with("python") => "python",
        "nodejs" => "node",
        name => name,
    }
}

/// Whether an argument is a cluster with one of the `short` letters, or abbreviates or is one of the `long` options.
pub fn has_option(arguments: &[Field], short: &str, long: &[&str]) -> bool {
    arguments.iter().map(Field::text).take_while(|&text| text != "--").any(|text| {
        match text.strip_prefix("--") {
            Some(name) => {
                long.iter().any(|option| option.starts_with(name.split('=').next().unwrap_or(name)))
            }
            None => text
                .strip_prefix('-')
                .is_some_and(|letters| letters.contains(|letter| short.contains(letter))),
        }
    })
}

pub fn may_destroy(program: &str, arguments: &[Field]) -> bool {
    let has = |short, long| has_option(arguments, short, long);
    let any = |test: fn(&str) -> bool| arguments.iter().map(Field::text).any(test);
    if let [only] = arguments
        && ["--version", "--help"].contains(&only.text())
    {
        return false;
    }
    match program {
        "mv" | "cp" | "install" | "rsync" | "truncate" | "sponge" => true,
        "tee" => {
            !arguments.is_empty()
                && (!has("a", &["append"]) || any(|text| text.starts_with("/dev/")))
        }
        "ln" => has("f", &["force"]),
        "dd" => any(|text| text.starts_with("of=") || text.starts_with(char::from(UNKNOWN))),
        "sed" | "perl" => has("i", &["in-place"]),
        "sort" | "curl" => has("o", &["output"]),
        "wget" => has("O", &["output-document"]),
        "zip" => has("m", &["move"]),
        "patch" => has("R", &["reverse"]),
        "unzip" => has("o", &[]),
        "gzip" | "gunzip" | "bzip2" | "bunzip2" | "xz" | "unxz" | "zstd" | "unzstd" => {
            has("f", &["force"])
        }
        "tar" => {
            has("xc", &["extract", "create"])
                || arguments.first().is_some_and(|first| first.text().contains(['x', 'c']))
        }
        "chmod" | "chown" | "chgrp" => {
            has("R", &["recursive"]) || any(|text| text.starts_with('/'))
        }
        "find" => any(|text| text == "-delete"),
        "git" => git_may_destroy(arguments),
        _ => REMOVERS.contains(&program) || DISK_TOOLS.contains(&program),
    }
}

/// The subcommand and its arguments, without git's own options.
pub fn git_subcommand(mut arguments: &[Field]) -> &[Field] {
    while let [first, rest @ ..] = arguments {
        arguments = match first.text() {
            "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" => {
                rest.get(1..).unwrap_or_default()
            }
            text if text.starts_with('-') => rest,
            _ => break,
        };
    }
    arguments
}

/// Whether git is told to stash untracked files.
pub fn stashes_untracked(arguments: &[Field]) -> bool {
    matches!(git_subcommand(arguments), [name, rest @ ..]
        if name.text() == "stash" && has_option(rest, "ua", &["include-untracked", "all"]))
        && !git_may_destroy(arguments)
}

fn git_may_destroy(arguments: &[Field]) -> bool {
    let [subcommand, arguments @ ..] = git_subcommand(arguments) else { return false };
    let is_open = arguments.iter().any(|field| field.bytes.first() == Some(&UNKNOWN));
    let has = |short, long| has_option(arguments, short, long);
    let verb =
        arguments.iter().map(Field::text).find(|text| !text.starts_with('-')).unwrap_or_default();
    match subcommand.text() {
        "clean" if has("", &["dry-run"]) => false,
        "rm" if has("", &["cached"]) => false,
        "checkout" => is_open || has("fB", &["force"]) || !has("b", &["orphan"]),
        "switch" => is_open || has("fC", &["force-create", "discard-changes"]),
        "reset" => is_open || has("", &["hard", "merge", "keep"]),
        "branch" => is_open || has("DfMC", &["force"]),
        "tag" => has("df", &["delete", "force"]),
        "mv" => has("f", &["force"]),
        "apply" => has("R", &["reverse"]),
        "rebase" => arguments.iter().any(|field| field.bytes.starts_with(b"--onto")),
        "fetch" => arguments.iter().map(Field::text).any(|text| {
            let is_local = text.split_once(':').is_some_and(|(_, to)| !to.contains("remotes/"));
            is_local && (text.starts_with('+') || has("f", &["force"]))
        }),
        "diff" | "log" | "show" | "archive" => {
            arguments.iter().any(|field| field.bytes.starts_with(b"--output="))
        }
        "stash" => ["drop", "clear", "\0"].contains(&verb),
        "reflog" => ["expire", "delete"].contains(&verb),
        "worktree" => verb == "remove",
        "submodule" => verb == "foreach" || has("f", &["force"]),
        "push" => {
            let is_special = |field: &Field| matches!(field.bytes.first(), Some(b'+' | b':'));
            is_open
                || has("fd", &["force-with-lease", "delete", "mirror", "prune"])
                || arguments.iter().any(is_special)
        }
        name => !subcommand.is_known() || GIT_DISCARDING.contains(&name),
    }
}

/// Fills in unknown arguments that cannot change what a command destroys.
pub fn settle_unknowns(program: &str, arguments: &mut [Field]) {
    let subcommand =
        git_subcommand(arguments).first().map(|name| name.text().to_owned()).unwrap_or_default();
    let own_options = arguments.len() - git_subcommand(arguments).len();
    let mut has_script = false;
    for index in 0..arguments.len() {
        let previous = index.checked_sub(1).map_or("", |previous| arguments[previous].text());
        let is_option = arguments[index].bytes.starts_with(b"-");
        let is_script =
            !is_option && (!has_script || previous.ends_with('e') && previous.starts_with('-'));
        has_script |= is_script;
        let is_output = previous.starts_with("--output")
            || previous.starts_with('-') && previous.ends_with(['o', 'O']);
        let stand_in = match (program, &subcommand[..]) {
            ("sed" | "perl", _) if is_script => "script",
            ("curl" | "wget" | "sort", _) if !is_option && !is_output => "input",
            ("git", "push")
                if index > own_options + 1 && arguments[index].bytes.first() == Some(&UNKNOWN) =>
            {
                "branch"
            }
            _ => continue,
        };
        if !arguments[index].is_known() {
            arguments[index] = Field::literal(stand_in.as_bytes());
        }
    }
}

/// Whether text that could not be analysed names a command that destroys things.
pub fn is_mentioned(text: &[u8]) -> bool {
    let is_name = |word: &str| {
        REMOVERS.contains(&word)
            || DISK_TOOLS.contains(&word)
            || ["mv", "dd", "truncate", "-delete", "--hard", "--force"].contains(&word)
    };
    String::from_utf8_lossy(text)
        .split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .any(is_name)
}

/// A command that runs the command given in its arguments.
pub struct Wrapper {
    names: &'static [&'static str],
    /// The options that take the next argument as their value.
    valued: &'static [&'static str],
    /// How many operands come before the command.
    operands: usize,
}

const WRAPPERS: &[Wrapper] = &[
    Wrapper {
        names: &["command", "builtin", "nohup", "setsid", "busybox", "chronic", "unbuffer"],
        valued: &[],
        operands: 0,
    },
    Wrapper { names: &["exec"], valued: &["-a"], operands: 0 },
    Wrapper { names: &["env"], valued: &["-u", "--unset", "-C", "--chdir"], operands: 0 },
    Wrapper {
        names: &["nice", "ionice"],
        valued: &["-n", "--adjustment", "-c", "--class"],
        operands: 0,
    },
    Wrapper {
        names: &["time", "strace"],
        valued: &["-o", "-e", "--format", "--output"],
        operands: 0,
    },
    Wrapper { names: &["stdbuf"], valued: &["-i", "-o", "-e"], operands: 0 },
    Wrapper { names: &["timeout"], valued: &["-s", "--signal", "-k", "--kill-after"], operands: 1 },
    Wrapper { names: &["flock"], valued: &["-w", "--timeout", "-E"], operands: 1 },
    Wrapper { names: &["chrt", "taskset"], valued: &[], operands: 1 },
    Wrapper { names: &["uv", "poetry", "pipenv"], valued: &["--with", "--python"], operands: 1 },
    Wrapper { names: &["npx"], valued: &["-p", "--package"], operands: 0 },
    Wrapper {
        names: &["sudo", "doas"],
        valued: &[
            "-u", "--user", "-g", "--group", "-p", "--prompt", "-C", "-D", "--chdir", "-T", "-U",
        ],
        operands: 0,
    },
    Wrapper {
        names: &["xargs", "parallel"],
        valued: &[
            "-a",
            "--arg-file",
            "-d",
            "--delimiter",
            "-E",
            "-I",
            "-J",
            "-L",
            "-n",
            "--max-args",
            "-P",
            "--max-procs",
            "-s",
            "-j",
        ],
        operands: 0,
    },
];

impl Wrapper {
    pub fn named(program: &str) -> Option<&'static Self> {
        WRAPPERS.iter().find(|wrapper| wrapper.names.contains(&program))
    }

    /// How many of `arguments` come before the wrapped command.
    pub fn own_arguments(&self, arguments: &[Field]) -> usize {
        let mut operands = self.operands;
        let mut index = 0;
        while let Some(text) = arguments.get(index).map(Field::text) {
            if text.starts_with('-') {
                let last_of_cluster = text
                    .chars()
                    .last()
                    .filter(|_| text.len() == 3)
                    .map(|letter| format!("-{letter}"));
                let is_valued =
                    |option: &&str| *option == text || Some(*option) == last_of_cluster.as_deref();
                index += usize::from(self.valued.iter().any(is_valued));
            } else if !text.contains('=') {
                if operands == 0 {
                    break;
                }
                operands -= 1;
            }
            index += 1;
        }
        index.min(arguments.len())
    }
}
