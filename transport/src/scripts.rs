//! Puts together the shell text that runs on a target. The pieces are in `remote/`.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use bstr::ByteSlice;

use crate::link::{MISSED_PINGS_ALLOWED, PING_INTERVAL};
use crate::shell::{compact, is_variable_name, join_argv, quote};
use crate::{DECLINED, Job};

const COMMON: &str = include_str!("remote/common.sh");
const SERVER: &str = include_str!("remote/server.sh");
const SUPERVISOR: &str = include_str!("remote/supervisor.sh");
const WORKER: &str = include_str!("remote/worker.sh");
const RECORDS: &str = include_str!("remote/records.sh");
const SPOOL: &str = include_str!("remote/spool.sh");
const JANITOR: &str = include_str!("remote/janitor.sh");
const FOLLOW: &str = include_str!("remote/follow.sh");

/// From here on, a process that reads a line is quicker than the shell.
const LONG_LINE: usize = 8 << 10;
/// For each stream of a job. Half of it has to exceed what a link can have in flight.
const MOST_OUTPUT_KEPT: u64 = 32 << 20;
/// The target counts from the last beat, and this side from the moment that it noticed.
const GRACE: Duration = PING_INTERVAL.saturating_add(Duration::from_secs(2));
/// By then this side has given the link up too.
const DETACH_AFTER: Duration = PING_INTERVAL.saturating_mul(MISSED_PINGS_ALLOWED + 2);

/// What a channel is set up for.
pub(crate) struct Bootstrap<'a> {
    /// Shell text that sets the login environment, or nothing.
    pub prelude: &'a [u8],
    pub clean_up: &'a str,
    /// Set if its job should be able to outlive the channel.
    pub keeping: Option<Keeping<'a>>,
    /// The channel takes another worker after this one.
    pub reuses: bool,
    pub has_agent: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Keeping<'a> {
    /// Names the connection's folder on the target.
    pub name: &'a str,
    pub limit: Duration,
}

fn pieces(scripts: &[&str]) -> Vec<u8> {
    scripts.iter().flat_map(|script| (compact(script) + "\n").into_bytes()).collect()
}

fn assign(name: &str, value: impl AsRef<[u8]>) -> Vec<u8> {
    [name.as_bytes(), b"=", &quote(value.as_ref()), b"\n"].concat()
}

fn flag(name: &str, is_set: bool) -> Vec<u8> {
    assign(name, if is_set { "1" } else { "" })
}

fn seconds(duration: Duration) -> String {
    // Some shells count in 32 bits.
    (duration.as_secs_f64().ceil() as u64).min(1 << 30).to_string()
}

/// One compound command, so that `sh` has read all of it before any of it reads stdin.
fn compound(parts: &[Vec<u8>]) -> Vec<u8> {
    [b"{ ", &parts.concat()[..], b"}\n"].concat()
}

/// Says `h`, and makes the channel's shell give way to `launcher`.
pub(crate) fn hop(token: &str, launcher: &[String]) -> Vec<u8> {
    let launcher = join_argv(launcher);
    let start = [b"reach_notice h\nexec ", &launcher[..], b"\n"].concat();
    compound(&[assign("reach_token", token), pieces(&[COMMON, SERVER]), start])
}

impl Bootstrap<'_> {
    /// `server` is what an earlier [`hop`] has found out.
    pub fn script(&self, token: &str, server: Option<&str>) -> Vec<u8> {
        let shared = [
            assign("reach_token", token),
            assign("reach_clean_up", self.clean_up),
            pieces(&[COMMON]),
        ]
        .concat();
        let worker = [
            &shared[..],
            &assign("reach_nl", "\n"),
            &flag("reach_has_agent", self.has_agent),
            self.prelude,
            &pieces(&[WORKER]),
        ];
        compound(&[
            assign("reach_worker", worker.concat()),
            shared,
            server.map_or_else(|| pieces(&[SERVER]), |server| assign("reach_server", server)),
            flag("reach_reuses", self.reuses),
            self.keeping.map(|keeping| keeping.spool(self.clean_up)).unwrap_or_default(),
            pieces(&[SUPERVISOR]),
        ])
    }
}

