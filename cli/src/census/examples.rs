//! A count of items, with a few of them.

use serde::Serialize;
use typestamp_core::item::{Canonical, Item, Value};
use typestamp_core::rules::Rules;
use typestamp_core::undo::{Key, key_of};

const KEPT: usize = 3;

#[derive(Clone, Serialize)]
pub struct Example {
    pub key: Key,
    pub before: Option<Canonical>,
    pub after: Option<Canonical>,
}

/// It keeps those with the first keys, so the order of reading does not matter.
#[derive(Default)]
pub struct Examples {
    pub items: u64,
    kept: Vec<([String; 2], Example)>,
}

impl Examples {
    /// `values` gives an attribute before and after.
    pub fn add(&mut self, rules: &Rules, item: &Item<'_>, values: impl FnOnce() -> [Option<Canonical>; 2]) {
        self.items += 1;
        let text = |name: Option<&str>| name.and_then(|name| item.get(name)).and_then(Value::text).unwrap_or_default();
        let key = [Some(rules.table.partition_key.as_str()), rules.table.sort_key.as_deref()].map(text);
        if self.kept.get(KEPT - 1).is_none_or(|(last, _)| (&*key[0], &*key[1]) < (&*last[0], &*last[1])) {
            let [before, after] = values();
            self.keep([(key.map(String::from), Example { key: key_of(rules, item), before, after })]);
        }
    }

    pub fn merge(&mut self, other: Self) {
        self.items += other.items;
        self.keep(other.kept);
    }

    fn keep(&mut self, more: impl IntoIterator<Item = ([String; 2], Example)>) {
        self.kept.extend(more);
        self.kept.sort_by(|(one, _), (other, _)| one.cmp(other));
        self.kept.truncate(KEPT);
    }

    pub fn iter(&self) -> impl Iterator<Item = &Example> {
        self.kept.iter().map(|(_, example)| example)
    }

    pub fn keys(&self) -> Vec<Key> {
        self.iter().map(|example| example.key.clone()).collect()
    }
}
