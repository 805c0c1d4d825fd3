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

struct Counts {
    name: String,
    by_kind: Vec<(Kind, u64)>,
    /// The position of the attribute that last came after this one.
    next: usize,
}

/// The first names to come are counted exactly, and those that every item has are among them.
pub struct Attributes {
    counts: Vec<Counts>,
    positions: HashMap<String, usize>,
    /// Of the attribute that was counted last.
    latest: usize,
    /// Some tables put ids in their names, so there is a limit.
    most_names: usize,
    /// Whether a name came past the limit.
    pub is_cut: bool,
}

impl Attributes {
    pub fn new(most_names: usize) -> Self {
        Self { counts: Vec::new(), positions: HashMap::default(), latest: 0, most_names, is_cut: false }
    }

    pub fn add(&mut self, item: &Item<'_>) {
        item.attributes().iter().for_each(|Attribute { name, value, .. }| self.count(name, value.kind(), 1));
    }

    pub fn merge(&mut self, other: Self) {
        self.is_cut |= other.is_cut;
        for Counts { name, by_kind, .. } in other.counts {
            by_kind.into_iter().for_each(|(kind, items)| self.count(&name, kind, items));
        }
    }

    #[inline]
    fn count(&mut self, name: &str, kind: Kind, items: u64) {
        // Items of one type mostly list their attributes in one order, which spares the lookup.
        let expected = self.counts.get(self.latest).map(|latest| latest.next);
        let found = expected.filter(|&next| self.counts[next].name == name).or_else(|| self.look_up(name));
        let Some(position) = found else { return };
        self.latest = position;
        let by_kind = &mut self.counts[position].by_kind;
        match by_kind.iter_mut().find(|(known, _)| *known == kind) {
            Some((_, count)) => *count += items,
            None => by_kind.push((kind, items)),
        }
    }

    /// Adds a new name if there is room, and notes that it came after the latest.
    fn look_up(&mut self, name: &str) -> Option<usize> {
        let position = self.positions.get(name).copied().unwrap_or(self.counts.len());
        if position >= self.most_names {
            self.is_cut = true;
            return None;
        }
        if position == self.counts.len() {
            self.positions.insert(name.to_owned(), position);
            self.counts.push(Counts { name: name.to_owned(), by_kind: Vec::new(), next: 0 });
        }
        self.counts[self.latest].next = position;
        Some(position)
    }

    /// The commonest first.
    pub fn ranked(&self) -> Vec<AttributeUse> {
        let used = |Counts { name, by_kind, .. }: &Counts| {
            let mut kinds = by_kind.clone();
            kinds.sort_by_key(|&(kind, items)| (Reverse(items), kind.tag()));
            let items = kinds.iter().map(|(_, items)| items).sum();
            AttributeUse {
                name: name.clone(),
                kinds: kinds.iter().map(|(kind, _)| kind.tag().to_owned()).collect(),
                items,
            }
        };
        let mut ranked = Vec::from_iter(self.counts.iter().map(used));
        ranked.sort_by(|one, other| (Reverse(one.items), &one.name).cmp(&(Reverse(other.items), &other.name)));
        ranked
    }
}
