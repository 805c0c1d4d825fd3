//! DynamoDB.

use std::time::Duration;

use aws_sdk_dynamodb::config::{Builder, SharedInterceptor};
use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::types::{
    KeysAndAttributes, MultiRegionConsistency, ReturnConsumedCapacity, ReturnValuesOnConditionCheckFailure,
    TableDescription, TimeToLiveStatus,
};
use futures_util::FutureExt as _;
use futures_util::future::join3;
use typestamp_core::decide::GuardedWrite;
use typestamp_core::expression::Update;

use super::headers::FixedHeaders;
use super::location::{Location, table_name};
use super::signer::Signer;
use super::values::{bound_to_sdk, from_sdk, item_to_sdk, map_to_sdk, value_to_sdk};
use super::{CALL_TIMEOUT, call_once, call_with_retries, fault_of, in_time};
use crate::retry::{Fault, KnownErrors, with_retries};
use crate::services::{Call, ConsistentReads, ManyItems, Page, ScanRequest, Table, Updated};
use crate::table_facts::{Replication, TableFacts};

/// DynamoDB sends `ValidationException` for a disabled KMS key, a wrong key schema and much else. Only these words
/// are known to be about one item.
pub const TABLE_ERRORS: KnownErrors = KnownErrors {
    remedy: "check the table's name and region, and that its keys are those of the rules",
    transient_codes: &["TransactionConflict", "ReplicatedWriteConflict", "LimitExceeded"],
    configuration_words: &["does not match the schema", "at 'tablename'", "tablename must"],
    size_codes: &[],
    size_words: &["item size"],
    content_codes: &["ItemCollectionSizeLimitExceeded"],
    content_words: &[
        "type mismatch for index key",
        "size limit exceeded for index key",
        "value specified for a secondary index key",
        // An item that broke an index's rules before the index existed gets these for any update.
        "attempted to update the secondary index key",
        "attempted to update a secondary index key",
        "nesting levels",
        "expressionattributevalues contains invalid value",
        "significant digits",
        "number overflow",
        "number underflow",
    ],
};

/// There is no such global table, or this region or emulator never had that version.
const NO_LEGACY_GLOBAL_TABLE: [&str; 3] = ["GlobalTableNotFound", "UnknownOperation", "Validation"];

/// A page is a megabyte, and may cross a slow line.
const SCAN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct DynamoDb(pub aws_sdk_dynamodb::Client);

impl DynamoDb {
    pub fn new(config: &aws_config::SdkConfig) -> Self {
        Self::with_fixed_headers(config.into())
    }

    /// It signs faster, but does not correct for a wrong clock, which no Lambda function has.
    pub fn in_lambda(config: &aws_config::SdkConfig) -> Self {
        let Some(region) = config.region().cloned() else { return Self::new(config) };
        let config = Builder::from(config).push_auth_scheme(Signer::new(region));
        Self::with_fixed_headers(config.disable_clock_skew_correction(true))
    }

    fn with_fixed_headers(mut config: Builder) -> Self {
        // Of any other kind, the SDK asks at each of its hooks whether it is enabled.
        config.push_interceptor(SharedInterceptor::permanent(FixedHeaders));
        Self(aws_sdk_dynamodb::Client::from_conf(config.build()))
    }

    /// Asks again after a transient fault.
    pub async fn read_facts(&self, table: &str) -> Result<TableFacts, Fault> {
        with_retries(async || self.facts(table).await).await
    }

    pub async fn describe(&self, table: &str) -> Result<TableDescription, Fault> {
        let described = call_with_retries(&TABLE_ERRORS, || self.0.describe_table().table_name(table).send());
        described.await?.table.ok_or_else(Fault::unanswered)
    }

