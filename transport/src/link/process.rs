//! A channel that is a child process, as for OpenSSH and for `--via`.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, LazyLock, Mutex};
use std::time::{Duration, Instant};

use super::{Channel, Handle};
use crate::lock;

/// How long a child whose streams have closed gets to exit by itself.
const EXIT_GRACE: Duration = Duration::from_secs(1);

/// Takes a child out of the terminal's reach: it gets no Ctrl-C, and cannot prompt inside the TUI.
pub(super) fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: setsid is a bare system call, which is safe between fork and exec.
    unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) }
}

pub(crate) fn spawn_channel(mut command: Command) -> io::Result<Channel> {
    let (stdin, stdout, stderr) = (io::pipe()?, io::pipe()?, io::pipe()?);
    rustix::io::ioctl_fionbio(&stdin.1, true)?;
    super::widen(&stdout.0);
    let child = detach(&mut command).stdin(stdin.0).stdout(stdout.1).stderr(stderr.1).spawn()?;
    Ok(Channel {
        stdin: File::from(OwnedFd::from(stdin.1)),
        stdout: File::from(OwnedFd::from(stdout.0)),
        stderr: File::from(OwnedFd::from(stderr.0)),
        handle: Arc::new(Process(Mutex::new(child))),
    })
}

/// A launcher such as `bwrap --die-with-parent` is killed when the thread that started it ends.
pub(super) fn spawn_from_a_lasting_thread(command: Command) -> io::Result<Channel> {
    type Order = (Command, Sender<io::Result<Channel>>);
    static ORDERS: LazyLock<Sender<Order>> = LazyLock::new(|| {
        let (sender, orders) = mpsc::channel::<Order>();
        std::thread::spawn(move || {
            for (command, reply) in orders {
                let _ = reply.send(spawn_channel(command));
            }
        });
        sender
    });
    let (reply, spawned) = mpsc::channel();
    let _ = ORDERS.send((command, reply));
    spawned.recv().map_err(io::Error::other)?
}

struct Process(Mutex<Child>);

impl Handle for Process {
    fn abort(&self) {
        let _ = lock(&self.0).kill();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = lock(&self.0);
        let started = Instant::now();
        while matches!(child.try_wait(), Ok(None)) && started.elapsed() < EXIT_GRACE {
            std::thread::sleep(Duration::from_millis(1) + started.elapsed() / 4);
        }
        let _ = child.kill();
        let _ = child.wait();
    }
}
