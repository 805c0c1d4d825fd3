//! A plan without anything of an item, for a pull request.

use std::collections::{BTreeMap, BTreeSet};

use typestamp_core::rules::Rules;

use super::summary::{Plan, TypeShape};

/// A word in capitals that fewer items share may be somebody's code or name.
const ITEMS_OF_A_LABEL: u64 = 5;

pub fn redact(plan: &mut Plan, rules: &Rules) {
    plan.examples.clear();
    for wrong in &mut plan.wrong_types {
        wrong.keys.clear();
        if !wrong.declared && (wrong.items < ITEMS_OF_A_LABEL || !wrong.stored.chars().all(char::is_alphabetic)) {
            "*".clone_into(&mut wrong.stored);
        }
    }
    let is_no_letter = |letter: char| !letter.is_alphabetic() && !"_-$".contains(letter);
    let lines = rules.source().lines().filter(|line| !line.trim_start().starts_with('#'));
    let words_of_the_rules = BTreeSet::from_iter(lines.flat_map(|line| line.split(is_no_letter)));
    for of_type in plan.types.values_mut() {
        let mut merged = BTreeMap::<String, TypeShape>::new();
        for each in of_type.shapes.drain(..) {
            let is_a_label = |word: &str| {
                // Many items share a partition key, so a word that ends one may be somebody's name.
                let ends_the_partition_key = each.shape.split(" / ").next().is_some_and(|key| key.ends_with(word));
                let is_in_capitals = word.chars().all(|letter| letter.is_ascii_uppercase() || "_-$".contains(letter));
                let is_of_electrodb = each.shape.contains('$') && (word.starts_with('$') || word.ends_with('_'));
                each.items >= ITEMS_OF_A_LABEL && (is_of_electrodb || (is_in_capitals && !ends_the_partition_key))
            };
            let masked = |part: &str| {
                let word = part.trim_end_matches(is_no_letter);
                let is_kept = word.is_empty() || words_of_the_rules.contains(word) || is_a_label(word);
                if is_kept { part.to_owned() } else { format!("*{}", &part[word.len()..]) }
            };
            let shape = String::from_iter(each.shape.split_inclusive(is_no_letter).map(masked));
            let sum = merged.entry(shape.clone()).or_insert(TypeShape { shape, items: 0, to_stamp: 0 });
            sum.items += each.items;
            sum.to_stamp += each.to_stamp;
        }
        of_type.shapes = merged.into_values().collect();
        of_type.shapes.sort_by_key(|shape| std::cmp::Reverse(shape.items));
    }
    plan.observed.iter_mut().for_each(|observed| redact(observed, rules));
}
