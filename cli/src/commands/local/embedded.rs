//! A dynoxide table made from the rules, served on loopback, with its stream.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context as _, Result};
use dynoxide::Database;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use typestamp_core::rules::Rules;

use super::options::Options;
use crate::index_definition::{KeyTypes, attribute_definitions, global_index, key_schema};

pub struct Embedded {
    database: Database,
    pub name: String,
    pub url: String,
    pub indexes: BTreeSet<String>,
    stream: Value,
    iterator: Value,
}

fn request<T: DeserializeOwned>(json: Value) -> Result<T> {
    Ok(serde_json::from_value(json)?)
}

pub async fn listen(port: u16) -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind(("127.0.0.1", port)).await;
    let listener = listener.with_context(|| format!("cannot listen on port {port}; choose another with --port"))?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}

fn create_table_input(rules: &Rules, options: &Options<'_>) -> Value {
    let (name, key_types) = (options.table, options.key_types);
    let mut types: KeyTypes<'_> =
        rules.table.keys().zip(key_types.iter().map(String::as_str).chain(std::iter::repeat("S"))).collect();
    let mut indexes = BTreeMap::new();
    for rule in &rules.indexes {
        indexes.entry(rule.name.as_str()).or_insert_with(|| global_index(rule, &rules.table.partition_key, &mut types));
    }
    for index in options.indexes {
        indexes.entry(index.name.as_str()).or_insert_with(|| {
            index.keys.iter().for_each(|key| _ = types.entry(key).or_insert("S"));
            let schema = key_schema(index.keys.iter().map(String::as_str), index.partition_key_count);
            json!({ "IndexName": index.name, "KeySchema": schema, "Projection": { "ProjectionType": "ALL" } })
        });
    }
    let mut input = json!({
        "TableName": name,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": key_schema(rules.table.keys(), 1),
        "AttributeDefinitions": attribute_definitions(&types),
        "StreamSpecification": { "StreamEnabled": true, "StreamViewType": "NEW_AND_OLD_IMAGES" },
    });
    if !indexes.is_empty() {
        input["GlobalSecondaryIndexes"] = indexes.into_values().collect();
    }
    input
}

impl Embedded {
    pub async fn start(rules: &Rules, options: &Options<'_>) -> Result<Self> {
        let database = Database::memory()?;
        let created = request(create_table_input(rules, options)).and_then(|input| Ok(database.create_table(input)?));
        let stream =
            serde_json::to_value(created.context("cannot create the table")?)?["TableDescription"]["LatestStreamArn"]
                .take();
        let mut described = serde_json::to_value(database.describe_stream(request(json!({ "StreamArn": stream }))?)?)?;
        let shard = described["StreamDescription"]["Shards"][0]["ShardId"].take();
        let from_start = json!({ "StreamArn": stream, "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON" });
        let iterator = database.get_shard_iterator(request(from_start)?)?.shard_iterator.into();
        let (listener, url) = listen(options.port).await?;
        tokio::spawn(dynoxide::server::serve_on(listener, database.clone()));
        let of_rules = rules.indexes.iter().map(|rule| rule.name.to_string());
        let indexes = of_rules.chain(options.indexes.iter().map(|index| index.name.clone())).collect();
        Ok(Self { database, name: options.table.to_owned(), url, indexes, stream, iterator })
    }

    /// `item` is DynamoDB JSON.
    pub fn put(&self, item: &str) -> Result<()> {
        let item: Value = serde_json::from_str(item)?;
        self.database
            .put_item(request(json!({ "TableName": self.name, "Item": item }))?)
            .context("the table refuses an item")?;
        Ok(())
    }

    /// Deletes what has outlived its time to live.
    pub fn expire(&self) -> Result<()> {
        Ok(self.database.sweep_ttl().map(drop)?)
    }

    /// The next records, as Lambda would pass them.
    pub fn records(&mut self, most: usize) -> Result<Vec<Value>> {
        let page = self.database.get_records(request(json!({ "ShardIterator": self.iterator, "Limit": most }))?)?;
        self.iterator = page.next_shard_iterator.into();
        let with_source = |record| {
            let mut record = serde_json::to_value(record)?;
            record["eventSourceARN"] = self.stream.clone();
            Ok(record)
        };
        page.records.into_iter().map(with_source).collect()
    }
}
