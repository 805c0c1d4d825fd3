use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Sandbox, Table, doc, repository, typed};

#[test]
fn list_merges_shards_in_sort_order_and_reads_an_index_on_the_stamp() {
    let rules = fs::read_to_string(repository().join("examples/list-by-type.toml")).unwrap();
    let table =
        Aws::embedded().table(&[["ByType", "TypePK", "TypeSK", "KEYS_ONLY"], ["ByStamp", "EntityType", "SK", "ALL"]]);
    let item = |number: usize| {
        typed(
            json!({ "PK": "WS#a", "SK": format!("DOC#{number:02}{}", if number < 40 { "" } else { "#CMT#1" }), "n": number }),
        )
    };
    table.put_all((0..50).rev().map(item));
    let sandbox = Sandbox::new(&rules).at(&table.aws.url);
    sandbox.typestamp("backfill --table docs").exits(0);
    let listed = |flags: &str| {
        let items = sandbox.typestamp(&format!("list --table docs --plain {flags}")).exits(0).json_lines();
        items.iter().map(|item| item["n"].as_u64().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(listed("--type Document"), Vec::from_iter(0..40));
    assert_eq!(listed("--type Comment --limit 3"), [40, 41, 42]);
    table.put_all([typed(json!({ "PK": "WS#a", "SK": "DOC#00", "EntityType": "Doc", "n": 0 }))]);
    sandbox.write("typestamp.toml", DOCS);
    assert_eq!(listed("--type Document"), Vec::from_iter(0..40));
    sandbox.write("typestamp.toml", DOCS.replace("EntityType", "Other"));
    sandbox.typestamp("list --table docs --type Document").exits(2).notes("no index of the table lists Document");
}

/// The table `docs`. Each index is its name, its partition attributes and its sort attributes. Only `n` is a number.
fn table_with(indexes: &[(&str, &[&str], &[&str])]) -> Table {
    let schema = |partition: &[&str], sort: &[&str]| -> Value {
        let roles = partition.iter().map(|name| (name, "HASH")).chain(sort.iter().map(|name| (name, "RANGE")));
        roles.map(|(name, role)| json!({ "AttributeName": name, "KeyType": role })).collect()
    };
    let (mut names, mut described) = (BTreeSet::from(["PK", "SK"]), Vec::new());
    for &(name, partition, sort) in indexes {
        names.extend(partition.iter().chain(sort));
        let projection = json!({ "ProjectionType": "ALL" });
        described.push(json!({ "IndexName": name, "KeySchema": schema(partition, sort), "Projection": projection }));
    }
    let define = |name| json!({ "AttributeName": name, "AttributeType": if name == "n" { "N" } else { "S" } });
    let table = Table { aws: Aws::embedded(), name: "docs" };
    let input = json!({
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": schema(&["PK"], &["SK"]),
        "AttributeDefinitions": names.into_iter().map(define).collect::<Value>(),
        "GlobalSecondaryIndexes": described,
    });
    table.call("CreateTable", input);
    table
}

#[test]
fn a_query_gives_every_partition_attribute_and_the_merge_heeds_every_sort_attribute() {
    let table = table_with(&[
        ("ByTenant", &["EntityType", "tenant"], &["SK"]),
        ("Spread", &["Shard", "EntityType", "Bucket"], &["tenant", "n"]),
    ]);
    let item = |number: usize| {
        let (stamp, tenant) = (["Document", "Doc"][number % 2], ["b", "a"][number / 15]);
        doc(number, json!({ "EntityType": stamp, "tenant": tenant, "n": number }))
    };
    table.put_all((0..30).map(item));
    let rule = "[[indexes]]\nname = 'Spread'\ntypes = ['Document']\nshards = 3\nkeys = { Shard = '{$shard}', Bucket = 'B{$shard}' }";
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    sandbox.typestamp("list --table docs --type Document").exits(2).notes("whole partition key");
    sandbox.write("typestamp.toml", format!("{DOCS}{rule}"));
    sandbox.typestamp("backfill --table docs").exits(0);
    let listed = sandbox.typestamp("list --table docs --type Document --plain").exits(0).json_lines();
    let numbers: Vec<_> = listed.iter().map(|item| item["n"].as_u64().unwrap()).collect();
    assert_eq!(numbers, Vec::from_iter((15..30).chain(0..15)));
}

#[test]
fn it_prefers_an_index_that_omits_nothing_and_else_says_what_is_omitted() {
    let listed = |indexes: &[(&str, &[&str], &[&str])]| {
        let table = table_with(indexes);
        table.put_all([doc(1, json!({ "EntityType": "Document" }))]);
        let output = Sandbox::new(DOCS).at(&table.aws.url).typestamp("list --table docs --type Document").exits(0);
        (output.json_lines().len(), output.stderr)
    };
    assert!(listed(&[("ByDue", &["EntityType"], &["due"])]).1.contains("omits items that lack `due`"));
    let (_, said) = listed(&[("ByTime", &["EntityType"], &["GSI1SK"])]);
    assert!(said.contains("lack `updatedAt`") && said.contains("`when`"), "{said}");
    assert_eq!(
        listed(&[("ByDue", &["EntityType"], &["due"]), ("ByKey", &["EntityType"], &["SK"])]),
        (1, String::new())
    );
}

#[test]
fn where_narrows_an_index_and_a_dry_run_prints_queries_that_dynamodb_takes() {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    table.put_all((1..6).map(|day| doc(day, json!({ "status": "open", "updatedAt": day.to_string() }))));
    let sandbox = Sandbox::new(DOCS).at(&table.aws.url);
    sandbox.typestamp("backfill --table docs").exits(0);
    let list = "list --table docs --type Document --index GSI1 --reverse --where workspace='acme',updatedAt={gt='3'}";
    let listed = sandbox.typestamp(list).exits(0).notes("fail the index rule's `when`").json_lines();
    assert_eq!(Value::from_iter(listed.iter().map(|item| item["SK"]["S"].clone())), json!(["DOC#5", "DOC#4"]));
    let [query] = &sandbox.typestamp(&format!("{list} --dry-run")).exits(0).json_lines()[..] else {
        panic!("one Query")
    };
    assert_eq!(table.call("Query", query.clone())["Items"], json!(listed));
    sandbox.typestamp("list --table docs --type Document --index GSI1").exits(2).notes("needs `workspace`");
    sandbox.typestamp("list --table docs --type Document --where workspace=acme").exits(2).notes("--where:1:");
}
