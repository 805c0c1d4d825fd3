//! Each target, the quarantine and replay, end to end.

use std::process::Command;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Function, Sandbox, doc, from_base64, record};

use crate::{FIFO, routed};

fn arn(queue: &str) -> String {
    format!("arn:aws:sqs:us-east-1:000000000000:{queue}")
}

/// A topic that feeds a queue of the same name. Returns that queue's URL.
fn topic(aws: &Aws, name: &str) -> String {
    let url = aws.queue(name);
    let fifo =
        if name.ends_with(".fifo") { "&Attributes.entry.1.key=FifoTopic&Attributes.entry.1.value=true" } else { "" };
    aws.rest("sns", "POST", "/", format!("Action=CreateTopic&Name={name}{fifo}"));
    let raw = "Attributes.entry.1.key=RawMessageDelivery&Attributes.entry.1.value=true";
    aws.rest(
        "sns",
        "POST",
        "/",
        format!(
            "Action=Subscribe&TopicArn=arn:aws:sns:us-east-1:000000000000:{name}&Protocol=sqs&Endpoint={}&{raw}",
            arn(name)
        ),
    );
    url
}

fn bus(aws: &Aws) -> String {
    let url = aws.queue("from-bus");
    aws.call("events", "CreateEventBus", json!({ "Name": "bus" }));
    let pattern = json!({ "source": ["typestamp"], "detail-type": ["Document.insert", "Document.modify"] }).to_string();
    aws.call("events", "PutRule", json!({ "Name": "all", "EventBusName": "bus", "EventPattern": pattern }));
    aws.call(
        "events",
        "PutTargets",
        json!({ "Rule": "all", "EventBusName": "bus", "Targets": [{ "Id": "1", "Arn": arn("from-bus") }] }),
    );
    url
}

/// A Python function that appends its events to a file, and fails the first event that it sees, once.
fn python_function(aws: &Aws, sandbox: &Sandbox) {
    let log = sandbox.path("invoked.jsonl");
    sandbox.write(
        "index.py",
        format!(
            "import json, os\ndef handle(payload, _):\n    failed = [] if os.path.exists({log:?}) else payload['events'][:1]\n    \
             with open({log:?}, 'a') as log:\n        log.writelines(json.dumps(e) + '\\n' for e in payload['events'] if e not in failed)\n    \
             return {{'batchItemFailures': [{{'itemIdentifier': e['id']}} for e in failed]}}\n"
        ),
    );
    let zip = "import base64, zipfile\nwith zipfile.ZipFile('f.zip', 'w') as z: z.write('index.py')\nprint(base64.b64encode(open('f.zip', 'rb').read()).decode())";
    let zipped = Command::new("python3").args(["-c", zip]).current_dir(sandbox.path("")).output().unwrap().stdout;
    let code = json!({ "ZipFile": String::from_utf8(zipped).unwrap().trim() });
    let function = json!({ "FunctionName": "target", "Runtime": "python3.11", "Handler": "index.handle", "Role": "arn:aws:iam::000000000000:role/r", "Timeout": 60, "Code": code });
    aws.rest("lambda", "POST", "/2015-03-31/functions", function.to_string());
}

