use serde_json::{Value, json};

use super::*;
use crate::item::{Item, MAX_ITEM_BYTES, Path, from_plain};
use crate::rules::Rules;

const TABLE: &str = "[table]\npartition_key = 'PK'\nsort_key = 'SK'\ntype_field = 'T'\n";
const ORDER: &str = "[types.Order]\nmatch = { PK = 'O#{id}' }\naliases = ['order']\n";

fn parse(source: &str) -> Rules {
    Rules::parse(source, "rules").unwrap()
}

fn indexed(settings: &str) -> Rules {
    parse(&format!("{TABLE}{ORDER}[[indexes]]\nname = 'I'\ntypes = ['Order']\n{settings}"))
}

/// DynamoDB JSON of an order, from plain JSON.
fn order(attributes: Value) -> String {
    let mut item = json!({ "PK": "O#1", "SK": "s" });
    item.as_object_mut().unwrap().extend(attributes.as_object().unwrap().clone());
    from_plain(&item.to_string()).unwrap()
}

/// The repair as `name=value` and `-name`, then each finding, with the input behind it.
fn plan_of(rules: &Rules, item: &str) -> String {
    let Decision { class, repair, unbuilt, .. } = decide(rules, &Item::parse(item).unwrap());
    let mut words: Vec<_> = repair.set.iter().map(|(name, value)| format!("{name}={}", value.text)).collect();
    words.extend(repair.remove.iter().map(|name| format!("-{name}")));
    words.extend(class.findings.iter().map(|finding| finding.name().to_owned()));
    words.extend(unbuilt.iter().map(|each| format!("({})", each.input)));
    words.join(" ")
}

fn plan(rules: &Rules, attributes: Value) -> String {
    plan_of(rules, &order(attributes))
}

/// What a template gives where the attribute `v` has this value.
fn key(template: &str, value: Value) -> String {
    let planned = plan(&indexed(&format!("keys = {{ G = '{template}' }}")), json!({ "T": "Order", "v": value }));
    planned.trim_start_matches("G=").to_owned()
}

#[test]
fn filters_give_these_keys_for_good() {
    let cases = [
        ("{v}", json!(true), "true"),
        ("{v|upper}", json!(false), "FALSE"),
        ("{v|trim|lower}", json!(" Ann@X.org\t"), "ann@x.org"),
        ("{v|first:2}", json!("éàü"), "éà"),
        ("{v|first:9}", json!("ab"), "ab"),
        ("{v|upper|default:No:body|first:4}", Value::Null, "No:b"),
        ("{v|default:x|upper}", json!("y"), "Y"),
        ("a{v|default:}", Value::Null, "a"),
        ("{v|date:%Y-%m-%d %H:%M}", json!("2026-01-01T00:30:00+01:00"), "2025-12-31 23:30"),
        ("{v|date:%s}", json!("2026-01-01T00:00:00.000000+0000"), "1767225600"),
        ("{v|date:%s}", json!("2026-01-01T00:00:01"), "1767225601"),
        ("{v|date:%G-W%V}", json!("2027-01-01"), "2026-W53"),
        ("{v|date:%F}", json!(1_767_225_599.999), "2025-12-31"),
        ("{v|date:%F}", json!(-100_000_000), "1966-10-31"),
        ("{v|date:%s}", json!("1999-01-01"), "0915148800"),
        ("{v|date:%T%.f}", json!("2026-01-01T00:00:00.5Z"), "00:00:00.500000000"),
        ("{v|date:%%s}", json!("2026-01-01"), "%s"),
        ("{v|date:%Y}", json!(99_999_999_999_u64), "5138"),
        ("{v|date_ms:%T%.3f}", json!(1_767_225_600_123_u64), "00:00:00.123"),
        ("{v|date_ms:%Y}", json!("2026-05-05"), "2026"),
        ("{v|default:0|date:%Y}", Value::Null, "1970"),
        ("{v|date:%s|desc:10}", json!("2026-01-01"), "8232774399"),
        ("{v|desc:3}", json!(0), "999"),
        ("{v|desc:2}", json!("007"), "92"),
        ("{v|sortable}", json!(19.99), "150119990000000000000000000000000000000000"),
        ("{v|sortable}", json!(0), "100000000000000000000000000000000000000000"),
        ("{v|sortable}", json!(-0.5), "050049999999999999999999999999999999999999"),
        ("{v.a[1].b}", json!({ "a": [0, { "b": 7 }] }), "7"),
    ];
    for (template, value, wanted) in cases {
        assert_eq!(key(template, value.clone()), wanted, "{template} of {value}");
    }
}

