//! Trying routes offline: `explain` on a stream event, `[[examples]]`, `policy` and `local`.

use serde_json::{Value, json};
use typestamp_tests::{DOCS, Running, Sandbox, doc, record};

const ROUTES: &str = "
[[routes]]
name = 'closed'
was = { status = 'open' }
now = { status = 'closed' }
to = { kinesis = '${CHANGES}' }
[[routes]]
name = 'titles'
types = ['Document']
attributes = ['title']
to = { firehose = 'lake' }
";

#[test]
fn explain_names_the_routes_that_take_each_record_and_why_the_others_do_not() {
    let sandbox = Sandbox::new(&format!("{DOCS}{ROUTES}"));
    let (open, closed) = (doc(1, json!({ "status": "open" })), doc(1, json!({ "status": "closed" })));
    let stamped = doc(1, json!({ "status": "closed", "EntityType": "Document" }));
    let records = [
        record(1, closed.clone(), open.clone()),
        record(2, open.clone(), closed.clone()),
        record(3, stamped, closed),
        record(4, Value::Null, open),
    ];
    sandbox.write("event.json", json!({ "Records": records }).to_string());
    let lines = sandbox.typestamp("explain event.json --json").exits(0).json_lines();
    let outcomes: Value = lines.iter().map(|line| json!([line["routes"], line["skipped"]])).collect();
    let wanted = json!([
        [["closed"], { "titles": "hidden" }],
        [[], { "closed": "was", "titles": "hidden" }],
        [[], { "closed": "silent", "titles": "silent" }],
        [["titles"], { "closed": "now" }],
    ]);
    assert_eq!(outcomes, wanted);
    sandbox.typestamp("explain event.json").exits(0).says("routes   closed").says("not to   closed: its `was` needs");

    sandbox.write("item.json", doc(1, json!({})).to_string());
    assert!(sandbox.typestamp("explain item.json --json").exits(0).json().get("routes").is_none());
}

#[test]
fn an_example_checks_its_routes() {
    let check = |old: &str, routes: &str| {
        let item = |status| format!("{{ PK = 'WS#a', SK = 'DOC#1', status = '{status}' }}");
        let example = format!(
            "[[examples]]\ntype = 'Document'\nitem = {}\nold = {}\nroutes = {routes}",
            item("closed"),
            item(old)
        );
        Sandbox::new(&format!("{DOCS}{ROUTES}{example}")).typestamp("check")
    };
    check("open", "['closed']").exits(0);
    check("draft", "[]").exits(0);
    check("draft", "['closed']").exits(1).says("the route `closed` does not take it: its `was`");
    check("open", "[]").exits(1).says("the route `closed` takes it too");
    check("open", "['closed', 'typo']").exits(1).says("no live route is named `typo`");
}

#[test]
fn a_view_that_cannot_mean_what_it_says_is_refused_or_warned_of() {
    let check = |settings| {
        Sandbox::new(&format!("{DOCS}[[routes]]\nname = 'r'\nto = {{ lambda = 'f' }}\n{settings}")).typestamp("check")
    };
    check("omit = ['a']\nattributes = ['b']").exits(1).says("not both");
    check("omit = ['cards[*].number']").exits(1).says("looks like a wildcard");
    check("omit = ['PK']").exits(0).says("`PK` is a table key");
    check("now = { a = 1 }\non = ['remove']").exits(0).says("this route takes nothing");
}

#[test]
fn policy_grants_each_stream_and_a_subscriber_only_its_own_folder() {
    let sandbox = Sandbox::new(&format!("{DOCS}{ROUTES}")).with("CHANGES", "changes");
    let granted = |flags: &str| {
        let policy = sandbox.typestamp(&format!("policy --table docs --bucket b --account 1{flags}")).exits(0).json();
        Vec::from_iter(
            policy["Statement"].as_array().unwrap().iter().map(|each| json!([each["Action"], each["Resource"]])),
        )
    };
    assert!(granted("").contains(&json!([["kinesis:PutRecords"], ["arn:aws:kinesis:us-east-1:1:stream/changes"]])));
    assert!(
        granted("")
            .contains(&json!([["firehose:PutRecordBatch"], ["arn:aws:firehose:us-east-1:1:deliverystream/lake"]]))
    );
    let own = json!([["s3:GetObject"], ["arn:aws:s3:::b/events/docs/route-titles/*"]]);
    assert_eq!(granted(" --role subscriber --route titles"), [own]);
    sandbox.typestamp("policy --role subscriber --route typo").exits(2).says("their routes are: closed, titles");
}

#[test]
fn local_stands_in_for_both_streams() {
    let routes =
        "[[routes]]\nname = 'k'\nto = { kinesis = '${K}' }\n[[routes]]\nname = 'f'\nto = { firehose = '${F}' }";
    let sandbox = Sandbox::new(&format!("{DOCS}{routes}"));
    sandbox.write("items.json", doc(1, json!({})).to_string());
    let local = Running::start(sandbox.command("typestamp").args(["local", "--port", "0", "--load", "items.json"]));
    local.wait_until(|log| log.matches("Document.insert").count() == 2);
}
