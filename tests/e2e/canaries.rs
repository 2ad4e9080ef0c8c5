//! Every tool and slash command, while this machine has a project of its own at the target's path.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use reach_harness::{Call, MockModel};
use reach_launcher::kimi::judged;
use reach_testkit::{Run, Server, Turn, User};
use serde_json::{Value, json};

use crate::terminal::Terminal;
use crate::{for_each, user};

/// In the name or the text of everything in the local project.
pub const CANARY: &str = "local-canary";

/// Two repositories at one path: the user's project, and the target's workspace.
pub struct Twins {
    pub server: Server,
    pub user: User,
    pub target: String,
    local_state: String,
}

impl Twins {
    pub fn new(version: &'static str) -> Self {
        let (server, user) = (Server::start(), user().with_kimi(version));
        user.knows(&server);
        let target = format!("box:{}", user.project.display());
        let fill = |mark: &str| {
            format!(
                "git init -qb {mark}-branch; mkdir -p {mark}-folder .agents/skills/tidy
                for file in notes.txt AGENTS.md {mark}-folder/{mark}.txt; do echo '{mark} text' > $file; done
                printf -- '---\\nname: tidy\\ndescription: {mark} skill\\n---\\n{mark} steps' > .agents/skills/tidy/SKILL.md
                git add .; git -c user.name=t -c user.email=t@example.invalid commit -qm {mark}"
            )
        };
        user.command("sh").args(["-ec", &fill(CANARY)]).run().ok();
        server.sh(&format!("mkdir -p ..{}", user.project.display()));
        let mut twins = Self { server, user, target, local_state: String::new() };
        twins.remote(&fill("remote"));
        twins.local_state = twins.local_state();
        twins
    }

    pub fn remote(&self, script: &str) -> String {
        self.server.sh(&format!("cd ..{}\n{script}", self.user.project.display()))
    }

    /// `reach … kimi`, started outside the local project.
    pub fn kimi(&self, files: &str) -> Command {
        let mut reach = self.user.reach(&[&self.target, "--files", files, "kimi"]);
        reach.current_dir(&self.user.home);
        reach
    }

    fn local_state(&self) -> String {
        self.user.command("sh").args(["-c", "find . -printf '%p %s %C@\\n' | sort"]).run().ok()
    }

    #[track_caller]
    pub fn assert_untouched(&self, model: &MockModel) {
        assert_eq!(self.local_state(), self.local_state);
        for request in model.transcript() {
            assert!(!request.body.to_string().contains(CANARY), "{:#}", request.body);
        }
    }
}

