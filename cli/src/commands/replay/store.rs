//! The objects that wait in the bucket, and their receipts. Users store these: see docs/formats.md.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use serde::{Deserialize, Serialize};
use typestamp_core::stream::read_records;
use typestamp_engine::aws::S3Bucket;
use typestamp_engine::batch::Task;
use typestamp_engine::quarantine::{ON_FAILURE_PREFIX, QUARANTINE_PREFIX, Quarantined, RECEIPTS_PREFIX, Stage};
use typestamp_engine::retry::with_retries;
use typestamp_engine::services::Bucket as _;
use typestamp_engine::versioned::read_versioned;

use crate::aws::Objects;

const RECEIPT_VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Receipt {
    version: u32,
    done: BTreeSet<Task>,
}

pub struct Store {
    objects: Objects,
    /// The keys of the objects that are not finished.
    pub open: Vec<String>,
    pub finished: usize,
    receipts: BTreeSet<String>,
}

pub struct Stored {
    /// A stream event.
    pub payload: String,
    /// The one stage that it was stored for. `None` is every stage.
    pub stage: Option<Stage>,
    pub done: BTreeSet<Task>,
}

fn receipt_key(object: &str, is_finished: bool) -> String {
    format!("{RECEIPTS_PREFIX}{}/{object}", if is_finished { "all" } else { "part" })
}

impl Store {
    pub async fn list(objects: Objects) -> Result<Self> {
        let keys = async |prefix| anyhow::Ok(objects.list(prefix).await?.into_iter().map(|(key, _)| key));
        let receipts: BTreeSet<_> = keys(RECEIPTS_PREFIX).await?.collect();
        let stored = keys(ON_FAILURE_PREFIX).await?.chain(keys(QUARANTINE_PREFIX).await?);
        let (finished, open): (Vec<_>, _) =
            stored.filter(|key| !key.ends_with('/')).partition(|key| receipts.contains(&receipt_key(key, true)));
        Ok(Self { objects, open, finished: finished.len(), receipts })
    }

    /// The tables that the open objects came from. One object speaks for its table's or its mapping's folder.
    pub async fn tables(&self) -> BTreeSet<String> {
        let (mut tables, mut folders) = (BTreeSet::new(), BTreeSet::new());
        for key in &self.open {
            let depth = if key.starts_with(ON_FAILURE_PREFIX) { 3 } else { 2 };
            let folder: Vec<_> = key.split('/').take(depth).collect();
            // An object that cannot be read is reported when its turn comes.
            if !folders.contains(&folder)
                && let Ok(stored) = self.read(key).await
            {
                let _ = read_records(&stored.payload, |envelope, _| {
                    if let Some(table) = envelope.table() {
                        tables.insert(table.to_owned());
                        folders.insert(folder.clone());
                    }
                });
            }
        }
        tables
    }

    pub async fn read(&self, key: &str) -> Result<Stored> {
        let (payload, stage) = records_of(key, &self.objects.text(key).await?)?;
        let mut done = BTreeSet::new();
        if let Some(receipt) = self.receipts.get(&receipt_key(key, false)) {
            let receipt = read_versioned::<Receipt>(&self.objects.text(receipt).await?, RECEIPT_VERSION);
            done = receipt.map_err(anyhow::Error::msg).context("cannot read its receipt")?.done;
        }
        Ok(Stored { payload, stage, done })
    }

    pub async fn write_receipt(&self, key: &str, done: BTreeSet<Task>, is_finished: bool) -> Result<()> {
        let bucket = S3Bucket { client: self.objects.client.clone(), name: self.objects.bucket.clone() };
        let json = serde_json::to_string(&Receipt { version: RECEIPT_VERSION, done })?;
        let stored = with_retries(async || bucket.put(receipt_key(key, is_finished), json.clone()).await);
        stored.await.context("cannot store its receipt")
    }
}

fn records_of(key: &str, object: &str) -> Result<(String, Option<Stage>)> {
    #[derive(Deserialize)]
    struct OnFailure {
        payload: String,
    }
    if key.starts_with(ON_FAILURE_PREFIX) {
        let object: OnFailure = serde_json::from_str(object).context("it is not an on-failure record of Lambda's")?;
        return Ok((object.payload, None));
    }
    let object = Quarantined::read(object).map_err(anyhow::Error::msg)?;
    let stage = object.stage().map_err(anyhow::Error::msg)?;
    let payload = format!(r#"{{"Records":[{}]}}"#, object.record);
    Ok((payload, Some(stage).filter(|stage| *stage != Stage::Decode)))
}
