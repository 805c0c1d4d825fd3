//! Merges one item's steps from journals and from the stream into one sequence.
//!
//! One item can have 100,000 steps, so each question about them is answered from an index.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use foldhash::{HashMap, HashSet};

use super::journaled::{Journaled, MAX_CLOCK_SKEW_MS, order_of};
use super::{Key, PlannedUndo, Repaired, Step, StreamChange};

/// Something that happened to the item.
pub(super) enum Event {
    /// `is_certain` is false when a crash or a lost answer left open whether the write was made.
    Repair { repair: Repaired, is_certain: bool },
    /// A writer changed these attributes, or deleted the item. `is_bare` if it changed nothing else.
    Writer { changed: Option<Vec<String>>, is_bare: bool, time: i64 },
    /// An earlier undo gave these attributes the values with these hashes.
    Undo { restored: Vec<(String, String)> },
}

pub struct Timeline {
    pub(super) key: Key,
    pub(super) events: Vec<Event>,
}

impl Timeline {
    /// `steps` are all those of one item, in any order.
    ///
    /// The stream's order is exact and its times are coarse. So a journal's write takes the place of its own stream
    /// record. One that has none is older than what was read of the stream, unless it shows otherwise.
    pub fn of(steps: Vec<Step>) -> Option<Self> {
        let key = steps.first()?.key().clone();
        let (journaled, mut changes, undos) = by_source(steps);
        let (unrecorded, is_journaled) = give_to_their_records(journaled, &mut changes);
        let mut unrecorded = in_order(drop_those_never_made(unrecorded, &changes));
        let is_an_undo =
            |undo: &PlannedUndo| (0..changes.len()).find(|&at| !is_journaled[at] && undo.could_be(&changes[at]));
        let of_undos = BTreeSet::from_iter(undos.iter().filter_map(is_an_undo));

        let as_event =
            |write: Journaled| Event::Repair { is_certain: write.made_at.is_some(), repair: write.entry.repair };
        let mut events = Vec::new();
        for (position, change) in changes.into_iter().enumerate() {
            while let Some((_, write)) = unrecorded.pop_front_if(|(changes_before, _)| *changes_before <= position) {
                events.push(as_event(write));
            }
            events.push(if of_undos.contains(&position) {
                Event::Undo {
                    restored: change.changes().map(|(name, [_, after])| (name.clone(), after.clone())).collect(),
                }
            } else if let Some(repair) = change.repair {
                Event::Repair { repair, is_certain: true }
            } else {
                Event::Writer { is_bare: !change.hashes.is_empty(), changed: change.changed, time: change.time }
            });
        }
        events.extend(unrecorded.into_iter().map(|(_, write)| as_event(write)));
        Some(Self { key, events })
    }

    /// The time of the first write that looks like a repair under rules that nobody has given: it changed only keys and
    /// stamps, one that `is_suspect` among them, and no known repair answered it.
    pub fn first_stray_repair(&self, is_suspect: impl Fn(&str) -> bool) -> Option<i64> {
        self.events.iter().enumerate().find_map(|(position, event)| {
            let Event::Writer { changed: Some(changed), is_bare: true, time } = event else { return None };
            let is_answered = matches!(self.events.get(position + 1), Some(Event::Repair { .. } | Event::Undo { .. }));
            (!is_answered && changed.iter().any(|name| is_suspect(name))).then_some(*time)
        })
    }
}

/// A write without a stream record, and how many of the stream's changes came before it.
type Unrecorded = (usize, Journaled);

/// The stream's changes, indexed.
#[derive(Default)]
struct Records {
    /// By fingerprint: the time and position of each that no write has taken, and of all.
    free: HashMap<String, BTreeSet<(i64, usize)>>,
    all: HashMap<String, BTreeSet<(i64, usize)>>,
    /// By the digest of the item that they left.
    leaving: HashMap<String, Vec<(i64, usize)>>,
    /// For each position, the earliest time from there on.
    earliest_from: Vec<i64>,
}

impl Records {
    fn of(changes: &[StreamChange]) -> Self {
        let mut records = Self::default();
        for (position, change) in changes.iter().enumerate().filter(|(_, change)| !change.hashes.is_empty()) {
            records.all.entry(change.fingerprint()).or_default().insert((change.time, position));
            records.leaving.entry(change.digests[1].clone()).or_default().push((change.time, position));
        }
        let mut earliest = i64::MAX;
        for change in changes.iter().rev() {
            earliest = earliest.min(change.time);
            records.earliest_from.push(earliest);
        }
        records.earliest_from.reverse();
        Self { free: records.all.clone(), ..records }
    }

    /// How many changes the write follows for certain: by more than clocks can differ, or to the item that one left.
    fn followed_by(&self, write: &Journaled) -> usize {
        let by_time = self.earliest_from.partition_point(|time| write.time().saturating_sub(*time) > MAX_CLOCK_SKEW_MS);
        let leaving = self.leaving.get(&write.entry.repair.digests[0]).map_or(&[][..], Vec::as_slice);
        let not_later = &leaving[..leaving.partition_point(|(time, _)| *time <= write.time())];
        not_later.last().map_or(0, |(_, position)| position + 1).max(by_time)
    }
}

