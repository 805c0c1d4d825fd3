use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Sandbox, doc, typed};

use crate::{explain, export, lines};

fn open(number: usize, mut more: Value) -> Value {
    (more["status"], more["updatedAt"]) = (json!("open"), json!("mon"));
    doc(number, more)
}

fn comment(more: Value) -> Value {
    let mut item = doc(1, more);
    item["SK"] = json!({ "S": "DOC#1#CMT#1" });
    item
}

fn with_items(rules: &str, items: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new(rules);
    sandbox.write("items.jsonl", lines(items));
    sandbox
}

#[test]
fn it_tells_new_values_from_destroyed_ones_and_puts_the_destroyed_first() {
    let harmless = [open(1, json!({})), open(2, json!({ "GSI1PK": null }))];
    let plan = with_items(DOCS, harmless.clone()).typestamp("plan items.jsonl --json").exits(0).json();
    assert_eq!(plan["set"], json!({ "EntityType": 2, "GSI1PK": 2, "GSI1SK": 2 }));

    let harmful = [
        open(3, json!({ "GSI1SK": "theirs" })),
        doc(4, json!({ "GSI1PK": "stale" })),
        comment(json!({ "EntityType": "Doc" })),
        doc(5, json!({ "EntityType": "Page" })),
    ];
    for item in &harmful[..3] {
        with_items(DOCS, [item.clone()]).typestamp("plan items.jsonl").exits(1);
    }
    let sandbox = with_items(DOCS, harmless.into_iter().chain(harmful));
    let plan = sandbox.typestamp("plan items.jsonl --json").exits(1).json();
    let found = ["items", "replaced", "removed", "orphaned", "mistyped", "routes"].map(|name| plan[name].clone());
    assert_eq!(found, [json!(6), json!({ "GSI1SK": 1 }), json!({ "GSI1PK": 1 }), json!({}), json!(1), json!({})]);
    assert_eq!(
        plan["cost"]["write_units"],
        sandbox.typestamp("audit items.jsonl --json").json()["cost"]["table_write_units"].as_u64().unwrap() + 3
    );
    let text = sandbox.typestamp("plan items.jsonl").says("theirs").says("Page").stdout;
    let order = ["Replaced", "Removed", "Mistyped", "Set where", "key shapes", "Cost"]
        .map(|title| text.find(title).expect(title));
    assert!(order.is_sorted(), "{text}");
}

#[test]
fn old_rules_show_orphans_and_the_routes_that_gain_and_lose() {
    let route =
        |name: &str, settings: &str| format!("[[routes]]\nname = '{name}'\nto = {{ lambda = 'f' }}\n{settings}\n");
    let stamped = json!({ "EntityType": "Document", "GSI1PK": "WS#acme", "GSI1SK": "mon" });
    let items = [open(1, stamped), doc(2, json!({ "EntityType": "Document" })), comment(json!({ "GSI1PK": "own" }))];
    let without_index = DOCS.split("[[indexes]]").next().unwrap();
    let sandbox = with_items(
        &[without_index, &route("both", "when = { status = { exists = false } }"), &route("new", "")].concat(),
        items,
    );
    sandbox.write(
        "old.toml",
        [DOCS, &route("both", "types = ['Document']"), &route("gone", "types = ['Comment']")].concat(),
    );
    let plan = sandbox.typestamp("plan items.jsonl --from old.toml --json").exits(1).json();
    assert_eq!(plan["orphaned"], json!({ "GSI1PK": 1, "GSI1SK": 1 }));
    let change = |gains, loses| json!({ "gains": gains, "loses": loses });
    assert_eq!(plan["routes"], json!({ "both": change(1, 1), "gone": change(0, 1), "new": change(3, 0) }));
    sandbox.typestamp("plan items.jsonl").exits(0).says("Give --from");

    sandbox.write("typestamp.toml", format!("{DOCS}retire = true"));
    let plan = sandbox.typestamp("plan items.jsonl --from old.toml --json").exits(1).json();
    assert_eq!([&plan["orphaned"], &plan["removed"]], [&json!({}), &json!({ "GSI1PK": 1, "GSI1SK": 1 })]);
}

#[test]
fn key_shapes_expose_a_greedy_match() {
    let rules =
        "[table]\npartition_key = 'PK'\nsort_key = 'SK'\ntype_field = 'T'\n[types.User]\nmatch = { PK = 'USER#{id}' }";
    let item = |number: usize| {
        typed(
            json!({ "PK": format!("USER#{number}"), "SK": if number < 3 { "PROFILE".into() } else { format!("TOKEN#t{number}") } }),
        )
    };
    let sandbox = with_items(rules, (0..10).map(item));
    let shapes = json!([{ "shape": "USER#* / TOKEN#*", "items": 7, "to_stamp": 7 }, { "shape": "USER#* / PROFILE", "items": 3, "to_stamp": 3 }]);
    assert_eq!(sandbox.typestamp("plan items.jsonl --json").exits(0).json()["types"]["User"]["shapes"], shapes);
    sandbox.typestamp("plan items.jsonl").says("too wide a match");
}

