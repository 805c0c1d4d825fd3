use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Function, Reply, Sandbox, Stub, doc, record};

use crate::{FIFO, accept, entries, insert, inserts, routed, sent, start};

#[test]
fn an_outage_or_a_lost_permission_is_reported_and_never_quarantined() {
    let faults = [
        (403, "AccessDenied", "typestamp policy"),
        (400, "QueueDoesNotExist", "queue exists"),
        (400, "Novel", "queue exists"),
        (503, "Down", "Down"),
    ];
    for (status, code, logged) in faults {
        let services = Stub::start(move |_| Reply::error(status, code, ""));
        let (function, _sandbox) = start(&routed(FIFO), &services);
        assert_eq!(function.process(&inserts(500)).as_deref(), Some("0"));
        assert!(
            services.requests("PUT").is_empty() && function.process.log().contains(logged),
            "{}",
            function.process.log()
        );
        assert_eq!([function.metric("Reported"), function.metric("Records")], [500, 0]);
    }
}

#[test]
fn a_wrong_stream_view_or_key_schema_is_of_the_configuration() {
    let services = Stub::start(accept);
    let (function, _sandbox) = start(&routed(FIFO), &services);
    for (field, value, remedy) in [
        ("StreamViewType", json!("NEW_IMAGE"), "NEW_AND_OLD_IMAGES"),
        ("Keys", json!({ "id": { "S": "1" } }), "correct [table]"),
    ] {
        let mut records = inserts(2);
        records[0]["dynamodb"][field] = value;
        assert_eq!(function.process(&records).as_deref(), Some("0"));
        assert!(function.process.log().contains(remedy));
    }
    assert!(sent(&services).is_empty() && services.requests("PUT").is_empty());
}

#[test]
fn an_undecodable_record_is_quarantined_or_else_reported() {
    let mut records = inserts(5);
    records[1]["dynamodb"]["NewImage"]["x"] = json!({ "N": "one" });
    records[2] = json!(17);
    records[3]["dynamodb"]["NewImage"] = Value::Null;
    let services = Stub::start(accept);
    assert_eq!(start(&routed(FIFO), &services).0.process(&records), None);
    assert_eq!((sent(&services).len(), services.requests("PUT").len()), (2, 3));

    let without_bucket = Sandbox::new(&routed(FIFO)).at(&services.url);
    assert_eq!(Function::start(&without_bucket, "processor").process(&records).as_deref(), Some("1"));
    let denying =
        Stub::start(
            |request| if request.operation == "PUT" { Reply::error(403, "AccessDenied", "") } else { accept(request) },
        );
    assert_eq!(start(&routed(FIFO), &denying).0.process(&[records[0].clone(), json!(17)]).as_deref(), Some("0"));
}

#[test]
fn an_entry_that_fails_or_goes_unmentioned_inside_http_200_is_sent_again() {
    let calls = AtomicUsize::new(0);
    let services = Stub::start(move |request| match calls.fetch_add(1, SeqCst) {
        0 => Reply::ok(
            json!({ "Successful": [{ "Id": "0" }], "Failed": [{ "Id": "1", "Code": "InternalError", "SenderFault": false }] }),
        ),
        _ => accept(request),
    });
    assert_eq!(start(&routed(FIFO), &services).0.process(&inserts(3)), None);
    assert_eq!(
        sent(&services).iter().map(|event| event["data"]["sequence"].as_str().unwrap()).collect::<String>(),
        "01212"
    );
}

#[test]
fn a_parking_route_does_not_hold_up_the_others() {
    let services = Stub::start(|request| {
        if request.body.contains("dead.fifo") { Reply::error(400, "QueueDoesNotExist", "") } else { accept(request) }
    });
    let rules =
        routed(FIFO) + "[[routes]]\nname = 'dead'\non_failure = 'park'\nto = { sqs = 'http://127.0.0.1/1/dead.fifo' }";
    let (function, _sandbox) = start(&rules, &services);
    assert_eq!(function.process(&inserts(25)), None);
    assert_eq!([function.metric("Deliveries"), function.metric("Quarantined")], [25, 25]);
    assert_eq!(Vec::from_iter(services.requests("PUT").iter().map(|put| put.json()["route"].clone())), ["dead"; 25]);
}

