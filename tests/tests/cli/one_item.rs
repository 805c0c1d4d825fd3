//! `explain --key`, and `backfill` for some keys.

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Sandbox, Table, doc, typed};

fn table_of(items: impl IntoIterator<Item = Value>) -> (Table, Sandbox) {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    table.put_all(items);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    (table, sandbox)
}

#[test]
fn explain_says_why_an_item_is_in_an_index_or_not() {
    let cases = [
        (
            json!({ "status": "open", "updatedAt": "1", "GSI1PK": "WS#acme", "GSI1SK": "1" }),
            "in it; its rule wants it under WS#acme / 1",
        ),
        (json!({ "status": "closed" }), "not in it; its rule's `when` does not hold with status = closed"),
        (json!({ "status": "open" }), "not in it; it lacks `updatedAt`, which GSI1SK is built from"),
        (json!({ "status": "open", "updatedAt": "" }), "not in it; its `updatedAt` would make GSI1SK empty"),
        (
            json!({ "status": "open", "updatedAt": "1" }),
            "not in it; its rule wants it under WS#acme / 1. That awaits the repair",
        ),
        (json!({ "EntityType": "Other" }), "not in it; no rule of the index lists the type Other"),
    ];
    let (_, sandbox) = table_of(cases.iter().enumerate().map(|(number, (more, _))| doc(number, more.clone())));
    for (number, (_, why)) in cases.iter().enumerate() {
        sandbox
            .typestamp(&format!(r#"explain --table docs --key {{"SK":"DOC#{number}","PK":"WS#acme"}}"#))
            .exits(0)
            .says(&format!("GSI1: {why}"));
    }
    let line = sandbox.typestamp(&format!("explain --table docs --json --key {}", doc(4, json!({})))).exits(0).json();
    assert_eq!([&line["indexes"][0]["wanted"], &line["indexes"][0]["present"]], [true, false]);
    assert_eq!(line["unrepaired"], "no processor reads the table's stream");
    sandbox
        .typestamp(&format!("explain --table docs --key {}", doc(9, json!({}))))
        .exits(1)
        .notes("has no item WS#acme / DOC#9");
    sandbox.typestamp(r#"explain --table docs --key {"PK":"a"}"#).exits(2).notes(r#"{"PK":"…","SK":"…"}"#);
}

#[test]
fn backfill_repairs_only_the_given_keys_and_can_be_undone() {
    let (table, sandbox) = table_of((0..250).map(|number| doc(number, json!({}))));
    let stamped = || table.items().iter().filter(|item| item["EntityType"].is_object()).count();
    for (key, remedy) in
        [(r#"{"PK":1,"SK":"a"}"#, "as N, and the table has it as S"), (r#"{"PK":"","SK":"a"}"#, "is empty")]
    {
        for command in ["backfill", "explain"] {
            sandbox.typestamp(&format!("{command} --table docs --key {key}")).exits(2).notes(remedy);
        }
    }
    let one = format!("backfill --table docs --json --key {} --key {}", doc(7, json!({})), doc(999, json!({})));
    assert_eq!(sandbox.typestamp(&one).exits(0).notes("no item for 1 key").json()["repaired"], 1);
    assert_eq!((stamped(), table.get(&doc(999, json!({})))), (1, Value::Null));

    sandbox.typestamp("audit --table docs --keys keys.jsonl --recheck 0s").exits(1);
    table.put_all([typed(json!({ "PK": "WS#late", "SK": "DOC#1" }))]);
    // As an editor on Windows saves it, with one line twice.
    let listed = sandbox.read("keys.jsonl");
    sandbox.write("keys.jsonl", format!("\u{feff}{listed}\n{}", listed.lines().next().unwrap()).replace('\n', "\r\n"));
    let report = sandbox.typestamp("backfill --table docs --keys keys.jsonl --journal j --json").exits(0).json();
    assert_eq!(([&report["scanned"], &report["repaired"]], stamped()), ([&json!(249); 2], 250));
    sandbox.typestamp("undo --table docs --journal j").exits(0);
    assert_eq!(stamped(), 1);

    sandbox.write("keys.jsonl", "{\"PK\":\"a\",\"SK\":\"b\"}\nWS#acme DOC#1\n");
    sandbox.typestamp("backfill --table docs --keys keys.jsonl").exits(2).notes("line 2");
    sandbox.write("keys.jsonl", listed.replace('\n', " "));
    sandbox.typestamp("backfill --table docs --keys keys.jsonl").exits(2).notes("more text follows the key");
    sandbox.write("keys.jsonl", listed.replace('\n', "\r"));
    let dry_run = sandbox.typestamp("backfill --table docs --keys keys.jsonl --dry-run --json").exits(0).json();
    assert_eq!(dry_run["scanned"], 249);
    sandbox.write("keys.jsonl", "");
    assert_eq!(sandbox.typestamp("backfill --table docs --keys keys.jsonl --json").exits(0).json()["scanned"], 0);
}
