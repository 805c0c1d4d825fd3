//! What an undo does to an item as it is now.

use std::collections::BTreeMap;

use super::comparison::{Comparison, attributes_of};
use super::history::Attribute;
use super::{History, Key};
use crate::decide::{Expected, GuardedWrite, Write, built_keys, classify};
use crate::item::{Canonical, Item, Malformed, Path, Value, item_json};
use crate::rules::Rules;

/// A condition may be 4 KB, and an attribute takes up to 32 bytes of it.
const MAX_GUARDED: usize = 120;

/// Why attributes were not put back. The later a variant, the more it needs the owner, so an item reports its latest.
/// Among the keys of one index, `Overwritten` wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Why {
    Deleted,
    /// A writer has set it since.
    Overwritten,
    /// It was removed or built again, and the item has changed since. So its owner may have dropped or replaced it too.
    ItemChanged,
    /// It is the table's time to live, and a stale one deletes the item.
    TimeToLive,
    /// Without the wrong rules, a wrong key cannot be told from a right one that has gone stale.
    RulesUnknown,
    /// The old values do not add up to the item that the repair found, so the journal is damaged.
    Damaged,
}

/// What an undo must know beside the repairs.
#[derive(Clone, Copy, Default)]
pub struct Scope<'s> {
    pub time_to_live: Option<&'s str>,
    /// Without it, every repair is taken back.
    pub corrected: Option<&'s Rules>,
    /// The rules that made the repairs, where they are known.
    pub wrong: &'s [Rules],
    /// Only the items that were repaired as one of these types. Empty for all.
    pub types: &'s [String],
}

/// Attributes that stay as they are, with the values that they had before the repairs. `None` is absent.
pub type OldValues = BTreeMap<String, Option<Canonical>>;

/// # Guarantees
/// - An attribute is written only while it holds what a repair left in it, and the guard holds it to that.
/// - A restored attribute needs no write, so an undo can be repeated.
///
/// # The race that is left
/// A removed value comes back only if the item is as the repair left it. The guard can name only attributes that
/// exist, and only [`MAX_GUARDED`] of them. It misses a writer that, between the read and the write, changes none of those.
#[derive(Debug, Default)]
pub struct Restoration {
    put_back: BTreeMap<String, Canonical>,
    remove: Vec<String>,
    /// Restored already, and in a group with one that is written.
    kept: Vec<String>,
    /// What the corrected rules read. A writer that changes one may make the repair right.
    judged_by: Vec<String>,
    needs_whole_item: bool,
    pub skipped: OldValues,
    /// Those of `skipped` that a writer has set since, with the other keys of their indexes.
    pub out_of_date: Vec<String>,
    pub why: Option<Why>,
    /// Whether a repair stays because the corrected rules agree with it.
    pub keeps_a_repair: bool,
}

impl History {
    /// `item` is from a consistent read, and `None` when it is deleted.
    pub fn restoration(&self, item: Option<&Item<'_>>, scope: Scope<'_>) -> Result<Restoration, Malformed> {
        if !scope.types.is_empty() && !self.was_repaired_as_one_of(item, scope)? {
            return Ok(Restoration::default());
        }
        let Some(item) = item else {
            // After a partial undo, nobody needs to hear of each deleted item that a right rule had stamped.
            let is_listed = scope.corrected.is_none() || self.attributes.values().any(|each| each.original.is_some());
            return Ok(if is_listed { self.skipped_whole(Why::Deleted) } else { Restoration::default() });
        };
        let (mut restoration, digest) = (Restoration::default(), item.digest());
        if self.is_damaged(item, &digest) {
            return Ok(self.skipped_whole(Why::Damaged));
        }
        let comparison =
            scope.corrected.map(|corrected| Comparison::new(corrected, scope.wrong, self, item)).transpose()?;
        let inputs = scope.corrected.into_iter().flat_map(|corrected| corrected.decision_attributes().iter());
        restoration.judged_by = inputs.map(ToString::to_string).collect();
        let built =
            Vec::from_iter(scope.wrong.iter().flat_map(|rules| built_keys(rules, item, &classify(rules, item))));
        for group in &self.groups {
            let members = group.iter().filter_map(|name| Some((name, self.attributes.get(name)?)));
            let now = |name: &str| item.stored(name).map(Value::canonical);
            let (restored, differing): (Vec<_>, Vec<_>) = members.partition(|(name, each)| now(name) == each.original);
            let is_right = comparison
                .as_ref()
                .filter(|_| !differing.is_empty())
                .map_or(Some(false), |each| each.agrees_with(group));
            if is_right == Some(true) {
                restoration.keeps_a_repair = true;
                continue;
            }
            let obstacle = |(name, each): &(&String, &Attribute)| {
                let is_built = built.iter().any(|(key, _)| key == name);
                match each.obstacle(&now(name), &digest, scope.time_to_live == Some(name)) {
                    // A later repair that is in none of the sources may have built it.
                    Some(Why::Overwritten) if is_built && !each.left_by_us.is_empty() => Some(Why::ItemChanged),
                    obstacle => obstacle,
                }
            };
            let obstacles: Vec<_> = differing.iter().filter_map(obstacle).collect();
            let names = differing.iter().map(|(name, _)| (*name).clone());
            // One newer key makes all of an index's old keys wrong, so nobody is told to put them back.
            let why = if obstacles.contains(&Why::Overwritten) {
                restoration.out_of_date.extend(names.clone());
                Some(Why::Overwritten)
            } else {
                obstacles.into_iter().max().or(is_right.is_none().then_some(Why::RulesUnknown))
            };
            if why.is_some() {
                restoration.why = restoration.why.max(why);
                restoration.skipped.extend(names.zip(differing.iter().map(|(_, each)| each.original.clone())));
            } else if !differing.is_empty() {
                restoration.kept.extend(restored.iter().map(|(name, _)| (*name).clone()));
                differing.into_iter().for_each(|(name, each)| restoration.add(name, each));
            }
        }
        Ok(restoration)
    }