#[test]
fn every_target_gets_every_change_once_and_no_repair() {
    let (aws, _ministack) = Aws::ministack();
    let table = aws.table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    let queues =
        [aws.queue("ordered.fifo"), topic(&aws, "topic.fifo"), aws.queue("plain"), topic(&aws, "topic"), bus(&aws)];
    let targets = [
        format!("sqs = '{}'", queues[0]),
        format!("sqs = '{}'", queues[2]),
        "sns = 'arn:aws:sns:us-east-1:000000000000:topic.fifo'".into(),
        "sns = 'arn:aws:sns:us-east-1:000000000000:topic'".into(),
        "eventbridge = 'bus'".into(),
        "lambda = 'target'".into(),
    ];
    let routes: String = targets
        .iter()
        .enumerate()
        .map(|(number, to)| format!("[[routes]]\nname = 'r{number}'\nto = {{ {to} }}\n"))
        .collect();
    let sandbox = Sandbox::new(&format!("{DOCS}{routes}")).at(&aws.url);
    python_function(&aws, &sandbox);
    (0..4).for_each(|version| table.put_all([doc(1, json!({ "version": version }))]));
    let function = Function::start(&sandbox, "processor");
    assert_eq!(function.process(&table.records()), None, "{}", function.process.log());
    assert_eq!(function.process(&table.records()[4..]), None);
    assert_eq!(["Writes", "Silent", "Deliveries"].map(|name| function.metric(name)), [1, 1, 24]);

    let version = |event: &Value| {
        event.get("detail").unwrap_or(event)["data"]["new"]["version"]["N"].as_str().unwrap().to_owned()
    };
    let invoked: Vec<Value> =
        sandbox.read("invoked.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!(invoked.iter().map(version).collect::<String>(), "0123");
    for (position, url) in queues.iter().enumerate() {
        let mut versions: Vec<_> = aws.drain(url).iter().map(version).collect();
        if position >= 2 {
            versions.sort();
        }
        assert_eq!(versions.concat(), "0123", "{url}");
    }

    let checked = sandbox.typestamp("doctor --table docs").exits(0).says("r5: target");
    checked.says("no typestamp function reads this stream");
    sandbox.write("typestamp.toml", routed("to = { eventbridge = 'typo' }").replace("GSI1SK", "Other"));
    sandbox
        .typestamp("doctor --table docs")
        .exits(1)
        .says("check that the event bus exists")
        .says("`Other` is no key of the index");
}

#[test]
fn replay_finishes_parked_and_discarded_records_once() {
    let (aws, _ministack) = Aws::ministack();
    let table = aws.table(&[]);
    aws.rest("s3", "PUT", "/aside", "");
    let (healthy, parking) = (aws.queue("main.fifo"), format!("{}/000000000000/later", aws.url));
    let rules = routed(&FIFO.replace("http://127.0.0.1/1/main.fifo", &healthy))
        + "[[routes]]\nname = 'later'\non_failure = 'park'\nto = { sqs = '${LATER}' }";
    let sandbox = Sandbox::new(&rules).at(&aws.url).with("TYPESTAMP_BUCKET", "aside").with("LATER", &parking);
    table.put_all([doc(1, json!({}))]);
    assert_eq!(Function::start(&sandbox, "processor").process(&table.records()), None);
    assert_eq!((aws.keys("aside", "quarantine/docs/route-later/").len(), aws.drain(&healthy).len()), (1, 1));

    // Lambda gave up on two records. Since then, one item was closed and the other deleted.
    let stale = [2, 3]
        .map(|number| record(number, doc(number, json!({ "status": "open", "updatedAt": "monday" })), Value::Null));
    table.put_all([doc(2, json!({ "status": "closed" }))]);
    aws.rest(
        "s3",
        "PUT",
        "/aside/aws/lambda/uuid/shard/2026/01/01/x",
        json!({ "version": "1.0", "payload": json!({ "Records": stale }).to_string() }).to_string(),
    );
    let replay = |flags: &str, status| {
        let report = sandbox.typestamp(&format!("replay --json{flags}")).exits(status).json();
        ["events", "repairs"].map(|name| report[name].as_u64().unwrap())
    };
    assert_eq!(replay(" --dry-run", 0), [5, 1]);
    assert_eq!(
        (aws.keys("aside", "replayed/").len(), table.get(&doc(2, json!({})))["EntityType"].is_null()),
        (0, true)
    );
    assert_eq!(replay(" --route main", 0), [2, 0]);
    assert_eq!(replay("", 1), [0, 1]);
    aws.queue("later");
    assert_eq!(replay("", 0), [3, 0]);
    assert_eq!(replay("", 0), [0, 0]);

    let replayed = [aws.drain(&healthy), aws.drain(&parking)];
    assert_eq!(replayed.each_ref().map(Vec::len), [2, 3]);
    assert!(replayed.concat().iter().all(|event| event["replayed"] == true));
    let items = [2, 3].map(|number| table.get(&doc(number, json!({}))));
    assert_eq!(items, [doc(2, json!({ "status": "closed", "EntityType": "Document" })), Value::Null]);

    // Format 1 stays readable, and a later one is named as such.
    let stored = |version| {
        json!({ "version": version, "reason": "x", "stage": "route", "route": "later", "record": stale[0] }).to_string()
    };
    aws.rest("s3", "PUT", "/aside/quarantine/old.json", stored(1));
    aws.rest("s3", "PUT", "/aside/quarantine/new.json", stored(2));
    aws.rest("s3", "PUT", "/aside/quarantine/typo.json", stored(1).replace("\"route\":", "\"ruote\":"));
    let replayed = sandbox.typestamp("replay").exits(1).says("sent 1 event");
    replayed.says("new.json: it has format version 2").says("typo.json: its stage must be");
}

fn kinesis_events(aws: &Aws, stream: &str) -> Vec<Value> {
    let from_start =
        json!({ "StreamName": stream, "ShardId": "shardId-000000000000", "ShardIteratorType": "TRIM_HORIZON" });
    let records =
        aws.call("kinesis", "GetRecords", aws.call("kinesis", "GetShardIterator", from_start))["Records"].take();
    records
        .as_array()
        .unwrap()
        .iter()
        .map(|record| serde_json::from_str(&from_base64(&record["Data"])).unwrap())
        .collect()
}

/// The cookbook's stream, whose settings are read from the page.
fn create_lake(aws: &Aws) {
    let page = std::fs::read_to_string(typestamp_tests::repository().join("docs/cookbook.md")).unwrap();
    let settings =
        page.split_once("--extended-s3-destination-configuration '").unwrap().1.split_once("}'\n").unwrap().0;
    let settings: Value = serde_json::from_str(&format!("{settings}}}")).unwrap();
    aws.rest("s3", "PUT", "/app-lake", "");
    let stream = json!({ "DeliveryStreamName": "lake", "ExtendedS3DestinationConfiguration": settings });
    aws.call("firehose", "CreateDeliveryStream", stream);
}

#[test]
fn kinesis_and_firehose_get_events_from_the_function_and_from_replay() {
    let (aws, (ministack, _folder)) = Aws::ministack();
    let table = aws.table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    aws.rest("s3", "PUT", "/aside", "");
    let route =
        |kind, name| format!("[[routes]]\nname = '{name}'\non_failure = 'park'\nto = {{ {kind} = '{name}' }}\n");
    let rules = [DOCS, &route("kinesis", "changes"), &route("firehose", "lake")].concat();
    let sandbox = Sandbox::new(&rules).at(&aws.url).with("TYPESTAMP_BUCKET", "aside").with("TYPESTAMP_WRITES", "off");
    table.put_all([doc(1, json!({})), doc(2, json!({ "EntityType": "Comment" })), doc(3, json!({}))]);
    let records = table.records();

    // Neither stream exists yet.
    sandbox
        .typestamp("doctor --table docs")
        .exits(1)
        .says("the Kinesis stream exists")
        .says("the Firehose stream exists");
    assert_eq!(Function::start(&sandbox, "processor").process(&records[..1]), None);
    aws.call("kinesis", "CreateStream", json!({ "StreamName": "changes", "ShardCount": 1 }));
    create_lake(&aws);
    sandbox.typestamp("doctor --table docs").exits(0).says("changes: ").says("lake: ");
    sandbox.typestamp("replay").exits(0).says("sent 2 events");
    assert_eq!(Function::start(&sandbox, "processor").process(&records[1..]), None);

    let replayed: Vec<_> = kinesis_events(&aws, "changes").iter().map(|event| event["replayed"] == true).collect();
    assert_eq!(replayed, [true, false, false]);
    let lines_in = |folder| {
        let objects = aws.keys("app-lake", folder).into_iter();
        objects.map(|key| aws.rest("s3", "GET", &format!("/app-lake/{key}"), "").lines().count()).sum::<usize>()
    };
    ministack.wait_until(|_| lines_in("") == 3);
    assert_eq!(["changes/Document/", "changes/Comment/"].map(lines_in), [2, 1]);
}

#[test]
fn an_export_is_read_from_s3() {
    let (aws, _ministack) = Aws::ministack();
    aws.rest("s3", "PUT", "/exports", "");
    let put = |key: &str, body: String| aws.rest("s3", "PUT", &format!("/exports/{key}"), body);
    put("one/data/a.json", (0..3).map(|number| json!({ "Item": doc(number, json!({})) }).to_string() + "\n").collect());
    put("one/manifest-files.json", json!({ "itemCount": 3, "dataFileS3Key": "one/data/a.json" }).to_string());
    put("one-old/manifest-files.json", String::new());
    let sandbox = Sandbox::new(DOCS).at(&aws.url);
    assert_eq!(sandbox.typestamp("audit s3://exports/one --json").exits(1).json()["types"], json!({ "Document": 3 }));
    sandbox.typestamp("audit s3://exports").exits(2).notes("holds 2 exports");
}
