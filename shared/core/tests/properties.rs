//! What holds for any rules and any item. Seeded, so a failure repeats.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use typestamp_core::decide::{GuardedWrite, classify, decide};
use typestamp_core::item::{Item, from_plain};
use typestamp_core::rules::{Rules, RulesError, TargetLimits};
use typestamp_core::stream::{diff, read_records};

const DOCS: &str = include_str!("../../../tests/frozen/0.1.0/rules.toml");
const ATTRIBUTES: [&str; 12] = ["a", "b", "c", "m", "m.x", "cls", "T", "kind", "V", "G1", "G2", "H"];

fn parse(source: &str) -> Result<Rules, RulesError> {
    Rules::parse(source, "rules", TargetLimits::none)
}

fn pick<'o>(rng: &mut Rng, options: &[&'o str]) -> &'o str {
    options[rng.usize(..options.len())]
}

fn random_condition(rng: &mut Rng) -> String {
    let tests = [
        "'x'",
        "'{_}#{_}'",
        "1",
        "true",
        "{ exists = true }",
        "{ exists = false }",
        "{ not = 'x' }",
        "{ ge = 1 }",
        "{ lt = 'p' }",
        "{ contains = 'x' }",
        "{ one_of = ['A', 2] }",
    ];
    format!(
        "{{ {} = {} }}",
        pick(rng, &["a", "a", "b", "b", "c", "T", "G1", "'m.x'", "'m.l[0]'", "'V.x'", "'H.x'"]),
        pick(rng, &tests)
    )
}

/// The settings `keys` and, at times, `when`.
fn random_case(rng: &mut Rng, attributes: &[&str]) -> Vec<String> {
    let templates = [
        "'{a}'",
        "'{id}#{b|upper}'",
        "'{$type}#{$shard}'",
        "'{c|pad:3}'",
        "'{SK}'",
        "'{m.x|default:none}'",
        "'{m.l[0]}'",
        "'{m.x|date:%s|desc:10}'",
        "{ from = 'b', type = 'N' }",
        "{ template = '{m.x}', type = 'N' }",
    ];
    let keys: Vec<_> = attributes.iter().map(|key| format!("{key} = {}", pick(rng, &templates))).collect();
    let mut settings = vec![format!("keys = {{ {} }}", keys.join(", "))];
    settings.extend(rng.bool().then(|| format!("when = {}", random_condition(rng))));
    settings
}

fn random_rules(rng: &mut Rng) -> String {
    let stamps = [
        "type_field = 'T'",
        "type_field = 'T'",
        "type_field = 'T'\ndiscriminator = 'kind'",
        "discriminator = 'kind'",
        "type_field = 'T'\ndiscriminator = ['kind', 'T', 'cls']",
        "type_field = 'T'\ndiscriminator = ['T', 'cls']",
        "",
    ];
    let mut lines = vec![format!("[table]\npartition_key = 'PK'\nsort_key = 'SK'\n{}", pick(rng, &stamps))];
    lines.extend((rng.u8(..4) == 0).then(|| format!("ignore = {}", random_condition(rng))));
    lines.extend(
        (rng.u8(..3) == 0)
            .then(|| format!("[depth]\nkey_fields = ['a', 'b']\n{}", pick(rng, &["", "labels = ['A', 'D']"]))),
    );
    for name in ["A", "B", "C"] {
        lines.push(format!("[types.{name}]\naliases = ['{name}x']\nrewrite_aliases = {}", rng.u8(..6) == 0));
        let matches = [
            format!("match = {{ PK = '{name}#{{id}}' }}"),
            "match = { SK = '{id}#{_:.+}' }".into(),
            format!("match = {}", random_condition(rng)),
        ];
        lines.extend(matches.get(rng.usize(..8).saturating_sub(4)).cloned());
        let stamps = ["", "V = 1", "V = 'v{id}'", &format!("cls = '{name}x'")];
        lines.push(format!("also_stamp = {{ {} }}", pick(rng, &stamps)));
        lines.extend((rng.u8(..6) == 0).then(|| format!("stamp_when = {}", random_condition(rng))));
    }
    for attributes in [&["G1", "G2"][..], &["H"], &["G1", "G2"]].into_iter().take(rng.usize(..4)) {
        let types = pick(rng, &["'A'", "'B'", "'C'", "'A', 'B'"]);
        lines.push(format!("[[indexes]]\nname = 'I'\nshards = 4\ntypes = [{types}]\nexclusive = {}", rng.bool()));
        lines.push(pick(rng, &["", "", "on_bad_input = 'keep'"]).into());
        lines.push(if rng.bool() {
            random_case(rng, attributes).join("\n")
        } else {
            let cases = [(); 2].map(|()| format!("{{ {} }}", random_case(rng, attributes).join(", ")));
            format!("cases = [{}]", cases.join(", "))
        });
    }
    lines.join("\n")
}

fn random_map(rng: &mut Rng) -> Value {
    let members = [("x", random_value(rng)), ("y", random_value(rng)), ("l", json!({ "L": [random_value(rng)] }))];
    json!({ "M": Value::from_iter(members.into_iter().filter(|_| rng.u8(..4) > 0)) })
}

fn random_attribute(rng: &mut Rng, name: &str) -> Option<(String, Value)> {
    let is_present = rng.u8(..10) < if name == "m.x" || name == "cls" { 1 } else { 4 };
    let is_map = rng.u8(..10) < if name == "m" { 9 } else { 1 };
    is_present.then(|| (name.to_owned(), if is_map { random_map(rng) } else { random_value(rng) }))
}

fn random_value(rng: &mut Rng) -> Value {
    let others = [
        json!({"N": "1"}),
        json!({"N": "2.0"}),
        json!({"NULL": true}),
        json!({"BOOL": true}),
        json!({"SS": ["x"]}),
        json!({"B": "AA=="}),
    ];
    others
        .get(rng.usize(..14))
        .cloned()
        .unwrap_or_else(|| json!({ "S": pick(rng, &["x", "", "A", "B", "Ax", "Bx", "7", "p#q", "Z\"é"]) }))
}

fn random_item(rng: &mut Rng) -> Map<String, Value> {
    let mut item = Map::new();
    item.insert("PK".into(), json!({ "S": pick(rng, &["A#1", "A#2", "B#1", "C#1", "Z"]) }));
    item.insert("SK".into(), json!({ "S": pick(rng, &["s", "s", "s#t"]) }));
    for name in ATTRIBUTES {
        item.extend(random_attribute(rng, name));
    }
    item
}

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
        assert!(
            diff(rules, Some((&after, &classify(rules, &after))), Some((item, &classify(rules, item)))).silent,
            "{case}"
        );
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
