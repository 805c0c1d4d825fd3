//! A dynoxide table, served on a port of its own, with its stream.

use anyhow::{Context as _, Result};
use dynoxide::actions::get_records::Record;
use dynoxide::storage::Storage;
use dynoxide::{Database, DynoxideError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use typestamp_core::rules::Rules;

use super::definition::{definition, stream_specification};
use super::options::{LOOPBACK, Options, listen};

const RECORDS_AT_ONCE: usize = 1_000;

pub struct Embedded {
    database: Database,
    pub name: String,
    pub url: String,
    definition: Value,
    /// It names the table, and so outlives one that is deleted and created again.
    iterator: Option<String>,
    pub stream: String,
}

/// A stream record as Lambda would pass it.
pub struct StreamRecord {
    pub sequence: String,
    /// It stays text, since a `serde_json::Value` cannot hold every attribute name.
    pub json: String,
}

fn request<T: DeserializeOwned>(json: Value) -> Result<T> {
    Ok(serde_json::from_value(json)?)
}

/// To number a record, dynoxide looks for its stream's highest number. Without an index, that reads them all.
fn database_with_an_indexed_stream() -> Result<Database> {
    let (storage, folder) = (Storage::memory()?, tempfile::tempdir()?);
    let index = "CREATE INDEX stream_order ON _stream_records (table_name, CAST(sequence_number AS INTEGER))";
    storage.conn().execute_batch(index)?;
    // A `Database` gives no access to its connection, but takes a snapshot.
    let (snapshot, database) = (folder.path().join("empty.db").display().to_string(), Database::memory()?);
    storage.vacuum_into(&snapshot)?;
    database.restore_from(&snapshot)?;
    Ok(database)
}

impl Embedded {
    pub async fn start(rules: &Rules, options: &Options<'_>) -> Result<Self> {
        let (database, (listener, url)) = (database_with_an_indexed_stream()?, listen(LOOPBACK, 0).await?);
        tokio::spawn(dynoxide::server::serve_on(listener, database.clone()));
        let (name, definition) = (options.table.to_owned(), definition(rules, options)?);
        let mut table = Self { database, name, url, definition, iterator: None, stream: String::new() };
        table.create_if_deleted()?;
        Ok(table)
    }

    /// Null while it is deleted.
    pub fn description(&self) -> Result<Value> {
        match self.database.describe_table(request(json!({ "TableName": self.name }))?) {
            Err(DynoxideError::ResourceNotFoundException(_)) => Ok(Value::Null),
            described => Ok(serde_json::to_value(described?)?["Table"].take()),
        }
    }

    pub fn create_if_deleted(&mut self) -> Result<()> {
        if self.description()?.is_null() {
            let created = request(self.definition.clone()).and_then(|input| Ok(self.database.create_table(input)?));
            created.context("cannot create the table")?;
        }
        self.follow_the_stream()
    }

    /// After any call that may have changed the table. The processor needs a stream, whatever the caller asked for.
    pub fn follow_the_stream(&mut self) -> Result<()> {
        let mut table = self.description()?;
        if table.is_null() {
            return Ok(());
        } else if table["StreamSpecification"]["StreamEnabled"] != true {
            let update = json!({ "TableName": self.name, "StreamSpecification": stream_specification() });
            self.database.update_table(request(update)?)?;
            table = self.description()?;
        }
        self.stream = table["LatestStreamArn"].as_str().unwrap_or_default().to_owned();
        if self.iterator.is_none() {
            let described =
                serde_json::to_value(self.database.describe_stream(request(json!({ "StreamArn": self.stream }))?)?)?;
            let shard = &described["StreamDescription"]["Shards"][0]["ShardId"];
            let from_start = json!({ "StreamArn": self.stream, "ShardId": shard, "ShardIteratorType": "TRIM_HORIZON" });
            self.iterator = self.database.get_shard_iterator(request(from_start)?)?.shard_iterator;
        }
        Ok(())
    }

    /// `item` is DynamoDB JSON.
    pub fn put(&self, item: &str) -> Result<()> {
        let put = serde_json::from_str(&format!(r#"{{"TableName":{},"Item":{item}}}"#, json!(self.name)))?;
        self.database.put_item(put).map(drop).context("the table refuses an item")
    }

    pub fn delete_all(&self) -> Result<()> {
        let table = self.description()?;
        let keys = Vec::from_iter(
            table["KeySchema"].as_array().into_iter().flatten().filter_map(|key| key["AttributeName"].as_str()),
        );
        loop {
            let items = self.database.scan(request(json!({ "TableName": self.name }))?)?.items.unwrap_or_default();
            if items.is_empty() {
                return Ok(());
            }
            for mut item in items {
                item.retain(|name, _| keys.contains(&name.as_str()));
                self.database.delete_item(request(json!({ "TableName": self.name, "Key": item }))?)?;
            }
        }
    }

    /// Deletes what has outlived its time to live.
    pub fn expire(&self) -> Result<()> {
        Ok(self.database.sweep_ttl().map(drop)?)
    }

    /// All records since the last call.
    pub fn new_records(&mut self) -> Result<Vec<StreamRecord>> {
        #[derive(Serialize)]
        struct WithSource<'r> {
            #[serde(flatten)]
            record: &'r Record,
            #[serde(rename = "eventSourceARN")]
            source: &'r str,
        }
        let mut records = Vec::new();
        loop {
            let page = match self
                .database
                .get_records(request(json!({ "ShardIterator": self.iterator, "Limit": RECORDS_AT_ONCE }))?)
            {
                Err(DynoxideError::ResourceNotFoundException(_)) => return Ok(records),
                page => page?,
            };
            self.iterator = page.next_shard_iterator.or(self.iterator.take());
            for record in &page.records {
                let json = serde_json::to_string(&WithSource { record, source: &self.stream })?;
                records.push(StreamRecord { sequence: record.dynamodb.sequence_number.clone(), json });
            }
            if page.records.len() < RECORDS_AT_ONCE {
                return Ok(records);
            }
        }
    }
}
