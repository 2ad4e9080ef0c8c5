//! Keeping and undoing behind a real sudo.

use reach_testkit::{Kit, Ran};

use crate::allowing::launch;

fn with_sudo(rule: &str, script: &str) -> Ran {
    let files = "mkdir -p /etc/web/conf.d /var/log; echo 'port 80' > /etc/web/web.conf; chown 0:33 /etc/web/web.conf; chmod 664 /etc/web/web.conf
        echo secret > /var/log/web.log; chown 33:33 /var/log/web.log; chmod 600 /var/log/web.log";
    Kit::of(env!("CARGO_BIN_EXE_reach")).run_with_sudo(rule, files, &launch(script))
}

const SHOW: &str = "show() { sudo stat -c '%u:%g %a' \"$1\"; sudo cat \"$1\"; }";

#[test]
fn files_come_back_with_their_owner_and_mode() {
    let script = format!(
        "{SHOW}; reach allow /etc/web /var/log/web.log >/dev/null
         for line in 'sudo sed -i s/80/81/ /etc/web/web.conf' 'sudo rm -r /etc/web/*' 'echo rm /etc/web/web.conf > /tmp/s; sudo sh /tmp/s'; do
           agent \"$line\"; reach undo >/dev/null; show /etc/web/web.conf
         done
         for line in 'sudo truncate -s 0 /var/log/web.log' 'sudo rm /var/log/web.log'; do
           agent \"$line\"; reach undo >/dev/null; show /var/log/web.log
         done
         stat -c %u /etc/web/conf.d; reach trash purge >/dev/null; ls .git/reach"
    );
    let expected = "0:33 664\nport 80\n".repeat(3) + &"33:33 600\nsecret\n".repeat(2) + "0\n";
    assert_eq!(with_sudo("ALL", &script).ok(), expected);
}

#[test]
fn a_config_that_the_agent_made_can_be_fixed_and_removed() {
    let script = format!(
        "{SHOW}; new=/etc/web/conf.d/new.conf
         agent \"echo typo | sudo tee $new >/dev/null\"; agent \"sudo sed -i s/typo/right/ $new\"; agent \"sudo rm $new\"
         reach undo >/dev/null; show $new; reach undo >/dev/null; show $new; ! agent 'sudo rm /etc/web/web.conf'"
    );
    assert_eq!(with_sudo("ALL", &script).ok(), "0:0 644\nright\n0:0 644\ntypo\n");
}

#[test]
fn what_cannot_be_restored_is_refused_beforehand() {
    let script = "reach allow /etc/web /var/log >/dev/null
        ! agent 'sudo sed -i s/80/81/ /etc/web/web.conf' || exit 9; ! agent 'sudo truncate -s 0 /var/log/web.log' || exit 9; cat /etc/web/web.conf";
    let ran = with_sudo("/usr/bin/sed, /usr/bin/truncate", script);
    assert!(
        ran.stderr.matches("ASK_NEEDS_ROOT").count() == 2 && !ran.stderr.contains("kept "),
        "{ran:#?}"
    );
    assert_eq!(ran.ok(), "port 80\n");
}
