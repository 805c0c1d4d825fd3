//! The reads that core asks for, on the SDK.

use std::collections::HashMap;

use aws_sdk_dynamodb::operation::query::QueryOutput;
use aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder;
use aws_sdk_dynamodb::types::{KeySchemaElement, Select};
use aws_sdk_dynamodb::{Client, Error};
use serde_json::{Value, json};
use typestamp_core::ask::{Operation, Question};

use super::values::SdkItem;

/// DynamoDB JSON.
pub fn item_as_json(item: &SdkItem) -> Value {
    json!(serde_dynamo::Item::from(item.clone()))
}

pub fn item_of_json(json: &Value) -> Option<SdkItem> {
    serde_json::from_str::<serde_dynamo::Item>(&json.to_string()).ok().map(Into::into)
}

fn text(request: &Value, member: &str) -> Option<String> {
    request[member].as_str().map(str::to_owned)
}

fn names(request: &Value) -> Option<HashMap<String, String>> {
    serde_json::from_value(request["ExpressionAttributeNames"].clone()).ok()
}

pub fn query_of(client: &Client, request: &Value) -> QueryFluentBuilder {
    client
        .query()
        .set_table_name(text(request, "TableName"))
        .set_index_name(text(request, "IndexName"))
        .set_key_condition_expression(text(request, "KeyConditionExpression"))
        .set_expression_attribute_names(names(request))
        .set_expression_attribute_values(item_of_json(&request["ExpressionAttributeValues"]))
        .set_select(request["Select"].as_str().map(Select::from))
        .set_scan_index_forward(request["ScanIndexForward"].as_bool())
        .set_limit(request["Limit"].as_i64().and_then(|limit| limit.try_into().ok()))
        .set_exclusive_start_key(item_of_json(&request["ExclusiveStartKey"]))
}

pub fn page_as_json(page: &QueryOutput) -> String {
    let items = Value::from_iter(page.items().iter().map(item_as_json));
    json!({ "Items": items, "LastEvaluatedKey": page.last_evaluated_key().map(item_as_json) }).to_string()
}

fn key_schema(keys: &[KeySchemaElement]) -> Value {
    keys.iter()
        .map(|key| json!({ "AttributeName": key.attribute_name(), "KeyType": key.key_type().as_str() }))
        .collect()
}

async fn describe(client: &Client, table: Option<String>) -> Result<Value, Error> {
    let Some(table) = client.describe_table().set_table_name(table).send().await?.table else { return Ok(Value::Null) };
    let global = table.global_secondary_indexes().iter().map(|index| {
        let projection = index.projection().map(|projection| {
            json!({ "ProjectionType": projection.projection_type().map(|kind| kind.as_str()), "NonKeyAttributes": projection.non_key_attributes() })
        });
        json!({ "IndexName": index.index_name(), "KeySchema": key_schema(index.key_schema()), "Projection": projection })
    });
    let local = table
        .local_secondary_indexes()
        .iter()
        .map(|index| json!({ "IndexName": index.index_name(), "KeySchema": key_schema(index.key_schema()) }));
    let (global, local) = (Value::from_iter(global), Value::from_iter(local));
    Ok(
        json!({ "Table": { "KeySchema": key_schema(table.key_schema()), "GlobalSecondaryIndexes": global, "LocalSecondaryIndexes": local } }),
    )
}

/// With the client's own retries. `None` is the error of a question that may fail.
pub async fn answer(
    client: &Client,
    Question { operation, request, may_fail }: &Question,
) -> Result<Option<String>, Error> {
    let table = text(request, "TableName");
    let asked = async {
        Ok(match operation {
            Operation::Query => page_as_json(&query_of(client, request).send().await?),
            Operation::DescribeTable => describe(client, table).await?.to_string(),
            Operation::GetItem => {
                let read = client
                    .get_item()
                    .set_table_name(table)
                    .set_key(item_of_json(&request["Key"]))
                    .consistent_read(true);
                let read = read
                    .set_projection_expression(text(request, "ProjectionExpression"))
                    .set_expression_attribute_names(names(request));
                json!({ "Item": read.send().await?.item().map(item_as_json) }).to_string()
            }
            Operation::DescribeTimeToLive => {
                let setting =
                    client.describe_time_to_live().set_table_name(table).send().await?.time_to_live_description;
                let (attribute, status) =
                    setting.map(|setting| (setting.attribute_name, setting.time_to_live_status)).unwrap_or_default();
                json!({ "TimeToLiveDescription": { "AttributeName": attribute, "TimeToLiveStatus": status.as_ref().map(|status| status.as_str()) } }).to_string()
            }
        })
    };
    match asked.await {
        Err(_) if *may_fail => Ok(None),
        answered => answered.map(Some),
    }
}
