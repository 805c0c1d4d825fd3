//! No value of a writer is replaced or removed before the bucket has it.

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Function, Reply, Sandbox, doc};

use crate::{start, table_behind};

fn with_own_keys(number: usize, status: &str) -> Value {
    doc(number, json!({ "status": status, "updatedAt": "monday", "GSI1PK": format!("own-{number}"), "GSI1SK": "own" }))
}

#[test]
fn one_object_holds_a_batchs_values_and_undo_reads_it() {
    let (table, aws) = table_behind(|_| None);
    let written = Vec::from_iter((0..6).map(|number| with_own_keys(number, ["open", "closed"][number % 2])));
    table.put_all(written.clone());
    let (function, sandbox) = start(DOCS, &aws);
    assert_eq!(function.process(&table.records()), None);
    let keys = [0, 1].map(|number| table.get(&written[number])["GSI1PK"].clone());
    assert_eq!(keys, [json!({ "S": "WS#acme" }), Value::Null]);

    let [copy] = &aws.stored()[..] else { panic!("one object a batch") };
    assert!(copy.path.starts_with("/aside/journal/processor/docs/"), "{}", copy.path);
    assert!(!function.process.log().contains("own-"));
    sandbox.write("copies/journal-1.jsonl", &copy.body);
    sandbox.typestamp("undo --table docs --journal copies --ignore-deployed").exits(0);
    assert_eq!(table.items(), written);
}

#[test]
fn a_key_that_the_rules_built_needs_no_copy_even_after_two_quick_changes() {
    let (table, aws) = table_behind(|_| None);
    let item = doc(
        1,
        json!({ "status": "open", "updatedAt": "1", "EntityType": "Document", "GSI1PK": "WS#acme", "GSI1SK": "1" }),
    );
    table.put_all([item.clone()]);
    ["2", "3"].into_iter().for_each(|day| table.patch(&item, "updatedAt", json!(day)));
    let (function, _sandbox) = start(DOCS, &aws);
    assert_eq!(function.process(&table.records()), None);
    assert_eq!((&table.get(&item)["GSI1SK"], aws.stored().len()), (&json!({ "S": "3" }), 0));
}

#[test]
fn the_value_stays_without_a_bucket_and_when_the_bucket_refuses() {
    for bucket in ["", "aside"] {
        let denied = || Reply { status: 403, ..Reply::ok("<Error><Code>AccessDenied</Code></Error>") };
        let (table, aws) = table_behind(move |request| (request.operation == "PUT").then(denied));
        let mut item = with_own_keys(1, "open");
        table.put_all([item.clone()]);
        let sandbox = Sandbox::new(DOCS).at(&aws.url).with("TYPESTAMP_BUCKET", bucket);
        let function = Function::start(&sandbox, "processor");
        assert_eq!(function.process(&table.records()), None);
        item["EntityType"] = json!({ "S": "Document" });
        assert_eq!((table.items(), function.metric("WritesWithheld")), (vec![item], 1), "{bucket}");
    }
}

#[test]
fn a_value_that_a_writer_set_after_the_record_waits_for_its_own_copy() {
    let (table, aws) = table_behind(|_| None);
    let item = with_own_keys(1, "open");
    table.put_all([item.clone()]);
    let first = table.records();
    table.patch(&item, "GSI1PK", json!("newer"));
    let (function, _sandbox) = start(DOCS, &aws);
    function.process(&first);
    assert_eq!(table.get(&item)["GSI1PK"], json!({ "S": "newer" }));
    function.process(&table.records()[1..]);
    assert_eq!(table.get(&item)["GSI1PK"], json!({ "S": "WS#acme" }));
    assert!(aws.stored()[1].body.contains("newer"));
}

#[test]
fn a_value_that_a_writer_sets_needs_a_copy_even_if_the_rules_once_built_the_like() {
    let (table, aws) = table_behind(|_| None);
    let indexed =
        json!({ "status": "open", "updatedAt": "1", "EntityType": "Document", "GSI1PK": "WS#acme", "GSI1SK": "1" });
    let item = doc(1, indexed);
    table.put_all([item.clone()]);
    table.patch(&item, "updatedAt", json!("2"));
    let (function, _sandbox) = start(DOCS, &aws);
    function.process(&table.records());
    table.patch(&item, "GSI1SK", json!("1"));
    function.process(&table.records()[2..]);
    assert_eq!((&table.get(&item)["GSI1SK"], aws.stored().len()), (&json!({ "S": "2" }), 1));
}
