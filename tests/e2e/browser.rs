//! `kimi web`, through its API and in Chromium.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;

use reach_harness::kimi::WebClient;
use reach_harness::{Call, MockModel};
use reach_testkit::{Relay, Run, Server, User, once_kimi_gets_there, signal, tool};
use serde_json::{Value, json};

use crate::canaries::{CANARY, Twins};
use crate::project::client;
use crate::terminal::model_with_turns;
use crate::user;

struct Web {
    reach: Child,
    client: WebClient,
    _output: BufReader<ChildStdout>,
}

impl Web {
    fn start(twins: &Twins, files: &str, model: &MockModel) -> Self {
        Self::of(&mut twins.kimi(files), model)
    }

    fn of(reach: &mut Command, model: &MockModel) -> Self {
        reach.args(["web", "--port", "0", "--no-open"]).envs(model.environment());
        reach.env("KIMI_MODEL_CAPABILITIES", "image_in,tool_use").stdout(Stdio::piped());
        let mut reach = reach.spawn().unwrap();
        let mut output = BufReader::new(reach.stdout.take().unwrap());
        Self { reach, client: WebClient::from_banner(&mut output).unwrap(), _output: output }
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        signal(self.reach.id(), rustix::process::Signal::TERM);
        let _ = self.reach.wait();
    }
}

