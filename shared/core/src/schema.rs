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
    pub fn of_workbench(table: &str) -> Option<Self> {
        Self::of_json(table, |of| ["PartitionKey", "SortKey"].map(|role| &of["KeyAttributes"][role]).to_vec())
    }

    pub fn of_create_table(input: &str) -> Option<Self> {
        Self::of_json(input, |of| of["KeySchema"].as_array().into_iter().flatten().collect())
    }

    /// The `Table` of an answer to `DescribeTable`.
    pub fn of_description(table: &Value) -> Option<Self> {
        let mut schema = Self::of_create_table(&table.to_string())?;
        // A local index fetches from the table what it does not project.
        for described in table["GlobalSecondaryIndexes"].as_array().into_iter().flatten() {
            let projection = &described["Projection"];
            let index = schema.indexes.iter_mut().find(|index| described["IndexName"] == index.name);
            if let Some(index) = index.filter(|_| projection["ProjectionType"] != "ALL") {
                let names = projection["NonKeyAttributes"].as_array().into_iter().flatten();
                index.projects = Projects::Only(names.filter_map(Value::as_str).map(str::to_owned).collect());
            }
        }
        Some(schema)
    }

    fn of_json(table: &str, keys_of: fn(&Value) -> Vec<&Value>) -> Option<Self> {
        let table: Value = serde_json::from_str(table).ok()?;
        let names = |of| {
            keys_of(of)
                .into_iter()
                .filter_map(|key| key["AttributeName"].as_str().map(str::to_owned))
                .collect::<Vec<_>>()
        };
        let indexes = ["GlobalSecondaryIndexes", "LocalSecondaryIndexes"]
            .into_iter()
            .filter_map(|list| table[list].as_array())
            .flatten();
        let indexes = indexes.filter_map(|index| {
            let partition_key_count = keys_of(index).iter().filter(|key| key["KeyType"] == "HASH").count().max(1);
            Some(IndexSchema { partition_key_count, ..IndexSchema::whole(index["IndexName"].as_str()?, names(index)) })
        });
        let schema = Self { keys: names(&table), indexes: indexes.filter(|index| !index.keys.is_empty()).collect() };
        (!schema.keys.is_empty()).then_some(schema)
    }
}
