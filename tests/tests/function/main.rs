//! The processor's real process, against emulators and stubs.

mod copies;
mod events;
mod example_keys;
mod faults;
mod global_tables;
mod library;
mod limits;
mod metrics;
mod ministack;
mod outages;
mod regions;
mod repairs;
mod safety;
mod start;
mod streams;
mod views;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Function, Reply, Request, Sandbox, Stub, Table, doc, record};

/// The rules with one route, `main`, which has these settings.
fn routed(settings: &str) -> String {
    format!("{DOCS}\n[[routes]]\nname = 'main'\n{settings}\n")
}

const FIFO: &str = "to = { sqs = 'http://127.0.0.1/1/main.fifo' }";

fn start(rules: &str, services: &Stub) -> (Function, Sandbox) {
    let sandbox = Sandbox::new(rules).at(&services.url).with("TYPESTAMP_BUCKET", "aside");
    (Function::start(&sandbox, "processor"), sandbox)
}

/// An insert of a document that needs no repair.
fn insert(number: usize, mut more: Value) -> Value {
    more["EntityType"] = json!("Document");
    record(number, doc(number, more), Value::Null)
}

fn inserts(count: usize) -> Vec<Value> {
    (0..count).map(|number| insert(number, json!({}))).collect()
}

fn entries(request: &Request) -> Vec<Value> {
    request.json()["Entries"].as_array().cloned().unwrap_or_default()
}

/// Answers as a table, a queue and a bucket that take everything.
fn accept(request: &Request) -> Reply {
    if request.operation == "PUT" {
        return Reply::ok("");
    } else if request.operation == "DescribeTable" {
        return Reply::ok(json!({ "Table": {} }));
    }
    Reply::ok(
        json!({ "Successful": entries(request).iter().map(|entry| json!({ "Id": entry["Id"] })).collect::<Value>() }),
    )
}

/// Every event that a queue was offered.
fn sent(services: &Stub) -> Vec<Value> {
    let entries = services.requests("SendMessageBatch").iter().flat_map(entries).collect::<Vec<_>>();
    entries.iter().map(|entry| serde_json::from_str(entry["MessageBody"].as_str().unwrap()).unwrap()).collect()
}

/// A real table with the index `GSI1`, behind a stub that also plays the queue and the bucket. `special` may answer first.
fn table_behind(special: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static) -> (Table, Stub) {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    let engine = table.aws.clone();
    let is_of_the_table = |request: &Request| !["PUT", "SendMessageBatch"].contains(&request.operation.as_str());
    let usual =
        move |request: &Request| if is_of_the_table(request) { engine.forward(request) } else { accept(request) };
    (table, Stub::start(move |request| special(request).unwrap_or_else(|| usual(request))))
}
