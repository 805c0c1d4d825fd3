//! How far a segment has come. State files and the bucket store this: see docs/formats.md.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// With keys of 3 KB, this keeps a segment's progress within Step Functions' 256 KB.
const MAX_EXAMPLES: usize = 10;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Progress {
    /// The last key that is behind us, as DynamoDB JSON. In an undo, a place in the worklist.
    pub cursor: Option<String>,
    pub done: bool,
    pub counts: Counts,
    /// The first of the items that were skipped.
    pub examples: Vec<Skipped>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub scanned: u64,
    pub repaired: u64,
    pub untyped: u64,
    /// Items whose stored type is wrong, and was not asked to be replaced.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub mistyped: u64,
    /// In an undo: items that keep a repair, because the corrected rules agree with it.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub agreed: u64,
    /// In a seed: the events that the target accepted. `repaired` is then the items that the route takes.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub events: u64,
    pub write_units: u64,
    #[serde(rename = "undone")]
    pub skipped: BTreeMap<Reason, u64>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Skipped {
    /// DynamoDB JSON.
    pub key: String,
    pub reason: Reason,
    /// DynamoDB's words, if it refused the write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    KeptChanging,
    NeedsRemovals,
    Refused,
    Signed,
    TooLarge,
    // Only an undo has these.
    Deleted,
    Overwritten,
    ItemChanged,
    TimeToLive,
    RulesUnknown,
    Damaged,
    /// Only a seed has this.
    Undeliverable,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Reason {
    pub fn remedy(self) -> &'static str {
        match self {
            Self::NeedsRemovals => "run again with --allow-removals",
            Self::KeptChanging => "run again",
            Self::TooLarge => "make the items smaller",
            Self::Signed => "leave the managed attributes out of the signature, then set write_signed_items",
            Self::Refused => "correct what DynamoDB says of each item",
            Self::Deleted => "none: a deleted item is never revived",
            Self::Overwritten => "keep the writer's value, and check the other keys of its index",
            Self::ItemChanged => "put the old value back yourself, if the item's writer still wants it",
            Self::TimeToLive => "set it yourself: a stale time to live deletes the item",
            Self::RulesUnknown => "name the rules that made the journal with --wrong, and repeat the undo",
            Self::Undeliverable => "correct what the target says of each item, and run again",
            Self::Damaged => "copy the journal again, and repeat the undo",
        }
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Progress {
    pub fn note(&mut self, skipped: &[Skipped]) {
        skipped.iter().for_each(|item| *self.counts.skipped.entry(item.reason).or_default() += 1);
        let room = MAX_EXAMPLES.saturating_sub(self.examples.len());
        self.examples.extend(skipped.iter().take(room).cloned());
    }
}

impl Counts {
    pub fn sum<'p>(segments: impl IntoIterator<Item = &'p Progress>) -> Self {
        let mut sum = Self::default();
        for Progress { counts, .. } in segments {
            sum.scanned += counts.scanned;
            sum.repaired += counts.repaired;
            sum.untyped += counts.untyped;
            sum.mistyped += counts.mistyped;
            sum.agreed += counts.agreed;
            sum.events += counts.events;
            sum.write_units += counts.write_units;
            counts.skipped.iter().for_each(|(reason, count)| *sum.skipped.entry(*reason).or_default() += count);
        }
        sum
    }
}
