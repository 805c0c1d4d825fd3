//! The same for the build of commit 0a888c1, which brought the journal, `undo` and most filters.

use std::time::Duration;

use serde_json::{Value, json};
use typestamp_tests::{Aws, Function, Reply, Sandbox, Stub, Table, repository};

use crate::{assert_keeps_fields, assert_same_event, parse, queues_and_bucket};

fn frozen(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/frozen/0a888c1").join(name)).unwrap()
}

fn frozen_lines(name: &str) -> Vec<Value> {
    frozen(name).lines().map(parse).collect()
}

/// A table with these items and the frozen table's id, and a sandbox with the frozen `journal/`.
fn table_with(items: &str) -> (Table, Sandbox) {
    let table = Aws::embedded().table(&[]);
    table.put_all(frozen_lines(items));
    let (embedded, id) = (table.aws.clone(), parse(&frozen("undo/undo-state.json"))["sources"]["table_id"].take());
    let aws = Stub::start(move |request| match &*request.operation {
        "DescribeTable" => {
            let mut described = parse(&embedded.forward(request).body);
            described["Table"]["TableId"] = id.clone();
            Reply::ok(described)
        }
        _ => embedded.forward(request),
    });
    let sandbox = Sandbox::new("").at(&aws.url);
    copy_folder("journal", &sandbox);
    (table, sandbox)
}

fn copy_folder(folder: &str, to: &Sandbox) {
    for entry in std::fs::read_dir(repository().join("tests/frozen/0a888c1").join(folder)).unwrap() {
        let name = format!("{folder}/{}", entry.unwrap().file_name().display());
        to.write(&name, frozen(&name));
    }
}

/// The items before the backfill, as a table gives them back.
fn original_items() -> Vec<Value> {
    let table = Aws::embedded().table(&[]);
    table.put_all(frozen_lines("items.jsonl"));
    table.items()
}

#[test]
fn the_rules_file_gives_the_same_decisions_and_keys() {
    let sandbox = Sandbox::new(&frozen("rules.toml"));
    sandbox.write("items.jsonl", frozen("items.jsonl"));
    sandbox.typestamp("check").exits(0);
    let decisions = sandbox.typestamp("explain items.jsonl --json").exits(0).json_lines();
    let released = frozen_lines("decisions.jsonl");
    assert_eq!((decisions.len(), released.len()), (15, 15));
    decisions.iter().zip(&released).for_each(|(now, released)| assert_keeps_fields(now, released));
}

#[test]
fn the_records_give_the_same_events() {
    let aws = Stub::start(queues_and_bucket);
    let sandbox = Sandbox::new(&frozen("rules.toml")).at(&aws.url).with("TYPESTAMP_WRITES", "off");
    let sandbox = sandbox.with("QUEUE", "http://127.0.0.1/1/main").with("OTHER", "http://127.0.0.1/1/other");
    Function::start(&sandbox, "processor").invoke(frozen("records.json"), Duration::from_secs(60));
    let body = |call: &typestamp_tests::Request| parse(call.json()["Entries"][0]["MessageBody"].as_str().unwrap());
    let mut sent = Vec::from_iter(aws.requests("SendMessageBatch").iter().map(body));
    sent.sort_by_key(|event| event["id"].to_string());
    assert_eq!(sent.len(), 2);
    sent.iter().zip(frozen_lines("events.jsonl")).for_each(|(now, released)| assert_same_event(now, &released));
}

#[test]
fn the_journal_is_undone() {
    let (table, sandbox) = table_with("backfilled-items.jsonl");
    sandbox.typestamp("undo --table docs --journal journal").exits(0).says("restored 13");
    assert_eq!(table.items(), original_items());
}

#[test]
fn a_half_done_undo_goes_on_and_lists_what_it_had_skipped() {
    let (table, sandbox) = table_with("half-undone-items.jsonl");
    copy_folder("undo", &sandbox);
    let run = sandbox.typestamp("undo --table docs --journal journal --state undo --json");
    let report = run.exits(1).notes("Resuming").json();
    assert_keeps_fields(&report, &json!({ "checked": 13, "skipped": { "overwritten": 1 }, "finished": true }));
    assert_eq!(report["skipped_items"][0]["old_values"]["GSI1PK"], json!({ "S": "own" }));
    let differing = table.items().into_iter().zip(original_items()).filter(|(now, original)| now != original);
    assert_eq!(Value::from_iter(differing.map(|(now, _)| now["SK"]["S"].clone())), json!(["ORDER#2"]));
}
