//! What the history costs over ssh, by the size of the workspace, beside `git status` there.

use std::fs;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use reach_testkit::{Run, Server, ServerOptions, User, Wrapped};

use crate::shell::peak_megabytes;
use crate::{Table, in_turns, median, ms, time, user};

const EDIT: &str = "echo more >> d0/e0/f0.c";
const THINKING: Duration = Duration::from_secs(1);

/// What the target has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tools {
    All,
    /// Neither Perl nor Python, and so no watcher.
    NoInterpreter,
    Busybox,
}

struct Process {
    busy_ms: f64,
    megabytes: f64,
}

struct Project {
    server: Server,
    user: User,
    target: String,
    files: usize,
}

impl Project {
    fn of(files: usize, tools: Tools) -> Self {
        let lacks: &[_] = if tools == Tools::NoInterpreter { &["perl", "python3"] } else { &[] };
        let account = if tools == Tools::Busybox { "busybox" } else { "bash" };
        let (server, user) = (Server::with(ServerOptions { lacks, ..Default::default() }), user());
        server.sh(&format!(
            r#"awk 'BEGIN {{ for (n = 0; n < {files}; n++) {{
                 folder = "d" int(n / 1000) "/e" int(n / 50); if (n % 50 == 0) system("mkdir -p " folder)
                 print "int x" n ";" > (folder "/f" n ".c"); close(folder "/f" n ".c") }} }}'"#
        ));
        if files <= 100_000 {
            server.sh("git init -q && git config gc.auto 0 && git add -A && git -c user.name=a -c user.email=a@example.invalid commit -qm a && git gc -q");
        }
        let target = format!("{account}@{}", user.knows(&server));
        Self { server, user, target, files }
    }

    fn wrap(&self, options: &[&str]) -> Wrapped {
        let mut reach = self.user.reach(&[&self.target]);
        reach.args(options).stderr(Stdio::null());
        Wrapped::start(reach)
    }

    fn name(&self, measure: &str) -> String {
        format!("{} files: {measure}", self.files)
    }

    fn git_status(&self) -> f64 {
        let mut git = reach_testkit::unprivileged("git");
        git.arg("status").current_dir(self.server.root.join("app")).env("HOME", "/");
        median((0..7).map(|_| time(&mut git)).collect())
    }

    /// An edit with the guard and without, each after `pause`.
    fn edits(&self, guarded: &Wrapped, pause: Duration) -> [f64; 2] {
        let plain = self.wrap(&["--guard", "off"]);
        let after = |pause, reach: &Wrapped| {
            median((0..7).map(|_| (sleep(pause), time(&mut reach.command(EDIT))).1).collect())
        };
        [after(pause, guarded), after(pause / 10, &plain)]
    }

    fn extra_beside_git(
        &self,
        table: &mut Table,
        measure: &str,
        [guarded, plain]: [f64; 2],
        most: f64,
    ) {
        table.ratio(&self.name(measure), [guarded - plain, self.git_status()], most);
    }

    fn with_a_watcher(&self, table: &mut Table) {
        let guarded = self.wrap(&[]);
        table.figure(
            &self.name("the first checkpoint"),
            ms(time(&mut guarded.command("touch new"))),
        );
        let spaced = self.edits(&guarded, THINKING);
        table.extra(&self.name("an edit, a second after the last"), spaced, 20.0);
        if self.files == 100_000 {
            self.extra_beside_git(table, "its extra time, beside `git status`", spaced, 0.25);
            self.while_idle(table);
        }
        let [guarded, plain] = self.edits(&guarded, Duration::ZERO);
        table.figure(&self.name("an edit's extra time, back to back"), ms(guarded - plain));
    }

    fn without_a_watcher(&self, table: &mut Table, how: &str) {
        let guarded = self.wrap(&[]);
        time(&mut guarded.command("touch new"));
        let measure = &format!("an edit's extra time {how}, beside `git status`");
        self.extra_beside_git(table, measure, self.edits(&guarded, THINKING), 2.0);
    }

    /// Returns the time, and reach's peak memory in MB.
    fn undo_a_thousand(&self) -> (f64, f64) {
        self.user
            .run(&[&self.target, "exec", "--", "sh", "-c", "sed -i s/int/long/ d0/*/*.c"])
            .ok();
        let mut undo = self.user.command(reach_testkit::tool("time"));
        undo.args(["-f", "%e %M"]).arg(&self.user.reach).args([&self.target, "undo"]);
        let said = undo.run().stderr;
        assert_eq!(self.server.sh("head -c 3 d0/e1/f50.c"), "int", "{said}");
        let (seconds, kilobytes) = said.lines().last().unwrap().split_once(' ').unwrap();
        (seconds.parse::<f64>().unwrap() * 1000.0, kilobytes.parse::<f64>().unwrap() / 1000.0)
    }

    /// All that the server has started.
    fn processes(&self) -> Vec<Process> {
        let read = |pid: &str, file| fs::read_to_string(format!("/proc/{pid}/{file}")).ok();
        let (mut found, mut pids) = (Vec::new(), vec![self.server.pid().to_string()]);
        while let Some(pid) = pids.pop() {
            let children = read(&pid, format!("task/{pid}/children")).unwrap_or_default();
            pids.extend(children.split_whitespace().map(str::to_owned));
            let Some(stat) = read(&pid, "stat".to_owned()) else { continue };
            let fields = Vec::from_iter(stat.rsplit(") ").next().unwrap().split(' '));
            let number = |at: usize| fields[at].parse::<f64>().unwrap();
            // Its own time and its ended children's, in hundredths of a second, and then pages.
            let busy_ms = (11..15).map(number).sum::<f64>() * 10.0;
            found.push(Process { busy_ms, megabytes: number(21) * 4096.0 / 1e6 });
        }
        found
    }

    fn while_idle(&self, table: &mut Table) {
        let busy = || self.processes().iter().map(|it| it.busy_ms).sum::<f64>();
        sleep(5 * THINKING);
        let before = busy();
        sleep(10 * THINKING);
        let used = busy() - before;
        table.limit(
            &self.name("the target's CPU time in 10 idle seconds"),
            ms(used),
            "none",
            used <= 10.0,
        );
    }

    fn beside_a_growing_log(&self, table: &mut Table) {
        let quiet = Self::of(self.files, Tools::All);
        self.server.sh("head -c 1000000000 /dev/zero > app.log");
        let mut app = reach_testkit::unprivileged("sh");
        app.args(["-c", "exec >> app.log; while echo line; do sleep 0.05; done"]);
        let mut app = app.current_dir(self.server.root.join("app")).spawn().unwrap();
        let [busy, quiet] = [self, &quiet].map(|project| project.wrap(&[]));
        let edit = |reach: &Wrapped| (sleep(THINKING), time(&mut reach.command(EDIT))).1;
        let times = in_turns(7, || edit(&busy), || edit(&quiet));
        table.extra(
            &self.name("an edit beside a 1 GB log that grows, and without it"),
            times,
            20.0,
        );
        let _ = (app.kill(), app.wait(), fs::remove_file(self.server.root.join("app/app.log")));
    }
}

