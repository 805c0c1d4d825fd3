//! A caller's write, and the edits that make it write the item right.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// A put or an update, alone or in a batch or transaction. Any other action of those has no fields.
///
/// A put's item needs only the [`Rules::decision_attributes`](crate::rules::Rules::decision_attributes).
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
pub struct WriteRequest<'a> {
    #[serde(borrow)]
    pub(super) table_name: Cow<'a, str>,
    #[serde(borrow)]
    pub(super) item: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(super) key: Option<&'a RawValue>,
    pub(super) update_expression: Option<String>,
    pub(super) condition_expression: Option<String>,
    pub(super) expression_attribute_names: Option<BTreeMap<String, String>>,
    #[serde(borrow)]
    pub(super) expression_attribute_values: Option<&'a RawValue>,
    return_values: Option<String>,
    return_values_on_condition_check_failure: Option<String>,
    attribute_updates: Option<IgnoredAny>,
    expected: Option<IgnoredAny>,
}

impl<'a> WriteRequest<'a> {
    /// A batch names the table once, and not in each put.
    pub fn to_table(self, table_name: Cow<'a, str>) -> Self {
        Self { table_name, ..self }
    }

    /// Either may be a name or an ARN.
    pub(super) fn is_to(&self, table: &str) -> bool {
        let is_named_by = |arn: &str, name: &str| arn.split_once(":table/").is_some_and(|(_, own)| own == name);
        self.table_name == table || is_named_by(&self.table_name, table) || is_named_by(table, &self.table_name)
    }

    pub(super) fn is_legacy(&self) -> bool {
        self.attribute_updates.is_some() || self.expected.is_some()
    }

    pub(super) fn returns_what_it_updated(&self) -> bool {
        self.return_values.as_ref().is_some_and(|asked| asked.starts_with("UPDATED_"))
    }

    pub(super) fn asks_for_the_item_on_failure(&self) -> bool {
        self.return_values_on_condition_check_failure.as_deref() == Some("ALL_OLD")
    }

    /// DynamoDB refuses such a request, and must go on refusing it.
    pub(super) fn is_malformed(&self) -> bool {
        let option = self.return_values_on_condition_check_failure.as_deref();
        self.expression_attribute_names.as_ref().is_some_and(BTreeMap::is_empty)
            || !matches!(option, None | Some("ALL_OLD" | "NONE"))
    }
}

/// The caller applies this to a copy of its write. A map that ends up empty is left out.
#[derive(Debug, Serialize)]
pub struct Edit {
    /// Members to replace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub members: Option<UpdateMembers>,
    /// The member that `set` and `remove` are about: `Item` or `ExpressionAttributeValues`.
    pub within: &'static str,
    pub set: Box<RawValue>,
    pub remove: Vec<String>,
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
    pub expression_attribute_names: Box<RawValue>,
    pub return_values_on_condition_check_failure: &'static str,
}
