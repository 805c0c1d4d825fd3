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
    check("omit = ['EntityType']").exits(0).says("is the item's type");
    check("omit = ['workspace']").exits(0).says("is a part of a table key");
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
    let key = json!([["kms:Decrypt"], ["arn:aws:kms:us-east-1:1:key/*"]]);
    assert_eq!(granted(" --role subscriber --route titles"), [own, key]);
    sandbox.typestamp("policy --role subscriber --route typo").exits(2).notes("their routes are: closed, titles");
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

#[test]
fn explain_prints_what_one_route_would_send_and_no_copy_of_what_it_omits() {
    let rules = "
[[indexes]]
name = 'Paused'
types = ['Document']
keys = { PausedPK = 'E#{email}' }
observe = true
[[indexes]]
name = 'Cards'
types = ['Document']
keys = { CardsPK = '{cards[0].number}' }
[[routes]]
name = 'crm'
omit = ['email', 'cards.number']
images = 'json'
to = { lambda = 'f' }
";
    let sandbox = Sandbox::new(&format!("{DOCS}{rules}"));
    let cards = json!([{ "number": "secret", "kind": "a" }, [{ "number": "secret" }]]);
    let item = doc(1, json!({ "email": "secret", "PausedPK": "E#secret", "CardsPK": "secret", "cards": cards }));
    let records = [record(1, item.clone(), Value::Null), record(2, item.clone(), item.clone())];
    sandbox.write("event.json", format!("{:#}", json!({ "Records": records })));
    let [event] = &sandbox.typestamp("explain event.json --route crm").exits(0).json_lines()[..] else { panic!() };
    assert_eq!(event["data"]["new"], json!({ "PK": "WS#acme", "SK": "DOC#1", "cards": [{ "kind": "a" }, [{}]] }));

    sandbox.write("item.json", item.to_string());
    sandbox.typestamp("explain item.json --route crm").exits(2).notes("needs a stream event");
}

#[test]
fn a_stream_is_a_name_or_its_own_kind_of_arn() {
    for (to, status) in [
        ("kinesis = 'arn:aws:kinesis:us-east-1:1:stream/a.b-c'", 0),
        ("kinesis = 'my stream!'", 1),
        ("kinesis = 'arn:aws:kinesis:us-east-1:1:stream/k/consumer/c:1'", 1),
        ("firehose = 'arn:aws:firehose:us-east-1:1:deliverystream/lake'", 0),
        ("firehose = 'arn:aws:kinesis:us-east-1:1:deliverystream/lake'", 1),
        ("firehose = 'arn:aws:firehose:us-east-1:1:deliverystream/'", 1),
    ] {
        Sandbox::new(&format!("{DOCS}[[routes]]\nname = 'r'\nto = {{ {to} }}")).typestamp("check").exits(status);
    }
}
