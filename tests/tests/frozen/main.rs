//! Holds this build to what release 0.1.0 decided, sent and stored: see tests/frozen/README.md.
//!
//! These tests use the programs and the public items only, so no change inside gives a reason to touch them.

mod of_0a888c1;

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::{Value, json};
use typestamp_tests::{Aws, Function, Reply, Request, Sandbox, Stub, definition, repository};

fn frozen(name: &str) -> String {
    std::fs::read_to_string(repository().join("tests/frozen/0.1.0").join(name)).unwrap()
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap()
}

fn frozen_lines(name: &str) -> Vec<Value> {
    frozen(name).lines().map(parse).collect()
}

fn frozen_objects() -> BTreeMap<String, String> {
    serde_json::from_str(&frozen("objects.json")).unwrap()
}

/// A later release may add fields to this object. Those that were there keep their values.
#[track_caller]
fn assert_keeps_fields(now: &Value, released: &Value) {
    for (name, value) in released.as_object().unwrap() {
        assert_eq!(&now[name], value, "`{name}` of {released}");
    }
}

#[track_caller]
fn assert_same_event(now: &Value, released: &Value) {
    let mut envelope = released.clone();
    let data = envelope.as_object_mut().unwrap().remove("data").unwrap();
    assert_keeps_fields(now, &envelope);
    assert_keeps_fields(&now["data"], &data);
    for name in ["previous_entity", "new", "old", "changed"] {
        assert_eq!(now["data"].get(name), data.get(name), "`{name}` of {released}");
    }
}

#[test]
fn the_rules_file_gives_the_same_decisions() {
    let sandbox = Sandbox::new(&frozen("rules.toml"));
    sandbox.write("items.jsonl", frozen("items.jsonl"));
    sandbox.typestamp("check").exits(0);
    let decisions = sandbox.typestamp("explain items.jsonl --json").exits(0).json_lines();
    let released = frozen_lines("decisions.jsonl");
    assert_eq!((decisions.len(), released.len()), (31, 31));
    decisions.iter().zip(&released).for_each(|(now, released)| assert_keeps_fields(now, released));
}

fn queues_and_bucket(request: &Request) -> Reply {
    match &*request.operation {
        "SendMessageBatch" if request.body.contains("parked.fifo") => Reply::error(400, "QueueDoesNotExist", "gone"),
        "SendMessageBatch" => {
            let entries = request.json()["Entries"].as_array().unwrap().clone();
            Reply::ok(
                json!({ "Successful": Value::from_iter(entries.iter().map(|entry| json!({ "Id": entry["Id"] }))) }),
            )
        }
        "PUT" => Reply::ok(""),
        _ => Reply::ok(json!({ "Table": {} })),
    }
}

#[test]
fn the_records_give_the_same_events_fifo_ids_and_quarantine_object() {
    let aws = Stub::start(|request| match &*request.operation {
        "UpdateItem" => Reply::ok("{}"),
        _ => queues_and_bucket(request),
    });
    let sandbox = Sandbox::new(&frozen("rules.toml")).at(&aws.url);
    let sandbox = sandbox.with("TYPESTAMP_BUCKET", "aside").with("QUEUES", "http://127.0.0.1/1");
    let answer = Function::start(&sandbox, "processor").invoke(frozen("records.json"), Duration::from_secs(60));
    assert_eq!(answer, json!({ "batchItemFailures": [] }));
    assert_eq!(aws.requests("UpdateItem").len(), 3);

    let mut sent = Vec::new();
    for call in aws.requests("SendMessageBatch").iter().map(Request::json) {
        let queue = call["QueueUrl"].as_str().unwrap().rsplit('/').next().unwrap();
        for mut entry in call["Entries"].as_array().unwrap().clone() {
            entry["queue"] = json!(queue);
            sent.push(entry);
        }
    }
    sent.retain(|entry| entry["queue"] != "parked.fifo");
    sent.sort_by_key(|entry| entry["MessageDeduplicationId"].to_string());
    let released = frozen_lines("messages.jsonl");
    assert_eq!(sent.len(), released.len());
    for (now, mut released) in sent.iter().zip(released) {
        let body = released.as_object_mut().unwrap().remove("MessageBody").unwrap();
        assert_keeps_fields(now, &released);
        assert_same_event(&parse(now["MessageBody"].as_str().unwrap()), &parse(body.as_str().unwrap()));
    }

    let [stored] = &aws.stored()[..] else { panic!("one record is parked") };
    let mut released = parse(&frozen_objects()[stored.path.trim_start_matches("/aside/")]);
    // The reason is prose, for people.
    released.as_object_mut().unwrap().remove("reason");
    assert_keeps_fields(&stored.json(), &released);
}

#[test]
fn replay_opens_the_quarantine_object_and_honours_the_receipt() {
    let (aws, _ministack) = Aws::ministack();
    aws.table(&[]);
    aws.rest("s3", "PUT", "/aside", "");
    for (key, object) in frozen_objects() {
        aws.rest("s3", "PUT", &format!("/aside/{key}"), object);
    }
    let queues = ["main.fifo", "titles.fifo", "gone.fifo", "parked.fifo"].map(|name| aws.queue(name));
    let sandbox = Sandbox::new(&frozen("rules.toml")).at(&aws.url).with("QUEUES", &format!("{}/000000000000", aws.url));
    let report = sandbox.typestamp("replay --bucket aside --json").exits(0).json();
    assert_keeps_fields(&report, &json!({ "objects": 2, "already_replayed": 0, "events": 3, "left": {} }));
    let ids = queues.map(|url| Value::from_iter(aws.drain(&url).iter().map(|event| event["id"].clone())));
    assert_eq!(json!(ids), json!([[], ["event-1"], ["event-5"], ["event-8"]]));
}

