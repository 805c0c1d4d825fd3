//! A file is known by what it holds.

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Sandbox, doc, record};

use crate::{lines, with};

fn documents() -> Vec<Value> {
    (0..3).map(|number| doc(number, json!({ "EntityType": "Document" }))).collect()
}

/// Pretty, and on one line.
fn forms_of(document: &Value) -> [String; 2] {
    [format!("{document:#}"), document.to_string()]
}

#[test]
fn a_member_that_we_do_not_know_changes_nothing() {
    let key = |name: &str| json!({ "AttributeName": name, "AttributeType": "S" });
    let schema = json!([{ "AttributeName": "PK", "KeyType": "HASH" }, { "AttributeName": "SK", "KeyType": "RANGE" }]);
    let plain = Value::from_iter(
        (0..3).map(|number| json!({ "PK": "WS#acme", "SK": format!("DOC#{number}"), "EntityType": "Document" })),
    );
    let puts = Value::from_iter(documents().iter().map(|item| json!({ "PutRequest": { "Item": item } })));
    let cases = [
        (
            json!({ "ModelName": "m", "DataModel": [{ "KeyAttributes": { "PartitionKey": key("PK"), "SortKey": key("SK") }, "TableData": documents() }] }),
            3,
        ),
        (json!({ "Items": documents() }), 3),
        (json!({ "Items": plain }), 3),
        (
            json!({ "Items": [with(documents().remove(0), json!({ "$serde_json::private::RawValue": { "S": "x" } }))] }),
            1,
        ),
        (json!({ "data": plain }), 3),
        (json!({ "Items": [], "Count": 0, "ScannedCount": 0 }), 0),
        (json!({ "Item": documents()[0] }), 1),
        (json!({ "Responses": { "docs": documents() } }), 3),
        (json!({ "RequestItems": { "docs": puts } }), 3),
        (json!({ "Records": [record(1, documents()[0].clone(), Value::Null)] }), 1),
        (json!({ "Table": { "KeySchema": schema } }), 0),
        (json!({ "TableDescription": { "KeySchema": schema } }), 0),
        (json!({ "TableName": "docs", "KeySchema": schema }), 0),
        (json!({ "Resources": { "T": { "Type": "AWS::DynamoDB::Table", "Properties": { "KeySchema": schema } } } }), 0),
    ];
    let sandbox = Sandbox::new(DOCS);
    for (container, items) in cases {
        for text in forms_of(&with(container, json!({ "ExportedAt": "2026-01-05", "by": { "tool": 1 } }))) {
            sandbox.write("file", &text);
            assert_eq!(sandbox.typestamp("audit file --json").exits(0).json()["items"], items, "{text}");
            let inferred = sandbox.typestamp("infer file --json").exits(if items == 0 { 2 } else { 0 });
            assert!(items == 0 || inferred.json()["coverage"]["items"] == items, "{text}");
        }
    }
}

#[test]
fn a_page_of_a_longer_scan_is_not_the_table() {
    let page = |more: Value| with(json!({ "Items": documents(), "Count": 3, "ScannedCount": 3 }), more);
    let goes_on = || page(json!({ "LastEvaluatedKey": doc(2, json!({})) }));
    let cases = [
        (vec![goes_on()], true),
        (vec![page(json!({ "NextToken": "e30=" }))], true),
        (vec![page(json!({ "ScannedCount": 9 }))], true),
        (vec![page(json!({ "NextToken": null }))], false),
        (vec![goes_on(), page(json!({}))], false),
    ];
    for (pages, is_a_part) in cases {
        let sandbox = Sandbox::new(DOCS);
        sandbox.write("file", lines(pages.clone()));
        pages
            .iter()
            .enumerate()
            .for_each(|(number, page)| sandbox.write(&format!("folder/{number}.json"), page.to_string()));
        for command in ["audit file --json", "plan folder --json", "infer file", "split file --out out"] {
            let output = sandbox.typestamp(command).exits(0);
            assert_eq!(output.stderr.contains("only a part of the table"), is_a_part, "{command}: {pages:?}");
            assert!(!command.contains("json") || output.json()["sampled"] == is_a_part);
        }
    }
}

#[test]
fn a_format_that_we_do_not_read_is_named() {
    let cases = [
        (r#"{"PK":{"s":"WS#acme"},"SK":{"s":"DOC#1"},"on":{"bOOL":true}}"#, "Data Pipeline"),
        ("PK\u{3}{\"s\":\"WS#acme\"}\u{2}SK\u{3}{\"s\":\"DOC#1\"}", "Data Pipeline"),
        (r#"{"name":"DynamoDB-export","version":3,"entries":[]}"#, "Data Pipeline"),
        (r#"{"Count":3,"ScannedCount":3}"#, "only counts"),
        (r#"{"TableNames":["docs"]}"#, "list of tables"),
    ];
    let sandbox = Sandbox::new(DOCS);
    for (text, name) in cases {
        sandbox.write("file", text);
        ["audit file", "infer file"]
            .into_iter()
            .for_each(|command| _ = sandbox.typestamp(command).exits(2).notes(name));
    }
}

#[test]
fn every_command_fails_when_no_item_has_the_keys() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("file", lines([json!({ "pk": "WS#acme", "sk": "DOC#1" })]));
    for command in [
        "audit file",
        "plan file",
        "explain file",
        "split file --out out",
        "types file --lang python",
        "local --port 0 --load file",
    ] {
        sandbox.typestamp(command).exits(2).notes("PK");
    }
    assert!(!sandbox.path("out/_unknown").exists());
}

#[test]
fn a_models_unquoted_numbers_keep_every_digit() {
    let sandbox = Sandbox::new(DOCS);
    let item = r#"{"PK":{"S":"WS#a"},"SK":{"S":"DOC#1"},"status":{"S":"open"},"updatedAt":{"N":12345678901234567890123},"m":{"M":{"n":{"NS":[1]}}}}"#;
    sandbox.write("model", format!(r#"{{"ModelName":"m","DataModel":[{{"TableData":[{item}]}}]}}"#));
    assert_eq!(
        sandbox.typestamp("explain model --json").exits(0).json()["set"]["GSI1SK"]["S"],
        "12345678901234567890123"
    );
}
