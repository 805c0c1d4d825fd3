//! Tells derived index keys, by their names, from the application's own attributes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::tokens::Row;
use crate::source::{IndexSchema, Schema};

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
    let mut all = schema.map(|schema| schema.indexes.clone()).unwrap_or_else(|| {
        let mut by_stem = BTreeMap::<String, Vec<String>>::new();
        for name in rows.iter().flat_map(Row::names).collect::<BTreeSet<_>>() {
            let stem = DERIVED.captures(name).and_then(|found| found.iter().skip(1).flatten().next());
            stem.into_iter()
                .for_each(|stem| by_stem.entry(stem.as_str().to_owned()).or_default().push(name.to_owned()));
        }
        by_stem.into_iter().map(|(stem, keys)| IndexSchema::whole(&stem, keys)).collect()
    });
    all.iter_mut().for_each(|index| index.keys.retain(|key| is_derived(key)));
    all.retain(|index| !index.keys.is_empty());
    all
}
