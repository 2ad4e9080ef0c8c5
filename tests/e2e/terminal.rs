//! Kimi's TUI, in tmux.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use reach_harness::{Call, MockModel};
use reach_testkit::{
    Kit, PASSWORD, PROJECT, Run, Server, User, once_kimi_gets_there, processes_with, tool,
};
use serde_json::json;

use crate::{for_each, user};

pub struct Terminal<'a>(&'a User);

impl<'a> Terminal<'a> {
    pub fn open(user: &'a User, model: &MockModel) -> Self {
        let terminal = Self(user);
        let mut tmux =
            terminal.tmux(&["new-session", "-d", "-x", "140", "-y", "300", "bash --norc"]);
        tmux.envs(model.environment()).env("LANG", "C.UTF-8").run().ok();
        terminal
    }

    pub fn tmux(&self, args: &[&str]) -> std::process::Command {
        let mut tmux = self.0.command(tool("tmux"));
        tmux.args(["-f", "/dev/null", "-S"]).arg(self.0.home.join("tmux")).args(args);
        tmux
    }

    pub fn screen(&self) -> String {
        self.tmux(&["capture-pane", "-p"]).run().stdout
    }

    #[track_caller]
    pub fn shows(&self, text: &str) {
        once_kimi_gets_there(&format!("the screen shows {text:?}"), || {
            self.screen().contains(text)
        });
    }

    pub fn press(&self, key: &str) {
        self.tmux(&["send-keys", key]).run().ok();
        // Keys in quick succession would count as a paste.
        std::thread::sleep(Duration::from_millis(400));
    }

    pub fn enter(&self, line: &str) {
        self.press(line);
        self.press("Enter");
    }

    /// In a menu.
    pub fn choose(&self, start: &str) {
        once_kimi_gets_there(&format!("{start:?} is chosen"), || {
            self.press("Down");
            self.screen().lines().any(|line| line.contains('❯') && line.contains(start))
        });
        self.press("Enter");
    }

    /// Returns once the editor takes keys again.
    pub fn close_dialogs(&self) {
        once_kimi_gets_there("the editor is back", || {
            self.press("Escape");
            self.tmux(&["send-keys", "C-u"]).run().ok();
            self.press("~~");
            self.screen().contains("> ~~")
        });
        self.tmux(&["send-keys", "C-u"]).run().ok();
    }

    /// Starts Kimi under `reach OPTIONS`, so that it asks for no approvals.
    pub fn start_kimi(&self, options: &str) {
        self.enter(&format!("{} {options} kimi --auto", self.0.reach.display()));
        self.shows("Trust");
        self.press("Enter");
        self.shows("Welcome");
    }

    /// Sends a prompt, and waits for the end of its turn.
    #[track_caller]
    pub fn prompt(&self, text: &str) {
        self.enter(text);
        self.shows_after(text, "Done.");
    }

    /// Waits for `text` below the last place that shows `mark`.
    #[track_caller]
    pub fn shows_after(&self, mark: &str, text: &str) {
        once_kimi_gets_there(&format!("the screen shows {text:?} after {mark:?}"), || {
            self.screen().rsplit_once(mark).is_some_and(|(_, below)| below.contains(text))
        });
    }
}

