//! A table's keys and indexes, as the table or a model of it tells them.

use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone)]
pub struct Schema {
    /// The partition key first.
    pub keys: Vec<String>,
    pub indexes: Vec<IndexSchema>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IndexSchema {
    pub name: String,
    /// The attributes of the partition key, then those of the sort key.
    pub keys: Vec<String>,
    pub partition_key_count: usize,
    pub projects: Projects,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Projects {
    All,
    /// Beside the keys.
    Only(Vec<String>),
}

impl IndexSchema {
    /// An index of which only the keys are known. The first is taken for the partition key.
    pub fn whole(name: &str, keys: Vec<String>) -> Self {
        Self { name: name.to_owned(), keys, partition_key_count: 1, projects: Projects::All }
    }

    pub fn partition_keys(&self) -> &[String] {
        &self.keys[..self.partition_key_count.min(self.keys.len())]
    }

    pub fn sort_keys(&self) -> &[String] {
        &self.keys[self.partition_keys().len()..]
    }

    pub fn projects_all(&self) -> bool {
        self.projects == Projects::All
    }

    pub fn projects(&self, attribute: &str) -> bool {
        match &self.projects {
            Projects::All => true,
            Projects::Only(names) => names.iter().chain(&self.keys).any(|name| name == attribute),
        }
    }
}

impl Schema {
    /// The input of `CreateTable`, or the `Table` of an answer to `DescribeTable`.
    pub fn of_description(table: &Value) -> Option<Self> {
        let global = list(&table["GlobalSecondaryIndexes"]).filter_map(|index| index_of(index, projects_of(index)));
        // A local index fetches from the table what it does not project.
        let local = list(&table["LocalSecondaryIndexes"]).filter_map(|index| index_of(index, Projects::All));
        let schema = Self {
            keys: key_names(table, "HASH").chain(key_names(table, "RANGE")).collect(),
            indexes: global.chain(local).collect(),
        };
        (!schema.keys.is_empty()).then_some(schema)
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn key_names(owner: &Value, role: &str) -> impl Iterator<Item = String> {
    let keys = list(&owner["KeySchema"]).filter(move |key| key["KeyType"] == role);
    keys.filter_map(|key| key["AttributeName"].as_str().map(str::to_owned))
}

fn index_of(index: &Value, projects: Projects) -> Option<IndexSchema> {
    let keys = Vec::from_iter(key_names(index, "HASH").chain(key_names(index, "RANGE")));
    let (name, partition_key_count) = (index["IndexName"].as_str()?.to_owned(), key_names(index, "HASH").count());
    (partition_key_count > 0).then_some(IndexSchema { name, keys, partition_key_count, projects })
}

fn projects_of(index: &Value) -> Projects {
    let projection = &index["Projection"];
    match projection["ProjectionType"].as_str() {
        None | Some("ALL") => Projects::All,
        Some(_) => {
            Projects::Only(list(&projection["NonKeyAttributes"]).filter_map(Value::as_str).map(str::to_owned).collect())
        }
    }
}
