//! Which of an index rule's cases can hold an item that meets `where`.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::RangeBounds as _;

use super::comparable::{Comparable, value_of};
use super::conditions::InputTest;
use crate::item::{Item, Scalar};
use crate::rules::{Case, Condition, IndexRule, Test};

/// Past this many combinations of values, all cases are read.
const MAX_COMBINATIONS: usize = 1_000;

/// For each case, in the rule's order.
pub(super) fn possible_cases(rule: &IndexRule, tests: &[InputTest]) -> Vec<bool> {
    let is_tested = |test: &&InputTest| {
        !test.reading.is_capture && rule.conditions().flat_map(Condition::reads).any(|name| name.as_str() == test.name)
    };
    let tests = Vec::from_iter(tests.iter().filter(is_tested));
    let mut is_possible = vec![false; rule.cases.len()];
    for values in combinations(&tests) {
        let json = serde_json::to_string(&values).unwrap_or_default();
        let Ok(item) = Item::parse(&json) else { return vec![true; rule.cases.len()] };
        for (case, is_possible) in rule.cases.iter().zip(&mut is_possible) {
            let holds = case.when.as_ref().map_or(Some(true), |when| {
                when.given(&item, &|name| values.contains_key(name)).or_else(|| by_other_tests(when, &tests))
            });
            *is_possible |= holds != Some(false);
            if holds == Some(true) {
                break;
            }
        }
    }
    // An item under `keep` still has the keys of whichever case it was in before.
    let may_be_kept =
        rule.cases.iter().zip(&is_possible).any(|(Case { keeps, .. }, is_possible)| *keeps && *is_possible);
    if may_be_kept { vec![true; rule.cases.len()] } else { is_possible }
}

/// Of the values that `where` gives exactly as they are stored.
fn combinations<'t>(tests: &[&'t InputTest]) -> Vec<BTreeMap<&'t str, &'t Scalar>> {
    let mut all = vec![BTreeMap::new()];
    for test in tests.iter().filter(|test| test.reading.is_as_stored() && !test.accepts_absent) {
        let Some(values) = test.one_of.as_ref().filter(|values| values.len() * all.len() <= MAX_COMBINATIONS) else {
            continue;
        };
        let extended = |known: &BTreeMap<_, _>| {
            Vec::from_iter(
                values
                    .iter()
                    .map(|value| known.clone().into_iter().chain([(test.name.as_str(), &value.given)]).collect()),
            )
        };
        all = all.iter().flat_map(extended).collect();
    }
    all
}

/// Any test of a name says that the item has it, and can rule out the values that a case lists.
fn by_other_tests(when: &Condition, tests: &[&InputTest]) -> Option<bool> {
    let present = || tests.iter().filter(|test| !test.accepts_absent);
    let rules_it_out = |test: &&InputTest| {
        when.values_of(&test.name)
            .is_some_and(|values| !values.iter().any(|value| test.passes(Some(value.kind), &value.text)))
    };
    let outcome = |name: &str, test: &Test| outcome_of(test, present().find(|asked| asked.name == name)?);
    let outcomes =
        || when.alternatives.iter().map(|tests| Vec::from_iter(tests.iter().map(|(name, test)| outcome(name, test))));
    if tests.iter().any(rules_it_out) || outcomes().all(|tests| tests.contains(&Some(false))) {
        return Some(false);
    }
    outcomes().any(|tests| tests.iter().all(|outcome| *outcome == Some(true))).then_some(true)
}

/// What a case's test gives on every value that `where` lets through, if that is the same for all.
fn outcome_of(test: &Test, asked: &InputTest) -> Option<bool> {
    let (relations, bound) = match test {
        Test::Exists(wanted) => return Some(*wanted),
        Test::All(tests) => {
            let outcomes = Vec::from_iter(tests.iter().map(|test| outcome_of(test, asked)));
            return if outcomes.contains(&Some(false)) { Some(false) } else { outcomes.into_iter().min()? };
        }
        Test::Number(relations, bound) => (relations, Comparable::Number(bound.clone())),
        Test::Text(relations, bound) => (relations, Comparable::Text(bound.clone())),
        _ => return None,
    };
    let [low, high] = [&asked.range.0, &asked.range.1].map(|end| value_of(end).and_then(|end| end.compare(&bound)));
    if !asked.reading.is_as_stored() || low.or(high).is_none() {
        return None;
    }
    let possible = [
        low.is_none_or(Ordering::is_lt).then_some(Ordering::Less),
        asked.range.contains(&bound).then_some(Ordering::Equal),
        high.is_none_or(Ordering::is_gt).then_some(Ordering::Greater),
    ];
    let mut outcomes = possible.iter().flatten().map(|relation| relations.contains(relation));
    outcomes.next().filter(|first| outcomes.all(|outcome| outcome == *first))
}