    /// The item is judged with the values that the repairs left, since a writer may have changed or deleted it.
    fn was_repaired_as_one_of(&self, item: Option<&Item<'_>>, scope: Scope<'_>) -> Result<bool, Malformed> {
        let mut attributes = item.map_or_else(|| self.key.clone(), attributes_of);
        for (name, each) in &self.attributes {
            let written = each.left_by_us.iter().flatten().find(|left| Some(*left) != each.original.as_ref());
            attributes.extend(written.map(|value| (name.clone(), value.clone())));
        }
        let json = item_json(&attributes);
        let repaired = Item::parse(&json)?;
        let mut judges = scope.wrong.iter().chain(scope.corrected.filter(|_| scope.wrong.is_empty()));
        Ok(judges.any(|rules| {
            classify(rules, &repaired).name().is_some_and(|name| scope.types.iter().any(|wanted| wanted == name))
        }))
    }

    fn skipped_whole(&self, why: Why) -> Restoration {
        Restoration { skipped: self.originals(), why: Some(why), ..Restoration::default() }
    }

    /// Journals of version 1 have no checksums. But an item that is as the repairs left it must go back to the digest
    /// that they found.
    fn is_damaged(&self, item: &Item<'_>, digest: &String) -> bool {
        let is_no_value = |each: &Attribute| each.original.as_ref().is_some_and(|value| value.value().is_err());
        let goes_back_to = |found_as: &String| {
            Item::parse(&item_json(&self.as_written(item))).is_ok_and(|restored| restored.digest() == *found_as)
        };
        self.attributes.values().any(is_no_value)
            || (self.left_as.as_ref() == Some(digest) && !self.found_as.as_ref().is_none_or(goes_back_to))
    }

    pub fn originals(&self) -> OldValues {
        let to_restore =
            self.attributes.iter().filter(|(name, _)| self.groups.iter().any(|group| group.contains(*name)));
        to_restore.map(|(name, each)| (name.clone(), each.original.clone())).collect()
    }
}

impl Attribute {
    fn obstacle(&self, now: &Option<Canonical>, item_digest: &String, is_time_to_live: bool) -> Option<Why> {
        if !self.left_by_us.contains(now) {
            Some(Why::Overwritten)
        } else if is_time_to_live && self.original.is_some() {
            Some(Why::TimeToLive)
        } else {
            self.removed_from.as_ref().filter(|digests| !digests.contains(item_digest)).map(|_| Why::ItemChanged)
        }
    }
}

impl Restoration {
    fn add(&mut self, name: &str, attribute: &Attribute) {
        match &attribute.original {
            Some(value) => drop(self.put_back.insert(name.to_owned(), value.clone())),
            None => self.remove.push(name.to_owned()),
        }
        self.needs_whole_item |= attribute.removed_from.is_some();
    }

    pub fn needs_a_write(&self) -> bool {
        !self.put_back.is_empty() || !self.remove.is_empty()
    }

    /// Calls `make` with the write. `item` is the one that this was planned on.
    pub fn with_write<T>(
        &self,
        key: &Key,
        item: &Item<'_>,
        make: impl FnOnce(&GuardedWrite<'_>) -> T,
    ) -> Result<T, Malformed> {
        let values = item_json(&self.put_back);
        let values = Item::parse(&values)?;
        let put_back = values.attributes().iter().map(|each| (&*each.name, Some(Write::PutBack(each.value))));
        let removed = self.remove.iter().map(|name| (name.as_str(), Some(Write::Remove)));
        let mut guarded: Vec<_> =
            put_back.chain(removed).chain(self.kept.iter().map(|name| (name.as_str(), None))).collect();
        let rest = item.attributes().iter().filter(|_| self.needs_whole_item).map(|each| &*each.name);
        for other in self.judged_by.iter().map(String::as_str).chain(rest).filter(|name| !key.contains_key(*name)) {
            if guarded.len() < MAX_GUARDED && guarded.iter().all(|(name, _)| *name != other) {
                guarded.push((other, None));
            }
        }
        let missing = Malformed { expected: "the table's keys in the item", offset: 0 };
        let key = key.keys().map(|name| Ok((name.as_str(), item.get(name).ok_or(missing)?)));
        let expected = guarded.into_iter().map(|(name, write)| Expected::as_seen(Path::top_level(name), item, write));
        Ok(make(&GuardedWrite { key: key.collect::<Result<_, _>>()?, expected: expected.collect() }))
    }
}