/// A person in Chromium, who does what `clients/browser.mjs` knows.
struct Page {
    browser: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Page {
    fn open(user: &User, web: &Web) -> Self {
        let url = format!("http://127.0.0.1:{}/#token={}", web.client.port, web.client.token);
        let screenshot = concat!(env!("CARGO_TARGET_TMPDIR"), "/kimi-web.png");
        let mut browser = client(user, include_str!("clients/browser.mjs"));
        browser
            .arg(tool("chromium"))
            .args([&url, screenshot])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut browser = browser.spawn().unwrap();
        Self { answers: BufReader::new(browser.stdout.take().unwrap()).lines(), browser }
    }

    #[track_caller]
    fn ask(&mut self, step: Value) -> String {
        writeln!(self.browser.stdin.as_ref().unwrap(), "{step}").unwrap();
        let answer = self.answers.next().unwrap_or_else(|| panic!("{step} failed"));
        serde_json::from_str(&answer.unwrap()).unwrap()
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        drop(self.browser.stdin.take());
        let _ = self.browser.wait();
    }
}

#[test]
fn chromium_shows_the_targets_chat_and_diff() {
    let twins = Twins::new("2.1.0");
    let model =
        model_with_turns(vec![vec![Call::bash("echo written on $(uname -n) >> notes.txt")]]);
    let web = Web::start(&twins, "deny", &model);
    let mut page = Page::open(&twins.user, &web);
    for step in [
        ["prompt", "change the notes"],
        ["click", "Approve"],
        ["shows", "Done."],
        ["click", "remote-branch"],
        ["click", "notes.txt"],
    ] {
        page.ask(json!(step));
    }
    let page = page.ask(json!(["shows", "written on target"]));
    for text in [&twins.target, "remote text", "written on target"] {
        assert!(page.contains(text), "{text}: {page}");
    }
    assert!(!page.contains(CANARY), "{page}");
    assert!(twins.user.run(&[&twins.target, "history"]).ok().contains("change the notes"));
    twins.assert_untouched(&model);
}

/// A grey PNG that Kimi has to shrink, in Base64.
const LARGE_IMAGE: &str = "
import base64, struct, zlib
chunk = lambda data: struct.pack('>I', len(data) - 4) + data + struct.pack('>I', zlib.crc32(data))
parts = b'IHDR' + struct.pack('>IIBBBBB', 5000, 50, 8, 0, 0, 0, 0), b'IDAT' + zlib.compress(bytes(5001 * 50)), b'IEND'
print(base64.b64encode(b'\\x89PNG\\r\\n\\x1a\\n' + b''.join(map(chunk, parts))).decode(), end='')";

#[test]
fn each_route_shows_the_target_or_is_refused() {
    let twins = Twins::new("2.1.0");
    twins.remote("echo 'remote change' >> notes.txt; seq 900000 > big");
    let model = MockModel::start(|request| {
        let text = request.user_text();
        let original = text.split('"').find(|word| word.contains("/media-originals/"));
        let read = original.map(|path| Call::new("ReadMediaFile", json!({ "path": path })));
        read.filter(|_| request.step() == 0).into_iter().collect()
    })
    .unwrap();
    let web = Web::start(&twins, "target", &model);
    let (client, folder) = (&web.client, twins.user.project.to_str().unwrap());
    let session = client.new_session(folder).unwrap();
    let workspace = client.data("workspaces", None).unwrap()["items"][0]["id"].clone();
    let of_session = |action: &str, body| (format!("{session}/{action}"), Some(body));
    for ((route, body), expected) in [
        (of_session("fs:list", json!({ "depth": 2 })), "remote-folder/remote.txt"),
        (of_session("fs:read", json!({ "path": "notes.txt" })), "remote change"),
        (of_session("fs:search", json!({ "query": "txt" })), "remote.txt"),
        (of_session("fs:grep", json!({ "pattern": "text" })), "remote text"),
        (of_session("fs:git_status", json!({})), "remote-branch"),
        (of_session("fs:diff", json!({ "path": "notes.txt" })), "+remote change"),
        (of_session("fs:mkdir", json!({ "path": "made" })), "made"),
        (("fs:suggest".into(), Some(json!({ "roots": [folder], "query": "txt" }))), "remote.txt"),
        ((format!("workspaces/{}/skills", workspace.as_str().unwrap()), None), "remote skill"),
        (
            of_session("fs:open-in", json!({ "path": "notes.txt", "app_id": "finder" })),
            "reach refuses",
        ),
        (of_session("fs:reveal", json!({ "path": "notes.txt" })), "reach refuses"),
        (of_session("terminals", json!({})), "reach refuses"),
        (("plugins".into(), Some(json!({ "source": folder }))), "reach refuses"),
        (("workspaces".into(), Some(json!({ "root": "/srv" }))), "reach serves only"),
        (
            of_session(
                "prompts",
                json!({ "content": [{ "type": "file", "path": format!("{folder}/notes.txt") }] }),
            ),
            "reach refuses",
        ),
    ] {
        let (_, answer) = client.request(&route, body).unwrap();
        assert!(answer.contains(expected) && !answer.contains(CANARY), "{route}: {answer}");
    }
    let big = twins.remote("test -d made; cat big");
    for route in [format!("{session}/fs/big:download"), format!("fs:content?path={folder}/big")] {
        assert!(client.request(&route, None).unwrap().1 == big, "{route}");
    }

    let data = twins.user.command("python3").args(["-c", LARGE_IMAGE]).run().ok();
    let image = json!({ "type": "image", "source": { "kind": "base64", "media_type": "image/png", "data": data } });
    client.prompt(&session, json!([{ "type": "text", "text": "look" }, image])).unwrap();
    once_kimi_gets_there("the model reads the original", || model.transcript().len() == 2);
    let result = model.transcript()[1].results().concat();
    assert!(result.contains("5000x50"), "{result}");
    twins.assert_untouched(&model);
}

#[test]
fn with_masking_the_user_sees_a_file_as_it_is_and_the_model_does_not() {
    let (twins, secret) = (Twins::new("2.1.0"), reach_transport::random_token());
    twins.remote(&format!("echo A_SECRET={secret} > .env; echo {secret} > notes.txt"));
    twins.user.write(".reach/config.toml", "[defaults]\nsecrets = \"mask\"\n");
    let read = Call::new("Read", json!({ "path": "notes.txt" }));
    let model = MockModel::with_steps(vec![vec![read]]).unwrap();
    let web = Web::start(&twins, "target", &model);
    let session = web.client.new_session(twins.user.project.to_str().unwrap()).unwrap();
    for (action, body) in [
        ("fs:read", Some(json!({ "path": "notes.txt" }))),
        ("fs/notes.txt:download", None),
        ("fs:diff", Some(json!({ "path": "notes.txt" }))),
    ] {
        let (_, answer) = web.client.request(&format!("{session}/{action}"), body).unwrap();
        assert!(answer.contains(&secret), "{action}: {answer}");
    }
    web.client.prompt(&session, json!([{ "type": "text", "text": "look" }])).unwrap();
    once_kimi_gets_there("the model reads the file", || model.transcript().len() == 2);
    assert!(model.transcript()[1].results().concat().contains(reach_secrets::PREFIX));
    assert!(model.all_requests().iter().all(|it| !it.body.to_string().contains(&secret)));
}

/// A target that cannot see this machine's files, behind a link that can stall.
#[test]
fn in_chromium_conversations_have_their_own_turns_and_reach_has_its_say() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    let relay = Relay::start(server.port, Duration::ZERO);
    let target = user.add_host("box", &server, relay.port, "");
    server.sh("echo mine > NOTES");
    let model = MockModel::start(|request| {
        let text = request.user_text();
        let upload = text.split(' ').find(|word| word.contains("/reach-skills-"));
        let line = match upload {
            _ if text.contains("and now") || !request.results().is_empty() => return Vec::new(),
            Some(path) => format!("cp {path} b.csv"),
            None => "rm NOTES".to_owned(),
        };
        vec![Call::bash(&line)]
    })
    .unwrap();
    let mut reach = user.reach(&[&target, "kimi"]);
    let web = Web::of(&mut reach, &model);
    let mut page = Page::open(&user, &web);

