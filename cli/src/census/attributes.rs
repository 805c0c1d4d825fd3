//! The attributes that one type's items have, with their DynamoDB types.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;
use typestamp_core::item::{Attribute, Item, Kind};

use super::Top;

/// How many attribute names are counted for each DynamoDB type. Some tables put ids in their names, so rare ones are dropped.
const KEPT: usize = 256;

#[derive(Serialize)]
pub struct AttributeUse {
    pub name: String,
    /// Such as `S` and `NULL`, the commonest first.
    pub kinds: Vec<String>,
    pub items: u64,
}

#[derive(Default)]
pub struct Attributes {
    names_by_kind: BTreeMap<Kind, Top>,
}

impl Attributes {
    pub fn add(&mut self, item: &Item<'_>) {
        for Attribute { name, value, .. } in item.attributes() {
            self.names_of(value.kind()).add(&name[..name.floor_char_boundary(255)], 1);
        }
    }

    pub fn merge(&mut self, other: Self) {
        other.names_by_kind.into_iter().for_each(|(kind, names)| self.names_of(kind).merge(names));
    }

    fn names_of(&mut self, kind: Kind) -> &mut Top {
        self.names_by_kind.entry(kind).or_insert_with(|| Top::new(KEPT))
    }

    /// The commonest first.
    pub fn ranked(&self) -> Vec<AttributeUse> {
        let mut counts = Vec::new();
        for (kind, names) in &self.names_by_kind {
            counts.extend(names.ranked().into_iter().map(|(name, items)| (kind.tag(), name, items)));
        }
        counts.sort_by_key(|&(kind, _, items)| (Reverse(items), kind));
        let mut by_name = BTreeMap::new();
        for (kind, name, items) in counts {
            let used = by_name.entry(name).or_insert_with(|| AttributeUse {
                name: name.to_owned(),
                kinds: Vec::new(),
                items: 0,
            });
            used.kinds.push(kind.to_owned());
            used.items += items;
        }
        let mut ranked = Vec::from_iter(by_name.into_values());
        ranked.sort_by_key(|used| Reverse(used.items));
        ranked
    }
}