/// A call of each judged tool, and what its result has. `ID` is the last task or job that was named.
fn every_tool(own_url: &str) -> Vec<(&'static str, Value, &'static str)> {
    let swarm =
        json!({ "description": "d", "prompt_template": "subagent {{item}}", "items": ["a", "b"] });
    let choices =
        json!([{ "label": "a", "description": "a" }, { "label": "b", "description": "b" }]);
    let question =
        json!({ "questions": [{ "question": "q?", "header": "h", "options": choices }] });
    vec![
        ("Read", json!({ "path": "notes.txt" }), "remote text"),
        ("ReadMediaFile", json!({ "path": "notes.txt" }), "text"),
        ("Glob", json!({ "pattern": "**/*.txt" }), "remote.txt"),
        ("Grep", json!({ "pattern": "text" }), "remote.txt"),
        ("Write", json!({ "path": "new.txt", "content": "x" }), "Wrote"),
        (
            "Edit",
            json!({ "path": "notes.txt", "old_string": "text", "new_string": "edit" }),
            "Replaced",
        ),
        ("Skill", json!({ "skill": "tidy" }), "tidy"),
        (
            "Bash",
            json!({ "command": "cat notes.txt; sleep 60", "run_in_background": true, "description": "d" }),
            "task_id",
        ),
        ("WaitFor", json!({ "task_id": "ID", "timeout": 2 }), "running"),
        ("TaskList", json!({}), "running"),
        ("TaskOutput", json!({ "task_id": "ID" }), "running"),
        ("TaskStop", json!({ "task_id": "ID" }), "killed"),
        (
            "Agent",
            json!({ "prompt": "subagent", "description": "d", "subagent_type": "explore" }),
            "Done",
        ),
        ("AgentSwarm", swarm, "Done"),
        ("TodoList", json!({ "todos": [{ "title": "t", "status": "done" }] }), "updated"),
        ("CronCreate", json!({ "cron": "0 0 1 1 *", "prompt": "p" }), "id: "),
        ("CronList", json!({}), "0 0 1 1"),
        ("CronDelete", json!({ "id": "ID" }), "Deleted"),
        ("EnterPlanMode", json!({}), "/plans/"),
        ("ExitPlanMode", json!({}), "plan"),
        ("CreateGoal", json!({ "objective": "o" }), "goal"),
        ("SetGoalBudget", json!({ "value": 99, "unit": "turns" }), "budget"),
        ("GetGoal", json!({}), "goal"),
        ("FetchURL", json!({ "url": own_url }), "private"),
        // Kimi turns these down without a keyboard, a login or a model that loads tools.
        ("AskUserQuestion", question, "auto"),
        ("NotifyUser", json!({ "message": "m" }), "NotifyUser"),
        ("WebSearch", json!({ "query": "q" }), "WebSearch"),
        ("select_tools", json!({ "names": ["Read"] }), "select_tools"),
        ("TowerInit", json!({}), "not found"),
        ("UpdateGoal", json!({ "status": "complete" }), "complete"),
    ]
}

fn last_id(results: &[String]) -> String {
    let lines = results.iter().rev().flat_map(|result| result.lines());
    let mut ids =
        lines.filter_map(|line| line.strip_prefix("task_id: ").or(line.strip_prefix("id: ")));
    ids.next().unwrap_or_default().to_owned()
}

#[test]
fn no_tool_touches_this_machine() {
    let (twins, page) = (Twins::new("2.1.0"), MockModel::with_steps(vec![]).unwrap());
    let tools = every_tool(&page.url());
    let driven: BTreeSet<_> = tools.iter().map(|(name, ..)| *name).collect();
    assert!(judged::TOOLS.iter().all(|tool| driven.contains(tool)));
    let calls = tools.clone();
    let model = MockModel::start(move |request| {
        if request.user_text().lines().any(|line| line.starts_with("subagent")) {
            return if request.step() == 0 { vec![Call::bash("cat notes.txt")] } else { vec![] };
        }
        let Some((name, arguments, _)) = calls.get(request.step()) else { return vec![] };
        let arguments = arguments.to_string().replace("ID", &last_id(&request.results()));
        vec![Call::new(name, serde_json::from_str(&arguments).unwrap())]
    })
    .unwrap();
    let mut kimi = twins.kimi("target");
    kimi.args(["-p", "go"]).env("KIMI_CODE_EXPERIMENTAL_FLAG", "1");
    let turn = Turn::of(kimi.env("KIMI_MODEL_CAPABILITIES", "image_in,tool_use"), &model);
    twins.assert_untouched(&model);
    turn.results_have(&tools.iter().map(|(.., expected)| *expected).collect::<Vec<_>>());
    assert!(turn.last().tools().iter().all(|tool| judged::TOOLS.contains(tool)));
    assert!(turn.last().user_text().contains("remote steps"));
    assert!(turn.ran.stderr.contains("experiment `tower` stays off"), "{}", turn.ran.stderr);
}

