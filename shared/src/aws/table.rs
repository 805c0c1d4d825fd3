//! DynamoDB.

use std::time::Duration;

use aws_sdk_dynamodb::config::SharedInterceptor;
use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::types::{
    MultiRegionConsistency, ReturnConsumedCapacity, ReturnValuesOnConditionCheckFailure, TableDescription,
};
use futures_util::FutureExt as _;
use futures_util::future::join;

use super::headers::FixedHeaders;
use super::{CALL_TIMEOUT, answer, fault_of, in_time, patient_answer};
use crate::fault::{Callee, Fault};
use crate::item::{Item, from_sdk};

use crate::services::{Call, Page, Replication, ScanRequest, Table, Updated};
use crate::update::Update;

/// A page is a megabyte, and may cross a slow line.
const SCAN_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct DynamoDb(pub aws_sdk_dynamodb::Client);

impl DynamoDb {
    pub fn new(config: &aws_config::SdkConfig) -> Self {
        let mut config = aws_sdk_dynamodb::config::Builder::from(config);
        // Of any other kind, the SDK asks at each of its hooks whether it is enabled.
        config.push_interceptor(SharedInterceptor::permanent(FixedHeaders));
        Self(aws_sdk_dynamodb::Client::from_conf(config.build()))
    }

    pub async fn describe(&self, table: &str) -> Result<TableDescription, Fault> {
        let described = patient_answer(Callee::Table, || self.0.describe_table().table_name(table).send());
        described.await?.table.ok_or_else(Fault::unanswered)
    }

    /// Of a global table of today's version, which its own description tells.
    async fn current_replication(&self, table: &str) -> Result<Replication, Fault> {
        let described = answer(Callee::Table, self.0.describe_table().table_name(table).send()).await?;
        Ok(match described.table {
            Some(table) if table.multi_region_consistency == Some(MultiRegionConsistency::Strong) => {
                Replication::Strong
            }
            Some(table) if !table.replicas().is_empty() => Replication::Eventual,
            _ => Replication::SingleRegion,
        })
    }

    /// Of a global table of version 2017, which shows nowhere else.
    async fn legacy_replication(&self, table: &str) -> Result<Replication, Fault> {
        match answer(Callee::Table, self.0.describe_global_table().global_table_name(table).send()).await {
            Ok(found) => {
                let regions = found.global_table_description.map_or(0, |global| global.replication_group().len());
                Ok(if regions > 1 { Replication::Eventual } else { Replication::SingleRegion })
            }
            Err(fault) if fault.is_passing() || fault.is_denied() => Err(fault),
            // There is no such global table, or this region never had that version.
            Err(_) => Ok(Replication::SingleRegion),
        }
    }
}

impl Table for DynamoDb {
    fn replication<'c>(&'c self, table: &'c str) -> Call<'c, Replication> {
        Box::pin(async move {
            match join(self.current_replication(table), self.legacy_replication(table)).await {
                (Ok(Replication::SingleRegion), Ok(found)) => Ok(found),
                (Ok(found @ (Replication::Strong | Replication::Eventual)), _) => Ok(found),
                (_, Ok(Replication::Eventual)) => Ok(Replication::Eventual),
                (Err(fault), _) | (_, Err(fault)) if fault.is_passing() => Err(fault),
                (Err(fault), _) | (_, Err(fault)) => Ok(Replication::Unknown(fault)),
                (Ok(found), Ok(_)) => Ok(found),
            }
        })
    }

    fn update<'c>(&'c self, table: &'c str, update: Update) -> Call<'c, Updated> {
        let request = self
            .0
            .update_item()
            .table_name(table)
            .set_key(Some(update.key))
            .update_expression(update.expression)
            .condition_expression(update.condition)
            .set_expression_attribute_names(Some(update.names))
            .set_expression_attribute_values(Some(update.values).filter(|values| !values.is_empty()))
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
                _ => Err(fault_of(Callee::Table, &error)),
            },
        }))
    }

    fn get<'c>(&'c self, table: &'c str, key: &'c str) -> Call<'c, Option<String>> {
        Box::pin(async move {
            let request =
                self.0.get_item().table_name(table).set_key(Some(Item::parse(key)?.to_sdk()?)).consistent_read(true);
            Ok(answer(Callee::Table, request.send()).await?.item.map(from_sdk))
        })
    }

    fn scan<'c>(&'c self, table: &'c str, request: ScanRequest<'c>) -> Call<'c, Page> {
        let ScanRequest { segment, after, limit } = request;
        Box::pin(async move {
            let request = self
                .0
                .scan()
                .table_name(table)
                .segment(segment.number.cast_signed())
                .total_segments(segment.of.cast_signed())
                .set_limit(limit.map(u32::cast_signed))
                .set_exclusive_start_key(after.map(|key| Item::parse(key)?.to_sdk()).transpose()?)
                .return_consumed_capacity(ReturnConsumedCapacity::Total);
            let page = in_time(SCAN_TIMEOUT, request.send()).await?.map_err(|error| fault_of(Callee::Table, &error))?;
            Ok(Page {
                items: page.items.unwrap_or_default().into_iter().map(from_sdk).collect(),
                last_key: page.last_evaluated_key.filter(|key| !key.is_empty()).map(from_sdk),
                read_units: page.consumed_capacity.and_then(|used| used.capacity_units).unwrap_or_default(),
            })
        })
    }
}
