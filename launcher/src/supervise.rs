//! Runs a program in the foreground as if it had been started directly.

use std::process::Command;

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, waitpid};
use signal_hook::consts::{
    SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;

const PASSED_ON: [i32; 7] = [SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// Returns its exit status, or 128+n after signal n.
pub fn supervise(command: &mut Command) -> Result<u8> {
    // Under nohup, the child has to inherit the deafness.
    let wanted = PASSED_ON.into_iter().filter(|&signal| !is_ignored(signal)).chain([SIGCHLD]);
    let mut signals = SignalsInfo::<WithOrigin>::new(wanted.collect::<Vec<_>>())?;
    let program = command.get_program().display().to_string();
    let child =
        Pid::from_child(&command.spawn().with_context(|| format!("cannot start {program}"))?);
    loop {
        for origin in signals.wait() {
            // The keyboard's signals reach the whole group, but a hang-up may reach only its leader.
            let child_has_it =
                origin.signal == SIGCHLD || origin.process.is_none() && origin.signal != SIGHUP;
            if let Some(signal) = Signal::from_named_raw(origin.signal).filter(|_| !child_has_it) {
                let _ = kill_process(child, signal);
            }
        }
        let Some((_, status)) = waitpid(Some(child), WaitOptions::NOHANG | WaitOptions::UNTRACED)?
        else {
            continue;
        };
        if let Some(status) =
            status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal))
        {
            return Ok(status as u8);
        }
        if status.stopping_signal() == Some(SIGTSTP) {
            // The user's shell watches only this process.
            kill_process(getpid(), Signal::TSTP)?;
        }
    }
}

fn is_ignored(signal: i32) -> bool {
    let mut action = std::mem::MaybeUninit::<libc::sigaction>::zeroed();
    // SAFETY: with a null new action, this only fills in `action`, for which zeroes are valid too.
    unsafe {
        libc::sigaction(signal, std::ptr::null(), action.as_mut_ptr());
        action.assume_init().sa_sigaction == libc::SIG_IGN
    }
}
