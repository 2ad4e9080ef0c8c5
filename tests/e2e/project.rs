//! Skills, MCP servers, prompts and stored conversations, with a target.

use std::fs;
use std::process::{Command, Stdio};

use reach_harness::{Call, MockModel};
use reach_testkit::{
    Run, Server, ServerOptions, Turn, User, WORKSPACE, eventually, processes_with, test_tool,
};
use serde_json::json;

use crate::canaries::Twins;
use crate::{for_each, user};

fn skill(name: &str) -> String {
    format!("---\nname: {name}\ndescription: about {name}\n---\nRun ${{KIMI_SKILL_DIR}}/run.sh now")
}

fn skills_load_from_both_machines(case: &'static str) {
    let (version, files) = case.split_once(' ').unwrap();
    let twins = Twins::new(version);
    let user = &twins.user;
    for (folder, name) in [(".kimi-code/skills", "brand"), ("docs/skills", "relative")] {
        twins.remote(&format!(
            "mkdir -p {folder}/{name}; echo '{}' > {folder}/{name}/SKILL.md",
            skill(name)
        ));
    }
    for folder in [".kimi-code/skills/mine", ".agents/skills/unused", "more/extra"] {
        user.write(&format!("{folder}/SKILL.md"), &skill(folder.rsplit('/').next().unwrap()));
    }
    user.write(".kimi-code/config.toml", "extra_skill_dirs = ['~/more', 'docs/skills']");
    user.write(".kimi-code/skills/mine/docs/more.md", "further reading");
    user.write(".kimi-code/skills/mine/.env", "TOKEN=1");
    user.write_script(
        ".kimi-code/skills/mine/run.sh",
        "uname -n; cd ${0%/*}; ls -A; stat -c %a ..; ls .. | wc -l",
    );

    let model = MockModel::start(move |request| {
        let text = request.user_text();
        let script = text.split(' ').rfind(|word| word.ends_with("/run.sh")).unwrap_or_default();
        let reading = script.replace("run.sh", "docs/more.md");
        vec![match request.step() {
            0 => Call::new("Skill", json!({ "skill": "tidy" })),
            1 => Call::new("Skill", json!({ "skill": "mine" })),
            2 if files == "target" => Call::new("Read", json!({ "path": reading })),
            2 => Call::bash(&format!("cat {reading}")),
            3 => Call::bash(script),
            _ => return vec![],
        }]
    })
    .unwrap();
    let turn = Turn::of(twins.kimi(files).args(["-p", "go"]), &model);
    turn.results_have(&[
        "tidy",
        "mine",
        "further reading",
        "target\nSKILL.md\ndocs\nrun.sh\n700\n1",
    ]);
    assert!(turn.last().user_text().contains("remote steps"));
    for name in ["brand", "relative", "unused", "extra"] {
        assert!(turn.last().system_prompt().contains(&format!("about {name}")), "{name}");
    }
    assert!(!twins.server.sh("ls ../tmp").contains("reach-skills"));
    twins.assert_untouched(&model);
}
for_each!(skills_load_from_both_machines: v0_34 = "0.34.0 target", v2_1 = "2.1.0 target", denied = "2.1.0 deny");

/// Answers as the TUI's question about trust would.
pub fn trust_the_workspace(user: &User, workspace: &std::path::Path) {
    let homes = user.home.join(".reach/homes");
    let home = fs::read_dir(homes).unwrap().next().unwrap().unwrap().path().join("files-target");
    let mut names = fs::read_dir(home.join("sessions")).unwrap().flatten().map(|it| it.file_name());
    let key = names.find(|name| name.to_string_lossy().starts_with("wd_")).unwrap();
    fs::create_dir_all(home.join("workspace-trust")).unwrap();
    let record = json!({ "root": workspace, "trustedAt": 1 });
    fs::write(home.join("workspace-trust").join(key), record.to_string()).unwrap();
}

/// One of the scripts in `clients`, with what it needs to find the official SDKs.
pub fn client(user: &User, script: &str) -> Command {
    let folder = user.home.join("clients");
    user.write("clients/script.mjs", script);
    let _ =
        std::os::unix::fs::symlink(test_tool("clients/node_modules"), folder.join("node_modules"));
    let mut node = user.command(User::node());
    node.arg(folder.join("script.mjs"));
    node
}

