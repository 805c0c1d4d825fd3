//! Files that other tools write, and what `audit` says of a table from them.

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Sandbox, doc};

use crate::{export, gzip, lines};

fn docs(numbers: std::ops::Range<usize>) -> Vec<Value> {
    numbers.map(|number| doc(number, json!({}))).collect()
}

fn counted(sandbox: &Sandbox, source: &str) -> Value {
    sandbox.typestamp(&format!("audit {source} --json")).exits(1).json()["types"]["Document"].take()
}

#[test]
fn a_batch_write_request_gives_its_puts() {
    let puts =
        |items: Vec<Value>| Vec::from_iter(items.into_iter().map(|item| json!({ "PutRequest": { "Item": item } })));
    let requests = [puts(docs(0..3)), vec![json!({ "DeleteRequest": { "Key": doc(9, json!({})) } })]].concat();
    let sandbox = Sandbox::new(DOCS);
    for text in
        [format!("{:#}", json!({ "docs": requests })), json!({ "RequestItems": { "docs": requests } }).to_string()]
    {
        sandbox.write("seed.json", text);
        assert_eq!(counted(&sandbox, "seed.json"), 3);
        sandbox.typestamp("explain seed.json").exits(0).notes("skipped 1 DeleteRequest");
    }
    sandbox.write("seed.json", json!({ "docs": requests, "other": puts(docs(0..2)) }).to_string());
    sandbox.typestamp("audit seed.json").exits(2).notes("2 tables: docs, other; pick one with --model-table");
    assert_eq!(counted(&sandbox, "seed.json --model-table other"), 2);
    sandbox.write("seed.json", json!({ "docs": requests, "other": [] }).to_string());
    assert_eq!(counted(&sandbox, "seed.json --model-table docs"), 3);

    sandbox.write("batches/1.json", json!({ "docs": requests }).to_string());
    sandbox.write("batches/2.json", json!({ "other": puts(docs(0..2)) }).to_string());
    sandbox.typestamp("audit batches").exits(2).notes("2 tables").notes("pick one with --model-table");
    assert_eq!(counted(&sandbox, "batches --model-table other"), 2);
    sandbox.typestamp("audit batches --model-table third").exits(2).notes("no table third");
}

#[test]
fn several_lists_of_items_in_one_object_are_several_tables() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("dump.json", json!({ "taken": "today", "docs": docs(0..3), "other": docs(0..2) }).to_string());
    sandbox.typestamp("audit dump.json").exits(2).notes("2 tables: docs, other; pick one with --model-table");
    assert_eq!(counted(&sandbox, "dump.json --model-table other"), 2);
}

#[test]
fn the_tables_of_a_workbench_model_are_never_merged() {
    let keys = json!({ "PartitionKey": { "AttributeName": "PK" }, "SortKey": { "AttributeName": "SK" } });
    let table = |name: &str, items| json!({ "TableName": name, "KeyAttributes": keys, "TableData": docs(items) });
    let sandbox = Sandbox::new(DOCS);
    sandbox.write(
        "model.json",
        json!({ "ModelName": "m", "DataModel": [table("main", 0..3), table("stats", 0..1)] }).to_string(),
    );
    for command in ["infer", "audit", "plan", "explain"] {
        sandbox.typestamp(&format!("{command} model.json")).exits(2).notes("main, stats");
    }
    assert_eq!(["main", "stats"].map(|name| counted(&sandbox, &format!("model.json --model-table {name}"))), [3, 1]);
    sandbox.typestamp("infer model.json --model-table Main").exits(2).notes("its tables are main, stats");
}

#[test]
fn a_dump_gives_its_pages_and_its_schema() {
    let sandbox = Sandbox::new(DOCS);
    let schema = json!([{ "AttributeName": "PK", "KeyType": "HASH" }, { "AttributeName": "SK", "KeyType": "RANGE" }]);
    let described = format!("{:#}", json!({ "Table": { "TableName": "docs", "KeySchema": schema } }));
    sandbox.write("dump/docs/schema.json", &described);
    sandbox.write(
        "dump/docs/data/0001.json",
        format!("{:#}", json!({ "Items": docs(0..3), "Count": 3, "LastEvaluatedKey": doc(2, json!({})) })),
    );
    sandbox.write("dump/docs/data/0002.json", json!({ "Items": docs(3..5), "ResponseMetadata": {} }).to_string());
    assert_eq!(["dump", "dump/docs", "dump/docs/data"].map(|folder| counted(&sandbox, folder)), [5, 5, 5]);
    sandbox.typestamp("plan dump").says("Indexes that the table lacks");
    sandbox.write("dump/more/schema.json", described);
    sandbox.typestamp("audit dump").exits(2).notes("the dumps of 2 tables; name one");
}

#[test]
fn csv_is_refused_as_csv_with_the_remedy() {
    let sandbox = Sandbox::new(DOCS);
    for text in ["\u{feff}\"PK\",\"SK\"\r\n\"WS#a\",\"DOC#1\"", "PK;SK\nWS#a;DOC#1"] {
        sandbox.write("results", text);
        sandbox.typestamp("infer results").exits(2).notes("CSV").notes("--table");
    }
}

