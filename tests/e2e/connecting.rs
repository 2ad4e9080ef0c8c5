//! The ways that people reach a machine, and the ways that this fails.

use std::time::Duration;

use reach_testkit::{
    PASSWORD, Relay, Run, Server, ServerOptions, User, WORKSPACE, Wrapped, eventually, tool,
};

use crate::{for_each, user};

/// `doctor`'s account of the back end.
fn route(user: &User, target: &str) -> String {
    let report = user.run(&[target, "doctor"]).ok();
    report.lines().find_map(|line| line.split_once("transport: ")).expect(&report).1.to_owned()
}

#[test]
fn auto_takes_ssh2_only_beyond_doubt() {
    let (server, jump, user) = (Server::start(), Server::start(), user());
    let plain = user.knows(&server);
    assert!(route(&user, &plain).starts_with("ssh2"));
    user.command("ssh-keygen").args(["-H", "-f", "../known_hosts"]).run().ok();
    assert!(route(&user, &plain).starts_with("ssh2"));

    user.add_host("jump", &jump, jump.port, "");
    let jumped = user.add_host("inner", &server, server.port, "ProxyJump jump");
    assert_eq!(route(&user, &jumped), "openssh, because the ssh config sets proxyjump");
    user.run(&[&jumped, "--transport", "ssh2", "exec", "true"])
        .fails(125, "cannot honour proxyjump");
    let proxy = format!("ProxyCommand ssh -F {}/ssh_config -W %h:%p jump", user.home.display());
    assert!(
        route(&user, &user.add_host("proxied", &server, server.port, &proxy))
            .contains("proxycommand")
    );

    let fresh = user.add_host("fresh", &server, server.port, "StrictHostKeyChecking accept-new");
    user.write("known_hosts", "");
    assert_eq!(route(&user, &fresh), "openssh, because the host key is not known yet");
    assert!(route(&user, &fresh).starts_with("ssh2"));
}

/// From 9.8 on, sshd bans an address after a few failed logins.
#[test]
fn a_key_that_only_openssh_can_use_earns_no_ban() {
    let user = user();
    let server = Server::with(ServerOptions { newest_openssh: true, ..Default::default() });
    let target = user.knows(&server);
    user.command("ssh-keygen")
        .args(["-q", "-t", "ed25519", "-N", "", "-f", "../rejected"])
        .run()
        .ok();
    std::fs::rename(user.home.join("key"), user.home.join("127.0.0.1.key")).unwrap();
    let (config, home) = (user.read("ssh_config"), user.home.display());
    user.write(
        "ssh_config",
        &config.replace("/key\n", &format!("/rejected\nIdentityFile {home}/%h.key\n")),
    );
    (0..6).for_each(|_| drop(user.run(&[&target, "exec", "true"]).ok()));

    // Here nothing in the config shows beforehand that ssh2 will fail.
    let encrypt = ["-q", "-p", "-P", "", "-N", PASSWORD, "-f", "../127.0.0.1.key"];
    user.command("ssh-keygen").args(encrypt).run().ok();
    user.write("ssh_config", &user.read("ssh_config").replace("%h", "127.0.0.1"));
    let askpass = user.write_script("askpass", &format!("echo '{PASSWORD}'"));
    for _ in 0..6 {
        let mut exec = user.reach(&[&target, "exec", "true"]);
        exec.env("SSH_ASKPASS", &askpass).env("SSH_ASKPASS_REQUIRE", "force").run().ok();
    }
}

#[test]
fn a_certificate_logs_in_through_openssh() {
    let (server, user) = (
        Server::with_config(
            "TrustedUserCAKeys /srv/etc/other_host_key.pub\nAuthorizedKeysFile none",
        ),
        user(),
    );
    let target = user.knows(&server);
    std::fs::copy(server.root.join("etc/other_host_key"), user.home.join("ca")).unwrap();
    user.command("ssh-keygen")
        .args(["-q", "-s", "../ca", "-I", "test", "-n", "bash", "../key.pub"])
        .run()
        .ok();
    assert!(route(&user, &target).ends_with("has a certificate"));
}

fn session_settings_are_overridden_and_no_agent_is_forwarded(transport: &str) {
    let (server, user) = (Server::start(), user());
    let target = user.add_host(
        "box",
        &server,
        server.port,
        "RemoteCommand exit 9\nRequestTTY force\nForwardAgent yes",
    );
    let socket = user.home.join("agent");
    let mut agent = user
        .command(tool("ssh-agent"))
        .arg("-Da")
        .arg(&socket)
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    eventually("the agent listens", || socket.exists());
    user.command("ssh-add").arg("../key").env("SSH_AUTH_SOCK", &socket).run().ok();
    std::fs::remove_file(user.home.join("key")).unwrap();
    let mut exec = user.reach(&[
        &target,
        "--transport",
        transport,
        "exec",
        "--",
        "sh",
        "-c",
        "echo [$SSH_AUTH_SOCK$SSH_TTY]",
    ]);
    let ran = exec.env("SSH_AUTH_SOCK", &socket).run();
    agent.kill().unwrap();
    agent.wait().unwrap();
    assert_eq!(ran.ok(), "[]\n");
}
for_each!(session_settings_are_overridden_and_no_agent_is_forwarded: ssh2, openssh);

