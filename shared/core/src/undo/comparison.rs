//! Which of an item's repairs the corrected rules agree with.

use std::collections::{BTreeMap, BTreeSet};

use super::History;
use crate::decide::{Class, built_keys, classify, restamp};
use crate::item::{Canonical, Item, Malformed, Value, item_json};
use crate::rules::Rules;

type Attributes = BTreeMap<String, Canonical>;

pub(super) fn attributes_of(item: &Item<'_>) -> Attributes {
    item.attributes().iter().map(|each| (each.name.to_string(), each.value.canonical())).collect()
}

/// One item, as each set of rules would have it if no repair had been made.
pub(super) struct Comparison {
    now: Attributes,
    as_written: Attributes,
    corrected: Attributes,
    wrong: Vec<Attributes>,
    /// The keys that the corrected rules build for a type that the item no longer has.
    of_a_former_type: Vec<String>,
    has_changed_since: bool,
}

impl History {
    /// The item with each attribute that still holds a repair's value put back.
    pub(super) fn as_written(&self, item: &Item<'_>) -> Attributes {
        let mut attributes = attributes_of(item);
        for (name, each) in &self.attributes {
            if each.left_by_us.contains(&item.stored(name).map(Value::canonical)) {
                attributes.remove(name);
                attributes.extend(each.original.clone().map(|original| (name.clone(), original)));
            }
        }
        attributes
    }
}

impl Comparison {
    pub fn new(corrected: &Rules, wrong: &[Rules], history: &History, item: &Item<'_>) -> Result<Self, Malformed> {
        let as_written = history.as_written(item);
        let json = item_json(&as_written);
        let written = Item::parse(&json)?;
        let (class, class_now) = (classify(corrected, &written), classify(corrected, item));
        // If a restamp has replaced the type, each set of rules is asked what it makes of that.
        let replaced_types =
            Vec::from_iter(class.name().filter(|name| Some(*name) != class_now.name()).map(str::to_owned));
        let under = |rules: &Rules| {
            Ok(attributes_of(&Item::parse(&restamp(rules, &written, &replaced_types).repair.applied_to(&written))?))
        };
        let others = corrected.types.iter().filter(|rule| Some(rule.name.as_str()) != class.name());
        let keys_of_others = others.flat_map(|rule| built_keys(corrected, &written, &Class::as_type(rule, &written)));
        Ok(Self {
            now: attributes_of(item),
            corrected: under(corrected)?,
            wrong: wrong.iter().map(under).collect::<Result<_, Malformed>>()?,
            of_a_former_type: keys_of_others.map(|(name, _)| name.to_owned()).collect(),
            has_changed_since: history.left_as.as_ref() != Some(&item.digest()),
            as_written,
        })
    }

    /// Whether these attributes, which go together, are no part of the mistake. `None` if only the wrong rules could tell.
    pub fn agrees_with(&self, group: &BTreeSet<String>) -> Option<bool> {
        let are_alike =
            |one: &Attributes, other: &Attributes| group.iter().all(|name| one.get(name) == other.get(name));
        let wanted = &self.corrected;
        if are_alike(wanted, &self.now) {
            return Some(true);
        }
        if are_alike(wanted, &self.as_written) {
            return Some(group.iter().all(|name| !self.now.contains_key(name) && self.of_a_former_type.contains(name)));
        }
        if self.wrong.is_empty() {
            let may_be_stale = self.has_changed_since && group.iter().all(|name| !self.as_written.contains_key(name));
            return (!may_be_stale).then_some(false);
        }
        // Writes are off during an undo, so a right key goes stale. Taking it back would take the item out of its index.
        let mut writing = self.wrong.iter().filter(|wrong| !are_alike(wrong, &self.as_written)).peekable();
        Some(writing.peek().is_some() && writing.all(|wrong| are_alike(wrong, wanted)))
    }
}
