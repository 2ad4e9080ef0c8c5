//! Gives a job a terminal on its machine.

use reach_base::shell::compact;
use reach_transport::{Cancel, Finished, Job, RunError, Runner, Streams};

/// The job's input is typed there, and all its output comes on stdout.
pub struct OnATerminal<'a>(pub &'a dyn Runner);

impl Runner for OnATerminal<'_> {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError> {
        let helpers = [
            compact(include_str!("terminal/join.pl")),
            include_str!("terminal/join.py").to_owned(),
        ];
        let mut job = job.clone();
        job.argv.splice(..0, Job::script(include_str!("terminal/choose.sh"), helpers, "/").argv);
        self.0.run_for_reading(&job, streams, cancel)
    }
}
