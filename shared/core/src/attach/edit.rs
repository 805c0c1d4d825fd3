//! The edits that make a caller's write leave the item right.

use serde::{Serialize, Serializer};

use super::request::WriteRequest;
use crate::item::{ObjectText, ValueJson, write_string};

pub(super) const ITEM: &str = "Item";
pub(super) const VALUES: &str = "ExpressionAttributeValues";

/// The caller applies this to a copy of its write. A map that ends up empty is left out.
#[derive(Debug, Serialize)]
pub struct Edit {
    /// Members to replace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<UpdateMembers>,
    /// The member that `remove` and `set` are about: `Item` or `ExpressionAttributeValues`.
    pub within: &'static str,
    /// These go first. They include whatever `set` replaces.
    pub remove: Vec<String>,
    /// A JSON object.
    #[serde(serialize_with = "as_json")]
    pub set: String,
    /// Attributes to take out of the answer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hide: Vec<String>,
}

/// An expression is absent only if the caller's was.
#[derive(Debug, Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct UpdateMembers {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_expression: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition_expression: Option<String>,
    /// A JSON object.
    #[serde(serialize_with = "as_json")]
    pub expression_attribute_names: String,
    pub return_values_on_condition_check_failure: &'static str,
}

fn as_json<S: Serializer>(json: &str, serializer: S) -> Result<S::Ok, S::Error> {
    ValueJson(json).serialize(serializer)
}

impl UpdateMembers {
    fn replaces(name: &str) -> bool {
        matches!(
            name,
            "UpdateExpression"
                | "ConditionExpression"
                | "ExpressionAttributeNames"
                | "ReturnValuesOnConditionCheckFailure"
        )
    }

    fn add_to(&self, request: &mut ObjectText) {
        for (name, text) in [
            ("UpdateExpression", self.update_expression.as_deref()),
            ("ConditionExpression", self.condition_expression.as_deref()),
            ("ReturnValuesOnConditionCheckFailure", Some(self.return_values_on_condition_check_failure)),
        ] {
            text.inspect(|text| write_string(request.member(name), text));
        }
        request.member("ExpressionAttributeNames").push_str(&self.expression_attribute_names);
    }
}

impl Edit {
    /// The JSON of the edited write, for a client that has its request as text. What is not edited keeps its bytes.
    pub fn applied_to(&self, write: &WriteRequest<'_>) -> String {
        let old = if self.within == ITEM { &write.item } else { &write.values };
        let room = old.as_ref().map_or(0, |old| old.json().len()) + self.set.len();
        let mut within = ObjectText::with_capacity(room);
        for attribute in old.as_ref().map_or(&[][..], |old| old.attributes()) {
            if !self.remove.iter().any(|name| *name == attribute.name) {
                within.next_member().push_str(attribute.json());
            }
        }
        if let Some(added) = self.set.get(1..self.set.len() - 1).filter(|added| !added.is_empty()) {
            within.next_member().push_str(added);
        }

        let (within, mut request) = (within.finish(), ObjectText::with_capacity(room + 768));
        for (name, json) in &write.members {
            if name != self.within && !(self.members.is_some() && UpdateMembers::replaces(name)) {
                request.member(name).push_str(json);
            }
        }
        if let Some(members) = &self.members {
            members.add_to(&mut request);
        }
        if within != "{}" {
            request.member(self.within).push_str(&within);
        }
        request.finish()
    }
}
