//! What an audit counts beside the census: what each type holds, and how its items share partitions.

use typestamp_core::decide::{Decision, Entity, Finding, decide};
use typestamp_core::item::{Item, Value};

use super::partitions::Partitions;
use crate::census::{Attributes, Census, KeyShapes, Layout, Top};

const MAX_ATTRIBUTE_NAMES: usize = 2_000;

pub struct Inventory<'r> {
    pub census: Census<'r>,
    /// By declared type.
    pub attributes: Vec<Attributes>,
    pub undeclared: Top,
    pub unknown_shapes: KeyShapes,
    pub partitions: Partitions,
    /// Items that would get another repair if the observed rules were live.
    pub observed_repairs: u64,
}

/// In `Partitions`, a type's group is its slot, and the indexes' groups follow.
pub fn group_of_index(layout: &Layout<'_>, position: usize) -> usize {
    layout.rules.unknown_slot() + 1 + position
}

impl<'r> Inventory<'r> {
    pub fn new(layout: &'r Layout<'r>) -> Self {
        Self {
            census: Census::new(layout),
            attributes: layout.rules.types.iter().map(|_| Attributes::new(MAX_ATTRIBUTE_NAMES)).collect(),
            undeclared: Top::new(10_000),
            unknown_shapes: KeyShapes::new(500),
            partitions: Partitions::default(),
            observed_repairs: 0,
        }
    }

    pub fn add(&mut self, item: &Item<'_>, decision: &Decision<'r, '_>) {
        let (layout, size_after) = (self.census.layout, self.census.add(item, decision));
        let (rules, class) = (layout.rules, &decision.class);
        match &class.entity {
            Some(Entity::Declared(rule)) => self.attributes[rule.position].add(item),
            Some(Entity::Undeclared(name)) => self.undeclared.add(&name[..name.floor_char_boundary(256)], 1),
            None if class.findings.has(Finding::Unknown) => self.unknown_shapes.add(&rules.table, item),
            None => {}
        }
        let partition = item.get(&rules.table.partition_key).and_then(Value::text).unwrap_or_default();
        let of_indexes = self.census.latest_indexes.iter().map(|&position| group_of_index(layout, position));
        self.partitions.add(&partition, size_after as u64, of_indexes.chain([class.slot(rules)]));
        if let Some(whole) = &rules.observed {
            let would = decide(whole, item).repair;
            self.observed_repairs += u64::from(!would.is_empty() && would != decision.repair);
        }
    }

    pub fn merge(mut self, other: Self) -> Self {
        self.census.merge(other.census);
        self.attributes.iter_mut().zip(other.attributes).for_each(|(own, more)| own.merge(more));
        self.undeclared.merge(other.undeclared);
        self.unknown_shapes.merge(other.unknown_shapes);
        self.partitions.merge(other.partitions);
        self.observed_repairs += other.observed_repairs;
        self
    }
}
