//! Items, records and rules to test with.

use serde_json::{Value, json};

pub const DOCS: &str = r#"
[table]
partition_key = "PK"
sort_key = "SK"
type_field = "EntityType"

[types.Document]
match = { PK = "WS#{workspace}", SK = "DOC#{doc}" }
aliases = ["Doc"]

[types.Comment]
match = { PK = "WS#{workspace}", SK = "DOC#{doc}#CMT#{comment}" }

[[indexes]]
name = "GSI1"
types = ["Document"]
when = { status = "open" }
keys = { GSI1PK = "WS#{workspace}", GSI1SK = "{updatedAt}" }
"#;

/// DynamoDB JSON for plain JSON.
pub fn typed(plain: Value) -> Value {
    serde_json::from_str(&typestamp_core::item::from_plain(&plain.to_string()).unwrap()).unwrap()
}

/// A document without its stamp, with more attributes in plain JSON.
pub fn doc(number: usize, mut more: Value) -> Value {
    (more["PK"], more["SK"]) = (json!("WS#acme"), json!(format!("DOC#{number}")));
    typed(more)
}

/// A stream record of the table `docs`. A null is an absent image.
pub fn record(number: usize, new: Value, old: Value) -> Value {
    let (name, image) = match (new.is_null(), old.is_null()) {
        (true, _) => ("REMOVE", &old),
        (_, true) => ("INSERT", &new),
        _ => ("MODIFY", &new),
    };
    json!({
        "eventID": format!("event-{number}"),
        "eventName": name,
        "awsRegion": "us-east-1",
        "eventSourceARN": "arn:aws:dynamodb:us-east-1:000000000000:table/docs/stream/1",
        "dynamodb": {
            "ApproximateCreationDateTime": 1_767_225_600.0,
            "Keys": { "PK": image["PK"], "SK": image["SK"] },
            "NewImage": new,
            "OldImage": old,
            "SequenceNumber": number.to_string(),
            "SizeBytes": 1,
            "StreamViewType": "NEW_AND_OLD_IMAGES",
        },
    })
}

/// The text in a binary value of AWS's JSON.
pub fn from_base64(value: &Value) -> String {
    use base64::Engine as _;
    String::from_utf8(base64::prelude::BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()).unwrap()
}

/// As much of the state machine's definition as the command reads.
pub fn definition(bucket: &str) -> String {
    json!({ "States": { "Plan": { "Parameters": { "Payload": { "plan": { "bucket": bucket } } } } } }).to_string()
}