fn a_projects_servers_run_on_the_target_once_trusted(version: &'static str) {
    let options =
        ServerOptions { config: "MaxSessions 2", sees_test_tools: true, ..Default::default() };
    let (server, user) = (Server::with(options), user().with_kimi(version));
    let (target, script) = (user.knows(&server), include_str!("clients/sdk-server.mjs"));
    let mut on_http = client(&user, script)
        .arg("http")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut url = String::new();
    std::io::BufRead::read_line(
        &mut std::io::BufReader::new(on_http.stdout.take().unwrap()),
        &mut url,
    )
    .unwrap();
    let (url, mark) = (url.trim(), format!("mcp-{}", server.port));

    fs::write(server.root.join("app/server.mjs"), script).unwrap();
    let stdio = |env| json!({ "command": User::node(), "args": ["server.mjs", mark], "env": env });
    let servers = json!({
        "one": stdio(json!({ "OWN": "it's $own" })),
        "two": stdio(json!({})),
        "allowed": { "url": format!("{url}/allowed") },
        "unasked": { "url": format!("{url}/unasked") },
        "greedy": { "url": format!("{url}/allowed"), "bearerTokenEnvVar": "KIMI_MODEL_API_KEY" },
    });
    fs::write(server.root.join("app/.mcp.json"), json!({ "mcpServers": servers }).to_string())
        .unwrap();
    server.sh(&format!(
        "ln -s {} node_modules; mkdir .kimi-code; touch .kimi-code/local.toml; echo '{}' > .kimi-code/mcp.json",
        test_tool("clients/node_modules").display(),
        json!({ "mcpServers": { "three": stdio(json!({})) } })
    ));
    let turn = |calls: Vec<Call>| {
        let mut reach = user.reach(&[&target, "kimi", "-p", "go"]);
        let model = MockModel::with_steps(calls.into_iter().map(|call| vec![call]).collect());
        Turn::of(reach.env("REACH_MCP_URLS", format!("{url}/allowed")), &model.unwrap())
    };

    let untrusted = turn(vec![Call::bash("test -e started || echo not started")]);
    untrusted.results_have(&["not started"]);
    assert!(!untrusted.last().tools().iter().any(|tool| tool.starts_with("mcp__")));
    for named in [
        "(allowed, one, three, two) start only once you trust",
        "`unasked` is not loaded",
        "`greedy` is not loaded",
        "local.toml: not loaded",
    ] {
        assert!(untrusted.ran.stderr.contains(named), "{named}: {}", untrusted.ran.stderr);
    }

    trust_the_workspace(&user, WORKSPACE.as_ref());
    let ask = |server: &str| Call::new(&format!("mcp__{server}__whereabouts"), json!({}));
    let trusted = turn(vec![ask("one"), ask("three"), Call::bash("ls started"), ask("allowed")]);
    trusted.results_have(&[
        &format!("target {WORKSPACE} OWN=it's $own."),
        &format!("target {WORKSPACE} ."),
        "started",
        "asked for /allowed without a token.",
    ]);
    assert!(!trusted.ran.stderr.contains("once you trust"));
    eventually("the servers end", || processes_with(&mark).is_empty());
    server.sh("rm started");
    let confined = user.turn(&[&target, "--guard", "read-only"], vec![Call::bash("ls")]);
    assert!(!confined.last().tools().contains(&"mcp__one__whereabouts"));
    assert!(!server.sh("ls").contains("started"), "a server wrote outside the boundary");
    drop(on_http.stdin.take());
    on_http.wait().unwrap();
}
for_each!(a_projects_servers_run_on_the_target_once_trusted: v0_34 = "0.34.0", v2_1 = "2.1.0");

#[test]
fn paths_on_the_command_line_are_local_and_any_prompt_gets_the_briefing() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    let target = user.knows(&server);
    user.write("project/skills/named/SKILL.md", &skill("named"));
    user.write("project/agent.md", "---\nname: terse\ndescription: d\n---\nBe terse. ${skills}");
    user.write(".kimi-code/SYSTEM.md", "My own system prompt.");
    for (args, told) in [
        (
            &["--agent-file", "agent.md", "--skills-dir=skills"][..],
            &["Be terse.", "about named"][..],
        ),
        (&[], &["My own system prompt."]),
    ] {
        let mut reach = user.reach(&[&target, "kimi", "-p", "go"]);
        let turn = Turn::of(reach.args(args), &MockModel::with_steps(vec![]).unwrap());
        let prompt = turn.last().system_prompt();
        assert!(told.iter().all(|text| prompt.contains(text)), "{prompt}");
        assert_eq!(prompt.matches("Host: target").count(), 1);
    }
}

#[test]
fn conversations_are_shared_by_both_modes_and_older_ones_resume() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    let (target, patched) = (user.knows(&server), user.patched_bundle("2.1.0"));
    let kimi = |files: &str, args: &[&str]| {
        let mut reach = user.reach(&[&target, "--files", files, "kimi"]);
        reach.args(args);
        reach
    };
    let say = |mut reach: Command| Turn::of(&mut reach, &MockModel::with_steps(vec![]).unwrap());

    // Without the wrapped sites, reach stores a conversation as its first release did.
    let older =
        tempfile::Builder::new().suffix(".mjs").tempfile_in(patched.parent().unwrap()).unwrap();
    let text = fs::read_to_string(&patched).unwrap();
    fs::write(older.path(), text.replace("globalThis.reachWrap", "globalThis.absent")).unwrap();
    let mut first = kimi("deny", &["-p", "said-long-ago"]);
    first.env("REACH_KIMI_BINARY", older.path());
    let first = say(first);
    assert!(first.last().system_prompt().contains("stand-in"));
    let old_id = first.ran.stderr.split("kimi -r ").nth(1).unwrap().trim();
    assert!(say(kimi("deny", &["-c", "-p", "go"])).last().user_text().contains("said-long-ago"));

    let denied = say(kimi("deny", &["-p", "said-while-denied"]));
    assert!(!denied.last().body.to_string().contains("stand-in"));
    assert!(!denied.last().tools().iter().any(|tool| tool.contains("PlanMode")));
    let hints: Vec<_> = denied.ran.stderr.lines().filter(|line| line.contains("resume")).collect();
    let command = format!("To resume this session: reach {target} --files deny kimi -r ");
    let [hint] = hints[..] else { panic!("{hints:?}") };
    let id = hint.strip_prefix(&command).unwrap();

    let resumed = say(kimi("target", &["--continue", "-p", "go"]));
    assert!(resumed.last().user_text().contains("said-while-denied"));
    assert!(resumed.last().tools().contains(&"Read"));
    assert!(!resumed.last().system_prompt().contains("are off"));
    assert!(
        say(kimi("deny", &["-r", old_id, "-p", "go"])).last().user_text().contains("said-long-ago")
    );

    assert!(kimi("target", &["session", "list"]).run().ok().contains(id));
    kimi("target", &["export", "--yes", "-o", "talk.zip"]).run().ok();
    assert!(user.project.join("talk.zip").is_file());
    assert!(kimi("target", &["fork", "--yes"]).run().ok().contains("session_"));
}
