//! The steps that every stream record goes through. Run with `cargo bench -p typestamp-tests`.

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use serde_json::{Value, json};
use typestamp_core::decide::decide;
use typestamp_core::item::Item;
use typestamp_core::process::{Delivery, NOTHING_EARLIER, RoutedChange, SentBy, TableKeys, process};
use typestamp_core::rules::Rules;
use typestamp_core::stream::read_records;

const RECORDS: u64 = 1000;
const STREAM: &str = "arn:aws:dynamodb:us-east-1:123456789012:table/docs/stream/2026-01-01T00:00:00.000";
const KEYS: &str = r#"{"PK":{"S":"WS#acme"},"SK":{"S":"DOC#1"}}"#;

fn rules() -> Rules {
    Rules::parse(include_str!("../../typestamp.toml"), "typestamp.toml").expect("the example rules load")
}

/// A document of about 1.2 KB, as a writer that knows nothing of the rules puts it.
fn untyped(title: &str) -> Value {
    let section = json!({"M": {"heading": {"S": "Section"}, "words": {"N": "120"}, "done": {"BOOL": false}}});
    json!({
        "PK": {"S": "WS#acme"},
        "SK": {"S": "DOC#1"},
        "title": {"S": title},
        "status": {"S": "open"},
        "updatedAt": {"S": "2026-01-05"},
        "summary": {"S": "Notes from the planning meeting. ".repeat(8)},
        "sections": {"L": vec![section; 9]},
    })
}

fn repaired(title: &str) -> Value {
    let mut image = untyped(title);
    for (name, text) in [("EntityType", "Document"), ("GSI1PK", "WS#acme"), ("GSI1SK", "2026-01-05")] {
        image[name] = json!({"S": text});
    }
    image
}

fn record() -> Value {
    json!({
        "eventID": "1",
        "eventName": "MODIFY",
        "eventSourceARN": STREAM,
        "dynamodb": {
            "Keys": serde_json::from_str::<Value>(KEYS).expect("JSON"),
            "NewImage": repaired("Plan B"),
            "OldImage": repaired("Plan A"),
            "SequenceNumber": "100000000000000000001",
            "StreamViewType": "NEW_AND_OLD_IMAGES",
        },
    })
}

fn decoding(criterion: &mut Criterion) {
    let payload = json!({"Records": vec![record(); RECORDS as usize]}).to_string();
    criterion.benchmark_group("decode").throughput(Throughput::Elements(RECORDS)).bench_function("batch", |bencher| {
        bencher.iter(|| {
            read_records(black_box(&payload), |envelope, body| drop(black_box((envelope, body.expect("a record")))))
                .expect("a stream event");
        });
    });
}

fn deciding(criterion: &mut Criterion) {
    let (rules, mut group) = (rules(), criterion.benchmark_group("decide"));
    for (name, image, is_right) in [("right", repaired("Plan"), true), ("untyped", untyped("Plan"), false)] {
        let json = image.to_string();
        let item = Item::parse(&json).expect("an item");
        assert_eq!(decide(&rules, &item).repair.is_empty(), is_right);
        group.bench_function(name, |bencher| bencher.iter(|| decide(&rules, black_box(&item))));
    }
}

fn building_an_event(criterion: &mut Criterion) {
    let (rules, payload) = (&rules(), json!({"Records": [record()]}).to_string());
    read_records(&payload, |envelope, body| {
        let change = body.expect("a record").into_change(&envelope, rules).expect("a change");
        let outcome = process(rules, change.op, change.images(), NOTHING_EARLIER);
        let (envelope, change) = (&envelope, &RoutedChange::new(rules, change, outcome));
        let table_keys = TableKeys::NOT_ASKED;
        let delivery =
            Delivery { rules, envelope, change, table: "docs", table_keys, route: 0, sent_by: SentBy::Stream };
        criterion.bench_function("event", |bencher| bencher.iter(|| black_box(delivery).message()));
    })
    .expect("a stream event");
}

criterion_group!(benches, decoding, deciding, building_an_event);
criterion_main!(benches);
