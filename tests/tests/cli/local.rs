use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Local, Running, Sandbox, Table, doc, typed};

#[test]
fn the_demo_shows_stamps_the_index_the_hierarchy_and_each_event_once() {
    let shown = Sandbox::new("").typestamp("demo").exits(0).stdout;
    let lines: Vec<_> = shown.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    let expected = [
        "repair WS#acme / DOC#1#CMT#9 set EntityType=Comment",
        "WS#acme 2026-01-05 DOC#1 Document open",
        "repair WS#acme / DOC#1 remove GSI1PK, GSI1SK",
        "WS#acme 2026-01-06 DOC#2 Document open",
        "TX TX|Austin|B7 boat",
        "TX TX|Austin|V1 vehicle",
        "search Document.modify 2",
        "USER#* / TOKEN#* 2 2",
        "USER#ada TOKEN#1 User",
        "USER#ada TOKEN#1 TOKEN#ada1 LOGIN",
    ];
    for line in expected {
        assert_eq!(lines.iter().filter(|shown| *shown == line).count(), 1, "{line}\n{shown}");
    }
    let count = |kind: &str| lines.iter().filter(|line| line.starts_with(kind)).count();
    assert_eq!([count("write "), count("event "), count("WS#acme 2026")], [10, 10, 2]);
}

#[test]
fn local_repairs_and_routes_what_a_client_writes() {
    let targets = ["sqs = '${Q}'", "sns = '${T}'", "eventbridge = '${B}'", "lambda = '${F}'", "handler = 'h'"];
    let routes: String = targets
        .iter()
        .enumerate()
        .map(|(number, to)| format!("[[routes]]\nname = 'r{number}'\nto = {{ {to} }}\n"))
        .collect();
    let sandbox = Sandbox::new(&format!("{DOCS}{routes}"));
    sandbox.write("first.json", doc(1, json!({})).to_string());
    let local = Running::start(sandbox.command("typestamp").args(["local", "--port", "0", "--load", "first.json"]));
    local.wait_until(|log| log.contains("repair  WS#acme / DOC#1"));
    let url = local.log().split_whitespace().find(|word| word.starts_with("http://127.0.0.1:")).unwrap().to_owned();
    let table = Table { aws: Aws::at(&url), name: "local" };
    table.put_all([doc(2, json!({ "status": "open", "updatedAt": "1" }))]);
    local.wait_until(|log| log.contains("repair  WS#acme / DOC#2"));
    assert_eq!(table.call("Scan", json!({ "IndexName": "GSI1" }))["Count"], 1);
    (0..targets.len()).for_each(|number| {
        assert_eq!(local.log().matches(&format!("Document.insert -> r{number}")).count(), 2, "{}", local.log())
    });
}

const ROUTES: &str = "[[routes]]\nname = 'all'\nto = { sqs = 'https://sqs.us-east-1.amazonaws.com/123456789012/q' }\n\
                      [[routes]]\nname = 'plain'\nimages = 'json'\nto = { sns = '${TOPIC}' }\n";

fn routed() -> (Sandbox, Local) {
    let sandbox = Sandbox::new(&format!("{DOCS}{ROUTES}"));
    let local = Local::start(&sandbox, &[]);
    (sandbox.at(&local.table.aws.url), local)
}

fn told(events: &[Value]) -> Vec<String> {
    events.iter().map(|sent| format!("{} {}", sent["route"], sent["event"]["type"]).replace('"', "")).collect()
}

