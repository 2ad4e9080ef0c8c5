use std::io::{Read, Seek};
use std::os::fd::OwnedFd;

use super::*;

struct Inert;

impl Handle for Inert {
    fn abort(&self) {}
}

fn file(end: impl Into<OwnedFd>) -> File {
    File::from(end.into())
}

/// Relays a job to a far side that writes `answers` and closes, having read the line or not.
fn relay_to(answers: [&[u8]; 2], reads_the_line: bool, stdout: &File, cancel: &Cancel) -> Ending {
    let (far_input, stdin) = io::pipe().unwrap();
    let _still_open = reads_the_line.then_some(far_input);
    let [near_stdout, near_stderr] = answers.map(|answer| {
        let (reader, mut writer) = io::pipe().unwrap();
        writer.write_all(answer).unwrap();
        file(reader)
    });
    let channel = Channel {
        stdin: file(stdin),
        stdout: near_stdout,
        stderr: near_stderr,
        handle: Arc::new(Inert),
    };
    let stderr = tempfile::tempfile().unwrap();
    let ends = Ends {
        role: Role::Starts,
        input: None,
        cancel,
        pings: false,
        doubts_stderr: false,
        on_sent: &|_| (),
    };
    let mut delivery = Delivery::new("TOKEN", [stdout, &stderr]);
    relay(channel, "TOKEN", b"a line\n".to_vec(), &ends, &mut delivery).ending
}

const COMPLETE: [&[u8]; 2] = [b"hello\xfejTOKENgREPORT\n\xfejTOKENx7\nlate", b"\xfejTOKENx7\n"];

fn ending(answers: [&[u8]; 2], stdout: &File) -> Ending {
    relay_to(answers, true, stdout, &Cancel::default())
}

#[test]
fn output_ends_at_the_trailer_which_carries_status_and_report() {
    let mut stdout = tempfile::tempfile().unwrap();
    let Ending::Finished(finished) = ending(COMPLETE, &stdout) else { panic!("not finished") };
    assert_eq!((finished.status, &finished.report[..]), (7, &b"REPORT"[..]));
    let mut output = String::new();
    stdout.rewind().unwrap();
    stdout.read_to_string(&mut output).unwrap();
    assert_eq!(output, "hello");
}

#[test]
fn a_channel_that_closes_early_may_have_run_the_job_only_if_it_had_the_line() {
    let stdout = tempfile::tempfile().unwrap();
    assert_eq!(ending([b"partial", b""], &stdout).name(), "cut");
    // A child that another test is starting holds every pipe for a moment.
    let unsent = |_| relay_to([b"", b""], false, &stdout, &Cancel::default()).name() == "unsent";
    assert!((0..20).any(unsent));
}

#[test]
fn a_cancel_outranks_the_status() {
    let cancel = Cancel::default();
    cancel.cancel();
    let ending = relay_to(COMPLETE, true, &tempfile::tempfile().unwrap(), &cancel);
    assert_eq!(ending.name(), "cancelled");
}

#[test]
fn a_reader_that_left_differs_from_a_full_disk() {
    let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    assert_eq!(ending(COMPLETE, &file(socket)).name(), "unread");
    assert_eq!(ending(COMPLETE, &File::create("/dev/full").unwrap()).name(), "unwritable");
}
