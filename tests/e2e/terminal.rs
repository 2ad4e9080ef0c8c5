//! Kimi's TUI, in tmux.

use reach_harness::{Call, MockModel};
use reach_testkit::{PASSWORD, Run, Server, User, eventually, processes_with, tool};
use serde_json::json;

use crate::user;

struct Terminal<'a>(&'a User);

impl<'a> Terminal<'a> {
    fn open(user: &'a User, model: &MockModel) -> Self {
        let terminal = Self(user);
        let mut tmux =
            terminal.tmux(&["new-session", "-d", "-x", "140", "-y", "60", "bash --norc"]);
        tmux.envs(model.environment()).env("LANG", "C.UTF-8").run().ok();
        terminal
    }

    fn tmux(&self, args: &[&str]) -> std::process::Command {
        let mut tmux = self.0.command(tool("tmux"));
        tmux.args(["-f", "/dev/null", "-S"]).arg(self.0.home.join("tmux")).args(args);
        tmux
    }

    fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"]).run().stdout
    }

    #[track_caller]
    fn shows(&self, text: &str) {
        eventually(&format!("the screen shows {text:?}"), || self.screen().contains(text));
    }

    fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]).run().ok();
        // Keys in quick succession would count as a paste.
        std::thread::sleep(std::time::Duration::from_millis(400));
    }

    fn enter(&self, line: &str) {
        self.press(line);
        self.press("Enter");
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        println!("{}", self.screen());
        self.tmux(&["kill-server"]).run();
    }
}

#[test]
fn prompts_come_first_and_the_tui_works_on_the_target() {
    let (server, user) = (
        Server::with_config("PasswordAuthentication yes\nPubkeyAuthentication no"),
        user().with_kimi("2.1.0"),
    );
    server.sh("echo 'old text' > only-on-target.txt");
    let target = user.knows(&server);
    user.write("known_hosts", "");
    let sleep = format!("sleep 8{}", std::process::id());
    let calls = [
        Call::new(
            "Edit",
            json!({ "path": "only-on-target.txt", "old_string": "old", "new_string": "new" }),
        ),
        Call::bash(&sleep),
    ];
    let model = MockModel::with_steps(calls.map(|call| vec![call]).into()).unwrap();
    let terminal = Terminal::open(&user, &model);
    terminal
        .enter(&format!("{} {target} --files target kimi; echo status $?", user.reach.display()));
    terminal.shows("continue connecting");
    terminal.enter("yes");
    terminal.shows("password:");
    terminal.enter(PASSWORD);
    terminal.shows("Trust");
    terminal.press("Enter");
    terminal.shows("Welcome");

    terminal.press("@only");
    terminal.shows("only-on-target.txt");
    terminal.press("Tab");
    terminal.enter("fix it");
    terminal.shows("Approve");
    assert_eq!(server.sh("cat *.txt"), "old text\n");
    terminal.press("Enter");
    terminal.shows(&sleep);
    assert_eq!(server.sh("cat *.txt"), "new text\n");
    terminal.press("Enter");
    eventually("the command runs", || !processes_with(&sleep).is_empty());
    terminal.press("Escape");
    eventually("the command ends", || processes_with(&sleep).is_empty());

    terminal.enter("/export-md");
    terminal.shows("Exported");
    assert_eq!(std::fs::read_dir(&user.project).unwrap().count(), 1);
    terminal.enter("/exit");
    terminal.shows("--files target kimi --continue`");
    terminal.shows("status 0");

    terminal.enter(&format!("clear; {} local:// kimi; echo status $?", user.reach.display()));
    terminal.shows("Trust");
    terminal.press("Enter");
    terminal.shows("Welcome");
    terminal.enter("!echo shell-$((6 * 7))");
    terminal.shows("shell-42");
    terminal.enter("/web");
    terminal.shows("reach refuses it");
    terminal.shows("status 1");
}
