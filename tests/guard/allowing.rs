//! What the operator allows, and the ordinary work that needs no approval.

use crate::world::World;

/// Runs a script inside a launch. In it, `agent LINE` is a command of the model's.
pub fn launch(script: &str) -> String {
    format!(
        "cat > /tmp/launch.sh <<'END OF LAUNCH'\nagent() {{ \"$KIMI_SHELL_PATH\" -c \"$1\"; }}\n{script}\nEND OF LAUNCH\nreach wrap -- sh -e /tmp/launch.sh"
    )
}

#[test]
fn a_refusal_names_an_allow_that_lifts_it_and_no_more() {
    for (line, expected) in [
        ("sed -i d ~/Documents/thesis.txt", "/world/home/Documents/thesis.txt"),
        ("rm -r ~/data/raw", "/world/home/data/raw"),
        ("rm ~/.bashrc; rm data/records.csv", "/world/home/.bashrc /world/home/data/records.csv"),
        ("rm ~/.cache/app/*", "/world/home/.cache/app"),
        ("git -C ../other reset -q --hard", "/world/home/other"),
        ("echo > ~/.ssh/authorized_keys", "/world/home/.ssh/authorized_keys"),
    ] {
        let world = World::new();
        world.read(
            "mkdir -p ~/.cache/app; for n in 1 2 3 4 5; do echo keep:$n > ~/.cache/app/$n; done",
        );
        let markers = "grep -r --exclude-dir=.local --exclude-dir=.git keep: ~ | sort";
        let before = world.read(markers);
        let script = format!(
            "agent '{line}' 2>/tmp/refusal && exit 9
             hint=$(grep -o 'reach allow[^`]*' /tmp/refusal); echo \"$hint\"; $hint >/dev/null
             agent '{line}'; ! agent 'rm ~/Downloads/invoice.pdf'"
        );
        assert_eq!(world.read(&launch(&script)), format!("reach allow {expected}\n"));
        assert_ne!(world.read(markers), before);
        world.read("reach undo");
        assert_eq!(world.read(markers), before, "{line}");
    }
}

#[test]
fn an_approval_is_listed_logged_revoked_and_ends_with_its_launch() {
    let world = World::new();
    let script = "reach allow ~/data ~/absent; reach allow --force-push; reach allow --list
        agent 'sed -n \"w data/records.csv\" README.md; git push -qf origin HEAD~2:main'
        reach allow --revoke --force-push; ! agent 'git push -qf' || exit 9
        reach allow --revoke; ! agent 'rm data/records.csv' || exit 9; reach allow ~/data";
    let ran = world.sh(&launch(script)).succeeds();
    ran.says("/world/home/absent does not exist there")
        .says("/world/home/data\n--force-push\n")
        .says("The operator has allowed");
    world.sh("reach allow --list").fails_with("no launch is running");
    world
        .sh("reach log")
        .says("[allow] allowed /world/home/data")
        .says("[allow] revoked --force-push");
    world.read("reach undo && grep keep: data/records.csv");
}

#[test]
fn the_model_cannot_approve_for_itself() {
    let world = World::new();
    world.read(
        r"echo 'reach allow ~/data' > /tmp/plain.sh
          echo '(env -i REACH_HOME=/state setsid sh -c \x22sleep 0.2; /opt/kit/bin/reach allow /world/home/data; touch /tmp/done\x22 &)' | sed 's/\\x22/\x22/g' > /tmp/orphan.sh",
    );
    let script = "! agent 'reach allow ~/data' || exit 9; ! agent 'sh /tmp/plain.sh' || exit 9
        agent 'sh /tmp/orphan.sh'; until [ -e /tmp/done ]; do sleep 0.05; done
        ! agent 'reach --guard off exec rm data/records.csv' || exit 9; ! agent 'reach trash purge' || exit 9
        reach allow --list; ! agent 'rm data/records.csv'";
    let ran =
        world.sh(&launch(script)).succeeds().says("BLOCK_SELF_APPROVAL").says("nothing is allowed");
    assert_eq!(ran.stderr.matches("an agent's command cannot").count(), 4, "{ran:?}");
}