#[test]
fn a_batch_too_large_for_one_invocation_finishes_over_several_without_repeats_elsewhere() {
    let calls = AtomicUsize::new(0);
    // Every fifth call to the slow queue outlasts the invocation.
    let services = Stub::start(move |request| {
        if request.body.contains("main.fifo") && calls.fetch_add(1, SeqCst) % 5 == 4 {
            std::thread::sleep(Duration::from_secs(4));
        }
        accept(request)
    });
    let (function, _sandbox) =
        start(&(routed(FIFO) + "[[routes]]\nname = 'fast'\nto = { sqs = 'http://127.0.0.1/1/fast' }"), &services);
    let version = |number: usize| doc(1, json!({ "EntityType": "Document", "version": number }));
    let records: Vec<_> = (0..10).map(|number| record(number, version(number + 1), version(number))).collect();
    let mut checkpoints = vec![0];
    while let Some(sequence) = function.invoke(json!({ "Records": records[checkpoints[checkpoints.len() - 1]..] }), Duration::from_secs(3))["batchItemFailures"][0]["itemIdentifier"].as_str() {
        checkpoints.push(sequence.parse().unwrap());
        assert!(checkpoints.len() < 12, "{checkpoints:?}");
    }
    assert!(checkpoints.len() >= 3, "{checkpoints:?}");
    let fast = services
        .requests("SendMessageBatch")
        .iter()
        .filter(|request| request.body.contains("/fast"))
        .flat_map(entries)
        .count();
    assert_eq!((fast, function.metric("Records")), (10, 10));
}

#[test]
fn under_throttling_fewer_writes_run_at_once() {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    static THROTTLED: AtomicUsize = AtomicUsize::new(0);
    let services = Stub::start(|request| {
        if request.operation != "UpdateItem" {
            return accept(request);
        }
        let is_over = RUNNING.fetch_add(1, SeqCst) >= 4;
        std::thread::sleep(Duration::from_millis(15));
        RUNNING.fetch_sub(1, SeqCst);
        THROTTLED.fetch_add(usize::from(is_over), SeqCst);
        if is_over { Reply::error(400, "ProvisionedThroughputExceededException", "") } else { Reply::ok("{}") }
    });
    let (function, _sandbox) = start(DOCS, &services);
    let mut records: Vec<_> = (0..300).map(|number| record(number, doc(number, json!({})), Value::Null)).collect();
    while let Some(sequence) = function.process(&records) {
        records.retain(|record| {
            record["dynamodb"]["SequenceNumber"].as_str().unwrap().parse::<usize>().unwrap()
                >= sequence.parse().unwrap()
        });
    }
    assert_eq!(function.metric("Writes"), 300);
    assert!(THROTTLED.load(SeqCst) < 300, "{THROTTLED:?}");
}

#[test]
fn a_missing_bus_is_found_before_any_event_is_lost_to_it() {
    let services = Stub::start(|request| match &*request.operation {
        "DescribeEventBus" => Reply::error(400, "ResourceNotFoundException", ""),
        _ => Reply::ok(json!({ "Entries": [{ "EventId": "lost" }] })),
    });
    assert_eq!(
        start(&routed("to = { eventbridge = 'typo' }"), &services).0.process(&[insert(1, json!({}))]).as_deref(),
        Some("1")
    );
    assert!(services.requests("PutEvents").is_empty());
}

#[test]
fn a_refusal_that_is_not_about_the_item_is_reported_and_never_quarantined() {
    let refusals = [
        ("KMS key disabled error: the key is disabled", "enable the KMS key"),
        ("A complaint that is new to us, about secret", "typestamp doctor"),
        ("Type mismatch for Index Key EntityType Expected: N Actual: S IndexName: G", "another type than the table's"),
    ];
    for (message, remedy) in refusals {
        let services = Stub::start(move |request| match &*request.operation {
            "UpdateItem" => Reply::error(400, "ValidationException", message),
            _ => accept(request),
        });
        let (function, _sandbox) = start(DOCS, &services);
        assert_eq!(function.process(&[record(1, doc(1, json!({})), Value::Null)]).as_deref(), Some("1"));
        let log = function.process.log();
        assert!(services.requests("PUT").is_empty() && log.contains(remedy) && !log.contains("secret"), "{log}");
    }
}

#[test]
fn records_of_another_source_are_reported_with_the_remedy() {
    let services = Stub::start(accept);
    let (function, _sandbox) = start(&routed(FIFO), &services);
    let wrapped = json!({ "eventSource": "aws:kinesis", "kinesis": { "sequenceNumber": "49", "data": "e30=" } });
    assert_eq!(function.process(&[wrapped]).as_deref(), Some("49"));
    let queued = json!({ "Records": [{ "eventSource": "aws:sqs", "messageId": "1", "body": "{}" }] });
    assert!(function.invoke(queued, Duration::from_secs(60))["errorMessage"].is_string());
    assert_eq!(function.process.log().matches("map the function to the table's own stream").count(), 2);
    assert!(services.requests("PUT").is_empty());
}
