//! The shell that Kimi starts. It is a program of its own so that it need not load OpenSSL.

use reach_broker::boundary::here;

fn main() -> std::process::ExitCode {
    let mut arguments = std::env::args_os().skip(1);
    match arguments.next() {
        Some(flag) if flag == here::FLAG => here::confine_and_run(arguments).into(),
        _ => reach_shim::client::main().into(),
    }
}

// Linking the unwinder in spares every command the loading of libgcc_s, a tenth of its start-up.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
