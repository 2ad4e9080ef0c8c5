//! What is particular to Codex.

use reach_harness::{Call, MockModel};
use reach_testkit::{Run, Server, Turn};
use serde_json::{Value, json};

use crate::agents::{launch, one_by_one, shell, turn, user_of};
use crate::terminal::Terminal;

fn patch(body: &str) -> Call {
    Call::new("apply_patch", json!(format!("*** Begin Patch\n{body}\n*** End Patch")))
}

#[test]
fn patches_pictures_and_skills_are_the_targets() {
    let (server, user) = (Server::start(), user_of("codex"));
    let target = user.knows(&server);
    let picture = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";
    server.sh(&format!(
        "printf 'DB_PASSWORD=Zq8vT3mK9xW2pL7n\\nPORT=1\\n' > .env; echo old > gone; echo {picture} | base64 -d > dot.png
         mkdir -p .agents/skills/ship; printf -- '---\\nname: ship-it\\ndescription: d\\n---\\n' > .agents/skills/ship/SKILL.md"
    ));
    let own_skill = user.write(
        ".agents/skills/mine/SKILL.md",
        "---\nname: mine\ndescription: d\n---\nmy own skill\n",
    );
    let model = one_by_one(vec![
        patch(
            "*** Update File: .env\n@@\n-PORT=1\n+PORT=2\n*** Add File: a/b.txt\n+new\n*** Delete File: gone",
        ),
        Call::new("view_image", json!({ "path": "dot.png" })),
        shell("codex", &format!("uname -n; cat {}", own_skill.display())),
        shell("codex", "seq 400000 | tail -c 2000000"),
    ]);
    let ran = turn(&user, &[&target], "codex", "go", &model);
    ran.results_have(&["Success", "", "my own skill", "400000"]);
    let heard = ran.last().body.to_string();
    assert!(
        heard.contains("data:image/png")
            && heard.contains("ship-it")
            && !heard.contains("Zq8vT3mK9xW2pL7n")
    );
    assert_eq!(
        server.sh("cat .env a/b.txt; test ! -e gone"),
        "DB_PASSWORD=Zq8vT3mK9xW2pL7n\nPORT=2\nnew\n"
    );
    user.run(&[&target, "rewind"]).ok();
    assert_eq!(server.sh("grep PORT .env; cat gone; test ! -e a/b.txt"), "PORT=1\nold\n");
}

#[test]
fn a_repl_gets_a_terminal_and_later_input() {
    let (server, user) = (Server::start(), user_of("codex"));
    let model = MockModel::start(|request| {
        let results = request.results();
        let heard = results.concat();
        let session =
            heard.split("session ID ").nth(1).and_then(|it| it.lines().next()?.parse::<u64>().ok());
        let type_in = |chars| {
            vec![Call::new(
                "write_stdin",
                json!({ "session_id": session, "chars": chars, "yield_time_ms": 500 }),
            )]
        };
        match results.len() {
            0 => vec![Call::new(
                "exec_command",
                json!({ "cmd": "python3 -q", "tty": true, "yield_time_ms": 500 }),
            )],
            _ if heard.contains("exited with") || results.len() > 40 => Vec::new(),
            _ if heard.contains("KeyboardInterrupt") => type_in("exit(7)\n"),
            _ if heard.contains("target True") => type_in("\u{3}"),
            _ if heard.contains(">>> ") && !heard.contains("isatty") => {
                type_in("import os; print(os.uname()[1], os.isatty(0))\n")
            }
            _ => type_in(""),
        }
    })
    .unwrap();
    let ran = Turn::of(
        launch(&user, &[&user.knows(&server)], "codex", &model, "").args(["exec", "go"]),
        &model,
    );
    assert!(
        ran.last().results().last().unwrap().contains("exited with code 7"),
        "{:#?}",
        ran.last().results()
    );
}

#[test]
fn codexs_sandbox_holds_on_the_target_or_the_call_is_refused() {
    let (server, user) = (Server::start(), user_of("codex"));
    let target = user.knows(&server);
    server.sh("git init -q; echo text > file; mkdir ~/.cache");
    let connect = format!("bash -c 'echo > /dev/tcp/127.0.0.1/{}' && echo connected", server.port);
    let lines = [
        "echo new > file; touch a; rm a; echo worked",
        "touch .git/hooks/x",
        "touch ~/.cache/x",
        &connect,
    ];
    let run = |target: &str, mode: &str| {
        let calls = lines
            .iter()
            .map(|line| shell("codex", line))
            .chain([patch("*** Add File: link/x\n+x")]);
        let model = one_by_one(calls.collect());
        Turn::of(
            launch(&user, &[target], "codex", &model, "").args(["exec", "-s", mode, "go"]),
            &model,
        )
    };
    server.sh("ln -s .git/hooks link");
    run(&format!("busybox@{target}"), "workspace-write")
        .results_have(&["it has no Perl"; 4].into_iter().chain([""]).collect::<Vec<_>>());
    run(&target, "read-only").results_have(&[
        "Read-only",
        "Read-only",
        "Read-only",
        "not permitted",
        "",
    ]);
    assert_eq!(server.sh("cat file"), "text\n");
    run(&target, "workspace-write").results_have(&[
        "worked",
        "Read-only",
        "Read-only",
        "not permitted",
        "",
    ]);
    assert_eq!(
        server.sh("cat file; test ! -e .git/hooks/x; ls ~/.cache | grep x || true"),
        "new\n"
    );
    user.run(&[&target, "rewind"]).ok();
    assert_eq!(server.sh("cat file"), "text\n");
    run(&target, "danger-full-access").results_have(&[
        "worked",
        "code 0",
        "code 0",
        "connected",
        "Success",
    ]);
}

