//! Drives the real programs against real servers and the real agents.

mod agents;
mod boundary;
mod browser;
mod canaries;
mod claude;
mod codex;
mod conformance;
mod connecting;
mod copying;
mod debugging;
mod doctor;
mod editor;
mod faults;
mod files;
mod guard;
mod installing;
mod kimi;
mod launchers;
mod like_ssh;
mod links;
mod project;
mod reconnecting;
mod remote_terminal;
mod safe_by_default;
mod search;
mod secrets;
mod sessions;
mod shop;
mod terminal;

use reach_testkit::{Server, ServerOptions, User, WORKSPACE};

fn user() -> User {
    User::new(env!("CARGO_BIN_EXE_reach"))
}

fn server_for(backend: &str) -> Server {
    Server::with(ServerOptions {
        dropbear: backend.starts_with("dropbear"),
        newest_openssh: backend.starts_with("newest"),
        sh: ["mksh", "yash"].into_iter().find(|shell| backend == format!("{shell}_as_sh")),
        ..Default::default()
    })
}

/// The options that reach `server` through a back end.
fn through(backend: &str, user: &User, server: &Server) -> [String; 3] {
    match backend {
        "launcher" => [WORKSPACE.into(), "--via".into(), server.launcher(false)],
        "dropbear" | "newest" | "mksh_as_sh" | "yash_as_sh" => {
            [user.knows(server), "--transport".into(), "auto".into()]
        }
        "dropbear_openssh" | "newest_openssh" => through("openssh", user, server),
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
