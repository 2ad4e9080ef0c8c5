//! Decides what the store does without, so that it keeps to its budget and its age.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::attribution::Author;
use crate::header::{Kind, Operator, Retention};
use crate::journal::Journal;
use crate::path::Path;
use crate::timeline::{Timeline, Weight};

const DAY: i64 = 86_400;
/// A busy app adds a row for each file that it makes. A few of them are evidence enough.
const SAMPLES_OF_NEW_FILES: usize = 20;

/// All sizes are in KiB.
#[derive(Debug, Default)]
pub struct Usage {
    /// Of each copy, pack and transaction.
    pub sizes: BTreeMap<Path, u64>,
    /// The places that hold the files as they are now.
    pub current: BTreeSet<Path>,
    /// The journal and the listings.
    pub overhead: u64,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Eviction {
    pub entries: BTreeSet<String>,
    pub places: BTreeSet<Path>,
}

/// The most that any operator with an entry here wants. `own` replaces what this one wanted before.
pub fn retention(timeline: &Timeline, own: (&Operator, Retention), default_kib: u64) -> (u32, u64) {
    let stated = timeline
        .entries
        .iter()
        .filter_map(|it| Some((&it.header.operator.key, it.header.retention?)));
    let latest: HashMap<_, _> = stated.chain([(&own.0.key, own.1)]).collect();
    let days = latest.values().map(|it| it.days).max_by_key(|&days| days.wrapping_sub(1));
    (
        days.unwrap_or_default(),
        latest.values().map(|it| it.budget_kib.unwrap_or(default_kib)).max().unwrap_or_default(),
    )
}

impl Usage {
    /// The copy, pack or transaction that `place` is or lies in.
    pub fn unit(&self, place: &Path) -> Option<&Path> {
        [place.clone()]
            .into_iter()
            .chain(place.ancestors())
            .find_map(|it| self.sizes.get_key_value(&it))
            .map(|(unit, _)| unit)
    }

    pub fn present(&self) -> u64 {
        self.overhead + self.current.iter().filter_map(|place| self.sizes.get(place)).sum::<u64>()
    }

    pub fn total(&self) -> u64 {
        self.overhead + self.sizes.values().sum::<u64>()
    }
}

/// `room` is what the past may take. The start of the newest turn stays, however large it is.
pub fn evict(timeline: &Timeline, usage: &Usage, room: u64, days: u32, now: i64) -> Eviction {
    let entries = &timeline.entries;
    // A turn is as young as its last entry.
    let turn_ends: HashMap<_, _> =
        entries.iter().enumerate().map(|(at, it)| (&it.header.turn, at)).collect();
    let age = |at: usize| {
        if entries[at].header.turn.is_empty() { at } else { turn_ends[&entries[at].header.turn] }
    };
    let is_work = |at: &usize| {
        entries[*at].header.kind.is_agents() && timeline.weight_of(*at) > Weight::Aside
    };
    let newest = (0..entries.len()).rfind(is_work);
    let protected = newest.map_or(entries.len(), age);

    // Each unit goes with the newest turn that needs it. What only others' changes need has none.
    let mut needed: BTreeMap<&Path, Option<usize>> = BTreeMap::new();
    let (mut started, mut starts) = (BTreeSet::new(), BTreeSet::new());
    for row in &timeline.rows {
        let turn = (row.author != Author::Other).then(|| age(row.entry));
        for unit in row.change.places().filter_map(|place| usage.unit(place)) {
            let user = needed.entry(unit).or_default();
            *user = turn.max(*user);
        }
        let is_a_start = turn >= Some(protected)
            && (started.insert((turn, &row.change.path)) || Some(row.entry) == newest);
        starts.extend(
            row.change
                .before
                .place()
                .into_iter()
                .chain(&row.change.link)
                .filter(|_| is_a_start)
                .filter_map(|it| usage.unit(it)),
        );
    }
    for (at, entry) in entries.iter().enumerate() {
        let transaction = usage.sizes.keys().find(|unit| {
            unit.bytes().starts_with(b"/") && unit.name() == entry.header.id.as_bytes()
        });
        if let Some(unit) = transaction {
            needed.entry(unit).or_insert(Some(age(at)));
        }
    }
    let is_garbage = |unit: &&Path| !needed.contains_key(unit) && !usage.current.contains(*unit);
    let mut eviction = Eviction {
        places: usage.sizes.keys().filter(is_garbage).cloned().collect(),
        ..Eviction::default()
    };
    needed.retain(|unit, _| !usage.current.contains(*unit));

    let mut queue: Vec<_> =
        needed.into_iter().map(|(unit, turn)| (turn, usage.sizes[unit], unit)).collect();
    queue.sort_by_key(|&(turn, size, _)| (turn, std::cmp::Reverse(size)));
    let is_expired = |at: &usize| days > 0 && now - entries[age(*at)].time > i64::from(days) * DAY;
    let mut oldest_kept =
        (0..entries.len()).take_while(is_expired).map(|at| age(at) + 1).max().unwrap_or(0);
    let mut used: u64 = queue.iter().map(|(_, size, _)| size).sum();
    let mut drop_unit = |unit: &Path, size, used: &mut u64| {
        *used -= if eviction.places.insert(unit.clone()) { size } else { 0 }
    };
    for &(_, size, unit) in
        queue.iter().filter(|(turn, ..)| turn.is_some_and(|turn| turn < oldest_kept))
    {
        drop_unit(unit, size, &mut used);
    }
    for of_a_turn in queue.chunk_by(|one, other| one.0 == other.0) {
        let (turn, was_over) = (of_a_turn[0].0, used > room);
        let mut has_kept_some = false;
        for &(_, size, unit) in of_a_turn {
            if used > room && !starts.contains(unit) {
                drop_unit(unit, size, &mut used)
            } else {
                has_kept_some = true
            }
        }
        if let Some(turn) = turn.filter(|&turn| was_over && !has_kept_some && turn < protected) {
            oldest_kept = oldest_kept.max(turn + 1);
        }
    }
    eviction.entries = (0..entries.len())
        .filter(|&at| age(at) < oldest_kept)
        .map(|at| entries[at].header.id.clone())
        .collect();
    eviction
}

impl Eviction {
    pub fn apply_to(&self, journal: &mut Journal) {
        journal.blocks.retain(|block| !self.entries.contains(&block.header.id));
        let is_gone = |place: &Path| self.places.contains(place);
        for block in &mut journal.blocks {
            for change in &mut block.changes {
                change.link.take_if(|link| is_gone(link));
                for state in [&mut change.before, &mut change.after]
                    .into_iter()
                    .filter(|it| it.place().is_some_and(is_gone))
                {
                    state.set_place(None);
                }
            }
            if block.header.kind == Kind::Between {
                let mut made: HashMap<_, usize> = HashMap::new();
                block.changes.retain(|change| {
                    let count = made.entry(change.path.parent()).or_default();
                    *count += usize::from(!change.before.exists());
                    change.before.exists() || *count <= SAMPLES_OF_NEW_FILES
                });
            }
        }
    }
}
