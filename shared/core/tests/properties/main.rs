//! What holds for any rules and any item. Seeded, so a failure repeats.

mod changing_rules;
mod hiding;
mod random;

use fastrand::Rng;
use serde_json::{Value, json};
use typestamp_core::decide::{GuardedWrite, decide};
use typestamp_core::item::{Item, from_plain};
use typestamp_core::process::{NOTHING_EARLIER, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::{Op, read_records};

use random::{ATTRIBUTES, parse, pick, random_attribute, random_item, random_rules};

const DOCS: &str = include_str!("../../../../tests/frozen/0.1.0/rules.toml");

/// Calls `check` with rules that load and items that need a repair under them.
fn for_repairs(seed: u64, mut check: impl FnMut(&mut Rng, &Rules, &Item<'_>, &str)) {
    let (mut rng, mut repairs) = (Rng::with_seed(seed), 0);
    for _ in 0..1_000 {
        let source = random_rules(&mut rng);
        let Ok(rules) = parse(&source) else { continue };
        for _ in 0..30 {
            let json = Value::Object(random_item(&mut rng)).to_string();
            let item = Item::parse(&json).unwrap();
            if !decide(&rules, &item).repair.is_empty() {
                repairs += 1;
                check(&mut rng, &rules, &item, &format!("{json}\n{source}"));
            }
        }
    }
    assert!(repairs > 2_000, "{repairs}");
}

fn repaired(rules: &Rules, item: &Item<'_>) -> String {
    decide(rules, item).repair.applied_to(item)
}

#[test]
fn applying_a_plan_leaves_nothing_to_plan() {
    for_repairs(1, |_, rules, item, case| {
        let after = repaired(rules, item);
        assert!(decide(rules, &Item::parse(&after).unwrap()).repair.is_empty(), "{case}");
    });
}

#[test]
fn a_repair_is_never_routed() {
    for_repairs(2, |_, rules, item, case| {
        let after = repaired(rules, item);
        let after = Item::parse(&after).unwrap();
        assert!(process(rules, Op::Modify, [Some(&after), Some(item)], NOTHING_EARLIER).diff.silent, "{case}");
    });
}

#[test]
fn no_unmanaged_attribute_changes() {
    for_repairs(3, |_, rules, item, case| {
        let after = repaired(rules, item);
        for name in Item::parse(&after).unwrap().changed_from(item) {
            let is_alias =
                item.get("T").and_then(|value| value.string()).is_some_and(|stored| ["Ax", "Bx"].contains(&&*stored));
            let is_allowed = match &*name {
                "G1" | "G2" | "H" => true,
                "T" => item.get("T").is_none() || is_alias,
                "V" | "cls" => item.get(&name).is_none(),
                _ => false,
            };
            assert!(is_allowed, "{name} of {case}");
        }
    });
}

#[test]
fn the_guard_covers_all_that_could_change_the_plan() {
    for_repairs(4, |rng, rules, item, case| {
        let decision = decide(rules, item);
        let write = GuardedWrite::new(rules, item, &decision).unwrap();
        assert!(write.key.len() == 2 && write.holds_on(item));
        // Writers change one attribute, or one member of the map. Whenever the guard lets that pass, so does the plan.
        for name in ATTRIBUTES.into_iter().chain(["x", "y", "l"]) {
            let mut raced: Value = serde_json::from_str(item.json()).unwrap();
            let changed = if ATTRIBUTES.contains(&name) { Some(&mut raced) } else { raced.pointer_mut("/m/M") };
            let Some(Value::Object(changed)) = changed else { continue };
            changed.remove(name);
            changed.extend(random_attribute(rng, name));
            let raced = raced.to_string();
            let raced = Item::parse(&raced).unwrap();
            if write.holds_on(&raced) {
                assert_eq!(decide(rules, &raced).repair, decision.repair, "{name} of {case}");
            } else {
                assert_ne!(name, "y", "a member that no rule reads failed the guard: {case}");
            }
        }
    });
}

fn mangled(rng: &mut Rng, text: &str) -> String {
    let mut letters: Vec<char> = text.chars().collect();
    for _ in 0..rng.usize(1..5) {
        let at = rng.usize(..letters.len());
        let pieces = [
            "{", "}", "\"", "'", "[", "]", "\\", ":", "|", "$", "é", "\n", "=", "#", "(", "{_:", "\\u", "-", "1e999",
            "\u{0}", "",
        ];
        letters.splice(at..at + usize::from(rng.bool()), pick(rng, &pieces).chars());
    }
    letters.into_iter().collect()
}

#[test]
fn the_rules_and_pattern_parsers_never_panic() {
    let (mut rng, mut outcomes) = (Rng::with_seed(5), [0; 2]);
    for _ in 0..2_500 {
        let source = if rng.bool() { random_rules(&mut rng) } else { DOCS.to_owned() };
        match parse(&mangled(&mut rng, &source)) {
            Ok(rules) => {
                rules.warnings();
                decide(&rules, &Item::parse(&Value::Object(random_item(&mut rng)).to_string()).unwrap());
                outcomes[0] += 1;
            }
            Err(error) => outcomes[1] += usize::from(error.to_string().contains("rules:")),
        }
    }
    assert!(outcomes[0] > 20 && outcomes[0] + outcomes[1] == 2_500, "{outcomes:?}");
}

#[test]
fn the_decoder_never_panics_and_accepts_only_json() {
    let (mut rng, rules, mut accepted) = (Rng::with_seed(6), parse(DOCS).unwrap(), 0);
    let keys = json!({ "PK": { "S": "WS#1" }, "SK": { "S": "DOC#1" } });
    let list = json!({ "L": [{ "N": "1.5" }, { "NULL": true }, { "M": { "deep": { "S": "é\n" } } }] });
    let image = json!({ "PK": keys["PK"], "SK": keys["SK"], "list": list });
    let change = json!({ "Keys": keys, "NewImage": image, "OldImage": keys, "SequenceNumber": "1", "SizeBytes": 9 });
    let record = json!({ "eventID": "1", "eventName": "MODIFY", "dynamodb": change });
    let payload = json!({ "Records": [record, record] }).to_string();
    for _ in 0..10_000 {
        let payload = mangled(&mut rng, &payload);
        let _ = from_plain(&payload);
        let read = read_records(&payload, |envelope, body| drop(body.map(|body| body.into_change(&envelope, &rules))));
        assert!(read.is_err() || serde_json::from_str::<serde::de::IgnoredAny>(&payload).is_ok(), "{payload}");
        accepted += usize::from(read.is_ok());
    }
    assert!(accepted > 500, "{accepted}");
}