#[test]
fn the_audit_shows_what_each_type_holds() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines([doc(1, json!({ "title": "a", "size": 1 })), doc(2, json!({ "title": null }))]));
    let contents = sandbox.typestamp("audit items --json").json()["contents"]["Document"].take();
    assert_eq!(contents["shapes"], json!([{ "shape": "WS#* / DOC#*", "items": 2 }]));
    let own = json!([{ "name": "title", "kinds": ["NULL", "S"], "items": 2 }, { "name": "size", "kinds": ["N"], "items": 1 }]);
    assert_eq!(json!(contents["attributes"].as_array().unwrap()[2..]), own);
    sandbox.typestamp("audit items --html").says("title (NULL/S), size (N 50%)");
}

#[test]
fn the_audit_scales_a_sample_to_the_table_with_a_margin() {
    let sandbox = Sandbox::new(DOCS);
    let item = |number: usize| {
        doc(number, if number.is_multiple_of(4) { json!({}) } else { json!({ "EntityType": "Document" }) })
    };
    export(&sandbox, &Vec::from_iter((0..3_000).map(item)));
    let (whole, sampled) =
        (sandbox.typestamp("audit export --json").json(), sandbox.typestamp("audit export --sample 300 --json").json());
    assert_eq!(
        [&sampled["items"], &sampled["estimate"]["items"], &whole["estimate"]],
        [&json!(300), &json!(3_000), &Value::Null]
    );
    for (estimated, truth) in [
        (&sampled["estimate"]["repairs"], &whole["repairs"]),
        (&sampled["estimate"]["backfill_usd"], &whole["cost"]["backfill_usd"]),
    ] {
        let [value, margin, truth] =
            [&estimated["value"], &estimated["margin"], truth].map(|figure| figure.as_f64().unwrap());
        assert!((value - truth).abs() <= margin && margin < truth / 3.0, "{estimated} for {truth}");
    }
    sandbox.typestamp("audit export --sample 300").says("estimates for all 3,000").says("≈ 750 ± ");
}

#[test]
fn a_sample_of_files_without_a_manifest_knows_their_size() {
    let (sandbox, items) = (Sandbox::new(DOCS), docs(0..20_000));
    sandbox.write("items.jsonl", lines(items.clone()));
    sandbox.write("items.jsonl.gz", gzip(&lines(items.clone())));
    for (number, page) in items.chunks(1_000).enumerate() {
        sandbox.write(&format!("pages/{number}.json"), json!({ "Items": page }).to_string());
    }
    for source in ["items.jsonl", "items.jsonl.gz", "pages"] {
        let audit = sandbox.typestamp(&format!("audit {source} --sample 500 --json"));
        assert_eq!(audit.json()["estimate"]["items"], 20_000, "{source}");
        assert_eq!(audit.stderr.contains("a sorted file"), source != "pages");
    }
}

#[test]
fn an_unknown_member_changes_nothing() {
    let (sandbox, items) = (Sandbox::new(DOCS), docs(0..4));
    let puts = Vec::from_iter(items.iter().map(|item| json!({ "PutRequest": { "Item": item } })));
    let facets = json!([{ "FacetName": "again", "TableData": items }]);
    let model = json!([{ "TableName": "docs", "TableData": items, "TableFacets": facets }, { "TableName": "blank" }]);
    for (file, flags) in [
        (json!({ "hashKey": "PK", "Items": items, "Count": 4 }), ""),
        (json!({ "items": [], "rows": items }), ""),
        (json!({ "docs": puts, "note": "x" }), ""),
        (json!({ "DataModel": model }), " --model-table docs"),
    ] {
        sandbox.write("file.json", file.to_string());
        assert_eq!(counted(&sandbox, &format!("file.json{flags}")), 4, "{file}");
        sandbox.typestamp(&format!("infer file.json{flags}")).exits(0).says("4 of 4 items");
    }
    sandbox.write(
        "orders.json",
        json!({ "id": "1", "Items": [{ "sku": { "S": "a" } }, { "sku": { "S": "b" } }] }).to_string(),
    );
    sandbox.typestamp("infer orders.json --partition-key id").exits(0).says("1 of 1 item");
    sandbox.write("file.json", json!({ "TransactItems": [{ "Put": { "Item": items[0] } }] }).to_string());
    sandbox.typestamp("audit file.json").exits(2).notes("a transaction");
}

#[test]
fn the_last_page_tells_whether_a_scan_is_whole() {
    let sandbox = Sandbox::new(DOCS);
    let (last, is_a_part) = (json!({ "Items": docs(0..2) }), "only a part of the table");
    for mark in ["LastEvaluatedKey", "lastEvaluatedKey", "next_token", "cursor"] {
        let more = json!({ "items": docs(2..4), mark: "x" });
        sandbox.write("pages.json", format!("{last}\n{more}"));
        sandbox.typestamp("infer pages.json").exits(0).notes(is_a_part).says("a part of pages.json");
        sandbox.write("pages/9.json", more.to_string());
        sandbox.write("pages/10.json", last.to_string());
        assert!(!sandbox.typestamp("audit pages").stderr.contains(is_a_part));
    }
}
