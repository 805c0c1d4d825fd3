//! `undo` from the stream, alone and beside a journal.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Function, Reply, Sandbox, Stub, Table, doc, record};

/// The real function reads the whole stream. Its late repairs lose to their guards.
fn run_function(table: &Table, sandbox: &Sandbox) {
    assert_eq!(Function::start(sandbox, "processor").process(&table.records()), None);
}

fn open(number: usize, day: &str) -> Value {
    doc(number, json!({ "status": "open", "updatedAt": day }))
}

#[test]
fn it_takes_back_what_the_function_did_and_keeps_what_writers_did() {
    let (table, bucket) = (Aws::embedded().table(&[]), Stub::start(|_| Reply::ok("")));
    let sandbox = Sandbox::new(DOCS)
        .at(&table.aws.url)
        .with("TYPESTAMP_BUCKET", "aside")
        .with("AWS_ENDPOINT_URL_S3", &bucket.url);
    let own = doc(3, json!({ "EntityType": "Document", "GSI1PK": "own" }));
    table.put_all([open(1, "mon"), doc(2, json!({ "EntityType": "Document" })), own.clone()]);
    run_function(&table, &sandbox);
    table.patch(&open(1, ""), "updatedAt", json!("tue"));
    run_function(&table, &sandbox);

    sandbox.write("other.toml", DOCS.replace("Document", "Page"));
    sandbox.typestamp("undo --table docs --stream --rules other.toml").exits(1).notes("has no wrong repair");
    let report = sandbox.typestamp("undo --table docs --stream --since 1h --json").exits(0).json();
    assert_eq!(table.items(), [open(1, "tue"), doc(2, json!({ "EntityType": "Document" })), own]);
    assert_eq!(report["restored"], 2);
    assert_eq!(sandbox.typestamp("undo --table docs --stream --json").exits(0).json()["restored"], 0);
}

#[test]
fn a_journal_and_the_stream_merge_into_one_write_an_item() {
    let table = Aws::embedded().table(&[]);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    table.put_all([open(1, "mon")]);
    run_function(&table, &sandbox);
    // The stream alone would take this backfill, under other rules, for a writer.
    sandbox.write("other.toml", DOCS.replace("{updatedAt}", "U#{updatedAt}"));
    sandbox.typestamp("backfill --table docs --rules other.toml --journal j").exits(0);
    table.patch(&open(1, ""), "updatedAt", json!("tue"));
    run_function(&table, &sandbox);
    let records = table.records().len();
    sandbox.typestamp("undo --table docs --stream --journal j --all").exits(0);
    assert_eq!((table.items(), table.records().len()), (vec![open(1, "tue")], records + 1));
}

#[test]
fn it_resumes_with_the_since_that_it_printed() {
    let table = Aws::embedded().table(&[]);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    table.put_all([doc(1, json!({}))]);
    run_function(&table, &sandbox);
    let aws = table.aws.clone();
    let refusing = Stub::start(move |request| match &*request.operation {
        "UpdateItem" => Reply::error(400, "AccessDeniedException", ""),
        _ => aws.forward(request),
    });
    let sandbox = sandbox.at(&refusing.url);
    let stopped = sandbox.typestamp("undo --table docs --stream --since 1h").exits(2);
    let printed = stopped.stderr.split("give --since ").nth(1).unwrap().lines().next().unwrap();

    let sandbox = sandbox.at(&table.aws.url);
    sandbox.typestamp("undo --table docs --stream --since 2h").exits(2).notes("began with --since 1h;");
    let resumed =
        sandbox.typestamp(&format!("undo --table docs --stream --since {printed}")).exits(0).notes("Resuming");
    assert!(resumed.stdout.ends_with(&format!("give --since {printed}\n")), "{}", resumed.stdout);
    assert_eq!(table.items(), [doc(1, json!({}))]);
}

#[test]
fn it_says_when_its_window_is_not_in_the_stream_or_makes_no_sense() {
    let table = Aws::embedded().table(&[]);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    for since in ["2020-01-01", "3d"] {
        let undone = sandbox.typestamp(&format!("undo --table docs --stream --since {since} --json")).exits(1);
        assert!(undone.says("reaches past what the stream still holds").json()["warning"].is_string());
    }
    table.put_all([doc(1, json!({}))]);
    run_function(&table, &sandbox);
    assert_eq!(sandbox.typestamp("undo --table docs --stream --json").exits(0).json()["warning"], Value::Null);
    sandbox.typestamp("undo --table docs --stream --since yesterday").exits(2).notes("such as 90m");
    sandbox.typestamp("undo --table docs --stream --since 2999-01-01").exits(2).notes("in the future");
    table.call("UpdateTable", json!({ "StreamSpecification": { "StreamEnabled": false } }));
    sandbox.typestamp("undo --table docs --stream").exits(2).notes("NEW_AND_OLD_IMAGES");
}

