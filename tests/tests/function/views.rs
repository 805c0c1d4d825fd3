//! What a subscriber hears: transitions, captures, and a route that hides attributes.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use typestamp_tests::{Aws, Function, Sandbox, Stub, doc, record};

use crate::{FIFO, accept, routed, sent, start};

fn document(more: Value) -> Value {
    let mut image = doc(1, more);
    image["EntityType"] = json!({ "S": "Document" });
    image
}

/// The events of a route with these settings. Each change is a new and an old image, in plain JSON.
fn events(settings: &str, changes: &[(Value, Value)]) -> Vec<Value> {
    let services = Stub::start(accept);
    let image = |plain: &Value| if plain.is_null() { Value::Null } else { document(plain.clone()) };
    let records: Vec<_> =
        changes.iter().enumerate().map(|(at, (new, old))| record(at, image(new), image(old))).collect();
    let sandbox =
        Sandbox::new(&routed(&format!("{FIFO}\n{settings}"))).at(&services.url).with("TYPESTAMP_WRITES", "off");
    assert_eq!(Function::start(&sandbox, "processor").process(&records), None);
    sent(&services).into_iter().map(|mut event| event["data"].take()).collect()
}

fn sequences(settings: &str, changes: &[(Value, Value)]) -> String {
    events(settings, changes).iter().map(|data| data["sequence"].as_str().unwrap()).collect()
}

#[test]
fn a_transition_fires_in_one_direction_and_a_missing_image_fails_its_condition() {
    let (open, closed) = (json!({ "status": "open" }), json!({ "status": "closed" }));
    let changes = [
        (closed.clone(), open.clone()),
        (open.clone(), closed.clone()),
        (closed.clone(), Value::Null),
        (Value::Null, open),
        (json!({ "status": "closed", "note": 1 }), closed),
    ];
    assert_eq!(sequences("was = { status = 'open' }\nnow = { status = 'closed' }", &changes), "0");
    assert_eq!(sequences("was = { status = { not = 'closed' } }", &changes), "03");
    assert_eq!(sequences("now = { status = 'closed' }", &changes), "024");
}

#[test]
fn a_modify_that_shows_nothing_is_sent_only_if_it_is_news_all_the_same() {
    let changes = [
        (json!({ "hash": 2, "status": "a" }), json!({ "hash": 1, "status": "a" })),
        (json!({ "hash": 2, "status": "b" }), json!({ "hash": 2, "status": "a" })),
        (json!({ "hash": 3, "status": "b", "title": "t" }), json!({ "hash": 2, "status": "b" })),
    ];
    assert_eq!(sequences("attributes = ['title']", &changes), "2");
    assert_eq!(sequences("attributes = ['title']\nwhen = { status = 'b' }", &changes), "12");
    assert_eq!(sequences("attributes = ['title']\nwas = { hash = 1 }\nnow = { hash = 2 }", &changes), "0");
    let changed = events("omit = ['hash']", &changes).iter().map(|data| data["changed"].clone()).collect::<Value>();
    assert_eq!(changed, json!([["status"], ["title"]]));
}

#[test]
fn omit_hides_both_readings_of_a_dotted_name_and_the_keys_built_from_what_it_hides() {
    let item = json!({
        "auth": { "hash": "h", "kind": "k" }, "auth.hash": "h", "status": "open", "updatedAt": "monday", "GSI1PK": "WS#acme", "GSI1SK": "monday",
    });
    let [data] = &events("omit = ['auth.hash', 'updatedAt']\nimages = 'json'", &[(item, Value::Null)])[..] else {
        panic!()
    };
    let shown = json!({ "PK": "WS#acme", "SK": "DOC#1", "EntityType": "Document", "auth": { "kind": "k" }, "status": "open", "GSI1PK": "WS#acme" });
    assert_eq!((&data["new"], &data["captures"]), (&shown, &json!({ "workspace": "acme", "doc": "1" })));
}