#[test]
fn settle_gives_each_event_once_and_in_order_and_reset_forgets_all() {
    let (_sandbox, local) = routed();
    let open = doc(1, json!({ "status": "open", "updatedAt": "1" }));
    local.table.put_all([open.clone()]);
    assert_eq!(told(&local.settle()), ["all Document.insert", "plain Document.insert"]);
    assert_eq!(local.table.get(&open)["GSI1SK"], json!({ "S": "1" }));
    assert!(local.settle().is_empty());
    let lines = Vec::from_iter(local.process.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!(
        Value::from_iter(lines.iter().map(|line| line["kind"].clone())),
        json!(["address", "write", "event", "event", "repair"])
    );
    assert_eq!(
        [&lines[2]["event"]["data"]["new"], &lines[4]["set"]["EntityType"]],
        [&open, &json!({ "S": "Document" })]
    );

    local.table.put_all((0..250).map(|number| doc(number, json!({ "n": 1 }))));
    local.post("reset");
    assert_eq!((local.table.items().len(), local.settle().len()), (0, 0));
    local.table.put_all([open]);
    assert_eq!(local.settle().len(), 2);
}

#[test]
fn reset_follows_rules_that_were_just_saved_and_settle_names_what_was_quarantined() {
    let (sandbox, local) = routed();
    let open = doc(1, json!({ "status": "open", "updatedAt": "1" }));
    sandbox.write("typestamp.toml", DOCS.replace("\"{updatedAt}", "\"AT#{updatedAt}"));
    local.post("reset");
    local.table.put_all([open.clone()]);
    assert_eq!(local.post("settle"), r#"{"events":[]}"#);
    assert_eq!(local.table.get(&open)["GSI1SK"], json!({ "S": "AT#1" }));

    let is_named = |_| {
        local.table.put_all([open.clone()]);
        local.post("settle").contains(r#""quarantined":["s3://"#)
    };
    assert!((0..30).any(is_named), "a writer that keeps undoing a repair meets the brake");
}

#[test]
fn it_outlives_whatever_a_suite_does_to_its_table() {
    let (_sandbox, local) = routed();
    let keys = json!([{ "AttributeName": "PK", "KeyType": "HASH" }, { "AttributeName": "SK", "KeyType": "RANGE" }]);
    let types = ["PK", "SK"].map(|name| json!({ "AttributeName": name, "AttributeType": "S" }));
    let create =
        ("CreateTable", json!({ "BillingMode": "PAY_PER_REQUEST", "KeySchema": keys, "AttributeDefinitions": types }));
    let no_stream = ("UpdateTable", json!({ "StreamSpecification": { "StreamEnabled": false } }));
    let delete = ("DeleteTable", json!({}));
    for (number, calls) in [vec![delete.clone(), create], vec![no_stream], vec![delete]].into_iter().enumerate() {
        local.table.put_all([doc(10 + number, json!({}))]);
        calls.into_iter().for_each(|(operation, input)| _ = local.table.call(operation, input));
        assert_eq!(local.settle().len(), 2, "a write before the call still gets its events");
        if number == 2 {
            local.post("reset");
        }
        local.table.put_all([doc(number, json!({}))]);
        assert_eq!(local.settle().len(), 2);
        assert_eq!(local.table.get(&doc(number, json!({})))["EntityType"], json!({ "S": "Document" }));
    }
}

#[test]
fn it_takes_any_legal_item() {
    let (_sandbox, local) = routed();
    let deep = (0..31).fold(r#"{"S":"x"}"#.to_owned(), |inner, _| format!(r#"{{"M":{{"a":{inner}}}}}"#));
    let attributes = [
        r#""n":{"N":"1E-130"}"#.to_owned(),
        format!(r#""n":{{"N":"9.{}E+125"}}"#, "9".repeat(37)),
        r#""$serde_json::private::RawValue":{"S":"x"}"#.to_owned(),
        format!(r#""deep":{deep}"#),
        format!(r#""large":{{"S":"{}"}}"#, "\\u0001".repeat(390_000)),
    ];
    for (number, attribute) in attributes.iter().enumerate() {
        let put = format!(
            r#"{{"TableName":"docs","Item":{{"PK":{{"S":"WS#acme"}},"SK":{{"S":"DOC#{number}"}},{attribute}}}}}"#
        );
        assert_eq!(local.table.aws.try_call("dynamodb", "PutItem", &put).0, 200, "{number}");
        assert_eq!(local.post("settle").matches("Document.insert").count(), 2, "{number}");
    }
    let stamped =
        local.table.call("Scan", json!({ "Select": "COUNT", "FilterExpression": "attribute_exists(EntityType)" }));
    assert_eq!(stamped["Count"], attributes.len());
}

#[test]
fn it_answers_the_commands_as_a_stack_would() {
    let (sandbox, local) = routed();
    local.table.put_all([doc(1, json!({ "status": "open" })), typed(json!({ "PK": "?", "SK": "it's" }))]);
    local.settle();
    let checks = sandbox.typestamp("doctor --table docs --json").exits(0).json();
    let keys_of = |name: &str| {
        let is_it = |check: &&Value| check["detail"].as_str().unwrap().starts_with(name);
        checks["checks"].as_array().unwrap().iter().find(is_it).unwrap()["keys"].clone()
    };
    let keys = ["unknown", "left_out_of_index"]
        .map(|name| serde_json::from_str::<Value>(keys_of(name)[0].as_str().unwrap()).unwrap());
    assert_eq!(keys, [json!({ "PK": "?", "SK": "it's" }), json!({ "PK": "WS#acme", "SK": "DOC#1" })]);
    sandbox.typestamp("undo --table docs --stream").exits(2).notes("local-processor has its writes on");
    sandbox.typestamp("seed --table docs --route all").exits(0);
    assert_eq!(Vec::from_iter(local.settle().iter().map(|sent| sent["route"].clone())), ["all"]);
}

#[test]
fn a_model_gives_the_table_its_own_keys_and_indexes() {
    let key = |name: &str, kind: &str| json!({ "AttributeName": name, "AttributeType": kind });
    let index = |name: &str, keys: [Value; 2], projection: &str| json!({ "IndexName": name, "KeyAttributes": { "PartitionKey": keys[0], "SortKey": keys[1] }, "Projection": { "ProjectionType": projection } });
    let model = json!({ "ModelName": "m", "DataModel": [{
        "KeyAttributes": { "PartitionKey": key("PK", "S"), "SortKey": key("SK", "N") },
        "GlobalSecondaryIndexes": [index("GSI1", [key("SK", "N"), key("GSI1SK", "S")], "KEYS_ONLY")],
        "LocalSecondaryIndexes": [index("ByRank", [key("PK", "S"), key("rank", "N")], "ALL")],
        "TableData": [{ "PK": { "S": "a" }, "SK": { "N": 1 }, "rank": { "N": 7 } }],
    }] });
    let rules = "[table]\npartition_key = 'PK'\nsort_key = 'SK'\n[types.A]\nmatch = { PK = 'a' }\n\
                 [[indexes]]\nname = 'GSI1'\ntypes = ['A']\npartition_keys = 0\nkeys = { GSI1SK = 'R#{rank}' }";
    let sandbox = Sandbox::new(rules);
    sandbox.write("model.json", model.to_string());
    let local = Local::start(&sandbox, &["--load", "model.json"]);
    local.settle();
    let items_of = |index: &str| local.table.call("Scan", json!({ "IndexName": index }))["Items"].take();
    assert_eq!(items_of("GSI1"), json!([typed(json!({ "PK": "a", "SK": 1, "GSI1SK": "R#7" }))]));
    assert_eq!(items_of("ByRank")[0]["rank"], json!({ "N": "7" }));
    let table = local.table.call("DescribeTable", json!({}))["Table"].take();
    assert_eq!(
        [
            &table["GlobalSecondaryIndexes"][0]["KeySchema"][0]["AttributeName"],
            &table["LocalSecondaryIndexes"][0]["IndexName"]
        ],
        ["SK", "ByRank"]
    );
}
