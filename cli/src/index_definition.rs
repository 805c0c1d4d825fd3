//! The index that an index rule asks for, in the form that `CreateTable` and CloudFormation take.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use typestamp_core::rules::IndexRule;

/// Attribute to `S`, `N` or `B`.
pub type KeyTypes<'r> = BTreeMap<&'r str, &'r str>;

pub fn key_schema<'n>(names: impl Iterator<Item = &'n str>, partition_keys: usize) -> Value {
    let role = |position: usize| if position < partition_keys { "HASH" } else { "RANGE" };
    names.enumerate().map(|(position, name)| json!({ "AttributeName": name, "KeyType": role(position) })).collect()
}

pub fn attribute_definitions(types: &KeyTypes<'_>) -> Value {
    types.iter().map(|(name, kind)| json!({ "AttributeName": name, "AttributeType": kind })).collect()
}

/// A rule's first key is the partition key and its second the sort key, unless it has `partition_keys`. Where the
/// writers set the partition key, the rules do not name it, and `writers_key` stands for it. Adds the keys to `types`.
pub fn global_index<'r>(rule: &'r IndexRule, writers_key: &str, types: &mut KeyTypes<'r>) -> Value {
    let keys = rule.keys().iter().take(if rule.partition_keys.is_some() { usize::MAX } else { 2 });
    types.extend(keys.clone().map(|key| (key.attribute.as_str(), key.kind.tag())));
    let names = (rule.partition_keys == Some(0))
        .then_some(writers_key)
        .into_iter()
        .chain(keys.map(|key| key.attribute.as_str()));
    let schema = key_schema(names, rule.partition_key_count().max(1));
    json!({ "IndexName": rule.name.as_str(), "KeySchema": schema, "Projection": { "ProjectionType": "ALL" } })
}
