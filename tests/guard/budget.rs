//! The trash and the checkpoints never fill a disk, and a full disk does not lock the agent in.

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
fn the_oldest_contents_go_first_and_the_newest_turn_keeps_its_start() {
    for world in [World::new(), World::without_git()] {
        let script = "echo mine > notes; agent 'rm notes' 2>/dev/null
            for n in $(seq 13); do agent 'head -c 3000000 /dev/urandom > data' 2>/dev/null; cp data /tmp/$n; sleep 0.3; done
            reach trash list; du -sm /small | cut -f1; reach undo >/dev/null; cmp data /tmp/12; reach rewind >/dev/null; test -s notes";
        let stdout = on_a_disk_of(100, world, script).says("of its budget of 10M").stdout;
        let used: u32 = stdout.lines().last().unwrap().parse().unwrap();
        assert!(used <= 3 + 10 + 3 && stdout.matches("kept").count() < 5, "{stdout}");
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
    world.read("ls ~/.local/state/reach/*/world/home/project/.reach-store/held/*.tgz");
    world.reach(&format!("rewind {turn}")).succeeds();
    world.assert_state(&before, "");
}

#[test]
fn entries_expire_by_the_most_generous_operators_setting() {
    let world = World::new();
    let as_operator = |name: &str, days: u32, line: &str| {
        let store = "~/.local/state/reach/*/world/home/project/.reach-store";
        world.read(&format!(
            "export REACH_HOME=/state/{name}; mkdir -p $REACH_HOME; printf '[defaults]\\ntrash_expiry_days = {days}' > $REACH_HOME/config.toml
             for file in {store}/tidied; do [ ! -e $file ] || echo 20200101 > $file; done; reach exec {line}; reach trash list"
        ))
    };
    let age = |name: &str, days: u32| {
        world.read(&format!(
            "sed -i \"/^E.*{name}/s/^E\x1f[0-9]*/E\x1f$(date -d '{days} days ago' +%s)/\" ~/.local/state/reach/*/world/home/project/.reach-store/journal"
        ))
    };
    as_operator("one", 40, "rm .env");
    as_operator("one", 40, "rm notes.txt");
    age("rm .env", 31);
    age("rm notes.txt", 29);
    assert!(as_operator("other", 1, "rm local.db").contains("rm .env"));
    let left = as_operator("one", 30, "rm README.md");
    assert!(!left.contains("rm .env") && left.contains("rm notes.txt"), "{left}");
    world.read("reach restore notes.txt && test -s notes.txt");
}

#[test]
fn a_full_disk_still_lets_temp_files_and_output_go() {
    let script = "mkdir node_modules; touch node_modules/.package-lock.json; echo node_modules > .gitignore; head -c 9000 /dev/zero | tee node_modules/a $TMPDIR/junk > data
        agent 'touch first'; fill() { cat /dev/zero >> /small/filler 2>/dev/null || true; }
        head -c 200000 /dev/urandom > data; fill; ! agent 'echo > data' || exit 9; fill; ! agent make || exit 9; wc -c < data
        fill; agent 'rm $TMPDIR/junk'; fill; agent 'rm -rf node_modules'; ls; ls $TMPDIR | grep -v reach || true";
    let ran = on_a_disk_of(8, World::new(), script);
    assert_eq!(ran.stdout, "200000\ndata\nfirst\n");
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
