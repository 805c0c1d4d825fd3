//! `observe`, `retire`, restamps and undo.

use fastrand::Rng;
use serde_json::Value;
use typestamp_core::decide::{GuardedWrite, classify, decide, restamp};
use typestamp_core::item::Item;
use typestamp_core::process::{NOTHING_EARLIER, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::Op;
use typestamp_core::undo::{History, JournalEntry, Scope, Step, Timeline};

use crate::random::{ATTRIBUTES, parse, random_attribute, random_item, random_rules};

fn stored_names() -> [String; 5] {
    ["A", "B", "C", "x", "7"].map(str::to_owned)
}

/// Calls `check` with rules that load and items whose stored type a restamp replaces.
fn for_restamps(seed: u64, mut check: impl FnMut(&mut Rng, &Rules, &Item<'_>, &str)) {
    let (mut rng, mut restamps) = (Rng::with_seed(seed), 0);
    for _ in 0..1_500 {
        let source = random_rules(&mut rng);
        let Ok(rules) = parse(&source) else { continue };
        for _ in 0..30 {
            let json = Value::Object(random_item(&mut rng)).to_string();
            let item = Item::parse(&json).unwrap();
            if restamp(&rules, &item, &stored_names()).former.is_some() {
                restamps += 1;
                check(&mut rng, &rules, &item, &format!("{json}\n{source}"));
            }
        }
    }
    assert!(restamps > 300, "{restamps}");
}

#[test]
fn a_restamp_settles_the_item_as_the_type_that_matches_and_is_heard_of() {
    for_restamps(11, |_, rules, item, case| {
        let decision = restamp(rules, item, &stored_names());
        let after = decision.repair.applied_to(item);
        let after = Item::parse(&after).unwrap();
        let (settled, before) = (decide(rules, &after), classify(rules, item));
        assert!(settled.repair.is_empty() && settled.class.name() == decision.class.name(), "{case}");
        assert!(settled.class.rule().unwrap().matcher.as_ref().unwrap().holds(&after), "{case}");
        let was_deciding = before.name() == decision.former.as_ref().map(|old| old.name());
        assert_eq!(
            process(rules, Op::Modify, [Some(&after), Some(item)], NOTHING_EARLIER).diff.retyped,
            was_deciding,
            "{case}"
        );
    });
}

#[test]
fn a_restamps_guard_covers_all_that_could_change_it() {
    for_restamps(12, |rng, rules, item, case| {
        let decision = restamp(rules, item, &stored_names());
        let write = GuardedWrite::new(rules, item, &decision).unwrap();
        let (written, planned) = (write.applied_to(item), decision.repair.applied_to(item));
        assert!(Item::parse(&written).unwrap().changed_from(&Item::parse(&planned).unwrap()).is_empty(), "{case}");
        for name in ATTRIBUTES {
            let mut raced: serde_json::Map<_, _> = serde_json::from_str(item.json()).unwrap();
            raced.remove(name);
            raced.extend(random_attribute(rng, name));
            let raced = Value::Object(raced).to_string();
            let raced = Item::parse(&raced).unwrap();
            if write.holds_on(&raced) {
                assert_eq!(restamp(rules, &raced, &stored_names()).repair, decision.repair, "{name} of {case}");
            }
        }
    });
}

#[test]
fn an_undo_gives_back_the_very_item_after_any_repairs_under_any_rules() {
    let (mut rng, mut chains) = (Rng::with_seed(13), 0);
    let all_rules: Vec<_> = (0..600).filter_map(|_| parse(&random_rules(&mut rng)).ok()).collect();
    for _ in 0..4_000 {
        let original = Value::Object(random_item(&mut rng)).to_string();
        let (mut now, mut steps, mut writes) = (original.clone(), Vec::new(), 0);
        for id in 0..5 {
            let (rules, before) = (&all_rules[rng.usize(..all_rules.len())], now.clone());
            let item = Item::parse(&before).unwrap();
            let decision = restamp(rules, &item, &stored_names());
            if decision.repair.is_empty() {
                continue;
            }
            let entry = JournalEntry::new(rules, &item, &decision, id, id.cast_signed()).unwrap();
            let (key, time, is_made) = (entry.key.clone(), entry.time, rng.u8(..4) > 0);
            let outcome = if is_made { Step::Made { key, id, time } } else { Step::NotMade { key, id } };
            // After a crash, the journal does not say which.
            steps.extend([Step::Write(entry)].into_iter().chain(rng.bool().then_some(outcome)));
            if is_made {
                (now, writes) = (decision.repair.applied_to(&item), writes + 1);
            }
        }
        let Some(history) = Timeline::of(steps).and_then(History::fold) else { continue };
        let item = Item::parse(&now).unwrap();
        let restoration = history.restoration(Some(&item), Scope::default()).unwrap();
        let restored = restoration.with_write(&history.key, &item, |write| write.applied_to(&item)).unwrap();
        let restored = Item::parse(&restored).unwrap();
        assert!(restored.changed_from(&Item::parse(&original).unwrap()).is_empty(), "{original}\n{now}\n{history:#?}");
        let again = history.restoration(Some(&restored), Scope::default()).unwrap();
        assert!(restoration.why.is_none() && again.why.is_none() && !again.needs_a_write(), "{original}");
        chains += usize::from(writes > 1);
    }
    assert!(chains > 500, "{chains}");
}

#[test]
fn an_observed_index_rule_decides_as_if_it_were_not_there_and_a_retired_one_takes_its_keys_off() {
    let (mut rng, mut differing) = (Rng::with_seed(14), 0);
    for _ in 0..600 {
        let source = random_rules(&mut rng);
        let (Ok(whole), Some((others, last))) = (parse(&source), source.rsplit_once("[[indexes]]")) else { continue };
        let with = |setting: &str| parse(&format!("{others}[[indexes]]\n{setting} = true{last}")).unwrap();
        let (without, observed, retired) = (parse(others).unwrap(), with("observe"), with("retire"));
        assert_eq!(observed.repair_digest(), without.repair_digest(), "{source}");
        assert_ne!(observed.digest(), without.digest());
        for _ in 0..20 {
            let json = Value::Object(random_item(&mut rng)).to_string();
            let item = Item::parse(&json).unwrap();
            assert_eq!(decide(&observed, &item).repair, decide(&without, &item).repair, "{json}\n{source}");
            assert_eq!(decide(observed.with_observed(), &item).repair, decide(&whole, &item).repair);
            differing += usize::from(decide(&whole, &item).repair != decide(&without, &item).repair);

            let (decision, rule) = (decide(&retired, &item), retired.indexes.last().unwrap());
            let is_listed = rule.types.iter().any(|name| Some(name.as_str()) == decision.class.name());
            if is_listed && !decision.class.findings.has(typestamp_core::decide::Finding::StampWithheld) {
                let after = decision.repair.applied_to(&item);
                assert!(
                    rule.keys().iter().all(|key| Item::parse(&after).unwrap().stored(&key.attribute).is_none()),
                    "{json}\n{source}"
                );
            }
        }
    }
    assert!(differing > 200, "{differing}");
}