#[test]
fn a_sample_is_scaled_to_the_table_and_says_so() {
    let sandbox = Sandbox::new(DOCS);
    export(&sandbox, &Vec::from_iter((0..900).map(|number| doc(number, json!({ "GSI1PK": "stale" })))));
    let plan = sandbox.typestamp("plan export --sample 90 --json").exits(1).json();
    assert_eq!([&plan["items"], &plan["estimate"]["items"], &plan["estimate"]["removed"]["GSI1PK"]], [90, 900, 900]);
    sandbox
        .typestamp("plan export --sample 90")
        .says("a sample of 90 items. Counts are estimates for all 900")
        .says("≈ 900 ± ");
    assert_eq!(sandbox.typestamp("plan export --json").json()["estimate"], Value::Null);
}

#[test]
fn the_definition_of_a_missing_index_is_one_that_the_table_takes() {
    let table = Aws::embedded().table(&[]);
    table.put_all([open(1, json!({}))]);
    let (sandbox, before) = (Sandbox::new(DOCS).at(&table.aws.url), table.items());
    let missing = sandbox.typestamp("plan --table docs --json").exits(0).json()["missing_indexes"].take();
    sandbox.typestamp("plan --table docs").says("Indexes that the table lacks");
    let create = json!([{ "Create": missing["GlobalSecondaryIndexes"][0] }]);
    table.call(
        "UpdateTable",
        json!({ "AttributeDefinitions": missing["AttributeDefinitions"], "GlobalSecondaryIndexUpdates": create }),
    );
    assert_eq!(sandbox.typestamp("plan --table docs --json").json()["missing_indexes"], Value::Null);
    assert_eq!(table.items(), before);
}

#[test]
fn in_markdown_an_items_text_stays_text() {
    let sandbox = with_items(DOCS, [doc(1, json!({ "GSI1PK": "a|b `c` @all <img>\n\u{1b}[2J" }))]);
    let text = sandbox.typestamp("plan items.jsonl --markdown --show-items").exits(1).says("### Removed").stdout;
    assert!(text.contains(r"| `` a\|b `c` @all <img>\n\u{1b}[2J `` | (none) |"), "{text}");
    sandbox.typestamp("plan items.jsonl --markdown --json").exits(2);
}

#[test]
fn what_an_observed_rule_would_do_is_shown_and_is_no_verdict() {
    let stale = doc(1, json!({ "EntityType": "Document", "GSI1PK": "stale" }));
    let example = "[[examples]]\nitem = { PK = 'WS#a', SK = 'DOC#1', GSI1PK = 'x' }\ntype = 'Document'";
    let rules = format!("{DOCS}observe = true\n{example}\nremove = []\n{example}\nremove = ['GSI1PK']\nobserve = true");
    let sandbox = with_items(&rules, [stale.clone()]);
    let plan = sandbox.typestamp("plan items.jsonl --json").exits(0).json();
    assert_eq!([&plan["removed"], &plan["observed"]["removed"]], [&json!({}), &json!({ "GSI1PK": 1 })]);
    sandbox.typestamp("plan items.jsonl").says("If the observed rules were live");
    assert_eq!(sandbox.typestamp("audit items.jsonl --json").exits(0).json()["observed_repairs"], 1);
    let explained = &explain(&sandbox, [stale])[0];
    assert_eq!([&explained["remove"], &explained["observed"]["remove"]], [&json!([]), &json!(["GSI1PK"])]);
    sandbox.typestamp("check").exits(0).says("0 index rules").says("2 passing examples; 1 more only observed");
    Sandbox::new(&format!("{DOCS}observe = 'yes'")).typestamp("check").exits(1).says("true or false");
    Sandbox::new(&format!("{DOCS}observe = true\nshards = 0")).typestamp("check").exits(1).says("out of range");
}

#[test]
fn audit_lists_the_key_of_every_item_with_a_finding_or_a_repair() {
    let items =
        [doc(1, json!({ "EntityType": "Document" })), doc(2, json!({})), doc(3, json!({ "EntityType": "Page" }))];
    let sandbox = with_items(DOCS, items);
    for _ in 0..2 {
        sandbox.typestamp("audit items.jsonl --keys keys.jsonl").exits(1);
    }
    let listed: Vec<Value> =
        sandbox.read("keys.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let line = |number, entity, findings, repair| json!({ "key": doc(number, json!({})), "type": entity, "findings": findings, "repair": repair });
    assert_eq!(listed, [line(2, "Document", json!([]), true), line(3, "Page", json!(["undeclared"]), false)]);
    sandbox.typestamp("audit items.jsonl --keys items.jsonl").exits(2).notes("would overwrite");
}

#[test]
fn a_value_nested_to_the_limit_is_shown_like_any_other() {
    let deep = [&r#"{"L":["#.repeat(64), r#"{"N":"1"}"#, &"]}".repeat(64)].concat();
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items.jsonl", format!(r#"{{"PK":{{"S":"WS#acme"}},"SK":{{"S":"DOC#1"}},"GSI1PK":{deep}}}"#));
    sandbox.typestamp("plan items.jsonl").exits(1).says("Removed").says(&format!("{}1]", "[".repeat(64)));
    sandbox.typestamp("plan items.jsonl --json").exits(1).says(&deep);
}
