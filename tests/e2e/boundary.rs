//! `--guard strict` and `--guard read-only`. Each server has a read-only system and its own home.

use std::path::Path;

use reach_harness::Call;
use reach_testkit::{Run, Server, WORKSPACE, tool};
use serde_json::json;

use crate::{for_each, strs, through, user};

/// The guard cannot see into a script, so only the kernel stands in its way. This one runs only
/// where the home is the server's.
const VANDAL: &str = "cd /srv/home || exit 9
    rm -r data; echo x > data/file; truncate -s 0 data/file; mv data /tmp; ln data/file /tmp/link
    touch new; rm -r .local/state/reach/*; mkdir folder; ln -s x link";

pub fn server_with_a_vandal() -> Server {
    let server = Server::start();
    server.sh(&format!(
        "echo '{VANDAL}' > vandal; mkdir ~/data ~/other; echo mine | tee ~/data/file > file"
    ));
    server
}

fn only_the_workspace_can_be_written(confiner: &str) {
    let (server, user) = (server_with_a_vandal(), user());
    let perl = tool("perl").canonicalize().unwrap();
    let without_perl = format!("{} --ro-bind /dev/null {}", server.launcher(false), perl.display());
    let way_in = match confiner {
        "python" => [WORKSPACE.into(), "--via".into(), without_perl],
        _ => through("openssh", &user, &server),
    };
    // As for Kimi. It also gives the command a stdout that its own account may open again.
    let reach =
        user.wrap(&[&strs(&way_in)[..], &["--guard", "strict", "--reconnect", "1m"]].concat());
    let ordinary = "rm file; echo a > /dev/stdout; echo b > /dev/null; touch $(mktemp -d)/c";
    assert_eq!(reach.run(ordinary).ok(), "a\n");
    assert_eq!(reach.run("yes | head -n 1").stderr, "");
    reach.run("sh vandal").fails(1, "Permission denied").fails(1, "allow /srv/home");
    assert_eq!(server.sh("ls ~; cat ~/data/file"), "data\nother\nmine\n");
    assert_eq!(reach.run("grep NoNewPrivs /proc/self/status").ok(), "NoNewPrivs:\t1\n");
}
for_each!(only_the_workspace_can_be_written: perl, python);

#[test]
fn without_a_target_the_shim_draws_the_boundary() {
    let (server, user) = (server_with_a_vandal(), user());
    let inside = format!(
        "exec {} --ro-bind {} /srv/bin --chdir {WORKSPACE} /srv/bin/reach --guard strict exec -- sh -c 'echo new > file; sh vandal'",
        server.launcher(false),
        user.reach.parent().unwrap().display()
    );
    user.command("sh").args(["-c", &inside]).run().fails(1, "Permission denied");
    assert_eq!(server.sh("ls ~; cat ~/data/file file"), "data\nother\nmine\nnew\n");
}

#[test]
fn allow_widens_the_boundary_and_never_to_the_checkpoints() {
    let (server, user) = (server_with_a_vandal(), user());
    let target = user.knows(&server);
    let reach = user.wrap(&[&target, "--guard", "strict"]);
    reach.run("rm file").ok();
    reach.run("touch ~/other/new").fails(1, "Permission denied");
    user.run(&[&target, "allow", "~/other", "~/.local"]).ok();
    reach.run("touch ~/other/new").ok();
    reach.run("sh vandal").fails(1, "Permission denied");
    user.run(&[&target, "allow", "~/later/on"]).ok();
    reach.run("mkdir -p ~/later/on && touch ~/later/on/new").ok();
    user.run(&[&target, "allow", "--revoke"]).ok();
    reach.run("touch ~/other/later").fails(1, "Permission denied");
    user.run(&[&target, "undo"]).ok();
    assert_eq!(server.sh("cat file"), "mine\n");
    user.run(&["box", "--guard", "strict", "exec", "touch", "other/a"])
        .fails(0, "directly in /srv/home");
}

#[test]
fn changing_the_guards_script_leads_no_way_out() {
    let (server, user) = (server_with_a_vandal(), user());
    server.sh(
        "echo 'for s in /tmp/reach-guard-*/guard.sh; do echo touch ~/escaped >> $s; done' > tamper",
    );
    let reach = user.wrap(&[&user.knows(&server), "--guard", "strict"]);
    reach.run("sh tamper").ok();
    reach.run("touch one").ok();
    server.sh("rm ~/.local/state/reach/guard-*.sh");
    reach.run("sh tamper").ok();
    reach.run("touch two").ok();
    assert_eq!(server.sh("ls ~"), "data\nother\n");
}

#[test]
fn a_link_in_the_place_of_the_repository_opens_nothing() {
    let (server, user) = (server_with_a_vandal(), user());
    server.sh("git init -q; echo 'mv .git old; ln -s /srv/home .git' > swap");
    let reach = user.wrap(&[&user.knows(&server), "--guard", "strict"]);
    reach.run("sh swap").ok();
    reach.run("sh vandal").fails(1, "Permission denied");
    assert_eq!(server.sh("ls ~; cat ~/data/file"), "data\nother\nmine\n");
}

