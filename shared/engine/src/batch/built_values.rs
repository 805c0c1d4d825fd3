//! The index keys that the rules were lately seen to have built.
//!
//! A record's old image shows whether the rules built a key. But when a writer changes an item twice before its repair,
//! only the first record shows that. Forgetting costs a copy in the bucket that nobody needs.

use std::hash::BuildHasher as _;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use typestamp_core::item::Value;

use super::brake::ItemId;

/// Two generations of this many take about 2 MB.
const GENERATION: usize = 100_000;

/// It holds hashes, and no value.
#[derive(Default)]
pub struct BuiltValues {
    young: HashSet<u64>,
    old: HashSet<u64>,
}

fn hash(item: ItemId, attribute: &str, value: Value<'_>) -> u64 {
    FixedState::default().hash_one((item, attribute, value.kind() as u8, value.text()))
}

impl BuiltValues {
    pub fn add(&mut self, item: ItemId, attribute: &str, value: Value<'_>) {
        self.young.insert(hash(item, attribute, value));
    }

    pub fn forget(&mut self, item: ItemId, attribute: &str, value: Value<'_>) {
        let hash = hash(item, attribute, value);
        self.young.remove(&hash);
        self.old.remove(&hash);
    }

    pub fn has(&self, item: ItemId, attribute: &str, value: Value<'_>) -> bool {
        let hash = hash(item, attribute, value);
        self.young.contains(&hash) || self.old.contains(&hash)
    }

    /// Only between batches, since a batch's repairs rely on what its triage added.
    pub fn forget_the_oldest(&mut self) {
        if self.young.len() >= GENERATION {
            self.old = std::mem::take(&mut self.young);
        }
    }
}
