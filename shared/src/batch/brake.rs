//! Ends a fight with a writer that undoes each repair.

use std::time::Duration;

use foldhash::HashMap;
use tokio::time::Instant;

const MAX_WRITES_PER_WINDOW: u32 = 10;
const WINDOW: Duration = Duration::from_secs(60);
const MAX_ITEMS: usize = 10_000;

/// Table, partition key and sort key.
type Item = [String; 3];

/// Per contested item, when its window began and the repairs in it.
#[derive(Default)]
pub struct Brake(HashMap<Item, (Instant, u32)>);

impl Brake {
    pub fn is_on(&self, item: &Item, now: Instant) -> bool {
        self.0.get(item).is_some_and(|&(since, writes)| now - since < WINDOW && writes >= MAX_WRITES_PER_WINDOW)
    }

    pub fn note_write(&mut self, item: Item, now: Instant) {
        // Forget the items with the fewest repairs first: they are the least likely to be in a fight.
        for fewest in 0..=MAX_WRITES_PER_WINDOW {
            if self.0.len() < MAX_ITEMS {
                break;
            }
            self.0.retain(|_, &mut (since, writes)| now - since < WINDOW && writes > fewest);
        }
        let (since, writes) = self.0.entry(item).or_insert((now, 0));
        if now - *since >= WINDOW {
            (*since, *writes) = (now, 0);
        }
        *writes += 1;
    }
}
