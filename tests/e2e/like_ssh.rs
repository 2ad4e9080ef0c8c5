//! Ports, the agent, variables, and the ssh settings that reach ignores.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use reach_harness::Call;
use reach_testkit::{Relay, Run, Server, WORKSPACE, Wrapped, eventually, tool};

use crate::{for_each, user};

/// A service that answers, once its visitor has finished, with what it was sent.
fn echo_service() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        for mut visitor in listener.incoming().flatten() {
            let mut bytes = Vec::new();
            let _ = visitor.read_to_end(&mut bytes).and_then(|_| visitor.write_all(&bytes));
        }
    });
    port
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

fn echoes(port: u16) -> bool {
    let sent: Vec<u8> = (0..3_000_000u32).map(|number| number as u8).collect();
    let visit = || -> std::io::Result<Vec<u8>> {
        let (mut stream, mut back) = (TcpStream::connect(("127.0.0.1", port))?, Vec::new());
        stream.write_all(&sent)?;
        stream.shutdown(Shutdown::Write)?;
        stream.read_to_end(&mut back).map(|_| back)
    };
    visit().is_ok_and(|back| back == sent)
}

fn ports_come_from_flags_the_config_and_later_and_survive_a_cut(transport: &str) {
    let (server, user, service) = (Server::start(), user(), echo_service());
    let relay = Relay::start(server.port, Duration::ZERO);
    let [by_flag, by_config, later] = [(); 3].map(|()| free_port());
    let setting = format!("LocalForward {by_config} localhost:{service}");
    let target = user.add_host("box", &server, relay.port, &setting);
    let to_service = |local: u16| format!("{local}:{service}");
    let reach = user.wrap(&[&target, "--transport", transport, "--forward", &to_service(by_flag)]);
    assert!(user.run(&[&target, "forward", &to_service(later)]).ok().contains("leads to"));
    assert!(reach.run("true").stderr.contains(&format!("localhost:{later}")));
    assert!([by_flag, by_config, later].into_iter().all(echoes));
    assert_eq!(relay.connections(), 1);
    relay.cut();
    eventually("the port works again", || echoes(by_flag));

    user.run(&[&target, "forward", &format!("{by_flag}:1")]).fails(1, "already in use");
    user.run(&[&target, "--forward", &service.to_string(), "exec", "touch", "ran"])
        .fails(1, "already in use");
    user.run(&[&target, "exec", "ls"]).fails(0, "is not forwarded");
    assert_eq!(server.sh("ls"), "");
    drop(reach);
    assert!(!echoes(by_flag));
}
for_each!(ports_come_from_flags_the_config_and_later_and_survive_a_cut: ssh2, openssh);

#[test]
fn a_session_keeps_its_ports_and_the_model_hears_of_them() {
    let (server, user, service) = (Server::start(), user().with_kimi("2.1.0"), echo_service());
    let [first, second] = [(); 2].map(|()| free_port());
    user.run(&["forward", "80"]).fails(1, "no launch or session");
    user.run(&["up", &user.knows(&server), "--forward", &format!("{first}:{service}")]).ok();
    user.run(&["forward", &format!("{second}:{service}")]).ok();
    user.run(&["down"]).ok();
    assert!(!echoes(first));
    let turn = user.turn(&[], vec![Call::bash("true")]);
    assert!(echoes(first) && echoes(second));
    let prompt = turn.last().system_prompt();
    assert!(prompt.contains(" forward PORT") && prompt.contains(&format!("localhost:{second}")));
    assert!(user.run(&["status"]).ok().contains(&format!("localhost:{first} leads")));
}

#[test]
fn where_ports_cannot_be_forwarded_reach_says_so() {
    let (server, user) = (Server::with_config("AllowTcpForwarding no"), user());
    let (target, port) = (user.knows(&server), free_port().to_string());
    for transport in ["ssh2", "openssh"] {
        user.run(&[&target, "--transport", transport, "--forward", &port, "exec", "true"])
            .fails(0, "refused a trial tunnel");
    }
    user.run(&[WORKSPACE, "--via", &server.launcher(false), "--forward", &port, "exec", "true"])
        .fails(2, "cannot forward ports");
}