pub fn measure(table: &mut Table) {
    for files in [1000, 10_000, 100_000] {
        let project = Project::of(files, Tools::All);
        project.with_a_watcher(table);
        let (taken, _) = project.undo_a_thousand();
        table.limit(&project.name("`undo` of 1,000 files"), ms(taken), "≤ 2 s", taken <= 2000.0);
        match files {
            1000 => project.beside_a_growing_log(table),
            _ => {
                Project::of(files, Tools::NoInterpreter)
                    .without_a_watcher(table, "without a watcher");
                Project::of(files, Tools::Busybox).without_a_watcher(table, "with only busybox");
            }
        }
    }
}

/// A section of its own, since making the workspace takes minutes.
pub fn memory(table: &mut Table) {
    let project = Project::of(480_000, Tools::All);
    let guarded = project.wrap(&[]);
    let (own, far) = std::thread::scope(|scope| {
        let work = scope.spawn(|| {
            time(&mut guarded.command(EDIT));
            peak_megabytes(guarded.process.id()).max(project.undo_a_thousand().1)
        });
        let mut far = 0.0_f64;
        while !work.is_finished() {
            far = project.processes().iter().map(|it| it.megabytes).fold(far, f64::max);
            sleep(Duration::from_millis(100));
        }
        (work.join().unwrap(), far)
    });
    for (whose, most) in [("reach's peak memory", own), ("the target's largest process", far)] {
        let measure = project.name(&format!("{whose}, for an edit and an `undo`"));
        table.limit(&measure, format!("{most:.0} MB"), "< 200 MB", most < 200.0);
    }
}
