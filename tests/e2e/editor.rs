//! `kimi acp`, with the official SDK as the editor.

use std::process::Stdio;

use reach_harness::Call;
use reach_testkit::{Ran, Server, WORKSPACE, eventually, once_kimi_gets_there, processes_with};
use serde_json::{Value, json};

use crate::project::client;
use crate::terminal::model_with_turns;
use crate::user;

#[test]
fn an_editors_kimi_works_on_the_target() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    let target = user.knows(&server);
    server.sh("git init -q; echo 'remote text' > notes.txt; echo precious > ~/outside");
    let secret = reach_transport::random_token();
    server.sh(&format!("echo A_SECRET={secret} > .env"));
    let local = user.write("project/notes.txt", "local text");
    let sleep = format!("sleep 7{}", std::process::id());
    let model = model_with_turns(vec![
        vec![
            Call::new("Read", json!({ "path": "notes.txt" })),
            Call::new(
                "Edit",
                json!({ "path": "notes.txt", "old_string": "text", "new_string": "edit" }),
            ),
            Call::bash("rm ~/outside"),
            Call::bash("touch unwanted"),
        ],
        // Kimi cuts its preview of this command in the middle of a character.
        vec![Call::bash(&format!("uname -n > host.txt; cat .env # a{}", "😀".repeat(30)))],
        vec![Call::bash(&sleep)],
    ]);
    let mut editor = client(&user, include_str!("clients/editor.mjs"));
    editor.arg(&user.project).arg(&user.reach).args([&target, "--files", "target", "kimi", "acp"]);
    editor.envs(model.environment()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut editor = editor.stderr(Stdio::piped()).spawn().unwrap();
    once_kimi_gets_there("the command runs", || {
        !processes_with(&sleep).is_empty() || editor.try_wait().unwrap().is_some()
    });
    let ran = Ran::from(editor.wait_with_output().unwrap());
    assert!(
        ran.stderr.contains("for `kimi acp`") && ran.stderr.contains("\"ide\" is not loaded"),
        "{ran:#?}"
    );
    let heard: Value = serde_json::from_str(&ran.ok()).unwrap();
    eventually("the command ends", || processes_with(&sleep).is_empty());

    assert_eq!(heard["stopReasons"], json!(["end_turn", "end_turn", "cancelled"]));
    assert_eq!((&heard["localRequests"], &heard["status"]), (&json!([]), &json!(0)));
    assert_eq!(
        server.sh("ls; cat notes.txt host.txt ~/outside"),
        "host.txt\nnotes.txt\nremote edit\ntarget\nprecious\n"
    );
    assert_eq!(user.read("project/notes.txt"), "local text");
    assert_eq!(std::fs::read_dir(&user.project).unwrap().count(), 1);

    let last = model.transcript().pop().unwrap();
    assert!(last.user_text().contains(&format!("{WORKSPACE}/notes.txt")));
    assert!(last.results()[0].contains("remote text") && last.results()[2].contains("BLOCK_"));
    assert!(
        last.results()[4].contains("A_SECRET=REACH_SECRET_")
            && !last.body.to_string().contains(&secret)
    );
    let updates = heard["updates"].as_array().unwrap();
    assert!(updates.iter().any(|it| it["locations"][0]["path"] == json!(local)), "{updates:#?}");
    assert!(updates.iter().any(|it| it["content"][0]["path"] == json!(local)), "{updates:#?}");
    assert_eq!(heard["sessions"][0]["cwd"], json!(user.project));
    let login = &heard["authMethods"][0]["_meta"]["terminal-auth"];
    assert_eq!((&login["command"], &login["env"]), (&json!(user.reach), &json!({})));

    let history = user.run(&[&target, "history"]).ok();
    assert!(history.contains("first prompt") && history.contains("second prompt"), "{history}");
    user.run(&[&target, "rewind"]).ok();
    assert_eq!(server.sh("ls; cat notes.txt"), "notes.txt\nremote edit\n");
}
