//! `--key` and `--keys`: a table whose scan gives only those items. So all else is as in any backfill.

use std::cell::Cell;
use std::collections::BTreeSet;

use anyhow::{Context as _, Result};
use aws_sdk_dynamodb::types::TableDescription;
use typestamp_core::decide::GuardedWrite;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::text::fingerprint;
use typestamp_engine::aws::DynamoDb;
use typestamp_engine::job::{KEYS_AT_ONCE, read_items};
use typestamp_engine::retry::{Fault, RateLimiter};
use typestamp_engine::services::{Call, Page, ScanRequest, Table, Updated};
use typestamp_engine::table_facts::TableFacts;

use super::Args;
use crate::item_keys::{check_key, key_of, parse_key, read_keys};

/// Sorted, each once.
pub struct ChosenKeys(Vec<String>);

impl ChosenKeys {
    /// `None` for the whole table.
    pub fn read(rules: &Rules, args: &Args) -> Result<Option<Self>> {
        let mut keys = args.keys.as_deref().map(|path| read_keys(rules, path)).transpose()?;
        for text in &args.key {
            keys.get_or_insert_with(BTreeSet::new).insert(parse_key(rules, text).context("cannot use --key")?);
        }
        Ok(keys.map(|keys| Self(keys.into_iter().collect())))
    }

    pub fn check(&self, table: &TableDescription) -> Result<()> {
        self.0.iter().try_for_each(|key| check_key(table, key))
    }

    pub fn count(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn digest(&self) -> String {
        fingerprint(&Vec::from_iter(self.0.iter().map(String::as_str)))
    }
}

pub struct ChosenItems<'c> {
    pub keys: &'c ChosenKeys,
    pub client: &'c DynamoDb,
    pub rules: &'c Rules,
    pub reads: &'c RateLimiter,
    /// How many of the keys that were read have no item.
    pub absent: Cell<u64>,
}

impl ChosenItems<'_> {
    async fn page(&self, table: &str, after: Option<&str>) -> Result<Page, Fault> {
        let key = |json: &str| key_of(self.rules, &Item::parse(json).ok()?);
        let after = after.and_then(key);
        let rest = &self.keys.0[self.keys.0.partition_point(|key| Some(key) <= after.as_ref())..];
        let keys = &rest[..rest.len().min(KEYS_AT_ONCE)];
        let mut items = read_items(self.client, self.reads, table, keys).await?;
        // A page that stops halfway resumes after its last finished item.
        items.sort_by_cached_key(|json| key(json));
        self.absent.update(|absent| absent + keys.len().saturating_sub(items.len()) as u64);
        Ok(Page { items, last_key: keys.last().filter(|_| keys.len() < rest.len()).cloned(), read_units: 0.0 })
    }
}

impl Table for ChosenItems<'_> {
    fn scan<'c>(&'c self, table: &'c str, request: ScanRequest<'c>) -> Call<'c, Page> {
        Box::pin(self.page(table, request.after))
    }

    fn update<'c>(&'c self, table: &'c str, write: &GuardedWrite<'_>) -> Call<'c, Updated> {
        self.client.update(table, write)
    }

    fn get<'c>(&'c self, table: &'c str, key: &'c str) -> Call<'c, Option<String>> {
        self.client.get(table, key)
    }

    fn facts<'c>(&'c self, table: &'c str) -> Call<'c, TableFacts> {
        self.client.facts(table)
    }
}
