//! What the rules make of a whole table, counted in memory that does not grow with it. `audit` and `plan` read this.

mod attributes;
mod examples;
mod indexes;
mod prices;
mod shapes;
mod top;

use std::collections::BTreeMap;

use foldhash::HashMap;
use serde::Serialize;
use serde_json::json;
use typestamp_core::decide::{Decision, Finding, Repair, Unbuilt};
use typestamp_core::item::{Canonical, Item, Value, write_units};
use typestamp_core::rules::Rules;
use typestamp_core::schema::Schema;

use indexes::{Index, IndexCensus};

pub use attributes::{AttributeUse, Attributes};
pub use examples::{Example, Examples};
pub use prices::{Prices, read_units};
pub use shapes::{KeyShapes, Shape};
pub use top::Top;

pub const SHAPES_PER_TYPE: usize = 64;

pub struct Layout<'r> {
    pub rules: &'r Rules,
    pub indexes: Vec<Index>,
}

impl<'r> Layout<'r> {
    pub fn new(rules: &'r Rules, schema: Option<&Schema>) -> Self {
        Self { rules, indexes: indexes::all(rules, schema) }
    }
}

/// What the rules would do to one attribute of one item. The destructive kinds come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Effect {
    Replaced,
    Removed,
    Orphaned,
    Set,
}

impl Effect {
    /// What the repair does to each attribute.
    pub fn all_of<'r>(repair: &Repair<'r>, item: &Item<'_>) -> impl Iterator<Item = (Self, &'r str)> {
        let set = repair
            .set
            .iter()
            .map(|(name, _)| (if item.get(name).is_some() { Self::Replaced } else { Self::Set }, *name));
        set.chain(repair.remove.iter().map(|name| (Self::Removed, *name)))
    }
}

#[derive(Default, Clone, Copy)]
pub struct Sums {
    pub items: u64,
    pub bytes: u64,
    pub repairs: u64,
    pub removals: u64,
    pub keyless: u64,
    pub table_units: u64,
    pub index_units: u64,
    /// What it would cost to stamp each item once more.
    pub restamp_units: u64,
}

impl std::ops::AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.items += other.items;
        self.bytes += other.bytes;
        self.repairs += other.repairs;
        self.removals += other.removals;
        self.keyless += other.keyless;
        self.table_units += other.table_units;
        self.index_units += other.index_units;
        self.restamp_units += other.restamp_units;
    }
}

impl Sums {
    pub fn of(slots: &[Self]) -> Self {
        let mut sum = Self::default();
        slots.iter().for_each(|&more| sum += more);
        sum
    }
}

/// One worker's counts.
pub struct Census<'r> {
    pub layout: &'r Layout<'r>,
    /// By slot, like `shapes`.
    pub sums: Vec<Sums>,
    pub shapes: Vec<KeyShapes>,
    pub findings: [Examples; Finding::ALL.len()],
    pub unbuilt: BTreeMap<Unbuilt<'r>, u64>,
    effects: HashMap<(Effect, &'r str), Examples>,
    pub indexes: Vec<IndexCensus>,
    /// The positions of the indexes that the latest item is in, once it is repaired.
    pub latest_indexes: Vec<usize>,
}

impl<'r> Census<'r> {
    pub fn new(layout: &'r Layout<'r>) -> Self {
        Self {
            layout,
            sums: layout.rules.slot_names().map(|_| Sums::default()).collect(),
            shapes: layout.rules.slot_names().map(|_| KeyShapes::new(SHAPES_PER_TYPE)).collect(),
            findings: Default::default(),
            unbuilt: BTreeMap::new(),
            effects: HashMap::default(),
            indexes: layout.indexes.iter().map(|_| IndexCensus::new()).collect(),
            latest_indexes: Vec::new(),
        }
    }

    /// Returns the item's size once it is repaired.
    pub fn add(&mut self, item: &Item<'_>, decision: &Decision<'r, '_>) -> usize {
        let (rules, Decision { class, repair, unbuilt, .. }) = (self.layout.rules, decision);
        let (slot, size) = (class.slot(rules), item.size());
        let size_after = repair.size_after(item, size);
        let mut sums = Sums {
            items: 1,
            bytes: size as u64,
            repairs: u64::from(!repair.is_empty()),
            removals: u64::from(!repair.remove.is_empty()),
            keyless: u64::from(rules.table.keys().any(|key| item.get(key).is_none())),
            table_units: if repair.is_empty() { 0 } else { write_units(size.max(size_after)) },
            index_units: 0,
            restamp_units: write_units(size_after),
        };
        self.latest_indexes.clear();
        for (position, (index, census)) in self.layout.indexes.iter().zip(&mut self.indexes).enumerate() {
            let entry = census.add(index, item, decision, size_after);
            sums.index_units += entry.repair_units;
            if entry.is_member {
                sums.restamp_units += entry.entry_units;
                self.latest_indexes.push(position);
            }
        }
        self.sums[slot] += sums;
        self.shapes[slot].add(&rules.table, item);
        class.findings.iter().for_each(|finding| self.findings[finding as usize].add(rules, item, || [None, None]));
        unbuilt.iter().for_each(|each| *self.unbuilt.entry(*each).or_default() += 1);
        for (effect, name) in Effect::all_of(repair, item) {
            self.note(effect, name, item, || value_set(repair, name));
        }
        size_after
    }

    pub fn note(&mut self, effect: Effect, name: &'r str, item: &Item<'_>, after: impl FnOnce() -> Option<Canonical>) {
        let values = || [item.stored(name).map(Value::canonical), after()];
        self.effects.entry((effect, name)).or_default().add(self.layout.rules, item, values);
    }

    pub fn merge(&mut self, other: Self) {
        self.sums.iter_mut().zip(other.sums).for_each(|(sum, more)| *sum += more);
        self.shapes.iter_mut().zip(other.shapes).for_each(|(shapes, more)| shapes.merge(more));
        self.findings.iter_mut().zip(other.findings).for_each(|(found, more)| found.merge(more));
        other.unbuilt.into_iter().for_each(|(each, items)| *self.unbuilt.entry(each).or_default() += items);
        other.effects.into_iter().for_each(|(what, more)| self.effects.entry(what).or_default().merge(more));
        self.indexes.iter_mut().zip(other.indexes).for_each(|(sum, more)| sum.merge(more));
    }

    pub fn effects(&self) -> BTreeMap<(Effect, &'r str), &Examples> {
        self.effects.iter().map(|(what, examples)| (*what, examples)).collect()
    }

    /// By attribute, the items with any of these effects.
    pub fn items_with(&self, effects: &[Effect]) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for ((_, name), examples) in self.effects.iter().filter(|((effect, _), _)| effects.contains(effect)) {
            *counts.entry((*name).to_owned()).or_default() += examples.items;
        }
        counts
    }
}

pub fn value_set(repair: &Repair<'_>, name: &str) -> Option<Canonical> {
    repair.set.iter().find(|(set, _)| *set == name).map(|(_, value)| json!(value).into())
}
