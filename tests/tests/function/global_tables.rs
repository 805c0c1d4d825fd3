use serde_json::{Value, json};
use typestamp_tests::{DOCS, Reply, Sandbox, Stub, doc, record};

use crate::{FIFO, accept, routed, sent, start};

#[derive(Clone, Copy, Debug)]
enum Kind {
    Regional,
    /// It once had replicas, and still lists its own region.
    Alone,
    Eventual,
    Strong,
    Of2017,
    Hidden,
}

fn table_of(kind: Kind) -> Stub {
    let keys = json!([{ "AttributeName": "PK", "KeyType": "HASH" }, { "AttributeName": "SK", "KeyType": "RANGE" }]);
    let regions = json!([{ "RegionName": "us-east-1" }, { "RegionName": "eu-west-1" }]);
    let stored = json!({ "version": 1, "reason": "x", "stage": "repair", "route": null, "record": untyped() });
    Stub::start(move |request| match (&*request.operation, kind) {
        ("DescribeTable" | "DescribeGlobalTable", Kind::Hidden) => Reply::error(400, "AccessDeniedException", ""),
        ("DescribeTable", Kind::Eventual) => Reply::ok(json!({ "Table": { "KeySchema": keys, "Replicas": regions } })),
        ("DescribeTable", Kind::Alone) => {
            Reply::ok(json!({ "Table": { "KeySchema": keys, "Replicas": [regions[0]] } }))
        }
        ("DescribeTable", Kind::Strong) => Reply::ok(
            json!({ "Table": { "KeySchema": keys, "Replicas": regions, "MultiRegionConsistency": "STRONG" } }),
        ),
        ("DescribeTable", _) => Reply::ok(json!({ "Table": { "KeySchema": keys } })),
        ("DescribeGlobalTable", Kind::Of2017) => {
            Reply::ok(json!({ "GlobalTableDescription": { "ReplicationGroup": regions } }))
        }
        ("DescribeGlobalTable", _) => Reply::error(400, "GlobalTableNotFoundException", ""),
        ("GetItem", _) => Reply::ok(json!({ "Item": doc(1, json!({})) })),
        ("GET", _) if request.path.ends_with(".json") => Reply::ok(&stored),
        ("GET", _) => {
            Reply::ok("<ListBucketResult><Contents><Key>quarantine/1.json</Key></Contents></ListBucketResult>")
        }
        _ => accept(request),
    })
}

fn untyped() -> Value {
    record(1, doc(1, json!({})), Value::Null)
}

#[test]
fn the_function_routes_but_does_not_repair_where_another_region_could_lose_a_write() {
    let cases = [
        (Kind::Regional, 2, None),
        (Kind::Alone, 2, None),
        (Kind::Strong, 2, None),
        (Kind::Eventual, 0, Some("single_writer_region")),
        (Kind::Of2017, 0, Some("single_writer_region")),
        (Kind::Hidden, 0, Some("cannot tell whether this is a global table")),
    ];
    for (kind, writes, logged) in cases {
        let aws = table_of(kind);
        let (function, _sandbox) = start(&routed(FIFO), &aws);
        assert_eq!([function.process(&[untyped()]), function.process(&[untyped()])], [None, None]);
        let calls = ["UpdateItem", "DescribeTable", "SendMessageBatch"].map(|name| aws.requests(name).len());
        assert_eq!((calls, function.metric("WritesWithheld")), ([writes, 1, 2], 2 - writes as u64), "{kind:?}");
        let log = function.process.log();
        assert!(logged.map_or(!log.contains("ERROR"), |words| log.contains(words)), "{kind:?}: {log}");
    }
    let aws = table_of(Kind::Eventual);
    start(&DOCS.replace("[table]", "[table]\nsingle_writer_region = true"), &aws).0.process(&[untyped()]);
    assert_eq!(aws.requests("UpdateItem").len(), 1);
}

#[test]
fn backfill_and_replay_refuse_the_same_tables() {
    for kind in [Kind::Eventual, Kind::Of2017] {
        let aws = table_of(kind);
        let sandbox = Sandbox::new(DOCS).at(&aws.url);
        sandbox.typestamp("backfill --table docs").exits(2).notes("single_writer_region");
        sandbox.typestamp("replay --bucket aside").exits(1).says("single_writer_region");
        assert!(["Scan", "UpdateItem", "PUT"].iter().all(|name| aws.requests(name).is_empty()));
    }
}

#[test]
fn a_replay_that_has_nothing_to_write_finishes_on_a_global_table() {
    let aws = table_of(Kind::Eventual);
    Sandbox::new(&DOCS.replace("type_field", "discriminator")).at(&aws.url).typestamp("replay --bucket aside").exits(0);
    assert!(aws.requests("UpdateItem").is_empty());
}

#[test]
fn the_bookkeeping_of_a_2017_global_table_is_silent() {
    let copied = |time: u8, title: &str| doc(1, json!({ "aws:rep:updatetime": time, "title": title }));
    let services = Stub::start(accept);
    let (function, _sandbox) = start(&routed(FIFO), &services);
    function.process(&[record(1, copied(2, "a"), copied(1, "a")), record(2, copied(3, "b"), copied(2, "a"))]);
    assert_eq!(
        Value::from_iter(sent(&services).iter().map(|event| event["data"]["changed"].clone())),
        json!([["title"]])
    );
    assert_eq!(["Silent", "contested"].map(|name| function.metric(name)), [1, 0]);
}