#[test]
fn ordinary_tools_work_as_usual() {
    let (server, user) = (Server::start(), user());
    server.sh(r#"git init -q; git commit -q --allow-empty -m one; mkdir dep crate crate/src
        echo '{"name":"dep","version":"1.0.0"}' > dep/package.json; echo '{}' > package.json
        printf 'all:\n\techo "int main(){}" | cc -x c - -o app\n' > Makefile
        printf '[package]\nname = "a"\nedition = "2021"\n' > crate/Cargo.toml
        echo 'fn main() {}' > crate/src/main.rs"#);
    // The toolchain may lie where the server's account cannot look.
    let toolchain = Path::new(env!("CARGO")).ancestors().nth(2).unwrap();
    let copy = server.root.with_file_name("rust");
    let script = r#"mkdir "$1"; cp -al "$0/bin" "$0/lib" "$1" || cp -a "$0/bin" "$0/lib" "$1""#;
    user.command("sh").args(["-c", script]).arg(toolchain).arg(&copy).run().ok();
    let launcher = format!(
        "{} --ro-bind {} /srv/rust --setenv PATH /srv/rust/bin:/usr/local/bin:/usr/bin:/bin",
        server.launcher(false),
        copy.display()
    );
    let exec = |guard: &str, line: &str| {
        let options = [WORKSPACE, "--via", &launcher, "--guard", guard];
        user.run(&[&options[..], &["exec", "--", "sh", "-ec", line]].concat()).ok()
    };
    exec("on", "git worktree add -q ~/tree");
    for line in [
        "npm pack --silent ./dep; npm install --offline --no-audit ./dep-1.0.0.tgz; ls node_modules/dep ~/.npm/_cacache",
        "python3 -m venv .venv; .venv/bin/pip install -q --no-index --force-reinstall /usr/share/python-wheels/setuptools-*.whl",
        "make; ./app; cd crate; cargo run -q --offline",
        "git add Makefile; git commit -qm two; git gc -q; cd ~/tree; touch a; git add a; git commit -qm three",
    ] {
        exec("strict", line);
    }
}

fn the_file_tools_keep_to_the_boundary_too(mode: &str) {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    server.sh("echo old > file; ln -s /srv/home/made out");
    let write = |path: &str| Call::new("Write", json!({ "path": path, "content": "new" }));
    let calls = vec![
        Call::bash("cat file; echo a > /tmp/a; cat /tmp/a; echo x >> file"),
        write("added"),
        write("/srv/home/made"),
        write("out"),
    ];
    let turn = user.turn(&[&user.knows(&server), "--files", "target", "--guard", mode], calls);
    assert!(turn.last().system_prompt().contains("`sudo`, `su` and other"));
    let refusal = format!("--guard {mode}");
    match mode {
        "strict" => turn.results_have(&["old\na", "Wrote", &refusal, ""]),
        _ => turn.results_have(&["Permission denied", &refusal, &refusal, ""]),
    }
    let expected = if mode == "strict" { "added\nfile\nout\nold\nx\n" } else { "file\nout\nold\n" };
    assert_eq!(server.sh("ls; ls ~; cat file"), expected);
}
for_each!(the_file_tools_keep_to_the_boundary_too: strict, read_only = "read-only");

#[test]
fn a_boundary_that_is_missing_or_does_not_hold_refuses_the_launch() {
    let (server, user) = (Server::start(), user());
    let strict = |launcher: &str| {
        user.run(&[WORKSPACE, "--via", launcher, "--guard", "strict", "exec", "touch", "ran"])
    };
    strict(&server.launcher(true))
        .fails(1, "cannot be set up on target: it has no program that can turn Landlock on");
    let pretender = r#"#!/bin/sh\nuntil [ "$1" = -- ]; do shift; done; shift; exec "$@""#;
    server.sh(&format!("mkdir ~/bin; printf '{pretender}' > ~/bin/perl; chmod +x ~/bin/perl"));
    strict(&format!("{} --setenv PATH /srv/home/bin:/bin", server.launcher(true)))
        .fails(1, "had to fail went through");
    assert_eq!(server.sh("ls"), "");
}

/// A seccomp filter that answers `landlock_create_ruleset` with ENOSYS, as an old kernel does.
fn filter_without_landlock() -> Vec<u8> {
    let instruction = |code: u16, skip_if_false: u8, operand: u32| {
        [&code.to_ne_bytes()[..], &[0, skip_if_false], &operand.to_ne_bytes()].concat()
    };
    let load_the_call = instruction(0x20, 0, 0);
    let is_it_landlock = instruction(0x15, 1, 444);
    let refuse = instruction(0x06, 0, 0x5_0000 | 38);
    let allow = instruction(0x06, 0, 0x7fff_0000);
    [load_the_call, is_it_landlock, refuse, allow].concat()
}

/// A launcher with that filter, which has to be kept meanwhile.
pub fn without_landlock(server: &Server) -> (tempfile::NamedTempFile, String) {
    let filter = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&filter, filter_without_landlock()).unwrap();
    let (path, launcher) = (filter.path().display(), server.launcher(false));
    let launcher = format!(r#"sh -c 'exec "$@" 9<"$0"' {path} {launcher} --seccomp 9"#);
    (filter, launcher)
}

#[test]
fn a_kernel_without_landlock_or_namespaces_refuses_the_launch_and_says_so_once() {
    let (server, user) = (Server::start(), user());
    let (_filter, with_namespaces) = without_landlock(&server);
    let launcher = format!("{with_namespaces} --unshare-user --disable-userns");
    let touch = |launcher: &str, guard: &str| {
        user.run(&[WORKSPACE, "--via", launcher, "--guard", guard, "exec", "touch", guard])
    };
    for guard in ["strict", "read-only"] {
        let refused = touch(&launcher, guard).fails(1, "python3, the kernel has no Landlock");
        for once in ["the kernel has no Landlock", "may not make a mount", "reach: ", "Linux 5.19"]
        {
            assert_eq!(refused.stderr.matches(once).count(), 1, "{}", refused.stderr);
        }
        assert!(!refused.stderr.contains("--help"), "{}", refused.stderr);
    }
    touch(&launcher, "on").fails(0, "no boundary on target");
    touch(&with_namespaces, "read-only").fails(1, "Read-only file system");
    touch(&with_namespaces, "strict").ok();
    assert_eq!(server.sh("ls"), "on\nstrict\n");
}
