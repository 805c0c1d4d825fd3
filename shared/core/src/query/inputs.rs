//! What `where` and `key` can name, for generated types.

use std::collections::BTreeSet;

use super::conditions::{Domain, Reading};
use super::layout::{Layout, SHARD, Target};
use super::plan::index_of;
use crate::ask::Facts;
use crate::rules::{Rules, TypeRule};
use crate::schema::IndexSchema;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum InputKind {
    Capture,
    Number,
    Time,
    Any,
}

#[derive(Debug)]
pub struct QueryInput {
    pub name: String,
    pub kind: InputKind,
    /// No query does without it.
    pub is_required: bool,
    /// Whether one of the keys is built from it.
    pub is_in_a_key: bool,
}

/// Every name that the rules know on this type, as an index's keys or the table's read it.
pub fn inputs(rules: &Rules, entity: &TypeRule, index: Option<&str>) -> Vec<QueryInput> {
    let schema = index_of(rules, entity, index, &Facts::default()).unwrap_or_else(|_| {
        // Its writers set the partition key, which is mostly the table's.
        let own = rules
            .indexes_of(entity)
            .filter(|rule| Some(rule.name.as_str()) == index)
            .flat_map(|rule| rule.attributes());
        IndexSchema::whole(
            index.unwrap_or_default(),
            rules.table.keys().take(1).chain(own).map(str::to_owned).collect(),
        )
    });
    let layouts = Target::new(rules, entity, &schema).layouts(&|_| false);
    let in_keys = BTreeSet::from_iter(
        layouts.iter().flat_map(|layout| &layout.keys).flat_map(|key| key.inputs()).map(|(name, _)| name),
    );
    let captures = entity.matcher.iter().flat_map(|matcher| matcher.capture_names());
    let of_indexes = rules.indexes_of(entity).flat_map(|rule| rule.reads(entity));
    let read =
        entity.matcher.iter().chain(&entity.stamp_when).flat_map(|condition| condition.reads()).chain(of_indexes);
    let read = read.map(|name| name.as_str()).filter(|name| !rules.table.is_key(name));
    let input = |name: &str| {
        let reading = Reading::of(name, entity, &layouts);
        let needs_it = |layout: &Layout<'_>| {
            let is_listed = layout.case.and_then(|(_, case)| case.when.as_ref()?.values_of(name)).is_some();
            !is_listed && layout.partition().iter().flat_map(|key| key.inputs()).any(|(input, _)| input == name)
        };
        let kind = match reading.domain {
            Domain::Time(_) => InputKind::Time,
            Domain::Number => InputKind::Number,
            Domain::AsStored if reading.is_capture => InputKind::Capture,
            Domain::AsStored => InputKind::Any,
        };
        QueryInput {
            name: name.to_owned(),
            kind,
            is_required: layouts.iter().all(needs_it),
            is_in_a_key: in_keys.contains(name),
        }
    };
    BTreeSet::from_iter(captures.chain(read).chain(in_keys.clone()))
        .into_iter()
        .filter(|name| *name != SHARD)
        .map(input)
        .collect()
}