    async fn scan_page(&self, table: &str, request: ScanRequest<'_>, is_consistent: bool) -> Result<Page, Fault> {
        let ScanRequest { segment, after, limit, index } = request;
        let request = self
            .0
            .scan()
            .table_name(table)
            .set_index_name(index.map(str::to_owned))
            .segment(segment.number.cast_signed())
            .total_segments(segment.of.cast_signed())
            .set_limit(limit.map(u32::cast_signed))
            .set_exclusive_start_key(after.map(item_to_sdk).transpose()?)
            .set_consistent_read(is_consistent.then_some(true))
            .return_consumed_capacity(ReturnConsumedCapacity::Total);
        let page = in_time(SCAN_TIMEOUT, request.send()).await?.map_err(|error| fault_of(&TABLE_ERRORS, &error))?;
        Ok(Page {
            items: page.items.unwrap_or_default().into_iter().map(from_sdk).collect(),
            last_key: page.last_evaluated_key.filter(|key| !key.is_empty()).map(from_sdk),
            read_units: page.consumed_capacity.and_then(|used| used.capacity_units).unwrap_or_default(),
        })
    }

    async fn time_to_live(&self, table: &str) -> Result<Option<String>, Fault> {
        let described = call_once(&TABLE_ERRORS, self.0.describe_time_to_live().table_name(table).send()).await?;
        let setting = described.time_to_live_description;
        Ok(setting
            .filter(|setting| setting.time_to_live_status != Some(TimeToLiveStatus::Disabled))
            .and_then(|setting| setting.attribute_name))
    }

    /// Of a global table of today's version, which its own description tells.
    fn current_replication(&self, table: &TableDescription) -> Replication {
        if table.multi_region_consistency == Some(MultiRegionConsistency::Strong) {
            return Replication::Strong;
        }
        // A table that once had replicas can still list its own region.
        let of_client = self.0.config().region().map(AsRef::as_ref);
        let own = table.table_arn().and_then(|arn| Location::of_arn(arn).region).or(of_client);
        let is_alone = table.replicas().iter().all(|replica| replica.region_name() == own);
        if is_alone { Replication::SingleRegion } else { Replication::Eventual }
    }

    /// Of a global table of version 2017, which shows nowhere else.
    async fn legacy_replication(&self, table: &str) -> Result<Replication, Fault> {
        let request = self.0.describe_global_table().global_table_name(table_name(table));
        match call_once(&TABLE_ERRORS, request.send()).await {
            Ok(found) => {
                let regions = found.global_table_description.map_or(0, |global| global.replication_group().len());
                Ok(if regions > 1 { Replication::Eventual } else { Replication::SingleRegion })
            }
            Err(fault) if fault.has_code(&NO_LEGACY_GLOBAL_TABLE) => Ok(Replication::SingleRegion),
            Err(fault) => Err(fault),
        }
    }
}

impl Table for DynamoDb {
    fn facts<'c>(&'c self, table: &'c str) -> Call<'c, TableFacts> {
        Box::pin(async move {
            let described = call_once(&TABLE_ERRORS, self.0.describe_table().table_name(table).send());
            let (described, legacy, time_to_live) =
                join3(described, self.legacy_replication(table), self.time_to_live(table)).await;
            let description = described.and_then(|described| described.table.ok_or_else(Fault::unanswered));
            let current = description.as_ref().map(|table| self.current_replication(table)).map_err(Fault::clone);
            let replication = match (current, legacy) {
                (Ok(Replication::SingleRegion), legacy) => legacy,
                (Err(_), Ok(Replication::Eventual)) => Ok(Replication::Eventual),
                (current, _) => current,
            };
            let faults = [description.as_ref().err(), replication.as_ref().err(), time_to_live.as_ref().err()];
            let transient = faults.into_iter().flatten().find(|fault| fault.is_transient()).cloned();
            transient.map_or(Ok(TableFacts { description, replication, time_to_live }), Err)
        })
    }