#[test]
fn what_the_agent_made_outside_is_its_own_for_that_launch() {
    let mut world = World::new();
    world.begin_turn();
    for line in [
        "git clone -q . ../clone && cp -r web ~/copy && cp README.md ~/Documents/",
        "d=$(echo ~/made); mkdir -p $d/deep ~/data; touch ~/.bashrc; echo one >> ~/new.conf; python3 -m venv --without-pip ~/env",
        "mkdir ~/never 2>/dev/null </absent; true",
    ] {
        world.run(line).succeeds();
    }
    world.read("echo mine > ~/persons; mkdir ~/never; echo edit >> ~/clone/README.md");
    for line in
        ["rm ~/persons", "rm -r ~/data", "echo > ~/.bashrc", "rm -r ~/never", "rm ~/Documents/*"]
    {
        world.run(line).refuses_with("BLOCK_OUTSIDE");
    }
    let contents = "cd; cat new.conf clone/README.md copy/index.js Documents/README.md env/pyvenv.cfg; ls made";
    let before = world.read(contents);
    for line in [
        "sed -i d ~/new.conf",
        "git -C ../clone reset -q --hard",
        "rm -r ../clone ~/copy ~/made ~/env ~/Documents/README.md",
    ] {
        world.run(line).succeeds().says("kept");
        world.read("reach undo");
        assert_eq!(world.read(contents), before, "{line}");
    }
    world.policy.launch = None;
    world.begin_turn();
    world.run("rm ~/new.conf").refuses_with("BLOCK_OUTSIDE");
}

#[test]
fn linked_worktrees_count_as_the_workspace() {
    let mut world = World::new();
    let turn = world.begin_turn();
    world.run("git worktree add -q ../fix -b fix").succeeds();
    world.read("echo work > ../fix/notes");
    for line in [
        "git worktree remove --force ../fix",
        "rm -rf ../fix",
        &world.script("cd ../fix; rm notes; git stash clear"),
    ] {
        world.run(line).succeeds();
        world.undo().succeeds();
        assert_eq!(
            world.read("cd ../fix; git status --short; git stash list | wc -l"),
            "?? notes\n1\n",
            "{line}"
        );
    }
    world.read("rm ../fix/notes");
    world.reach(&format!("rewind {turn}")).succeeds();
    assert_eq!(
        world.read("git worktree list | wc -l; git branch --list fix; test ! -e ../fix"),
        "1\n"
    );
}

#[test]
fn a_lease_may_replace_a_topic_branch_and_its_tip_is_kept() {
    let world = World::new();
    let tip = world.read(
        "git switch -qc topic; git push -qu origin topic; git rev-parse HEAD; git reset -q HEAD~2",
    );
    for line in [
        "git push -f",
        "git push --force-with-lease origin HEAD:main",
        "git push --force-with-lease --force",
        "git push --force-with-lease absent",
    ] {
        world.run(line).refuses_with("BLOCK_FORCE_PUSH");
    }
    let notice = world.run("git push -q --force-with-lease").succeeds().stderr;
    let remote_tip = "git -C /world/origin.git rev-parse topic";
    assert_ne!(world.read(remote_tip), tip);
    world.read("git branch -qD main; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now");
    world.read(notice.split('`').nth(1).unwrap());
    assert_eq!(world.read(remote_tip), tip);
}

#[test]
fn mac_names_wrappers_and_aliases_are_judged() {
    let world = World::new();
    for line in [
        "caffeinate -it 9 rm -rf ~/data",
        "arch -x86_64 rm -r ~/data",
        "arch -arch arm64 grm -r ~/data",
        "gsed -i d ~/.bashrc",
        "sed -I '' d ~/.bashrc",
        "shopt -s expand_aliases; alias wipe='/bin/rm -r'\nwipe ~/data",
    ] {
        // The tools need not exist here, since the line is refused before it starts.
        world.run(format!("true; {line}")).refuses_with("BLOCK_OUTSIDE");
    }
    world.run("diskutil eraseDisk APFS new disk2").refuses_with("BLOCK_DEVICE");
}

#[test]
fn a_look_up_that_fails_refuses() {
    let world = World::new();
    let foreign = "export GIT_TEST_ASSUME_DIFFERENT_OWNER=1; cd ../other; git";
    world
        .run(format!("{foreign} -c safe.directory='*' reset --hard"))
        .refuses_with("BLOCK_OUTSIDE");
    world.read("echo '[broken' >> ../other/.git/config");
    world.run("git -C ../other reset --hard").refuses_with("BLOCK_UNDETERMINED");
}