#[test]
fn a_password_is_asked_once_and_never_again() {
    let (server, user) = (
        Server::with_config("PasswordAuthentication yes\nPubkeyAuthentication no\nMaxSessions 1"),
        user(),
    );
    let relay = Relay::start(server.port, Duration::ZERO);
    let target = user.add_host("box", &server, relay.port, "");
    let askpass =
        user.write_script("askpass", &format!("echo asked >> ~/asked; echo '{PASSWORD}'"));
    let with_prompts = |args: &[&str]| {
        let mut reach = user.reach(args);
        reach.env("SSH_ASKPASS", &askpass).env("SSH_ASKPASS_REQUIRE", "force");
        reach
    };
    with_prompts(&["up", &target]).run().ok();
    let reach = Wrapped::start(with_prompts(&[]));
    // This holds the only channel, and a second login would need the password.
    reach.run("sleep 1000 &").ok();
    (0..10).for_each(|_| drop(reach.run("true").ok()));
    with_prompts(&[&target, "exec", "true"]).run().ok();
    relay.cut();
    eventually("the cut is noticed", || user.run(&["status"]).ok().contains("disconnected"));
    reach.run("true").fails(125, "did not run").fails(125, "reach up --name default");
    assert_eq!(user.read("asked"), "asked\n");
    with_prompts(&["up"]).run().ok();
    assert_eq!(reach.run("uname -n").ok(), "target\n");
}

fn each_failure_has_its_own_message(transport: &str) {
    let (server, other, user) = (Server::start(), Server::start(), user());
    let target = user.add_host("box", &server, server.port, "StrictHostKeyChecking no");
    let fails = |target: &str, saying: &str| {
        user.run(&[target, "--transport", transport, "exec", "--", "touch", "ran"])
            .fails(125, saying)
            .fails(125, "\nhint: ");
    };
    // An empty label fails in the resolver itself, so no name server is asked.
    fails("ssh://no..host", "unknown host");
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    fails(&format!("ssh://box:{closed}"), "connection refused");
    fails(&format!("stranger@{target}"), "login to");
    fails(&format!("nosh@{target}"), "no POSIX `sh`");
    fails("box:/srv/missing", "workspace /srv/missing is missing");
    let known = user.read("known_hosts");
    user.write("known_hosts", &format!("{known}@revoked * {}", server.host_key()));
    fails(&target, "is revoked");
    user.write("known_hosts", &known.replace(&server.host_key(), &other.host_key()));
    fails(&target, "has changed");
    let strict = user.add_host("strict", &server, server.port, "");
    user.write("known_hosts", "");
    fails(&strict, "is not known");
    assert_eq!(server.sh("ls"), "");
    assert!(!user.project.join("ran").exists());
}
for_each!(each_failure_has_its_own_message: auto, ssh2, openssh);

fn odd_addresses_and_paths_work(transport: &str) {
    let (server, user) = (Server::start(), user());
    user.knows(&server);
    server.sh("mkdir ~/'my app'");
    let long = user.home.join("a long %h name ".repeat(12));
    std::fs::create_dir(&long).unwrap();
    // IPv6 syntax and an IPv6 socket, for a server that listens on IPv4 alone.
    let alias = format!("HostName ::ffff:127.0.0.1\nHostKeyAlias [127.0.0.1]:{}", server.port);
    user.add_host("::ffff:127.0.0.1", &server, server.port, &alias);
    for (target, path) in [
        ("box", "/srv/home"),
        ("box:~/my app", "/srv/home/my app"),
        ("box:my app", "/srv/home/my app"),
        ("ssh://[::ffff:127.0.0.1]/etc", "/etc"),
    ] {
        let mut reach = user.reach(&[target, "--transport", transport]);
        reach.env("HOME", &long).env("TMPDIR", &long);
        assert_eq!(Wrapped::start(reach).run("pwd").ok(), format!("{path}\n"));
    }
    user.run(&["ssh://-oProxyCommand=id", "exec", "true"]).fails(2, "cannot start with `-`");
}
for_each!(odd_addresses_and_paths_work: ssh2, openssh);

/// A stand-in shows the arguments that the engine gets. The real podman is in `conformance`.
fn an_engine_is_a_launcher(engine: &str) {
    let (server, user) = (Server::start(), user());
    let path = format!("{}/bin:/usr/bin:/bin", user.home.display());
    user.write_script(&format!("bin/{engine}"),
        &format!(
            "case \"$*\" in 'exec -i app sh' | 'exec --detach-keys= -i app sh') exec {} sh ;; esac\necho 'No such container' >&2",
            server.launcher(true)
        ),
    );
    let exec = |name: &str| {
        user.reach(&[&format!("{engine}://{name}{WORKSPACE}"), "exec", "pwd"])
            .env("PATH", &path)
            .run()
    };
    assert_eq!(exec("app").ok(), format!("{WORKSPACE}\n"));
    exec("gone").fails(125, "No such container");
}
for_each!(an_engine_is_a_launcher: docker, podman);
