//! Works out what each type reads and manages.

use super::Rules;
use super::condition::Condition;
use super::document::Name;
use super::indexes::IndexRule;
use super::types::TypeRule;

pub(super) fn link(rules: &mut Rules) {
    let mut exclusive_keys: Vec<&Name> = Vec::new();
    for (position, index) in rules.indexes.iter().enumerate() {
        for name in &index.types {
            let listed = rules.by_name.get(name.as_str()).map(|&listed| &mut rules.types[listed]);
            listed.filter(|rule| rule.name == *name).into_iter().for_each(|rule| rule.indexes.push(position));
        }
        for key in index.keys.iter().filter(|_| index.exclusive) {
            if !exclusive_keys.contains(&&key.attribute) {
                exclusive_keys.push(&key.attribute);
            }
        }
    }
    rules.types.iter_mut().for_each(|rule| link_type(rule, &rules.indexes, &exclusive_keys));
    rules.shape_reads = distinct(shape_reads(rules));
}

fn link_type(rule: &mut TypeRule, indexes: &[IndexRule], exclusive_keys: &[&Name]) {
    let own = || rule.indexes.iter().map(|&position| &indexes[position]);
    rule.index_keys = own().flat_map(|index| &index.keys).map(|key| key.attribute.clone()).collect();
    rule.keys_to_remove =
        exclusive_keys.iter().filter(|key| !rule.index_keys.contains(key)).map(|&key| key.clone()).collect();
    rule.index_keys.extend(rule.keys_to_remove.iter().cloned());
    let reads = rule.matcher.iter().flat_map(Condition::reads).chain(own().flat_map(|index| index.reads(rule)));
    rule.touches = distinct(reads.chain(rule.also_stamp.iter().map(|(name, _)| name)).chain(&rule.index_keys));
}

/// What classification reads when the discriminator is absent, once per mention.
pub(super) fn shape_reads(rules: &Rules) -> impl Iterator<Item = &Name> {
    let matches = rules.types.iter().filter_map(|rule| rule.matcher.as_ref());
    let depth_when = rules.depth.iter().filter_map(|depth| depth.when.as_ref());
    matches.chain(depth_when).flat_map(Condition::reads).chain(rules.depth.iter().flat_map(|depth| &depth.key_fields))
}

fn distinct<'n>(names: impl Iterator<Item = &'n Name>) -> Vec<String> {
    let names: std::collections::BTreeSet<_> = names.map(Name::as_str).collect();
    names.into_iter().map(str::to_owned).collect()
}
