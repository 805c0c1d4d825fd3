//! Drafts rules for generated table designs, and tries each on items that it did not see.

mod design;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use typestamp_core::decide::{classify, decide};
use typestamp_core::item::{Item, from_plain};
use typestamp_core::rules::Rules;
use typestamp_infer::{Options, Sample, infer};

use design::{Design, Written};

fn seeds() -> std::ops::Range<u64> {
    #[expect(clippy::disallowed_methods, reason = "only the crate itself must be pure")]
    let number = |name, usual| std::env::var(name).map_or(usual, |given| given.parse().unwrap());
    let first = number("FIRST_SEED", 0);
    first..first + number("SEEDS", 30)
}

fn typed(plain: &Value) -> String {
    from_plain(&plain.to_string()).unwrap()
}

fn draft(design: &Design, items: &[Written], indexes: bool) -> String {
    let sample = Sample::default();
    items.iter().for_each(|written| sample.add(&Item::parse(&typed(&written.item)).unwrap()));
    infer("items", sample, Some(&design.schema()), &Options { indexes, ..Options::default() }).unwrap().rules
}

/// Of the unseen items, how many are in a drafted type that is their entity and no other.
fn grouped_right(design: &Design, rules: &Rules, unseen: &[Written]) -> usize {
    let mut pairs = BTreeMap::<(usize, String), usize>::new();
    for written in unseen {
        let json = typed(&design.without_its_type(&written.item));
        let given = classify(rules, &Item::parse(&json).unwrap()).name().map(str::to_owned);
        given.into_iter().for_each(|given| *pairs.entry((written.entity, given)).or_default() += 1);
    }
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_by_key(|(_, items)| std::cmp::Reverse(*items));
    let (mut entities, mut types) = (BTreeSet::new(), BTreeSet::new());
    let is_first = |((entity, given), _): &((usize, String), usize)| {
        !types.contains(given) && entities.insert(*entity) && types.insert(given.clone())
    };
    pairs.into_iter().filter(is_first).map(|(_, items)| items).sum()
}

#[test]
fn no_draft_changes_a_stored_value_or_an_answer() {
    let mut live_rules = 0;
    for seed in seeds() {
        let design = Design::new(seed, seed % 3 > 0);
        let seen = design.items(0..40);
        let text = draft(&design, &seen, true);
        let rules = Rules::parse(&text, "the draft").unwrap();
        live_rules += rules.indexes.len();
        for written in seen.iter().chain(&design.items(40..100)) {
            let json = typed(&written.item);
            let item = Item::parse(&json).unwrap();
            let repair = decide(&rules, &item).repair;
            let is_a_stamp =
                |name: &str| item.stored(name).is_none() && !design.is_an_index_key(name) && !design.is_its_own(name);
            let is_harmless = repair.remove.is_empty() && repair.touched().all(is_a_stamp);
            assert!(
                is_harmless && (repair.is_empty() || written.may_be_stamped),
                "seed {seed}: {repair:?} on {json}\n{text}"
            );
            let captures =
                rules.types.iter().flat_map(|rule| &rule.matcher).flat_map(|matcher| matcher.capture_names());
            assert_eq!(captures.filter(|name| item.stored(name).is_some()).count(), 0, "seed {seed}\n{text}");
        }
        let all_taken_in = text.replace("\nobserve = true", "");
        assert!(Rules::parse(&all_taken_in, "the draft").is_ok(), "seed {seed}\n{text}");
    }
    assert!(live_rules > 0, "a draft without rules is harmless, and no use");
}

#[test]
fn unseen_items_are_grouped_as_their_entities() {
    for stores_types in [true, false] {
        let (mut right, mut all) = (0, 0);
        for seed in seeds() {
            let design = Design::new(seed, stores_types);
            let (text, unseen) = (draft(&design, &design.items(0..40), false), design.items(40..100));
            let grouped = grouped_right(&design, &Rules::parse(&text, "the draft").unwrap(), &unseen);
            if grouped * 10 < unseen.len() * 9 {
                println!("seed {seed}: {grouped} of {}\n{text}", unseen.len());
            }
            (right, all) = (right + grouped, all + unseen.len());
        }
        println!("stored types {stores_types}: {right} of {all} are grouped right");
        assert!(right * 100 >= all * 95, "stored types {stores_types}: {right} of {all}");
    }
}
