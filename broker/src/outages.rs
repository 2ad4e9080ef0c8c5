//! Puts a machine's outages into words for the operator.

use std::time::{Duration, SystemTime};

use reach_transport::Outage;

use crate::Executor;

/// How often to call [`OutageWatch::news`].
pub const WATCH_INTERVAL: Duration = Duration::from_millis(300);

/// Remembers what the operator has been told.
#[derive(Default)]
pub struct OutageWatch(Option<Outage>);

impl OutageWatch {
    /// A line if anything has changed since the last call.
    pub fn news(&mut self, executor: &Executor) -> Option<String> {
        let now = executor.machine().outage();
        let before = std::mem::replace(&mut self.0, now.clone());
        let host = executor.info().host_name();
        match (before, now) {
            (before, Some(now))
                if now.needs_login && before.as_ref().is_none_or(|it| !it.needs_login) =>
            {
                let cause = now.cause.map(|cause| cause.message).unwrap_or_default();
                Some(format!(
                    "reconnecting to {host} has to wait: {cause}\nhint: {}",
                    executor.setup().login_hint
                ))
            }
            (None, Some(_)) => {
                Some(format!("the link to {host} is down; reconnecting, while its commands go on"))
            }
            (Some(before), None) if executor.machine().is_connected() => {
                Some(format!("the link to {host} is back, after {}", since(before.since)))
            }
            (Some(_), None) => Some(format!(
                "reach has stopped reconnecting to {host}; the next command tries again"
            )),
            _ => None,
        }
    }
}

/// For `status`.
pub fn describe(outage: &Outage) -> String {
    let time = humantime::format_rfc3339_seconds(outage.since);
    let cause = outage.cause.as_ref().map(|cause| format!(": {}", cause.message));
    let waits = if outage.needs_login { "; it waits for `reach up`" } else { "" };
    format!(
        "reconnecting since {time} ({} ago){}{waits}",
        since(outage.since),
        cause.unwrap_or_default()
    )
}

fn since(time: SystemTime) -> humantime::FormattedDuration {
    humantime::format_duration(Duration::from_secs(time.elapsed().unwrap_or_default().as_secs()))
}
