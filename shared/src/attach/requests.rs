//! The puts and updates inside each of the SDK's requests.

use std::collections::HashMap;

use aws_sdk_dynamodb::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_dynamodb::operation::batch_write_item::builders::BatchWriteItemFluentBuilder;
use aws_sdk_dynamodb::operation::batch_write_item::{BatchWriteItemError, BatchWriteItemOutput};
use aws_sdk_dynamodb::operation::put_item::builders::PutItemFluentBuilder;
use aws_sdk_dynamodb::operation::put_item::{PutItemError, PutItemOutput};
use aws_sdk_dynamodb::operation::transact_write_items::builders::TransactWriteItemsFluentBuilder;
use aws_sdk_dynamodb::operation::transact_write_items::{TransactWriteItemsError, TransactWriteItemsOutput};
use aws_sdk_dynamodb::operation::update_item::builders::UpdateItemFluentBuilder;
use aws_sdk_dynamodb::operation::update_item::{UpdateItemError, UpdateItemOutput};
use aws_sdk_dynamodb::types::{CancellationReason, ReturnValuesOnConditionCheckFailure, WriteRequest};
use serde_json::{Value, json};
use typestamp_core::attach::Edit;
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_engine::aws::questions::item_as_json;
use typestamp_engine::aws::{SdkItem, from_sdk, item_to_sdk};

/// One put or update, in the same form whatever request it is in.
#[derive(Default)]
pub struct OneWrite {
    table: String,
    item: Option<SdkItem>,
    key: Option<SdkItem>,
    update: Option<String>,
    condition: Option<String>,
    names: Option<HashMap<String, String>>,
    values: Option<SdkItem>,
    returns: Option<String>,
    on_failure: Option<ReturnValuesOnConditionCheckFailure>,
    is_legacy: bool,
}

impl OneWrite {
    fn put(table: &str, item: SdkItem) -> Self {
        Self { table: table.to_owned(), item: Some(item), ..Self::default() }
    }

    pub(super) fn as_json(&self, rules: &Rules) -> Value {
        let deciding = |item: &SdkItem| {
            let kept = item.iter().filter(|(name, _)| rules.decision_attributes().contains(*name));
            item_as_json(&kept.map(|(name, value)| (name.clone(), value.clone())).collect())
        };
        json!({
            "TableName": self.table,
            "Item": self.item.as_ref().map(deciding),
            "Key": self.key.as_ref().map(item_as_json),
            "UpdateExpression": self.update,
            "ConditionExpression": self.condition,
            "ExpressionAttributeNames": self.names,
            "ExpressionAttributeValues": self.values.as_ref().map(item_as_json),
            "ReturnValues": self.returns,
            "ReturnValuesOnConditionCheckFailure": self.on_failure.as_ref().map(|asked| asked.as_str()),
            "Expected": self.is_legacy.then_some(true),
        })
    }

    pub(super) fn apply(&mut self, edit: &Edit) {
        let within = if self.item.is_some() { &mut self.item } else { &mut self.values };
        let mut map = within.take().unwrap_or_default();
        map.retain(|name, _| !edit.remove.contains(name));
        map.extend(item_to_sdk(&edit.set).unwrap_or_default());
        *within = Some(map).filter(|map| !map.is_empty());
        if let Some(members) = &edit.members {
            self.update.clone_from(&members.update_expression);
            self.condition.clone_from(&members.condition_expression);
            self.names = serde_json::from_str(&members.expression_attribute_names).ok();
            self.on_failure = Some(members.return_values_on_condition_check_failure.into());
        }
    }
}

/// It is public only to bound [`Write`](super::Write), and no other crate can name it.
pub trait Request: Clone + Send + Sync {
    type Output: Send;
    type Error: ProvideErrorMetadata + std::fmt::Debug + Send;

    /// Visits the writes in the same order each time.
    fn with_each_write(self, visit: &mut dyn FnMut(&mut OneWrite)) -> Self;

    fn send_as_it_is(self) -> impl Future<Output = Result<Self::Output, SdkError<Self::Error>>> + Send;

    fn has_token(&self) -> bool {
        false
    }

    /// The error's `Item` or `CancellationReasons`.
    fn details_of(_: &Self::Error) -> Value {
        json!({})
    }

    fn without_items(error: Self::Error, _positions: &[usize]) -> Self::Error {
        error
    }

    /// `self` is the request as the caller made it.
    fn hide_our_part(&self, _: &mut Self::Output, _: &[Option<Edit>], _: &Rules) {}
}

impl Request for PutItemFluentBuilder {
    type Output = PutItemOutput;
    type Error = PutItemError;

    fn with_each_write(self, visit: &mut dyn FnMut(&mut OneWrite)) -> Self {
        let table = self.get_table_name().clone().unwrap_or_default();
        let mut write = OneWrite {
            table,
            item: self.get_item().clone(),
            is_legacy: self.get_expected().is_some(),
            ..OneWrite::default()
        };
        visit(&mut write);
        self.set_item(write.item)
    }

    async fn send_as_it_is(self) -> Result<Self::Output, SdkError<Self::Error>> {
        self.send().await
    }
}

impl Request for UpdateItemFluentBuilder {
    type Output = UpdateItemOutput;
    type Error = UpdateItemError;

