use std::sync::atomic::AtomicUsize;

use super::*;
use crate::link::{Channel, NotReady, process};

/// Gives so many local shells, and then refuses as a server at `MaxSessions` does.
struct FakeLink {
    channels_left: AtomicUsize,
    is_alive: AtomicBool,
}

fn link_with(channels: usize) -> Arc<FakeLink> {
    Arc::new(FakeLink { channels_left: channels.into(), is_alive: true.into() })
}

fn failure(kind: ConnectErrorKind) -> ConnectError {
    ConnectError::new(kind, "the fake", "")
}

impl Link for FakeLink {
    fn open(&self) -> Result<Channel, OpenError> {
        self.channels_left
            .fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1))
            .map_err(|_| OpenError::Refused(failure(ConnectErrorKind::Other)))?;
        Ok(process::spawn_channel(std::process::Command::new("/bin/sh")).unwrap())
    }

    fn explain(&self, _: &NotReady) -> OpenError {
        OpenError::Failed(failure(ConnectErrorKind::NoShell))
    }

    fn is_alive(&self) -> bool {
        self.is_alive.load(Ordering::SeqCst)
    }

    fn close(&self) {
        self.is_alive.store(false, Ordering::SeqCst);
    }
}

struct FakeDialer {
    accepts: bool,
    logins: AtomicUsize,
}

impl Dialer for FakeDialer {
    fn dial(&self, may_prompt: bool) -> Result<Arc<dyn Link>, ConnectError> {
        assert!(!may_prompt, "only the first login may prompt");
        self.logins.fetch_add(1, Ordering::SeqCst);
        if self.accepts { Ok(link_with(1)) } else { Err(failure(ConnectErrorKind::Login)) }
    }
}

struct Rig {
    pool: Arc<Pool>,
    first: Arc<FakeLink>,
    dialer: Arc<FakeDialer>,
}

impl Rig {
    /// Its first link has one channel.
    fn new(dialer: FakeDialer) -> Self {
        let (first, dialer) = (link_with(1), Arc::new(dialer));
        Self { pool: Pool::start(dialer.clone(), first.clone(), Recipe::default()), first, dialer }
    }

    /// Says whether the worker is on the first link.
    fn take_within(&self, limit: Duration) -> Result<bool, RunError> {
        let cancel = Cancel::default();
        let (worker, link) = cancel.after(limit, || self.pool.take(&cancel))?;
        worker.dismiss();
        Ok(std::ptr::addr_eq(Arc::as_ptr(&link), Arc::as_ptr(&self.first)))
    }

    fn take(&self) -> Result<bool, RunError> {
        self.take_within(Duration::from_secs(10))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.pool.close();
    }
}

fn accepting() -> FakeDialer {
    FakeDialer { accepts: true, logins: 0.into() }
}

fn refusing() -> FakeDialer {
    FakeDialer { accepts: false, logins: 0.into() }
}

#[test]
fn a_full_link_is_relieved_by_another() {
    let rig = Rig::new(accepting());
    assert!(rig.take().unwrap());
    assert!(!rig.take().unwrap());
}

#[test]
fn a_dead_link_is_replaced() {
    let rig = Rig::new(accepting());
    rig.first.close();
    assert!(!rig.take().unwrap());
    assert!(rig.pool.is_connected());
}

#[test]
fn without_any_link_the_command_is_known_not_to_have_started() {
    let rig = Rig::new(refusing());
    rig.first.close();
    let Err(RunError::NotStarted(error)) = rig.take() else { panic!("it did not fail so") };
    assert_eq!(error.kind, ConnectErrorKind::Login);
}

#[test]
fn a_refused_second_login_is_not_tried_again() {
    let rig = Rig::new(refusing());
    rig.take().unwrap();
    assert!(matches!(rig.take_within(RETRY_INTERVAL * 3), Err(RunError::Cancelled)));
    assert_eq!(rig.dialer.logins.load(Ordering::SeqCst), 1);
}
