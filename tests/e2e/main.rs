//! Drives the real programs against real servers and the real Kimi. `scripts/test` runs it.

mod conformance;
mod connecting;
mod doctor;
mod faults;
mod files;
mod guard;
mod installing;
mod kimi;
mod search;
mod sessions;
mod terminal;

use reach_testkit::{Server, User, WORKSPACE};

fn user() -> User {
    User::new(env!("CARGO_BIN_EXE_reach"))
}

/// The options that reach `server` through a back end: ssh2, openssh or launcher.
fn through(backend: &str, user: &User, server: &Server) -> [String; 3] {
    match backend {
        "launcher" => [WORKSPACE.into(), "--via".into(), server.launcher(false)],
        _ => [user.knows(server), "--transport".into(), backend.into()],
    }
}

fn strs(words: &[String]) -> Vec<&str> {
    words.iter().map(String::as_str).collect()
}

/// One test for each named argument of `$check`.
macro_rules! for_each {
    ($check:ident: $($name:ident $(= $value:expr)?),+) => {
        mod $check {
            $(#[test] fn $name() { super::$check([$($value,)? stringify!($name)][0]) })+
        }
    };
}
use for_each;
