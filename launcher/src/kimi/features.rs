//! Which optional features a bundle has. Parsing one would slow a launch, so the answer is kept.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Feature, Kimi, judged};
use crate::{Layout, sha256};
use reach_broker::store;

/// From this release on, Kimi has only the engine that has the site for prompts.
const FIRST_WITH_ONE_ENGINE: semver::Version = semver::Version::new(0, 42, 0);

#[derive(Serialize, Deserialize)]
struct Sites {
    /// The names of the features that work.
    features: Vec<String>,
    unpatched: usize,
}

fn name(feature: Feature) -> String {
    format!("{feature:?}")
}

fn sites(layout: &Layout, kimi: &Kimi) -> Result<Sites> {
    // Another release may know other sites.
    let known = (Feature::ALL, reach_patcher::wrapped_names().collect::<Vec<_>>());
    let key = format!("{} {} {known:?}", kimi.sha256, env!("CARGO_PKG_VERSION"));
    let path = layout.reach_home.join("sites").join(format!("{}.json", sha256(key.as_bytes())?));
    if let Ok(Some(sites)) = store::load(&path) {
        return Ok(sites);
    }
    let survey = reach_patcher::survey(&kimi.bundle)?;
    let features = survey.features.into_iter().map(name).collect();
    let sites = Sites { features, unpatched: survey.report.unpatched };
    // Failing to keep it costs only time.
    let _ = store::save(&path, &sites);
    Ok(sites)
}

pub(crate) fn has_unpatched_sites(layout: &Layout, kimi: &Kimi) -> bool {
    sites(layout, kimi).is_ok_and(|sites| sites.unpatched > 0)
}

/// A bundle that cannot be read counts as having none.
pub(crate) fn missing(layout: &Layout, kimi: &Kimi) -> Vec<Feature> {
    let patched = sites(layout, kimi).map(|sites| sites.features).unwrap_or_default();
    let is_missing = |feature: &Feature| {
        let needs_prompts = matches!(feature, Feature::Turns | Feature::RewindOnUndo);
        !patched.contains(&name(*feature)) || needs_prompts && uses_legacy_engine(kimi)
    };
    Feature::ALL.into_iter().filter(is_missing).collect()
}

pub(crate) fn uses_legacy_engine(kimi: &Kimi) -> bool {
    let flag = reach_base::env::KIMI_CODE_LEGACY_FLAG.text().unwrap_or_default();
    let has_one = semver::Version::parse(&kimi.version).is_ok_and(|it| it < FIRST_WITH_ONE_ENGINE);
    has_one && judged::means_on(&flag)
}
