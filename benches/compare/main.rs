//! Measures reach beside its baselines, in one run: `scripts/test bench [SECTION...]`.
//!
//! It prints a Markdown table, and exits 1 if a goal is missed.

mod agents;
mod checkpoints;
mod copy;
mod guard;
mod kimi;
mod reconnect;
mod secrets;
mod shell;

use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use reach_testkit::User;

const ROUND_TRIP: Duration = Duration::from_millis(50);

fn user() -> User {
    User::new(env!("CARGO_BIN_EXE_reach"))
}

#[derive(Default)]
struct Table {
    missed: usize,
}

impl Table {
    fn row(
        &mut self,
        measure: &str,
        reach: String,
        baseline: String,
        result: String,
        goal: &str,
        is_met: bool,
    ) {
        self.missed += usize::from(!is_met);
        println!(
            "| {measure} | {reach} | {baseline} | {result} | {goal}{} |",
            if is_met { "" } else { " (missed)" }
        );
    }

    fn limit(&mut self, measure: &str, reach: String, goal: &str, is_met: bool) {
        self.row(measure, reach, "–".into(), "–".into(), goal, is_met);
    }

    fn figure(&mut self, measure: &str, reach: String) {
        self.limit(measure, reach, "–", true);
    }

    fn ratio(&mut self, measure: &str, [reach, baseline]: [f64; 2], most: f64) {
        let ratio = reach / baseline;
        self.row(
            measure,
            ms(reach),
            ms(baseline),
            format!("{ratio:.2}×"),
            &format!("≤ {most}×"),
            ratio <= most,
        );
    }

    fn extra(&mut self, measure: &str, [reach, baseline]: [f64; 2], most: f64) {
        let extra = reach - baseline;
        self.row(
            measure,
            ms(reach),
            ms(baseline),
            format!("{extra:+.1} ms"),
            &format!("≤ +{most} ms"),
            extra <= most,
        );
    }

    /// `times` are at 50 ms and on loopback. Round trips are whole, so the quotient is rounded.
    fn round_trips(&mut self, measure: &str, [far, near]: [f64; 2], most: f64) {
        let trips = (far - near) / millis(ROUND_TRIP);
        self.row(
            measure,
            ms(far),
            ms(near),
            format!("{trips:.1} round trips"),
            &format!("≤ {most}"),
            trips.round() <= most,
        );
    }
}

fn millis(duration: Duration) -> f64 {
    duration.as_secs_f64() * 1000.0
}

fn ms(value: f64) -> String {
    if value.abs() < 100.0 { format!("{value:.1} ms") } else { format!("{value:.0} ms") }
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// Milliseconds from start to exit, for a command that must succeed.
fn time(command: &mut Command) -> f64 {
    let started = Instant::now();
    let status =
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).status().unwrap();
    let elapsed = started.elapsed();
    assert!(status.success(), "{command:?}: {status}");
    millis(elapsed)
}

/// The medians of two measurements that take turns, so that both meet the same noise.
fn in_turns(
    runs: usize,
    mut first: impl FnMut() -> f64,
    mut second: impl FnMut() -> f64,
) -> [f64; 2] {
    let (first, second) = (0..runs).map(|_| (first(), second())).unzip();
    [median(first), median(second)]
}

fn main() -> ExitCode {
    let wanted: Vec<_> = std::env::args().skip(1).filter(|arg| !arg.starts_with('-')).collect();
    let mut table = Table::default();
    for (name, section) in [
        ("shell", shell::measure as fn(&mut Table)),
        ("reconnect", reconnect::measure),
        ("copy", copy::measure),
        ("guard", guard::measure),
        ("secrets", secrets::measure),
        ("checkpoints", checkpoints::measure),
        ("memory", checkpoints::memory),
        ("kimi", kimi::measure),
        ("agents", agents::measure),
    ] {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!(
                "\n### {name}\n\n| Measure | reach | Baseline | Result | Goal |\n|---|---|---|---|---|"
            );
            section(&mut table);
        }
    }
    u8::from(table.missed > 0).into()
}
