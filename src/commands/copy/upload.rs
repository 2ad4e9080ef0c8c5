//! Copies to the target, in one job. The guard is asked only if something would be replaced.

use std::fs::{File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use reach_base::{REFUSED, TRANSPORT_FAILURE};
use reach_broker::Executor;
use reach_broker::log::Entry;
use reach_guard::Report;
use reach_transport::{Cancel, Finished, Job, RunError, Streams};
use tar::{Builder, EntryType, Header};

use super::{Copy, Progress, STAGE_PREFIX};

const OWNERS_ALL: u32 = 0o700;
const BUFFER: usize = 256 * 1024;

/// One name that is sent.
struct Item {
    path: PathBuf,
    /// Starts with its source's number.
    in_archive: PathBuf,
    metadata: Metadata,
}

pub fn run(executor: &Executor, copy: &Copy, progress: &Progress, cancel: &Cancel) -> Result<u8> {
    let mut items = Vec::new();
    for (number, source) in copy.sources.iter().enumerate() {
        list(&source.path, number.to_string().into(), &mut items, progress)?;
    }
    let sizes = items.iter().filter(|item| item.metadata.is_file()).map(|it| it.metadata.len());
    progress.expect_bytes(sizes.sum());
    let (started, mut packed) = (Instant::now(), Ok(()));
    let mut attempt = |armed: Option<&Path>| {
        let (ran, outcome) = send(executor, &job(executor, copy, armed), &items, progress, cancel)?;
        packed = outcome;
        Ok(ran)
    };
    let ran = match executor.is_guarded() {
        true => executor.with_guard(|armed| attempt(Some(armed))),
        false => attempt(None).map(Ok),
    };
    let (status, report) = match &ran {
        Ok(Ok(finished)) => (finished.status, Report::parse(&finished.report)),
        Ok(Err(refusal)) => (REFUSED, Some(refusal.report.clone())),
        Err(_) => (TRANSPORT_FAILURE, None),
    };
    let entry = Entry::command(&[b"reach cp ", &copy.summary[..]].concat());
    executor.record(entry.in_turn(&executor.state().turn(None)), started, status, report.as_ref());
    if let Err(refusal) = ran.context("the copy was cut short, and left no partial file")? {
        io::stderr().write_all(refusal.message.as_bytes())?;
    }
    match packed {
        // The target has said why it stopped reading.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(status),
    }
}

fn list(
    path: &Path,
    in_archive: PathBuf,
    items: &mut Vec<Item>,
    progress: &Progress,
) -> Result<()> {
    let metadata = fs_err::symlink_metadata(path)?;
    let kind = metadata.file_type();
    if !(kind.is_file() || kind.is_dir() || kind.is_symlink()) {
        progress.note(format!("left out {}: it is no file, folder or link", path.display()));
        return Ok(());
    }
    items.push(Item { path: path.to_owned(), in_archive: in_archive.clone(), metadata });
    if kind.is_dir() {
        for entry in fs_err::read_dir(path)? {
            let entry = entry?;
            list(&entry.path(), in_archive.join(entry.file_name()), items, progress)?;
        }
    }
    Ok(())
}

fn job(executor: &Executor, copy: &Copy, armed: Option<&Path>) -> Job {
    let guard = armed
        .map(|armed| reach_guard::around_copy(armed, &executor.policy(), &copy.summary).as_lines());
    let arguments = [STAGE_PREFIX.into(), copy.destination.clone().into_os_string()];
    let names = copy.sources.iter().map(|source| source.name.clone());
    let arguments = arguments.into_iter().chain(guard.unwrap_or_default()).chain(names);
    Job { reports: true, ..Job::script(include_str!("receive.sh"), arguments, "/") }
}

/// Also says how reading the files here went.
fn send(
    executor: &Executor,
    job: &Job,
    items: &[Item],
    progress: &Progress,
    cancel: &Cancel,
) -> Result<(Finished, io::Result<()>), RunError> {
    let (archive, writer) = io::pipe().map_err(RunError::local)?;
    let (said, stderr) = io::pipe().map_err(RunError::local)?;
    let stdout = stderr.as_fd().try_clone_to_owned().map_err(RunError::local)?;
    let streams = Streams { stdin: Some(archive.into()), stdout, stderr: stderr.into() };
    std::thread::scope(|scope| {
        let packer =
            scope.spawn(|| pack(items, BufWriter::with_capacity(BUFFER, writer), progress));
        scope.spawn(|| super::download::relay_complaints(said, progress));
        let finished = executor.machine().run(job, streams, cancel);
        let packed = packer.join().unwrap_or_else(|_| Err(io::ErrorKind::Other.into()));
        Ok((finished?, packed))
    })
}

fn pack(items: &[Item], to: impl Write, progress: &Progress) -> io::Result<()> {
    let mut archive = Builder::new(to);
    for Item { path, in_archive, metadata } in items {
        let mut header = Header::new_gnu();
        header.set_metadata(metadata);
        if metadata.is_symlink() {
            archive.append_link(&mut header, in_archive, fs_err::read_link(path)?)?;
        } else if metadata.is_file() {
            let content = Exactly(fs_err::File::open(path)?.into_file().take(metadata.len()), path);
            let content = io::BufReader::with_capacity(BUFFER, content);
            archive.append_data(&mut header, in_archive, progress.counting(content))?;
        } else {
            header.set_mode(metadata.mode() | OWNERS_ALL);
            archive.append_data(&mut header, in_archive, io::empty())?;
        }
    }
    let modes = modes_of_closed_folders(items);
    // To tar, a link that is cut between two files looks like the end of the archive.
    let mut mark = Header::new_gnu();
    mark.set_entry_type(EntryType::Regular);
    mark.set_size(modes.len() as u64);
    mark.set_mode(0o600);
    mark.set_mtime(86_400);
    archive.append_data(&mut mark, "complete", &modes[..])?;
    archive.into_inner()?.flush()
}

/// Arguments for `chmod`, each ended by NUL. busybox's tar would close a folder before it fills it.
fn modes_of_closed_folders(items: &[Item]) -> Vec<u8> {
    let mut arguments = Vec::new();
    for Item { in_archive, metadata, .. } in items.iter().rev() {
        if metadata.is_dir() && metadata.mode() & OWNERS_ALL != OWNERS_ALL {
            arguments.extend(format!("{:o}\0", metadata.mode() & 0o7777).bytes());
            arguments.extend([in_archive.as_os_str().as_bytes(), b"\0"].concat());
        }
    }
    arguments
}

/// A file's header has promised its size.
struct Exactly<'a>(io::Take<File>, &'a Path);

impl Read for Exactly<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer)? {
            0 if self.0.limit() > 0 => {
                Err(io::Error::other(format!("{} shrank while it was read", self.1.display())))
            }
            length => Ok(length),
        }
    }
}
