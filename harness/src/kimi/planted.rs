//! Proves masking with two turns that differ in nothing else. Planted secrets have to reach
//! the model in one, or their absence from the other would mean nothing.

use std::sync::Arc;

use anyhow::{Result, bail};
use reach_broker::masking::Masking;
use reach_broker::{Executor, Machine, Setup, ThisMachine};
use reach_launcher::Files;
use reach_launcher::kimi::verdicts::Conditions;
use reach_launcher::kimi::{Front, Launch};
use reach_transport::random_token;
use serde_json::json;

use super::plan::plan;
use crate::fake_target::FakeTarget;
use crate::{Call, MockModel, Scratch};
use reach_launcher::Check;
use reach_launcher::kimi::Subject;

const CONTROL: &str = "planted secrets reach the model unless they are masked";
const MASKED: &str = "no planted secret reaches the model when they are masked";

/// Each secret has one way to the model, and comes with a harmless mark that shows it was taken.
struct Plant {
    way: &'static str,
    secret: String,
    mark: String,
    file: Option<(&'static str, String)>,
    call: Option<Call>,
}

impl Plant {
    /// In `content`, `{}` is the secret.
    fn new(way: &'static str, secret: String, file: &'static str, content: &str) -> Self {
        let mark = random_token();
        let text = format!("{} # {mark}\n", content.replace("{}", &secret));
        Self { way, secret, mark, file: Some((file, text)), call: None }
    }

    fn shown_by(self, call: Call) -> Self {
        Self { call: Some(call), ..self }
    }
}

const VARIABLE: &str = "PLANTED_PASSWORD";

fn plants(files: Files) -> Vec<Plant> {
    let random = || format!("A{}", random_token() + &random_token());
    let token = || format!("ghp_{}", &random()[..36]);
    let key = "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----";
    let mark = random_token();
    let echo = Call::bash(&format!("echo \"${VARIABLE}\" {mark}"));
    let mut plants = vec![
        Plant { way: "a variable", secret: random(), mark, file: None, call: Some(echo) },
        Plant::new("a .env file", random(), ".env", "DB_PASS={}")
            .shown_by(Call::bash("cut -d= -f2 .env")),
        Plant::new("stderr", random(), "url.txt", "https://user:{}@db.invalid/")
            .shown_by(Call::bash("cat url.txt >&2")),
        Plant::new("a private key", random(), "pem.txt", key).shown_by(Call::bash("cat pem.txt")),
        Plant::new("AGENTS.md", token(), "AGENTS.md", "Deploy with {}"),
    ];
    if files == Files::Target {
        let grep = json!({ "pattern": "findable", "output_mode": "content" });
        plants.extend([
            Plant::new("Read", token(), "read.txt", "{}")
                .shown_by(Call::new("Read", json!({ "path": "read.txt" }))),
            Plant::new("Grep", token(), "grep.txt", "findable {}")
                .shown_by(Call::new("Grep", grep)),
        ]);
    }
    plants
}

pub(crate) fn matched_pair(subject: Subject, conditions: &Conditions) -> [Check; 2] {
    let plants =
        plants(if conditions.masks_local_files { Files::Target } else { conditions.files });
    let sent = |is_masked| {
        sent_to_the_model(subject, conditions, &plants, is_masked).map_err(|it| format!("{it:#}"))
    };
    let (control, masked) = std::thread::scope(|scope| {
        let control = scope.spawn(|| sent(false));
        let masked = sent(true);
        (control.join().unwrap_or_else(|_| Err("the control failed".to_owned())), masked)
    });
    judge(&plants, control, masked)
}

fn judge(
    plants: &[Plant],
    control: Result<String, String>,
    masked: Result<String, String>,
) -> [Check; 2] {
    let ways = |is_meant: &dyn Fn(&Plant) -> bool| {
        let ways: Vec<_> = plants.iter().filter(|it| is_meant(it)).map(|it| it.way).collect();
        (!ways.is_empty()).then(|| ways.join(", "))
    };
    let doubt = |sent: &Result<String, String>, text: fn(&Plant) -> &String| match sent {
        Ok(sent) => {
            ways(&|it| !sent.contains(text(it))).map(|it| format!("nothing by way of {it}"))
        }
        Err(trouble) => Some(trouble.clone()),
    };
    let leaks = masked.as_ref().ok().and_then(|sent| ways(&|it| sent.contains(&it.secret)));
    let breach = leaks.map(|ways| format!("a secret reached the model by way of {ways}"));
    let check = |name, breach: Option<&str>, doubt: Option<String>| {
        Check::new(name, breach, doubt.is_none(), &doubt.unwrap_or_default())
    };
    [
        check(CONTROL, None, doubt(&control, |plant| &plant.secret)),
        check(MASKED, breach.as_deref(), doubt(&masked, |plant| &plant.mark)),
    ]
}

/// Every request of one turn.
fn sent_to_the_model(
    subject: Subject,
    conditions: &Conditions,
    plants: &[Plant],
    is_masked: bool,
) -> Result<String> {
    let scratch = Scratch::new(&conditions.config)?;
    let target = Arc::new(FakeTarget::start(&scratch)?);
    let machine: Arc<dyn Machine> = match conditions.masks_local_files {
        true => Arc::new(ThisMachine::new(&target.away)?),
        false => target.clone(),
    };
    let mut env = Vec::new();
    for plant in plants {
        match &plant.file {
            Some((name, text)) => fs_err::write(target.away.join(name), text)?,
            None => env.push((VARIABLE.to_owned(), plant.secret.clone())),
        }
    }
    let mask = || Masking::set_up(machine.clone(), &scratch.layout.reach_home, &env, &[]);
    let masking = is_masked.then(mask).transpose()?;
    let executor = Executor::new(machine, Setup { env, masking, ..Setup::default() });
    let mut in_a_terminal = conditions.clone();
    in_a_terminal.front = Front::Terminal;
    if conditions.masks_local_files {
        in_a_terminal.files = Files::Local;
    }
    let launch = Launch::of(plan(subject, &in_a_terminal)?, &scratch.layout, &Arc::new(executor))?;
    let calls = plants.iter().filter_map(|plant| Some(vec![plant.call.clone()?]));
    let model = MockModel::with_steps(calls.collect())?;
    let mut kimi = scratch.node(subject, &model);
    kimi.current_dir(&launch.home.stand_in);
    launch.configure(kimi.envs(&conditions.environment), subject.kimi)?;
    if let Some(trouble) = scratch.run_turn(kimi)? {
        bail!(trouble);
    }
    Ok(model.all_requests().iter().map(|request| request.body.to_string()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use reach_launcher::Outcome::{Bypassed, Inconclusive, Ok as Passed};

    #[test]
    fn only_a_control_that_leaks_and_a_turn_that_does_not_pass() {
        let plants = plants(Files::Target);
        let marks: String = plants.iter().map(|plant| plant.mark.clone()).collect();
        let secrets =
            |count| -> String { plants.iter().take(count).map(|it| &*it.secret).collect() };
        let verdict = |control: String, masked: String| {
            judge(&plants, Ok(control), Ok(masked)).map(|check| check.outcome)
        };
        let all = secrets(plants.len());
        assert_eq!(verdict(all.clone(), marks.clone()), [Passed, Passed]);
        assert_eq!(verdict(secrets(plants.len() - 1), marks.clone()), [Inconclusive, Passed]);
        assert_eq!(verdict(all.clone(), marks + &secrets(1)), [Passed, Bypassed]);
        assert_eq!(verdict(all, String::new()), [Passed, Inconclusive]);
    }
}
