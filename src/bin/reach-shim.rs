//! The shell that Kimi starts. It is a program of its own so that it need not load OpenSSL.

fn main() -> std::process::ExitCode {
    reach_shim::client::main().into()
}