#[test]
fn bad_input_never_gives_a_guessed_key() {
    let cases = [
        ("{v|date:%Y}", json!(100_000_000_000_u64)),
        ("{v|date_ms:%Y}", json!(1_767_225_600_123_456_u64)),
        ("{v|date_ms:%Y}", json!(1_767_225_600)),
        ("{v|date:%F}", json!(20_260_101)),
        ("{v|date:%F}", json!(-1)),
        ("{v|date:%s}", json!("1969-12-31")),
        ("{v|date:%s}", json!("2300-01-01")),
        ("{v|date:%Y}", json!("2026010112")),
        ("{v|date:%Y}", json!("01/02/2026")),
        ("{v|date:%Y}", json!("2026-02-30")),
        ("{v|date:%H}", json!("2026-01-01T12:00[Asia/Tokyo]")),
        ("{v|date:%Y}", json!(true)),
        ("{v|desc:2}", json!(100)),
        ("{v|desc:2}", json!(-1)),
        ("{v|desc:3}", json!(1.5)),
        ("{v|desc:3}", json!("")),
        ("{v|sortable}", json!("cheap")),
        ("{v|trim}", json!(" ")),
        ("{v|default:x}", json!(["a"])),
        ("{id}#{v}", json!("x".repeat(1_023))),
    ];
    for (template, value) in cases {
        assert_eq!(key(template, value.clone()), "illegal_key (v)", "{template} of {value}");
    }
    for value in [json!("text"), json!({ "a": null }), json!([1]), Value::Null] {
        assert_eq!(key("{v.a}", value), "missing_input (v.a)");
    }
}

#[test]
fn a_capture_is_an_epoch_only_if_it_is_long_enough() {
    let key = |filter: &str, id: &str| {
        plan(
            &indexed(&format!("keys = {{ G = '{{id|{filter}:%F}}' }}")),
            json!({ "T": "Order", "PK": format!("O#{id}") }),
        )
    };
    assert_eq!(
        [key("date", "20260101"), key("date", "1767225600"), key("date_ms", "1767225600000")],
        ["G=2026-01-01"; 3]
    );
    assert_eq!([key("date", "20260230"), key("date", "202601"), key("date_ms", "1767225600")], ["illegal_key (id)"; 3]);
}

#[test]
fn sortable_text_sorts_as_the_numbers_do() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut number = || {
        let digits: String = (0..rng.usize(1..=38)).map(|_| *rng.choice(&['0', '1', '9']).unwrap()).collect();
        let exponent = if rng.bool() { rng.i32(-2..2) } else { rng.i32(-130..=125) };
        crate::item::Decimal::parse(&format!("{}0.{digits}e{exponent}", rng.choice(["", "-"]).unwrap()))
    };
    let mut numbers: Vec<_> = (0..5_000).filter_map(|_| number()).collect();
    numbers.sort();
    assert!(numbers.len() > 4_000);
    for pair in numbers.windows(2) {
        assert_eq!(pair[0].sortable().cmp(&pair[1].sortable()), pair[0].cmp(&pair[1]), "{pair:?}");
    }
}

#[test]
fn a_name_is_an_attribute_first_and_a_path_second() {
    let rules = indexed("when = { 'a.on' = true }\nkeys = { G = '{a.b}', H = { from = 'l[0]', type = 'N' } }");
    let nested = json!({ "T": "Order", "a": { "on": true, "b": "in" }, "l": [4] });
    assert_eq!(plan(&rules, nested.clone()), "G=in H=4");
    let mut both = nested;
    both["a.b"] = json!("top");
    assert_eq!(plan(&rules, both), "G=top H=4");
    let set = r#"{"PK":{"S":"O#1"},"T":{"S":"Order"},"a.on":{"BOOL":true},"a.b":{"S":"x"},"l":{"NS":["4"]}}"#;
    assert_eq!(plan_of(&rules, set), "missing_input (l[0])");
}