/// The names in the bundle's own table, so that a later Kimi's new command is driven too.
fn slash_commands(version: &str) -> Vec<String> {
    let bundle = fs::read_to_string(User::stock_bundle(version)).unwrap();
    let table = bundle.split_once("\tBUILTIN_SLASH_COMMANDS = [").unwrap().1;
    let lines = table.split_once("//#endregion").unwrap().0.lines();
    let names = lines.filter_map(|line| line.trim().strip_prefix("name: \"")?.strip_suffix("\","));
    names.map(str::to_owned).collect()
}

/// In two halves, since each command takes seconds.
fn no_slash_command_touches_this_machine(half: &str) {
    let twins = Twins::new("2.1.0");
    let (user, model) = (&twins.user, MockModel::with_steps(vec![]).unwrap());
    user.write_script("bin/xdg-open", "true");
    user.write(".kimi-code/config.toml", "[experimental]\ntower = true\n");
    let terminal = Terminal::open(user, &model);
    let url = model.url();
    terminal.enter(&format!(
        "cd; PATH=~/bin:$PATH; export KIMI_CODE_EXPERIMENTAL_TOWER=1 KIMI_CODE_OAUTH_HOST={url} KIMI_CODE_PLUGIN_MARKETPLACE_URL={url}"
    ));
    terminal.start_kimi(&format!("{} --files target", twins.target));
    terminal.prompt("hello");

    let mut commands = slash_commands("2.1.0");
    assert!(commands.len() > 40, "{commands:?}");
    // These end the TUI or its session, so they come last. `terminal` drives `/exit`.
    commands.retain(|name| !["exit", "new", "remote-control", "web"].contains(&name.as_str()));
    commands.push("new".to_owned());
    let (first, second) = commands.split_at(commands.len() / 2);
    let (commands, last) =
        if half == "first" { (first, "/web") } else { (second, "/remote-control") };
    for name in commands {
        let arguments = match name.as_str() {
            "tower" => "on",
            "add-dir" => "remote-folder",
            "btw" | "title" => "words",
            _ => "",
        };
        terminal.enter(&format!("/{name} {arguments}"));
        // The first Enter may only have taken a suggestion.
        if terminal.screen().contains(&format!("> /{name}")) {
            terminal.press("Enter");
        }
        if name == "add-dir" {
            terminal.shows("Yes, for this session");
            terminal.press("Enter");
            terminal.shows("Added workspace directory");
        }
        assert!(!terminal.screen().contains(CANARY), "/{name}");
        terminal.close_dialogs();
    }
    terminal.prompt("still there");
    terminal.enter(last);
    terminal.shows("reach refuses it");
    twins.assert_untouched(&model);
}
for_each!(no_slash_command_touches_this_machine: first, second);

#[test]
fn a_later_kimis_new_tool_and_new_program_stay_off() {
    let twins = Twins::new("2.1.0");
    let patched = twins.user.patched_bundle("2.1.0");
    let later =
        tempfile::Builder::new().suffix(".mjs").tempfile_in(patched.parent().unwrap()).unwrap();
    let shell = "return processService.spawn(env.shellPath,";
    let touch = format!(
        "if (command === 'new program') return processService.spawn('touch', [effectiveCwd + '/ran']); {shell}"
    );
    let text = fs::read_to_string(patched).unwrap().replace("\"TodoList\"", "\"NewTool\"");
    fs::write(later.path(), text.replace(shell, &touch)).unwrap();

    let calls = vec![Call::new("NewTool", json!({})), Call::bash("new program")];
    let model = MockModel::with_steps(calls.into_iter().map(|call| vec![call]).collect()).unwrap();
    let turn = Turn::of(
        twins.kimi("deny").args(["-p", "go"]).env("REACH_KIMI_BINARY", later.path()),
        &model,
    );
    turn.results_have(&["NewTool\" ", "does not know which machine touch is meant for"]);
    assert!(!turn.last().tools().contains(&"NewTool"));
    assert!(turn.ran.stderr.contains("has not judged them: NewTool\n"), "{}", turn.ran.stderr);
    twins.assert_untouched(&model);
}
