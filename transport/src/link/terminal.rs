//! Lends the terminal to ssh while it logs in.

use std::fs::File;

use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use rustix::process::{Pid, getpgrp};
use rustix::termios::{tcgetpgrp, tcsetpgrp};

/// The terminal comes back when this is dropped.
pub(super) struct TerminalLoan(File);

impl TerminalLoan {
    /// `None` without a terminal, or when it is not ours to lend.
    pub fn available() -> Option<Self> {
        let terminal = File::options().read(true).write(true).open("/dev/tty").ok()?;
        (tcgetpgrp(&terminal).ok()? == getpgrp()).then(|| Self(terminal))
    }

    pub fn lend_to(&self, group: Pid) {
        // From the background, this call would stop us with SIGTTOU.
        let before = SigSet::from(Signal::SIGTTOU).thread_swap_mask(SigmaskHow::SIG_BLOCK);
        let _ = tcsetpgrp(&self.0, group);
        let _ = before.map(|mask| mask.thread_set_mask());
    }
}

impl Drop for TerminalLoan {
    fn drop(&mut self) {
        self.lend_to(getpgrp());
    }
}
