//! A target on this machine, on which one path leads to other files than it does for Kimi.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use anyhow::Result;
use reach_broker::{Arming, Connection, Info, Machine};
use reach_transport::{Address, Cancel, Finished, Job, Options, RunError, Runner, Streams, Target};

use crate::Scratch;

/// Its workspace is called `near`, but is really `away`. So a tool that slips past reach finds the
/// local canaries in `near`.
pub(crate) struct FakeTarget {
    connection: Connection,
    info: Info,
    pub near: PathBuf,
    pub away: PathBuf,
}

impl FakeTarget {
    pub fn start(scratch: &Scratch) -> Result<Self> {
        let (near, away) = (scratch.root.join("near"), scratch.root.join("away"));
        fs_err::create_dir_all(&near)?;
        fs_err::create_dir(&away)?;
        let (path, home) =
            (reach_base::env::PATH.text().unwrap_or_default(), scratch.root.display());
        let via = [
            "env".into(),
            "-i".into(),
            "SHELL=/bin/sh".into(),
            format!("PATH={path}"),
            format!("HOME={home}"),
        ];
        let target = Target {
            address: Address::Via(via.into()),
            path: Some(away.to_string_lossy().into_owned()),
        };
        let connection = Connection::open(
            &target,
            Options::default(),
            reach_transport::random_token(),
            Arming::WhenNeeded,
        )?;
        let mut info = connection.info().clone();
        info.facts.workspace.clone_from(&near);
        Ok(Self { connection, info, near, away })
    }
}

fn replace(bytes: &[u8], from: &OsStr, to: &OsStr) -> Vec<u8> {
    let (mut replaced, mut copied) = (Vec::new(), 0);
    for start in memchr::memmem::find_iter(bytes, from.as_bytes()) {
        replaced.extend([&bytes[copied..start], to.as_bytes()].concat());
        copied = start + from.len();
    }
    [&replaced, &bytes[copied..]].concat()
}

impl Runner for FakeTarget {
    fn run(&self, job: &Job, streams: Streams, cancel: &Cancel) -> Result<Finished, RunError> {
        let (near, away) = (self.near.as_os_str(), self.away.as_os_str());
        let outward = |word: &OsStr| OsString::from_vec(replace(word.as_bytes(), near, away));
        let argv = job.argv.iter().map(|word| outward(word)).collect();
        let job = Job { argv, cwd: outward(job.cwd.as_os_str()).into(), ..job.clone() };
        let mut input = None;
        if let Some(stdin) = streams.stdin {
            let mut bytes = Vec::new();
            File::from(stdin).read_to_end(&mut bytes).map_err(RunError::local)?;
            input = Some(replace(&bytes, near, away));
        }
        let captured = self.connection.capture_until(&job, input.as_deref(), cancel)?;
        for (stream, bytes) in
            [(streams.stdout, captured.stdout), (streams.stderr, captured.stderr)]
        {
            File::from(stream).write_all(&replace(&bytes, away, near)).map_err(RunError::local)?;
        }
        Ok(captured.finished)
    }
}

impl Machine for FakeTarget {
    fn info(&self) -> &Info {
        &self.info
    }
}
