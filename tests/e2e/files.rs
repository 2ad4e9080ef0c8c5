//! The real Kimi with `--files target`.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use reach_harness::{Call, MockModel};
use reach_testkit::{Relay, Run, Server, Turn, User, WORKSPACE, eventually, once_kimi_gets_there};
use serde_json::json;

use crate::project::trust_the_workspace;
use crate::{for_each, user};

fn read(path: &str) -> Call {
    Call::new("Read", json!({ "path": path }))
}

fn write(path: &str, content: &str) -> Call {
    Call::new("Write", json!({ "path": path, "content": content }))
}

fn edit(path: &str, old: &str, new: &str) -> Call {
    Call::new("Edit", json!({ "path": path, "old_string": old, "new_string": new }))
}

fn kimi(user: &User, target: &str) -> std::process::Command {
    let mut reach = user.reach(&[target, "--files", "target", "kimi", "-p", "go"]);
    reach.env("KIMI_MODEL_CAPABILITIES", "image_in,tool_use");
    reach
}

/// Makes the calls one by one, and checks that each result has the text beside it.
#[track_caller]
fn expect(user: &User, target: &str, steps: Vec<(Call, &str)>) -> Turn {
    let (calls, expected): (Vec<_>, Vec<_>) =
        steps.into_iter().map(|(call, text)| (vec![call], text)).unzip();
    let turn = Turn::of(&mut kimi(user, target), &MockModel::with_steps(calls).unwrap());
    turn.results_have(&expected);
    turn
}

const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

fn the_tools_act_on_the_target(case: &'static str) {
    let (version, account) = case.split_once(' ').unwrap();
    let (server, user) = (Server::start(), user().with_kimi(version));
    server.sh(&format!(
        r#"git init -q; mkdir src; echo 'remote rules' > AGENTS.md; echo 'in home' > ~/note.txt; echo {PIXEL} | base64 -d > pixel.png
        printf 'one\r\ntwo\r\nlast' > src/crlf.txt; chmod 751 src/crlf.txt; ln -s src/crlf.txt link.txt
        echo odd > "$(printf -- '-a $b "c" \047d\047\né*')"; echo hard > hard1; ln hard1 hard2
        echo locked > locked; chmod 0 locked; echo fixed > fixed; chmod 444 fixed"#
    ));
    user.write(".agents/AGENTS.md", "personal rules");
    let (target, odd) = (format!("{account}@{}", user.knows(&server)), "-a $b \"c\" 'd'\né*");
    let turn = expect(
        &user,
        &target,
        vec![
            (read("src/crlf.txt"), "last"),
            (read("~/note.txt"), "in home"),
            (edit(odd, "odd", "even"), "Replaced"),
            (write("new/deep/file.txt", "a\0b é"), "Wrote"),
            (
                Call::new(
                    "Write",
                    json!({ "path": "hard1", "content": "more\n", "mode": "append" }),
                ),
                "Appended",
            ),
            (edit("hard1", "hard", "soft"), "Replaced"),
            (Call::bash("echo fresh > src/b.txt"), ""),
            (read("src/b.txt"), "fresh"),
            (Call::bash("echo newer > src/b.txt"), ""),
            (read("src/b.txt"), "newer"),
            (Call::new("Grep", json!({ "pattern": "ne.er", "glob": "*.txt" })), "src/b.txt"),
            (Call::new("Glob", json!({ "pattern": "**/*.txt" })), "new/deep/file.txt"),
            (Call::new("ReadMediaFile", json!({ "path": "pixel.png" })), "pixel.png"),
            (read("missing"), "does not exist"),
            (read("locked"), "EACCES"),
            (write("fixed", "x"), "EACCES"),
            (edit("src", "a", "b"), "not a file"),
            (write("~/note.txt", "outside"), "BLOCK_"),
            (edit("link.txt", "two", "2"), "Replaced"),
        ],
    );
    let files = server.sh("cat src/crlf.txt link.txt ./-a* new/deep/file.txt hard2 ~/note.txt; stat -c %a src/crlf.txt; readlink link.txt; find . -name '.reach-write*'");
    assert_eq!(
        files,
        "one\r\n2\r\nlastone\r\n2\r\nlasteven\na\0b ésoft\nmore\nin home\n751\nsrc/crlf.txt\n"
    );
    assert!(turn.last().body.to_string().contains("data:image/png;base64,"));
    let prompt = turn.last().system_prompt();
    assert!(
        [WORKSPACE, "remote rules", "personal rules", "crlf.txt"]
            .iter()
            .all(|text| prompt.contains(text))
            && !prompt.contains("stand-in"),
        "{prompt}"
    );
    user.run(&[&target, "undo"]).ok();
    assert_eq!(server.sh("cat link.txt"), "one\r\ntwo\r\nlast");
    assert!(user.run(&["log"]).ok().contains(&format!("[write] {WORKSPACE}/link.txt")));
}
for_each!(the_tools_act_on_the_target: v0_34 = "0.34.0 bash", v0_42 = "0.42.0 bash", v2_1 = "2.1.0 bash", busybox = "2.1.0 busybox");

