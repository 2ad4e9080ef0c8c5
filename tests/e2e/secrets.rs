//! Masking. The secrets are made as the tests run.

use std::fs;
use std::io::Read;

use reach_harness::{Call, MockModel, Request};
use reach_secrets::PREFIX;
use reach_testkit::{Run, Server, Turn, User, WORKSPACE};
use reach_transport::random_token;
use serde_json::{Value, json};

use crate::project::trust_the_workspace;
use crate::{for_each, server_for, strs, through, user};

const MASK: [&str; 2] = ["--secrets", "mask"];
const AWKWARD: &str = r#"a "b" \c $d"#;

fn token() -> String {
    format!("ghp_A{}", &(random_token() + &random_token())[..35])
}

/// The file belongs to the server's user.
fn put(server: &Server, name: &str, text: &str) {
    server.sh(&format!("touch {name}"));
    fs::write(server.root.join("app").join(name), text).unwrap();
}

fn placeholders(text: &str) -> Vec<&str> {
    text.match_indices(PREFIX).filter_map(|(at, _)| text.get(at..at + PREFIX.len() + 12)).collect()
}

fn commands_show_placeholders_and_take_them_back(backend: &str) {
    let (server, user) = (server_for(backend), user());
    let [deep, login, given, later] = std::array::from_fn(|_| random_token());
    let token = token();
    put(&server, ".env", &format!("DB_PASSWORD='{AWKWARD}'\nPORT=8080\n"));
    server.sh(&format!(
        "mkdir -p a/b; echo API_KEY={deep} > a/b/.env.production; echo {deep} {token} > notes
         echo 'export LOGIN_SECRET={login}' > ~/.profile"
    ));
    let (way, env) = (through(backend, &user, &server), format!("GIVEN_TOKEN={given}"));
    let reach = user.wrap(&[&strs(&way)[..], &MASK, &["--env", &env]].concat());

    let ran = reach.run("cat .env; cat notes >&2; echo $LOGIN_SECRET $GIVEN_TOKEN; exit 7");
    let (shown, password) = (placeholders(&ran.stdout), placeholders(&ran.stdout)[0]);
    let expected = format!("DB_PASSWORD='{password}'\nPORT=8080\n{} {}\n", shown[1], shown[2]);
    assert_eq!((ran.status, &ran.stdout), (7, &expected));
    assert_eq!(placeholders(&ran.stderr).join(" ") + "\n", ran.stderr);

    let line = format!("printf %s \"{password}\" > copy; echo {token} >/dev/null");
    reach.run(&line).ok();
    assert_eq!(server.sh("cat copy"), AWKWARD);
    reach.run(&format!("sed -i s/8080/{password}/ .env")).fails(2, "BLOCK_PLACEHOLDER");
    reach.run(&format!("touch ran; echo {PREFIX}{}", "0".repeat(12))).fails(2, "has not seen");
    assert!(!server.sh("ls").contains("ran"));

    server.sh(&format!("echo NEW_PASS={later} >> .env"));
    assert_eq!(placeholders(&reach.run("tail -n 1 .env | cut -d= -f2").ok()).len(), 1);
    let in_halves = format!("printf {}; sleep 0.3; printf {}", &deep[..9], &deep[9..]);
    assert_eq!(reach.run(&in_halves).ok(), placeholders(&ran.stderr)[0]);

    let history = user.run(&[&strs(&way)[..], &["history"]].concat()).ok();
    for record in [user.read(".reach/log.jsonl"), history] {
        assert!(record.contains(password), "{record}");
        assert!(!record.contains(&token) && !record.contains("$d"), "{record}");
    }
}
for_each!(commands_show_placeholders_and_take_them_back: ssh2, openssh, launcher);

#[test]
fn other_output_is_not_held_back_and_a_background_job_holds_up_nothing() {
    let (user, secret) = (user(), random_token());
    user.write("project/.env", &format!("A_SECRET={secret}"));
    let reach = user.wrap(&MASK);
    let mut shim = reach.spawn(
        "printf Loading; mkfifo go later; cat go; { cat later; cut -d= -f2 .env; } 2>/dev/null &",
    );
    let (mut output, mut first) = (shim.stdout.take().unwrap(), [0; 7]);
    output.read_exact(&mut first).unwrap();
    assert_eq!(&first, b"Loading");
    reach_testkit::eventually("the pipes are made", || user.project.join("later").exists());
    user.write("project/go", "");
    assert!(shim.wait().unwrap().success());
    user.write("project/later", "");
    let rest = std::io::read_to_string(output).unwrap();
    assert_eq!(placeholders(&rest).concat() + "\n", rest);
}

