//! Tells the processes that an agent's commands have started from the operator's own.
//!
//! The guard lowers a resource limit that Linux no longer uses, for every line that could call
//! reach. A process keeps it through `env -i`, `setsid` and the end of its parents, and only root
//! can raise it again. Elsewhere there is only the chain of parents to go by.

use std::os::unix::net::UnixStream;

pub const REFUSAL: &str =
    "an agent's command cannot allow things, or weaken the guard; only the operator can";

/// Whether an agent's command has started this process.
pub fn is_on_this_process() -> bool {
    is_on(std::process::id())
}

#[cfg(target_os = "linux")]
pub(crate) fn is_on_peer(client: &UnixStream) -> bool {
    let peer = rustix::net::sockopt::socket_peercred(client);
    peer.map_or(true, |peer| is_on(peer.pid.as_raw_pid().unsigned_abs()))
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn is_on_peer(_client: &UnixStream) -> bool {
    false
}

#[cfg(target_os = "linux")]
fn is_on(pid: u32) -> bool {
    let limits = std::fs::read_to_string(format!("/proc/{pid}/limits")).unwrap_or_default();
    let hard_limit = |line: &str| {
        line.strip_prefix("Max file locks")?.split_whitespace().nth(1)?.parse::<u64>().ok()
    };
    limits.lines().find_map(hard_limit).is_some_and(|limit| limit <= reach_guard::AGENT_MARK)
}

#[cfg(not(target_os = "linux"))]
fn is_on(mut pid: u32) -> bool {
    while pid > 1 {
        let listing = std::process::Command::new("ps")
            .args(["-o", "ppid=,args=", "-p", &pid.to_string()])
            .output();
        let listing = listing.map(|output| output.stdout).unwrap_or_default();
        let listing = String::from_utf8_lossy(&listing);
        if listing.trim_end().ends_with(" reach-guard") {
            return true;
        }
        pid = listing.split_whitespace().next().and_then(|parent| parent.parse().ok()).unwrap_or(0);
    }
    false
}
