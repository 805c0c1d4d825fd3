//! The `typestamp` command, run as users run it.

mod audit;
mod backfill;
mod containers;
mod cookbook;
mod decisions;
mod deployed;
mod files;
mod gates;
mod index_audit;
mod infer;
mod infer_evidence;
mod infer_indexes;
mod infer_safety;
mod journal;
mod keys;
mod leaks;
mod list;
mod local;
mod one_item;
mod plan;
mod restamp;
mod routes;
mod seed;
mod sources;
mod split;
mod synth;
mod tools;
mod tutorial;
mod types;
mod undo;
mod undo_partly;
mod undo_stream;

use std::io::Write as _;

use serde_json::{Value, json};
use typestamp_tests::Sandbox;

fn lines(items: impl IntoIterator<Item = Value>) -> String {
    items.into_iter().map(|item| item.to_string() + "\n").collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Lays out an export as DynamoDB does, under `export/`, with an empty last file.
fn export(sandbox: &Sandbox, items: &[Value]) {
    let files: Vec<&[Value]> = items.chunks(items.len().div_ceil(3)).chain([&[][..]]).collect();
    let listed = files.iter().enumerate().map(|(number, items)| {
        let key = format!("AWSDynamoDB/01-ab/data/{number}.json.gz");
        sandbox.write(&format!("export/{key}"), gzip(&lines(items.iter().map(|item| json!({ "Item": item })))));
        json!({ "itemCount": items.len(), "dataFileS3Key": format!("prefix/{key}") })
    });
    sandbox.write("export/AWSDynamoDB/01-ab/manifest-files.json", lines(listed));
    sandbox.write(
        "export/AWSDynamoDB/01-ab/manifest-summary.json",
        json!({ "itemCount": items.len(), "outputFormat": "DYNAMODB_JSON" }).to_string(),
    );
}

fn explain(sandbox: &Sandbox, items: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let items = Vec::from_iter(items);
    sandbox.write("explained.jsonl", lines(items.clone()));
    let explained = sandbox.typestamp("explain explained.jsonl --json").exits(0).json_lines();
    assert_eq!(explained.len(), items.len(), "explain prints a line per item");
    explained
}

/// A sandbox whose rules are the draft for these items, which must pass `check`. And the draft.
fn drafted(items: impl IntoIterator<Item = Value>, flags: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new("");
    sandbox.write("items", lines(items));
    let draft = sandbox.typestamp(format!("infer items {flags}").trim()).exits(0).stdout;
    sandbox.write("typestamp.toml", &draft);
    sandbox.typestamp("check").exits(0);
    (sandbox, draft)
}

/// Plain JSON with the members of both.
fn with(mut item: Value, more: Value) -> Value {
    item.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    item
}