/// The record nearest in time that could be of this write.
fn nearest(records: &BTreeSet<(i64, usize)>, write: &Journaled) -> Option<(i64, usize)> {
    let first_from = |time: i64| records.range((time, 0)..).next().copied();
    let before = records.range(..(write.time(), 0)).next_back().and_then(|(time, _)| first_from(*time));
    let is_near = |(time, _): &(i64, usize)| {
        *time >= write.entry.time.saturating_sub(MAX_CLOCK_SKEW_MS)
            && write.made_at.is_none_or(|made_at| *time <= made_at.saturating_add(MAX_CLOCK_SKEW_MS))
    };
    before
        .into_iter()
        .chain(first_from(write.time()))
        .filter(is_near)
        .min_by_key(|(time, _)| time.abs_diff(write.time()))
}

/// Returns the writes that have none, and for each change whether a write has taken it.
fn give_to_their_records(journaled: Vec<Journaled>, changes: &mut [StreamChange]) -> (Vec<Unrecorded>, Vec<bool>) {
    let (mut records, mut unrecorded, mut is_taken) = (Records::of(changes), Vec::new(), vec![false; changes.len()]);
    let (certain, in_doubt): (Vec<_>, Vec<_>) = journaled.into_iter().partition(|write| write.made_at.is_some());
    for write in certain.into_iter().chain(in_doubt) {
        let fingerprint = if changes.is_empty() { String::new() } else { write.entry.repair.fingerprint() };
        if let Some((_, position)) =
            records.free.get_mut(&fingerprint).and_then(|free| free.take(&nearest(free, &write)?))
        {
            is_taken[position] = true;
            // The stream saw the item itself, where the backfill saw an older copy.
            let right = changes[position].repair.take().map(|recorded| recorded.right).unwrap_or_default();
            changes[position].repair =
                Some(Repaired { digests: changes[position].digests.clone(), right, ..write.entry.repair });
            continue;
        }
        // One in doubt was not made if another entry's write was made in its place, or the stream covers that moment.
        let is_replaced = records.all.get(&fingerprint).is_some_and(|all| nearest(all, &write).is_some());
        let changes_before = records.followed_by(&write);
        if write.made_at.is_some() || (!is_replaced && changes_before == 0) {
            unrecorded.push((changes_before, write));
        }
    }
    (unrecorded, is_taken)
}

/// A write in doubt that came after a repair on the stream has no record because it was not made. If it were taken for
/// an older write, that repair's value would pass for a writer's.
fn drop_those_never_made(mut unrecorded: Vec<Unrecorded>, changes: &[StreamChange]) -> Vec<Unrecorded> {
    let writes = || unrecorded.iter().map(|(_, write)| write);
    let mut first_on_the_stream = HashMap::default();
    for change in changes {
        for written in change.repair.iter().flat_map(Repaired::written) {
            first_on_the_stream.entry(written).or_insert(change.time);
        }
    }
    let written_unrecorded = HashSet::from_iter(writes().flat_map(|write| write.entry.repair.written()));
    let found_by_journals = writes().map(|write| &write.entry.repair.digests[0]);
    let items_found = HashSet::from_iter(changes.iter().map(|change| &change.digests[0]).chain(found_by_journals));
    let was_never_made = |write: &&Journaled| {
        let is_of_the_stream = |value| {
            first_on_the_stream.get(&value).is_some_and(|time| *time <= write.time().saturating_add(MAX_CLOCK_SKEW_MS))
                && !written_unrecorded.contains(&value)
        };
        write.made_at.is_none()
            && write.entry.repair.found().any(is_of_the_stream)
            && !items_found.contains(&write.entry.repair.digests[1])
    };
    let never_made = HashSet::from_iter(writes().filter(was_never_made).map(|write| write.entry.id));
    unrecorded.retain(|(_, write)| !never_made.contains(&write.entry.id));
    unrecorded
}

fn in_order(unrecorded: Vec<Unrecorded>) -> VecDeque<Unrecorded> {
    let order = order_of(&Vec::from_iter(unrecorded.iter().map(|(_, write)| write)));
    let mut unplaced = Vec::from_iter(unrecorded.into_iter().map(Some));
    order.into_iter().filter_map(|position| unplaced[position].take()).collect()
}

/// The stream's are in order. A write that is known to have failed is left out, and a step that was read twice counts once.
fn by_source(steps: Vec<Step>) -> (Vec<Journaled>, Vec<StreamChange>, Vec<PlannedUndo>) {
    let (mut entries, mut outcomes, mut changes, mut undos) =
        (BTreeMap::new(), BTreeMap::new(), Vec::new(), Vec::new());
    for step in steps {
        match step {
            Step::Write(entry) => drop(entries.insert(entry.id, entry)),
            Step::Made { id, time, .. } => drop(outcomes.insert(id, Some(time))),
            Step::NotMade { id, .. } => drop(outcomes.insert(id, None)),
            Step::Stream(change) => changes.push(change),
            Step::Undo(undo) => undos.push(undo),
        }
    }
    let with_outcome = |(id, entry)| match outcomes.get(&id) {
        Some(None) => None,
        outcome => Some(Journaled { entry, made_at: outcome.copied().flatten() }),
    };
    let journaled = entries.into_iter().filter_map(with_outcome).collect();
    changes.sort_by_key(|change| change.place);
    (journaled, changes, undos)
}
