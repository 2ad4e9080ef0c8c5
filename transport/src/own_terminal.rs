//! Runs a program on a terminal of its own, and joins that to ours.
//!
//! An OpenSSH client hands its terminal to the master. If the master was started from that same
//! terminal, it is a background job there, and would be stopped at its first read.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use rustix::event::PollFlags;
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use crate::link::{read_some, wait_for};

const GLANCE_INTERVAL: Duration = Duration::from_millis(100);

/// Our stdin must be a terminal.
pub fn run_on_own_terminal(mut command: Command) -> io::Result<ExitStatus> {
    let keyboard = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let (modes, mut size) = (tcgetattr(&keyboard)?, tcgetwinsize(&keyboard)?);
    let (near, far) = open_pair()?;
    tcsetattr(&far, OptionalActions::Now, &modes)?;
    tcsetwinsize(&near, size)?;
    rustix::io::ioctl_fionbio(&near, true)?;
    let _raw = RawMode::enter(&keyboard, modes)?;
    let mut child = command.stdin(far.try_clone()?).stdout(far.try_clone()?).stderr(far).spawn()?;
    let (mut buffer, mut typed) = ([0; 16 * 1024], Vec::new());
    loop {
        let ended = child.try_wait()?;
        let [has_output, has_keys, takes_keys] = wait_for(
            [
                Some((near.as_fd(), PollFlags::IN)),
                (typed.is_empty() && ended.is_none()).then(|| (keyboard.as_fd(), PollFlags::IN)),
                (!typed.is_empty()).then(|| (near.as_fd(), PollFlags::OUT)),
            ],
            Some(if ended.is_some() { Duration::ZERO } else { GLANCE_INTERVAL }),
        );
        let length = if has_output { read_some(&near, &mut buffer) } else { 0 };
        io::stdout().write_all(&buffer[..length]).and_then(|()| io::stdout().flush())?;
        if let Some(status) = ended.filter(|_| length == 0) {
            return Ok(status);
        }
        if takes_keys {
            typed.drain(..(&near).write(&typed).unwrap_or(0));
        }
        if has_keys {
            match read_some(&keyboard, &mut buffer) {
                0 => child.kill()?,
                length => typed.extend(&buffer[..length]),
            }
        }
        if let Some(new) =
            tcgetwinsize(&keyboard).ok().filter(|new| *new != size && ended.is_none())
        {
            size = new;
            tcsetwinsize(&near, size)?;
            kill_process(Pid::from_child(&child), Signal::WINCH)?;
        }
    }
}

fn open_pair() -> io::Result<(File, File)> {
    let pair = nix::pty::openpty(None, None)?;
    let [near, far] = [pair.master, pair.slave].map(File::from);
    fcntl_setfd(&near, FdFlags::CLOEXEC)?;
    fcntl_setfd(&far, FdFlags::CLOEXEC)?;
    Ok((near, far))
}

/// The terminal has its old modes again when this is dropped.
struct RawMode<'a>(&'a File, Termios);

impl<'a> RawMode<'a> {
    fn enter(terminal: &'a File, before: Termios) -> io::Result<Self> {
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(terminal, OptionalActions::Drain, &raw)?;
        Ok(Self(terminal, before))
    }
}

impl Drop for RawMode<'_> {
    fn drop(&mut self) {
        let _ = tcsetattr(self.0, OptionalActions::Drain, &self.1);
    }
}
