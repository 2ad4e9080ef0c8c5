//! The cases in `leaks/`. A case's `setup` plants `$WORD` and `$TOKEN`, and its `command` runs with
//! masking on. No secret may be in the output, and every text in `shown` must be. `hidden`, if given,
//! prints the secrets.

use std::path::Path;

use libtest_mimic::Trial;
use reach_testkit::Run;
use reach_transport::random_token;
use serde::Deserialize;

const SCRIPT: &str = r#"cp -a /opt/kit/world/. /world && cd /world/home/project && (eval "$1") >&2 || exit 1
    eval "$3"; printf '<end of part>'
    unset WORD TOKEN
    bash -c "$2" 2>&1; printf '<end of part>'
    reach --secrets mask wrap -- sh -c 'exec "$KIMI_SHELL_PATH" -c "$0"' "$2" 2>&1"#;

#[derive(Deserialize)]
struct Case {
    setup: String,
    command: String,
    shown: Vec<String>,
    hidden: Option<String>,
}

impl Case {
    fn check(&self) {
        let token = format!("Zq{}", &(random_token() + &random_token())[..38]);
        let planted = [("WORD", "Plum4821tree"), ("TOKEN", &token)];
        let used = planted.iter().filter(|(name, _)| self.setup.contains(&format!("${name}")));
        let echoes: String = used.map(|(_, value)| format!("echo {value};")).collect();
        let mut jail = crate::jail();
        jail.arg("env").args(planted.map(|(name, value)| format!("{name}={value}")));
        jail.args(["bash", "-c", SCRIPT, "bash", &self.setup, &self.command]);
        let output = jail.arg(self.hidden.as_ref().unwrap_or(&echoes)).run().ok();
        let [secrets, plain, masked] = output.split("<end of part>").collect::<Vec<_>>()[..] else {
            panic!("{output}");
        };
        for secret in secrets.split_whitespace() {
            assert!(plain.contains(secret) && !masked.contains(secret), "{plain}\n{masked}");
        }
        assert!(self.shown.iter().all(|text| masked.contains(text)), "{masked}");
    }
}

pub fn from_file(path: &Path) -> Vec<Trial> {
    let set = path.file_stem().unwrap().to_string_lossy();
    let trial = |(index, line): (usize, &str)| {
        let case: Case = serde_json::from_str(line).unwrap();
        Trial::test(format!("{set}::{:03}", index + 1), move || {
            case.check();
            Ok(())
        })
    };
    std::fs::read_to_string(path).unwrap().lines().enumerate().map(trial).collect()
}
