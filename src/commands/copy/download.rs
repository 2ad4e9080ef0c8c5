//! Copies from the target. Nothing is put in place until every source has arrived whole.

use std::io::{self, BufRead, BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use reach_broker::Executor;
use reach_transport::{Cancel, Job, Streams};

use super::unpack::{Unpacked, unpack};
use super::{Copy, Progress, STAGE_PREFIX, Source, merge};

/// GNU tar exits 1 for this, as with a log that is being written. The file is whole all the same.
const HARMLESS_COMPLAINT: &str = "file changed as we read it";
const MOST_COMPLAINTS: usize = 20;
const LONGEST_COMPLAINTS: u64 = 1 << 20;

pub fn run(executor: &Executor, copy: &Copy, progress: &Progress, cancel: &Cancel) -> Result<u8> {
    let destination = &copy.destination;
    let goes_inside = destination.is_dir();
    if !goes_inside && copy.sources.len() > 1 {
        bail!("{} is not a folder", destination.display());
    }
    let parent = destination.parent().filter(|parent| *parent != Path::new(""));
    let folder = if goes_inside { destination } else { parent.unwrap_or(".".as_ref()) };
    let stage = tempfile::Builder::new().prefix(STAGE_PREFIX).tempdir_in(folder);
    let stage = stage.with_context(|| format!("cannot write in {}", folder.display()))?;
    let mut arrivals = Vec::new();
    for (number, source) in copy.sources.iter().enumerate() {
        let is_below = goes_inside && source.name != ".";
        let goal = if is_below { destination.join(&source.name) } else { destination.clone() };
        let root = stage.path().join(number.to_string());
        let unpacked = fetch(executor, source, root, is_below.into(), progress, cancel)
            .with_context(|| format!("nothing was copied to {}", destination.display()))?;
        if !goes_inside
            && destination.as_os_str().as_bytes().ends_with(b"/")
            && !unpacked.root.is_dir()
        {
            bail!("{} is not a folder", destination.display());
        }
        // The user has named this one, so it may be a link. The target has named all the others.
        let goal = if is_below { goal } else { goal.canonicalize().unwrap_or(goal) };
        merge::check(&unpacked.root, &goal)?;
        arrivals.push((unpacked, goal));
    }
    arrivals.iter().try_for_each(|(unpacked, goal)| merge::put_in_place(unpacked, goal))?;
    Ok(0)
}

/// `depth` is how far below the destination the source will be.
fn fetch(
    executor: &Executor,
    source: &Source,
    root: PathBuf,
    depth: usize,
    progress: &Progress,
    cancel: &Cancel,
) -> Result<Unpacked> {
    let job = Job::script(include_str!("send.sh"), [&source.path], "/");
    let ((archive, stdout), (said, stderr)) = (io::pipe()?, io::pipe()?);
    let streams = Streams { stdin: None, stdout: stdout.into(), stderr: stderr.into() };
    let (ran, unpacked, complaints) = std::thread::scope(|scope| {
        let complaints = scope.spawn(|| relay_complaints(said, progress));
        let ran = scope.spawn(|| executor.machine().run(&job, streams, cancel));
        let unpacked = unpack(BufReader::with_capacity(256 * 1024, archive), root, depth, progress);
        (ran.join(), unpacked, complaints.join().unwrap_or_default())
    });
    let Ok(ran) = ran else { bail!("an internal error stopped it") };
    let status = ran?.status;
    let is_harmless =
        !complaints.is_empty() && complaints.iter().all(|it| it.ends_with(HARMLESS_COMPLAINT));
    if status == 0 || status == 1 && is_harmless || unpacked.is_err() && complaints.is_empty() {
        return unpacked;
    }
    bail!("{} cannot be read on the target, so nothing was copied", source.path.display())
}

/// Has what the target says shown at the end, as text, and returns it.
pub fn relay_complaints(mut said: impl Read, progress: &Progress) -> Vec<String> {
    let lines =
        BufReader::new((&mut said).take(LONGEST_COMPLAINTS)).split(b'\n').map_while(Result::ok);
    let lines: Vec<_> = lines.map(|line| String::from_utf8_lossy(&line).into_owned()).collect();
    let _ = io::copy(&mut said, &mut io::sink());
    for line in lines.iter().take(MOST_COMPLAINTS) {
        progress.note(line.trim_start_matches("reach: ").to_owned());
    }
    lines
}
