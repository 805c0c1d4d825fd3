//! One item's repairs, folded: for each attribute, what a writer last gave it and what we left in it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::order::{Event, in_order};
use super::{Key, Repaired, Step, Values};
use crate::item::Canonical;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub key: Key,
    pub(super) attributes: BTreeMap<String, Attribute>,
    /// Attributes that go back together or not at all. Each is in one group.
    pub(super) groups: Vec<BTreeSet<String>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Attribute {
    /// What a writer last gave it. `None` is absent.
    pub original: Option<Canonical>,
    /// What it holds if no writer has touched it since. Several when a write may or may not have been made, and none
    /// when the stream shows that a writer has.
    pub left_by_us: Vec<Option<Canonical>>,
    /// If a repair removed it: the digests that the item can have while no writer has changed it since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed_from: Option<Vec<String>>,
}

impl History {
    /// `steps` are all those of one item, in any order. `None` when no repair is among them.
    pub fn fold(steps: Vec<Step>) -> Option<Self> {
        let key = steps.first()?.key().clone();
        let mut history = Self { key, attributes: BTreeMap::new(), groups: Vec::new() };
        for event in in_order(steps) {
            match event {
                Event::Repair { repair, is_certain } => history.add_repair(repair, is_certain),
                Event::Writer { changed } => {
                    let is_changed = |name: &String| changed.as_ref().is_none_or(|changed| changed.contains(name));
                    history
                        .attributes
                        .iter_mut()
                        .filter(|(name, _)| is_changed(name))
                        .for_each(|(_, each)| each.left_by_us.clear());
                }
            }
        }
        (!history.attributes.is_empty()).then_some(history)
    }

    /// Only these attributes, and those that go back together with them.
    pub fn only(mut self, names: &[String]) -> Option<Self> {
        self.groups.retain(|group| names.iter().any(|name| group.contains(name)));
        self.attributes.retain(|name, _| self.groups.iter().any(|group| group.contains(name)));
        (!self.attributes.is_empty()).then_some(self)
    }

    fn add_repair(&mut self, Repaired { attributes, indexes, digests }: Repaired, is_certain: bool) {
        let singles = attributes.keys().map(|name| vec![name.clone()]);
        singles.chain(indexes).for_each(|names| self.join(names));
        for (name, attribute) in &mut self.attributes {
            attribute.follow_digest(&digests, attributes.get(name), is_certain);
        }
        for (name, values) in attributes {
            let fresh = || Attribute::given(&values.before);
            self.attributes.entry(name).or_insert_with(fresh).add_write(values, &digests, is_certain);
        }
    }

    fn join(&mut self, names: Vec<String>) {
        let overlapping = self.groups.extract_if(.., |group| names.iter().any(|name| group.contains(name)));
        let mut joined: BTreeSet<_> = overlapping.flatten().collect();
        joined.extend(names);
        self.groups.push(joined);
    }
}

impl Attribute {
    fn given(value: &Option<Canonical>) -> Self {
        Self { original: value.clone(), left_by_us: vec![value.clone()], removed_from: None }
    }

    /// A later repair changes the item's digest, and is no writer's change.
    fn follow_digest(&mut self, [before, after]: &[String; 2], own: Option<&Values>, is_certain: bool) {
        let Some(digests) = self.removed_from.as_mut().filter(|digests| digests.contains(before)) else { return };
        if is_certain && own.is_some_and(|own| own.after.is_some()) {
            // It has a value of ours again, which a writer cannot drop unseen.
            self.removed_from = None;
            return;
        }
        if is_certain {
            digests.clear();
        }
        digests.push(after.clone());
    }

    fn add_write(&mut self, Values { before, after }: Values, digests: &[String; 2], is_certain: bool) {
        if !self.left_by_us.contains(&before) {
            *self = Self::given(&before);
        }
        // Where an earlier removal is still being followed, it is that one whose item must be unchanged.
        let is_first_removal = self.removed_from.is_none() || before == self.original;
        if before.is_some() && after.is_none() && self.original.is_some() && is_first_removal {
            let possible = if is_certain { &digests[1..] } else { digests };
            self.removed_from.get_or_insert_default().extend_from_slice(possible);
        }
        if is_certain {
            self.left_by_us.clear();
        }
        if !self.left_by_us.contains(&after) {
            self.left_by_us.push(after);
        }
    }
}
