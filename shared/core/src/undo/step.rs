//! What a journal or the stream tells of one item. Journals store [`Step`]s: see docs/formats.md.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::decide::{Decision, decide};
use crate::item::{Canonical, Item, Malformed, Value};
use crate::rules::{IndexRule, Rules};
use crate::text::fingerprint;

/// An item's key.
pub type Key = BTreeMap<String, Canonical>;

/// An attribute before and after a write. `None` is absent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Values {
    pub before: Option<Canonical>,
    pub after: Option<Canonical>,
}

/// What one repair did to one item.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Repaired {
    /// With all keys of each index that it touched, changed or not.
    pub attributes: BTreeMap<String, Values>,
    /// The keys of each of those indexes, which go back together.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Vec<String>>,
    /// [`Item::digest`] before and after.
    pub digests: [String; 2],
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// A backfill or the processor is about to make this write.
    Write(JournalEntry),
    /// That write was made. Without this or `NotMade`, nobody knows.
    Made {
        key: Key,
        id: u64,
        time: i64,
    },
    NotMade {
        key: Key,
        id: u64,
    },
    Stream(StreamChange),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct JournalEntry {
    pub key: Key,
    pub id: u64,
    /// Epoch milliseconds, like every time here.
    pub time: i64,
    /// In the processor's copies: the sequence number of the record, since records' times are whole seconds.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub sequence: String,
    #[serde(flatten)]
    pub repair: Repaired,
}

/// A modify or a remove on the stream, by anyone.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StreamChange {
    pub key: Key,
    /// How many ancestors its shard has, then its place in the shard. This orders one item's changes.
    pub place: (usize, u64),
    /// Rounded down to the second.
    pub time: i64,
    /// `None` for a remove.
    pub changed: Option<Vec<String>>,
    /// By which a journal's entry for this very write is found.
    pub fingerprint: String,
    pub digests: [String; 2],
    /// If the new image is exactly what the rules make of the old.
    pub repair: Option<Repaired>,
}

impl Step {
    pub fn key(&self) -> &Key {
        match self {
            Self::Write(JournalEntry { key, .. })
            | Self::Made { key, .. }
            | Self::NotMade { key, .. }
            | Self::Stream(StreamChange { key, .. }) => key,
        }
    }
}

pub fn key_of(rules: &Rules, item: &Item<'_>) -> Key {
    rules.table.keys().filter_map(|name| Some((name.to_owned(), item.stored(name)?.canonical()))).collect()
}

fn values(name: &str, old: &Item<'_>, new: &Item<'_>) -> Values {
    Values { before: old.stored(name).map(Value::canonical), after: new.stored(name).map(Value::canonical) }
}

/// Of the attributes that changed, given in the order of their names.
fn fingerprint_of<'v>(attributes: impl Iterator<Item = (&'v String, &'v Values)>) -> String {
    let changed = attributes.filter(|(_, values)| values.before != values.after);
    let json = |value: &'v Option<Canonical>| value.as_ref().map_or("", Canonical::json);
    let parts = changed.flat_map(|(name, values)| [name.as_str(), json(&values.before), json(&values.after)]);
    fingerprint(&Vec::from_iter(parts))
}

impl JournalEntry {
    pub fn new(
        rules: &Rules,
        item: &Item<'_>,
        decision: &Decision<'_, '_>,
        id: u64,
        time: i64,
    ) -> Result<Self, Malformed> {
        let repaired = decision.repair.applied_to(item);
        let repair = Repaired::new(rules, decision, item, &Item::parse(&repaired)?);
        Ok(Self { key: key_of(rules, item), id, time, sequence: String::new(), repair })
    }
}

impl Repaired {
    fn new(rules: &Rules, decision: &Decision<'_, '_>, old: &Item<'_>, new: &Item<'_>) -> Self {
        let repair = &decision.repair;
        let types = decision.class.rule().into_iter().chain(decision.former_rule());
        let exclusive = rules.indexes.iter().filter(|index| index.exclusive);
        let in_play = types.flat_map(|rule| rules.indexes_of(rule)).chain(exclusive);
        let keys_by_index: Vec<Vec<&str>> = in_play.map(|index| index.attributes().collect()).collect();

        let is_touched = |keys: &&Vec<&str>| keys.len() > 1 && keys.iter().any(|key| repair.touches(key));
        let indexes: BTreeSet<_> = keys_by_index.iter().filter(is_touched).collect();
        let names: BTreeSet<_> = repair.touched().chain(indexes.iter().flat_map(|keys| keys.iter().copied())).collect();
        Self {
            attributes: names.into_iter().map(|name| (name.to_owned(), values(name, old, new))).collect(),
            indexes: indexes.iter().map(|keys| keys.iter().map(ToString::to_string).collect()).collect(),
            digests: [old.digest(), new.digest()],
        }
    }

    pub(super) fn wrote(&self, name: &str, value: &Canonical) -> bool {
        let values = self.attributes.get(name);
        values.is_some_and(|Values { before, after }| after.as_ref() == Some(value) && before != after)
    }

    pub(super) fn fingerprint(&self) -> String {
        fingerprint_of(self.attributes.iter())
    }
}

impl StreamChange {
    /// `new` is `None` for a remove. A modify that changes none of the attributes that `matters` gives nothing.
    pub fn new(
        rules: &Rules,
        (old, new): (&Item<'_>, Option<&Item<'_>>),
        place: (usize, u64),
        time: i64,
        matters: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let key = key_of(rules, old);
        let mut change = Self {
            key,
            place,
            time,
            changed: None,
            fingerprint: String::new(),
            digests: Default::default(),
            repair: None,
        };
        let Some(new) = new else { return Some(change) };
        let names = new.changed_from(old);
        let changed: Vec<_> = names.iter().filter(|name| matters(name)).map(ToString::to_string).collect();
        if changed.is_empty() {
            return None;
        }
        // A write that also changed something else is neither a repair nor in a journal.
        if changed.len() == names.len() {
            let attributes: BTreeMap<_, _> =
                changed.iter().map(|name| (name.clone(), values(name, old, new))).collect();
            change.repair = as_repair(rules, old, new).map(|decision| Repaired::new(rules, &decision, old, new));
            change.fingerprint = fingerprint_of(attributes.iter());
            change.digests = [old.digest(), new.digest()];
        }
        Some(Self { changed: Some(changed), ..change })
    }
}

/// The repair that makes `new` of `old`, if the rules have one.
fn as_repair<'r, 'a>(rules: &'r Rules, old: &Item<'a>, new: &Item<'_>) -> Option<Decision<'r, 'a>> {
    let mut decision = decide(rules, old);
    if decision.repair.is_empty() {
        return None;
    }
    // The same write may have removed the keys of a type that the item had before.
    let is_gone = |name: &&str| old.get(name).is_some() && new.stored(name).is_none() && !decision.repair.touches(name);
    let is_own =
        |name: &&str| decision.class.rule().is_some_and(|rule| rule.managed().any(|own| own.as_str() == *name));
    let keys = rules.indexes.iter().flat_map(IndexRule::attributes);
    let left_behind = BTreeSet::from_iter(keys.filter(|name| is_gone(name) && !is_own(name)));
    decision.repair.remove.extend(left_behind);
    let repaired = decision.repair.applied_to(old);
    let is_exact = Item::parse(&repaired).is_ok_and(|repaired| repaired.changed_from(new).is_empty());
    is_exact.then_some(decision)
}
