//! Holds the store to its budget, or empties it.

use bstr::ByteSlice;

use super::{History, Survey};
use crate::evict::{self, Usage};
use crate::path::Path;
use crate::script::Script;
use crate::state::number;
use crate::store::{Privilege, Store};
use crate::{Result, view};

/// With less than this many KiB free, the disk counts as full.
const LITTLE_SPACE: u64 = 1024;

impl History<'_> {
    /// The days and the KiB that the store keeps.
    pub(super) fn retention(&self, survey: &Survey) -> (u32, u64) {
        let default = survey.look.sections.number("budget").unwrap_or(2 << 20);
        evict::retention(
            &survey.timeline,
            (&self.settings.operator, self.settings.retention),
            default,
        )
    }

    /// Also gives the free KiB.
    pub(super) fn measure(&self, survey: &Survey) -> Result<(Usage, u64)> {
        let mut script = Script::of("measure");
        let transactions = || survey.transactions.iter().map(|it| it.folder.clone());
        script.words(transactions());
        let sections =
            survey.look.store.ask("measure the store", Store::locked(&script), Privilege::Own)?;
        let mut usage = Usage {
            sizes: sections.paths("names").chain(transactions()).map(|unit| (unit, 0)).collect(),
            current: sections.paths("current").collect(),
            overhead: sections.number("overhead").unwrap_or_default(),
        };
        for (size, path) in sections.lines("sizes").filter_map(|line| line.split_once_str("\t")) {
            let unit = usage.unit(&Path::new(path)).cloned();
            *unit.and_then(|unit| usage.sizes.get_mut(&unit)).unwrap_or(&mut 0) +=
                number::<u64>(size).unwrap_or(0);
        }
        Ok((usage, sections.number("free").unwrap_or(u64::MAX)))
    }

    /// Evicts what is too old or does not fit, and converts what an earlier reach has stored.
    pub fn tidy(&self) -> Result<()> {
        // What is written after the measuring must not pass for garbage, and what is needed must be known by then.
        let (usage, free) = self.measure(&self.survey("0")?)?;
        let survey = self.survey("0")?;
        let (days, budget) = self.retention(&survey);
        let room = if free < LITTLE_SPACE {
            0
        } else {
            (budget * 7 / 8).saturating_sub(usage.present()).max(budget / 4)
        };
        let eviction = evict::evict(&survey.timeline, &usage, room, days, survey.look.now);
        let mut journal = survey.look.journal.clone();
        eviction.apply_to(&mut journal);

        let is_transaction =
            |place: &&Path| survey.transactions.iter().any(|it| it.folder == **place);
        let (transactions, copies): (Vec<_>, Vec<_>) =
            eviction.places.iter().partition(is_transaction);
        // Making room comes first, since the new journal needs some. A place that is gone is never taken for held.
        let mut script = Script::default();
        script.batch("remove_tree", copies, "");
        script.batch("remove_transactions", transactions, "");
        if journal != survey.look.journal && !journal.is_damaged {
            script.code(survey.look.rewriting(&journal));
        }
        script.code(format!(
            "finish_tidying {days} {}",
            if usage.present() > budget { "crowded" } else { "''" }
        ));
        survey.look.store.ask("tidy the store", Store::locked(&script), Privilege::Own).map(drop)
    }

    /// Returns a line for the operator.
    pub fn purge(&self) -> Result<String> {
        let survey = self.survey("0")?;
        let (count, kib) =
            (view::destroying(&survey.timeline).count(), self.measure(&survey)?.0.total());
        let mut script = Script::of("purge");
        script.words(survey.transactions.iter().map(|it| &it.folder));
        survey.look.store.ask("remove all of the store", Store::locked(&script), Privilege::Own)?;
        Ok(format!("Purged {count} transaction(s), {kib} KiB.\n"))
    }
}
