//! Getting reach, Node and Kimi onto a machine. These tests use the package registries.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use reach_harness::{Call, MockModel};
use reach_testkit::{Ran, Run, Server, Turn, User, once_kimi_gets_there, tool};

use crate::user;

/// reach, with this machine's way to its registries and a PATH of only `programs` and the basics.
fn online(user: &User, programs: &[&str], args: &[&str]) -> Command {
    let bin = user.home.join("bin");
    fs::create_dir_all(&bin).unwrap();
    for name in [
        "sh",
        "env",
        "ssh",
        "ssh-keygen",
        "sleep",
        "uname",
        "hostname",
        "grep",
        "sed",
        "setsid",
        "ls",
        "head",
    ]
    .iter()
    .chain(programs)
    {
        let _ = std::os::unix::fs::symlink(tool(name), bin.join(name));
    }
    let mut reach = user.reach(args);
    let is_for_registries = |name: &str| {
        ["proxy", "npm_config", "cert", "ssl", "ca_bundle", "conda"]
            .iter()
            .any(|part| name.to_lowercase().contains(part))
    };
    reach.envs(std::env::vars().filter(|(name, _)| is_for_registries(name))).env("PATH", bin);
    for name in [".npmrc", ".condarc", ".mambarc"] {
        let _ = fs::copy(std::env::home_dir().unwrap().join(name), user.home.join(name));
    }
    reach
}

fn managed(user: &User) -> Vec<String> {
    let names = fs::read_dir(user.home.join(".reach"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let mut names: Vec<_> = names
        .filter(|name| {
            name.starts_with(".install") || name.starts_with("kimi-") && name.contains('.')
        })
        .collect();
    names.sort();
    names
}

#[test]
fn first_use_sets_everything_up_and_survives_interruption_and_company() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    let real_node = tool("node");
    // Too old for Kimi by its own account, but able to run npm.
    user.write_script(
        "bin/node",
        &format!("[ \"$1\" = --version ] && echo v20.0.0 || exec {} \"$@\"", real_node.display()),
    );
    let kimi = || online(&user, &["npm"], &[&target, "kimi", "-p", "go"]);

    let mut doomed = kimi();
    let doomed = std::os::unix::process::CommandExt::process_group(&mut doomed, 0)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    once_kimi_gets_there("the download begins", || {
        user.home.join(".reach/install.lock").exists() && !managed(&user).is_empty()
    });
    rustix::process::kill_process_group(
        rustix::process::Pid::from_child(&doomed),
        rustix::process::Signal::KILL,
    )
    .unwrap();
    assert!(
        Ran::from(doomed.wait_with_output().unwrap()).stderr.contains("installing a private one")
    );

    std::thread::scope(|scope| {
        for _ in 0..2 {
            let model = MockModel::with_steps(vec![vec![Call::bash("uname -n")]]).unwrap();
            scope.spawn(move || Turn::of(&mut kimi(), &model).results_have(&["target"]));
        }
    });
    assert!(matches!(&managed(&user)[..], [only] if only.starts_with("kimi-")));
    let install = user.home.join(".reach").join(&managed(&user)[0]);
    let mut node = user.command(User::node());
    node.args(["-p", "typeof require('@mariozechner/clipboard').getImageBinary"]);
    assert_eq!(node.current_dir(install).run().ok(), "function\n");
    user.run(&["uninstall", "kimi"]).ok();
    assert!(managed(&user).is_empty());
}

#[test]
fn an_upgrade_that_cannot_be_patched_leaves_a_working_kimi() {
    let user = user();
    // The real npm, except that the newest release is one that reach does not understand.
    let npm = format!(
        r#"case "$*" in
            view*) echo 99.0.0 ;;
            *@99.0.0) /bin/mkdir -p node_modules/.bin; echo 'const shells = []' > node_modules/.bin/kimi ;;
            *) exec {} "$@" ;;
        esac"#,
        tool("npm").display()
    );
    user.write_script("bin/npm", &npm);
    std::os::unix::fs::symlink(User::node(), user.home.join("bin/node")).unwrap();
    online(&user, &[], &["install", "kimi", "--version", "0.42.0"]).run().ok();
    online(&user, &[], &["install", "kimi", "--version", "99.0.0"])
        .run()
        .fails(1, "no shell probe");
    assert_eq!(managed(&user), ["kimi-0.42.0"]);
    online(&user, &[], &["install", "kimi"]).run().fails(0, "taking Kimi 2.1.0 instead");
    assert_eq!(managed(&user), ["kimi-0.42.0", "kimi-2.1.0"]);
    assert!(online(&user, &[], &["doctor"]).run().ok().contains("kimi: 2.1.0"));
}