#[test]
fn a_session_and_the_config_remember_it_and_a_flag_overrides_them() {
    let (server, user, secret) = (Server::start(), user(), random_token());
    let target = user.knows(&server);
    server.sh(&format!("echo A_SECRET={secret} > .env"));
    assert!(user.run(&[&target, "exec", "cat", ".env"]).ok().contains(&secret));
    user.run(&["up", &target, "--secrets", "mask"]).ok();
    let ran = user.run(&["exec", "cat", ".env"]);
    assert!(ran.stderr.contains("--secrets show") && !ran.stdout.contains(&secret), "{ran:?}");
    assert!(user.run(&["--secrets", "show", "exec", "cat", ".env"]).ok().contains(&secret));

    user.write(".reach/config.toml", "[defaults]\nsecrets = \"mask\"\n");
    assert_eq!(user.run(&[&target, "exec", "cat", ".env"]).ok(), ran.stdout);
    user.run(&[&target, "exec", "touch", placeholders(&ran.stdout)[0]]).ok();
    assert!(server.sh("ls").contains(&secret));
}

fn last_result(request: &Request) -> String {
    request.results().pop().unwrap_or_default()
}

fn the_file_tools_never_destroy_a_secret(version: &'static str) {
    let (server, user, token) = (Server::start(), user().with_kimi(version), token());
    let config = json!({ "password": AWKWARD, "token": token, "port": 80 }).to_string();
    let padding = "padding\n".repeat((1 << 20) / 8 - 1);
    for (name, text) in [
        (".env", format!("DB_PASSWORD='{AWKWARD}'")),
        ("config.json", config.clone()),
        ("AGENTS.md", format!("Deploy with {token}")),
        // The token lies across the end of the first megabyte.
        ("large.log", format!("{padding}{token}\nthe end\n")),
    ] {
        put(&server, name, &text);
    }
    let model = MockModel::start(|request| {
        let first = request.results().first().cloned().unwrap_or_default();
        let shown = placeholders(&first);
        let write = |path, content| Call::new("Write", json!({ "path": path, "content": content }));
        vec![match request.step() {
            0 => Call::new("Read", json!({ "path": "config.json" })),
            1 => Call::new(
                "Edit",
                json!({ "path": "config.json", "old_string": ":80,", "new_string": ":81," }),
            ),
            2 => write("new.json", json!({ "p": shown[0], "t": shown[1] }).to_string()),
            3 => Call::new(
                "Grep",
                json!({ "pattern": shown[1], "path": "new.json", "output_mode": "content" }),
            ),
            4 => Call::new("Read", json!({ "path": "large.log", "line_offset": -2 })),
            5 => write("config.json", format!("{PREFIX}{}", "0".repeat(12))),
            _ => return Vec::new(),
        }]
    })
    .unwrap();
    let options = [&user.knows(&server), "--files", "target"];
    let turn = Turn::of(user.reach(&options).args(["kimi", "-p", "go"]), &model);
    let for_the_token = placeholders(&turn.last().results()[0])[1].to_owned();
    let tail = format!("{for_the_token}\n131073\tthe end");
    turn.results_have(&[PREFIX, "", "", &for_the_token, &tail, "has not seen"]);
    assert!(turn.last().system_prompt().contains(&format!("Deploy with {for_the_token}")));
    for request in model.all_requests() {
        assert!(
            !request.body.to_string().contains(&token) && !last_result(&request).contains("$d")
        );
    }
    assert_eq!(server.sh("cat config.json"), config.replace(":80,", ":81,"));
    let written: Value = serde_json::from_str(&server.sh("cat new.json")).unwrap();
    assert_eq!(written, json!({ "p": AWKWARD, "t": token }));
}
for_each!(the_file_tools_never_destroy_a_secret: v0_42 = "0.42.0", v2_1 = "2.1.0");