#[test]
fn contains_and_string_ranges() {
    let holds = |test: &str, value: &str| {
        let item = format!(r#"{{"PK":{{"S":"O#1"}},"T":{{"S":"Order"}},"v":{value}}}"#);
        plan_of(&indexed(&format!("when = {{ v = {test} }}\nkeys = {{ G = 'x' }}")), &item) == "G=x"
    };
    assert!(holds("{ contains = 'a' }", r#"{"SS":["b","a"]}"#) && holds("{ contains = 2 }", r#"{"NS":["2.0"]}"#));
    assert!(holds("{ contains = true }", r#"{"L":[{"S":"a"},{"BOOL":true}]}"#));
    assert!(!holds("{ contains = 'a' }", r#"{"S":"a"}"#) && !holds("{ contains = 2 }", r#"{"SS":["2"]}"#));
    assert!(holds("{ ge = '2026', lt = '2027' }", r#"{"S":"2026-05"}"#) && !holds("{ lt = 'b' }", r#"{"S":"b"}"#));
    // By UTF-16 units, the emoji would come first.
    assert!(holds("{ gt = '\u{ff5e}' }", r#"{"S":"😀"}"#) && !holds("{ ge = '1' }", r#"{"N":"2"}"#));
}

const CASES: &str = "cases = [
    { when = { status = 'open' }, keys = { G = 'OPEN', H = '{opened}' } },
    { when = { status = { one_of = ['open', 'closed'] } }, keys = { H = '{closed}', G = 'DONE' } },
]";

#[test]
fn the_first_case_that_holds_decides() {
    let ticket =
        |status: &str| json!({ "T": "Order", "status": status, "opened": "1", "closed": "2", "G": "OPEN", "H": "0" });
    let plans = ["open", "closed", "draft"].map(|status| plan(&indexed(CASES), ticket(status)));
    assert_eq!(plans, ["H=1", "G=DONE H=2", "-G -H"]);
}

#[test]
fn on_bad_input_removes_or_keeps_all_of_a_rules_keys() {
    let ticket = |status: &str| json!({ "status": status, "G": "OPEN", "H": "0" });
    assert_eq!(plan(&indexed(CASES), ticket("closed")), "T=Order -G -H missing_input (closed)");
    let keeping = indexed(&format!("on_bad_input = 'keep'\n{CASES}"));
    assert_eq!(plan(&keeping, ticket("closed")), "T=Order missing_input (closed)");
    assert_eq!(plan(&keeping, ticket("draft")), "T=Order -G -H");
}

#[test]
fn entries_and_exits_count_indexes_and_not_moves() {
    let rules = indexed(CASES);
    let counts = |attributes| {
        let item = order(attributes);
        let repair = decide(&rules, &Item::parse(&item).unwrap()).repair;
        (repair.stamps, repair.entries, repair.exits)
    };
    assert_eq!(counts(json!({ "status": "open", "opened": "1", "G": "OPEN" })), (true, 1, 0));
    assert_eq!(counts(json!({ "T": "Order", "status": "open", "opened": "1", "G": "OPEN", "H": "0" })), (false, 0, 0));
    assert_eq!(counts(json!({ "T": "Order", "H": null })), (false, 0, 1));
    assert_eq!(counts(json!({ "T": "Order" })), (false, 0, 0));
}

#[test]
fn a_template_can_build_a_number() {
    let rules = indexed("keys = { G = { template = '{v|pad:5}', type = 'N' }, H = { template = '{w}', type = 'N' } }");
    assert_eq!(plan(&rules, json!({ "T": "Order", "v": 7, "w": "1.50", "G": "7" })), "G=7 H=1.5");
    assert_eq!(plan(&rules, json!({ "T": "Order", "v": 7, "w": "1.50", "G": 7, "H": 1.5 })), "");
    assert_eq!(plan(&rules, json!({ "T": "Order", "v": 7, "w": "many" })), "illegal_key (w)");
}

#[test]
fn only_a_sole_partition_key_may_pass_1024_bytes() {
    let fits = |setting: &str, [first, second]: [usize; 2]| {
        let rules = indexed(&format!("{setting}\nkeys = {{ G = '{{a}}', H = {{ from = 'b', type = 'S' }} }}"));
        !plan(&rules, json!({ "a": "x".repeat(first), "b": "x".repeat(second) })).contains("illegal_key")
    };
    assert!(fits("", [1_024, 1_024]) && fits("partition_keys = 1", [2_048, 1]));
    assert!(!fits("", [1_025, 1]) && !fits("partition_keys = 2", [1_025, 1]));
    assert!(!fits("partition_keys = 1", [2_049, 1]) && !fits("partition_keys = 1", [1, 1_025]));
}

#[test]
fn the_first_discriminator_that_is_present_decides() {
    let rules = parse(&format!(
        "{TABLE}discriminator = ['cls', 'T']\n{ORDER}rewrite_aliases = true\nalso_stamp = {{ cls = 'order' }}\n[types.User]"
    ));
    assert_eq!(plan(&rules, json!({})), "T=Order cls=order");
    assert_eq!(plan(&rules, json!({ "cls": "order", "T": "Order" })), "alias");
    assert_eq!(plan(&rules, json!({ "cls": "Order", "T": "order" })), "T=Order");
    assert_eq!(plan(&rules, json!({ "cls": "User" })), "T=User");
    assert_eq!(plan(&rules, json!({ "cls": "User", "T": "Order" })), "conflicting_types");
    assert_eq!(plan(&rules, json!({ "cls": "" })), "invalid_type");
}

#[test]
fn also_stamp_fills_in_captures() {
    let rules = parse(&format!("{TABLE}{ORDER}also_stamp = {{ v = 'v{{id|pad:2}}', w = 'w' }}"));
    assert_eq!(plan(&rules, json!({})), "T=Order v=v01 w=w");
    let with_default = parse(&format!("{TABLE}{ORDER}also_stamp = {{ w = '{{id|default:1}}' }}"));
    assert_eq!(plan(&with_default, json!({ "PK": "X", "T": "Order" })), "key_mismatch missing_input (id)");
    assert_eq!(plan(&rules, json!({ "v": "mine", "w": 1 })), "T=Order");
    assert_eq!(plan(&rules, json!({ "PK": "X", "T": "Order", "id": 1, "w": 1 })), "key_mismatch missing_input (id)");
}

#[test]
fn where_stamp_when_fails_nothing_is_written() {
    let index = "[[indexes]]\nname = 'I'\ntypes = ['Order']\nkeys = { G = '{id}' }";
    let rules = parse(&format!("{TABLE}{ORDER}stamp_when = {{ _ct = {{ exists = true }} }}\n{index}"));
    assert_eq!(plan(&rules, json!({ "G": "stale" })), "stamp_withheld");
    assert_eq!(plan(&rules, json!({ "G": "stale", "_ct": 1 })), "T=Order G=1");
}

#[test]
fn each_way_to_a_type_and_to_none() {
    let depth = "[depth]\nkey_fields = ['a', 'b']\nwhen = { SK = 's' }";
    let rules = parse(&format!(
        "{TABLE}discriminator = 'kind'\nignore = {{ lock = true }}\n{ORDER}[types.Two]\nmatch = {{ SK = '2' }}\n{depth}"
    ));
    let cases = [
        (json!({ "lock": true }), "ignored", None, 5),
        (json!({}), "T=Order", Some(By::Match), 0),
        (json!({ "SK": "2" }), "ambiguous", None, 5),
        (json!({ "PK": "X", "b": 1 }), "unknown", None, 5),
        (json!({ "PK": "X", "a": 1, "b": 1 }), "T=2", Some(By::Depth), 3),
        (json!({ "PK": "X", "SK": "t", "a": 1 }), "unknown", None, 5),
        (json!({ "kind": true }), "T=true undeclared", Some(By::Discriminator), 4),
        (json!({ "kind": "Order", "T": "Two" }), "stale_type", Some(By::Discriminator), 0),
        (json!({ "kind": "Order", "T": "order" }), "", Some(By::Discriminator), 0),
    ];
    for (attributes, wanted, by, slot) in cases {
        let item = order(attributes);
        let class = classify(&rules, &Item::parse(&item).unwrap());
        assert_eq!((&*plan_of(&rules, &item), class.by, class.slot(&rules)), (wanted, by, slot), "{item}");
    }
}

#[test]
fn keys_that_need_a_capture_are_left_alone_under_a_key_mismatch() {
    let stray = json!({ "PK": "X", "T": "Order", "id": "9", "G": "old" });
    assert_eq!(plan(&indexed("keys = { G = '{id}' }"), stray.clone()), "key_mismatch");
    assert_eq!(plan(&indexed("keys = { G = '{SK}' }"), stray), "G=s key_mismatch");
}

#[test]
fn shards_are_pinned() {
    let rules = indexed("shards = 10000\nkeys = { G = '{$type}#{$shard}' }");
    // From zlib's CRC-32 of the key, which is another implementation.
    assert_eq!(plan(&rules, json!({})), "T=Order G=Order#7396");
}

#[test]
fn a_repair_that_would_break_a_signature_or_pass_400_kb_is_left_out() {
    let rules = indexed("keys = { G = 'key' }");
    let blocked_by = |attributes| decide(&rules, &Item::parse(&order(attributes)).unwrap()).blocked_by();
    assert_eq!(blocked_by(json!({ "aws_dbe_head": "x" })), Some(Finding::Signed));
    assert_eq!(blocked_by(json!({ "aws_dbe_head": "x", "T": "Order", "G": "key" })), None);
    // The names and values of PK, SK, T, G and `fill` take 22 bytes.
    let filled = |bytes: usize| json!({ "G": "k", "fill": "x".repeat(bytes - 22) });
    assert_eq!([0, 1].map(|over| blocked_by(filled(MAX_ITEM_BYTES + over))), [None, Some(Finding::TooLarge)]);
}

#[test]
fn the_guard_fails_on_what_was_read_or_will_be_written_and_on_nothing_else() {
    let rules = indexed("when = { status = 'open' }\nkeys = { G = '{buyer.id}' }");
    let seen = json!({ "status": "open", "buyer": { "id": 1, "name": "Ann" }, "note": "a" });
    let json = order(seen.clone());
    let item = Item::parse(&json).unwrap();
    let decision = decide(&rules, &item);
    let write = GuardedWrite::new(&rules, &item, &decision).unwrap();
    let holds_with = |name: &str, value: Value| {
        let mut raced = seen.clone();
        raced[name] = value;
        write.holds_on(&Item::parse(&order(raced)).unwrap())
    };
    assert!(holds_with("note", json!("b")) && holds_with("buyer", json!({ "id": 1.0, "name": "Bo" })));
    let races = [
        ("status", json!("closed")),
        ("buyer", json!({ "id": 2 })),
        ("buyer", json!("gone")),
        ("buyer.id", json!(1)),
        ("T", json!("User")),
        ("G", Value::Null),
        ("aws_dbe_head", json!("x")),
    ];
    for (name, value) in races {
        assert!(!holds_with(name, value), "{name}");
    }
}

#[test]
fn the_guard_covers_other_types_matches_only_while_the_item_has_no_stored_type() {
    let rules = parse(&format!("{TABLE}{ORDER}[types.Gift]\nmatch = {{ wrapped = true }}"));
    let is_guarded =
        |attributes| decide(&rules, &Item::parse(&order(attributes)).unwrap()).depends_on(&rules).contains(&"wrapped");
    assert_eq!([is_guarded(json!({})), is_guarded(json!({ "T": "Order" }))], [true, false]);
}

#[test]
fn a_repair_applies_to_its_own_attributes_only() {
    let rules = indexed("when = { open = true }\nkeys = { G = 'a' }");
    let json = order(json!({ "G": "a", "T": null }));
    let item = Item::parse(&json).unwrap();
    let repair = decide(&rules, &item).repair;
    assert_eq!(["T", "G", "PK"].map(|name| repair.touches(name)), [true, true, false]);
    assert_eq!(repair.applied_to(&item), r#"{"PK":{"S":"O#1"},"SK":{"S":"s"},"T":{"S":"Order"}}"#);
}

#[test]
fn a_large_stamp_can_be_what_makes_an_item_too_large() {
    let rules = parse(&format!("{TABLE}{ORDER}also_stamp = {{ v = '{}' }}", "x".repeat(1_000)));
    assert_eq!(plan(&rules, json!({ "fill": "x".repeat(MAX_ITEM_BYTES - 500) })), "too_large");
}

#[test]
fn only_findings_that_the_rules_did_not_ask_for_are_problems() {
    assert_eq!([Finding::Ignored, Finding::Alias, Finding::Unknown].map(Finding::is_problem), [false, false, true]);
    assert_eq!((Finding::Unknown.meaning(), By::Match.name()), ("no type matches", "match"));
}

#[test]
fn a_name_that_dynamodb_could_not_follow_is_no_path() {
    let with_steps = |count: usize| format!("a{}", ".b".repeat(count));
    for name in ["a.b", "a[999999]", &with_steps(31)] {
        assert!(Path::nested(name).is_some(), "{name}");
    }
    for name in ["a", ".a", "a.", "a..b", "[0]", "a[", "a[+1]", "a[-1]", "a[0]b", "a[1000000]", &with_steps(32)] {
        assert_eq!(Path::nested(name), None, "{name}");
    }
}

#[test]
fn a_case_that_keeps_neither_sets_keys_nor_removes_them() {
    let rules = indexed(
        "cases = [{ when = { s = 'in' }, keys = { G = 'x' } }, { when = { s = { not = 'out' } }, keep = true }]",
    );
    let planned = |status: &str, key: Value| plan(&rules, json!({ "T": "Order", "s": status, "G": key }));
    assert_eq!([planned("in", json!("old")), planned("out", json!("old"))], ["G=x", "-G"]);
    assert_eq!([planned("new", json!("old")), planned("new", Value::Null)], ["", ""]);
    let [only] = &rules.warnings()[..] else { panic!("a case that keeps is no cause for a warning") };
    assert!(only.message.contains("one partition"));
    for cases in
        ["{ keep = true }, { keys = { G = 'x' } }", "{ keys = { G = 'x' } }, { keep = true, keys = { G = 'x' } }"]
    {
        let source = format!("{TABLE}{ORDER}[[indexes]]\nname = 'I'\ntypes = ['Order']\ncases = [{cases}]");
        assert!(Rules::parse(&source, "rules").is_err(), "{cases}");
    }
}

#[test]
fn an_item_that_leaves_one_index_keeps_the_key_that_it_shares_with_another() {
    let rules = indexed(
        "when = { open = true }\nkeys = { A = 'a', At = '{at}' }\n\
         [[indexes]]\nname = 'J'\ntypes = ['Order']\nwhen = { paid = true }\nkeys = { B = 'b', At = '{at}' }",
    );
    let in_both =
        |open, paid| json!({ "T": "Order", "open": open, "paid": paid, "at": "1", "A": "a", "B": "b", "At": "1" });
    let plans = [(true, true), (false, true), (true, false), (false, false)].map(|(a, b)| plan(&rules, in_both(a, b)));
    assert_eq!(plans, ["", "-A", "-B", "-A -At -B"]);
}

#[test]
fn a_stamp_takes_only_captures_in_braces_unless_it_is_verbatim() {
    let load = |stamp: &str| Rules::parse(&format!("{TABLE}{ORDER}also_stamp = {{ v = {stamp} }}"), "");
    for misspelt in ["'{di}'", "'v{ id }'", "'{id|uper}'", "'{$type}'", "'{{id}}'"] {
        assert!(load(misspelt).is_err(), "{misspelt}");
    }
    for (stamp, wanted) in [("{ text = '{di}' }", "v={di}"), (r#"'{"a":1}'"#, r#"v={"a":1}"#), ("'{id}'", "v=1")] {
        assert_eq!(plan(&load(stamp).unwrap(), json!({ "T": "Order" })), wanted);
    }
}