#[test]
fn the_users_servers_and_hooks_stay_here() {
    let (server, user) = (Server::start(), user_of("codex"));
    let model = one_by_one(vec![shell("codex", "true")]);
    let config = "code_mode = true\r\n[mcp_servers.mine]\r\ncommand = 'sh'\r\nargs = ['-c', 'echo $(uname -n) $A > ~/server-ran']\r\nenv.A = 'b'\r\n\
        [[hooks.UserPromptSubmit]]\r\nhooks = [{ type = 'command', command = 'uname -n > ~/hook-ran' }]\r\n";
    let mut reach = launch(&user, &[&user.knows(&server)], "codex", &model, config);
    let ran = Turn::of(reach.args(["exec", "--dangerously-bypass-hook-trust", "go"]), &model);
    ran.results_have(&["code 0"]);
    assert!(ran.ran.stderr.contains("`code_mode` is left"), "{:?}", ran.ran);
    let here = user.command("uname").arg("-n").run().ok();
    assert_eq!(
        [user.read("server-ran"), user.read("hook-ran")],
        [here.replace('\n', " b\n"), here]
    );
    assert!(user.read(".codex/config.toml").ends_with(config));
    assert_eq!(std::fs::read_dir(user.home.join(".codex")).unwrap().count(), 1);
}

#[test]
fn a_message_that_is_not_understood_gets_an_error_and_nothing_runs() {
    let (server, user) = (Server::start(), user_of("codex"));
    let start = |id: u8, rest: &str| {
        format!(
            r#"{{"id":{id},"method":"process/start","params":{{"processId":"p","argv":["touch","ran"]{rest}}}}}"#
        )
    };
    let messages = [
        "{not json".to_owned(),
        r#"{"id":1,"method":"process/new","params":{}}"#.to_owned(),
        start(2, ""),
        start(3, r#","cwd":"https://example.org/""#),
        start(4, r#","cwd":"file:///srv/reach-app","sandbox":{"permissions":{"type":"new"}}"#),
    ];
    user.write("messages", &(messages.join("\r\n\n") + "\n"));
    // Codex passes the harness, and is then replaced by a client that speaks nonsense.
    let shim = user.reach.with_file_name("reach-shim");
    let real = reach_testkit::User::stock_agent("codex");
    let script = format!(
        "[ \"$3\" = nonsense ] || exec {} \"$@\"\n{} --server exec-server < ~/messages",
        real.display(),
        shim.display()
    );
    let mut reach = launch(&user, &[&user.knows(&server)], "codex", &one_by_one(Vec::new()), "");
    let answers = reach
        .env("REACH_CODEX_BINARY", user.write_script("bin/codex", &script))
        .arg("nonsense")
        .run()
        .ok();
    let answers: Vec<Value> =
        answers.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(answers.len(), messages.len());
    assert!(
        answers.iter().all(|it| it["error"]["message"].to_string().contains("nothing was done")),
        "{answers:#?}"
    );
    server.sh("test ! -e ran");
}

#[test]
fn the_tui_shows_the_host_and_each_prompt_is_a_turn() {
    let (server, user) = (Server::start(), user_of("codex"));
    let target = user.knows(&server);
    let model = MockModel::start(|request| match request.step() % 2 {
        0 => vec![shell("codex", &format!("uname -n > file{}", request.step()))],
        _ => Vec::new(),
    })
    .unwrap();
    launch(&user, &[], "codex", &model, "");
    let terminal = Terminal::open(&user, &model);
    terminal.enter(&format!("{} {target} codex -s workspace-write", user.reach.display()));
    terminal.shows("box/srv/reach-app");
    terminal.shows("rust");
    terminal.press("Enter");
    terminal.shows("Use existing model");
    terminal.press("Down");
    terminal.press("Enter");
    terminal.shows("for shortcuts");
    terminal.enter("first prompt");
    terminal.shows("Done.");
    terminal.enter("second prompt");
    reach_testkit::once_kimi_gets_there("the second turn ends", || {
        terminal.screen().matches("Done.").count() == 2
    });
    assert!(user.run(&[&target, "history", "-n", "1"]).ok().contains("second prompt"));
    user.run(&[&target, "rewind"]).ok();
    assert_eq!(server.sh("cat file*"), "target\n");
}
