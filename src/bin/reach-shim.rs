//! The shell that Kimi starts. It is a program of its own so that it need not load OpenSSL.

fn main() -> std::process::ExitCode {
    reach_shim::client::main().into()
}

// Linking the unwinder in spares every command the loading of libgcc_s, a tenth of its start-up.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[link(name = "gcc_eh", kind = "static", modifiers = "-bundle")]
unsafe extern "C" {}
