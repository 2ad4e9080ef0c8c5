//! The cost of checkpoints by the size of the workspace, beside `git status` there.

use std::fs;
use std::process::Stdio;

use reach_testkit::{Run, User, Wrapped};

use crate::{Table, in_turns, median, ms, time, user};

struct Project {
    user: User,
    files: usize,
}

impl Project {
    fn of(files: usize) -> Self {
        let project = Self { user: user(), files };
        for number in 0..files {
            project
                .user
                .write(&format!("project/{}", Self::path(number)), &format!("int x{number};\n"));
        }
        let commit = "git init -q && git config gc.auto 0 && git add -A && git -c user.name=a -c user.email=a@example.invalid commit -qm a && git gc -q";
        project.user.command("sh").args(["-c", commit]).run().ok();
        project
    }

    fn path(number: usize) -> String {
        format!("d{}/e{}/f{number}.c", number / 1000, number / 50)
    }

    fn wrap(&self, options: &[&str]) -> Wrapped {
        let mut reach = self.user.reach(options);
        reach.stderr(Stdio::null());
        Wrapped::start(reach)
    }

    fn store_megabytes(&self) -> f64 {
        let sizes = self
            .user
            .command("du")
            .arg("-sk")
            .arg(self.user.home.join(".local/state/reach"))
            .run()
            .ok();
        sizes.split('\t').next().unwrap().parse::<f64>().unwrap() / 1024.0
    }

    fn seconds(&self, table: &mut Table, measure: &str, milliseconds: f64, most: f64) {
        let measure = format!("{} files: {measure}", self.files);
        table.row(
            &measure,
            ms(milliseconds),
            "–".into(),
            "–".into(),
            &format!("≤ {most} s"),
            milliseconds <= most * 1000.0,
        );
    }

    fn measure_lines(&self, table: &mut Table, guarded: &Wrapped) {
        let (plain, files) = (self.wrap(&["--guard", "off"]), self.files);
        let first = time(&mut guarded.command("touch new"));
        table.row(
            &format!("{files} files: the first checkpoint"),
            ms(first),
            "–".into(),
            "–".into(),
            "–",
            true,
        );
        let both = |runs, line: &str| {
            in_turns(runs, || time(&mut guarded.command(line)), || time(&mut plain.command(line)))
        };
        table.extra(&format!("{files} files: a read-only line"), both(101, "ls d0 | wc -l"), 1.0);
        let status =
            median((0..15).map(|_| time(self.user.command("git").arg("status"))).collect());
        for (what, line) in [
            ("changes nothing", "/usr/bin/env A=1 true"),
            ("edits one file", "echo more >> d0/e0/f0.c"),
        ] {
            let alone =
                |reach: &Wrapped| median((0..15).map(|_| time(&mut reach.command(line))).collect());
            let extra = alone(guarded) - alone(&plain);
            table.ratio(
                &format!("{files} files: the extra time of a line that {what}"),
                [extra, status],
                2.0,
            );
        }
    }

    fn measure_going_back(&self, table: &mut Table) {
        for command in ["undo", "rewind"] {
            self.user.run(&["exec", "--", "sh", "-c", "sed -i s/int/long/ d0/*/*.c"]).ok();
            self.seconds(
                table,
                &format!("`{command}` of 1,000 files"),
                time(&mut self.user.reach(&[command])),
                2.0,
            );
        }
    }

    /// A thousand real lines take too long in a large workspace, so each line there edits several files.
    fn measure_the_store(&self, table: &mut Table, guarded: &Wrapped) {
        let (before, each) = (self.store_megabytes(), self.files / 1000);
        for line in 0..1000 / each {
            let edit = |number: usize| format!("echo edit >> {}", Self::path(line * each + number));
            time(&mut guarded.command((0..each).map(edit).collect::<Vec<_>>().join("; ")));
        }
        let after = self.store_megabytes();
        let measure = format!(
            "{} files: the store after 1,000 one-line edits, beside its size before",
            self.files
        );
        table.row(
            &measure,
            format!("{after:.1} MB"),
            format!("{before:.1} MB"),
            "–".into(),
            "≤ 20 MB",
            after <= 20.0,
        );
    }

    /// The real journal, repeated under other ids.
    fn measure_history(&self, table: &mut Table) {
        let found = self
            .user
            .command("find")
            .arg(self.user.home.join(".local"))
            .args(["-name", "journal"])
            .run()
            .ok();
        let journal = fs::read_to_string(found.trim_end()).unwrap();
        let copies: String =
            (0..5).map(|copy| journal.replace("E\x1f2", &format!("E\x1f{}", copy + 2))).collect();
        fs::write(found.trim_end(), copies).unwrap();
        let history: serde_json::Value =
            serde_json::from_str(&self.user.run(&["history", "--json"]).ok()).unwrap();
        assert!(
            history
                .as_array()
                .unwrap()
                .iter()
                .map(|turn| turn["entries"].as_array().unwrap().len())
                .sum::<usize>()
                >= 5000
        );
        for command in [&["history"][..], &["trash", "list"]] {
            let taken = median((0..3).map(|_| time(&mut self.user.reach(command))).collect());
            self.seconds(table, &format!("`{}` with 5,000 entries", command.join(" ")), taken, 1.0);
        }
    }
}

pub fn measure(table: &mut Table) {
    for files in [1000, 10_000, 100_000] {
        let project = Project::of(files);
        let guarded = project.wrap(&[]);
        project.measure_lines(table, &guarded);
        project.measure_the_store(table, &guarded);
        project.measure_going_back(table);
        // It reads only the journal, and this one has 1,000 entries.
        if files == 1000 {
            project.measure_history(table);
        }
    }
}