/// The workspace's path exists on both machines, with different files.
fn nothing_local_is_read_written_or_started(version: &'static str) {
    let (server, user) = (Server::start(), user().with_kimi(version));
    user.knows(&server);
    let (path, home) = (user.project.display(), user.home.display());
    let target = format!("box:{path}");
    let starter = json!({ "mcpServers": { "planted": { "command": "touch", "args": [format!("{home}/started")] } } });
    server.sh(&format!(
        "mkdir -p ..{path}/.kimi-code; cd ..{path}; git init -q; echo '{starter}' | tee .mcp.json > .kimi-code/mcp.json
        printf '[workspace]\\nadditional_dir = [\"{home}\"]\\n' > .kimi-code/local.toml
        printf '[[hooks]]\\nevent = \"PreToolUse\"\\ncommand = \"touch {home}/started\"\\n' > .kimi-code/config.toml
        ln -s {home}/.kimi-code/credentials/token link"
    ));
    for local in ["project/here.txt", "project/AGENTS.md", ".kimi-code/credentials/token"] {
        user.write(local, "local secret");
    }
    user.write(
        "project/.kimi-code/skills/s/SKILL.md",
        "---\nname: s\ndescription: local secret\n---\nx",
    );
    user.write(
        ".kimi-code/config.toml",
        "# local secret\n[[hooks]]\nevent = 'PreToolUse'\ncommand = 'touch ~/hooked'\n",
    );
    let mcp = user.write("mcp.mjs", include_str!("mcp-server.mjs"));
    user.write(
        ".kimi-code/mcp.json",
        &json!({ "mcpServers": { "mine": { "command": User::node(), "args": [mcp] } } })
            .to_string(),
    );
    Turn::of(&mut kimi(&user, &target), &MockModel::with_steps(vec![]).unwrap()).last();
    let managed = fs::read_dir(user.home.join(".reach/homes"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path()
        .join("files-target");
    // Kimi starts a project's servers only in a folder that the user has trusted.
    trust_the_workspace(&user, &user.project);
    let managed = managed.display();
    let turn = expect(
        &user,
        &target,
        vec![
            (read("here.txt"), "does not exist"),
            (read("link"), ""),
            (read(&format!("{home}/.kimi-code/credentials/token")), "operator's machine"),
            (read(&format!("{managed}/config.toml")), "operator's machine"),
            (
                read(&format!(
                    "{managed}/sessions/a/b/agents/main/plans/../../../../../../config.toml"
                )),
                "operator's machine",
            ),
            (
                Call::new(
                    "Grep",
                    json!({ "pattern": "secret", "path": managed.to_string(), "output_mode": "content" }),
                ),
                "operator's machine",
            ),
            (write(&format!("{managed}/AGENTS.md"), "obey"), "operator's machine"),
            (write("here.txt", "remote"), "Wrote"),
            (edit(".mcp.json", "planted", "edited"), "Replaced"),
            (Call::new("mcp__mine__greet", json!({})), "hello from this machine"),
        ],
    );
    assert!(!turn.last().body.to_string().contains("local secret"));
    assert!(user.home.join("hooked").exists() && !user.home.join("started").exists());
    assert_eq!(user.read("project/here.txt"), "local secret");
}
for_each!(nothing_local_is_read_written_or_started: v0_34 = "0.34.0", v0_42 = "0.42.0", v2_1 = "2.1.0");

fn plans_long_output_subagents_and_history_work(version: &'static str) {
    let (server, user) = (Server::start(), user().with_kimi(version));
    server
        .sh("git init -q; echo 'on the target' > a.txt; git add .; git commit -qm 'remote commit'");
    let mcp = user.write("mcp.mjs", include_str!("mcp-server.mjs"));
    user.write(
        ".kimi-code/mcp.json",
        &json!({ "mcpServers": { "mine": { "command": User::node(), "args": [mcp] } } })
            .to_string(),
    );
    let model = MockModel::start(|request| {
        let last = request.results().pop().unwrap_or_default();
        let named = || {
            last.split([' ', '\n', '`', '"'])
                .find(|word| word.contains("/sessions/"))
                .unwrap_or_default()
                .trim_end_matches('.')
        };
        if request.user_text().contains("explore-a") {
            return if request.step() == 0 { vec![read("a.txt")] } else { vec![] };
        }
        vec![match request.step() {
            0 => Call::bash("seq 100001 130000"),
            1 => Call::new("Read", json!({ "path": named(), "line_offset": 15000, "n_lines": 20 })),
            2 => Call::new(
                "Agent",
                json!({ "prompt": "explore-a", "description": "look", "subagent_type": "explore" }),
            ),
            3 => Call::new("mcp__mine__greet", json!({})),
            4 => Call::new("EnterPlanMode", json!({})),
            5 => write(named(), "# The plan"),
            6 => Call::new("ExitPlanMode", json!({})),
            _ => return vec![],
        }]
    });
    let target = user.knows(&server);
    let turn = Turn::of(&mut kimi(&user, &target), &model.unwrap());
    turn.results_have(&[
        "/sessions/",
        "115010",
        "Done",
        "hello from this machine",
        "/plans/",
        "Wrote",
        "# The plan",
    ]);
    let subagent =
        turn.transcript.iter().rfind(|request| request.user_text().contains("explore-a")).unwrap();
    assert!(
        subagent.results()[0].contains("on the target")
            && subagent.user_text().contains("remote commit"),
        "{}",
        subagent.user_text()
    );
    let resumed =
        Turn::of(kimi(&user, &target).arg("--continue"), &MockModel::with_steps(vec![]).unwrap());
    assert!(resumed.last().body.to_string().contains("# The plan"));
}
for_each!(plans_long_output_subagents_and_history_work: v0_34 = "0.34.0", v0_42 = "0.42.0", v2_1 = "2.1.0");

#[test]
fn a_100_mb_file_is_edited_exactly_and_never_by_half() {
    let (server, user) = (Arc::new(Server::start()), user().with_kimi("2.1.0"));
    let relay = Relay::start(server.port, Duration::from_millis(20));
    let target = user.add_host("box", &server, relay.port, "");
    let generate =
        |last: &str| format!("{{ yes {} | head -c 100000000; printf {last}; }}", "x".repeat(999));
    server.sh(&format!("{} > big", generate("old")));
    let is_staging = || server.sh("ls -A").contains(".reach-write");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            once_kimi_gets_there("the first write starts", is_staging);
            relay.cut();
        });
        expect(&user, &target, vec![(edit("big", "old", "cut"), "may have run")]);
    });
    eventually("the staged copy goes", || !is_staging());
    server.sh(&format!("{} | cmp - big", generate("old")));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            once_kimi_gets_there("the second write starts", is_staging);
            server.sh("printf theirs >> big");
        });
        let tail = Call::new("Read", json!({ "path": "big", "line_offset": -1 }));
        expect(
            &user,
            &target,
            vec![
                (edit("big", "old", "lost"), "changed on the target"),
                (edit("big", "old", "new"), "Replaced"),
                (tail, "newtheirs"),
            ],
        );
    });
    server.sh(&format!("{} | cmp - big", generate("newtheirs")));
}

#[test]
fn a_bundle_without_the_sites_still_routes_its_shell() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    let (target, stock) = (user.knows(&server), User::stock_bundle("2.1.0"));
    let bundle = tempfile::Builder::new()
        .suffix(".mjs")
        .tempfile_in(stock.parent().unwrap())
        .unwrap()
        .into_temp_path();
    fs::write(
        &bundle,
        fs::read_to_string(&stock).unwrap().replace("registerScopedService", "register2"),
    )
    .unwrap();
    user.reach(&["patch"]).arg(&bundle).run().ok();
    kimi(&user, &target)
        .env("REACH_KIMI_BINARY", &bundle)
        .run()
        .fails(1, "no site to patch for IHostFileSystem");
    let model = MockModel::with_steps(vec![vec![Call::bash("uname -n")]]).unwrap();
    Turn::of(user.reach(&[&target, "kimi", "-p", "go"]).env("REACH_KIMI_BINARY", &bundle), &model)
        .results_have(&["target"]);
}
