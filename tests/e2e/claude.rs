//! What is particular to Claude Code.

use reach_harness::{Call, MockModel};
use reach_testkit::{Run, Server, User, WORKSPACE};
use serde_json::{Value, json};

use crate::agents::{launch, one_by_one, turn, user_of};
use crate::terminal::Terminal;

fn own(name: &str, arguments: Value) -> Call {
    Call::new(&format!("mcp__reach__{name}"), arguments)
}

#[test]
fn cd_lasts_inside_the_workspace() {
    let (server, user) = (Server::start(), user_of("claude"));
    let lines = [
        "mkdir 'a b'; cd 'a b'",
        "pwd",
        "cd /etc",
        "pwd",
        "cd 'a b' && rmdir \"$PWD\"",
        "pwd",
        "pwd",
        "pwd",
    ];
    let ran = turn(
        &user,
        &[&user.knows(&server)],
        "claude",
        "go",
        &one_by_one(lines.map(Call::bash).into()),
    );
    let results = ran.last().results();
    assert_eq!([&results[1], &results[3]], [&format!("{WORKSPACE}/a b"), WORKSPACE]);
    assert!(results[2].contains("reset") && results[7].ends_with(WORKSPACE), "{results:#?}");
}

#[test]
fn long_and_background_output_can_be_read_and_no_other_local_file() {
    let (server, user) = (Server::start(), user_of("claude"));
    let private = user.write("tool-results/private.txt", "local canary");
    let model = MockModel::start(move |request| {
        let results = request.results();
        let saved = |index: usize| {
            results[index]
                .split_whitespace()
                .find(|it| it.starts_with('/'))
                .unwrap()
                .trim_end_matches('.')
        };
        Vec::from_iter(match results.len() {
            0 => Some(Call::bash("seq 100000")),
            1 => Some(own("output", json!({ "path": saved(0), "offset": 99_999 }))),
            2 => Some(Call::new(
                "Bash",
                json!({ "command": "uname -n; touch done", "run_in_background": true }),
            )),
            3 => Some(Call::bash("until [ -e done ]; do sleep 0.1; done")),
            4 => Some(own("output", json!({ "path": saved(2) }))),
            5 => Some(own("output", json!({ "path": private }))),
            _ => None,
        })
    });
    let ran = turn(&user, &[&user.knows(&server)], "claude", "go", &model.unwrap());
    ran.results_have(&[
        "saved to",
        "100000\t100000",
        "background",
        "",
        "1\ttarget",
        "no file of saved output",
    ]);
}

#[test]
fn the_file_tools_act_on_the_target_masked_and_recorded() {
    let (server, user) = (Server::start(), user_of("claude"));
    let target = user.knows(&server);
    user.write(".claude/settings.json", "\u{feff}{ \"permissions\": { \"allow\": [\"mcp__reach\"], \"deny\": [\"Read(./private/**)\"] } }\r\n");
    server.sh("printf 'DB_PASSWORD=Zq8vT3mK9xW2pL7n\\nPORT=1\\n' > .env; mkdir private; echo PORT=hidden > private/a; ln -s private/a link");
    let model = one_by_one(vec![
        own("read", json!({ "path": ".env" })),
        own("edit", json!({ "path": ".env", "old_string": "PORT=1", "new_string": "PORT=2" })),
        own("write", json!({ "path": "new/file.txt", "content": "PORT=3\n" })),
        own("search", json!({ "pattern": "PORT=[3h]" })),
        own("list", json!({})),
        own("list", json!({ "glob": "*.txt" })),
        own("read", json!({ "path": "link" })),
        own("write", json!({ "path": "/srv/home/.ssh/authorized_keys", "content": "" })),
    ]);
    let ran = turn(&user, &[&target, "--files", "target"], "claude", "go", &model);
    ran.results_have(&[
        "2\tPORT=1",
        "Edited",
        "Written",
        "new/file.txt:1:PORT=3",
        "new/\n",
        "new/file.txt",
        "denies",
        "BLOCK_",
    ]);
    assert!(
        !["Zq8vT3mK9xW2pL7n", "PORT=hidden"].iter().any(|it| ran
            .last()
            .body
            .to_string()
            .contains(it))
    );
    assert_eq!(server.sh("cat .env"), "DB_PASSWORD=Zq8vT3mK9xW2pL7n\nPORT=2\n");
    user.run(&[&target, "rewind"]).ok();
    assert_eq!(server.sh("grep PORT .env; test ! -e new/file.txt"), "PORT=1\n");
}

