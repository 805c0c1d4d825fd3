//! One span as a Query of DynamoDB's.

use std::ops::Bound::{Excluded, Included, Unbounded};

use serde_json::{Value, json};

use super::comparable::Comparable;
use super::merge::Reader;
use crate::ask::as_members;
use crate::expression::{Bound, Part, Placeholders};
use crate::item::Scalar;
use crate::schema::IndexSchema;

pub(super) fn query_of(table: &str, index: &IndexSchema, reader: &Reader, is_reversed: bool) -> Value {
    let span = &reader.span;
    let mut tests =
        Vec::from_iter(span.partition.iter().chain(&span.equal).map(|value| ("? = ?", vec![value.scalar()])));
    tests.extend(match &span.range {
        (Unbounded, Unbounded) => None,
        (Included(low), Excluded(high)) if low.successor().as_ref() == Some(high) => {
            Some(("begins_with(?, ?)", vec![low.scalar()]))
        }
        (Included(low), Unbounded) => Some(("? >= ?", vec![low.scalar()])),
        (Excluded(low), Unbounded) => Some(("? > ?", vec![low.scalar()])),
        (Unbounded, Included(high)) => Some(("? <= ?", vec![high.scalar()])),
        (Unbounded, Excluded(high)) => Some(("? < ?", vec![high.scalar()])),
        // A Query has no range that leaves an end out, so the merge passes over such items.
        (Excluded(low), Included(high) | Excluded(high)) => {
            Some(("? BETWEEN ? AND ?", vec![just_above(low), high.scalar()]))
        }
        (Included(low), Included(high) | Excluded(high)) => {
            Some(("? BETWEEN ? AND ?", vec![low.scalar(), high.scalar()]))
        }
    });
    let (mut placeholders, mut terms) = (Placeholders::with_prefix("k"), Vec::new());
    for (attribute, (form, values)) in index.keys.iter().zip(&tests) {
        let (mut term, values) = (String::new(), values.iter().map(|value| Part::Value(Bound::Built(value))));
        placeholders.write(&mut term, form, &Vec::from_iter([Part::name(attribute)].into_iter().chain(values)));
        terms.push(term);
    }
    let (names, values) = as_members(&placeholders);
    let is_an_index = !index.name.is_empty();
    let members = [
        ("TableName", json!(table)),
        ("IndexName", json!(is_an_index.then_some(&index.name))),
        ("KeyConditionExpression", json!(terms.join(" AND "))),
        ("ExpressionAttributeNames", names.into()),
        ("ExpressionAttributeValues", values.into()),
        // Where the table would not tell the projection, this makes DynamoDB refuse an index that lacks anything.
        ("Select", json!((is_an_index && index.projects_all()).then_some("ALL_ATTRIBUTES"))),
        ("ScanIndexForward", json!(!is_reversed)),
        ("Limit", json!(reader.page_items.map(|items| items.min(i32::MAX as usize)))),
        ("ExclusiveStartKey", json!(reader.after)),
    ];
    members.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

fn just_above(value: &Comparable) -> Scalar {
    match value {
        Comparable::Text(text) if text.len() < 1_024 => Scalar::string(format!("{text}\0")),
        other => other.scalar(),
    }
}
