//! Taking back the agent's work beside a running app.

use reach_testkit::SHOP;

use crate::world::{Outcome, World};

/// Runs `script` while the shop is open. In it, `close_shop` prints how many orders were acknowledged.
fn beside_a_shop(world: &World, script: &str) -> Outcome {
    world
        .sh(&format!(
            "set -e; SHOP_CLOSES=/tmp/closing python3 {} > /tmp/orders & shop=$!
         close_shop() {{ touch /tmp/closing; wait $shop; tail -n 1 /tmp/orders; }}
         until [ -s /tmp/orders ]; do sleep 0.02; done
         {script}",
            world.save(SHOP.as_bytes())
        ))
        .succeeds()
}

const COUNT: &str =
    "sqlite3 app.db 'select count(*) from orders'; wc -l < app.log; ls uploads | wc -l";

#[track_caller]
fn has_every_order(ran: &Outcome) {
    let counts: Vec<_> = ran.stdout.lines().rev().take(4).collect();
    assert!(counts.len() == 4 && counts.iter().all(|count| *count == counts[0]), "{ran:?}");
}

#[test]
fn a_bare_rewind_takes_the_agents_work_and_leaves_the_apps() {
    for command in ["rewind", "rewind --force", "undo"] {
        let script = format!(
            "reach exec sh -c 'sed -i s/false/true/ config/settings.example.json; rm notes.txt; tail -n 1 app.log; sleep 0.6'
             reach exec sleep 0.3; reach exec sh -c 'python3 -c pass; sleep 0.3'
             reach rewind --dry-run; reach history; reach {command}; grep false config/settings.example.json; test -s notes.txt; close_shop; {COUNT}"
        );
        let ran = beside_a_shop(&World::new(), &script)
            .says("kept notes.txt")
            .says("not the agent's: app.db-wal, app.log, ");
        has_every_order(&ran);
        assert!(
            !ran.stdout.contains("(rewound)")
                && !ran.stdout.contains("receipt-")
                && !ran.stdout.contains("modified app"),
            "{ran:?}"
        );
    }
}

#[test]
fn what_a_script_removes_from_under_the_app_comes_back_whole() {
    for removal in
        ["rm app.db", "rm app.db app.db-wal app.db-shm app.log", "rm uploads/receipt-1.txt"]
    {
        let script = format!(
            "echo '{removal}; sleep 0.3' > /tmp/s; reach exec sh /tmp/s; reach undo; close_shop; {COUNT}"
        );
        has_every_order(&beside_a_shop(&World::new(), &script));
    }
}

#[test]
fn an_open_file_is_never_replaced() {
    let script = "sleep 0.3; reach exec sqlite3 -cmd '.timeout 5000' app.db 'delete from orders where number < 3'
        for command in rewind 'rewind --force' 'restore app.db --force' 'restore app.log --force'; do
          reach $command 2>/tmp/said && exit 9; cat /tmp/said >&2; grep -q \"in python3 (process $shop)\" /tmp/said; grep -q 'stop the process first' /tmp/said
        done
        close_shop >&2; reach rewind --force >&2; ls app.db*; sqlite3 app.db 'pragma integrity_check; select min(number) from orders'";
    assert_eq!(
        beside_a_shop(&World::new(), script).stdout.replace("app.db-wal\n", ""),
        "app.db\nok\n1\n"
    );
}

#[test]
fn a_file_that_keeps_changing_counts_as_open() {
    let world = World::new();
    let script = "(while :; do echo line >> cron.log; sleep 0.05; done) & sleep 0.2
        reach exec sh -c 'rm notes.txt; sleep 0.2'; reach rewind && test -s notes.txt || exit 9; reach restore cron.log --force";
    world
        .sh(script)
        .fails_with("cron.log is still being written")
        .says("not the agent's: cron.log");
}

#[test]
fn the_agents_own_server_counts_as_an_app() {
    let world = World::new();
    let start = "echo $n > conf; (while :; do echo up; sleep 0.05; done) > server.log 2>&1 &";
    let script = format!(
        "set -e; for n in 1 2; do export n; reach exec sh -c '{start}'; sleep 0.2; done; reach rewind; cat conf; reach rewind; test ! -e conf; test -s server.log"
    );
    world.sh(&script).succeeds().says("not the agent's: server.log").says("\n1\n");
}

#[test]
fn the_config_names_what_a_rewind_leaves_alone() {
    let world = World::new();
    world.read("printf '[defaults]\\nleave_alone = [\"notes/\", \"*.db\"]' > /state/config.toml; reach exec rm -r notes local.db .env");
    world.rewind().succeeds().says("Left alone");
    world.read("test -s .env && test ! -e notes && test ! -e local.db && reach restore notes && test -s notes/todo.md");
}

#[test]
fn what_may_be_somebody_elses_stays_and_its_restore_is_named() {
    let world = World::new();
    let format = world.script("echo formatted > README.md; rm notes.txt");
    world.read(&format!(
        "set -e; reach exec touch a; echo 1 > README.md; reach exec {format}; echo 2 > README.md"
    ));
    let said =
        world.rewind().succeeds().says("somebody else may have changed them: README.md").stdout;
    assert_eq!(world.read("cat README.md notes.txt"), "2\nkeep:notes-txt\n");
    world.read(&format!("{} --force && grep 1 README.md", said.split('`').nth(1).unwrap()));
}

#[test]
fn a_growing_log_evicts_none_of_the_agents_history() {
    let world = World::new();
    let script = "set -e; printf '[defaults]\\ntrash_budget = \"8 MiB\"' > /state/config.toml; head -c 900000 /dev/urandom | tee blob > /tmp/blob
        exec 3>> app.log; reach exec rm blob 3>&-
        for n in $(seq 14); do head -c 300000 /dev/urandom >&3; reach exec touch $n 3>&-; done; reach restore blob 3>&-; cmp blob /tmp/blob";
    world.sh(script).succeeds();
}

#[test]
fn a_bare_history_points_to_the_running_launch() {
    let world = World::new();
    world
        .sh("reach wrap -- sh -c 'cd ../other; reach history'")
        .says("a launch is running on this machine, in /world/home/project");
}
