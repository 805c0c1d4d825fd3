//! To and from the AWS SDK's values, through serde_dynamo.

use std::collections::HashMap;

use aws_sdk_dynamodb::types::AttributeValue;

use super::{Item, Kind, Malformed, Scalar, Value};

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

impl Value<'_> {
    pub fn to_sdk(self) -> Result<AttributeValue, Malformed> {
        if self.kind == Kind::S {
            return Ok(AttributeValue::S(self.unquoted().into_owned()));
        }
        through_json(|json| self.write_json(json))
    }
}

impl Scalar {
    pub fn to_sdk(&self) -> Result<AttributeValue, Malformed> {
        if self.kind == Kind::S {
            return Ok(AttributeValue::S(self.text.clone()));
        }
        through_json(|json| self.write_json(json))
    }
}

impl Item<'_> {
    pub fn to_sdk(&self) -> Result<SdkItem, Malformed> {
        self.attributes.iter().map(|each| Ok((each.name.to_string(), each.value.to_sdk()?))).collect()
    }
}
