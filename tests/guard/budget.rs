//! The trash and the checkpoints never fill a disk, and a full disk does not lock the agent in.

use reach_guard::history::Request;

use crate::allowing::launch;
use crate::world::World;

/// One script, on a file system of that many megabytes for the home, the workspace and the temp folder.
fn on_a_disk_of(megabytes: u64, mut world: World, script: &str) -> crate::world::Outcome {
    let size = (megabytes << 20).to_string();
    world.mounts.extend(["--size", &size, "--tmpfs", "/small"].map(String::from));
    let set_up = "mkdir -p /small/project /small/tmp; export HOME=/small TMPDIR=/small/tmp; cd /small/project; git init -q 2>/dev/null";
    world.sh(&format!("{set_up}\n{}", launch(script))).succeeds()
}

#[test]
fn the_oldest_entries_go_first_and_the_newest_stays() {
    for world in [World::new(), World::without_git()] {
        let script = "for n in $(seq 13); do agent 'head -c 3000000 /dev/urandom > app.log' 2>/dev/null; cp app.log /tmp/$n; done
            reach trash list; du -sm /small | cut -f1; reach undo >/dev/null; cmp app.log /tmp/12";
        let stdout = on_a_disk_of(100, world, script).says("of their budget of 10M").stdout;
        let used: u32 = stdout.lines().last().unwrap().parse().unwrap();
        assert!(used <= 3 + 10 + 3 && stdout.matches("kept").count() < 4, "{stdout}");
    }
}

#[test]
fn the_budget_has_a_config_key() {
    let world = World::new();
    world.read("printf '[defaults]\\ntrash_budget = \"3 MiB\"' > /state/config.toml");
    world.read(
        "for n in $(seq 8); do reach exec sh -c 'head -c 900000 /dev/urandom > data.bin'; done",
    );
    let list = world.sh("reach trash list").says("budget of 3.0M").stdout;
    assert!((1..=3).contains(&list.matches("kept").count()), "{list}");
    world.read("reach undo");
}

#[test]
fn small_edits_are_packed_and_still_come_back() {
    let mut world = World::new();
    world.read("mkdir many; for n in $(seq 300); do echo $n > many/$n; done");
    let (before, turn) = (world.state(), world.begin_turn());
    for line in [
        "sed -i s/$/a/ many/*",
        "git add -A; git commit -qm a; git gc -q --prune=now",
        "sed -i s/$/b/ many/*",
    ] {
        world.run(line).succeeds();
    }
    world.read("ls ~/.local/state/reach/*/world/home/project/.reach-store/git/objects/pack/*.pack");
    world.rewind_to(Some(&turn), reach_guard::history::OnConflict::ChangeNothing).succeeds();
    world.assert_state(&before, "");
}

#[test]
fn entries_expire() {
    let mut world = World::new();
    let [old, young] = ["git branch -D experiment", "rm .env"]
        .map(|line| world.run(line).report().transaction.unwrap());
    let age = |id, days| {
        let store = "cd ~/.local/state/reach/*/world/home/project/.reach-store";
        format!(
            "{store}; sed -i \"s/{id}\x1f[0-9]*\x1fX*/{id}\x1f$(date -d '{days} days ago' +%s)\x1f/\" journal; sed -i 's/^[0-9]*/20200101/' use"
        )
    };
    world.read(&age(&old, 31));
    world.policy.expiry_days = 0;
    assert!(world.ask(Request::List).stdout.contains(&old));
    world.read(&age(&young, 29));
    world.policy.expiry_days = 30;
    world.run("rm local.db").succeeds();
    let left = world.ask(Request::List).stdout;
    assert!(!left.contains(&old) && left.contains(&young), "{left}");
    world.undo().succeeds();
    world.undo().succeeds();
}

#[test]
fn a_full_disk_still_lets_temp_files_and_output_go() {
    let script = "mkdir node_modules; echo node_modules > .gitignore; head -c 9000 /dev/zero | tee node_modules/a $TMPDIR/junk > data
        agent 'touch first'; fill() { cat /dev/zero >> /small/filler 2>/dev/null || true; }
        fill; ! agent 'echo > data' || exit 9; ! agent make || exit 9; wc -c < data
        fill; agent 'rm $TMPDIR/junk'; fill; agent 'rm -rf node_modules'; ls; ls $TMPDIR | grep -v reach || true";
    let ran = on_a_disk_of(8, World::new(), script);
    assert_eq!(ran.stdout, "9000\ndata\nfirst\n");
    assert_eq!(ran.stderr.matches("the disk is full").count(), 2, "{ran:?}");
}

#[test]
fn a_write_that_runs_out_of_space_leaves_the_old_file_whole() {
    let world = World::new();
    let scripts = [
        include_str!("../../files/src/remote/common.sh"),
        include_str!("../../files/src/remote/write.sh"),
        "write_file \"$1\" \"$PWD/$2\" 3000000 '' '' ''",
    ];
    let write = world.save(scripts.concat().as_bytes());
    // The file with two names is written in place, from a staged copy that does fit.
    let script = format!(
        "echo old | tee alone > linked; ln linked twin
         for how in 'replace alone' 'replace linked' 'append linked'; do
           ! head -c 3000000 /dev/zero | TMPDIR=/tmp sh {write} token gnu $how || exit 9
         done
         cat alone twin; ls -A | grep -v git"
    );
    let ran = on_a_disk_of(2, world, &script);
    assert_eq!(ran.stdout, "old\nold\nalone\nlinked\ntwin\n");
    assert_eq!(ran.stderr.matches("No space left").count(), 3, "{ran:?}");
}
