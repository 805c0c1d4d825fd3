use serde_json::{Value, json};
use typestamp_tests::{Aws, DOCS, Function, Reply, Sandbox, Stub, Table, doc, record};

use crate::{FIFO, accept, routed, sent, start, table_behind};

fn on_a_table(rules: &str) -> (Table, Function, Sandbox) {
    let table = Aws::embedded().table(&[["GSI1", "GSI1PK", "GSI1SK", "ALL"]]);
    let sandbox = Sandbox::new(rules).at(&table.aws.url);
    (table, Function::start(&sandbox, "processor"), sandbox)
}

#[test]
fn a_late_record_revives_nothing_and_writes_nothing_stale() {
    let (table, function, _sandbox) = on_a_table(DOCS);
    let open = |number| doc(number, json!({ "status": "open", "updatedAt": "monday" }));
    table.put_all((0..4).map(open));
    let late = table.records();
    table.delete(&open(1));
    table.put_all([doc(2, json!({ "status": "closed" })), doc(3, json!({ "EntityType": "Mine" }))]);
    assert_eq!(function.process(&late), None);
    let indexed = json!({ "status": "open", "updatedAt": "monday", "EntityType": "Document", "GSI1PK": "WS#acme", "GSI1SK": "monday" });
    let expected = [
        doc(0, indexed),
        Value::Null,
        doc(2, json!({ "status": "closed", "EntityType": "Document" })),
        doc(3, json!({ "EntityType": "Mine" })),
    ];
    assert_eq!([0, 1, 2, 3].map(|number| table.get(&open(number))), expected);
    assert_eq!(["Writes", "Stamps", "IndexEntries", "LostRaces"].map(|name| function.metric(name)), [2, 2, 1, 3]);
    assert!(function.logs().iter().all(|line| line["level"] == "INFO"));
}

#[test]
fn names_and_values_of_every_kind_pass_the_guard_as_text() {
    let rules = "[table]\npartition_key = 'PK'\nsort_key = 'SK'\ntype_field = 'a.b = :0 OR #k'\n[types.TYPE]\nmatch = { STATUS = { not = 'x' } }";
    let (table, function, _sandbox) = on_a_table(rules);
    let values = [
        json!({"NULL": true}),
        json!({"N": "1.50"}),
        json!({"B": "AP8="}),
        json!({"SS": ["b", "a"]}),
        json!({"M": {"l": {"L": [{"BOOL": false}]}}}),
    ];
    let items: Vec<_> = values
        .iter()
        .enumerate()
        .map(|(number, value)| json!({ "PK": {"S": "p"}, "SK": {"S": number.to_string()}, "STATUS": value }))
        .collect();
    table.put_all(items.clone());
    function.process(&table.records());
    assert!(items.iter().all(|item| table.get(item)["a.b = :0 OR #k"] == json!({ "S": "TYPE" })));
    assert_eq!(["Writes", "LostRaces"].map(|name| function.metric(name)), [5, 0]);
}

#[test]
fn a_hot_item_costs_one_write_and_a_deleted_one_none() {
    let (table, function, _sandbox) = on_a_table(DOCS);
    (0..100).for_each(|version| {
        table.put_all([doc(1, json!({ "version": version })), doc(2, json!({ "version": version }))])
    });
    table.delete(&doc(2, json!({})));
    function.process(&table.records());
    assert_eq!(["Records", "Writes", "LostRaces"].map(|name| function.metric(name)), [201, 1, 0]);
}

#[test]
fn the_brake_ends_a_fast_fight_and_keeps_what_it_stops_but_never_stops_a_slow_job() {
    for (seconds_apart, writes) in [(1, 10), (59, 14), (60, 15)] {
        let (table, aws) = table_behind(|_| None);
        let (function, _sandbox) = start(DOCS, &aws);
        for round in 0..15 {
            table.put_all([doc(1, json!({}))]);
            let mut wipe = record(round, doc(1, json!({})), doc(1, json!({ "EntityType": "Document" })));
            wipe["dynamodb"]["ApproximateCreationDateTime"] = json!(1_767_225_600 + round * seconds_apart);
            assert_eq!(function.process(&[wipe]), None);
        }
        let counts = ["contested", "Writes", "WritesPaused"].map(|name| function.metric(name));
        assert_eq!(counts, [15, writes, 15 - writes], "{seconds_apart} s apart");
        let kept = aws.requests("PUT").iter().filter(|object| object.json()["stage"] == "repair").count();
        assert_eq!(kept as u64, 15 - writes);
    }
}

#[test]
fn a_refused_repair_is_quarantined_and_still_routed() {
    let services = Stub::start(|request| match &*request.operation {
        "UpdateItem" => Reply::error(400, "ValidationException", "Type mismatch for Index Key: secret"),
        _ => accept(request),
    });
    let (function, _sandbox) = start(&routed(FIFO), &services);
    let change = record(1, doc(1, json!({ "body": "secret" })), Value::Null);
    assert_eq!(function.process(std::slice::from_ref(&change)), None);
    let stored = services.requests("PUT")[0].json();
    assert_eq!(
        (&stored["version"], &stored["stage"], &stored["record"], sent(&services).len()),
        (&json!(1), &json!("repair"), &change, 1)
    );
    assert!(!function.process.log().contains("secret"));
}

#[test]
fn observed_rules_are_counted_and_do_nothing() {
    let table = Aws::embedded().table(&[]);
    let rules = DOCS.replace("[types.Comment]", "[types.Comment]\nobserve = true") + "observe = true\n";
    let routes = "[[routes]]\nname = 'live'\nto = { lambda = 'f' }\n\
        [[routes]]\nname = 'trial'\nto = { sqs = '${NOT_SET}' }\nobserve = true\ntypes = ['Document']\n\
        [[routes]]\nname = 'comments'\nto = { sqs = '${NOT_SET}' }\ntypes = ['Comment']";
    let mut comment = doc(1, json!({}));
    comment["SK"] = json!({ "S": "DOC#1#CMT#1" });
    table.put_all([doc(1, json!({ "status": "open", "updatedAt": "1" })), comment.clone(), doc(2, json!({}))]);
    let sandbox = Sandbox::new(&(rules + routes)).at(&table.aws.url).with("TYPESTAMP_ROUTES", "off");
    let function = Function::start(&sandbox, "processor");
    function.process(&table.records());
    function.process(&table.records()[3..]);
    let stamped = doc(1, json!({ "status": "open", "updatedAt": "1", "EntityType": "Document" }));
    assert_eq!(table.items()[..2], [stamped, comment]);
    let counts =
        ["Writes", "WritesObserved", "DeliveriesWithheld", "DeliveriesObserved"].map(|name| function.metric(name));
    // The comment would go to `live` and `comments`, and both documents to `trial`.
    assert_eq!(counts, [2, 2, 2, 4]);
    assert!(function.logs().iter().any(|line| line["Route"] == "trial" && line["DeliveriesObserved"] == 2));
}
