use std::fs;

use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Reply, Sandbox, Stub, repository, typed};

#[test]
fn the_shipped_rules_pass_their_examples_without_a_warning() {
    let examples = fs::read_dir(repository().join("examples")).unwrap().map(|file| file.unwrap().path());
    for path in examples.chain([repository().join("typestamp.toml")]) {
        let report = Sandbox::new(&fs::read_to_string(&path).unwrap()).typestamp("check --json").exits(0).json();
        assert!(report["examples"].as_u64() > Some(0) && report["warnings"] == json!([]), "{path:?}: {report}");
    }
}

#[test]
fn check_tells_problems_from_being_unable_to_run() {
    let failing = format!(
        "{DOCS}[[examples]]\nitem = {{ PK = 'WS#a', SK = 'DOC#1' }}\ntype = 'Comment'\nset = {{}}\nremove = ['x']"
    );
    Sandbox::new(&failing)
        .typestamp("check")
        .exits(1)
        .says("its type is Document, not Comment")
        .says("the repair sets")
        .says("removes []");
    let refused = Sandbox::new("[table]\npartition_key = 1");
    assert_eq!(refused.typestamp("check --json").exits(1).json()["errors"][0]["line"], 2);
    refused.typestamp("explain -").exits(2).says("typestamp.toml:2:17");
    refused.typestamp("check --rules absent.toml").exits(2).says("typestamp infer");
    refused.typestamp("completions bash").exits(0).says("--allow-removals");
}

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
    sandbox.typestamp("list --table docs --type Document").exits(2).says("no index of the table lists Document");
}

#[test]
fn the_policy_names_each_resource_and_grants_no_more_than_the_rules_need() {
    let routes = "[[routes]]\nname = 'a'\nto = { sqs = '${Q}' }\n[[routes]]\nname = 'b'\nto = { eventbridge = 'bus' }";
    let sandbox =
        Sandbox::new(&format!("{DOCS}{routes}")).with("Q", "https://sqs.eu-west-1.amazonaws.com/111/search.fifo");
    let grants = |flags: &str| -> Value {
        let policy = sandbox.typestamp(&format!("policy --table docs --account 222{flags}")).exits(0).json();
        policy["Statement"]
            .as_array()
            .unwrap()
            .iter()
            .map(|each| (each["Action"][0].as_str().unwrap().to_owned(), each["Resource"].clone()))
            .collect::<serde_json::Map<_, _>>()
            .into()
    };
    let expected = json!({
        "dynamodb:UpdateItem": ["arn:aws:dynamodb:us-east-1:222:table/docs"],
        "dynamodb:DescribeStream": ["arn:aws:dynamodb:us-east-1:222:table/docs/stream/*"],
        "s3:PutObject": ["arn:aws:s3:::aside/quarantine/*", "arn:aws:s3:::aside/aws/lambda/*", "arn:aws:s3:::aside/events/*"],
        "s3:ListBucket": ["arn:aws:s3:::aside"],
        "sqs:SendMessage": ["arn:aws:sqs:eu-west-1:111:search.fifo"],
        "events:DescribeEventBus": ["arn:aws:events:us-east-1:222:event-bus/bus"],
    });
    assert_eq!(grants(" --bucket aside"), expected);
    sandbox.write("typestamp.toml", "[table]\npartition_key = 'PK'");
    assert_eq!(grants(""), json!({ "dynamodb:DescribeStream": expected["dynamodb:DescribeStream"] }));
}

#[test]
fn replay_holds_to_the_deployed_functions_rules_and_switches() {
    let digest = typestamp::internal::Rules::parse(DOCS, "docs").unwrap().digest();
    for (rules, writes, refusal) in
        [("other".to_owned(), true, "runs other rules"), (digest, false, "writes or routes off")]
    {
        let lambda = Stub::start(move |_| {
            Reply::ok(json!({ "version": "0.1.0", "rules": rules, "writes": writes, "routes": true }))
        });
        Sandbox::new(DOCS).at(&lambda.url).typestamp("replay --function f --bucket aside").exits(2).says(refusal);
    }
}