/// A model that makes each turn's calls one by one, however the conversation is cut meanwhile.
pub fn model_with_turns(turns: Vec<Vec<Call>>) -> MockModel {
    let replies = |calls: Vec<Call>| calls.into_iter().map(|call| vec![call]).chain([vec![]]);
    let replies: Mutex<VecDeque<_>> = Mutex::new(turns.into_iter().flat_map(replies).collect());
    MockModel::start(move |_| replies.lock().unwrap().pop_front().unwrap_or_default()).unwrap()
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
    terminal.shows("box:/srv/reach-app ");
    let title = || terminal.tmux(&["display-message", "-p", "#T"]).run().ok();
    assert_eq!(title(), "box: Kimi Code\n");

    // Kimi sets up completion some time after its welcome, and does not go back to earlier keys.
    once_kimi_gets_there("the target's file is offered", || {
        terminal.press("C-u");
        terminal.press("@only");
        std::thread::sleep(Duration::from_secs(2));
        terminal.screen().contains("only-on-target.txt")
    });
    terminal.press("Tab");
    terminal.enter("fix it");
    terminal.shows("Approve");
    assert_eq!(server.sh("cat *.txt"), "old text\n");
    terminal.press("Enter");
    terminal.shows(&sleep);
    assert_eq!(server.sh("cat *.txt"), "new text\n");
    terminal.press("Enter");
    once_kimi_gets_there("the command runs", || !processes_with(&sleep).is_empty());
    terminal.press("Escape");
    once_kimi_gets_there("the command ends", || processes_with(&sleep).is_empty());

    // Only now, since Kimi asks before an edit only outside a repository.
    server.sh("git init -qb far-branch; mkdir far; touch far/away");
    once_kimi_gets_there("the footer has the branch", || {
        terminal.press("x");
        terminal.press("C-u");
        terminal.screen().contains("box:/srv/reach-app  far-branch [±]")
    });
    terminal.press("!");
    terminal.press("ls /srv/reach-app/far/");
    terminal.shows("away");
    terminal.press("Tab");
    terminal.shows("ls /srv/reach-app/far/away");
    terminal.press("Enter");

    terminal.press("!");
    terminal.press("reach allow /srv/reach-app/far/");
    // Time for a suggestion, which Enter would take.
    std::thread::sleep(Duration::from_secs(2));
    terminal.press("Enter");
    terminal.shows("allowed /srv/reach-app/far on");
    terminal.enter("!reach history | head");
    terminal.shows("no shell reads this line");

    terminal.enter("/export-md");
    terminal.shows("Exported");
    assert_eq!(std::fs::read_dir(&user.project).unwrap().count(), 1);
    terminal.enter("/exit");
    terminal.shows(&format!("this session: reach {target} --files target kimi -r session_"));
    terminal.shows("status 0");
    assert_eq!(terminal.screen().matches("resume").count(), 1);
    assert!(!title().contains("box: "));

    // Kimi would first offer to migrate this.
    user.write(".kimi/config.toml", "default_model = 'old'\n");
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

const SMALL_PROJECT: &str = r#"
    git init -q
    mkdir src empty
    printf 'alpha  =  1\n' > src/a.conf
    printf 'beta  =  2\n' > src/b.conf
    printf 'for f in src/*; do tr -s " " < "$f" > "$f.new"; mv "$f.new" "$f"; done\n' > format.sh
    printf 'rm -r .env notes.txt empty; chmod 755 src/b.conf\n' > tidy.sh
    echo .env > .gitignore
    git add .
    git commit -qm start
    echo TOKEN=1 > .env
    chmod 600 .env
    echo 'not committed' > notes.txt
"#;

/// Every name, mode and byte of the workspace, with its refs and index.
fn state_of(server: &Server) -> String {
    server.sh("find . -name .git -prune -o -printf '%p %y %m %l\\n' | sort
        find . -name .git -prune -o -type f -exec cksum {} + | sort
        git symbolic-ref HEAD; git show-ref; git ls-files --stage")
}

fn three_turns_are_read_and_rewound(files: &str) {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    server.sh(SMALL_PROJECT);
    let mut second = vec![Call::bash("sh tidy.sh; echo fresh > created.txt")];
    if files == "target" {
        let edit = json!({ "path": "src/a.conf", "old_string": "alpha", "new_string": "gamma" });
        second.push(Call::new("Edit", edit));
    }
    let third = vec![
        Call::bash("sed -Ei 's/(beta)/\\1-max/' src/b.conf"),
        Call::bash("git checkout -qb wip && git mv format.sh style.sh && git commit -qam wip"),
    ];
    let model = model_with_turns(vec![vec![Call::bash("sh format.sh")], second, third]);
    let terminal = Terminal::open(&user, &model);
    terminal.start_kimi(&format!("{} --files {files}", user.knows(&server)));

    let prompts = ["format the sources", "tidy the folder", "commit a rename"];
    let before = prompts.map(|prompt| {
        let state = state_of(&server);
        terminal.prompt(prompt);
        assert_ne!(state_of(&server), state, "{prompt}");
        state
    });
    assert_eq!(server.sh("cat src/a.conf").contains("gamma"), files == "target");
    terminal.enter("!reach history");
    for prompt in prompts {
        terminal.shows_after("$ reach history", prompt);
    }
    terminal.enter("!reach diff");
    terminal.shows_after("$ reach diff", "+beta-max = 2");

    terminal.enter("/undo");
    terminal.shows("Select messages to undo");
    terminal.press("Enter");
    terminal.shows("Rewind the files too?");
    assert_ne!(state_of(&server), before[2]);
    terminal.press("Enter");
    // Kimi puts the prompt back into the editor once the rewind has ended.
    terminal.shows(&format!("> {}", prompts[2]));
    assert_eq!(state_of(&server), before[2]);
    terminal.press("C-u");

    for state in [&before[1], &before[0]] {
        terminal.enter("!reach rewind");
        once_kimi_gets_there("the turn is rewound", || state_of(&server) == *state);
    }
    terminal.prompt("what now");
    assert!(model.transcript().pop().unwrap().user_text().contains("rewound"));
    assert_eq!(state_of(&server), before[0]);
}
for_each!(three_turns_are_read_and_rewound: deny, target);

#[test]
fn only_the_operator_can_allow_a_path() {
    let (server, user) = (Server::start(), user().with_kimi("2.1.0"));
    server.sh("mkdir ~/data; echo precious > ~/data/x");
    let (allow, remove) = ("reach allow /srv/home/data", Call::bash("rm /srv/home/data/x"));
    let model = model_with_turns(vec![
        vec![remove.clone(), Call::bash(allow), remove.clone()],
        vec![remove],
    ]);
    let terminal = Terminal::open(&user, &model);
    terminal.start_kimi(&user.knows(&server));

    terminal.prompt("remove the data");
    let results = model.transcript().pop().unwrap().results();
    assert!([0, 2].iter().all(|&call| results[call].contains("BLOCK_OUTSIDE")), "{results:#?}");
    assert_eq!(server.sh("ls ~/data"), "x\n");

    terminal.enter(&format!("!{allow}"));
    terminal.shows(&format!("$ {allow}"));
    terminal.prompt("try once more");
    let results = model.transcript().pop().unwrap().results();
    assert!(!results[3].contains("BLOCK_"), "{results:#?}");
    assert_eq!(server.sh("ls ~/data"), "");
}

#[test]
fn a_server_chore_with_sudo_needs_no_restart() {
    let files = "echo 'port 80' > /etc/web.conf; chown 0:33 /etc/web.conf; chmod 664 /etc/web.conf";
    let machine = Kit::of(env!("CARGO_BIN_EXE_reach")).machine_with_sudo(files);
    machine.sh("mkdir -p ~/.cache/web; echo stale > ~/.cache/web/page");
    let edit = Call::bash("sudo sed -i 's/port 80/prot 8080/' /etc/web.conf");
    let clear = Call::bash("rm -r ~/.cache/web");
    let model = model_with_turns(vec![
        vec![edit.clone(), clear.clone()],
        vec![edit, Call::bash("sudo sed -i s/prot/port/ /etc/web.conf"), clear],
    ]);
    let user = user().with_kimi("2.1.0");
    let terminal = Terminal::open(&user, &model);
    terminal.start_kimi(&format!("{PROJECT} --via '{}'", machine.launcher()));
    let config = || machine.sh("stat -c '%u:%g %a' /etc/web.conf; cat /etc/web.conf");

    terminal.prompt("move the port and clear the cache");
    let refusals = model.transcript().pop().unwrap().results();
    for (refusal, path) in refusals.iter().zip(["/etc/web.conf", "/world/home/.cache/web"]) {
        assert!(refusal.contains(&format!(" allow {path}`")), "{refusal}");
        terminal.enter(&format!("!reach allow {path}"));
        terminal.shows_after(&format!("$ reach allow {path}"), "allowed");
    }
    terminal.prompt("go on");
    assert_eq!(config(), "0:33 664\nport 8080\n");
    assert_eq!(machine.sh("test -e ~/.cache/web || echo cleared"), "cleared\n");

    let log: Vec<serde_json::Value> =
        serde_json::from_str(&user.run(&["log", "--json"]).ok()).unwrap();
    for (edit, earlier) in [("s/prot/port/", "prot 8080"), ("s/port 80/", "port 80")] {
        let entry = log.iter().rfind(|entry| entry["command"].to_string().contains(edit)).unwrap();
        let id = entry["undo_id"].as_str().unwrap();
        terminal.enter(&format!("!reach undo {id}"));
        terminal.shows_after(&format!("$ reach undo {id}"), "Undid");
        assert_eq!(config(), format!("0:33 664\n{earlier}\n"));
    }
}
