use serde_json::json;
use typestamp_tests::{Aws, DOCS, Running, Sandbox, Table, doc};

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
