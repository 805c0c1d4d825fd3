//! What a journal or the stream tells of one item. Journals store [`Step`]s: see docs/formats.md.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::stand_in::hash_of;
use crate::decide::{Decision, Finding, decide};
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
    /// The attributes that the corrected rules would have left just so. Only the stream has the image that tells.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub right: Vec<String>,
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
    Undo(PlannedUndo),
}

/// What an earlier undo set out to write. Its write is on the stream, and is neither a writer's nor a repair.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedUndo {
    pub key: Key,
    /// When that undo ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub during: Option<[i64; 2]>,
    /// For each attribute, the hashes of the values that it would replace, and of the one that it would put back.
    pub attributes: BTreeMap<String, (BTreeSet<String>, String)>,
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
    /// Which clock gave the time. Whoever reads the journals numbers them, and 0 is AWS's own.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub clock: u32,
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
    /// The hashes of each of those before and after. Empty if the write changed anything else.
    pub hashes: Vec<[String; 2]>,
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
            | Self::Undo(PlannedUndo { key, .. })
            | Self::Stream(StreamChange { key, .. }) => key,
        }
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Canonical> {
        let repair = match self {
            Self::Write(entry) => Some(&mut entry.repair),
            Self::Stream(change) => change.repair.as_mut(),
            _ => None,
        };
        let attributes = repair.into_iter().flat_map(|repair| repair.attributes.values_mut());
        attributes.flat_map(|Values { before, after }| before.iter_mut().chain(after))
    }
}

fn is_zero(number: &u32) -> bool {
    *number == 0
}

impl Values {
    fn hashes(&self) -> [String; 2] {
        [&self.before, &self.after].map(|value| hash_of(value.as_ref()))
    }
}

pub fn key_of(rules: &Rules, item: &Item<'_>) -> Key {
    rules.table.keys().filter_map(|name| Some((name.to_owned(), item.stored(name)?.canonical()))).collect()
}

fn values(name: &str, old: &Item<'_>, new: &Item<'_>) -> Values {
    Values { before: old.stored(name).map(Value::canonical), after: new.stored(name).map(Value::canonical) }
}

/// By this a journal's entry finds the record of its own write.
fn fingerprint_of<'n>(changed: impl Iterator<Item = (&'n String, [String; 2])>) -> String {
    let mut changed = Vec::from_iter(changed);
    changed.sort();
    fingerprint(&Vec::from_iter(changed.iter().flat_map(|(name, [before, after])| [name.as_str(), before, after])))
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
        Ok(Self { key: key_of(rules, item), id, time, sequence: String::new(), clock: 0, repair })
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
            right: Vec::new(),
        }
    }

    /// Notes what these rules would have written too, and returns whether that is all of it.
    pub fn hold_against(&mut self, corrected: &Rules, old: &Item<'_>, new: &Item<'_>) -> bool {
        let decision = decide(corrected, old);
        let repaired = decision.repair.applied_to(old);
        // Keys that follow from a wrong stamp would pass for right.
        let is_stamped_wrongly =
            [Finding::KeyMismatch, Finding::Undeclared].iter().any(|each| decision.class.findings.has(*each));
        if let Some(wanted) = Item::parse(&repaired).ok().filter(|_| !is_stamped_wrongly) {
            let wrong = wanted.changed_from(new);
            let is_wrong = |name: &String| wrong.iter().any(|wrong| wrong == name);
            let is_in_a_wrong_index =
                |name| self.indexes.iter().any(|keys| keys.contains(name) && keys.iter().any(is_wrong));
            self.right =
                self.attributes.keys().filter(|name| !is_wrong(name) && !is_in_a_wrong_index(name)).cloned().collect();
        }
        self.right.len() == self.attributes.len()
    }

    /// The values that it set.
    pub(super) fn written(&self) -> impl Iterator<Item = (&str, &Canonical)> {
        let changed = self.attributes.iter().filter(|(_, values)| values.before != values.after);
        changed.filter_map(|(name, values)| Some((name.as_str(), values.after.as_ref()?)))
    }

    /// The values that it found.
    pub(super) fn found(&self) -> impl Iterator<Item = (&str, &Canonical)> {
        self.attributes.iter().filter_map(|(name, values)| Some((name.as_str(), values.before.as_ref()?)))
    }

    pub(super) fn fingerprint(&self) -> String {
        let changed = self.attributes.iter().filter(|(_, values)| values.before != values.after);
        fingerprint_of(changed.map(|(name, values)| (name, values.hashes())))
    }
}

impl StreamChange {
    /// `new` is `None` for a remove. A modify that changes none of the attributes that `matters` gives nothing.
    /// It is a repair if any of the `candidates` would have made it. Their table keys are the same.
    pub fn new(
        candidates: &[&Rules],
        (old, new): (&Item<'_>, Option<&Item<'_>>),
        place: (usize, u64),
        time: i64,
        matters: impl Fn(&str) -> bool,
    ) -> Option<Self> {
        let key = key_of(candidates.first()?, old);
        let mut change =
            Self { key, place, time, changed: None, hashes: Vec::new(), digests: Default::default(), repair: None };
        let Some(new) = new else { return Some(change) };
        let names = new.changed_from(old);
        let changed: Vec<_> = names.iter().filter(|name| matters(name)).map(ToString::to_string).collect();
        if changed.is_empty() {
            return None;
        }
        // A write that also changed something else is neither a repair, nor an undo, nor in a journal.
        if changed.len() == names.len() {
            let under = |rules: &&Rules| Some(Repaired::new(rules, &as_repair(rules, old, new)?, old, new));
            change.repair = candidates.iter().find_map(under);
            change.hashes = changed.iter().map(|name| values(name, old, new).hashes()).collect();
            change.digests = [old.digest(), new.digest()];
        }
        Some(Self { changed: Some(changed), ..change })
    }

    pub(super) fn changes(&self) -> impl Iterator<Item = (&String, &[String; 2])> {
        self.changed.iter().flatten().zip(&self.hashes)
    }

    pub(super) fn fingerprint(&self) -> String {
        fingerprint_of(self.changes().map(|(name, hashes)| (name, hashes.clone())))
    }
}

impl PlannedUndo {
    pub(super) fn could_be(&self, change: &StreamChange) -> bool {
        let is_planned = |(name, [before, after]): (&String, &[String; 2])| {
            self.attributes.get(name).is_some_and(|(replaced, original)| replaced.contains(before) && original == after)
        };
        self.during.is_some_and(|[from, to]| (from..=to).contains(&change.time))
            && !change.hashes.is_empty()
            && change.changes().all(is_planned)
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
