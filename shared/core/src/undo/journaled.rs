//! One item's writes as journals tell them, in order.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::{JournalEntry, Repaired};
use crate::item::Canonical;

/// How far a backfill's clock may be from DynamoDB's. AWS refuses a request that is signed further off.
pub(super) const MAX_CLOCK_SKEW_MS: i64 = 15 * 60 * 1_000;

pub(super) struct Journaled {
    pub entry: JournalEntry,
    /// `None` when a crash or a lost answer left open whether the write was made.
    pub made_at: Option<i64>,
}

impl Journaled {
    pub fn time(&self) -> i64 {
        self.made_at.unwrap_or(self.entry.time)
    }

    /// Sequence numbers are digits of uneven length.
    fn place(&self) -> (i64, usize, &str, u64) {
        (self.time(), self.entry.sequence.len(), &self.entry.sequence, self.entry.id)
    }
}

/// What one write leaves and a later one can find.
#[derive(PartialEq, Eq, Hash)]
enum Trace<'w> {
    Item(&'w str),
    Value((&'w str, &'w Canonical)),
}

fn left_by(repair: &Repaired) -> impl Iterator<Item = Trace<'_>> {
    repair.written().map(Trace::Value).chain([Trace::Item(&repair.digests[1])])
}

fn found_by(repair: &Repaired) -> impl Iterator<Item = Trace<'_>> {
    repair.found().map(Trace::Value).chain([Trace::Item(&repair.digests[0])])
}

/// The writes of one clock that have no place yet.
#[derive(Default)]
struct Queue<'w> {
    writes: VecDeque<(usize, &'w Journaled)>,
    /// How many of them leave each trace.
    traces: HashMap<Trace<'w>, usize>,
}

impl Queue<'_> {
    fn has_a_cause_of(&self, write: &Journaled) -> bool {
        let is_near =
            |(_, next): &(usize, &Journaled)| next.time().abs_diff(write.time()) <= 2 * MAX_CLOCK_SKEW_MS as u64;
        self.writes.front().is_some_and(is_near)
            && found_by(&write.entry.repair).any(|trace| self.traces.get(&trace).is_some_and(|count| *count > 0))
    }
}

/// The positions of the writes, earliest first. One clock's times are trusted. Between two clocks, a write comes
/// after the one whose value it found, and only where that says nothing does the time decide.
pub(super) fn order_of(writes: &[&Journaled]) -> Vec<usize> {
    let mut sorted = Vec::from_iter(writes.iter().copied().enumerate());
    sorted.sort_by(|(_, one), (_, other)| one.place().cmp(&other.place()));
    let mut by_clock = BTreeMap::<u32, Queue<'_>>::new();
    for (position, write) in sorted {
        let queue = by_clock.entry(write.entry.clock).or_default();
        queue.writes.push_back((position, write));
        left_by(&write.entry.repair).for_each(|trace| *queue.traces.entry(trace).or_default() += 1);
    }
    let mut order = Vec::new();
    while let Some(clock) = next_clock(&by_clock) {
        let Some(queue) = by_clock.get_mut(&clock) else { break };
        let Some((position, write)) = queue.writes.pop_front() else { break };
        left_by(&write.entry.repair).for_each(|trace| *queue.traces.entry(trace).or_default() -= 1);
        order.push(position);
        by_clock.retain(|_, queue| !queue.writes.is_empty());
    }
    order
}

fn next_clock(by_clock: &BTreeMap<u32, Queue<'_>>) -> Option<u32> {
    let mut heads =
        Vec::from_iter(by_clock.iter().filter_map(|(clock, queue)| Some((*clock, queue.writes.front()?.1))));
    heads.sort_by(|(_, one), (_, other)| one.place().cmp(&other.place()));
    let waits = |(own, write): &&(u32, &Journaled)| {
        by_clock.iter().any(|(clock, queue)| clock != own && queue.has_a_cause_of(write))
    };
    heads.iter().find(|head| !waits(head)).or(heads.first()).map(|(clock, _)| *clock)
}
