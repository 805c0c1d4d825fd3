//! The reads that core needs made. It does no I/O, so it hands them to its caller, who comes back with the answers.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::expression::{Bound, Placeholders};
use crate::schema::{IndexSchema, Schema};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Operation {
    GetItem,
    Query,
    DescribeTable,
    DescribeTimeToLive,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Question {
    pub operation: Operation,
    /// As DynamoDB's API takes it.
    pub request: Value,
    /// If so, null stands for an error. Any other question's error ends the call.
    pub may_fail: bool,
}

impl Question {
    pub(crate) fn describe(operation: Operation, table: &str) -> Self {
        Self { operation, request: json!({ "TableName": table }), may_fail: true }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub enum Fact<T> {
    #[default]
    NotAsked,
    /// The table would not tell.
    Unknown,
    Known(T),
}

/// What the table has said of itself. The caller keeps this from call to call, for `seconds`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Facts {
    pub time_to_live: Fact<Option<String>>,
    pub indexes: Fact<Vec<IndexSchema>>,
    pub seconds: u32,
}

impl Facts {
    /// `answer` is `None` for an error.
    pub(crate) fn learn(&mut self, operation: Operation, answer: Option<&str>) {
        let answer: Option<Value> = answer.and_then(|json| serde_json::from_str(json).ok());
        if operation == Operation::DescribeTable {
            let schema = answer.and_then(|answer| Schema::of_description(&answer["Table"]));
            self.indexes = schema.map_or(Fact::Unknown, |schema| Fact::Known(schema.indexes));
        } else {
            self.time_to_live = answer.map_or(Fact::Unknown, |answer| {
                let setting = &answer["TimeToLiveDescription"];
                Fact::Known(
                    setting["AttributeName"]
                        .as_str()
                        .filter(|_| setting["TimeToLiveStatus"] != "DISABLED")
                        .map(str::to_owned),
                )
            });
        }
        let has_failed = matches!(self.indexes, Fact::Unknown) || matches!(self.time_to_live, Fact::Unknown);
        self.seconds = if has_failed { 60 } else { 300 };
    }
}

/// `ExpressionAttributeNames` and `ExpressionAttributeValues`.
pub(crate) fn as_members(placeholders: &Placeholders<'_>) -> (Map<String, Value>, Map<String, Value>) {
    let names = placeholders.names().map(|(placeholder, name)| (placeholder, Value::from(name)));
    let as_json = |value: Bound<'_>| serde_json::from_str(&value.json()).unwrap_or_default();
    let values = placeholders.values().map(|(placeholder, value)| (placeholder, as_json(value)));
    (names.collect(), values.collect())
}
