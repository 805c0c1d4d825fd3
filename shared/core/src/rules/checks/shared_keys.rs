//! Refuses rules that share a key attribute, unless each index can still be kept right.

use crate::rules::model::{IndexKey, IndexRule, Rules, TypeRule};
use crate::rules::syntax::Reader;

pub(super) fn check(reader: &mut Reader<'_>, rules: &Rules) {
    for rule in &rules.types {
        let indexes = Vec::from_iter(rules.indexes_of(rule));
        for (position, index) in indexes.iter().enumerate() {
            if reader.is_full() {
                return;
            }
            let mistakes_before = reader.problem_count();
            indexes[..position].iter().for_each(|earlier| check_pair(reader, rule, earlier, index));
            if reader.problem_count() == mistakes_before {
                check_way_out(reader, rule, index, &indexes);
            }
        }
    }
}

fn check_pair(reader: &mut Reader<'_>, rule: &TypeRule, earlier: &IndexRule, later: &IndexRule) {
    for key in later.keys().iter().filter(|key| earlier.lists(&key.attribute)) {
        let remedy = if earlier.name == later.name {
            "set it in one place; for several cases, give one rule `cases`"
        } else if !earlier.is_retired && !later.is_retired && !builds_alike(key, [earlier, later]) {
            "two indexes can share a key only if every case of both rules builds it alike"
        } else {
            continue;
        };
        let name = &key.attribute;
        reader.refuse(name.at, format!("two rules manage `{name}` for the type `{}`", rule.name), remedy);
    }
}

fn builds_alike(key: &IndexKey, [one, other]: [&IndexRule; 2]) -> bool {
    let mut uses = one.keys_of_all_cases().chain(other.keys_of_all_cases());
    uses.all(|each| each.attribute != key.attribute || each == key) && (!key.is_sharded() || one.shards == other.shards)
}

/// An item leaves an index by losing a key, and a key that another index still needs is never removed.
fn check_way_out(reader: &mut Reader<'_>, rule: &TypeRule, index: &IndexRule, all: &[&IndexRule]) {
    let others = || all.iter().filter(|other| other.name != index.name && !other.is_retired);
    let is_shared = |name: &str| others().any(|other| other.lists(name));
    let takes_every_item = index.cases.iter().any(|case| case.when.is_none());
    if !index.is_retired && !takes_every_item && !index.keys().is_empty() && index.attributes().all(is_shared) {
        let message = format!("`{}` shares all its keys, so no `{}` could leave it alone", index.name, rule.name);
        reader.refuse(index.name.at, message, "give it a key of its own, or take this rule out");
    }
}
