//! Works out what each type reads and manages.

use super::Rules;
use super::condition::Condition;
use super::indexes::IndexRule;
use super::types::TypeRule;
use crate::item::Path;
use crate::rules::name::Name;

pub(crate) fn link(rules: &mut Rules) {
    let mut exclusive_keys: Vec<&Name> = Vec::new();
    for (position, index) in rules.indexes.iter().enumerate() {
        for name in &index.types {
            let listed = rules.by_name.get(name.as_str()).map(|&listed| &mut rules.types[listed]);
            listed.filter(|rule| rule.name == *name).into_iter().for_each(|rule| rule.indexes.push(position));
        }
        for key in index.keys().iter().filter(|_| index.exclusive) {
            if !exclusive_keys.contains(&&key.attribute) {
                exclusive_keys.push(&key.attribute);
            }
        }
    }
    rules.types.iter_mut().for_each(|rule| link_type(rule, &rules.indexes, &exclusive_keys, &rules.table.ignore));
    rules.routes_test_repairs = routes_test_repairs(rules);
    rules.shape_reads = distinct(shape_reads(rules));
    rules.paths = decision_reads(rules).filter(|name| may_be_a_path(rules, name)).map(Name::to_string).collect();

    let of_the_type = rules.table.discriminators.iter().chain(shape_reads(rules));
    let read = decision_reads(rules).chain(of_the_type).map(Name::as_str).chain(rules.table.signatures());
    rules.decision_names = read.chain(rules.managed_attributes()).map(str::to_owned).collect();
    let with_root = |name| [Some(name), rules.path(name).map(|path| path.root)];
    let attributes = rules.decision_names.iter().flat_map(|name| with_root(name.as_str())).flatten();
    rules.decision_attributes = attributes.chain(rules.table.keys()).map(str::to_owned).collect();
}

/// Every name that a decision looks up as an attribute or else as a path.
pub(crate) fn decision_reads(rules: &Rules) -> impl Iterator<Item = &Name> {
    let of_types = rules.types.iter().flat_map(|rule| rule.matcher.iter().chain(&rule.stamp_when));
    let conditions = of_types.chain(rules.depth.iter().flat_map(|depth| &depth.when)).chain([&rules.table.ignore]);
    let of_indexes = rules.types.iter().flat_map(|rule| rules.indexes_of(rule).flat_map(|index| index.reads(rule)));
    conditions.flat_map(Condition::reads).chain(of_indexes)
}

fn routes_test_repairs(rules: &Rules) -> bool {
    let managed = rules.managed_attributes();
    let mut tested = rules.routes.iter().flat_map(|route| route.tested().chain(&route.changed));
    tested.any(|name| managed.contains(name.as_str()))
}

pub(crate) fn route_reads(rules: &Rules) -> impl Iterator<Item = &Name> {
    rules.routes.iter().flat_map(|route| {
        let listed = route.view.iter().flat_map(|view| &view.names);
        route.tested().chain(&route.changed).chain(listed)
    })
}

/// Every item has the table's keys, so their names are never followed as paths.
fn may_be_a_path(rules: &Rules, name: &str) -> bool {
    Path::nested(name).is_some() && !rules.table.is_key(name)
}

fn link_type(rule: &mut TypeRule, indexes: &[IndexRule], exclusive_keys: &[&Name], ignore: &Condition) {
    let own = || rule.indexes.iter().map(|&position| &indexes[position]);
    for key in own().flat_map(IndexRule::keys) {
        if !rule.index_keys.contains(&key.attribute) {
            rule.index_keys.push(key.attribute.clone());
        }
    }
    rule.keys_to_remove =
        exclusive_keys.iter().filter(|key| !rule.index_keys.contains(key)).map(|&key| key.clone()).collect();
    rule.index_keys.extend(rule.keys_to_remove.iter().cloned());
    let of_the_type = || rule.matcher.iter().chain(&rule.stamp_when).flat_map(Condition::reads);
    let index_reads = own().map(|index| {
        let keys = index.keys().iter().map(|key| &key.attribute);
        distinct(of_the_type().chain(ignore.reads()).chain(index.reads(rule)).chain(keys))
    });
    let touches = distinct(of_the_type().chain(own().flat_map(|index| index.reads(rule))).chain(rule.managed()));
    (rule.index_reads, rule.touches) = (index_reads.collect(), touches);
}

/// What classification reads when the discriminator is absent, once per mention.
pub(crate) fn shape_reads(rules: &Rules) -> impl Iterator<Item = &Name> {
    let matches = rules.types.iter().filter_map(|rule| rule.matcher.as_ref());
    let depth_when = rules.depth.iter().filter_map(|depth| depth.when.as_ref());
    matches.chain(depth_when).flat_map(Condition::reads).chain(rules.depth.iter().flat_map(|depth| &depth.key_fields))
}

fn distinct<'n>(names: impl Iterator<Item = &'n Name>) -> Vec<String> {
    let names: std::collections::BTreeSet<_> = names.map(Name::as_str).collect();
    names.into_iter().map(str::to_owned).collect()
}
