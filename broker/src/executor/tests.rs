use std::collections::VecDeque;
use std::fs::File;

use reach_guard::UNARMED;
use reach_transport::{Facts, Route};

use super::*;

/// Gives the prepared answers to lines, and runs nothing.
struct FakeMachine {
    info: Info,
    answers: Mutex<VecDeque<Result<Finished, RunError>>>,
    /// `arm`, `guarded` or `plain` for each job.
    seen: Mutex<Vec<&'static str>>,
}

impl Runner for FakeMachine {
    fn run(&self, job: &Job, streams: Streams, _: &Cancel) -> Result<Finished, RunError> {
        if job.argv == reach_guard::arm(&self.info.guard_name) {
            lock(&self.seen).push("arm");
            std::io::Write::write_all(&mut File::from(streams.stdout), b"/tmp/armed\n").unwrap();
            return Ok(Finished::default());
        }
        lock(&self.seen).push(if job.reports { "guarded" } else { "plain" });
        lock(&self.answers).pop_front().expect("a job ran once too often")
    }
}

impl Machine for FakeMachine {
    fn info(&self) -> &Info {
        &self.info
    }
}

fn run(line: &str, answers: &[Result<Finished, RunError>]) -> (Outcome, Vec<&'static str>) {
    let (workspace, home) = (PathBuf::from("/srv/app"), PathBuf::from("/home/app"));
    let info = Info {
        target: None,
        facts: Facts { shell: "/bin/bash".into(), ..Facts::default() },
        route: Route { backend: "fake".into(), reason: String::new() },
        guard_name: "name".into(),
        guard_folder: None,
    };
    let answers = Mutex::new(answers.iter().cloned().collect());
    let machine = Arc::new(FakeMachine { info, answers, seen: Mutex::default() });
    let job = Job::new(Vec::new(), &workspace);
    let policy = Policy::new(&workspace, &home);
    let null = || File::create("/dev/null").unwrap().into();
    let streams = Streams { stdin: None, stdout: null(), stderr: null() };
    let executor =
        Executor::new(machine.clone(), Setup { policy, is_guarded: true, ..Setup::default() });
    let outcome =
        executor.run(&*machine, &Command::Line(line.as_bytes()), job, streams, &Cancel::default());
    (outcome, lock(&machine.seen).clone())
}

fn finished(status: u8, report: &[u8]) -> Result<Finished, RunError> {
    Ok(Finished { status, report: report.to_vec() })
}

#[test]
fn a_line_that_only_reads_needs_no_guard_on_the_machine() {
    let (outcome, seen) = run("ls", &[finished(3, b"")]);
    assert_eq!((outcome.status, seen), (3, vec!["plain"]));
}

#[test]
fn a_refusal_by_the_text_never_reaches_the_machine() {
    let (outcome, seen) = run("reach allow /etc", &[]);
    assert_eq!((outcome.status, seen), (REFUSED, vec![]));
    assert_eq!(outcome.report.unwrap().code, "BLOCK_SELF_APPROVAL");
}

#[test]
fn a_guard_that_has_vanished_is_armed_again_but_not_for_ever() {
    let (outcome, seen) = run("make", &[finished(2, UNARMED), finished(0, b"")]);
    assert_eq!((outcome.status, seen), (0, vec!["arm", "guarded", "arm", "guarded"]));
    let (outcome, _) = run("make", &vec![finished(2, UNARMED); 3]);
    assert_eq!(outcome.report.unwrap().code, "BLOCK_GUARD_FAILED");
}

#[test]
fn a_line_that_may_have_run_is_not_repeated() {
    let (outcome, seen) = run("make", &[Err(RunError::Lost("the link broke".into()))]);
    assert_eq!((outcome.status, seen), (125, vec!["arm", "guarded"]));
    assert!(outcome.message.contains("may have run"), "{}", outcome.message);
}