#[test]
fn without_a_target_the_file_tools_are_masked_too() {
    let (user, token) = (user().with_kimi("2.1.0"), token());
    user.write("project/notes.txt", &token);
    let wide: Vec<_> =
        format!("\u{feff}{token}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    fs::write(user.project.join("wide.txt"), wide).unwrap();
    let config = format!("port: 80\npassword: \"{}\"\n", random_token());
    let outside = user.write("elsewhere/db.yml", &config);
    let read = |path: &str| Call::new("Read", json!({ "path": path }));
    let grep = Call::new("Grep", json!({ "pattern": "ghp_", "output_mode": "content" }));
    let edit = json!({ "path": outside, "old_string": "port: 80", "new_string": "port: 81" });
    let calls = vec![
        read("notes.txt"),
        read("wide.txt"),
        grep,
        read(outside.to_str().unwrap()),
        Call::new("Edit", edit),
    ];
    user.turn(&["--secrets", "show"], vec![read("notes.txt")]).results_have(&[&token]);
    user.turn(&[], calls).results_have(&[PREFIX, PREFIX, PREFIX, PREFIX, "Replaced"]);
    assert_eq!(user.read("elsewhere/db.yml"), config.replace("port: 80", "port: 81"));
    let homes = fs::read_dir(user.home.join(".reach/homes")).unwrap();
    assert_eq!(homes.count(), 1, "both launches have one list of conversations");
}

#[test]
fn a_secret_does_not_spread_to_a_file_that_git_would_commit() {
    let (server, user, secret) = (Server::start(), user(), random_token());
    server.sh(&format!(
        "git init -q; echo '.env*.local\n.env' > .gitignore; echo A_SECRET={secret} | tee .env > held.txt"
    ));
    let reach = user.wrap(&[&[&*user.knows(&server)], &MASK[..]].concat());
    let line = reach.run("cat .env").ok();
    let (line, name) = (line.trim(), placeholders(&line)[0]);
    for refused in [
        format!("cat > .env.example <<E\n{line}\nE"),
        format!("echo {line} | tee -a docs/new.md"),
        format!("sed -i s/env/{name}/ .gitignore"),
        format!("echo {line} > .env.local; git commit -am x"),
    ] {
        reach.run(&refused).fails(2, "BLOCK_PLACEHOLDER");
    }
    reach
        .run(&format!(
            "echo {line} > .env.local; echo again {name} >> held.txt; echo {name} > /tmp/a"
        ))
        .ok();
    reach
        .run(&format!("python3 -c \"open('made', 'w').write('{line}')\""))
        .fails(0, "now holds the placeholder");
    reach.run(&format!("mv held.txt moved.txt; test -n {name}")).ok();
    assert_eq!(
        server.sh(&format!("grep -rl {secret} . | sort; cat made")),
        format!("./.env\n./.env.local\n./moved.txt\n{line}")
    );
}

fn nor_does_it_through_a_file_tool(place: &str) {
    let (server, user, token) = (Server::start(), user().with_kimi("2.1.0"), token());
    let target = [user.knows(&server), "--files".into(), "target".into()];
    let script = format!("git init -q; echo {token} > notes");
    server.sh(&script);
    user.command("sh").args(["-c", &script]).run().ok();
    let model = MockModel::start(|request| {
        let content = placeholders(&request.results().concat()).first().map(ToString::to_string);
        vec![match request.step() {
            0 => Call::new("Read", json!({ "path": "notes" })),
            1 => Call::new("Write", json!({ "path": "README", "content": content })),
            2 => Call::new(
                "Write",
                json!({ "path": "notes", "content": format!("{}!", content.unwrap()) }),
            ),
            _ => return Vec::new(),
        }]
    })
    .unwrap();
    let options = if place == "target" { strs(&target) } else { Vec::new() };
    let turn = Turn::of(user.reach(&options).args(["kimi", "-p", "go"]), &model);
    turn.results_have(&[PREFIX, "git would commit", "Wrote"]);
    let folder = if place == "target" { server.root.join("app") } else { user.project.clone() };
    assert_eq!(fs::read_to_string(folder.join("notes")).unwrap(), format!("{token}!"));
    assert!(!folder.join("README").exists());
}
for_each!(nor_does_it_through_a_file_tool: target, local);

#[test]
fn secrets_lists_names_and_never_values_and_the_config_exempts_one() {
    let (server, user, secret, shown) = (Server::start(), user(), random_token(), token());
    let target = user.knows(&server);
    put(
        &server,
        ".env",
        &format!("A_SECRET={secret}\nDEMO_TOKEN={shown}\nDB_PASSWORD=postgres\nPORT=80"),
    );
    user.write(".reach/config.toml", "[defaults]\nshow_secrets = [\"demo_token\"]\n");
    let listed = user.run(&[&target, "secrets"]).ok();
    let rows: Vec<_> = listed
        .lines()
        .map(|row| row.split_whitespace().take(3).collect::<Vec<_>>().join(" "))
        .collect();
    assert_eq!(
        rows[1..],
        [".env A_SECRET everywhere:", ".env DB_PASSWORD beside", ".env DEMO_TOKEN not"]
    );
    assert!(!listed.contains(&secret) && !listed.contains(&shown));
    let masked = user.run(&[&target, "--secrets", "mask", "exec", "cat", ".env"]).ok();
    assert!(masked.contains(&shown) && placeholders(&masked).len() == 2, "{masked}");
}

#[test]
fn a_value_that_is_new_in_an_env_file_is_masked_in_the_very_next_command() {
    let (server, user) = (Server::start(), user());
    let reach = user.wrap(&[&[&*user.knows(&server)], &MASK[..]].concat());
    for file in [".env", ".env", "sub/.env"] {
        let secret = random_token();
        assert_eq!(reach.run("echo once").ok(), "once\n");
        server.sh(&format!("mkdir -p sub; echo A_SECRET={secret} > {file}; echo {secret} > log"));
        let ran = reach.run("cat log").ok();
        assert_eq!(placeholders(&ran).concat() + "\n", ran);
    }
}

#[test]
fn a_projects_mcp_server_answers_in_placeholders_and_is_called_with_secrets() {
    let (server, user) = (Server::with_test_tools(), user().with_kimi("2.1.0"));
    let servers = json!({ "notes": { "command": User::node(), "args": ["server.mjs"] } });
    for (name, text) in [
        (".env", format!("A_SECRET='{AWKWARD}'")),
        ("note", AWKWARD.to_owned()),
        ("server.mjs", include_str!("clients/note-server.mjs").to_owned()),
        (".mcp.json", json!({ "mcpServers": servers }).to_string()),
    ] {
        put(&server, name, &text);
    }
    let options = [&user.knows(&server), "--secrets", "mask"];
    user.turn(&options, Vec::new()).last();
    trust_the_workspace(&user, WORKSPACE.as_ref());
    let model = MockModel::start(|request| {
        let text = match request.step() {
            0 => String::new(),
            1 => placeholders(&last_result(request)).concat(),
            2 => format!("{PREFIX}{}", "0".repeat(12)),
            _ => return Vec::new(),
        };
        vec![Call::new("mcp__notes__append", json!({ "text": text }))]
    })
    .unwrap();
    let turn = Turn::of(user.reach(&options).args(["kimi", "-p", "go"]), &model);
    turn.results_have(&[PREFIX, PREFIX, "has not seen"]);
    assert!(!turn.last().results().concat().contains("$d"));
    assert_eq!(server.sh("cat note"), AWKWARD.repeat(2));
}

fn the_harness_proves_it_with_a_matched_pair(case: &'static str) {
    let (version, files) = case.split_once(' ').unwrap();
    let user = user().with_kimi(version);
    let report =
        user.run(&["--files", files, "--secrets", "mask", "harness", "verify", "kimi", "--json"]);
    let report: Value = serde_json::from_str(&report.ok()).unwrap();
    let about_planted = |check: &&Value| check["name"].as_str().unwrap().contains("planted");
    assert_eq!(report["checks"].as_array().unwrap().iter().filter(about_planted).count(), 2);
    assert_eq!((&report["verdict"], &report["secrets"]), (&json!("OK"), &json!("mask")));
}
for_each!(the_harness_proves_it_with_a_matched_pair: v0_34 = "0.34.0 deny", v0_37 = "0.37.0 deny", v2_1 = "2.1.0 target");
