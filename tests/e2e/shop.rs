//! Turns and rewinds beside a running shop, on a real sshd.

use std::process::Stdio;

use reach_testkit::{SHOP, Server, eventually};

use crate::user;

#[test]
fn every_order_is_there_and_the_agents_changes_are_gone() {
    let (server, user) = (Server::start(), user());
    let target = user.knows(&server);
    std::fs::write(server.root.join("app/shop.py"), SHOP).unwrap();
    server
        .sh("echo 'price = 1' > prices.conf; mkdir docs; echo guide > docs/guide.md; git init -q");
    let open = "SHOP_CLOSES=/tmp/closing exec python3 shop.py > /tmp/orders";
    let mut shop = user
        .reach(&[&target, "--guard", "off", "exec", "--", "sh", "-c", open])
        .stdin(Stdio::null())
        .spawn()
        .unwrap();
    let orders =
        || server.sh("cat ../tmp/orders 2>/dev/null | wc -l").trim().parse::<u32>().unwrap();
    let more_orders_come = || {
        let before = orders();
        eventually("the shop takes orders", || orders() > before + 2);
    };
    let own_server = "(exec 3>>preview.log; until [ -e /tmp/closing ]; do echo hit >&3; sleep 0.1; done) >/dev/null 2>&1 &";
    let turns: [&[&str]; 3] = [
        &["sed -i s/1/2/ prices.conf; sleep 0.4", "echo draft > notes.txt"],
        &["rm -r docs; tail -n 1 app.log; sleep 0.4"],
        &[own_server, "echo 'price = 3' > prices.conf; sleep 0.4"],
    ];
    let take_turn = |lines: &[&str]| {
        more_orders_come();
        let agent = user.wrap(&[&target]);
        lines.iter().for_each(|line| drop(agent.run(line).ok()));
        user.run(&[&target, "rewind", "--dry-run"]).ok();
    };
    let rewind = || {
        more_orders_come();
        user.run(&[&target, "rewind"]).ok();
    };
    take_turn(turns[0]);
    take_turn(turns[1]);
    rewind();
    assert_eq!(server.sh("cat docs/guide.md prices.conf"), "guide\nprice = 2\n");
    take_turn(turns[2]);
    rewind();
    assert_eq!(server.sh("cat prices.conf"), "price = 2\n");
    rewind();
    more_orders_come();
    server.sh("touch ../tmp/closing");
    assert!(shop.wait().unwrap().success());

    let counts =
        "sqlite3 app.db 'select count(*) from orders'; wc -l < app.log; cat uploads/* | wc -l";
    assert_eq!(server.sh(counts), format!("{}\n", orders()).repeat(3));
    assert_eq!(
        server.sh("cat prices.conf docs/guide.md; test ! -e notes.txt; test -s preview.log"),
        "price = 1\nguide\n"
    );
}
