//! What the processor does not write, whatever the rules say.

use std::time::Duration;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Function, Reply, Sandbox, doc, record, total};

use crate::{FIFO, routed, sent, start, table_behind};

#[test]
fn the_time_to_live_is_neither_set_nor_removed() {
    let rules = DOCS.replace(r#"GSI1SK = "{updatedAt}""#, r#"expires = { from = "due", type = "N" }"#);
    let (table, aws) = table_behind(|_| None);
    table.call(
        "UpdateTimeToLive",
        json!({ "TimeToLiveSpecification": { "Enabled": true, "AttributeName": "expires" } }),
    );
    let mut items = [doc(1, json!({ "status": "open", "due": 1 })), doc(2, json!({ "expires": 9_999_999_999_u64 }))];
    table.put_all(items.clone());
    let (function, _sandbox) = start(&rules, &aws);
    assert_eq!(function.process(&table.records()), None);
    items.iter_mut().for_each(|item| item["EntityType"] = json!({ "S": "Document" }));
    assert_eq!((table.items(), function.metric("WritesWithheld")), (items.to_vec(), 2));
}

#[test]
fn a_question_that_the_role_may_not_ask_withholds_repairs_and_not_events_at_any_log_level() {
    for question in ["DescribeTable", "DescribeGlobalTable", "DescribeTimeToLive"] {
        let denied = || Reply::error(400, "AccessDeniedException", "");
        let (_table, aws) = table_behind(move |request| (request.operation == question).then(denied));
        let sandbox = Sandbox::new(&routed(FIFO)).at(&aws.url).with("AWS_LAMBDA_LOG_LEVEL", "ERROR");
        let function = Function::start(&sandbox, "processor");
        assert_eq!(function.process(&[record(1, doc(1, json!({})), Value::Null)]), None);
        assert_eq!((aws.requests("UpdateItem").len(), sent(&aws).len()), (0, 1), "{question}");
        // Lambda drops a line whose level is below the function's.
        let kept = Vec::from_iter(function.printed().into_iter().filter(|line| line["level"] == "ERROR"));
        assert_eq!(total(&kept, "WritesWithheld"), 1, "{question}");
    }
}

#[test]
fn a_record_of_another_table_is_neither_repaired_nor_routed() {
    let (_table, aws) = table_behind(|_| None);
    let sandbox =
        Sandbox::new(&routed(FIFO)).at(&aws.url).with("TYPESTAMP_TABLE", "docs").with("TYPESTAMP_BUCKET", "aside");
    let mut foreign = record(1, doc(1, json!({})), Value::Null);
    foreign["eventSourceARN"] = json!("arn:aws:dynamodb:us-east-1:000000000000:table/staging/stream/1");
    let function = Function::start(&sandbox, "processor");
    assert_eq!(function.process(&[foreign]), Some("1".to_owned()));
    assert_eq!(["UpdateItem", "SendMessageBatch", "PUT"].map(|name| aws.requests(name).len()), [0; 3]);
    assert!(function.process.log().contains("is not the stream of the table docs"));
}

#[test]
fn a_retyped_item_loses_the_keys_that_its_former_type_built_and_no_others() {
    let (table, aws) = table_behind(|_| None);
    let indexed = |number, key: &str| {
        doc(
            number,
            json!({ "EntityType": "Document", "status": "open", "updatedAt": "1", "GSI1PK": key, "GSI1SK": "1" }),
        )
    };
    let [built, own] = [indexed(1, "WS#acme"), indexed(2, "own")];
    table.put_all([built.clone(), own.clone()]);
    [&built, &own].into_iter().for_each(|item| table.patch(item, "EntityType", json!("Archived")));
    let (function, _sandbox) = start(&routed(FIFO), &aws);
    function.process(&table.records()[2..]);
    assert_eq!([&built, &own].map(|item| table.get(item)["GSI1PK"].clone()), [Value::Null, json!({ "S": "own" })]);
    function.process(&table.records()[4..]);
    assert_eq!(sent(&aws).len(), 2, "the removal is no news");
}

#[test]
fn an_item_whose_old_index_key_is_illegal_goes_to_the_quarantine() {
    for words in [
        "The update expression attempted to update the secondary index key to unsupported type",
        "The update expression attempted to update the secondary index key beyond allowed size limits",
        "The update expression attempted to update a secondary index key to a value that is not supported",
    ] {
        let refusal = move || Reply::error(400, "ValidationException", words);
        let (_table, aws) = table_behind(move |request| (request.operation == "UpdateItem").then(refusal));
        let (function, _sandbox) = start(DOCS, &aws);
        assert_eq!(function.process(&[record(1, doc(1, json!({})), Value::Null)]), None, "{words}");
        assert_eq!(function.metric("Quarantined"), 1);
    }
}

#[test]
fn the_removal_of_a_former_types_keys_is_no_news_to_an_instance_that_did_not_make_it() {
    let (_table, aws) = table_behind(|_| None);
    let archived = json!({ "EntityType": "Archived", "status": "open", "updatedAt": "1" });
    let mut with_keys = archived.clone();
    (with_keys["GSI1PK"], with_keys["GSI1SK"]) = (json!("WS#acme"), json!("1"));
    let (function, _sandbox) = start(&routed(FIFO), &aws);
    assert_eq!(function.process(&[record(1, doc(1, archived), doc(1, with_keys))]), None);
    assert_eq!(sent(&aws), [] as [Value; 0]);
}

#[test]
fn a_change_of_type_is_kept_for_replay_while_repairs_are_withheld() {
    let denied = || Reply::error(400, "AccessDeniedException", "");
    let (_table, aws) = table_behind(move |request| (request.operation == "DescribeTimeToLive").then(denied));
    let of_type = |name: &str| {
        doc(1, json!({ "EntityType": name, "status": "open", "updatedAt": "1", "GSI1PK": "WS#acme", "GSI1SK": "1" }))
    };
    let (function, _sandbox) = start(DOCS, &aws);
    assert_eq!(function.process(&[record(1, of_type("Archived"), of_type("Document"))]), None);
    assert_eq!(Vec::from_iter(aws.stored().iter().map(|put| put.json()["stage"].clone())), ["repair"]);
}

#[test]
fn a_key_stays_that_an_index_without_a_rule_shares() {
    for other in [["BY_OWNER", "GSI1PK", "owner", "ALL"], ["BY_SORT_KEY", "GSI1PK", "SK", "ALL"]] {
        let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"], other]);
        let closed = |number, mut more: Value| {
            (more["EntityType"], more["owner"], more["GSI1PK"]) = (json!("Document"), json!("ann"), json!("WS#acme"));
            doc(number, more)
        };
        let open = json!({ "status": "open", "updatedAt": "1", "GSI1SK": "1" });
        table.put_all([closed(1, open.clone()), closed(2, open)]);
        [1, 2].into_iter().for_each(|number| table.patch(&doc(number, json!({})), "status", json!("closed")));
        let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
        Function::start(&sandbox, "processor").process(&table.records()[2..3]);
        sandbox.typestamp("backfill --table docs --allow-removals").exits(0);
        let left = json!({ "status": "closed", "updatedAt": "1" });
        assert_eq!(table.items(), [closed(1, left.clone()), closed(2, left)]);
    }
}

#[test]
fn no_item_enters_an_index_under_half_a_key_when_a_shared_key_is_withheld() {
    let second =
        "[[indexes]]\nname = 'GSI2'\ntypes = ['Document']\nkeys = { GSI1PK = 'WS#{workspace}', GSI2SK = '{status}' }";
    let rules = DOCS.replace(r#"GSI1SK = "{updatedAt}""#, r#"expires = { from = "due", type = "N" }"#);
    let (table, aws) = table_behind(|_| None);
    let expiry = json!({ "TimeToLiveSpecification": { "Enabled": true, "AttributeName": "expires" } });
    table.call("UpdateTimeToLive", expiry);
    let mut item = doc(1, json!({ "status": "open", "due": 1 }));
    table.put_all([item.clone()]);
    start(&format!("{rules}\n{second}"), &aws).0.process(&table.records());
    item["EntityType"] = json!({ "S": "Document" });
    assert_eq!(table.items(), [item]);
}

#[test]
fn a_name_that_serde_json_keeps_for_itself_stops_nothing() {
    const NAME: &str = "$serde_json::private::RawValue";
    let item = doc(1, json!({ "status": "open", "updatedAt": { "NAME": 1 }, "GSI1PK": { "NAME": 2 } }));
    let payload = json!({ "Records": [record(1, item, Value::Null)] }).to_string().replace("NAME", NAME);
    // The embedded engine cannot read that name, so a stub makes the repair, or refuses it for good.
    for is_refused in [false, true] {
        let answer = move || {
            if is_refused {
                Reply::error(
                    400,
                    "ValidationException",
                    "The update expression attempted to update the secondary index key to unsupported type",
                )
            } else {
                Reply::ok("{}")
            }
        };
        let (_table, aws) = table_behind(move |request| (request.operation == "UpdateItem").then(answer));
        let (function, _sandbox) = start(&routed(FIFO), &aws);
        let answer = function.invoke(&payload, Duration::from_secs(60));
        assert_eq!(answer, json!({ "batchItemFailures": [] }), "{:?}", function.logs());
        assert_eq!([function.metric("Deliveries"), function.metric("Quarantined")], [1, u64::from(is_refused)]);
        assert!(aws.requests("UpdateItem")[0].body.contains(NAME));
    }
}