impl Keeping<'_> {
    fn records(&self) -> Vec<u8> {
        [assign("reach_jobs_name", self.name), pieces(&[COMMON, RECORDS])].concat()
    }

    fn spool(&self, clean_up: &str) -> Vec<u8> {
        let janitor = [
            assign("reach_longest", seconds(self.limit)),
            assign("reach_grace", seconds(GRACE)),
            assign("reach_detach_after", seconds(DETACH_AFTER)),
            assign("reach_clean_up", clean_up),
            self.records(),
            pieces(&[JANITOR]),
        ];
        [
            assign("reach_janitor", janitor.concat()),
            assign("reach_most_kept", MOST_OUTPUT_KEPT.to_string()),
            self.records(),
            pieces(&[SPOOL]),
        ]
        .concat()
    }

    fn script(&self, call: &str) -> String {
        format!("{}{call} 2>/dev/null\n", String::from_utf8_lossy(&self.records()))
    }

    /// Ends the job of the worker `token`, or keeps it from starting.
    pub fn stop(&self, token: &str) -> String {
        self.script(&format!("reach_stop_by_name {token}"))
    }

    /// Ends every job, and removes the folder.
    pub fn end_all(&self) -> String {
        self.script("reach_end_all")
    }

    /// The line that has a worker send the output of the job `token`, from these offsets.
    pub fn follow(&self, token: &str, [stdout, stderr]: [u64; 2]) -> Vec<u8> {
        let functions = quote_on_one_line(&[self.records(), pieces(&[FOLLOW])].concat());
        let call = format!("; reach_follow {token} {stdout} {stderr}\n");
        [b"eval ", &functions[..], call.as_bytes()].concat()
    }
}

/// For a worker that waits, or one whose job has no input. The jobs `settled` need no files any more.
pub(crate) fn beat(settled: &[String]) -> String {
    match settled {
        [] => "reach_beat\n".to_owned(),
        _ => format!("reach_beat; reach_forget {}\n", settled.join(" ")),
    }
}

/// Has a waiting worker answer with a notice.
pub(crate) const PING: &str = "reach_notice b >&7\n";

/// Starts `job`, which outlives its channel for `outlives`. Nothing runs before the final newline.
pub(crate) fn start(job: &Job, has_input: bool, outlives: Option<Duration>) -> Vec<u8> {
    let claim = outlives.map(|limit| format!("reach_claim {};", seconds(limit)));
    let mut line = claim.unwrap_or_default().into_bytes();
    for (name, value) in job.env.iter().filter(|(name, _)| is_variable_name(name.as_bytes())) {
        let value = quote_on_one_line(value.as_bytes());
        line.extend([b"export ", name.as_bytes(), b"=", &value, b";"].concat());
    }
    let substitutes = |word: &std::ffi::OsString| word.as_bytes().contains_str(">(");
    if job.runs_programs || job.argv.iter().any(substitutes) {
        line.extend(b"reach_may_linger=1;");
    }
    if !job.unless.is_empty() {
        let test = [b"{ ", &job.unless[..], b"; } && reach_job_notice g", DECLINED].concat();
        line.extend([b"reach_unless=", &quote_on_one_line(&test)[..], b";"].concat());
    }
    let watcher = if has_input { "output" } else { "input" };
    let kind = if job.reports { "report" } else { "plain" };
    line.extend(format!("reach_run {watcher} {kind}").bytes());
    for word in [job.cwd.as_os_str()].into_iter().chain(job.argv.iter().map(AsRef::as_ref)) {
        line.push(b' ');
        line.extend(quote_on_one_line(word.as_bytes()));
    }
    // Input must not be swallowed. An order to stop may be, since the channel's end comes after it.
    if line.len() > LONG_LINE && line.is_ascii() && !has_input {
        // The braces keep a line that was cut short from running.
        line = [b"reach_run_long_line\n{ ", &line[..], b"; }"].concat();
    }
    line.push(b'\n');
    line
}

/// Quotes a word without a line break in the result, for a worker, which sets `$reach_nl`.
pub(crate) fn quote_on_one_line(word: &[u8]) -> Vec<u8> {
    let lines: Vec<_> = word.split(|&byte| byte == b'\n').map(quote).collect();
    lines.join(&b"\"$reach_nl\""[..])
}
