//! Kinesis and Firehose: their limits, failed entries and order, which the emulator does not enforce.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use typestamp_tests::{Reply, Request, Stub, doc, from_base64, record};

use crate::{insert, inserts, routed, start};

struct Kind {
    to: &'static str,
    operation: &'static str,
    results: &'static str,
    receipt: &'static str,
    throttle: &'static str,
    record_bytes: usize,
}

const KINESIS: Kind = Kind {
    to: "to = { kinesis = 'changes' }",
    operation: "PutRecords",
    results: "Records",
    receipt: "SequenceNumber",
    throttle: "ProvisionedThroughputExceededException",
    record_bytes: 1 << 20,
};

const FIREHOSE: Kind = Kind {
    to: "to = { firehose = 'lake' }",
    operation: "PutRecordBatch",
    results: "RequestResponses",
    receipt: "RecordId",
    throttle: "ServiceUnavailableException",
    record_bytes: 1_024_000,
};

fn texts(request: &Request) -> Vec<String> {
    let records = request.json()["Records"].take();
    records.as_array().unwrap().iter().map(|record| from_base64(&record["Data"])).collect()
}

fn parsed(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// A stream that answers each entry with `refusal`'s code, or else takes it. And what it took, in order.
fn stream(
    kind: &'static Kind,
    refusal: impl Fn(&str) -> Option<&'static str> + Send + Sync + 'static,
) -> (Stub, Arc<Mutex<Vec<Value>>>) {
    let taken = Arc::new(Mutex::new(Vec::new()));
    let kept = Arc::clone(&taken);
    let stub = Stub::start(move |request| {
        if request.operation != kind.operation {
            return Reply::ok("");
        }
        let result = |text: &String| match refusal(text) {
            Some(code) => json!({ "ErrorCode": code, "ErrorMessage": "no" }),
            None => {
                kept.lock().unwrap().push(parsed(text));
                json!({ kind.receipt: "1" })
            }
        };
        // Last to first, as a call keeps no order.
        let mut results: Vec<_> = texts(request).iter().rev().map(result).collect();
        results.reverse();
        Reply::ok(json!({ kind.results: results }))
    });
    (stub, taken)
}

#[test]
fn a_call_has_500_records_at_most_and_a_record_past_the_limit_goes_by_reference() {
    for kind in [&KINESIS, &FIREHOSE] {
        let (services, taken) = stream(kind, |_| None);
        let (function, _sandbox) = start(&routed(kind.to), &services);
        assert_eq!(function.process(&inserts(1_200)), None);
        assert_eq!(services.requests(kind.operation).iter().map(|call| texts(call).len()).max(), Some(500));

        let sizes = [400_000, 400_000, kind.record_bytes - 2_000, kind.record_bytes - 100];
        let large: Vec<_> = (0..4).map(|at| insert(2_000 + at, json!({ "body": "x".repeat(sizes[at]) }))).collect();
        assert_eq!(function.process(&large), None);
        assert!(services.requests(kind.operation).iter().all(|call| texts(call).concat().len() <= kind.record_bytes));
        let taken = taken.lock().unwrap();
        let by_reference: Vec<_> = taken.iter().filter(|event| event["dataref"].is_string()).collect();
        assert_eq!((taken.len(), by_reference.len(), &by_reference[0]["id"]), (1_204, 1, &json!("event-2003")));
    }
}

#[test]
fn only_the_entries_that_failed_are_sent_again() {
    for kind in [&KINESIS, &FIREHOSE] {
        let failed = Mutex::new(BTreeSet::new());
        let (services, taken) = stream(kind, move |text| {
            let number: usize = parsed(text)["data"]["sequence"].as_str().unwrap().parse().unwrap();
            let code = [kind.throttle, "InternalFailure"].get(number % 5).copied();
            code.filter(|_| failed.lock().unwrap().insert(number))
        });
        let (function, _sandbox) = start(&routed(kind.to), &services);
        assert_eq!(function.process(&inserts(20)), None);
        let offered: usize = services.requests(kind.operation).iter().map(|call| texts(call).len()).sum();
        let ids: BTreeSet<_> = taken.lock().unwrap().iter().map(|event| event["id"].to_string()).collect();
        assert_eq!((offered, taken.lock().unwrap().len(), ids.len()), (28, 20, 20));
    }
}

#[test]
fn an_entry_that_keeps_failing_or_has_no_answer_is_reported() {
    for kind in [&KINESIS, &FIREHOSE] {
        let (services, _) = stream(kind, |text| text.contains("event-3").then_some("KMSAccessDeniedException"));
        assert_eq!(start(&routed(kind.to), &services).0.process(&inserts(6)).as_deref(), Some("3"));
        assert!(services.requests("PUT").is_empty(), "nothing is quarantined");

        let silent = Stub::start(|_| Reply::ok(json!({ kind.results: [] })));
        assert_eq!(start(&routed(kind.to), &silent).0.process(&inserts(2)).as_deref(), Some("0"));
    }
}

#[test]
fn a_stream_with_a_lower_limit_than_we_know_still_gets_every_event() {
    let refusal = "1 validation error detected: Value at 'records.1.member.data' failed to satisfy constraint: \
        Member must have length less than or equal to 1048576";
    for kind in [&KINESIS, &FIREHOSE] {
        let services = Stub::start(move |request| match request.operation == kind.operation {
            true if texts(request).concat().contains("xxxx") => Reply::error(400, "ValidationException", refusal),
            true => Reply::ok(json!({ kind.results: vec![json!({ kind.receipt: "1" }); texts(request).len()] })),
            false => Reply::ok(""),
        });
        let (function, _sandbox) = start(&routed(kind.to), &services);
        assert_eq!(function.process(&[insert(1, json!({})), insert(2, json!({ "body": "x".repeat(3_000) }))]), None);
        assert_eq!(["Deliveries", "DeliveriesByReference", "Quarantined"].map(|name| function.metric(name)), [2, 1, 0]);
    }
}

#[test]
fn kinesis_gets_an_items_changes_in_order_under_one_partition_key() {
    let has_failed = Mutex::new(false);
    let (services, taken) = stream(&KINESIS, move |text| {
        (text.contains("event-2\"") && !std::mem::replace(&mut *has_failed.lock().unwrap(), true))
            .then_some("InternalFailure")
    });
    let version = |item, version| doc(item, json!({ "EntityType": "Document", "version": version }));
    let records: Vec<_> = (0..8).map(|at| record(at, version(at % 2, at + 1), version(at % 2, 0))).collect();
    assert_eq!(start(&routed(KINESIS.to), &services).0.process(&records), None);

    for (item, wanted) in [("DOC#0", "0246"), ("DOC#1", "1357")] {
        let taken = taken.lock().unwrap();
        let of_item = taken.iter().filter(|event| event["data"]["keys"]["SK"]["S"] == item);
        assert_eq!(of_item.map(|event| event["data"]["sequence"].as_str().unwrap()).collect::<String>(), wanted);
    }
    let mut keys = BTreeSet::new();
    for entry in
        services.requests("PutRecords").iter().flat_map(|call| call.json()["Records"].as_array().cloned().unwrap())
    {
        let item = parsed(&from_base64(&entry["Data"]))["data"]["keys"].to_string();
        keys.insert((entry["PartitionKey"].to_string(), item));
    }
    assert_eq!((keys.len(), BTreeSet::from_iter(keys.iter().map(|(key, _)| key)).len()), (2, 2));
}

#[test]
fn firehose_gets_an_event_a_line_and_never_a_stream_of_the_same_name_in_the_wrong_account() {
    let (services, _) = stream(&FIREHOSE, |_| None);
    let arn =
        |account| routed(&format!("to = {{ firehose = 'arn:aws:firehose:us-east-1:{account}:deliverystream/lake' }}"));
    let records = [insert(1, json!({ "text": "two\nlines" })), insert(2, json!({}))];
    assert_eq!(start(&arn("111111111111"), &services).0.process(&records).as_deref(), Some("1"));
    assert_eq!(start(&arn("000000000000"), &services).0.process(&records), None);

    let [call] = &services.requests("PutRecordBatch")[..] else { panic!("not one call") };
    assert_eq!(call.json()["DeliveryStreamName"], "lake");
    let joined = texts(call).concat();
    assert!(joined.ends_with('\n'));
    assert_eq!(joined.lines().map(|line| parsed(line)["id"].take()).collect::<Value>(), json!(["event-1", "event-2"]));
}
