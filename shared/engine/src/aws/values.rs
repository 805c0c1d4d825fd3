//! To and from the AWS SDK's values, through serde_dynamo.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;
use typestamp_core::expression::Bound;
use typestamp_core::item::{Item, Kind, Malformed, Scalar, Value};

pub type SdkItem = HashMap<String, AttributeValue>;

/// DynamoDB JSON on one line, with the top-level names sorted so that equal items read alike.
pub fn from_sdk(item: SdkItem) -> String {
    let sorted: std::collections::BTreeMap<_, serde_dynamo::AttributeValue> =
        item.into_iter().map(|(name, value)| (name, value.into())).collect();
    serde_json::to_string(&sorted).expect("attribute values always serialise")
}

fn through_json(write: impl FnOnce(&mut String)) -> Result<AttributeValue, Malformed> {
    let mut json = String::new();
    write(&mut json);
    // The scanner has checked everything else.
    let value = serde_json::from_str::<serde_dynamo::AttributeValue>(&json);
    value.map(Into::into).map_err(|error| Malformed { expected: "base64 in a binary value", offset: error.column() })
}

pub fn value_to_sdk(value: Value<'_>) -> Result<AttributeValue, Malformed> {
    match value.string() {
        Some(text) => Ok(AttributeValue::S(text.into_owned())),
        None => through_json(|json| value.write_json(json)),
    }
}

pub fn scalar_to_sdk(scalar: &Scalar) -> Result<AttributeValue, Malformed> {
    match scalar.kind {
        Kind::S => Ok(AttributeValue::S(scalar.text.clone())),
        _ => through_json(|json| scalar.write_json(json)),
    }
}

pub fn bound_to_sdk(value: Bound<'_>) -> Result<AttributeValue, Malformed> {
    match value {
        Bound::Stored(value) => value_to_sdk(value),
        Bound::Built(value) => scalar_to_sdk(value),
        Bound::Text(text) => Ok(AttributeValue::S(text.to_owned())),
    }
}

/// Collecting into a `Result` would not know the size, and would hash each name again as the map grows.
pub fn map_to_sdk(
    members: impl Iterator<Item = (String, Result<AttributeValue, Malformed>)>,
) -> Result<SdkItem, Malformed> {
    let mut map = SdkItem::with_capacity(members.size_hint().0);
    for (name, value) in members {
        map.insert(name, value?);
    }
    Ok(map)
}

/// From DynamoDB JSON.
pub fn item_to_sdk(json: &str) -> Result<SdkItem, Malformed> {
    map_to_sdk(Item::parse(json)?.attributes().iter().map(|each| (each.name.to_string(), value_to_sdk(each.value))))
}