#[test]
fn a_half_done_backfill_goes_on_from_its_cursor() {
    let (table, items) = (Aws::embedded().table(&[]), frozen_lines("backfill-items.jsonl"));
    table.put_all(items.clone());
    let (state, embedded) = (parse(&frozen("backfill-state.json")), table.aws.clone());
    let passed = state["segments"][0]["counts"]["scanned"].as_u64().unwrap() as usize;
    let aws = Stub::start(move |request| match &*request.operation {
        "DescribeTable" => {
            let mut described = parse(&embedded.forward(request).body);
            described["Table"]["TableId"] = state["table_id"].clone();
            Reply::ok(described)
        }
        _ => embedded.forward(request),
    });
    let sandbox = Sandbox::new(&frozen("rules.toml")).at(&aws.url);
    sandbox.write("state.json", frozen("backfill-state.json"));
    let report = sandbox.typestamp("backfill --table docs --state state.json --json").exits(1).json();
    assert_keeps_fields(&report, &json!({ "scanned": 12, "undone": { "needs_removals": 1 }, "finished": true }));
    let stamped: Vec<_> = items.iter().map(|item| table.get(item)["EntityType"].is_object()).collect();
    assert!((2..12).contains(&passed));
    assert_eq!(stamped, Vec::from_iter((0..12).map(|position| position >= passed)));
}

#[test]
fn a_segments_published_progress_is_read() {
    let table = Aws::embedded().table(&[]);
    let aws = Stub::start(move |request| match (&*request.operation, &*request.path) {
        ("DescribeStateMachine", _) => Reply::ok(json!({ "definition": definition("aside") })),
        ("ListExecutions", _) => Reply::ok(json!({ "executions": [] })),
        ("StartExecution", _) => Reply::ok(json!({ "executionArn": "arn:r", "startDate": 1 })),
        ("DescribeExecution", _) => Reply::ok(json!({ "status": "SUCCEEDED" })),
        ("GET", "/aside/") => {
            Reply::ok("<ListBucketResult><Contents><Key>backfill/r/0.json</Key></Contents></ListBucketResult>")
        }
        ("GET", "/aside/backfill/r/0.json") => Reply::ok(frozen("backfill-progress.json")),
        ("GET", path) if path.contains("account-settings") => {
            Reply::ok(json!({ "AccountLimit": { "ConcurrentExecutions": 1000 } }))
        }
        _ => table.aws.forward(request),
    });
    let sandbox = Sandbox::new(&frozen("rules.toml")).at(&aws.url);
    let report = sandbox.typestamp("backfill --table docs --distributed --state-machine arn --segments 1 --json");
    let counts = &parse(&frozen("backfill-progress.json"))["progress"]["counts"];
    assert_keeps_fields(&report.exits(1).json(), counts);
}

#[test]
fn the_rust_program_compiles_and_does_the_same() {
    let rules = frozen("rules.toml");
    let (unrouted, _) = rules.split_once("[[routes]]").unwrap();
    let routes = "[[routes]]\nname = 'a'\ntypes = ['Document']\nto = { handler = 'documents' }\n\
                  [[routes]]\nname = 'b'\nto = { handler = 'any' }";
    let sandbox = Sandbox::new(&format!("{unrouted}{routes}"));
    let sandbox = sandbox.with("TYPESTAMP_RULES", "typestamp.toml").with("TYPESTAMP_WRITES", "off");
    let run = |job: &str, input: &str| {
        sandbox.write("input.json", input);
        let output = sandbox.command("examples/frozen-0-1-0").args([job, "input.json"]).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };

    let messages = frozen_lines("messages.jsonl");
    let bodies = messages.iter().filter(|message| message["queue"] == "main.fifo");
    let modify = bodies.map(|message| message["MessageBody"].as_str().unwrap()).find(|body| body.contains("event-3"));
    let expected = concat!(
        r#"["event-3", "arn:aws:dynamodb:us-east-1:000000000000:table/docs/stream/2026-01-01T00:00:00.000", "docs", "#,
        r#""100000000000000000003"] [Some("2026-01-01T00:00:03Z"), Some("Document"), None, None] [false, false] "#,
        "[Some(2), Some(15), Some(15)] [\"title\"] Modify\nSome(\"Plan B\")\n1 4\ntrue\n"
    );
    assert_eq!(run("consume", modify.unwrap()), expected);

    let answer = json!({ "batchItemFailures": [{ "itemIdentifier": "100000000000000000003" }] });
    let printed = run("process", &frozen("records.json"));
    assert!(printed.contains("handled insert Some(\"Plan A\")\n") && printed.contains(&format!("answered {answer}")));
    let function = Function::start(&sandbox, "examples/frozen-0-1-0");
    assert_eq!(function.invoke(frozen("records.json"), Duration::from_secs(60)), answer);
}
