use reach_testkit::{Run, User};
use serde_json::Value;

use crate::user;

fn doctor(user: &User, flags: &[&str]) -> Value {
    let ran = user.run(&[&["doctor", "kimi", "--json"], flags].concat());
    assert_eq!(ran.status, i32::from(ran.stdout.contains("\"FAIL\"")), "{ran:?}");
    assert!(!ran.stdout.contains("sk-secret"));
    serde_json::from_str(&ran.stdout).unwrap()
}

#[test]
fn the_probe_finds_what_kimi_would_accept_and_ignore() {
    let user = user();
    assert_eq!(doctor(&user, &[])["local_probe"]["status"], "NOT_RUN");
    assert_eq!(doctor(&user, &["--probe"])["local_probe"]["status"], "FAIL");
    user.run(&["guard", "install", "kimi"]).ok();
    let report = doctor(&user, &["--probe"]);
    assert_eq!(
        (&report["local_probe"]["status"], &report["host_interception"]["status"]),
        (&"PASS".into(), &"UNVERIFIED".into()),
        "{report:#}"
    );
    let mut bad_dialect = user.reach(&["doctor", "--probe"]);
    assert!(
        bad_dialect
            .env("AGENT_GUARD_DIALECT", "cmd")
            .run()
            .stdout
            .contains("AGENT_GUARD_DIALECT is \"cmd\"")
    );

    let good = user.read(".kimi-code/config.toml");
    for (from, to, finding) in [
        ("^Bash$", "(Bash", "is invalid"),
        ("^Bash$", "^Shell$", "does not match Bash"),
        ("matcher", "matches", "unknown key"),
        (" || exit 2", "", "exit status: 127"),
    ] {
        user.write(".kimi-code/config.toml", &good.replace(from, to));
        let probe = &doctor(&user, &["--probe"])["local_probe"];
        assert!(probe["status"] == "FAIL" && probe.to_string().contains(finding), "{probe:#}");
    }
}

#[test]
fn interception_is_verified_only_by_a_real_kimi_and_until_something_drifts() {
    let user = user().with_unverified_kimi("2.1.0");
    let interception = |flags: &[&str]| doctor(&user, flags)["host_interception"].to_string();
    assert!(interception(&["--live-sentinel"]).contains("through the shim"));
    user.write(".kimi-code/config.toml", "[providers.a]\ntype = 'openai'\napi_key = 'sk-secret'\n");
    user.run(&["guard", "install", "kimi"]).ok();
    assert!(interception(&["--live-sentinel"]).contains("through the hook"));
    let report = doctor(&user, &["--check-drift"]);
    assert_eq!(
        (&report["host_interception"]["status"], &report["drift"]["status"]),
        (&"VERIFIED".into(), &"PASS".into())
    );

    user.write(
        ".kimi-code/config.toml",
        &user.read(".kimi-code/config.toml").replace("^Bash$", "^Shell$"),
    );
    let report = doctor(&user, &["--check-drift"]);
    let statuses: Vec<_> = report["drift"]["findings"]
        .as_array()
        .unwrap()
        .iter()
        .map(|finding| &finding["status"])
        .collect();
    assert_eq!(statuses, ["PASS", "PASS", "FAIL"]);
    assert_eq!(report["host_interception"]["status"], "UNVERIFIED");
    assert!(interception(&["--live-sentinel"]).contains("should have refused"));
}
