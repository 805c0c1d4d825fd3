//! Cutting a repair down to what may be written.

use super::Decision;
use crate::item::Item;
use crate::rules::Rules;

/// One of the table's own indexes.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct TableIndex {
    pub name: String,
    pub keys: Vec<String>,
}

impl<'r> Decision<'r, '_> {
    /// Leaves these attributes as they are. A key that is not set takes the other keys of its index along, so that
    /// no item enters an index under half a key.
    pub fn spare(&mut self, rules: &Rules, item: &Item<'_>, names: &[&str]) {
        if names.is_empty() {
            return;
        }
        let (repair, rule) = (&mut self.repair, self.class.rule());
        let indexes = || rule.into_iter().flat_map(|rule| rules.indexes_of(rule));
        let mut unset = Vec::from_iter(repair.set.iter().map(|(name, _)| *name).filter(|name| names.contains(name)));
        // An index that shares a key which went along would get half a key too.
        while !unset.is_empty() {
            let goes_along =
                |name: &str| indexes().any(|index| index.lists(name) && unset.iter().any(|key| index.lists(key)));
            let dropped = repair.set.extract_if(.., |(name, _)| unset.contains(name) || goes_along(name));
            unset = dropped.map(|(name, _)| name).collect();
        }
        repair.remove.retain(|name| !names.contains(name));

        repair.stamps &= rules.table.type_field.as_ref().is_some_and(|name| repair.touches(name));
        let is_added = |name: &str| item.get(name).is_none() && repair.set.iter().any(|(set, _)| *set == name);
        repair.entries = indexes().filter(|index| index.attributes().any(is_added)).count() as u16;
        repair.exits = repair.exits.min(repair.remove.len() as u16);
    }

    /// The keys whose removal would also take the item out of an index that their rule does not name.
    pub fn keys_that_other_indexes_need(&self, rules: &Rules, item: &Item<'_>, indexes: &[TableIndex]) -> Vec<&'r str> {
        let repair = &self.repair;
        let remains = |name: &str| !repair.remove.contains(&name) && (item.get(name).is_some() || repair.touches(name));
        let is_needed = |name: &&str| {
            let has_rule = |index: &TableIndex| {
                rules.indexes.iter().any(|rule| rule.name.as_str() == index.name && rule.lists(name))
            };
            let would_lose_the_item = |index: &TableIndex| {
                let others = || index.keys.iter().filter(|key| key != name);
                // If the item leaves our index by this key alone, an index with only table keys beside it is sparse by it too.
                let keeps_it_out = |key: &str| !remains(key) && !index.keys.iter().any(|own| own == key);
                let is_dispensable =
                    rules.indexes.iter().any(|rule| rule.lists(name) && rule.attributes().any(keeps_it_out));
                index.keys.iter().any(|key| key == name)
                    && others().all(|key| remains(key))
                    && (is_dispensable || others().any(|key| !rules.table.is_key(key)))
            };
            // Where the table has no index of the rule's name, the other index is probably the one that was meant.
            indexes.iter().any(has_rule) && indexes.iter().any(|index| !has_rule(index) && would_lose_the_item(index))
        };
        repair.remove.iter().copied().filter(is_needed).collect()
    }
}
