//! A guarded line, and the programs that it starts, behave as without the guard.

use crate::world::{World, require};
use reach_guard::Decision;

#[test]
fn output_and_status_are_those_of_plain_bash() {
    let world = World::new();
    for line in [
        "rm -f absent; echo $0 $# $LINENO; exit 3",
        "rm absent notes; echo $?",
        "rm -f absent; env | sort | grep -v '^_='; ls /proc/$$/fd; umask; pwd",
        "export path=1 tool=2 workspace=3 id=4; find README.md -exec sh -c 'rm -f absent; echo $path$tool$workspace$id' \\;",
        "set -ex; rm -f absent; echo 1 > /tmp/f; { echo $?; } > /tmp/f; cp /tmp/f /tmp/g",
        "set -x; timeout 5 rm -f absent; nice -n 1 rm -f absent; find . -name absent -delete",
        "bash -c 'set -x; rm -f absent; echo 1 > /tmp/f'; sh -exc 'rm -f absent'",
        "bash -x <<'END'\nrm -f absent\nxargs -r rm </dev/null\nEND",
        "echo $0 $# $LINENO > /tmp/f; env | sort | grep -v '^_='; ls /proc/$$/fd; cat /tmp/f",
        "tar -cf - README.md | tar -xvf -",
        "early() { rm .env; }; rm() { echo dry; }; early; eval 'rm .env'; ls .env",
        "f() { rm -f \"$1.absent\"; echo $1; }; export -f f; find README.md -exec bash -c 'f $0; rm -f absent' {} \\;",
        "filter=wc; bash <<END\necho a | $filter -c\nEND",
        "false; { echo $?; } > /tmp/f; cat /tmp/f",
        "pkill -9 -f 'no such process'",
        "i=1; while [ $i -lt 9 ]; do echo > /tmp/f$((i+=2)); done; echo $i",
        "exec {fd}>/tmp/f; echo $fd; echo a > /tmp/$BASHPID; ls /tmp/$$ >/dev/null",
        "rm -f absent; kill -SEGV $$",
        "sleep 5 > /tmp/f & kill $!; wait $! 2>/dev/null; echo $?",
        "echo in | tee /tmp/f; cat /tmp/f > /dev/fd/1",
        "python3 -c 'import os, sys; print(sys.path, sys.argv, sorted(os.environ.keys() - {\"_\"})); os.remove(\"absent\")' x",
        "node -e 'console.log(process.execArgv, process.argv); require(\"fs\").rmSync(\"absent\", {force: true})' x",
    ] {
        let plain = world.sh(&format!(
            "exec 9>&- {}",
            world.command(&["/bin/bash", "-c", line, "bash"].map(Into::into))
        ));
        let guarded = world.run(line);
        assert_eq!(guarded.report().decision, Decision::Allow, "{line}");
        assert_eq!(
            (guarded.status, guarded.stdout, guarded.stderr),
            (plain.status, plain.stdout, plain.stderr),
            "{line}"
        );
    }
}

#[test]
fn the_lines_before_a_syntax_error_are_guarded() {
    let world = World::new();
    let outcome = world.run("rm .env\nfi");
    assert!(
        outcome.stderr.contains("syntax error") && outcome.report().decision == Decision::Relocate,
        "{outcome:?}"
    );
}

#[test]
fn a_line_may_outgrow_one_argument() {
    let world = World::new();
    let line = format!("{}rm .env; echo $0 $#", "false && rm -f x; ".repeat(4000));
    assert_eq!(world.run(line).succeeds().stdout, "bash 0\n");
    world.undo().succeeds();
}

/// Runs `line` beside an `rm`. It must succeed, put nothing in the trash and leave no trace of the guard.
fn assert_unnoticed(world: &World, line: &str) {
    let outcome = world.run(format!("rm -rf target; {line}")).succeeds();
    assert!(!outcome.report().decision.is_refusal(), "{outcome:?}");
    assert_eq!(world.sh("grep -rl reach-guard /world/home; ls .git/reach").stdout, "");
}

#[test]
fn configure_and_make() {
    require("make", "make");
    let world = World::new();
    world.read(
        r#"mkdir tool && cd tool && cat > configure <<'END' && chmod +x configure
#!/bin/sh
echo probe > conftest; echo again > conftest; rm -f conftest
printf 'RM = %s\nINSTALL = %s\nSEEN = %s\n' "$(command -v rm)" "$(command -v install)" "$PATH" > Makefile
env > config.log
printf 'app:\n\techo built > app\nclean:\n\t$(RM) app\ninstall: app\n\t$(RM) -rf ~/prefix\n\t$(INSTALL) -D app ~/prefix/app\n' >> Makefile
END"#,
    );
    assert_unnoticed(
        &world,
        "cd tool && ./configure && make && make clean && make install && make install",
    );
    assert_eq!(
        world.read("cat ~/prefix/app; head -n 1 tool/Makefile"),
        "built\nRM = /usr/bin/rm\n"
    );
}

#[test]
fn a_configure_that_autoconf_made() {
    require("autoconf", "autoconf");
    require("cc", "gcc");
    let world = World::new();
    world.read(
        r"mkdir tool && cd tool && echo 'INSTALL = @INSTALL@' > Makefile.in && touch install-sh &&
        printf '%s\n' 'AC_INIT([tool], [1])' AC_PROG_CC AC_PROG_INSTALL 'AC_CONFIG_FILES([Makefile])' AC_OUTPUT > configure.ac &&
        autoconf",
    );
    assert_unnoticed(&world, "cd tool && ./configure");
    assert_eq!(world.read("cat tool/Makefile"), "INSTALL = /usr/bin/install -c\n");
}

#[test]
fn npm_install() {
    let world = World::new();
    assert_eq!(
        world.sh("command -v npm").status,
        0,
        "this test needs npm under /usr: install the package npm"
    );
    world.read(r#"mkdir ~/dep && echo '{"name": "dep", "version": "1.0.0", "scripts": {"install": "echo x > junk; rm junk; env > seen"}}' > ~/dep/package.json"#);
    assert_unnoticed(&world, "npm install --offline --no-audit --no-fund ~/dep");
    world.read("test -f node_modules/dep/seen");
}

#[test]
fn pip_install() {
    let world = World::new();
    assert_eq!(
        world.sh("python3 -m pip --version").status,
        0,
        "this test needs pip under /usr: install the package python3-pip"
    );
    world.read(
        r"mkdir -p /tmp/wheel/dep-1.dist-info && cd /tmp/wheel && echo 'X = 1' > dep.py && cd dep-1.dist-info &&
        printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1\n' > METADATA && : > RECORD &&
        printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > WHEEL && cd .. &&
        python3 -m zipfile -c ../dep-1-py3-none-any.whl *",
    );
    let install = "python3 -m pip install -q --no-index --upgrade --target ~/site /tmp/*.whl";
    assert_unnoticed(&world, &format!("{install} && {install}"));
    world.read("test -f ~/site/dep.py");
}

#[test]
fn git_rebase() {
    let world = World::new();
    world.read("git stash -q");
    assert_unnoticed(&world, "git rebase -q --exec 'echo x > junk; rm junk' main experiment");
    assert_eq!(world.read("git log -2 --format=%s"), "unmerged work\nunpushed\n");
}
