//! Counts that one worker keeps, in memory that does not grow with the table.

use std::collections::BTreeMap;

use foldhash::HashMap;
use typestamp_core::decide::{Decision, Entity, Finding, Unbuilt, decide};
use typestamp_core::item::{Item, Value, write_units};
use typestamp_core::rules::Rules;

use super::partitions::Partitions;
use crate::census::indexes::{self, Index, IndexCensus};
use crate::census::{Attributes, KeyShapes, Top};
use crate::source::Schema;

const EXAMPLES: usize = 3;

pub struct Layout<'r> {
    pub rules: &'r Rules,
    pub indexes: Vec<Index>,
}

impl<'r> Layout<'r> {
    pub fn new(rules: &'r Rules, schema: Option<&Schema>) -> Self {
        Self { rules, indexes: indexes::all(rules, schema) }
    }

    /// In `Partitions`, a type's group is its slot, and the indexes' groups follow.
    pub fn group_of_index(&self, position: usize) -> usize {
        self.rules.unknown_slot() + 1 + position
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

pub struct Census<'r> {
    pub by_slot: Vec<Sums>,
    /// By declared type.
    pub contents: Vec<(KeyShapes, Attributes)>,
    pub undeclared: Top,
    /// By finding: the count, and the keys of some items as DynamoDB JSON.
    pub findings: [(u64, Vec<String>); Finding::ALL.len()],
    pub unbuilt: BTreeMap<Unbuilt<'r>, u64>,
    pub unknown_shapes: KeyShapes,
    /// By attribute: how often it is set, and how often removed.
    pub attributes: HashMap<&'r str, [u64; 2]>,
    pub indexes: Vec<IndexCensus>,
    pub partitions: Partitions,
    /// Items that would get another repair if the observed rules were live.
    pub observed_repairs: u64,
    groups: Vec<usize>,
}

impl<'r> Census<'r> {
    pub fn new(layout: &Layout<'r>) -> Self {
        Self {
            by_slot: vec![Sums::default(); layout.rules.slot_names().count()],
            contents: layout.rules.types.iter().map(|_| (KeyShapes::new(32), Attributes::default())).collect(),
            undeclared: Top::new(10_000),
            findings: Default::default(),
            unbuilt: BTreeMap::new(),
            unknown_shapes: KeyShapes::new(500),
            attributes: HashMap::default(),
            indexes: layout.indexes.iter().map(|_| IndexCensus::new()).collect(),
            partitions: Partitions::default(),
            observed_repairs: 0,
            groups: Vec::new(),
        }
    }

    pub fn add(&mut self, layout: &Layout<'r>, item: &Item<'_>, decision: &Decision<'r, '_>) {
        let rules = layout.rules;
        let (repair, slot, size) = (&decision.repair, decision.class.slot(rules), item.size());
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
        self.groups.clear();
        self.groups.push(slot);
        for (position, (index, census)) in layout.indexes.iter().zip(&mut self.indexes).enumerate() {
            let effect = census.add(index, item, decision, size_after);
            sums.index_units += effect.repair_units;
            if effect.is_member {
                sums.restamp_units += effect.entry_units;
                self.groups.push(layout.group_of_index(position));
            }
        }
        self.by_slot[slot] += sums;
        if let Some((shapes, attributes)) = self.contents.get_mut(slot) {
            shapes.add(&rules.table, item);
            attributes.add(item);
        }
        let partition = item.get(&rules.table.partition_key).and_then(Value::text).unwrap_or_default();
        self.partitions.add(&partition, size_after as u64, self.groups.iter().copied());
        self.note(rules, item, decision);
        if let Some(whole) = &rules.observed {
            let would = decide(whole, item).repair;
            self.observed_repairs += u64::from(!would.is_empty() && would != *repair);
        }
    }

    fn note(&mut self, rules: &Rules, item: &Item<'_>, Decision { class, repair, unbuilt, .. }: &Decision<'r, '_>) {
        unbuilt.iter().for_each(|each| *self.unbuilt.entry(*each).or_default() += 1);
        repair.set.iter().for_each(|(name, _)| self.attributes.entry(name).or_default()[0] += 1);
        repair.remove.iter().for_each(|name| self.attributes.entry(name).or_default()[1] += 1);
        for finding in class.findings.iter() {
            let (count, examples) = &mut self.findings[finding as usize];
            *count += 1;
            if examples.len() < EXAMPLES {
                examples.push(item.project(rules.table.keys()));
            }
        }
        if let Some(Entity::Undeclared(name)) = &class.entity {
            self.undeclared.add(&name[..name.floor_char_boundary(256)], 1);
        }
        if class.findings.has(Finding::Unknown) {
            self.unknown_shapes.add(&rules.table, item);
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.by_slot.iter_mut().zip(other.by_slot).for_each(|(sum, more)| *sum += more);
        for ((shapes, attributes), more) in self.contents.iter_mut().zip(other.contents) {
            shapes.merge(more.0);
            attributes.merge(more.1);
        }
        self.undeclared.merge(other.undeclared);
        for ((count, examples), (more, others)) in self.findings.iter_mut().zip(other.findings) {
            *count += more;
            examples.extend(others);
            examples.sort_unstable();
            examples.truncate(EXAMPLES);
        }
        other.unbuilt.into_iter().for_each(|(each, items)| *self.unbuilt.entry(each).or_default() += items);
        self.unknown_shapes.merge(other.unknown_shapes);
        for (name, [set, removed]) in other.attributes {
            let sum = self.attributes.entry(name).or_default();
            *sum = [sum[0] + set, sum[1] + removed];
        }
        self.indexes.iter_mut().zip(other.indexes).for_each(|(sum, more)| sum.merge(more));
        self.partitions.merge(other.partitions);
        self.observed_repairs += other.observed_repairs;
        self
    }
}