#[test]
fn without_any_way_to_node_the_error_says_how_to_get_it() {
    let user = user();
    online(&user, &[], &["kimi"]).run().fails(1, "https://nodejs.org");
    online(&user, &[], &["kimi"]).env("REACH_NODE", "/bin/true").run().fails(1, "REACH_NODE");
}

#[test]
fn patch_reports_and_changes_only_when_told() {
    let user = user();
    for (version, probes) in [("0.37.0", 2), ("2.1.0", 1)] {
        let stock = fs::read_to_string(User::stock_bundle(version)).unwrap();
        let bundle = user.write("project/main.mjs", &stock);
        let check = || user.run(&["patch", "main.mjs", "--check"]);
        assert_eq!(check().fails(1, "").stdout, "unpatched\n");
        assert!(user.run(&["patch", "main.mjs"]).ok().contains(&format!("shell probes: {probes}")));
        assert_eq!((check().ok(), check().stderr), ("patched\n".to_owned(), String::new()));
        assert_eq!(user.run(&["patch", "main.mjs"]).ok(), "already patched\n");
        fs::write(&bundle, &stock.as_bytes()[..stock.rfind("function ").unwrap() + 12]).unwrap();
        assert_eq!(check().fails(1, "cut short").stdout, "unsupported\n");
    }
    user.run(&["patch", "/bin/true"]).fails(1, "native executable");
}

#[test]
fn cargo_install_gives_a_working_reach_from_a_path_and_from_git() {
    let (user, source) = (user(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let clone = user.home.join("clone");
    // A repository of the files as they are now, committed or not.
    let copy = "mkdir \"$0\"; git ls-files -zco --exclude-standard | tar -c --null -T - --ignore-failed-read | tar -xC \"$0\"
        cd \"$0\"; git init -q; git add -A; git -c user.name=test -c user.email=test@example.invalid commit -qm copy";
    Command::new("sh").args(["-ec", copy]).arg(&clone).current_dir(source).run().ok();
    let url = format!("file://{}", clone.display());
    // The build is most of this test, so it starts from the dependencies that the tests were built with.
    let built = Path::new(env!("CARGO_BIN_EXE_reach")).parent().unwrap();
    let build = tempfile::tempdir_in(built.parent().unwrap()).unwrap();
    let seed = r#"mkdir "$0/debug"; tar -c --format=posix --exclude '*reach[-_]*' .fingerprint build deps/lib* | tar -xC "$0/debug""#;
    Command::new("sh").args(["-ec", seed]).arg(build.path()).current_dir(built).run().ok();
    for (root, from) in
        [("by-path", ["--path", clone.to_str().unwrap()]), ("by-git", ["--git", &url])]
    {
        let mut install = Command::new(env!("CARGO"));
        install.args(["install", "--locked", "--debug", "--target-dir"]).arg(build.path());
        for slow in ["patcher", "guard", "syntax", "secrets"] {
            install.args(["--config", &format!("profile.dev.package.reach-{slow}.opt-level=0")]);
        }
        install
            .args(from)
            .arg("--root")
            .arg(user.home.join(root))
            .current_dir(&user.home)
            .run()
            .ok();
    }
    fs::remove_dir_all(clone).unwrap();
    for root in ["by-path", "by-git"] {
        let mut verify = user.command(user.home.join(root).join("bin/reach"));
        verify.env("REACH_NODE", User::node()).args(["harness", "verify", "kimi", "--binary"]);
        assert!(verify.arg(user.patched_bundle("2.1.0")).run().ok().contains("OK: "));
    }
}

#[test]
fn the_shim_loads_no_crypto_library() {
    let libraries = |program| Command::new(tool("ldd")).arg(program).run().ok();
    assert!(libraries(env!("CARGO_BIN_EXE_reach")).contains("libcrypto"));
    assert!(!libraries(env!("CARGO_BIN_EXE_reach-shim")).contains("libcrypto"));
}

#[test]
fn the_generated_manuals_are_current_and_usable() {
    let user = user();
    let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/cli.md");
    reach_testkit::assert_generated(page, &user.run(&["man", "--markdown"]).ok());
    assert!(user.run(&["man"]).ok().contains(".SS \"reach guard install\""));
    for shell in ["bash", "zsh", "fish"] {
        let completions = user.run(&["completions", shell]).ok();
        assert!(completions.contains("allow-path"));
        user.command(tool(shell)).arg("-n").feed(completions.as_bytes()).ok();
    }
}
