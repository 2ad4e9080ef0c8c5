//! What was last verified, as fingerprints, and what has changed since.

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use reach_broker::store;
use reach_launcher::kimi::Kimi;
use reach_launcher::{Layout, sha256};
use serde::{Deserialize, Serialize};

use crate::commands::doctor::finding::{Finding, Status};

#[derive(Default, Serialize, Deserialize)]
pub struct Verified {
    /// From the harness or the sentinel, whichever passed last.
    last: Option<Fingerprints>,
    sentinel: Option<Sentinel>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Fingerprints {
    kimi_version: String,
    bundle: String,
    config: String,
}

#[derive(Serialize, Deserialize)]
struct Sentinel {
    fingerprints: Fingerprints,
    through: String,
    time: String,
}

impl Fingerprints {
    fn take(layout: &Layout, kimi: &Kimi) -> Result<Self> {
        let config =
            sha256(store::read(&layout.user_kimi_config())?.unwrap_or_default().as_bytes())?;
        Ok(Self { kimi_version: kimi.version.clone(), bundle: kimi.sha256.clone(), config })
    }
}

impl Verified {
    fn path(layout: &Layout) -> PathBuf {
        layout.reach_home.join("verified.json")
    }

    /// A damaged record proves nothing, and so counts as none.
    fn load(layout: &Layout) -> Self {
        store::load(&Self::path(layout)).ok().flatten().unwrap_or_default()
    }

    pub fn note_pass(layout: &Layout, kimi: &Kimi) -> Result<()> {
        store::save(
            &Self::path(layout),
            &Self { last: Some(Fingerprints::take(layout, kimi)?), ..Self::load(layout) },
        )
    }

    /// `through` is the gate that Kimi obeyed, or `None` if it did not.
    pub(super) fn note_sentinel(layout: &Layout, kimi: &Kimi, through: Option<&str>) -> Result<()> {
        let (fingerprints, time) = (
            Fingerprints::take(layout, kimi)?,
            humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
        );
        let sentinel =
            through.map(|through| Sentinel { fingerprints, through: through.to_owned(), time });
        store::save(&Self::path(layout), &Self { sentinel, ..Self::load(layout) })?;
        through.map_or(Ok(()), |_| Self::note_pass(layout, kimi))
    }
}

pub(super) fn interception(layout: &Layout, kimi: Option<&Kimi>) -> Finding {
    let now = kimi.and_then(|kimi| Fingerprints::take(layout, kimi).ok());
    let detail = match Verified::load(layout).sentinel {
        Some(Sentinel { fingerprints, through, time }) if Some(&fingerprints) == now.as_ref() => {
            let detail = format!(
                "Kimi {} obeyed a refusal through the {through} at {time}",
                fingerprints.kimi_version
            );
            return Finding::new("sentinel", Status::Verified, detail);
        }
        Some(_) => "Kimi or its config has changed since it was seen to obey a refusal",
        None => "no real Kimi has been seen to obey a refusal yet",
    };
    Finding::new("sentinel", Status::Unverified, detail)
        .with_fix("run `reach doctor --live-sentinel`, which uses the mock model and costs nothing")
}

pub(super) fn drift(layout: &Layout, kimi: Option<&Kimi>) -> Vec<Finding> {
    const FIX: &str =
        "run `reach harness verify kimi`, and with a hook `reach doctor --live-sentinel`";
    let Verified { last, sentinel } = Verified::load(layout);
    let (Some(last), Some(Ok(now))) = (last, kimi.map(|kimi| Fingerprints::take(layout, kimi)))
    else {
        return vec![
            Finding::new("baseline", Status::Warn, "no Kimi has been verified to compare with")
                .with_fix(FIX),
        ];
    };
    // The sentinel may have run on the user's own Kimi, and the harness on the managed one.
    let then =
        sentinel.map(|sentinel| sentinel.fingerprints).filter(|seen| *seen == now).unwrap_or(last);
    let compare = |check, then: &str, now: &str| match then == now {
        true => Finding::new(check, Status::Pass, format!("unchanged ({now:.12})")),
        false => Finding::new(check, Status::Fail, format!("changed from {then:.12} to {now:.12}"))
            .with_fix(FIX),
    };
    vec![
        compare("version", &then.kimi_version, &now.kimi_version),
        compare("bundle", &then.bundle, &now.bundle),
        compare("config", &then.config, &now.config),
    ]
}