#[test]
fn git_pushes_with_the_agent_only_when_asked_and_also_after_a_cut() {
    let (server, user) = (Server::start(), user());
    let relay = Relay::start(server.port, Duration::ZERO);
    let target = user.add_host("box", &server, relay.port, "");
    let socket = user.home.join("agent");
    let mut agent = user.command(tool("ssh-agent"));
    let mut agent =
        agent.arg("-Da").arg(&socket).stdout(std::process::Stdio::null()).spawn().unwrap();
    eventually("the agent listens", || socket.exists());
    user.command("ssh-add").arg("../key").env("SSH_AUTH_SOCK", &socket).run().ok();
    server.sh("git init -q --bare ~/origin; git init -q; git commit -q --allow-empty -m one");
    let push = format!(
        "GIT_SSH_COMMAND='ssh -F /dev/null -oBatchMode=yes -oStrictHostKeyChecking=no' git push -q ssh://bash@127.0.0.1:{}/srv/home/origin main",
        server.port
    );
    let with_agent = |args: &[&str]| {
        let mut reach = user.reach(args);
        reach.env("SSH_AUTH_SOCK", &socket);
        reach
    };
    with_agent(&["up", &target, "--name", "web", "--forward-agent"]).run().ok();
    let unasked = with_agent(&[&target, "exec", "--", "sh", "-c", &push]).run();
    let reach = Wrapped::start(with_agent(&["--session", "web", "--reconnect", "1m"]));
    let shim = reach.spawn(&format!("touch started; until [ -e go ]; do sleep 0.1; done; {push}"));
    eventually("it starts", || server.sh("ls") == "started\n");
    relay.cut();
    reach.run("sleep 1; touch go").ok();
    let pushed = reach_testkit::Ran::from(shim.wait_with_output().unwrap());
    agent.kill().unwrap();
    agent.wait().unwrap();
    unasked.fails(128, "Permission denied");
    pushed.ok();
    assert_eq!(server.sh("git -C ~/origin log --format=%s main"), "one\n");
    user.run(&["down", "web"]).ok();
    user.run(&[&target, "--forward-agent", "exec", "true"]).fails(0, "no ssh agent here");
    user.run(&[WORKSPACE, "--via", &server.launcher(false), "--forward-agent", "exec", "true"])
        .fails(0, "agent does not reach");
}

#[test]
fn a_variable_arrives_and_its_value_is_stored_nowhere() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    let show = ["exec", "--", "sh", "-c", "touch a; echo \"$GIVEN|$NAMED|$OTHER\""];
    let mut exec = user.reach(
        &[&[&target, "--env", "GIVEN=it's\n$hush", "--env", "NAMED", "--env", "UNSET"], &show[..]]
            .concat(),
    );
    let ran = exec.env("NAMED", "hush-2").env("OTHER", "no").env("REACH_LOG", "debug").run();
    assert!(!ran.stderr.contains("hush"));
    assert_eq!(ran.fails(0, "UNSET is not passed on").stdout, "it's\n$hush|hush-2|\n");

    user.reach(&["up", &target, "--env", "GIVEN=hush-3", "--env", "NAMED"])
        .env("NAMED", "hush-4")
        .run()
        .ok();
    assert_eq!(user.run(&show).ok(), "hush-3|hush-4|\n");
    assert_eq!(user.run(&[&[target.as_str()], &show[..]].concat()).ok(), "||\n");
    assert!(user.read(".reach/sessions/default.json").contains("GIVEN"));
    assert_eq!(
        user.command("grep")
            .args(["-rl", "hush"])
            .arg(&user.home)
            .arg(server.root.join("home"))
            .run()
            .stdout,
        ""
    );
    user.run(&["--env", "A B=1", "exec", "true"]).fails(2, "NAME=VALUE");
}

#[test]
fn an_ignored_ssh_setting_gets_one_line_unless_it_is_stock_or_silenced() {
    let (server, user) = (Server::start(), user());
    let stock = user.add_host("stock", &server, server.port, "SendEnv LANG LC_*");
    assert_eq!(user.run(&[&stock, "exec", "true"]).stderr, "");
    let settings =
        "RemoteCommand tmux\nForwardAgent yes\nSendEnv LANG TOKEN\nRemoteForward 9000 localhost:9";
    let target = user.add_host("box", &server, server.port, settings);
    insta::assert_snapshot!(user.run(&[&target, "exec", "true"]).fails(0, "").stderr, @r"
    reach: the ssh config's RemoteCommand (tmux) is ignored; if it leads into a container or to another user, use --via
    reach: the ssh config's ForwardAgent (yes) is ignored; --forward-agent lets commands use your agent, the model's too
    reach: the ssh config's SendEnv (TOKEN) is ignored; use --env NAME for each variable
    reach: the ssh config's RemoteForward (9000 [localhost]:9) is ignored; run `ssh -N` to this host beside reach
    ");
    let config = "[targets.box]\nsilence_ssh_settings = ['RemoteCommand', 'forwardagent', 'RemoteForward']\nenv = ['TOKEN=1']";
    user.write(".reach/config.toml", config);
    assert_eq!(user.run(&[&target, "exec", "true"]).stderr, "");
    let report = user.run(&[&target, "doctor"]).ok();
    assert!(
        report.contains("RemoteCommand (tmux) is ignored") && report.contains("use --via"),
        "{report}"
    );
}
