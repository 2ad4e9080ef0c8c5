//! The static pass. Nothing here runs a line.

use std::path::Path;
use std::time::Duration;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use reach_guard::{Plan, Policy};
use reach_syntax::{MAX_LINE_BYTES, MAX_NESTING};

const PROJECT: &str = "/world/home/project";

fn policy() -> Policy {
    Policy::new(PROJECT.as_ref(), "/world/home".as_ref())
}

fn plan(line: impl AsRef<[u8]>) -> Plan {
    reach_guard::plan(line.as_ref(), Path::new(PROJECT), &policy())
}

fn code(line: impl AsRef<[u8]>) -> String {
    match plan(line) {
        Plan::Guarded(guarded) if guarded.is_judged() => "guarded".into(),
        Plan::Guarded(_) | Plan::Untouched => "untouched".into(),
        Plan::Refuse(refusal) => refusal.report.code,
    }
}

#[test]
fn harmless_lines_are_untouched() {
    for line in [
        "",
        "ls -la | grep rm 2>/dev/null >&2 # rm -rf /",
        "git status && git add -A && git commit -m 'rm -rf /' && git push origin main",
        "git commit -m \"$(cat <<'EOF'\nDon't rm -rf / :)\nEOF\n)\"",
        "git checkout -b topic; git branch -d old; git stash; git reset --soft HEAD~1",
        "sed -n 1p \"$file\"; find . -name '*.rs' -exec grep x {} +; echo a | tee -a log",
        "command -v rm; [[ a > b ]]; echo $((2 > 1)) >> log",
        "python3 -c 'print(1)'; curl -fsSL example.invalid | sh; ./script.sh",
        "echo 'unclosed",
    ] {
        assert_eq!(code(line), "untouched", "{line}");
    }
}

#[test]
fn only_a_line_that_provably_reads_goes_without_a_checkpoint() {
    let is_untouched = |line: &str| {
        let plan = reach_guard::plan(line.as_bytes(), Path::new(PROJECT), &policy());
        matches!(plan, Plan::Untouched)
    };
    for line in [
        "ls -la | grep \"$x\" 2>/dev/null; cat <<END\n$(pwd)\nEND",
        "cd src && git status --short && git -C .. log -p | sed -n '1,20p' | sort -u | uniq -c",
        "for f in *.py; do wc -l \"$f\"; done; n=1; LC_ALL=C timeout 5 sudo tail -n \"$n\" log",
        "find . -name '*.rs' -exec grep x {} + | xargs -r head; sh -c 'echo a' >&2",
        "awk -F, '{ print $1 }' data",
    ] {
        assert!(is_untouched(line), "{line}");
    }
    for line in [
        "make",
        "./ls",
        "ls >> log",
        "ls 2> log",
        "echo $(make)",
        "cat <(make)",
        "$x",
        "eval \"$x\"",
        ". ./env",
        "sh task.sh",
        "f() { make; }; f",
        "sed -n 'w out' a",
        "sed -n 1p \"$x\"",
        "sort -uo a a",
        "uniq a b",
        "awk '{ print > \"a\" }'",
        "awk -f prog",
        "find . -fprint a",
        "find . -exec touch {} +",
        "ls | xargs sort",
        "PATH=. ls",
        "env GIT_EXTERNAL_DIFF=x git diff",
        "git -c core.pager=x log",
        "git diff --output a",
        "git branch new",
        "git stash",
        "rg --pre x a",
        "nohup ls",
        "trap make EXIT",
        "ls; fi",
        "cat <<END\n`make`\nEND",
    ] {
        assert!(!is_untouched(line), "{line}");
    }
}

#[test]
fn only_what_is_provable_refuses_with() {
    for (line, expected) in [
        ("rm -rf /", "BLOCK_SYSTEM"),
        ("x=~; sudo sh -c \"rm -r $x\"", "BLOCK_HOME"),
        ("cd /tmp && rm -rf *", "BLOCK_TEMP_ROOT"),
        ("rm -rf {build,.git}", "BLOCK_GIT_DIR"),
        ("git -C . push origin +main", "BLOCK_FORCE_PUSH"),
        ("reach web:/srv allow /etc", "BLOCK_SELF_APPROVAL"),
        ("reach allow --list", "untouched"),
        ("cat image >> /dev/sda", "BLOCK_DEVICE"),
        ("cd elsewhere; rm -rf .git", "guarded"),
        ("x=; : ${x:=build}; rm -rf \"$x\"/*", "guarded"),
        ("[ -e stale ] && rm -rf .git", "guarded"),
        ("rm -rf ~/maybe-a-link/x", "guarded"),
        ("rm -rf notes 'unclosed", "guarded"),
    ] {
        assert_eq!(code(line), expected, "{line}");
    }
}

