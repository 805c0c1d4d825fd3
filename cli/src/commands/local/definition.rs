//! The local table, as `CreateTable` takes it: a model's keys and indexes, and the indexes that only the rules name.

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use typestamp_core::rules::Rules;
use typestamp_core::schema::Schema;

use super::options::Options;
use crate::index_definition::{KeyTypes, attribute_definitions, global_index, key_schema};

const GLOBAL: &str = "GlobalSecondaryIndexes";
const LOCAL: &str = "LocalSecondaryIndexes";

pub fn stream_specification() -> Value {
    json!({ "StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES" })
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

pub fn definition(rules: &Rules, options: &Options<'_>) -> Result<Value> {
    let model = options.model.unwrap_or(&Value::Null);
    if let Some(Schema { keys, .. }) = Schema::of_description(model) {
        let keys = Vec::from_iter(keys.iter().map(String::as_str));
        ensure!(
            rules.table.keys().eq(keys.iter().copied()),
            "{}; correct [table] in the rules",
            rules.table.key_mismatch(&keys)
        );
    }
    let [mut global, local] = [GLOBAL, LOCAL].map(|kind| Vec::from_iter(list(&model[kind]).map(index_of_a_model)));
    let mut types = KeyTypes::from_iter(rules.table.keys().map(|key| (key, "S")));
    for rule in &rules.indexes {
        if global.iter().chain(&local).all(|index| index["IndexName"] != rule.name.as_str()) {
            global.push(global_index(rule, &rules.table.partition_key, &mut types));
        }
    }
    let is_a_key = |name: &str| {
        let mut of_indexes = global.iter().chain(&local).flat_map(|index| list(&index["KeySchema"]));
        rules.table.is_key(name) || of_indexes.any(|key| key["AttributeName"] == name)
    };
    let of_the_model = list(&model["AttributeDefinitions"])
        .filter_map(|it| it["AttributeName"].as_str().zip(it["AttributeType"].as_str()));
    types.extend(of_the_model.filter(|(name, _)| is_a_key(name)));
    types.extend(rules.table.keys().zip(options.key_types.iter().map(String::as_str)));
    let mut table = json!({
        "TableName": options.table,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": key_schema(rules.table.keys(), 1),
        "AttributeDefinitions": attribute_definitions(&types),
        "StreamSpecification": stream_specification(),
    });
    for (kind, indexes) in [(GLOBAL, global), (LOCAL, local)].into_iter().filter(|(_, indexes)| !indexes.is_empty()) {
        table[kind] = indexes.into();
    }
    Ok(table)
}

/// Without its capacity and status, and without what Workbench leaves in a projection that does not need it.
fn index_of_a_model(index: &Value) -> Value {
    let (projection, has_names) =
        (&index["Projection"], list(&index["Projection"]["NonKeyAttributes"]).next().is_some());
    let projection = match projection["ProjectionType"].as_str() {
        Some("INCLUDE") if has_names => projection.clone(),
        Some("INCLUDE" | "KEYS_ONLY") => json!({ "ProjectionType": "KEYS_ONLY" }),
        _ => json!({ "ProjectionType": "ALL" }),
    };
    json!({ "IndexName": index["IndexName"], "KeySchema": index["KeySchema"], "Projection": projection })
}
