//! The table's indexes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use typestamp_core::schema::{IndexSchema, Schema};

use crate::keys::tokens::{Row, holders};
use crate::names::{DERIVED, is_named_like_an_index_key};

/// DynamoDB allows a table 25 indexes by default. Far more such names than that are data.
const MAX_GUESSED_KEYS: usize = 200;

/// From the schema, else from the names of the attributes alone.
pub fn indexes(schema: Option<&Schema>, rows: &[Row<'_>], keys: &[String]) -> Vec<IndexSchema> {
    let without_table_keys = |mut index: IndexSchema| {
        index.keys.retain(|key| !keys.contains(key));
        // `lsi1sk` alone: the partition key is the table's, or one of the application's own attributes.
        index.partition_key_count = usize::from(index.keys.iter().any(|key| is_a_partition_key(key)));
        (!index.keys.is_empty()).then_some(index)
    };
    schema.map_or_else(
        || guessed(rows).into_iter().filter_map(without_table_keys).collect(),
        |schema| schema.indexes.clone(),
    )
}

fn is_a_partition_key(name: &str) -> bool {
    ["pk", "hash", "partitionkey"].iter().any(|ending| name.to_lowercase().ends_with(ending))
}

fn guessed(rows: &[Row<'_>]) -> Vec<IndexSchema> {
    let mut names: Vec<_> = holders(rows).into_iter().filter(|(name, _)| is_named_like_an_index_key(name)).collect();
    names.sort_by_key(|(_, holders)| Reverse(holders.len()));
    names.truncate(MAX_GUESSED_KEYS);
    names.sort_by_key(|(name, _)| (!is_a_partition_key(name), *name));
    let mut by_stem = BTreeMap::<&str, Vec<String>>::new();
    for (name, _) in names {
        if let Some(stem) = DERIVED.captures(name).and_then(|found| found.iter().skip(1).flatten().next()) {
            by_stem.entry(stem.as_str()).or_default().push(name.to_owned());
        }
    }
    by_stem.into_iter().map(|(stem, keys)| IndexSchema::whole(stem, keys)).collect()
}
