//! `exec` and `wrap`.

use std::ffi::OsString;
use std::io::{self, IsTerminal, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use reach_broker::control::Listener;
use reach_broker::outages::{OutageWatch, WATCH_INTERVAL};
use reach_broker::{Command, Executor};
use reach_launcher::kimi::ManagedHome;
use reach_launcher::{Shell, supervise};
use reach_transport::{Cancel, Job, Streams};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::output::note;
use crate::place::{Place, Stay};

pub fn exec(place: &Place, argv: &[OsString]) -> Result<u8> {
    place.announce();
    let open = place.open(Stay::Exec)?;
    let executor = &open.executor;
    let (stdout, stderr) =
        (io::stdout().as_fd().try_clone_to_owned()?, io::stderr().as_fd().try_clone_to_owned()?);
    let streams = Streams { stdin: input(place)?, stdout, stderr };
    let job = Job::new(Vec::new(), &executor.info().facts.workspace);
    report_outages(place, executor);
    // So that `status` shows an outage, and `up` can end one that needs a prompt.
    let listener =
        reconnects(place).then(|| Listener::start(&place.layout.reach_home, executor.clone()));
    let _listener = listener.transpose()?;
    let (outcome, interrupted) = until_a_signal(|cancel| {
        executor.run(executor.machine(), &Command::Argv(argv), job, streams, cancel)
    })?;
    let _ = io::stderr().write_all(outcome.message.as_bytes());
    if let ([line], 127) = (argv, outcome.status)
        && line.as_encoded_bytes().iter().any(|byte| b" |;&<>".contains(byte))
    {
        let line = reach_base::shell::quote(line.as_encoded_bytes());
        note(format!(
            "exec takes a program and its arguments, without a shell\nhint: write `exec -- sh -c {}`",
            reach_base::text::one_line(&String::from_utf8_lossy(&line))
        ));
    }
    executor.take_boundary_remarks().into_iter().for_each(note);
    // Someone who saves the output may have forgotten what the config or the session says.
    if executor.masking().is_some_and(|it| it.count() > 0) && !place.was_asked_to_mask() {
        note("secrets in this output are masked; `--secrets show` gives it as it is");
    }
    Ok(interrupted.unwrap_or(outcome.status))
}

/// Runs `work`, and cancels it on a signal. Then it also returns the exit status for that.
pub fn until_a_signal<T>(work: impl FnOnce(&Cancel) -> T) -> Result<(T, Option<u8>)> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let (listening, cancel) = (signals.handle(), Cancel::default());
    Ok(std::thread::scope(|scope| {
        let listener =
            scope.spawn(|| signals.forever().next().inspect(|&signal| give_up(&cancel, signal)));
        let result = work(&cancel);
        listening.close();
        (result, listener.join().ok().flatten().map(|signal| 128 + signal as u8))
    }))
}

fn reconnects(place: &Place) -> bool {
    place.target.is_some() && !place.login_options(Stay::Exec).reconnect.is_zero()
}

fn report_outages(place: &Place, executor: &Arc<Executor>) {
    if !reconnects(place) {
        return;
    }
    let (executor, mut watch) = (Arc::downgrade(executor), OutageWatch::default());
    std::thread::spawn(move || {
        while let Some(news) = executor.upgrade().map(|executor| watch.news(&executor)) {
            news.iter().for_each(note);
            std::thread::sleep(WATCH_INTERVAL);
        }
    });
}

/// Cancels the command, and exits soon even if a reader that has stopped holds up its output.
fn give_up(cancel: &Cancel, signal: i32) {
    cancel.cancel();
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_secs(2));
        std::process::exit(128 + signal);
    });
}

/// `None` for `/dev/null`, since a job without input is the simpler kind.
fn input(place: &Place) -> Result<Option<OwnedFd>> {
    let mut stdin = std::fs::File::from(io::stdin().as_fd().try_clone_to_owned()?);
    // Only a command without input can be resumed. A terminal is not meant as input then, and a pipe
    // that has ended is none.
    if reconnects(place) && (stdin.is_terminal() || has_ended(&stdin)) {
        return Ok(None);
    }
    if place.session.is_some() && stdin.is_terminal() {
        // The session's process would read on after Ctrl-Z, and take what is meant for the shell.
        let (reader, mut writer) = io::pipe()?;
        std::thread::spawn(move || io::copy(&mut stdin, &mut writer));
        return Ok(Some(reader.into()));
    }
    let identity = |metadata: std::fs::Metadata| (metadata.file_type(), metadata.rdev());
    let is_null =
        stdin.metadata().map(identity).ok() == std::fs::metadata("/dev/null").map(identity).ok();
    Ok((!is_null).then(|| stdin.into()))
}

fn has_ended(input: &std::fs::File) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let is_ready =
        poll(&mut [PollFd::new(input, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);
    is_ready && rustix::io::ioctl_fionread(input) == Ok(0)
}

pub fn wrap(place: &Place, argv: &[OsString]) -> Result<u8> {
    place.announce();
    let shim = Shell::find_shim()?;
    let open = place.open(Stay::Wrap)?;
    report_outages(place, &open.executor);
    open.executor.gaps_at_launch().iter().for_each(note);
    let _listener = Listener::start(&place.layout.reach_home, open.executor.clone())?;
    let stand_in = match place.target {
        Some(_) => {
            ManagedHome::locate(&place.layout, open.executor.info(), place.files())?.stand_in
        }
        None => open.executor.info().facts.workspace.clone(),
    };
    let shell = Shell::start(&shim, open.executor.clone(), &stand_in)?;
    let mut program = std::process::Command::new(&argv[0]);
    shell.offer_to(program.args(&argv[1..]));
    supervise(&mut program)
}
