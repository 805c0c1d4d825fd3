//! One item's repairs, folded: for each attribute, what a writer last gave it and what we left in it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::stand_in::hash_of;
use super::timeline::{Event, Timeline};
use super::{Key, PlannedUndo, Repaired, Values};
use crate::item::Canonical;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct History {
    pub key: Key,
    pub(super) attributes: BTreeMap<String, Attribute>,
    /// Attributes that go back together or not at all. Each is in one group.
    pub(super) groups: Vec<BTreeSet<String>>,
    /// The item's digest after the last repair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) left_as: Option<String>,
    /// Its digest before the first, if nothing but the repairs lies between the two.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) found_as: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Attribute {
    /// What a writer last gave it. `None` is absent.
    pub original: Option<Canonical>,
    /// What it holds if no writer has touched it since. Several when a write may or may not have been made, and none
    /// when the stream shows that a writer has.
    pub left_by_us: BTreeSet<Option<Canonical>>,
    /// If a repair removed it: the digests that the item can have while no writer has changed it since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removed_from: Option<BTreeSet<String>>,
}

impl History {
    /// `None` when no repair is left to take back.
    pub fn fold(Timeline { key, events }: Timeline) -> Option<Self> {
        let mut history = Self { key, attributes: BTreeMap::new(), groups: Vec::new(), left_as: None, found_as: None };
        let has_an_undo = events.iter().any(|event| matches!(event, Event::Undo { .. }));
        let mut earlier = BTreeMap::<String, Vec<Attribute>>::new();
        for event in events {
            for (name, attribute) in
                history.attributes.iter().filter(|(name, each)| has_an_undo && each.forgets(name, &event))
            {
                earlier.entry(name.clone()).or_default().push(attribute.clone());
            }
            match event {
                Event::Repair { repair, is_certain } => history.add_repair(repair, is_certain),
                Event::Writer { changed, .. } => history.add_writers_change(changed.as_deref()),
                Event::Undo { restored } => {
                    for (name, value) in restored {
                        history.rewind(earlier.entry(name.clone()).or_default(), name, &value);
                    }
                }
            }
        }
        (!history.attributes.is_empty()).then_some(history)
    }

    /// What a later undo needs to know this one's write.
    pub fn as_planned_undo(&self) -> PlannedUndo {
        let hashes = |each: &Attribute| {
            (each.left_by_us.iter().map(|left| hash_of(left.as_ref())).collect(), hash_of(each.original.as_ref()))
        };
        let attributes = self.attributes.iter().map(|(name, each)| (name.clone(), hashes(each))).collect();
        PlannedUndo { key: self.key.clone(), during: None, attributes }
    }

    /// Passes each value through `replace`.
    pub fn map_values<E>(&mut self, replace: impl Fn(Canonical) -> Result<Canonical, E>) -> Result<(), E> {
        let replace = |value: Option<Canonical>| value.map(&replace).transpose();
        for each in self.attributes.values_mut() {
            each.original = replace(each.original.take())?;
            each.left_by_us =
                std::mem::take(&mut each.left_by_us).into_iter().map(replace).collect::<Result<_, _>>()?;
        }
        Ok(())
    }

    /// Only these attributes, and those that go back together with them.
    pub fn only(mut self, names: &[String]) -> Option<Self> {
        self.groups.retain(|group| names.iter().any(|name| group.contains(name)));
        // The others stay, since the item's digest covers them too.
        (!self.originals().is_empty()).then_some(self)
    }

    /// `None` is a delete.
    fn add_writers_change(&mut self, changed: Option<&[String]>) {
        let is_changed = |name: &String| changed.is_none_or(|changed| changed.contains(name));
        self.attributes.iter_mut().filter(|(name, _)| is_changed(name)).for_each(|(_, each)| each.left_by_us.clear());
        self.found_as = None;
    }

    /// An undo has put a value back, so all is as it was when the attribute last held that value.
    fn rewind(&mut self, earlier: &mut Vec<Attribute>, name: String, value_hash: &str) {
        let held_it = |state: &Attribute| state.left_by_us.iter().any(|left| hash_of(left.as_ref()) == value_hash);
        match std::iter::from_fn(|| earlier.pop()).find(held_it) {
            Some(state) => self.attributes.insert(name, state),
            None => self.attributes.remove(&name),
        };
        self.found_as = None;
    }

    fn add_repair(&mut self, Repaired { mut attributes, indexes, digests, right }: Repaired, is_certain: bool) {
        // A right repair that comes before any wrong one is as good as a writer's.
        let has_nothing_to_undo =
            |name: &String, before| !self.attributes.get(name).is_some_and(|each| each.left_by_us.contains(before));
        let settled = Vec::from_iter(
            right
                .into_iter()
                .filter(|name| attributes.get(name).is_some_and(|values| has_nothing_to_undo(name, &values.before))),
        );
        for name in &settled {
            attributes.remove(name);
            self.attributes.remove(name);
        }
        self.found_as = match self.left_as.replace(digests[1].clone()) {
            None => Some(digests[0].clone()),
            Some(left_as) => self.found_as.take().filter(|_| left_as == digests[0]),
        };
        self.found_as.take_if(|_| !settled.is_empty());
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
        Self { original: value.clone(), left_by_us: BTreeSet::from([value.clone()]), removed_from: None }
    }

    /// Whether the event takes away what is known of the values that it may hold.
    fn forgets(&self, name: &String, event: &Event) -> bool {
        match event {
            Event::Repair { repair, is_certain } => repair
                .attributes
                .get(name)
                .is_some_and(|values| *is_certain || !self.left_by_us.contains(&values.before)),
            Event::Writer { changed, .. } => changed.as_ref().is_none_or(|changed| changed.contains(name)),
            Event::Undo { restored } => restored.iter().any(|(restored, _)| restored == name),
        }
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
        digests.insert(after.clone());
    }

    fn add_write(&mut self, Values { before, after }: Values, digests: &[String; 2], is_certain: bool) {
        if !self.left_by_us.contains(&before) {
            *self = Self::given(&before);
        }
        // Where an earlier removal is still being followed, it is that one whose item must be unchanged.
        let is_first_removal = self.removed_from.is_none() || before == self.original;
        if before.is_some() && after.is_none() && self.original.is_some() && is_first_removal {
            let possible = if is_certain { &digests[1..] } else { digests };
            self.removed_from.get_or_insert_default().extend(possible.iter().cloned());
        }
        if is_certain {
            self.left_by_us.clear();
        }
        self.left_by_us.insert(after);
    }
}
