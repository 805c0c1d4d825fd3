//! Ends a fight with a writer that undoes each repair.
//!
//! Such a writer only answers our writes, so leaving an item alone once ends the fight over it. A writer that wipes
//! a stamp by accident looks the same, except that it does so seldom, or between real changes.

use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

/// An item is left alone once this many repairs in a row were undone.
const MAX_STREAK: u8 = 10;
/// A streak ends when the item has had no repair for this long. A round of a fight can take minutes: either side
/// may wait five to fill a batch, or lag behind the stream.
const STREAK_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// About 4 MB.
const MAX_ITEMS: usize = 100_000;
/// With this many items of one kind left alone, that kind is in a fight.
const LARGE_FIGHT: u32 = 100;
const PURGE_EVERY: Duration = Duration::from_secs(60);

/// A hash of the stream's name and the item's key.
pub type ItemId = u64;

/// What a fight is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Dispute {
    pub slot: usize,
    /// False when only index keys or `also_stamp` attributes are reverted.
    pub is_over_the_stamp: bool,
}

/// A count that starts over after [`STREAK_TIMEOUT`].
#[derive(Clone, Copy)]
struct Streak {
    length: u32,
    latest: Instant,
}

impl Streak {
    fn length(streak: Option<&Self>, now: Instant) -> u32 {
        streak.filter(|streak| now - streak.latest < STREAK_TIMEOUT).map_or(0, |streak| streak.length)
    }

    fn extended(streak: Option<&Self>, now: Instant) -> Self {
        Self { length: Self::length(streak, now).saturating_add(1), latest: now }
    }
}

#[derive(Default)]
pub struct Brake {
    /// By item, how many repairs in a row a writer has reverted.
    repairs: HashMap<ItemId, Streak>,
    /// By dispute, how many items have reached [`MAX_STREAK`].
    fights: HashMap<Dispute, Streak>,
    purged_at: Option<Instant>,
}

impl Brake {
    /// Whether to leave an item alone whose repair was just undone.
    pub fn is_on(&self, item: ItemId, dispute: Dispute, now: Instant) -> bool {
        match self.repairs.get(&item) {
            Some(streak) => Streak::length(Some(streak), now) >= MAX_STREAK.into(),
            // The map is full, so this item is braked if many tracked items of its kind are.
            None => self.repairs.len() >= MAX_ITEMS && Streak::length(self.fights.get(&dispute), now) >= LARGE_FIGHT,
        }
    }

    /// Notes a repair that was made after a writer reverted the last one.
    pub fn note_repair(&mut self, item: ItemId, dispute: Dispute, now: Instant) {
        // A live streak never makes room for a new one. In a fight over more items, none would ever grow.
        if self.repairs.len() >= MAX_ITEMS && !self.repairs.contains_key(&item) {
            self.purge(now);
            if self.repairs.len() >= MAX_ITEMS {
                return;
            }
        }
        let streak = Streak::extended(self.repairs.get(&item), now);
        self.repairs.insert(item, streak);
        if streak.length == u32::from(MAX_STREAK) {
            self.fights.insert(dispute, Streak::extended(self.fights.get(&dispute), now));
        }
    }

    /// A real change ends the item's streak.
    pub fn note_change(&mut self, item: ItemId) {
        self.repairs.remove(&item);
    }

    fn purge(&mut self, now: Instant) {
        if self.purged_at.is_none_or(|at| now - at >= PURGE_EVERY) {
            self.purged_at = Some(now);
            self.repairs.retain(|_, streak| Streak::length(Some(streak), now) > 0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEYS: Dispute = Dispute { slot: 0, is_over_the_stamp: false };
    const STAMP: Dispute = Dispute { slot: 0, is_over_the_stamp: true };
    const MINUTE: Duration = Duration::from_secs(60);

    /// Whether the item was repaired.
    fn undo(brake: &mut Brake, item: ItemId, dispute: Dispute, now: Instant) -> bool {
        let is_repaired = !brake.is_on(item, dispute, now);
        if is_repaired {
            brake.note_repair(item, dispute, now);
        }
        is_repaired
    }

    /// Plays a writer that undoes every repair, beside one that wipes some other item's stamp in each round.
    fn rounds_of_a_fight(items: u64, round: Duration) -> u32 {
        let (mut brake, start) = (Brake::default(), Instant::now());
        let mut fought: Vec<ItemId> = (0..items).collect();
        for number in 1..100 {
            let now = start + round * number;
            fought.retain(|&item| undo(&mut brake, item, KEYS, now));
            assert!(undo(&mut brake, items + u64::from(number), STAMP, now), "an accident was not repaired");
            assert!(brake.repairs.len() <= MAX_ITEMS);
            if fought.is_empty() {
                return number;
            }
        }
        panic!("{} items are still fought over", fought.len())
    }

    #[test]
    fn a_fight_dies_down_however_large_or_slow() {
        for (items, round) in
            [(1, Duration::from_millis(10)), (1, 25 * MINUTE), (10_500, MINUTE), (250_000, 10 * MINUTE)]
        {
            assert_eq!(rounds_of_a_fight(items, round), 11, "{items} items, {round:?} a round");
        }
    }

    #[test]
    fn a_stamp_that_is_wiped_now_and_then_is_always_repaired() {
        let (mut brake, start) = (Brake::default(), Instant::now());
        assert!((0..100).all(|hour| undo(&mut brake, 1, STAMP, start + 60 * MINUTE * hour)));
        for _ in 0..100 {
            assert!((0..5).all(|_| undo(&mut brake, 2, STAMP, start)));
            brake.note_change(2);
        }
    }

    #[test]
    fn one_wipe_of_more_items_than_it_can_follow_is_repaired_and_then_forgotten() {
        let (mut brake, start) = (Brake::default(), Instant::now());
        assert!((0..2 * MAX_ITEMS as u64).all(|item| undo(&mut brake, item, STAMP, start)));
        let repairs = (0..20).filter(|_| undo(&mut brake, u64::MAX, KEYS, start + STREAK_TIMEOUT)).count();
        assert_eq!(repairs, 10);
    }
}
