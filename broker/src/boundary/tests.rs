//! What the model is told of a denied write, on a machine that is only a list of paths.

use std::fs::File;
use std::io::Write;

use reach_transport::{Cancel, Facts, Finished, Job, Route, RunError, Runner, Streams};

use super::denial::Leads;
use super::*;
use crate::{Info, Machine};

const EXISTING: [&str; 5] =
    ["/h/data/a", "/h/data/b", "/h/only-here", "/h/app/a", "/h/repo/.git/index"];

/// Answers as `denial.sh` would for an account that owns `/h`.
struct Listed(Info);

impl Runner for Listed {
    fn run(&self, job: &Job, streams: Streams, _: &Cancel) -> Result<Finished, RunError> {
        let mut stdout = File::from(streams.stdout);
        for path in job.argv[4..].iter().map(|it| it.to_str().unwrap()) {
            let is_there = EXISTING.contains(&path) || path == "/h/app";
            let kind = if is_there {
                'e'
            } else if path.starts_with("/h/") {
                'n'
            } else {
                'x'
            };
            write!(stdout, "{kind}{path}\0").unwrap();
        }
        Ok(Finished::default())
    }
}

impl Machine for Listed {
    fn info(&self) -> &Info {
        &self.0
    }
}

fn facts() -> Facts {
    Facts { home: "/h".into(), os: "Linux".into(), arch: "x86_64".into(), ..Facts::default() }
}

fn around(paths: &[&str], outer: Option<&Boundary>) -> Boundary {
    let sandbox =
        Sandbox { writable: paths.iter().map(PathBuf::from).collect(), ..Sandbox::default() };
    sandbox.within(outer, &facts()).unwrap()
}

fn told(output: &str, confinement: Confinement) -> Option<String> {
    let route = Route { backend: "fake".into(), reason: String::new() };
    let info =
        Info { target: None, facts: facts(), route, guard_name: String::new(), guard_folder: None };
    let mut leads = Leads::default();
    leads.read(output.as_bytes());
    let denial = around(&["/h/app"], None).find_denial(
        &Listed(info),
        "/h/app".as_ref(),
        &leads.into_lines(),
    );
    denial.message(confinement, |paths| format!("allow {}", paths.join(" ")))
}

#[test]
fn a_denial_names_the_least_that_would_lift_it() {
    for (output, denied, remedy) in [
        ("tee: /h/data/a: Permission denied", "/h/data/a", "/h/data/a"),
        ("rm: cannot remove '/h/data/a': Permission denied", "/h/data/a", "/h/data"),
        ("rm: cannot remove '/h/app': Permission denied", "/h/app", "/h"),
        ("tee: /h/data/new.txt: Permission denied", "/h/data/new.txt", "/h/data/new.txt"),
        ("tee: /h/data/new.tmp: Permission denied", "/h/data/new.tmp", "/h/data"),
        ("tee: /h/data/new.lock: Permission denied", "/h/data/new.lock", "/h/data"),
        ("tee: /h/new.tmp: Permission denied", "/h/new.tmp", "/h/new.tmp"),
        (
            "mkdir: cannot create directory '/h/data/new': Permission denied",
            "/h/data/new",
            "/h/data/new",
        ),
        ("tee: /h/repo/.git/index: Permission denied", "/h/repo/.git/index", "/h/repo"),
        ("tee: only-here: Permission denied", "/h/only-here", "/h/only-here"),
        (
            "tee: /h/data/a: Permission denied\nrm: cannot remove '/h/data/b': Permission denied",
            "/h/data/a and more",
            "/h/data",
        ),
    ] {
        let expected =
            format!("the boundary denied a write to {denied}. If it is meant, allow {remedy}");
        assert_eq!(told(output, Confinement::On), Some(expected));
    }
}

#[test]
fn the_boundary_is_not_blamed_for_what_it_allows_or_the_account_may_not_do() {
    for output in [
        "tee: /etc/passwd: Permission denied",
        "tee: /h/app/a: Permission denied",
        "sh: cannot create /h/app/new: Permission denied",
        "tee: new: Permission denied",
        "rm: cannot remove '/h/data/a': No such file or directory",
        "bwrap: no new privileges",
    ] {
        assert_eq!(told(output, Confinement::On), None, "{output}");
    }
    let unplaced = told("sh: cannot create new: Permission denied", Confinement::On).unwrap();
    assert!(unplaced.starts_with("if that path is outside") && unplaced.ends_with("allow PATH"));
}

#[test]
fn sudo_is_explained_by_the_kind_of_boundary() {
    let told =
        |confinement| told("sudo: The \"no new privileges\" flag is set", confinement).unwrap();
    assert!(told(Confinement::On).ends_with("where the line itself names it"));
    assert_eq!(told(Confinement::ReadOnly), "sudo cannot work under --guard read-only");
}

#[test]
fn a_sandbox_allows_only_what_it_and_the_boundary_both_do() {
    let outer = around(&["/a", "/b/inner", "/c"], None);
    let both = around(&["/a/inner", "/b", "/d"], Some(&outer));
    let paths = ["/a/inner/x", "/b/inner/x", "/a/x", "/b/x", "/c/x", "/d/x"];
    assert_eq!(paths.map(|it| both.admits(it.as_ref())), [true, true, false, false, false, false]);
    let mac = Facts { os: "Darwin".into(), ..facts() };
    assert!(Sandbox::default().within(None, &mac).is_err());
    let paths = |path: &str| vec![PathBuf::from(path)];
    let sandbox =
        Sandbox { writable: paths("/a"), read_only: paths("/a/.git"), has_network: false };
    assert_eq!(
        ["/a/x", "/a/.git/x", "/b"].map(|it| sandbox.admits(it.as_ref())),
        [true, false, false]
    );
}
