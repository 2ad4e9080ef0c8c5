//! What `doctor` finds on the target.

use reach_broker::boundary::REQUIREMENT;
use reach_broker::{Executor, Machine};

use super::finding::{Finding, Status};
use crate::comforts;
use crate::config::Settings;
use crate::place::{Place, Stay};

pub(super) fn findings(place: &Place) -> Vec<Finding> {
    let open = match place.open(Stay::OneCommand) {
        Ok(open) => open,
        Err(error) => return vec![Finding::failed("target", &error)],
    };
    let (facts, route) = (&open.executor.info().facts, &open.executor.info().route);
    let machine = format!(
        "{}: {} ({} {}), commands run in {}",
        place.describe(),
        facts.hostname,
        facts.os,
        facts.arch,
        facts.shell_name()
    );
    // A session knows these facts even when its link no longer carries anything.
    let answered = open
        .executor
        .machine()
        .capture(&reach_transport::Job::script("", [""; 0], &facts.workspace), None);
    let answered = answered.map_err(anyhow::Error::from).and_then(|answer| {
        anyhow::ensure!(
            answer.finished.status == 0,
            "{}",
            reach_base::text::last_line(&answer.stderr)
        );
        Ok(machine)
    });
    let mut findings = vec![
        Finding::from("target", answered),
        Finding::new(
            "transport",
            Status::Pass,
            format!("{}, because {}", route.backend, route.reason),
        ),
    ];
    if facts.login_timed_out {
        let finding = Finding::new(
            "login",
            Status::Warn,
            "the shell's start-up files did not finish within 5 s",
        );
        findings.push(finding.with_fix("make the target's .profile and .bashrc skip slow or interactive steps without a terminal"));
    }
    findings.extend(beside_commands(open.executor.machine(), &place.settings));
    findings.extend(
        open.executor
            .gaps_at_launch()
            .iter()
            .map(|gap| Finding::new("checkpoints", Status::Warn, gap)),
    );
    findings.extend(place.settings.confinement().map(|_| boundary(&open.executor)));
    if !place.settings.guard_is_on() {
        findings.push(
            Finding::new("guard", Status::Warn, "it is off, so changes cannot be undone")
                .with_fix("use --guard on"),
        );
    }
    findings
}

fn boundary(executor: &Executor) -> Finding {
    match executor.require_boundary() {
        Err(error) => Finding::failed("boundary", &error),
        Ok(None) => {
            Finding::new("boundary", Status::Warn, executor.take_boundary_remarks().join("; "))
                .with_fix(REQUIREMENT)
        }
        Ok(Some(boundary)) => {
            let held = format!("the kernel stopped a trial write ({})", boundary.method());
            Finding::new(
                "boundary",
                Status::Pass,
                [vec![held], boundary.weaknesses()].concat().join("; "),
            )
        }
    }
}

/// The ssh settings that are ignored, also those that are silenced at launch, and the ports.
fn beside_commands(machine: &dyn Machine, settings: &Settings) -> Vec<Finding> {
    let facts = &machine.info().facts;
    let ignored = comforts::ignored(facts, settings).into_iter().map(|entry| {
        Finding::new("ssh config", Status::Warn, comforts::describe(&entry)).with_fix(entry.instead)
    });
    let shortfalls = facts.shortfalls.iter().map(|shortfall| {
        Finding::new("login", Status::Warn, &shortfall.problem).with_fix(&shortfall.fix)
    });
    let open = machine.ports();
    let ports = comforts::standing_ports(machine, settings).into_iter().map(|forward| {
        match open.contains(&forward) {
            true => Finding::new("port", Status::Pass, forward.to_string()),
            false => Finding::new(
                "port",
                Status::NotRun,
                format!("{forward}, but only while kimi, exec, wrap, shell or a session runs"),
            ),
        }
    });
    ignored.chain(shortfalls).chain(ports).collect()
}
