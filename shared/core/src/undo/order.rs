//! Merges one item's steps from journals and from the stream into one sequence.

use std::collections::{BTreeMap, VecDeque};

use super::{JournalEntry, Repaired, Step, StreamChange};

/// How far a backfill's clock may be from DynamoDB's. AWS refuses a request that is signed further off.
const MAX_CLOCK_SKEW_MS: i64 = 15 * 60 * 1_000;

/// Something that happened to the item.
pub(super) enum Event {
    /// `is_certain` is false when a crash or a lost answer left open whether the write was made.
    Repair { repair: Repaired, is_certain: bool },
    /// A writer changed these attributes, or deleted the item.
    Writer { changed: Option<Vec<String>> },
}

struct Journaled {
    entry: JournalEntry,
    made_at: Option<i64>,
}

impl Journaled {
    fn time(&self) -> i64 {
        self.made_at.unwrap_or(self.entry.time)
    }

    fn could_be(&self, change: &StreamChange) -> bool {
        change.time >= self.entry.time.saturating_sub(MAX_CLOCK_SKEW_MS)
            && self.made_at.is_none_or(|made_at| change.time <= made_at.saturating_add(MAX_CLOCK_SKEW_MS))
            && change.fingerprint == self.entry.repair.fingerprint()
    }

    fn into_event(self) -> Event {
        Event::Repair { is_certain: self.made_at.is_some(), repair: self.entry.repair }
    }
}

/// The stream's order is exact and its times are coarse. So a journal's write takes the place of its own stream
/// record, and only one that has none is placed by its time.
pub(super) fn in_order(steps: Vec<Step>) -> Vec<Event> {
    let (journaled, mut changes) = by_source(steps);
    let mut unrecorded = VecDeque::new();
    let mut is_taken = vec![false; changes.len()];
    for write in journaled {
        let candidates =
            (0..changes.len()).filter(|&position| !is_taken[position] && write.could_be(&changes[position]));
        match candidates.min_by_key(|&position| changes[position].time.abs_diff(write.time())) {
            Some(position) => {
                is_taken[position] = true;
                // The stream saw the item itself, where the backfill saw an older copy.
                let digests = changes[position].digests.clone();
                changes[position].repair = Some(Repaired { digests, ..write.entry.repair });
            }
            // The stream covers that moment, and has no such write.
            None if write.made_at.is_none() && changes.first().is_some_and(|first| first.time < write.time()) => {}
            None => unrecorded.push_back(write),
        }
    }
    let mut events = Vec::new();
    for change in changes {
        let end_of_its_second = change.time.saturating_add(1_000);
        while let Some(write) = unrecorded.pop_front_if(|write| write.time() < end_of_its_second) {
            events.push(write.into_event());
        }
        events.push(match change.repair {
            Some(repair) => Event::Repair { repair, is_certain: true },
            None => Event::Writer { changed: change.changed },
        });
    }
    events.extend(unrecorded.into_iter().map(Journaled::into_event));
    events
}

/// Each in its own order. A write that is known to have failed is left out, and a step that was read twice counts once.
fn by_source(steps: Vec<Step>) -> (Vec<Journaled>, Vec<StreamChange>) {
    let (mut entries, mut outcomes, mut changes) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
    for step in steps {
        match step {
            Step::Write(entry) => drop(entries.insert(entry.id, entry)),
            Step::Made { id, time, .. } => drop(outcomes.insert(id, Some(time))),
            Step::NotMade { id, .. } => drop(outcomes.insert(id, None)),
            Step::Stream(change) => changes.push(change),
        }
    }
    let with_outcome = |(id, entry)| match outcomes.get(&id) {
        Some(None) => None,
        outcome => Some(Journaled { entry, made_at: outcome.copied().flatten() }),
    };
    let mut journaled: Vec<_> = entries.into_iter().filter_map(with_outcome).collect();
    journaled.sort_by_key(Journaled::time);
    changes.sort_by_key(|change| change.place);
    (journaled, changes)
}
