//! The attributes that one type's items have, with their DynamoDB types.

use std::collections::BTreeMap;

use serde::Serialize;
use typestamp_core::item::Item;

use super::Top;

/// Past this many, names are data, and only the frequent ones are kept.
const KEPT: usize = 256;

#[derive(Serialize)]
pub struct AttributeUse {
    pub name: String,
    /// Such as `S` and `NULL`, the commonest first.
    pub kinds: Vec<String>,
    pub items: u64,
}

pub struct Attributes {
    /// Of a type's tag, a space and a name.
    top: Top,
    /// Kept between attributes, to spare an allocation for each.
    entry: String,
}

impl Attributes {
    pub fn new() -> Self {
        Self { top: Top::new(KEPT), entry: String::new() }
    }

    pub fn add(&mut self, item: &Item<'_>) {
        for attribute in item.attributes() {
            self.entry.clear();
            self.entry.extend([
                attribute.value.kind().tag(),
                " ",
                &attribute.name[..attribute.name.floor_char_boundary(255)],
            ]);
            self.top.add(&self.entry, 1);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.top.merge(other.top);
    }

    /// The commonest first.
    pub fn ranked(&self) -> Vec<AttributeUse> {
        let mut by_name = BTreeMap::new();
        for ((kind, name), items) in
            self.top.ranked().into_iter().filter_map(|(entry, items)| Some((entry.split_once(' ')?, items)))
        {
            let used = by_name.entry(name).or_insert_with(|| AttributeUse {
                name: name.to_owned(),
                kinds: Vec::new(),
                items: 0,
            });
            used.kinds.push(kind.to_owned());
            used.items += items;
        }
        let mut ranked = Vec::from_iter(by_name.into_values());
        ranked.sort_by_key(|used| std::cmp::Reverse(used.items));
        ranked
    }
}