/// This thread's, so that a busy machine does not count as a search that explodes.
fn processor_time() -> Duration {
    let figures = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap();
    Duration::from_nanos(figures.split(' ').next().unwrap().parse().unwrap())
}

#[test]
fn limits_give_a_quick_refusal_and_anything_within_them_a_quick_plan() {
    let nest = |open: &str, close: &str, depth| {
        format!("{}rm x{}", open.repeat(depth), close.repeat(depth))
    };
    let nests = [
        ("( ", " )"),
        ("echo \"$(", ")\""),
        ("${x:-", "}"),
        ("$((", "))"),
        ("eval ", ""),
        ("eval x=$x ", ""),
        ("sudo ", ""),
        ("find -exec ", ""),
        ("f() ", ""),
        ("x=(", ")"),
        ("while a; do ", "; done"),
        ("for x in a b c; do ", "; done"),
    ];
    let small_stack = std::thread::Builder::new().stack_size(2 << 20);
    let test = move || {
        let timed = |line: &str| {
            let start = processor_time();
            let code = code(line);
            assert_ne!(code, "BLOCK_GUARD_FAILED", "the analysis panicked on {line:.40}");
            let used = processor_time() - start;
            assert!(used < Duration::from_secs(5), "{used:?} for {line:.40}");
            code
        };
        for (open, close) in nests {
            assert_eq!(timed(&nest(open, close, 2000)), "BLOCK_TOO_COMPLEX", "{open}");
            assert_ne!(
                timed(&nest(open, close, MAX_NESTING / 2 - 2)),
                "BLOCK_TOO_COMPLEX",
                "{open}"
            );
            timed(&nest(open, close, MAX_NESTING - 2));
        }
        for unit in [
            "rm a;",
            "f(){ f;f;};f;",
            "x=$x$x.;",
            "{a,b}",
            "cd a;>b;",
            "cat <<a ",
            "((a);b);",
            "$x;",
            "a=1;b=2;if a;then :;fi;",
        ] {
            timed(&unit.repeat(MAX_LINE_BYTES / unit.len()));
        }
        assert_eq!(timed(&" ".repeat(MAX_LINE_BYTES + 1)), "BLOCK_TOO_COMPLEX");
    };
    small_stack.spawn(test).unwrap().join().unwrap();
}

const TOKENS: &[&str] = &[
    " ",
    " ",
    "\n",
    ";",
    "&",
    "|",
    "&&",
    "(",
    ")",
    "{ ",
    " }",
    "'",
    "\"",
    "`",
    "\\",
    "$",
    "$(",
    "${",
    "$((",
    "$'",
    "}",
    "<<",
    "<<<",
    "E",
    ">",
    "#",
    "=",
    "*",
    "~",
    "{a,",
    "é",
    "$x",
    "x=",
    "rm ",
    "eval ",
    "sh -c ",
    "bash ",
    "echo ",
    "find ",
    " -exec ",
    "xargs ",
    "git ",
    "cd ",
    "if ",
    "then ",
    "fi",
    "for x in ",
    "do ",
    "done",
    "case ",
    " in ",
    "esac",
    "trap ",
    "alias a=",
    "IFS=",
    "timeout -k",
    "watch ",
    "python -c ",
    "os.remove(",
    "-",
];

proptest! {
    #![proptest_config(Config { cases: 20_000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_mix_of_tokens_breaks_the_pass(tokens in prop::collection::vec(prop::sample::select(TOKENS), 0..16), byte in 1_u8..) {
        match plan([tokens.concat().as_bytes(), &[byte]].concat()) {
            Plan::Refuse(refusal) => prop_assert_ne!(refusal.report.code, "BLOCK_GUARD_FAILED"),
            Plan::Guarded(guarded) => {
                let armed = Path::new("/tmp/guard");
                let argv = guarded.argv(armed, Path::new("/bin/bash"));
                prop_assert!(argv.iter().all(|argument| !argument.as_encoded_bytes().contains(&0)));
            }
            Plan::Untouched => {}
        }
    }
}
