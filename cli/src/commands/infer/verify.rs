//! Runs a draft on its own sample, with the real rules.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};
use typestamp_core::decide::{Finding, classify};
use typestamp_core::item::Item;
use typestamp_core::rules::Rules;
use typestamp_engine::rules_file::parse_rules;

use super::draft::{Coverage, Draft};
use super::render;

/// Takes out whatever gets a sampled item wrong, and returns the text with what it covers.
pub fn checked(draft: &mut Draft<'_>, source: &str) -> Result<(String, Coverage)> {
    loop {
        let body = render::body(draft);
        let rules = parse_rules(&body, "the draft")
            .context("cannot draft rules for these items; name the attributes with --type-field and the key flags")?;
        let (coverage, mistaken) = measure(draft, &rules)?;
        let mut is_changed = false;
        for (name, truth) in mistaken {
            match draft.types.get_mut(&name).filter(|each| each.doubt.is_none() && !each.shapes.is_empty()) {
                Some(each) => each.doubt = Some(format!("This pattern also takes items of the type {truth}.")),
                None if draft.uses_depth => draft.uses_depth = false,
                None => continue,
            }
            is_changed = true;
        }
        if !is_changed {
            return Ok((render::heading(draft, source, &coverage) + &body, coverage));
        }
    }
}

/// Also returns each type that was given wrongly, with a right one.
fn measure(draft: &Draft<'_>, rules: &Rules) -> Result<(Coverage, BTreeMap<String, String>)> {
    let (mut sums, mut mistaken) = ([0.0; 4], BTreeMap::new());
    for row in &draft.rows {
        let stripped = row.item.without(|name| name == draft.type_field);
        let class = classify(rules, &Item::parse(&stripped)?);
        let (given, stored) = (class.name().filter(|_| !class.findings.has(Finding::Ignored)), row.label.as_deref());
        let holds = [true, given.is_some(), stored.is_some(), given.is_some() && given == stored];
        sums.iter_mut().zip(holds).filter(|(_, holds)| *holds).for_each(|(sum, _)| *sum += row.weight);
        mistaken.extend(
            given
                .zip(stored)
                .filter(|(given, stored)| given != stored)
                .map(|(given, stored)| (given.to_owned(), stored.to_owned())),
        );
    }
    let ([items, covered, with_stored_type, agreeing], ignored) =
        (sums.map(|sum: f64| sum.round() as u64), draft.ignored.round() as u64);
    Ok((Coverage { items, sampled: draft.rows.len(), ignored, covered, with_stored_type, agreeing }, mistaken))
}
