//! Runs a draft on items, with the real rules.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use serde::Serialize;
use typestamp_core::decide::{Finding, classify, decide, stored_name};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_engine::rules_file::parse_rules;

use super::draft::Draft;
use super::{indexes, render, stamps};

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
    mistakes: BTreeMap<String, String>,
}

fn parse(draft: &Draft<'_>) -> Result<Rules> {
    parse_rules(&render::body(draft), "the draft")
        .context("cannot draft rules for these items; name the attributes with --type-field and the key flags")
}

/// Takes out whatever gets one of its own items wrong, and adds the index rules that load beside the rest.
pub fn finish(draft: &mut Draft<'_>) -> Result<Rules> {
    for name in Vec::from_iter(draft.types.keys().cloned()) {
        let doubt = stamps::doubt(draft, &name).map(str::to_owned);
        draft.types.entry(name).and_modify(|each| each.doubt = each.doubt.take().or(doubt));
    }
    while doubt_mistaken_types(draft)? {}
    draft.proposals = indexes::propose(draft);
    if parse(draft).is_err() {
        for proposal in std::mem::take(&mut draft.proposals) {
            draft.proposals.push(proposal);
            if parse(draft).is_err() {
                let refused = "`typestamp check` refuses it beside the other rules";
                draft.proposals.last_mut().into_iter().for_each(|last| last.doubt = Some(refused.to_owned()));
            }
        }
    }
    parse(draft)
}

/// Returns whether there was one.
fn doubt_mistaken_types(draft: &mut Draft<'_>) -> Result<bool> {
    let items = draft.rows.iter().map(|row| (&row.item, row.weight));
    let mut is_changed = false;
    for (name, truth) in score(&parse(draft)?, &draft.type_attributes.deciding, items)?.mistakes {
        match draft.types.get_mut(&name).filter(|each| each.doubt.is_none() && !each.shapes.is_empty()) {
            Some(each) => each.doubt = Some(format!("This pattern also takes items of the type {truth}.")),
            None if draft.uses_depth => draft.uses_depth = false,
            None => continue,
        }
        is_changed = true;
    }
    Ok(is_changed)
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
