//! How a draft does on some items, by the real rules.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::Serialize;
use typestamp_core::decide::{Finding, classify, decide, stored_name};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;

/// How a draft does on some items, in items of the source.
#[derive(Serialize, Default)]
pub struct Score {
    pub items: u64,
    /// These get a type from their keys alone.
    pub covered: u64,
    pub with_stored_type: u64,
    /// Of those, the ones whose keys alone give that type, and the ones whose keys give another.
    pub agreeing: u64,
    pub mistyped: u64,
    /// These would have a value replaced or removed, or be written to although they store their type.
    pub changed: u64,
    /// Each type that was given wrongly, with a right one.
    #[serde(skip)]
    pub mistakes: BTreeMap<String, String>,
}

#[derive(Serialize)]
pub struct Coverage {
    #[serde(flatten)]
    pub all: Score,
    pub sampled: usize,
    pub ignored: u64,
    /// Of a draft from the other items, on those that it did not see.
    pub held_out: Option<Score>,
}

pub fn score<'i>(
    rules: &Rules,
    type_attributes: &[String],
    items: impl Iterator<Item = (&'i Item<'i>, f64)>,
) -> Result<Score> {
    let (mut sums, mut mistakes) = ([0.0; 6], BTreeMap::new());
    for (item, weight) in items {
        let decision = decide(rules, item);
        if decision.class.findings.has(Finding::Ignored) {
            continue;
        }
        let stripped = item.without(|name| type_attributes.iter().any(|each| each == name));
        let class = classify(rules, &Item::parse(&stripped)?);
        let spelled = type_attributes.iter().find_map(|name| item.get(name)).and_then(stored_name);
        let stored = spelled.as_deref().map(|name| rules.type_named(name).map_or(name, |rule| &rule.name));
        let mistake = class.name().zip(stored).filter(|(given, stored)| given != stored);
        let repair = &decision.repair;
        let overwrites = !repair.remove.is_empty() || repair.set.iter().any(|(name, _)| item.get(name).is_some());
        let is_changed = overwrites || (stored.is_some() && !repair.is_empty());
        let holds = [
            true,
            class.name().is_some(),
            stored.is_some(),
            stored.is_some() && class.name() == stored,
            mistake.is_some(),
            is_changed,
        ];
        sums.iter_mut().zip(holds).filter(|(_, holds)| *holds).for_each(|(sum, _)| *sum += weight);
        mistakes.extend(mistake.map(|(given, stored)| (given.to_owned(), stored.to_owned())));
    }
    let [items, covered, with_stored_type, agreeing, mistyped, changed] = sums.map(|sum: f64| sum.round() as u64);
    Ok(Score { items, covered, with_stored_type, agreeing, mistyped, changed, mistakes })
}
