//! A table that a command reads, within a budget.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use aws_config::SdkConfig;
use aws_sdk_dynamodb::types::{Select, TableDescription};
use typestamp_core::decide::stored_entry;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_core::schema::Schema;
use typestamp_engine::aws::{DynamoDb, TABLE_ERRORS, call_once, item_to_sdk};
use typestamp_engine::job::{Rate, read_items};
use typestamp_engine::retry::{RateLimiter, through_outages};
use typestamp_engine::table_checks::{TableProblem, problem_for_writes};
use typestamp_engine::table_facts::schema_of;

use super::{config, open_table};

#[derive(Clone)]
pub struct LiveTable {
    pub config: SdkConfig,
    pub client: DynamoDb,
    pub name: String,
    pub description: TableDescription,
    pub schema: Schema,
    pub rate: Rate,
    pub reads: Arc<RateLimiter>,
}

impl LiveTable {
    pub async fn open(name: &str, max_rcu: Option<f64>) -> Result<Self> {
        let config = config().await?;
        let (client, description) = open_table(&config, name).await?;
        let (rate, schema) = (Rate::for_reads(&description, max_rcu), schema_of(&description));
        let reads = Arc::new(RateLimiter::new(rate.units_per_second));
        Ok(Self { config, client, name: name.to_owned(), description, schema, rate, reads })
    }

    /// Why the processor would withhold repairs by these rules.
    pub async fn problem_for_repairs(&self, rules: &Rules) -> Result<Option<TableProblem>> {
        Ok(problem_for_writes(rules, &self.description, &self.client.read_facts(&self.name).await?))
    }

    /// As DynamoDB JSON in which equal keys read alike.
    pub fn key_of(&self, item: &Item<'_>) -> String {
        stored_entry(&self.schema.keys, item).unwrap_or_default()
    }

    /// By key, the items that have these 1 to 100 keys now.
    pub async fn items(&self, keys: &[String]) -> Result<HashMap<String, String>> {
        let items = read_items(&self.client, &self.reads, &self.name, keys).await?.into_iter();
        items.map(|json| Ok((self.key_of(&Item::parse(&json)?), json))).collect()
    }

    /// Whether a Query for the entry's keys finds the item with this key. Both are DynamoDB JSON.
    pub async fn index_has(&self, index: &str, entry: &str, key: &str, reads: &RateLimiter) -> Result<bool> {
        let (of_index, mut of_table) = (item_to_sdk(entry)?, item_to_sdk(key)?);
        of_table.retain(|name, _| !of_index.contains_key(name));
        let mut query = self.client.0.query().table_name(&self.name).index_name(index).select(Select::Count);
        let mut tests = Vec::new();
        for (number, (name, value)) in of_index.iter().chain(&of_table).enumerate() {
            query = query.expression_attribute_names(format!("#k{number}"), name);
            query = query.expression_attribute_values(format!(":k{number}"), value.clone());
            tests.push(format!("#k{number} = :k{number}"));
        }
        let (condition, filter) = tests.split_at(of_index.len());
        query = query.key_condition_expression(condition.join(" AND "));
        query = query.set_filter_expression((!filter.is_empty()).then(|| filter.join(" AND ")));
        query = query.return_consumed_capacity(aws_sdk_dynamodb::types::ReturnConsumedCapacity::Total);
        loop {
            reads.spend(0.0).await;
            let page = match through_outages(async || call_once(&TABLE_ERRORS, query.clone().send()).await).await {
                // A value of the wrong type or size is no key, so DynamoDB left that item out when it built the index.
                Err(fault) if fault.has_code(&["Validation"]) => return Ok(false),
                page => page.with_context(|| format!("cannot query the index {index}"))?,
            };
            reads.charge(page.consumed_capacity.and_then(|used| used.capacity_units).unwrap_or_default());
            match page.last_evaluated_key.filter(|last| page.count == 0 && !last.is_empty()) {
                Some(last) => query = query.set_exclusive_start_key(Some(last)),
                None => return Ok(page.count > 0),
            }
        }
    }
}