/// No emulator splits a shard, pages its shards, or has empty pages and expired iterators.
#[test]
fn it_follows_the_lineage_of_shards_through_empty_pages_and_an_expired_iterator() {
    let keyed = |day: &str, key: &str| {
        doc(
            1,
            json!({ "EntityType": "Document", "status": "open", "updatedAt": day, "GSI1PK": "WS#acme", "GSI1SK": key }),
        )
    };
    let table = Aws::embedded().table(&[]);
    let too_early = doc(2, json!({ "EntityType": "Document" }));
    table.put_all([keyed("wed", "wed"), too_early.clone()]);
    let at = |time: i64, mut record: Value| {
        record["dynamodb"]["ApproximateCreationDateTime"] = time.into();
        record
    };
    // All in one second, and a child's numbers are lower than its parent's, so only the lineage orders them.
    let second = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs().cast_signed() - 60;
    let early = second - 7_200;
    let parent = [
        at(early, record(8, too_early.clone(), doc(2, json!({})))),
        at(second, record(9, keyed("mon", "mon"), keyed("mon", "own"))),
    ];
    let child = at(second, record(5, keyed("tue", "tue"), keyed("tue", "mon")));
    let grandchild = at(second, record(1, keyed("wed", "wed"), keyed("wed", "tue")));
    let shard = |id: &str, parent: Option<&str>, end: Option<&str>| json!({ "ShardId": id, "ParentShardId": parent, "SequenceNumberRange": { "EndingSequenceNumber": end } });
    let (aws, has_expired) = (table.aws.clone(), AtomicBool::new(false));
    let front = Stub::start(move |request| {
        let page =
            |records: &[Value], next: Option<&str>| Reply::ok(json!({ "Records": records, "NextShardIterator": next }));
        match &*request.operation {
            "DescribeStream" if request.json()["ExclusiveStartShardId"].is_null() => {
                let shards = [shard("grandchild", Some("child"), None), shard("child", Some("parent"), Some("5"))];
                Reply::ok(json!({ "StreamDescription": { "Shards": shards, "LastEvaluatedShardId": "child" } }))
            }
            "DescribeStream" => {
                Reply::ok(json!({ "StreamDescription": { "Shards": [shard("parent", Some("trimmed"), Some("9"))] } }))
            }
            "GetShardIterator" => {
                let asked = request.json();
                let after = asked["SequenceNumber"].as_str().unwrap_or_default();
                Reply::ok(json!({ "ShardIterator": format!("{}{after}", asked["ShardId"].as_str().unwrap()) }))
            }
            "GetRecords" => match request.json()["ShardIterator"].as_str().unwrap() {
                "parent" => page(&parent[..1], Some("parent8")),
                "parent8" if !has_expired.swap(true, SeqCst) => Reply::error(400, "ExpiredIteratorException", ""),
                "parent8" => page(&parent[1..], None),
                "child" => page(std::slice::from_ref(&child), None),
                "grandchild" => page(&[], Some("gap")),
                "gap" => page(&[], Some("past the gap")),
                "past the gap" => page(std::slice::from_ref(&grandchild), Some("end")),
                _ => page(&[], Some("end")),
            },
            _ => aws.forward(request),
        }
    });
    Sandbox::new(DOCS).at(&front.url).typestamp("undo --table docs --stream --since 1h").exits(0);
    assert_eq!(table.items(), [keyed("wed", "own"), too_early]);
    assert_eq!(front.requests("GetShardIterator").len(), 4);
}

#[test]
fn two_backfills_are_undone_in_turn_to_the_writers_value() {
    let table = Aws::embedded().table(&[]);
    let own = doc(
        1,
        json!({ "EntityType": "Document", "status": "open", "updatedAt": "1", "GSI1PK": "WS#acme", "GSI1SK": "own" }),
    );
    table.put_all([own.clone()]);
    let sandbox = Sandbox::new("").at(&table.aws.url);
    for name in ["A", "B"] {
        sandbox.write(&format!("{name}.toml"), DOCS.replace("{updatedAt}", &format!("{name}#{{updatedAt}}")));
        sandbox.typestamp(&format!("backfill --table docs --rules {name}.toml --journal {name}")).exits(0);
    }
    for name in ["B", "A", "A"] {
        sandbox.typestamp(&format!("undo --table docs --rules {name}.toml --journal {name} --stream")).exits(0);
    }
    assert_eq!(table.items(), [own]);
}

#[test]
fn the_window_goes_by_the_clock_of_aws() {
    let table = Aws::embedded().table(&[]);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    table.put_all([doc(1, json!({}))]);
    run_function(&table, &sandbox);
    let aws = table.aws.clone();
    let front = Stub::start(move |request| Reply {
        headers: vec![("date", "Thu, 01 Jan 2099 00:00:00 GMT".into())],
        ..aws.forward(request)
    });
    let report = sandbox.at(&front.url).typestamp("undo --table docs --stream --since 1h --json").exits(1).json();
    assert!(report["since"].as_str().unwrap().starts_with("2098-12-31T23:00:0") && report["items"] == 0, "{report}");
}

#[test]
fn an_open_shard_whose_end_it_cannot_see_is_named() {
    let table = Aws::embedded().table(&[]);
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    table.put_all([doc(1, json!({}))]);
    run_function(&table, &sandbox);
    let (records, aws, pages) = (table.records(), table.aws.clone(), AtomicUsize::new(0));
    let front = Stub::start(move |request| match &*request.operation {
        "DescribeTable" => {
            let mut described = aws.call("dynamodb", "DescribeTable", request.json());
            described["Table"]["LatestStreamArn"] =
                "arn:aws:dynamodb:us-east-1:123456789012:table/docs/stream/1".into();
            Reply::ok(described)
        }
        "DescribeStream" => Reply::ok(json!({ "StreamDescription": { "Shards": [{ "ShardId": "open" }] } })),
        "GetShardIterator" => Reply::ok(json!({ "ShardIterator": "start" })),
        "GetRecords" => {
            let page = pages.fetch_add(1, SeqCst);
            Reply::ok(
                json!({ "Records": if page == 60 { &records[..] } else { &[] }, "NextShardIterator": page.to_string() }),
            )
        }
        _ => aws.forward(request),
    });
    let undone = sandbox.at(&front.url).typestamp("undo --table docs --stream --ignore-deployed").exits(1);
    undone.says("restored 1").notes("the shard open was not read to its end");
}
