//! One index, before and after a backfill.

use std::borrow::Cow;
use std::collections::BTreeMap;

use typestamp_core::decide::Decision;
use typestamp_core::item::{Item, write_joined, write_string, write_units};
use typestamp_core::rules::{IndexRule, Rules};
use typestamp_core::schema::{IndexSchema, Schema};

use super::top::Top;

pub struct Index {
    pub schema: IndexSchema,
    /// The key attributes that rules set.
    managed: Vec<String>,
    /// By type, whether a rule of this index lists it.
    lists: Vec<bool>,
}

/// The source's indexes, then those that only the rules name.
pub fn all(rules: &Rules, schema: Option<&Schema>) -> Vec<Index> {
    let mut schemas = schema.map(|schema| schema.indexes.clone()).unwrap_or_default();
    for rule in &rules.indexes {
        if schemas.iter().all(|known| known.name != rule.name.as_str()) {
            let keys = rule.keys().iter().map(|key| key.attribute.to_string()).collect();
            let mut schema = IndexSchema::whole(&rule.name, keys);
            schema.partition_key_count = rule.partition_key_count();
            schemas.push(schema);
        }
    }
    let index = |schema: IndexSchema| {
        let is_own = |rule: &IndexRule| rule.name.as_str() == schema.name;
        let mut managed = Vec::new();
        for key in rules.indexes.iter().filter(|rule| is_own(rule)).flat_map(IndexRule::keys) {
            let name = key.attribute.to_string();
            if !managed.contains(&name) {
                managed.push(name);
            }
        }
        let lists = rules.types.iter().map(|each| rules.indexes_of(each).any(is_own)).collect();
        Index { schema, managed, lists }
    };
    schemas.into_iter().map(index).collect()
}

/// The partition key's value. Several make a JSON array, since any separator could also be part of a value.
fn partition_name<'v>(keys: &[String], value_of: impl Fn(&str) -> Cow<'v, str>) -> Cow<'v, str> {
    if let [key] = keys {
        return value_of(key);
    }
    let mut name = String::new();
    write_joined(&mut name, ['[', ']'], keys, |name, key| write_string(name, &value_of(key)));
    name.into()
}

pub struct IndexCensus {
    pub members: u64,
    pub members_after: u64,
    pub bytes_after: u64,
    pub partitions: Top,
    /// By slot: items that have the index's keys though no rule gives them to their type, and how many lose them.
    pub leftovers: BTreeMap<usize, (u64, u64)>,
}

/// What one item means for an index's bill.
pub struct IndexEntry {
    pub is_member: bool,
    pub repair_units: u64,
    /// Of one write to the item's entry.
    pub entry_units: u64,
}

impl IndexCensus {
    pub fn new() -> Self {
        Self { members: 0, members_after: 0, bytes_after: 0, partitions: Top::new(2_048), leftovers: BTreeMap::new() }
    }

    pub fn add(
        &mut self,
        index: &Index,
        item: &Item<'_>,
        Decision { class, repair, .. }: &Decision<'_, '_>,
        size_after: usize,
    ) -> IndexEntry {
        let keys = &index.schema.keys;
        let after = |name: &str| match repair.set.iter().find(|(set, _)| *set == name) {
            Some((_, value)) => Some(Cow::Borrowed(value.text.as_str())),
            None => item.get(name).filter(|_| !repair.remove.contains(&name))?.text(),
        };
        let was_member = keys.iter().all(|key| item.get(key).is_some());
        let is_member = if repair.is_empty() { was_member } else { keys.iter().all(|key| after(key).is_some()) };
        self.members += u64::from(was_member);
        if is_member {
            self.members_after += 1;
            self.bytes_after += size_after as u64;
            if let keys @ [_, ..] = index.schema.partition_keys() {
                self.partitions.add(&partition_name(keys, |key| after(key).unwrap_or_default()), 1);
            }
        }
        if let Some(rule) = class.rule().filter(|rule| !index.lists[rule.position])
            && let Some(key) = index.managed.iter().find(|key| item.get(key).is_some())
        {
            let (items, removed) = self.leftovers.entry(rule.position).or_default();
            *items += 1;
            *removed += u64::from(repair.remove.contains(&key.as_str()));
        }
        let touched = || repair.set.iter().map(|(name, _)| *name).chain(repair.remove.iter().copied());
        let writes = match (was_member, is_member) {
            (true, true) if keys.iter().any(|key| repair.touches(key)) => 2,
            (true, true) => u64::from(touched().any(|name| index.schema.projects(name))),
            (was, is) => u64::from(was != is),
        };
        let entry_units = if index.schema.projects_all() { write_units(size_after) } else { 1 };
        IndexEntry { is_member, repair_units: writes * entry_units, entry_units }
    }

    pub fn merge(&mut self, other: Self) {
        self.members += other.members;
        self.members_after += other.members_after;
        self.bytes_after += other.bytes_after;
        self.partitions.merge(other.partitions);
        for (slot, (items, removed)) in other.leftovers {
            let sum = self.leftovers.entry(slot).or_default();
            *sum = (sum.0 + items, sum.1 + removed);
        }
    }
}
