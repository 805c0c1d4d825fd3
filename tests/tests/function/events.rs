use serde::Deserialize;
use serde_json::{Value, json};
use typestamp::{Event, Op};
use typestamp_tests::{Function, Sandbox, Stub, doc, record, typed};

use crate::{FIFO, accept, entries, insert, routed, sent, start};

fn events_for(settings: &str, records: &[Value]) -> Vec<Value> {
    let services = Stub::start(accept);
    let sandbox =
        Sandbox::new(&routed(&format!("{FIFO}\n{settings}"))).at(&services.url).with("TYPESTAMP_WRITES", "off");
    assert_eq!(Function::start(&sandbox, "processor").process(records), None);
    let mut events = sent(&services);
    events.sort_by_key(|event| event["id"].to_string());
    events
}

#[test]
fn the_message_is_the_documented_cloud_event() {
    let (new, old) = (
        doc(1, json!({ "title": "b", "EntityType": "Document", "GSI1PK": "x" })),
        doc(1, json!({ "title": "a", "gone": 1 })),
    );
    let services = Stub::start(accept);
    let sandbox = Sandbox::new(&routed(FIFO)).at(&services.url).with("TYPESTAMP_WRITES", "off");
    Function::start(&sandbox, "processor").process(&[record(7, new.clone(), old.clone())]);
    let expected = json!({
        "specversion": "1.0", "id": "event-7", "source": "arn:aws:dynamodb:us-east-1:000000000000:table/docs/stream/1",
        "type": "Document.modify", "time": "2026-01-01T00:00:00Z",
        "data": { "table": "docs", "entity": "Document", "op": "modify", "sequence": "7", "captures": { "workspace": "acme", "doc": "1" }, "keys": doc(1, json!({})), "new": new, "old": old, "changed": ["gone", "title"] },
    });
    assert_eq!(sent(&services), [expected]);
    let entry = &entries(&services.requests("SendMessageBatch")[0])[0];
    assert_eq!(["entity", "op"].map(|name| &entry["MessageAttributes"][name]["StringValue"]), ["Document", "modify"]);
    // Pinned: a change would break order and deduplication across a deployment.
    assert_eq!(
        [&entry["MessageGroupId"], &entry["MessageDeduplicationId"]],
        ["db0eb0b323652dc1b5c7f207b429f812", "a4503c7d2873163e418e747f2e98b3bc"]
    );
}

#[test]
fn filters_choose_the_changes_of_a_route() {
    let mut expiry = record(4, Value::Null, doc(4, json!({})));
    expiry["userIdentity"] = json!({ "type": "Service", "principalId": "dynamodb.amazonaws.com" });
    let records = [
        record(0, doc(0, json!({ "team": "a" })), Value::Null),
        record(1, doc(1, json!({ "team": "b" })), doc(1, json!({ "team": "a" }))),
        record(2, doc(2, json!({ "EntityType": "Comment" })), doc(2, json!({}))),
        record(3, Value::Null, doc(3, json!({}))),
        expiry,
        record(5, typed(json!({ "PK": "X", "SK": "Y" })), Value::Null),
        record(6, doc(6, json!({ "EntityType": "a b" })), Value::Null),
        record(
            7,
            doc(7, json!({ "EntityType": "Document", "n": 1.0 })),
            doc(7, json!({ "EntityType": "Doc", "n": 1 })),
        ),
        record(8, doc(8, json!({ "EntityType": "Doc" })), doc(8, json!({ "EntityType": "Document" }))),
    ];
    let cases: [(&str, &[u8]); 7] = [
        ("", &[0, 1, 2, 3, 4, 6, 8]),
        ("types = ['Document']", &[0, 1, 2, 3, 4, 8]),
        ("types = ['Comment', '$unknown']", &[2, 5]),
        ("when = { team = 'a' }", &[0, 1]),
        ("on = ['expire']", &[4]),
        ("on = ['remove', 'insert']", &[0, 3, 6]),
        ("on = ['modify']\nchanged = ['title']", &[2]),
    ];
    for (settings, expected) in cases {
        let ids: Vec<_> = events_for(settings, &records).iter().map(|event| event["id"].clone()).collect();
        assert_eq!(
            ids,
            expected.iter().map(|number| json!(format!("event-{number}"))).collect::<Vec<_>>(),
            "{settings}"
        );
    }
    let events = events_for("", &records);
    assert_eq!([&events[2]["type"], &events[2]["data"]["previous_entity"]], ["Comment.modify", "Document"]);
    assert_eq!([&events[5]["type"], &events[5]["data"]["entity"]], ["unknown.insert", "a b"]);
}

