//! The services' limits, which the emulators do not enforce.

use serde_json::{Value, json};
use typestamp_tests::{Reply, Request, Stub, doc, record, typed};

use crate::{FIFO, accept, entries, insert, inserts, routed, sent, start};

/// Twelve events of 100 KB and one of 1.2 MB.
fn large() -> Vec<Value> {
    (0..13)
        .map(|number| insert(number, json!({ "body": "é".repeat(if number == 5 { 600_000 } else { 50_000 }) })))
        .collect()
}

fn form_values(request: &Request, end: &str) -> Vec<String> {
    form_urlencoded::parse(request.body.as_bytes())
        .filter(|(name, _)| name.ends_with(end))
        .map(|(_, value)| value.into())
        .collect()
}

fn assert_one_went_by_reference(services: &Stub, events: &[Value]) {
    let (slim, whole): (Vec<_>, Vec<_>) = events.iter().partition(|event| event["dataref"].is_string());
    let stored = &services.requests("PUT")[..];
    assert_eq!((slim.len(), whole.len(), stored.len()), (1, 12, 1));
    assert_eq!(
        (&slim[0]["dataref"], &slim[0]["data"]["new"]),
        (&json!(format!("s3:/{}", stored[0].path)), &Value::Null)
    );
    assert_eq!(stored[0].json()["data"]["new"], large()[5]["dynamodb"]["NewImage"]);
}

#[test]
fn calls_to_a_queue_are_filled_by_count_and_bytes() {
    let services = Stub::start(accept);
    let (function, _sandbox) = start(&routed(&format!("{FIFO}\nmax_bytes = 350000")), &services);
    assert_eq!(function.process(&large()), None);
    assert_one_went_by_reference(&services, &sent(&services));
    let sizes = || services.requests("SendMessageBatch").iter().map(|request| entries(request).len()).max();
    assert_eq!(sizes(), Some(3));
    function.process(&inserts(30));
    assert_eq!(sizes(), Some(10));
}

#[test]
fn a_queue_with_a_lower_limit_than_we_know_still_gets_every_event() {
    let too_long = || Reply::error(400, "InvalidParameterValue", "Message must be shorter than 2048 bytes.");
    let services = Stub::start(move |request| {
        if request.operation != "PUT" && request.body.contains("xxxx") { too_long() } else { accept(request) }
    });
    let (function, _sandbox) = start(&routed(FIFO), &services);
    assert_eq!(function.process(&[insert(1, json!({})), insert(2, json!({ "body": "x".repeat(3_000) }))]), None);
    assert_eq!(["Deliveries", "DeliveriesByReference", "Quarantined"].map(|name| function.metric(name)), [2, 1, 0]);
}

#[test]
fn a_topic_gets_256_kib_a_call_and_legal_fifo_ids() {
    let services = Stub::start(|request| {
        let accepted: String =
            form_values(request, ".Id").iter().map(|id| format!("<member><Id>{id}</Id></member>")).collect();
        Reply::ok(format!(
            "<PublishBatchResponse><PublishBatchResult><Successful>{accepted}</Successful></PublishBatchResult></PublishBatchResponse>"
        ))
    });
    assert_eq!(
        start(&routed("to = { sns = 'arn:aws:sns:us-east-1:1:main.fifo' }"), &services).0.process(&large()),
        None
    );
    let mut events = Vec::new();
    for call in services.requests("POST") {
        let messages = form_values(&call, ".Message");
        let ids = [form_values(&call, "GroupId"), form_values(&call, "DeduplicationId")].concat();
        assert!(messages.concat().len() <= 262_144 && ids.len() == 2 * messages.len());
        assert!(ids.iter().all(|id| id.len() <= 128 && id.bytes().all(|byte| byte.is_ascii_graphic())));
        events.extend(messages.iter().map(|message| serde_json::from_str::<Value>(message).unwrap()));
    }
    assert_one_went_by_reference(&services, &events);
}

