//! Commands that provably change no file, and so need no checkpoint. Any other command gets one.

use super::{GIT, Options, is_listed};

/// No argument makes these write.
pub(super) const READERS: &str = ": [ test true false echo printf cd pushd popd pwd exit return \
    set break continue shift read wait sleep type which whereis cat tac head tail wc ls stat du df \
    grep egrep fgrep zcat zgrep cut tr paste join comm cmp diff nl od hexdump rev fold column \
    expand seq expr basename dirname realpath readlink md5sum sha1sum sha256sum sha512sum shasum \
    cksum strings jq uname id whoami groups nproc uptime free ps pgrep printenv locale getconf \
    getent lsof date hostname";

/// These write only with one of the options at the end.
pub(super) const READERS_UNLESS: &[(&str, Options, &str)] = &[
    ("sort gsort", Options::new("oktST", "output=o: compress-program:"), "o compress-program"),
    ("rg", Options::new("ABCefgjmMrtT", "pre: hostname-bin:"), "pre hostname-bin"),
    ("tree", Options::new("LPI", ""), "o R"),
    ("file", Options::new("", "compile=C"), "C"),
    ("base64", Options::new("", "output=o:"), "o"),
];

/// Git's verbs that only read. `status` and `diff` may refresh the index, which keeps its meaning.
pub(super) const GIT_READERS: &str = "status diff log show blame grep ls-files ls-tree rev-parse \
    rev-list cat-file describe shortlog show-ref for-each-ref merge-base check-ignore";

/// Programs whose work lies beyond the files, where no rewind takes it back.
pub(super) const OUTSIDE: &str = "docker docker-compose podman kubectl helm terraform tofu \
    ansible* ssh scp sftp systemctl service psql mysql mariadb mongosh redis-cli aws gcloud az gh \
    apt apt-get dnf yum apk pacman brew crontab kill pkill killall";

/// These add no effect of their own to the command that they wrap.
pub(crate) const TRANSPARENT: &str = "command builtin exec env timeout nice xargs sudo busybox";

/// Whether `program` is sure to change no file. A NUL in `words` is text that is not known yet.
pub(crate) fn only_reads(program: &str, words: &[&str]) -> bool {
    if is_listed(READERS, program) {
        // `printf -v PATH` would change what the next name means.
        return !words.contains(&"PATH");
    }
    if words.iter().any(|word| word.contains('\0')) {
        return false;
    }
    if let Some((_, options, writing)) =
        READERS_UNLESS.iter().find(|(names, ..)| is_listed(names, program))
    {
        return !options.parse(words).has(writing);
    }
    match program {
        "find" => !words.iter().any(|word| is_listed("-delete -exec* -ok* -fprint* -fls", word)),
        "uniq" => Options::new("fsw", "").parse(words).operands.len() < 2,
        "sed" => only_prints_lines(words),
        "awk" | "gawk" | "mawk" => {
            let acts = |word: &&str| word.contains(['>', '|', '@']) || word.contains("system");
            !words.iter().any(acts)
                && !Options::new("Fv", "").parse(words).has("f i E l o p d")
                && !words.iter().any(|word| word.starts_with("--"))
        }
        "git" => git_only_reads(words),
        _ => false,
    }
}

/// `sed -n 10,20p FILE` and the like.
fn only_prints_lines(words: &[&str]) -> bool {
    let is_script = |word: &str| word.bytes().all(|byte| b"0123456789,;$+ pq".contains(&byte));
    match words {
        ["-n", script, files @ ..] | [script, files @ ..] => {
            is_script(script) && !files.iter().any(|file| file.starts_with('-'))
        }
        [] => false,
    }
}

fn git_only_reads(words: &[&str]) -> bool {
    let (own, rest) = words.split_at(GIT.leading(words));
    // A setting may name a program for git to run.
    if GIT.parse(own).has("c config-env exec-path") {
        return false;
    }
    let writing = Options::new("", "output: open-files-in-pager=O ext-diff");
    match rest {
        ["branch"] | ["branch", "-a" | "-r" | "-v" | "-vv" | "--show-current"] => true,
        ["remote"] | ["remote", "-v"] | ["stash", "list"] | ["tag"] => true,
        [verb, rest @ ..] => {
            is_listed(GIT_READERS, verb) && !writing.parse(rest).has("output O ext-diff")
        }
        [] => true,
    }
}

/// A name for what `program` does outside the files, if it is known to.
pub(crate) fn reaches_outside(program: &str, words: &[&str]) -> Option<String> {
    match (program, &words[GIT.leading(words)..]) {
        ("git", ["push", ..]) => Some("git push".to_owned()),
        ("npm" | "yarn" | "pnpm" | "cargo", ["publish", ..]) => Some(format!("{program} publish")),
        ("curl", _)
            if Options::new("XdFTHo", "request=X: data=d: data-raw=d: json=d: form=F:")
                .parse(words)
                .has("X d F T") =>
        {
            Some("curl".to_owned())
        }
        _ => is_listed(OUTSIDE, program).then(|| program.to_owned()),
    }
}
