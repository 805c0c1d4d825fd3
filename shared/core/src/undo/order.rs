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

    /// Sequence numbers are digits of uneven length.
    fn place(&self) -> (i64, usize, &str, u64) {
        (self.time(), self.entry.sequence.len(), &self.entry.sequence, self.entry.id)
    }

    fn could_be(&self, change: &StreamChange) -> bool {
        change.time >= self.entry.time.saturating_sub(MAX_CLOCK_SKEW_MS)
            && self.made_at.is_none_or(|made_at| change.time <= made_at.saturating_add(MAX_CLOCK_SKEW_MS))
            && change.fingerprint == self.entry.repair.fingerprint()
    }

    /// Whether it came after this change for certain: by more than clocks can differ, or to the item that the change left.
    fn follows(&self, change: &StreamChange) -> bool {
        let gap = self.time().saturating_sub(change.time);
        gap > MAX_CLOCK_SKEW_MS || (gap >= 0 && self.entry.repair.digests[0] == change.digests[1])
    }

    /// Whether it found a value that a repair on the stream wrote, and that none of the `unrecorded` writes did.
    fn found_a_value_from(&self, changes: &[StreamChange], unrecorded: &[&Self]) -> bool {
        let not_later = || changes.iter().filter(|change| change.time <= self.time().saturating_add(MAX_CLOCK_SKEW_MS));
        self.entry.repair.attributes.iter().any(|(name, values)| {
            let Some(found) = &values.before else { return false };
            not_later().filter_map(|change| change.repair.as_ref()).any(|repair| repair.wrote(name, found))
                && !unrecorded.iter().any(|other| other.entry.repair.wrote(name, found))
        })
    }

    /// Whether another write found the very item that this one would leave.
    fn is_confirmed_by(&self, changes: &[StreamChange], unrecorded: &[&Self]) -> bool {
        let of_journals = unrecorded.iter().map(|other| &other.entry.repair.digests[0]);
        let mut found = changes.iter().map(|change| &change.digests[0]).chain(of_journals);
        found.any(|digest| *digest == self.entry.repair.digests[1])
    }

    fn into_event(self) -> Event {
        Event::Repair { is_certain: self.made_at.is_some(), repair: self.entry.repair }
    }
}

/// The stream's order is exact and its times are coarse. So a journal's write takes the place of its own stream
/// record. One that has none is older than what was read of the stream, unless it shows otherwise.
pub(super) fn in_order(steps: Vec<Step>) -> Vec<Event> {
    let (journaled, mut changes) = by_source(steps);
    let mut unrecorded = Vec::new();
    let mut is_taken = vec![false; changes.len()];
    let (certain, in_doubt): (Vec<_>, Vec<_>) = journaled.into_iter().partition(|write| write.made_at.is_some());
    for write in certain.into_iter().chain(in_doubt) {
        let free = (0..changes.len()).filter(|&position| !is_taken[position] && write.could_be(&changes[position]));
        match free.min_by_key(|&position| changes[position].time.abs_diff(write.time())) {
            Some(position) => {
                is_taken[position] = true;
                // The stream saw the item itself, where the backfill saw an older copy.
                let digests = changes[position].digests.clone();
                changes[position].repair = Some(Repaired { digests, ..write.entry.repair });
            }
            // It was not made: another entry's write was made in its place, or the stream covers that moment.
            None if write.made_at.is_none()
                && changes.iter().any(|change| write.could_be(change) || write.follows(change)) => {}
            None => {
                let changes_before =
                    changes.iter().rposition(|change| write.follows(change)).map_or(0, |last| last + 1);
                unrecorded.push((changes_before, write));
            }
        }
    }
    drop_those_never_made(&mut unrecorded, &changes);
    unrecorded.sort_by(|(_, one), (_, other)| one.place().cmp(&other.place()));
    let mut unrecorded = VecDeque::from(unrecorded);
    let mut events = Vec::new();
    for (position, change) in changes.into_iter().enumerate() {
        while let Some((_, write)) = unrecorded.pop_front_if(|(changes_before, _)| *changes_before <= position) {
            events.push(write.into_event());
        }
        events.push(match change.repair {
            Some(repair) => Event::Repair { repair, is_certain: true },
            None => Event::Writer { changed: change.changed },
        });
    }
    events.extend(unrecorded.into_iter().map(|(_, write)| write.into_event()));
    events
}

/// A write in doubt that came after a repair on the stream has no record because it was not made. If it were taken for
/// an older write, that repair's value would pass for a writer's.
fn drop_those_never_made(unrecorded: &mut Vec<(usize, Journaled)>, changes: &[StreamChange]) {
    let writes: Vec<_> = unrecorded.iter().map(|(_, write)| write).collect();
    let never_made: Vec<_> = writes
        .iter()
        .filter(|write| write.made_at.is_none())
        .filter(|write| write.found_a_value_from(changes, &writes) && !write.is_confirmed_by(changes, &writes))
        .map(|write| write.entry.id)
        .collect();
    unrecorded.retain(|(_, write)| !never_made.contains(&write.entry.id));
}

/// The stream's are in order. A write that is known to have failed is left out, and a step that was read twice counts once.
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
    let journaled = entries.into_iter().filter_map(with_outcome).collect();
    changes.sort_by_key(|change| change.place);
    (journaled, changes)
}
