//! What a repair sets and removes.

use serde::{Serialize, Serializer};

use crate::item::{Item, Scalar, Value, write_string};

/// The one write that makes an item what the rules want. Empty when there is nothing to write.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Repair<'r> {
    pub set: Vec<(&'r str, Scalar)>,
    pub remove: Vec<&'r str>,
    /// Whether it writes `type_field`.
    pub stamps: bool,
    /// How many index rules the item enters, and how many it leaves.
    pub entries: u16,
    pub exits: u16,
}

impl<'r> Repair<'r> {
    pub fn is_empty(&self) -> bool {
        self.set.is_empty() && self.remove.is_empty()
    }

    pub fn touches(&self, name: &str) -> bool {
        self.remove.contains(&name) || self.set.iter().any(|(set, _)| *set == name)
    }

    pub fn touched(&self) -> impl Iterator<Item = &'r str> {
        self.set.iter().map(|(name, _)| *name).chain(self.remove.iter().copied())
    }

    /// The values that it replaces or removes. A NULL is no value.
    pub fn overwritten<'a>(&self, item: &Item<'a>) -> impl Iterator<Item = (&'r str, Value<'a>)> {
        self.touched().filter_map(|name| Some((name, item.get(name)?)))
    }

    pub fn size_after(&self, item: &Item<'_>, size_before: usize) -> usize {
        let replaced: usize = self.touched().filter_map(|name| Some(name.len() + item.stored(name)?.size())).sum();
        size_before - replaced + self.bytes_set()
    }

    /// Appends the repaired item as DynamoDB JSON. The other attributes keep their bytes.
    pub fn write_applied(&self, item: &Item<'_>, out: &mut String) {
        out.push('{');
        for kept in item.attributes().iter().filter(|attribute| !self.touches(&attribute.name)) {
            out.extend([kept.json(), ","]);
        }
        for (name, value) in &self.set {
            write_string(out, name);
            out.push(':');
            value.write_json(out);
            out.push(',');
        }
        if out.ends_with(',') {
            out.pop();
        }
        out.push('}');
    }

    /// The repaired item as DynamoDB JSON.
    pub fn applied_to(&self, item: &Item<'_>) -> String {
        let mut json = String::with_capacity(item.json().len() + 2 * self.bytes_set());
        self.write_applied(item, &mut json);
        json
    }

    /// What is set, which serialises as DynamoDB JSON in the order of the rules.
    pub fn set_as_item(&self) -> impl Serialize {
        struct InOrder<'s>(&'s [(&'s str, Scalar)]);
        impl Serialize for InOrder<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_map(self.0.iter().map(|(name, value)| (name, value)))
            }
        }
        InOrder(&self.set)
    }

    /// One write that does what this one and then `next` would.
    pub(super) fn followed_by(mut self, next: Self) -> Self {
        self.set.retain(|(name, _)| !next.touches(name));
        self.remove.retain(|name| !next.touches(name));
        self.set.extend(next.set);
        self.remove.extend(next.remove);
        Self {
            stamps: self.stamps || next.stamps,
            entries: self.entries + next.entries,
            exits: self.exits + next.exits,
            ..self
        }
    }

    pub(super) fn bytes_set(&self) -> usize {
        self.set.iter().map(|(name, value)| name.len() + value.size()).sum()
    }

    /// Takes the item out of an index, by removing those of its keys that the item has.
    pub(super) fn remove_index_keys(&mut self, item: &Item<'_>, keys: impl Iterator<Item = &'r str>) {
        let planned_before = self.remove.len();
        for key in keys.filter(|key| item.stored(key).is_some()) {
            if !self.touches(key) {
                self.remove.push(key);
            }
        }
        self.exits += u16::from(self.remove.len() > planned_before);
    }
}
