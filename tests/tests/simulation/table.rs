//! DynamoDB's part in a simulation. dynoxide evaluates each write's expressions.

use std::collections::BTreeMap;

use dynoxide::{Database, DynoxideError};
use serde_json::{Value, json};
use typestamp_engine::services::Page;

use crate::model::{Item, string, text};

pub type Items = BTreeMap<String, Item>;

thread_local! {
    static ENGINE: Database = {
        let database = Database::memory().unwrap();
        let key = json!([{ "AttributeName": "PK", "KeyType": "HASH", "AttributeType": "S" }]);
        let table = json!({ "TableName": "sim", "BillingMode": "PAY_PER_REQUEST", "KeySchema": key, "AttributeDefinitions": key });
        database.create_table(serde_json::from_value(table).unwrap()).unwrap();
        database
    };
}

fn partition_key(key: &str) -> String {
    string(&serde_json::from_str(key).unwrap(), "PK").unwrap().to_owned()
}

pub fn get(items: &Items, key: &str) -> Option<String> {
    items.get(&partition_key(key)).map(|item| json!(item).to_string())
}

/// Pages hold up to two items, and may be empty.
pub fn scan(items: &Items, after: Option<&str>) -> Page {
    let after = after.map(partition_key).unwrap_or_default();
    let rest: Vec<_> = items.iter().filter(|(key, _)| **key > after).collect();
    let page = &rest[..rest.len().min(fastrand::usize(..3))];
    let last = page.last().map_or(&after, |(key, _)| key);
    Page {
        items: page.iter().map(|(_, item)| json!(item).to_string()).collect(),
        last_key: (page.len() < rest.len()).then(|| json!({ "PK": text(last) }).to_string()),
        read_units: 1.0,
    }
}

/// The item's key, and the item after the write. `None` when the condition fails. It changes nothing itself.
pub fn evaluate(items: &Items, update: Value) -> (String, Option<Item>) {
    let (key, mut request) = (update["Key"].clone(), update);
    let name = key["PK"]["S"].as_str().unwrap().to_owned();
    (request["TableName"], request["ReturnValues"]) = (json!("sim"), json!("ALL_NEW"));
    let result = ENGINE.with(|database| {
        match items.get(&name) {
            Some(item) => drop(
                database
                    .put_item(serde_json::from_value(json!({ "TableName": "sim", "Item": item })).unwrap())
                    .unwrap(),
            ),
            None => drop(
                database
                    .delete_item(serde_json::from_value(json!({ "TableName": "sim", "Key": key })).unwrap())
                    .unwrap(),
            ),
        }
        database.update_item(serde_json::from_value(request).unwrap())
    });
    let after = match result {
        Ok(updated) => Some(serde_json::from_value(serde_json::to_value(updated.attributes).unwrap()).unwrap()),
        Err(DynoxideError::ConditionalCheckFailedException(..)) => None,
        Err(error) => panic!("the table refused a write: {error}"),
    };
    assert!(after.is_none() || items.contains_key(&name), "a write revived a deleted item");
    (name, after)
}
