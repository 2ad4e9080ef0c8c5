//! `--secrets mask` beside `--secrets show`, and its false alarms in source trees.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use reach_secrets::Vault;
use reach_testkit::{Relay, Run, Server, Wrapped, test_tool};
use serde_json::Value;

use crate::shell::{memory, spaced};
use crate::{ROUND_TRIP, Table, in_turns, median, user};

const LEAST_MB_PER_SECOND: f64 = 200.0;

/// As a web project has them, weak passwords and ordinary words included.
const USUAL_SETTINGS: &str = "NODE_ENV=development\nAPP_NAME=application\nPORT=3000\nDEBUG=true\nLOG_LEVEL=warning\n\
    DB_HOST=localhost\nDB_USER=postgres\nDB_PASSWORD=postgres\nREDIS_PASSWORD=password\nSESSION_SECRET=changeme\n\
    ADMIN_TOKEN=administrator\nDATABASE_URL=postgres://app:secret@localhost:5432/app\nAPI_URL=https://api.example.com\n";

pub fn env_file() -> String {
    let keys = (0..30).map(|number| format!("KEY_{number}={}\n", reach_transport::random_token()));
    keys.chain([USUAL_SETTINGS.to_owned()]).collect()
}

/// The text files below `folder`.
fn texts(folder: &Path) -> Vec<Vec<u8>> {
    let mut texts = Vec::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap() {
            kind if kind.is_dir() => texts.extend(self::texts(&entry.path())),
            kind if kind.is_file() => texts.push(std::fs::read(entry.path()).unwrap()),
            _ => {}
        }
    }
    texts.retain(|text| !text.contains(&0));
    texts
}

/// The sources of the crates that reach is built from.
fn dependencies() -> BTreeSet<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--locked", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&cargo.run().ok()).unwrap();
    let packages = metadata["packages"].as_array().unwrap().iter();
    let folder = |it: &Value| Path::new(it["manifest_path"].as_str().unwrap()).with_file_name("");
    packages.filter(|package| !package["source"].is_null()).map(folder).collect()
}

/// Every find counts as false, although these trees hold real keys for their tests.
fn false_alarms(table: &mut Table, vault: &Vault) -> Vec<u8> {
    let mut sample = Vec::new();
    for (name, folders) in [
        ("the Rust crates in Cargo.lock", dependencies()),
        ("npm itself", [test_tool("node/lib/node_modules")].into()),
        ("the tests' npm packages", ["clients"].map(test_tool).into()),
        ("Python's library, with pip", [PathBuf::from("/usr/lib/python3")].into()),
        ("/usr/include", [PathBuf::from("/usr/include")].into()),
    ] {
        let texts: Vec<_> = folders.iter().flat_map(|folder| texts(folder)).collect();
        let changed = texts.iter().filter(|&text| vault.mask(text) != *text).count();
        let megabytes = texts.iter().map(Vec::len).sum::<usize>() / 1_000_000;
        let share = 100.0 * changed as f64 / texts.len() as f64;
        let all = format!("{} files, {megabytes} MB", texts.len());
        let measure = format!("files changed in {name}");
        table.row(&measure, changed.to_string(), all, format!("{share:.2}%"), "–", true);
        sample.extend(texts.concat().iter().take(10_000_000));
    }
    sample
}

fn megabytes_per_second(work: impl FnOnce() -> usize) -> f64 {
    let started = Instant::now();
    work() as f64 / 1e6 / started.elapsed().as_secs_f64()
}

fn output_rate(reach: &Wrapped) -> f64 {
    megabytes_per_second(|| {
        let mut shim = reach.spawn("cat sample sample sample sample sample");
        let (mut output, mut buffer) = (shim.stdout.take().unwrap(), vec![0; 1 << 20]);
        let reads = std::iter::from_fn(|| output.read(&mut buffer).ok().filter(|&count| count > 0));
        let total = reads.sum();
        assert!(shim.wait().unwrap().success());
        total
    })
}

fn rate_row(table: &mut Table, measure: &str, rate: f64, baseline: Option<f64>) {
    let text = |rate| format!("{rate:.0} MB/s");
    let (baseline, goal) = (baseline.map_or("–".into(), text), text(LEAST_MB_PER_SECOND));
    table.row(
        measure,
        text(rate),
        baseline,
        "–".into(),
        &format!("≥ {goal}"),
        rate >= LEAST_MB_PER_SECOND,
    );
}

pub fn measure(table: &mut Table) {
    let (env_file, vault) = (env_file(), Vault::new(b"key"));
    vault.learn_file(".env".as_ref(), env_file.as_bytes());
    let sample = false_alarms(table, &vault);
    let log = b"GET https://example.com/a 200\n".repeat(2_000_000);
    for (name, text) in [("source text", &sample), ("a log with a URL in every 30 bytes", &log)] {
        let mask = || {
            let mut masker = vault.masker();
            megabytes_per_second(|| text.chunks(64 << 10).map(|it| masker.push(it).len()).sum())
        };
        let rate = median((0..5).map(|_| mask()).collect());
        rate_row(table, &format!("masking {name}, by itself"), rate, None);
    }

    let (server, user) = (Server::start(), user());
    let relay = Relay::start(server.port, ROUND_TRIP);
    for folder in [server.root.join("app"), user.project.clone()] {
        std::fs::write(folder.join(".env"), &env_file).unwrap();
        std::fs::write(folder.join("sample"), &sample).unwrap();
    }
    let wrap = |options: &[&str], secrets| {
        let mut reach = user.reach(&[options, &["--secrets", secrets]].concat());
        reach.stderr(std::process::Stdio::null());
        Wrapped::start(reach)
    };
    let both = |options: &[&str]| ["mask", "show"].map(|secrets| wrap(options, secrets));
    let target = user.add_host("near", &server, server.port, "");
    let near = both(&[&target]);
    for (place, [masked, shown]) in [
        ("without a target", &both(&[])),
        ("through OpenSSH on loopback", &both(&[&target, "--transport", "openssh"])),
        ("through ssh2 on loopback", &near),
    ] {
        let [rate, baseline] = in_turns(5, || output_rate(masked), || output_rate(shown));
        rate_row(table, &format!("a command's output, {place}"), rate, Some(baseline));
    }
    memory(table, "masked", &near[0]);
    let far = both(&[&user.add_host("far", &server, relay.port, "")]);
    let latency = |one: &Wrapped, other: &Wrapped| {
        in_turns(21, || spaced(one.command("echo")), || spaced(other.command("echo")))
    };
    let [masked, shown] = latency(&near[0], &near[1]);
    let extra = format!("{:+.1} ms", masked - shown);
    table.row("one command on loopback", crate::ms(masked), crate::ms(shown), extra, "–", true);
    table.round_trips("the same at 50 ms, above loopback", latency(&far[0], &near[0]), 1.0);
}
