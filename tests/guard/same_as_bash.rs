//! Lines from a grammar do the same with the guard as without it.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::world::World;

const LINES: usize = 150;

fn word() -> impl Strategy<Value = String> {
    let piece = select(
        &[
            "a",
            "b",
            "old",
            "$n",
            "$((n++))",
            "$((n+=2))",
            "${x:=y}",
            "${x:-d}",
            "${x:?}",
            "$unset",
            "$two",
            "\"$two\"",
            "$(echo s)",
            "`echo t`",
            "$(echo r >> ran; echo u)",
            "${z:=$(echo v >> ran; echo w)}",
            "$?",
            "$((BASHPID == $$))",
            "${#x}",
            "'q r'",
            "o*",
        ][..],
    );
    // A redirection is in a subshell of its own only where its word runs a command.
    let pieces = prop::collection::vec(piece, 1..4).prop_map(|pieces| pieces.concat());
    pieces.prop_filter("reads BASHPID beside a command", |word| {
        !word.contains("BASHPID") || !(word.contains("echo"))
    })
}

fn command() -> impl Strategy<Value = String> {
    let shape = select(
        &[
            "echo $n > @",
            "/bin/echo $n > @",
            "false || echo $? > @",
            "> @ printf %s $((n++))",
            "true; : > @; echo $_",
            "> @",
            "echo $? 2>/dev/null >| @",
            "v=$(false) > @",
            "{ echo $?; } &> @",
            "exec 3> @",
            "(echo $n) > @",
            "echo a | tee @",
            "rm -f @",
            "rm @ > @",
            "cp old @",
            "mv -f old @",
            "sed -i s/l/L/ @",
            "touch @",
            "mkdir -p @",
            "$tool -f @",
            "eval 'echo $? > @'",
            "sh -c 'echo 1 > \"$0\"' @",
            "false",
            "cat old >> @",
        ][..],
    );
    (shape, word(), word()).prop_map(|(shape, first, second)| {
        let first = if shape.starts_with("eval") { first.replace('\'', "\"") } else { first };
        shape.replacen('@', &first, 1).replacen('@', &second, 1)
    })
}

fn line() -> impl Strategy<Value = String> {
    let frame = select(
        &[
            "@",
            "@",
            "for i in 1 2; do @; done",
            "f() { @; }; f; f",
            "@ || echo failed",
            "if @; then echo yes; fi",
            "true | @",
            "! @",
            "time @",
        ][..],
    );
    let statement = (frame, command()).prop_map(|(frame, command)| frame.replace('@', &command));
    let options = select(
        &[
            "",
            "",
            "set -u;",
            "set -e;",
            "IFS=,;",
            "IFS=' /e';",
            "set -C;",
            "set -f;",
            "set -o posix;",
        ][..],
    );
    (options, prop::collection::vec(statement, 1..4)).prop_map(|(options, statements)| {
        format!(
            "n=0 two='c d' tool=rm; {options} {}; echo \"$? $n ${{x-}} ${{z-}}\"",
            statements.join("; ")
        )
    })
}

#[test]
fn status_output_and_files_are_those_of_plain_bash() {
    compare(|world, line| world.guarded(line));
}

/// `sudo` makes the line a split one, as a word that may name any place does.
#[test]
fn so_they_are_with_the_shell_outside_the_boundary() {
    compare(|world, line| {
        let (shim, line) =
            (r#"exec "$KIMI_SHELL_PATH" -c "$0""#, format!("true || sudo -V; {line}"));
        world.command(&["reach", "wrap", "--", "sh", "-c", shim, &line].map(Into::into))
    });
}

fn compare(guard: impl Fn(&World, &str) -> String) {
    let mut world = World::new();
    world.read("mkdir ~/small");
    (world.cwd, world.policy.workspace) = ("/world/home/small".into(), "/world/home/small".into());
    let mut runner = TestRunner::deterministic();
    for _ in 0..LINES {
        let line = line().new_tree(&mut runner).unwrap().current();
        let plain = world.command(&["/bin/bash", "-c", &line, "bash"].map(Into::into));
        let observe = |command: &str| {
            format!(
                "find . -mindepth 1 -delete; echo old | tee old > a; {command} 2>/dev/null; echo \"status $?\"; ls -p; grep -r '' . | sort"
            )
        };
        let both =
            world.sh(&format!("{}; echo ===; {}", observe(&plain), observe(&guard(&world, &line))));
        let (plain, guarded) = both.stdout.split_once("===\n").unwrap();
        assert_eq!(guarded, plain, "{line}");
    }
}
