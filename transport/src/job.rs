use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::thread;

use serde::{Deserialize, Serialize};

use crate::{Cancel, RunError};

pub const DECLINED: &[u8] = b"declined";

/// One program to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Job {
    pub argv: Vec<OsString>,
    /// Entered as a step of its own: if that fails, nothing runs.
    #[serde(with = "path_as_bytes")]
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
    /// Opens descriptor 9, on which the program may write one line for [`Finished::report`].
    pub reports: bool,
    /// A test for a target's own shell, which costs no process. If it succeeds, the job does not
    /// start, and reports [`DECLINED`]. Not for a job that `reports`.
    #[serde(default)]
    pub unless: Vec<u8>,
    /// Whether it may start any program, whose process substitution then has to be waited for.
    #[serde(default)]
    pub runs_programs: bool,
}

impl Job {
    pub fn new(argv: Vec<OsString>, cwd: impl Into<PathBuf>) -> Self {
        Self { argv, cwd: cwd.into(), ..Self::default() }
    }

    /// Runs a POSIX script, with `arguments` as `$1` and up.
    pub fn script(
        script: &str,
        arguments: impl IntoIterator<Item = impl Into<OsString>>,
        cwd: impl Into<PathBuf>,
    ) -> Self {
        let mut argv =
            ["sh", "-c", &crate::shell::compact(script), "sh"].map(OsString::from).to_vec();
        argv.extend(arguments.into_iter().map(Into::into));
        Self::new(argv, cwd)
    }
}

/// Where a job reads and writes. Without `stdin` it finds its input at the end.
pub struct Streams {
    pub stdin: Option<OwnedFd>,
    pub stdout: OwnedFd,
    pub stderr: OwnedFd,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Finished {
    /// The exit status, or 128+n after signal n.
    pub status: u8,
    pub report: Vec<u8>,
}

#[derive(Debug)]
pub struct Captured {
    pub finished: Finished,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

/// Something that runs jobs, each at most once.
pub trait Runner: Send + Sync {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError>;

    /// For a job whose output a person or a model reads. Where a long outage has cost some of it,
    /// this says so on stderr, whereas [`Self::run`] fails.
    fn run_for_reading(
        &self,
        job: &Job,
        streams: Streams,
        cancel: &Cancel,
    ) -> Result<Finished, RunError> {
        self.run(job, streams, cancel)
    }

    /// Runs a job on `input`, and collects what it writes.
    fn capture(&self, job: &Job, input: Option<&[u8]>) -> Result<Captured, RunError> {
        self.capture_until(job, input, &Cancel::default())
    }

    fn capture_until(
        &self,
        job: &Job,
        input: Option<&[u8]>,
        cancel: &Cancel,
    ) -> Result<Captured, RunError> {
        let pipe = || io::pipe().map_err(RunError::local);
        let (stdout, stderr) = (pipe()?, pipe()?);
        let stdin = input.map(|_| pipe()).transpose()?;
        thread::scope(|scope| {
            let stdin = stdin.zip(input).map(|((reader, mut writer), input)| {
                // A job that stops reading says why in its status.
                scope.spawn(move || writer.write_all(input));
                reader.into()
            });
            let collectors = [stdout.0, stderr.0].map(|reader| scope.spawn(|| collect(reader)));
            let streams = Streams { stdin, stdout: stdout.1.into(), stderr: stderr.1.into() };
            let finished = self.run(job, streams, cancel);
            let [stdout, stderr] = collectors.map(|thread| thread.join().unwrap_or_default());
            Ok(Captured { finished: finished?, stdout, stderr })
        })
    }
}

/// A target that never stops writing meets a closed pipe here, and cannot use up the memory.
const MOST_CAPTURED: u64 = 1 << 31;

pub(crate) fn collect(reader: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = reader.take(MOST_CAPTURED).read_to_end(&mut bytes);
    bytes
}

/// serde refuses a path that is not UTF-8, but takes any `OsString`.
mod path_as_bytes {
    use std::ffi::OsString;
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
        path.as_os_str().serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<PathBuf, D::Error> {
        OsString::deserialize(from).map(PathBuf::from)
    }
}
