//! Which items of a type an index does not hold.

use std::collections::BTreeSet;

use typestamp_core::rules::{Input, Rules, TypeRule};
use typestamp_core::schema::IndexSchema;

/// Why an item of the type can be missing from an index, even after a backfill.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// A key is built from a capture of the type's `match`.
    Mismatch,
    /// This attribute is a key, or a key is built from it.
    Lacks(String),
    /// A filter can refuse this input.
    Unusable(String),
    Condition,
    Unstamped,
}

impl Gap {
    pub fn omitted_items(&self) -> String {
        match self {
            Self::Mismatch => "do not fit the type's `match`".to_owned(),
            Self::Lacks(attribute) => format!("lack `{}`", attribute),
            Self::Unusable(input) => format!("have a value of `{input}` that its filters refuse"),
            Self::Unstamped => "fail the type's `stamp_when`".to_owned(),
            Self::Condition => "fail the index rule's `when`".to_owned(),
        }
    }
}

pub fn gaps_of(rules: &Rules, entity: &TypeRule, index: &IndexSchema) -> BTreeSet<Gap> {
    let (mut gaps, mut needed) = (BTreeSet::new(), Vec::new());
    for attribute in &index.keys {
        let Some(rule) = rules.indexes_of(entity).find(|rule| !rule.is_retired && rule.lists(attribute)) else {
            needed.push(attribute.as_str());
            continue;
        };
        if rule.cases.iter().all(|case| case.when.is_some()) || rule.cases.iter().any(|case| case.keeps) {
            gaps.insert(Gap::Condition);
        }
        // A rule sets all of its keys or none, so the inputs of each count.
        for key in rule.cases.iter().flat_map(|case| &case.keys) {
            needed.extend(key.copied_from().map(|from| from.as_str()));
            for field in key.fields() {
                gaps.extend(
                    (field.can_fail() && field.input != Input::Shard)
                        .then(|| Gap::Unusable(field.input.name().to_owned())),
                );
                match &field.input {
                    Input::Named(name) if entity.captures(name) => drop(gaps.insert(Gap::Mismatch)),
                    Input::Named(name) if !field.has_default() => needed.push(name.as_str()),
                    _ => {}
                }
            }
        }
    }
    gaps.extend(entity.stamp_when.as_ref().map(|_| Gap::Unstamped));
    let is_on_every_item = |name: &str| {
        rules.table.is_key(name)
            || rules.table.type_field.as_deref() == Some(name)
            || entity.also_stamp.iter().any(|(stamped, _)| stamped.as_str() == name)
    };
    gaps.extend(needed.into_iter().filter(|name| !is_on_every_item(name)).map(|name| Gap::Lacks(name.to_owned())));
    gaps
}
