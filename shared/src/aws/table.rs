//! DynamoDB.

use std::time::Duration;

use aws_sdk_dynamodb::config::SharedInterceptor;
use aws_sdk_dynamodb::operation::update_item::UpdateItemError;
use aws_sdk_dynamodb::types::{ReturnConsumedCapacity, ReturnValuesOnConditionCheckFailure, TableDescription};
use futures_util::FutureExt as _;

use super::headers::FixedHeaders;
use super::{CALL_TIMEOUT, answer, fault_of, in_time, patient_answer};
use crate::fault::{Callee, Fault};
use crate::item::{Item, from_sdk};

use crate::services::{Call, Page, Segment, Table, Updated};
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
}

impl Table for DynamoDb {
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

    fn scan<'c>(&'c self, table: &'c str, segment: Segment, after: Option<&'c str>) -> Call<'c, Page> {
        Box::pin(async move {
            let request = self
                .0
                .scan()
                .table_name(table)
                .segment(segment.number.cast_signed())
                .total_segments(segment.of.cast_signed())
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