    fn update<'c>(&'c self, table: &'c str, write: &GuardedWrite<'_>) -> Call<'c, Updated> {
        let update = Update::new(write);
        let key = update.key.iter().map(|&(name, value)| (name.to_owned(), value_to_sdk(value)));
        let values = update.placeholders.values().map(|(placeholder, value)| (placeholder, bound_to_sdk(value)));
        let (key, values) = match (map_to_sdk(key), map_to_sdk(values)) {
            (Ok(key), Ok(values)) => (key, values),
            (Err(fault), _) | (_, Err(fault)) => return Box::pin(std::future::ready(Err(fault.into()))),
        };
        let names = update.placeholders.names().map(|(placeholder, name)| (placeholder, name.to_owned()));
        let request = self
            .0
            .update_item()
            .table_name(table)
            .set_key(Some(key))
            .update_expression(update.expression)
            .condition_expression(update.condition)
            .set_expression_attribute_names(Some(names.collect()))
            .set_expression_attribute_values(Some(values).filter(|values| !values.is_empty()))
            .return_values_on_condition_check_failure(ReturnValuesOnConditionCheckFailure::AllOld)
            .return_consumed_capacity(ReturnConsumedCapacity::Total);
        Box::pin(in_time(CALL_TIMEOUT, request.send()).map(|sent| match sent? {
            Ok(written) => {
                Ok(Updated::Written { units: written.consumed_capacity.and_then(|used| used.capacity_units) })
            }
            Err(error) => match error.as_service_error() {
                Some(UpdateItemError::ConditionalCheckFailedException(failed)) => {
                    Ok(Updated::Changed(failed.item.clone().filter(|item| !item.is_empty()).map(from_sdk)))
                }
                _ => Err(fault_of(&TABLE_ERRORS, &error)),
            },
        }))
    }

    fn get<'c>(&'c self, table: &'c str, key: &'c str) -> Call<'c, Option<String>> {
        Box::pin(async move {
            let request = self.0.get_item().table_name(table).set_key(Some(item_to_sdk(key)?)).consistent_read(true);
            Ok(call_once(&TABLE_ERRORS, request.send()).await?.item.map(from_sdk))
        })
    }

    fn scan<'c>(&'c self, table: &'c str, request: ScanRequest<'c>) -> Call<'c, Page> {
        Box::pin(self.scan_page(table, request, false))
    }
}

impl ConsistentReads for DynamoDb {
    fn scan_consistently<'c>(&'c self, table: &'c str, request: ScanRequest<'c>) -> Call<'c, Page> {
        Box::pin(self.scan_page(table, request, true))
    }

    fn get_many<'c>(&'c self, table: &'c str, keys: &[&str]) -> Call<'c, ManyItems> {
        let keys: Result<Vec<_>, _> = keys.iter().map(|key| item_to_sdk(key)).collect();
        Box::pin(async move {
            let wanted = KeysAndAttributes::builder().set_keys(Some(keys?)).consistent_read(true).build();
            let request = self.0.batch_get_item().request_items(table, wanted.expect("its keys are set"));
            let request = request.return_consumed_capacity(ReturnConsumedCapacity::Total);
            let read = in_time(SCAN_TIMEOUT, request.send()).await?.map_err(|error| fault_of(&TABLE_ERRORS, &error))?;
            let items = read.responses.into_iter().flatten().flat_map(|(_, items)| items);
            let unread = read.unprocessed_keys.into_iter().flatten().flat_map(|(_, rest)| rest.keys);
            Ok(ManyItems {
                items: items.map(from_sdk).collect(),
                unread: unread.map(from_sdk).collect(),
                read_units: read.consumed_capacity.iter().flatten().filter_map(|used| used.capacity_units).sum(),
            })
        })
    }
}

/// The attribute that DynamoDB refused because an index has it with another type. Only its message says which.
pub fn mistyped_index_key(fault: &Fault) -> Option<&str> {
    let (_, rest) =
        fault.detail.split_once("Type mismatch for Index Key ").filter(|_| fault.has_code(&["Validation"]))?;
    rest.split_once(" Expected:").map(|(attribute, _)| attribute)
}