#[test]
fn each_form_of_images_is_exact_and_parses_into_a_struct() {
    #[derive(Deserialize)]
    struct Document {
        pages: u64,
    }
    let mut change = insert(1, json!({ "pages": u64::MAX, "odd": "\u{ffff}" }));
    change["dynamodb"]["NewImage"]["big"] = json!({ "N": "9".repeat(38) });
    change["dynamodb"]["NewImage"]["blob"] = json!({ "B": "AP+A" });
    for (form, shows) in [
        ("dynamodb", r#""blob":{"B":"AP+A"}"#),
        ("json", &format!(r#""big":{},"blob":"AP+A""#, "9".repeat(38))),
        ("none", r#""DOC#1"}}}}"#),
    ] {
        let services = Stub::start(accept);
        start(&routed(&format!("{FIFO}\nimages = '{form}'")), &services).0.process(std::slice::from_ref(&change));
        let entry = entries(&services.requests("SendMessageBatch")[0]).remove(0);
        let body = entry["MessageBody"].as_str().unwrap();
        assert!(body.contains(shows) && !body.contains('\u{ffff}'), "{body}");
        let event = serde_json::from_str::<Event>(body).unwrap().typed::<Document>().unwrap();
        assert_eq!(
            (event.op, event.keys.len(), event.new.map(|new| new.pages)),
            (Op::Insert, 2, (form != "none").then_some(u64::MAX))
        );
    }
}

#[test]
fn records_that_went_through_aws_lambda_events_give_the_same_events() {
    let strip_nulls = |mut record: Value| {
        record["dynamodb"].as_object_mut().unwrap().retain(|_, value| !value.is_null());
        record
    };
    let records = [insert(1, json!({})), record(2, Value::Null, doc(2, json!({})))].map(strip_nulls);
    let parsed = records
        .clone()
        .map(|record| serde_json::from_value::<aws_lambda_events::dynamodb::EventRecord>(record).unwrap());
    let events = events_for("", &parsed.map(|record| serde_json::to_value(record).unwrap()));
    assert_eq!((events.len(), &events), (2, &events_for("", &records)));
}

#[test]
fn a_rust_handler_gets_its_struct_in_order_with_the_same_checkpoint() {
    let services = Stub::start(accept);
    let sandbox = Sandbox::new(&routed("types = ['Document']\nto = { handler = 'cars' }"))
        .at(&services.url)
        .with("TYPESTAMP_BUCKET", "aside");
    let function = Function::start(&sandbox, "examples/handlers");
    let car = |seats: Value| doc(1, json!({ "EntityType": "Document", "seats": seats }));
    let records = [
        record(1, car(json!(2)), Value::Null),
        record(2, car(json!(4)), car(json!(2))),
        insert(3, json!({ "seats": "many" })),
        record(4, doc(1, json!({ "EntityType": "Comment" })), car(json!(4))),
        record(5, car(json!(0)), doc(1, json!({ "EntityType": "Comment" }))),
        record(6, car(json!(9)), car(json!(0))),
    ];
    assert_eq!(function.process(&records).as_deref(), Some("5"));
    let printed =
        || function.process.log().lines().filter(|line| !line.starts_with('{')).map(str::to_owned).collect::<Vec<_>>();
    assert_eq!(printed(), ["insert: a car with 2 seats", "modify: a car with 4 seats", "modify: one car fewer"]);
    assert!(services.requests("PUT")[0].path.contains("event-3") && !function.process.log().contains("many"));

    let replay = typestamp_engine::function::replay_request("main", &records[0].to_string()).unwrap();
    assert_eq!(function.invoke(replay, std::time::Duration::from_secs(60)), Value::Null);
    assert_eq!(printed().len(), 4);
}

#[test]
fn a_time_in_milliseconds_or_iso_text_is_kept() {
    let at = |time: Value| {
        let mut record = insert(1, json!({}));
        record["dynamodb"]["ApproximateCreationDateTime"] = time;
        record
    };
    let events = events_for("", &[at(json!(1_767_225_600_123_u64)), at(json!("2026-01-01T00:00:00.000Z"))]);
    assert_eq!(Vec::from_iter(events.iter().map(|event| &event["time"])), ["2026-01-01T00:00:00Z"; 2]);
}