    page.ask(json!(["prompt", "remove the notes"]));
    page.ask(json!(["shows", "Approve"]));
    let first = page.ask(json!(["address"]));
    page.ask(json!(["click", "New Session"]));
    page.ask(json!(["upload", user.write("data.csv", "1,2\n")]));
    page.ask(json!(["prompt", "keep this"]));
    page.ask(json!(["click", "Approve"]));
    page.ask(json!(["shows", "Done."]));
    let second = page.ask(json!(["address"]));
    assert_eq!(server.sh("cat b.csv NOTES"), "1,2\nmine\n");

    page.ask(json!(["visit", first]));
    page.ask(json!(["click", "Approve"]));
    page.ask(json!(["shows", "Done."]));
    let history = user.run(&[&target, "history", "-n", "1"]).ok();
    assert!(history.contains("remove the notes") && !history.contains("b.csv"), "{history}");
    let session = |address: &str| format!("sessions/{}", address.rsplit('/').next().unwrap());
    page.ask(json!(["undo"]));
    page.ask(json!(["shows", "deleted  NOTES"]));
    page.ask(json!(["click", "Rewind the files"]));
    page.ask(json!(["shows", "restored 1 item"]));
    assert_eq!(server.sh("cat b.csv NOTES"), "1,2\nmine\n");
    for (address, hears_of_it) in [(&second, false), (&first, true)] {
        let before = model.transcript().len();
        web.client
            .prompt(&session(address), json!([{ "type": "text", "text": "and now" }]))
            .unwrap();
        once_kimi_gets_there("the model is asked", || model.transcript().len() > before);
        assert_eq!(
            model.transcript()[before].body.to_string().contains("has rewound"),
            hears_of_it
        );
    }

    let plan = json!({ "agent_config": { "plan_mode": true } });
    assert_eq!(
        web.client.request(&format!("{}/profile", session(&first)), Some(plan)).unwrap().0,
        403
    );
    page.ask(json!(["shows", "plan mode needs the file tools"]));
    relay.stall();
    page.ask(json!(["shows", "the link to box is down"]));
    relay.cut();
}

#[test]
fn a_kimi_that_cannot_be_proved_is_refused_with_the_reason() {
    let user = user().with_kimi("2.1.0");
    let patched = user.patched_bundle("2.1.0");
    let other =
        tempfile::Builder::new().suffix(".mjs").tempfile_in(patched.parent().unwrap()).unwrap();
    let text = std::fs::read_to_string(patched).unwrap();
    for (site, renamed, reason) in [
        ("reachWrap(\"mkdir\"", "reachWrap(\"other\"", "lacks: mkdir"),
        ("reachWrap(\"createReadStream\"", "reachWrap(\"createReadStream \"", "shown a local file"),
    ] {
        std::fs::write(other.path(), text.replace(site, renamed)).unwrap();
        let mut reach = user.reach(&["local://", "kimi", "web", "--port", "0", "--no-open"]);
        reach.env("REACH_KIMI_BINARY", other.path()).run().fails(1, reason);
    }
}
