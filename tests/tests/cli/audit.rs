use serde_json::json;
use typestamp_tests::{Aws, DOCS, Reply, Sandbox, Stub, doc, typed};

use crate::{export, lines};

#[test]
fn it_counts_types_findings_drift_and_cost() {
    let items = [
        doc(1, json!({ "status": "open", "updatedAt": "1", "body": "x".repeat(1_500) })),
        doc(2, json!({ "EntityType": "Doc", "status": "open", "updatedAt": "2", "GSI1PK": "WS#acme", "GSI1SK": "1" })),
        doc(3, json!({ "EntityType": "Document", "GSI1PK": "WS#acme", "GSI1SK": "1" })),
        typed(json!({ "PK": "WS#acme", "SK": "DOC#1#CMT#1", "EntityType": "Comment", "GSI1PK": "old", "GSI1SK": "1" })),
        typed(json!({ "PK": "JOB#17", "SK": "LOCK" })),
        typed(json!({ "PK": "JOB#18", "SK": "LOCK" })),
        doc(4, json!({ "EntityType": "<script>" })),
    ];
    let sandbox = Sandbox::new(DOCS);
    export(&sandbox, &items);
    let audited =
        sandbox.typestamp("audit export --json --html page.html --write-price 1000000 --read-price 0").exits(1);
    let report = audited.json();
    let expected = json!({
        "items": 7,
        "types": { "Document": 3, "Comment": 1, "<script>": 1 },
        "findings": { "alias": 1, "undeclared": 1, "unknown": 2 },
        "repairs": 3,
        "set": { "EntityType": 1, "GSI1PK": 1, "GSI1SK": 2 },
        "remove": { "GSI1PK": 1, "GSI1SK": 1 },
        "unknown_shapes": [{ "shape": "JOB#* / LOCK", "items": 2 }],
        "indexes": [{
            "name": "GSI1", "members": 3, "members_after": 3, "hottest_partition": { "key": "WS#acme", "items": 2, "exact": true },
            "leftovers": [{ "type": "Comment", "items": 1, "removed_by_backfill": 0 }],
        }],
    });
    expected.as_object().unwrap().iter().for_each(|(name, value)| assert_eq!(&report[name], value, "{name}"));
    // Table: 2 + 1 + 1. Index: an entry of 2 units, a move, and an exit.
    assert_eq!(
        ["table_write_units", "index_write_units", "backfill_usd"].map(|name| report["cost"][name].as_f64().unwrap()),
        [4.0, 5.0, 9.0]
    );
    assert_eq!((&report["examples"]["alias"][0], audited.stderr.as_str()), (&doc(2, json!({})), ""));
    let page = sandbox.read("page.html");
    assert!(
        page.contains("<rect")
            && page.contains("script")
            && !page.contains("<script>")
            && !page.contains("http://")
            && !page.contains("https://")
    );
}

#[test]
fn it_compares_a_filtered_query_with_the_sparse_index() {
    // A hundred items of exactly 2 KB in one partition, ten of them documents.
    let item = |number: usize| {
        let (name, key) = if number < 10 {
            ("Document", format!("DOC#{number:08}"))
        } else {
            ("Comment", format!("DOC#1#CMT#{number:03}"))
        };
        json!({ "PK": "WS#a", "SK": key, "EntityType": name, "b": "x".repeat(2048 - 39) })
    };
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("items", lines((0..100).map(item)));
    let report = sandbox.typestamp("audit items --json").exits(0).json();
    assert_eq!(report["bytes"], 204_800);
    assert_eq!(
        ["filtered_query_read_units", "sparse_index_read_units"].map(|name| &report["reads"][0][name]),
        [25.0, 2.5]
    );
}

#[test]
fn it_scans_or_samples_a_live_table_and_writes_nothing() {
    let table = Aws::embedded().table(&[]);
    table.put_all((0..120).map(|number| typed(json!({ "PK": format!("WS#{number}"), "SK": "DOC#1" }))));
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    let counted = |flags: &str| {
        let report = sandbox.typestamp(&format!("audit --table docs --json{flags}")).exits(1).json();
        (report["items"].as_u64().unwrap(), report["sampled"] == true)
    };
    assert_eq!([counted(""), counted(" --sample 50")], [(120, false), (50, true)]);
    assert_eq!(table.records().len(), 120);
    sandbox.typestamp("audit --table absent").exits(2).notes("check the table's name");
}

#[test]
fn the_page_replaces_only_a_page_and_cannot_steer_a_terminal() {
    let sandbox = Sandbox::new(DOCS);
    sandbox.write("data/items.json", lines([doc(1, json!({ "EntityType": "\u{1b}[2J" }))]));
    std::fs::hard_link(sandbox.path("data/items.json"), sandbox.path("link.html")).unwrap();
    for file in ["data/items.json", "link.html", "typestamp.toml"] {
        let before = sandbox.read(file);
        sandbox.typestamp(&format!("audit data --html {file}")).exits(2).notes("would overwrite");
        assert_eq!(sandbox.read(file), before);
    }
    for _ in 0..2 {
        sandbox.typestamp("audit data --html data/page.html").exits(1);
    }
    assert!(!sandbox.typestamp("audit data --html").says(r"\u{1b}[2J").stdout.contains('\u{1b}'));
}

#[test]
fn the_hottest_partition_is_of_all_partition_attributes() {
    let schema = [("tenant", "HASH"), ("region", "HASH"), ("SK", "RANGE")]
        .map(|(name, role)| json!({ "AttributeName": name, "KeyType": role }));
    let table = json!({
        "KeySchema": [{ "AttributeName": "PK", "KeyType": "HASH" }, { "AttributeName": "SK", "KeyType": "RANGE" }],
        "GlobalSecondaryIndexes": [{ "IndexName": "ByPlace", "KeySchema": schema }],
    });
    let items = [(1, "a", "x"), (2, "a", "y"), (3, "a", "z"), (4, "b", "x"), (5, "b", "x")]
        .map(|(number, tenant, region)| doc(number, json!({ "tenant": tenant, "region": region })));
    let aws = Stub::start({
        let answer = json!({ "Table": table, "Items": items, "Responses": { "docs": items } });
        move |_| Reply::ok(&answer)
    });
    let sandbox = Sandbox::new(DOCS).at(&aws.url);
    sandbox.write("items", json!({ "createTable": table, "items": items }).to_string());
    for source in ["items", "--table docs --segments 1"] {
        let report = sandbox.typestamp(&format!("audit {source} --json")).exits(1).json();
        assert_eq!(
            report["indexes"][0]["hottest_partition"],
            json!({ "key": r#"["b","x"]"#, "items": 2, "exact": true })
        );
    }
}

#[test]
fn a_scan_takes_a_quarter_of_the_tables_capacity_and_says_so() {
    let aws = Stub::start(|_| {
        let table = json!({
            "KeySchema": [{ "AttributeName": "PK", "KeyType": "HASH" }],
            "ProvisionedThroughput": { "ReadCapacityUnits": 148, "WriteCapacityUnits": 1 },
        });
        Reply::ok(json!({ "Table": table, "Items": [doc(1, json!({ "EntityType": "Document" }))] }))
    });
    let sandbox = Sandbox::new(DOCS).at(&aws.url);
    for (command, rate) in [("audit", "37"), ("infer", "37"), ("split --out out", "37"), ("audit --max-rcu 59", "59")] {
        let said = sandbox.typestamp(&format!("{command} --table docs")).exits(0).stderr;
        assert!(said.contains(rate), "{command}: {said}");
    }
}
