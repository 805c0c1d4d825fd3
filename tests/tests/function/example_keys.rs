//! Every alarm leads to items, through the bucket and never through the log.

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Function, Reply, Sandbox, Stub, doc, record, typed};

use crate::{FIFO, accept, insert, routed, start};

fn stored(aws: &Stub) -> Vec<(String, Value)> {
    let mut objects =
        Vec::from_iter(aws.requests("PUT").iter().map(|put| (put.path.clone(), put.json()["keys"].clone())));
    objects.sort_by(|one, other| one.0.cmp(&other.0));
    objects
}

#[test]
fn an_item_that_falls_out_of_an_index_is_counted_once_and_its_key_is_kept() {
    let aws = Stub::start(accept);
    let (function, _sandbox) = start(DOCS, &aws);
    let keyed = json!({ "EntityType": "Document", "status": "open", "GSI1PK": "WS#acme", "GSI1SK": "1" });
    let (without_its_input, repaired) = (doc(1, keyed), doc(1, json!({ "EntityType": "Document", "status": "open" })));
    let mut before = without_its_input.clone();
    before["updatedAt"] = json!({ "S": "1" });
    let closed = insert(2, json!({ "status": "closed" }));
    assert_eq!(
        function.process(&[
            record(1, without_its_input.clone(), before),
            closed,
            record(3, repaired, without_its_input)
        ]),
        None
    );
    let object = |name: &str| (format!("/aside/findings/docs/{name}.json"), json!([doc(1, json!({}))]));
    assert_eq!(
        (function.metric("LeftOutOfIndex"), stored(&aws)),
        (1, vec![object("left_out_of_index"), object("missing_input")])
    );
    assert!(!function.process.log().contains("DOC#1"));

    let illegal = Vec::from_iter((10..30).map(|number| insert(number, json!({ "status": "open", "updatedAt": "" }))));
    assert_eq!(function.process(&illegal), None);
    let stored = stored(&aws);
    assert_eq!((function.metric("LeftOutOfIndex"), stored.len(), stored[0].1.as_array().unwrap().len()), (21, 3, 5));
}

#[test]
fn what_is_withheld_has_its_examples_too() {
    let aws = Stub::start(accept);
    let sandbox = Sandbox::new(&routed(FIFO)).at(&aws.url).with("TYPESTAMP_BUCKET", "aside");
    let sandbox = sandbox.with("TYPESTAMP_WRITES", "off").with("TYPESTAMP_ROUTES", "off");
    assert_eq!(Function::start(&sandbox, "processor").process(&[record(1, doc(1, json!({})), Value::Null)]), None);
    let paths = Vec::from_iter(stored(&aws).into_iter().map(|(path, _)| path));
    assert_eq!(paths, ["event_withheld", "repair_withheld"].map(|name| format!("/aside/findings/docs/{name}.json")));
}

#[test]
fn a_bucket_that_is_down_holds_no_record_up() {
    let aws = Stub::start(
        |request| if request.operation == "PUT" { Reply::error(503, "SlowDown", "") } else { accept(request) },
    );
    let (function, _sandbox) = start(DOCS, &aws);
    assert_eq!(function.process(&[record(1, typed(json!({ "PK": "?", "SK": "?" })), Value::Null)]), None);
    assert!(function.process.log().contains("cannot keep example keys"));
}