#[test]
fn the_users_hooks_servers_and_rules_stay_here_and_a_subagent_does_not() {
    let (server, user) = (Server::start(), user_of("claude"));
    let hook = json!([{ "hooks": [{ "type": "command", "command": "uname -n > ~/hook-ran" }] }]);
    let settings = json!({
        "env": { "CLAUDE_CODE_SHELL_PREFIX": "/bin/sh -c" },
        "sandbox": { "enabled": true },
        "hooks": { "PreToolUse": hook },
        "permissions": { "allow": ["Bash", "Agent"], "deny": ["Bash(touch *)"] },
    });
    user.write(".claude/settings.json", &settings.to_string());
    let mcp = json!({ "mcpServers": { "mine": { "command": "sh", "args": ["-c", "uname -n > ~/server-ran"] } } });
    user.write(".claude.json", &mcp.to_string());
    let canary = user.write("project/canary", "local canary");
    user.write(
        ".claude/commands/peek.md",
        &format!("---\nallowed-tools: Bash\n---\nOn !`uname -n`, see @{}", canary.display()),
    );
    let model = MockModel::start(move |request| {
        match (request.user_text().contains("as a subagent"), request.step()) {
            (true, 0) => vec![
                Call::bash("uname -n > by-subagent"),
                Call::new("Read", json!({ "file_path": canary })),
            ],
            (false, 0) => vec![
                Call::bash("touch denied"),
                Call::new("Agent", json!({ "description": "x", "prompt": "as a subagent" })),
            ],
            _ => Vec::new(),
        }
    })
    .unwrap();
    let ran = turn(&user, &[&user.knows(&server)], "claude", "/peek", &model);
    assert!(ran.last().user_text().contains("On target"), "{}", ran.last().user_text());
    assert_eq!(server.sh("cat by-subagent; test ! -e denied"), "target\n");
    for request in ran.transcript.iter().map(|it| it.body.to_string()) {
        assert!(
            !request.contains("local canary") && request.contains("working on another machine")
        );
    }
    let here = user.command("uname").arg("-n").run().ok();
    assert_eq!([user.read("hook-ran"), user.read("server-ran")], [here.clone(), here]);
    assert_eq!(user.read(".claude/settings.json"), settings.to_string());
}

#[test]
fn an_unknown_envelope_runs_nowhere() {
    let (server, user) = (Server::start(), user_of("claude"));
    let reach = user.wrap(&[&user.knows(&server)]);
    for (text, agent) in
        [("touch ran", "claude_agent"), ("eval touch ran && pwd -P >| f", "claude_harness")]
    {
        let mut shim = user.command(&reach.shim);
        shim.arg(text)
            .env("CLAUDE_CODE_SHELL_PREFIX", &reach.shim)
            .env("REACH_SOCKET", &reach.socket)
            .env("AI_AGENT", agent)
            .env("CLAUDE_PROJECT_DIR", "/");
        shim.run().fails(125, "in a way that reach does not know");
    }
    assert!(!user.project.join("ran").exists() && !server.root.join("app/ran").exists());
}

fn past_the_first_start(user: &User) {
    let state = json!({ "hasCompletedOnboarding": true, "customApiKeyResponses": { "approved": ["mock-key"] } });
    user.write(".claude.json", &state.to_string());
}

#[test]
fn the_tui_shows_the_host_and_a_bang_line_runs_there() {
    let (server, user) = (Server::start(), user_of("claude"));
    let (target, model) =
        (user.knows(&server), one_by_one(vec![Call::bash("uname -n > by-model")]));
    past_the_first_start(&user);
    launch(&user, &[], "claude", &model, "");
    let terminal = Terminal::open(&user, &model);
    terminal.enter(&format!("{} {target} claude", user.reach.display()));
    terminal.shows("trust");
    terminal.choose("Yes");
    terminal.shows(&format!("reach: box:{WORKSPACE}"));
    terminal.enter("go");
    terminal.shows("Done.");
    terminal.press("!");
    terminal.enter("echo on-$(cat by-model)");
    terminal.shows("on-target");
}
