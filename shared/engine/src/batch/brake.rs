//! Ends a fight with a writer that undoes each repair.
//!
//! Such a writer only answers our writes, so leaving an item alone once ends the fight over it. A job that puts the
//! same item again and again looks the same. Only speed tells them apart, so only a fast exchange is braked. A slower
//! one is bounded by its own pace, at a write a minute.

use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

/// An item is left alone once this many repairs in a row were undone.
const MAX_STREAK: u8 = 10;
/// An item that is put this long after the last time is always repaired.
const STREAK_TIMEOUT_SECONDS: u32 = 60;
/// About 9 MB. An instance repairs fewer items than this in a minute, so a larger fight is a slow one.
const MAX_ITEMS: usize = 450_000;
const PURGE_EVERY: Duration = Duration::from_secs(5);

/// A hash of the stream's name and the item's key.
pub type ItemId = u64;

/// What a record says about a fight over its item.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Move {
    /// A writer changed something of its own, which ends a streak.
    RealChange,
    /// Such as the record of our own repair.
    Harmless,
    UndidARepair,
    /// The stream has no old images. So the item is compared with its last record, by a hash of how it is once repaired.
    LeftItAs(u16),
}

#[derive(Clone, Copy)]
struct Streak {
    /// In epoch seconds, by the record: our own clock would count a backlog of slow puts as fast ones.
    latest: u32,
    length: u8,
    content: u16,
}

impl Streak {
    fn is_live(self, time: u32) -> bool {
        time.abs_diff(self.latest) < STREAK_TIMEOUT_SECONDS
    }
}

pub struct Brake {
    streaks: HashMap<ItemId, Streak>,
    started: Instant,
    purged_at: Instant,
}

impl Default for Brake {
    fn default() -> Self {
        Self { streaks: HashMap::default(), started: Instant::now(), purged_at: Instant::now() }
    }
}

impl Brake {
    /// Call it for each record of a batch, before the batch's repairs.
    pub fn note_move(&mut self, item: ItemId, made: Move) {
        let ends_the_streak = match made {
            Move::RealChange => true,
            Move::Harmless | Move::UndidARepair => false,
            Move::LeftItAs(content) => self.streaks.get(&item).is_some_and(|streak| streak.content != content),
        };
        if ends_the_streak {
            self.streaks.remove(&item);
        }
    }

    /// Whether to leave an item alone that a record of this time shows to be wrong.
    pub fn is_on(&self, item: ItemId, made: Move, time: Option<i64>) -> bool {
        matches!(made, Move::UndidARepair | Move::LeftItAs(_))
            && self.streak_length(item, self.seconds(time)) >= MAX_STREAK
    }

    pub fn note_repair(&mut self, item: ItemId, made: Move, time: Option<i64>) {
        let content = match made {
            Move::RealChange | Move::Harmless => return,
            Move::UndidARepair => 0,
            Move::LeftItAs(content) => content,
        };
        let latest = self.seconds(time);
        // A live streak never makes room for a new one. In a fight over more items, none would ever grow.
        if self.streaks.contains_key(&item) || self.has_room(latest) {
            let length = self.streak_length(item, latest).saturating_add(1);
            self.streaks.insert(item, Streak { latest, length, content });
        }
    }

    fn streak_length(&self, item: ItemId, time: u32) -> u8 {
        self.streaks.get(&item).filter(|streak| streak.is_live(time)).map_or(0, |streak| streak.length)
    }

    /// A record that somebody made up may have no time.
    fn seconds(&self, time: Option<i64>) -> u32 {
        time.map_or_else(|| self.started.elapsed().as_secs() as u32, |time| time as u32)
    }

    fn has_room(&mut self, time: u32) -> bool {
        // Purging before the map grows keeps it as small as the last minute's repairs.
        let is_full = self.streaks.len() >= self.streaks.capacity().min(MAX_ITEMS);
        if is_full && self.purged_at.elapsed() >= PURGE_EVERY {
            self.purged_at = Instant::now();
            self.streaks.retain(|_, streak| streak.is_live(time));
        }
        self.streaks.len() < MAX_ITEMS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the item was repaired.
    fn put(brake: &mut Brake, item: ItemId, made: Move, second: i64) -> bool {
        brake.note_move(item, made);
        let is_repaired = !brake.is_on(item, made, Some(second));
        if is_repaired {
            brake.note_repair(item, made, Some(second));
        }
        is_repaired
    }

    #[test]
    fn a_fight_ends_after_ten_rounds_however_many_items_it_is_over() {
        for (items, seconds_a_round) in [(1, 0), (1, 59), (120_000, 30)] {
            let (mut brake, mut fought) = (Brake::default(), Vec::from_iter(0..items));
            let is_over = |round: &i64| {
                fought.retain(|&item| put(&mut brake, item, Move::UndidARepair, round * seconds_a_round));
                fought.is_empty()
            };
            assert_eq!((0..100).find(is_over), Some(10), "{items} items, {seconds_a_round} s a round");
        }
    }

    #[test]
    fn puts_a_minute_apart_are_always_repaired_and_a_pause_starts_the_count_over() {
        let mut brake = Brake::default();
        assert!((0..100).all(|minute| put(&mut brake, 1, Move::UndidARepair, 60 * minute)));
        assert_eq!((0..20).filter(|_| put(&mut brake, 2, Move::UndidARepair, 0)).count(), 10);
        assert!(put(&mut brake, 2, Move::UndidARepair, 60));
    }

    #[test]
    fn a_real_change_starts_the_count_over() {
        let mut brake = Brake::default();
        for _ in 0..10 {
            assert!(
                (0..9).all(|_| put(&mut brake, 1, Move::UndidARepair, 0)) && put(&mut brake, 1, Move::RealChange, 0)
            );
        }
    }

    #[test]
    fn without_old_images_only_the_same_content_counts_as_a_fight() {
        let mut brake = Brake::default();
        assert!((0..100).all(|number| put(&mut brake, 1, Move::LeftItAs(number % 2), 0)));
        assert_eq!((0..20).filter(|_| put(&mut brake, 2, Move::LeftItAs(7), 0)).count(), 10);
    }

    #[tokio::test(start_paused = true)]
    async fn one_wipe_of_more_items_than_it_can_follow_is_repaired_and_then_forgotten() {
        let mut brake = Brake::default();
        assert!((0..MAX_ITEMS as u64 + 1_000).all(|item| put(&mut brake, item, Move::UndidARepair, 0)));
        assert_eq!(brake.streaks.len(), MAX_ITEMS);
        tokio::time::advance(PURGE_EVERY).await;
        assert_eq!((0..20).filter(|_| put(&mut brake, u64::MAX, Move::UndidARepair, 60)).count(), 10);
    }
}