#[test]
fn a_bus_gets_under_a_megabyte_a_call_and_its_refusals_are_read_by_position() {
    let result = |entry: &Value| {
        if entry.to_string().contains("poison") {
            json!({ "ErrorCode": "MalformedDetail" })
        } else {
            json!({ "EventId": "1" })
        }
    };
    let services = Stub::start(move |request| match &*request.operation {
        "PutEvents" => Reply::ok(json!({ "Entries": entries(request).iter().map(result).collect::<Value>() })),
        _ => Reply::ok("{}"),
    });
    let (function, _sandbox) = start(&routed("to = { eventbridge = 'bus' }"), &services);
    assert_eq!(function.process(&large()), None);
    let details = |request: &Request| {
        entries(request).iter().map(|entry| entry["Detail"].as_str().unwrap().to_owned()).collect::<Vec<_>>()
    };
    let calls: Vec<_> = services.requests("PutEvents").iter().map(details).collect();
    assert!(calls.iter().all(|details| details.concat().len() < 1_000_000));
    assert_one_went_by_reference(
        &services,
        &calls.concat().iter().map(|detail| serde_json::from_str(detail).unwrap()).collect::<Vec<_>>(),
    );

    assert_eq!(function.process(&[insert(1, json!({})), insert(2, json!({ "poison": true }))]), None);
    assert_eq!(services.requests("PUT")[1].json()["record"]["eventID"], "event-2");
    assert_eq!(services.requests("DescribeEventBus").len(), 1);
}

#[test]
fn a_function_error_inside_http_200_is_no_delivery() {
    let services =
        Stub::start(|_| Reply { headers: vec![("x-amz-function-error", "Unhandled".to_owned())], ..Reply::ok("{}") });
    assert_eq!(start(&routed("to = { lambda = 'f' }"), &services).0.process(&inserts(2)).as_deref(), Some("0"));
}

fn events_in(request: &Request) -> usize {
    request.json()["events"].as_array().unwrap().len()
}

#[test]
fn an_event_that_a_function_throws_on_takes_no_others_with_it() {
    let services = Stub::start(|request| {
        let throws = request.operation == "POST" && request.body.contains("poison");
        Reply {
            headers: Vec::from_iter(throws.then(|| ("x-amz-function-error", "Unhandled".to_owned()))),
            ..Reply::ok("")
        }
    });
    let (function, _sandbox) = start(&routed("on_failure = 'park'\nto = { lambda = 'f' }"), &services);
    let mut records = inserts(40);
    records[3] = insert(3, json!({ "poison": true }));
    assert_eq!(function.process(&records), None);
    assert_eq!([function.metric("Deliveries"), function.metric("Quarantined")], [39, 1]);
}

#[test]
fn a_slow_function_gets_smaller_calls_until_it_answers_in_time() {
    let time = std::time::Duration::from_secs(2);
    let services = Stub::start(move |request| {
        std::thread::sleep(if events_in(request) > 30 { time * 2 } else { Default::default() });
        Reply::ok("")
    });
    let (function, _sandbox) = start(&routed("to = { lambda = 'f' }"), &services);
    let is_finished = |_| function.invoke(json!({ "Records": inserts(100) }), time)["batchItemFailures"] == json!([]);
    assert!((0..8).any(is_finished));
    assert_eq!((events_in(&services.requests("POST")[0]), function.metric("Deliveries")), (100, 100));
}

#[test]
fn an_event_goes_by_reference_whatever_made_it_large() {
    let many_names = Value::from_iter((0..300).map(|number| (format!("attribute{number}"), json!(1))));
    let long_key = typed(json!({ "PK": format!("WS#{}", "w".repeat(2_000)), "SK": "DOC#1", "EntityType": "Document" }));
    let records = [
        record(1, doc(1, many_names), doc(1, json!({}))),
        record(2, doc(2, json!({ "EntityType": "n".repeat(2_000) })), doc(2, json!({}))),
        record(3, long_key, Value::Null),
    ];
    // In the second case only the queue knows the limit.
    for setting in ["max_bytes = 1024", ""] {
        let is_too_long = |entry: &Value| entry["MessageBody"].as_str().unwrap().len() > 1024;
        let services = Stub::start(move |request| match &*request.operation {
            "SendMessageBatch" if entries(request).iter().any(is_too_long) => {
                Reply::error(400, "InvalidParameterValue", "Message must be shorter than 1024 bytes.")
            }
            _ => accept(request),
        });
        let (function, _sandbox) = start(&routed(&format!("{FIFO}\n{setting}")), &services);
        assert_eq!(function.process(&records), None);
        assert_eq!(["DeliveriesByReference", "Quarantined"].map(|name| function.metric(name)), [3, 0]);
        let accepted: Vec<_> = sent(&services).iter().map(Value::to_string).filter(|body| body.len() <= 1024).collect();
        assert_eq!(accepted.len(), 3);
        for body in accepted {
            let event = typestamp::Event::parse(&body).unwrap();
            let stored =
                services.requests("PUT").into_iter().find(|put| event.dataref == Some(format!("s3:/{}", put.path)));
            let record = &records[event.sequence.parse::<usize>().unwrap() - 1];
            assert_eq!(stored.unwrap().json()["data"]["new"], record["dynamodb"]["NewImage"]);
            assert_eq!(event.keys.is_empty(), event.sequence == "3");
        }
    }
}
