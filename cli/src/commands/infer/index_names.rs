//! Tells derived index keys, by their names, from the application's own attributes.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::tokens::{Row, holders};
use crate::source::{IndexSchema, Schema};

/// DynamoDB allows a table 25 indexes by default. Far more such names than that are data.
const MAX_GUESSED_KEYS: usize = 200;

static DERIVED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:(?i:((?:gs|ls|ix|idx|index)i?[-_]?\d*)[-_]?(pk|sk|hash|range|partitionkey|sortkey))|(.+?)[-_]?(PK|SK)|(.+)[-_](pk|sk))$").expect("a valid regex")
});

/// Other index keys are the application's own data, which a rule would remove.
pub fn is_named_like_an_index_key(name: &str) -> bool {
    DERIVED.is_match(name)
}

/// The indexes with their derived keys: from the schema, else from the names alone.
pub fn indexes(schema: Option<&Schema>, rows: &[Row<'_>], keys: &[String]) -> Vec<IndexSchema> {
    let is_derived = |name: &str| is_named_like_an_index_key(name) && !keys.iter().any(|key| key == name);
    let mut all = schema.map_or_else(|| guessed(rows), |schema| schema.indexes.clone());
    all.iter_mut().for_each(|index| index.keys.retain(|key| is_derived(key)));
    all.retain(|index| !index.keys.is_empty());
    all
}

fn guessed(rows: &[Row<'_>]) -> Vec<IndexSchema> {
    let mut names: Vec<_> = holders(rows).into_iter().filter(|(name, _)| is_named_like_an_index_key(name)).collect();
    names.sort_by_key(|(_, holders)| Reverse(holders.len()));
    names.truncate(MAX_GUESSED_KEYS);
    names.sort();
    let mut by_stem = BTreeMap::<&str, Vec<String>>::new();
    for (name, _) in names {
        if let Some(stem) = DERIVED.captures(name).and_then(|found| found.iter().skip(1).flatten().next()) {
            by_stem.entry(stem.as_str()).or_default().push(name.to_owned());
        }
    }
    by_stem.into_iter().map(|(stem, keys)| IndexSchema::whole(stem, keys)).collect()
}
