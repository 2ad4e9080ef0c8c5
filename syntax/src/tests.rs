use std::io::Write;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use super::*;

fn bash_accepts(line: &str) -> bool {
    let mut bash = Command::new("bash");
    bash.args(["-n", "-O", "extglob"]).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut child = bash.spawn().expect("this test needs bash: install the package bash");
    child.stdin.take().unwrap().write_all(line.as_bytes()).unwrap();
    child.wait().unwrap().success()
}

fn is_read(line: &str) -> bool {
    parse(line.as_bytes(), 0).unwrap().unread.is_none()
}

#[test]
fn reads_awkward_lines() {
    for line in [
        "git commit -m \"$(cat <<'EOF'\nit's (not) `code`\nEOF\n)\" && ls",
        "x=$(cat <<EOF\nbody\nEOF)",
        "cat <<-A <<\\B | wc\n\tone $(date)\n\tA\ntwo $(\nB\nls",
        "echo $(case x in a) b;; (c|d) e;& *) ;; esac)",
        "((a) || b); $((a) ) ; ((i += (1 << 2)))",
        "[[ $a =~ ^(b|c)+$ && a < b ]] || ! time -p ls",
        "for ((i = 0; i < 3; i++)); do :; done; for x; do :; done; for x in; { :; }",
        "a=(1 \"2\" # note\n [5]=3) b+=x c[1]=y; declare -A m=([k]=v)",
        "echo \"${x:-\"a b\"}\" ${x//\\}/y} ${#x[@]} $'a\\'b' $\"c\" a#b $ \\\n next",
        "function f { :; }; g() ( : ); function h() { :; } >log",
        "exec {fd}>f 3<&- 4<>g &>>h; diff <(a) >(b) |& cat; ls !(a|b)",
        "if a; then b & elif (c) then { d; } else e; fi",
        "while read -r x; do :; done < <(ls) # don't",
    ] {
        assert!(bash_accepts(line), "{line}");
        assert!(is_read(line), "{line}");
    }
}

#[test]
fn stops_at_the_line_with_an_error() {
    let script = parse(b"a\nb; c )\nd", 0).unwrap();
    assert_eq!((script.jobs.len(), script.unread), (1, Some(2)));
}

#[test]
fn reads_whatever_bash_reads() {
    let tokens = prop::sample::select(vec![
        "a",
        "a",
        "b ",
        " ",
        "; ",
        "\n",
        " | ",
        " && ",
        " & ",
        "( a )",
        "{ a; }",
        "'",
        "\"",
        "\\",
        "$(a)",
        "$(",
        ")",
        "`a`",
        "${a}",
        "$a",
        " >",
        " <<a",
        " #",
        "a=",
        "if a; then ",
        "; fi",
        "! ",
    ]);
    let lines =
        prop::collection::vec(tokens, 1..7).prop_map(|tokens| format!("{} a", tokens.concat()));
    let mut runner = TestRunner::deterministic();
    let (read, unread): (Vec<_>, Vec<_>) = (0..1500)
        .map(|_| lines.new_tree(&mut runner).unwrap().current())
        .partition(|line| is_read(line));
    assert!(read.len() > 300);
    // bash finds an error inside a here-document only when it expands the text.
    let missed: Vec<_> =
        unread.iter().filter(|line| !line.contains("<<") && bash_accepts(line)).collect();
    assert!(missed.is_empty(), "{missed:?}");
}

#[test]
fn quoted_bytes_come_back_as_they_were() {
    let property = |bytes: Vec<u8>| {
        let script = parse(&[b"echo ", &reach_base::shell::word(&bytes)[..]].concat(), 0).unwrap();
        let Kind::Simple { words, .. } = &script.jobs[0].pipelines[0].commands[0].kind else {
            panic!("not a simple command")
        };
        prop_assert_eq!((words.len(), words[1].literal()), (2, Some(bytes)));
        Ok(())
    };
    TestRunner::deterministic().run(&prop::collection::vec(1_u8.., 0..40), property).unwrap();
}