    fn with_each_write(self, visit: &mut dyn FnMut(&mut OneWrite)) -> Self {
        let mut write = OneWrite {
            table: self.get_table_name().clone().unwrap_or_default(),
            item: None,
            key: self.get_key().clone(),
            update: self.get_update_expression().clone(),
            condition: self.get_condition_expression().clone(),
            names: self.get_expression_attribute_names().clone(),
            values: self.get_expression_attribute_values().clone(),
            returns: self.get_return_values().as_ref().map(ToString::to_string),
            on_failure: self.get_return_values_on_condition_check_failure().clone(),
            is_legacy: self.get_expected().is_some() || self.get_attribute_updates().is_some(),
        };
        visit(&mut write);
        self.set_update_expression(write.update)
            .set_condition_expression(write.condition)
            .set_expression_attribute_names(write.names)
            .set_expression_attribute_values(write.values)
            .set_return_values_on_condition_check_failure(write.on_failure)
    }

    async fn send_as_it_is(self) -> Result<Self::Output, SdkError<Self::Error>> {
        self.send().await
    }

    fn details_of(error: &Self::Error) -> Value {
        let UpdateItemError::ConditionalCheckFailedException(failed) = error else { return json!({}) };
        json!({ "Item": failed.item().map(item_as_json) })
    }

    fn without_items(mut error: Self::Error, positions: &[usize]) -> Self::Error {
        if let UpdateItemError::ConditionalCheckFailedException(failed) = &mut error {
            failed.item.take_if(|_| !positions.is_empty());
        }
        error
    }

    fn hide_our_part(&self, output: &mut Self::Output, edits: &[Option<Edit>], _: &Rules) {
        for (attributes, edit) in output.attributes.iter_mut().zip(edits.iter().flatten()) {
            attributes.retain(|name, _| !edit.hide.contains(name));
        }
        output.attributes.take_if(|attributes| attributes.is_empty() && !edits.is_empty());
    }
}

impl Request for BatchWriteItemFluentBuilder {
    type Output = BatchWriteItemOutput;
    type Error = BatchWriteItemError;

    fn with_each_write(self, visit: &mut dyn FnMut(&mut OneWrite)) -> Self {
        let mut tables = self.get_request_items().clone();
        let mut sorted = Vec::from_iter(tables.iter_mut().flatten());
        sorted.sort_by_key(|(table, _)| *table);
        for (table, actions) in sorted {
            for put in actions.iter_mut().filter_map(|action| action.put_request.as_mut()) {
                let mut write = OneWrite::put(table, std::mem::take(&mut put.item));
                visit(&mut write);
                put.item = write.item.unwrap_or_default();
            }
        }
        self.set_request_items(tables)
    }

    async fn send_as_it_is(self) -> Result<Self::Output, SdkError<Self::Error>> {
        self.send().await
    }

    fn hide_our_part(&self, output: &mut Self::Output, _: &[Option<Edit>], rules: &Rules) {
        let key_of = |action: &WriteRequest| {
            let item = action.put_request()?.item();
            let key = rules
                .table
                .keys()
                .map(|name| Some((name.to_owned(), item.get(name)?.clone())))
                .collect::<Option<_>>()?;
            Some(Item::parse(&from_sdk(key)).ok()?.digest())
        };
        for (table, actions) in output.unprocessed_items.iter_mut().flatten() {
            let own = self.get_request_items().as_ref().and_then(|tables| tables.get(table));
            for action in actions.iter_mut().filter(|action| key_of(action).is_some()) {
                if let Some(own) = own.into_iter().flatten().find(|own| key_of(own) == key_of(action)) {
                    action.clone_from(own);
                }
            }
        }
    }
}

impl Request for TransactWriteItemsFluentBuilder {
    type Output = TransactWriteItemsOutput;
    type Error = TransactWriteItemsError;

    fn with_each_write(self, visit: &mut dyn FnMut(&mut OneWrite)) -> Self {
        let mut actions = self.get_transact_items().clone();
        for action in actions.iter_mut().flatten() {
            if let Some(put) = &mut action.put {
                let mut write = OneWrite::put(&put.table_name, std::mem::take(&mut put.item));
                visit(&mut write);
                put.item = write.item.unwrap_or_default();
            } else if let Some(update) = &mut action.update {
                let mut write = OneWrite {
                    table: update.table_name.clone(),
                    key: Some(update.key.clone()),
                    update: Some(update.update_expression.clone()),
                    condition: update.condition_expression.take(),
                    names: update.expression_attribute_names.take(),
                    values: update.expression_attribute_values.take(),
                    on_failure: update.return_values_on_condition_check_failure.take(),
                    ..OneWrite::default()
                };
                visit(&mut write);
                (update.update_expression, update.condition_expression) =
                    (write.update.unwrap_or_default(), write.condition);
                (update.expression_attribute_names, update.expression_attribute_values) = (write.names, write.values);
                update.return_values_on_condition_check_failure = write.on_failure;
            } else {
                // It keeps its place, since a cancellation gives its reasons by position.
                visit(&mut OneWrite::default());
            }
        }
        self.set_transact_items(actions)
    }

    async fn send_as_it_is(self) -> Result<Self::Output, SdkError<Self::Error>> {
        self.send().await
    }

    fn has_token(&self) -> bool {
        self.get_client_request_token().is_some()
    }

    fn details_of(error: &Self::Error) -> Value {
        let TransactWriteItemsError::TransactionCanceledException(cancelled) = error else { return json!({}) };
        let as_json =
            |reason: &CancellationReason| json!({ "Code": reason.code(), "Item": reason.item().map(item_as_json) });
        json!({ "CancellationReasons": Value::from_iter(cancelled.cancellation_reasons().iter().map(as_json)) })
    }

    fn without_items(mut error: Self::Error, positions: &[usize]) -> Self::Error {
        if let TransactWriteItemsError::TransactionCanceledException(cancelled) = &mut error {
            for (position, reason) in cancelled.cancellation_reasons.iter_mut().flatten().enumerate() {
                reason.item.take_if(|_| positions.contains(&position));
            }
        }
        error
    }
}
