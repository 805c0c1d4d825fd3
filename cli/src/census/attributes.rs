//! The attributes that one type's items have, with their DynamoDB types.

use std::cmp::Reverse;

use foldhash::HashMap;
use serde::Serialize;
use typestamp_core::item::{Attribute, Item, Kind};

#[derive(Serialize)]
pub struct AttributeUse {
    pub name: String,
    /// Such as `S` and `NULL`, the commonest first.
    pub kinds: Vec<String>,
    pub items: u64,
}

/// The first names to come are counted exactly, and those that every item has are among them.
pub struct Attributes {
    by_name: HashMap<String, Vec<(Kind, u64)>>,
    /// Some tables put ids in their names, so there is a limit.
    most_names: usize,
    /// Whether a name came past the limit.
    pub is_cut: bool,
}

impl Attributes {
    pub fn new(most_names: usize) -> Self {
        Self { by_name: HashMap::default(), most_names, is_cut: false }
    }

    pub fn add(&mut self, item: &Item<'_>) {
        item.attributes().iter().for_each(|Attribute { name, value, .. }| self.count(name, value.kind(), 1));
    }

    pub fn merge(&mut self, other: Self) {
        self.is_cut |= other.is_cut;
        for (name, kinds) in other.by_name {
            kinds.into_iter().for_each(|(kind, items)| self.count(&name, kind, items));
        }
    }

    fn count(&mut self, name: &str, kind: Kind, items: u64) {
        if let Some(kinds) = self.by_name.get_mut(name) {
            match kinds.iter_mut().find(|(known, _)| *known == kind) {
                Some((_, count)) => *count += items,
                None => kinds.push((kind, items)),
            }
        } else if self.by_name.len() < self.most_names {
            self.by_name.insert(name.to_owned(), vec![(kind, items)]);
        } else {
            self.is_cut = true;
        }
    }

    /// The commonest first.
    pub fn ranked(&self) -> Vec<AttributeUse> {
        let used = |(name, kinds): (&String, &Vec<(Kind, u64)>)| {
            let mut kinds = kinds.clone();
            kinds.sort_by_key(|&(kind, items)| (Reverse(items), kind.tag()));
            let items = kinds.iter().map(|(_, items)| items).sum();
            AttributeUse {
                name: name.clone(),
                kinds: kinds.iter().map(|(kind, _)| kind.tag().to_owned()).collect(),
                items,
            }
        };
        let mut ranked = Vec::from_iter(self.by_name.iter().map(used));
        ranked.sort_by(|one, other| (Reverse(one.items), &one.name).cmp(&(Reverse(other.items), &other.name)));
        ranked
    }
}
