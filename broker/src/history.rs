//! Connects a workspace's history to the machine that holds it.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use reach_base::env::{LOGNAME, USER};
use reach_base::{Error, ErrorKind};
use reach_history::{Operator, Privilege, Ran, Target};
use reach_transport::{Cancel, Job, Streams};

use crate::Machine;

pub struct OnMachine<'a>(pub &'a dyn Machine);

impl Target for OnMachine<'_> {
    fn run(
        &self,
        script: &[u8],
        privilege: Privilege,
        on_stderr: &mut (dyn FnMut(&[u8]) + Send),
    ) -> Result<Ran, Error> {
        let sudo = if privilege == Privilege::Root { &["sudo", "-n"][..] } else { &[] };
        let job =
            Job::new([sudo, &["/bin/sh", "-s"]].concat().iter().map(Into::into).collect(), "/");
        let pipe = || io::pipe().map_err(|error| Error::new(ErrorKind::Other, error));
        let ((stdin, mut input), (mut output, stdout), (errors, stderr)) =
            (pipe()?, pipe()?, pipe()?);
        let mut printed = Vec::new();
        let finished = std::thread::scope(|scope| {
            scope.spawn(move || input.write_all(script));
            scope.spawn(|| output.read_to_end(&mut printed));
            scope.spawn(|| {
                BufReader::new(errors)
                    .split(b'\n')
                    .map_while(Result::ok)
                    .for_each(|line| on_stderr(&line))
            });
            let streams =
                Streams { stdin: Some(stdin.into()), stdout: stdout.into(), stderr: stderr.into() };
            self.0.run(&job, streams, &Cancel::default())
        });
        let finished =
            finished.map_err(|error| Error::new(ErrorKind::Connection, error.to_string()))?;
        Ok(Ran { status: finished.status, stdout: printed })
    }
}

/// Whose entries this reach makes. The key is random, since host names change and user names repeat.
pub fn operator(reach_home: &Path) -> Operator {
    let user = USER.text().or(LOGNAME.text());
    let user = user.unwrap_or_else(|| format!("user {}", rustix::process::getuid().as_raw()));
    let name = format!("{user}@{}", rustix::system::uname().nodename().to_string_lossy());
    let file = reach_home.join("operator-key");
    let read = || fs_err::read_to_string(&file).map(|key| key.trim().to_owned());
    let key = read().or_else(|_| {
        crate::store::create_private_dir(reach_home).map_err(io::Error::other)?;
        let mut new = tempfile::NamedTempFile::new_in(reach_home)?;
        writeln!(new, "{}", reach_transport::random_token())?;
        // Another reach may have been quicker.
        let _ = new.persist_noclobber(&file);
        read()
    });
    Operator { key: key.unwrap_or_else(|_| name.replace(' ', "-")), name }
}
