//! Works out what each type reads and manages.

use super::Rules;
use super::condition::Condition;
use super::document::Name;
use super::indexes::IndexRule;
use super::types::TypeRule;

pub(super) fn link(rules: &mut Rules) {
    rules.types.iter_mut().for_each(|rule| link_type(rule, &rules.indexes));
    rules.shape_reads = distinct(shape_reads(rules));
}

fn link_type(rule: &mut TypeRule, indexes: &[IndexRule]) {
    let lists_it = |index: &IndexRule| index.types.contains(&rule.name);
    rule.indexes = (0..indexes.len()).filter(|&position| lists_it(&indexes[position])).collect();
    let own = || indexes.iter().filter(|index| lists_it(index));
    rule.index_keys = own().flat_map(|index| &index.keys).map(|key| key.attribute.clone()).collect();
    for key in indexes.iter().filter(|index| index.exclusive).flat_map(|index| &index.keys) {
        if !rule.index_keys.contains(&key.attribute) {
            rule.index_keys.push(key.attribute.clone());
            rule.foreign_keys.push(key.attribute.clone());
        }
    }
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