#[test]
fn without_images_only_the_table_keys_give_captures() {
    let rules = routed(FIFO).replace(r#"SK = "DOC#{doc}" }"#, r#"SK = "DOC#{doc}", owner = "U#{user}" }"#);
    for (setting, has_user) in [("", true), ("images = 'none'", false), ("attributes = ['title']", false)] {
        let services = Stub::start(accept);
        let (function, _sandbox) = start(&format!("{rules}{setting}"), &services);
        assert_eq!(function.process(&[record(1, document(json!({ "owner": "U#ann" })), Value::Null)]), None);
        let event = typestamp::Event::parse(&sent(&services)[0].to_string()).unwrap();
        let captured = ["workspace", "user"].map(|name| event.captures.get(name).map(String::as_str));
        assert_eq!(captured, [Some("acme"), has_user.then_some("ann")], "{setting}");
    }
}

#[test]
fn a_hidden_value_is_in_no_stored_event_and_no_replay() {
    let (aws, _ministack) = Aws::ministack();
    aws.table(&[]);
    aws.rest("s3", "PUT", "/aside", "");
    let to = format!("to = {{ sqs = '{}/000000000000/later' }}", aws.url);
    let rules = routed(&format!("{to}\nomit = ['hash']\nmax_bytes = 2000\non_failure = 'park'"));
    let sandbox = Sandbox::new(&rules).at(&aws.url).with("TYPESTAMP_BUCKET", "aside");
    let records = [10, 3_000]
        .map(|size| record(size, document(json!({ "hash": "secret", "body": "x".repeat(size) })), Value::Null));
    assert_eq!(Function::start(&sandbox, "processor").process(&records), None);
    let queue = aws.queue("later");
    sandbox.typestamp("replay").exits(0).says("sent 2 events");

    let mut readable: Vec<_> = aws.drain(&queue).iter().map(Value::to_string).collect();
    let stored = aws.keys("aside", "events/docs/route-main/");
    readable.extend(stored.iter().map(|key| aws.rest("s3", "GET", &format!("/aside/{key}"), "")));
    assert_eq!(readable.iter().filter(|text| text.contains("xxxxxxxxxx")).count(), 2);
    assert!(!readable.concat().contains("secret") && !readable.concat().contains("hash"), "{readable:?}");
}

#[test]
fn of_an_image_outside_the_route_only_the_keys_the_type_and_the_tested_attributes_go() {
    let [draft, public] =
        ["draft", "published"].map(|status| json!({ "status": status, "text": format!("{status} text") }));
    let shown = json!({ "PK": "WS#acme", "SK": "DOC#1", "EntityType": "Document", "status": "draft" });
    let changes = [(public.clone(), draft.clone()), (draft, public)];
    let [entered, left] = &events("when = { status = 'published' }\nimages = 'json'", &changes)[..] else { panic!() };
    assert_eq!(
        [&entered["old"], &entered["outside"], &left["new"], &left["outside"]],
        [&shown, &json!(["old"]), &shown, &json!(["new"])]
    );
    assert_eq!(entered["changed"], json!(["status"]));
    assert_eq!([&entered["new"]["text"], &left["old"]["text"]], ["published text"; 2]);
    assert_eq!(events("now = { status = 'published' }\nimages = 'json'", &changes)[0]["old"], shown);
}

#[test]
fn omit_hides_a_key_that_a_writer_or_an_earlier_rule_built() {
    for key in ["GSI1PK", "GoneIndexPK"] {
        let item = json!({ "email": "Ann@x.org", key: "EMAIL#ann@x.org", "colour": "#fff" });
        let [data] = &events("omit = ['email']\nimages = 'json'", &[(item, Value::Null)])[..] else { panic!() };
        assert_eq!(data["new"], json!({ "PK": "WS#acme", "SK": "DOC#1", "EntityType": "Document", "colour": "#fff" }));
    }
}

#[test]
fn a_route_hears_of_a_hidden_attribute_that_its_changed_names() {
    let changes = [(json!({ "hash": 2 }), json!({ "hash": 1 }))];
    let [data] = &events("omit = ['hash']\nchanged = ['hash']", &changes)[..] else { panic!() };
    assert!(!data.to_string().contains("hash"));
}

#[test]
fn a_condition_on_an_index_key_sees_the_item_as_it_is_once_repaired() {
    let inserts = ["open", "closed"].map(|status| (json!({ "status": status, "updatedAt": "1" }), Value::Null));
    assert_eq!(sequences("when = { GSI1PK = { exists = true } }", &inserts), "0");
}

#[test]
fn a_route_with_changed_also_hears_an_item_enter_and_leave_its_when() {
    let (open, closed) = (json!({ "status": "open" }), json!({ "status": "closed" }));
    let noted = json!({ "status": "open", "note": 1 });
    let changes = [(open.clone(), closed.clone()), (noted, open.clone()), (closed, open)];
    assert_eq!(sequences("when = { status = 'open' }\nchanged = ['title']", &changes), "02");
}

#[test]
fn omit_hides_a_writers_key_that_holds_the_value_in_another_form_or_from_earlier() {
    let indexes = [["BY_PHONE", "phoneDigits", "GSI9SK", "ALL"], ["BY_DAY", "title", "day", "ALL"]];
    let table = Aws::embedded().table(&indexes);
    let aws = Stub::start(move |request| match &*request.operation {
        "SendMessageBatch" => accept(request),
        _ => table.aws.forward(request),
    });
    let item =
        json!({ "phone": "(555) 010-99", "phoneDigits": "55501099", "GSI9SK": "former", "title": "t", "day": "mon" });
    start(&routed(&format!("{FIFO}\nomit = ['phone']")), &aws).0.process(&[record(1, document(item), Value::Null)]);
    let shown = sent(&aws)[0]["data"]["new"].as_object().unwrap().keys().cloned().collect::<BTreeSet<_>>();
    assert_eq!(Vec::from_iter(shown), ["EntityType", "PK", "SK", "day", "title"]);
}
